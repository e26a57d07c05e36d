import numpy as np
import pytest
import scipy.stats
import tensorflow as tf

from uedcore import rng

KEYS = rng.split(rng.key(0), 20_000)


def test_split_matches_published_splitmix64_sequence():
    outputs = rng.split(tf.constant(1234567, tf.int64), 3).numpy().view(np.uint64)
    assert outputs.tolist() == [6457827717110365317, 3203168211198807973, 9817491932198370423]


@pytest.mark.parametrize(
    "sample",
    [
        lambda keys: rng.uniform(keys, (2, 3)),
        lambda keys: rng.integers(keys, 7, (4,)),
        lambda keys: rng.fold(keys, "purpose"),
        lambda keys: rng.choice(keys, tf.constant([True, False, True])),
    ],
)
def test_samples_are_independent_of_compilation_and_batch_size(sample):
    compiled = tf.function(sample, jit_compile=True)(KEYS[:64])
    np.testing.assert_array_equal(compiled[:5], sample(KEYS[:5]))


def test_continuous_samples_match_their_distributions():
    assert scipy.stats.kstest(rng.uniform(KEYS), "uniform").pvalue > 0.001
    assert scipy.stats.kstest(rng.normal(KEYS), "norm").pvalue > 0.001


def test_discrete_samples_match_their_distributions():
    def compute_frequencies(samples):
        return np.bincount(samples, minlength=4) / len(samples)

    expected = np.array([0.1, 0.0, 0.6, 0.3], np.float32)
    np.testing.assert_allclose(
        compute_frequencies(rng.choice(KEYS, 5 * expected)), expected, atol=0.012
    )
    np.testing.assert_allclose(compute_frequencies(rng.integers(KEYS, 4)), 0.25, atol=0.012)
    indices = rng.choice(KEYS, tf.constant(expected > 0))
    np.testing.assert_allclose(compute_frequencies(indices), [1 / 3, 0, 1 / 3, 1 / 3], atol=0.012)


def test_streams_are_uncorrelated():
    streams = [KEYS, rng.fold(KEYS, 0), rng.fold(KEYS, 1), rng.fold(KEYS, "a"), KEYS[::-1]]
    correlations = np.corrcoef([rng.uniform(keys) for keys in streams])
    np.testing.assert_allclose(correlations, np.eye(len(streams)), atol=0.03)
