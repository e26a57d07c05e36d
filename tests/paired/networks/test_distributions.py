import math

import numpy as np
import scipy.stats
import tensorflow as tf

from paired.networks.distributions import Categorical, Gaussian
from uedcore import rng


def test_categorical_applies_mask_and_sample_count():
    distribution = Categorical.from_masked_logits(
        tf.math.log([[1.0, 3, 4]]), tf.constant([[True, True, False]]), tf.constant([2]), (3,)
    )
    log_prob = distribution.compute_log_prob(tf.constant([[0, 1, 0]]))
    np.testing.assert_allclose(log_prob, [math.log(0.25 * 0.75)], rtol=1e-6)
    np.testing.assert_allclose(
        distribution.compute_entropy(), [scipy.stats.entropy([1, 3])], rtol=1e-6
    )
    np.testing.assert_allclose(distribution.compute_max_entropy(), [math.log(2)])
    prior_kl = 2 * scipy.stats.entropy([1, 3], [1, 1])
    np.testing.assert_allclose(distribution.compute_prior_kl(), [prior_kl], rtol=1e-5)
    assert distribution.compute_mode().numpy().tolist() == [[1, 0, 1]]
    samples = distribution.sample_action(rng.split(rng.key(0), 3000)).numpy()
    np.testing.assert_allclose(np.bincount(samples.ravel()) / 9000, [0.25, 0.75], atol=0.02)


def test_gaussian_matches_scipy():
    mean, std = np.float32([[0.5, -1]]), np.float32([0.3, 2])
    distribution, reference = (
        Gaussian(tf.constant(mean), np.log(std), std, mean),
        scipy.stats.norm(mean, std),
    )
    np.testing.assert_allclose(
        distribution.compute_log_prob(mean + 1), reference.logpdf(mean + 1).sum(), rtol=1e-5
    )
    np.testing.assert_allclose(distribution.compute_entropy(), reference.entropy().sum(), rtol=1e-5)
    samples = distribution.sample_action(rng.split(rng.key(0), 5000)).numpy()
    np.testing.assert_allclose(samples.std(axis=0), std, rtol=0.05)


def test_gaussian_prior_kl_matches_numerical_integration():
    low, high = 2.0, 8.0
    policy, prior = scipy.stats.norm(3, 0.5), scipy.stats.norm(5, (high - low) / math.sqrt(12))
    expected = policy.expect(lambda x: policy.logpdf(x) - prior.logpdf(x))
    parameters = [[3.0]], [math.log(0.5)], [math.log(high - low)], [(low + high) / 2]
    distribution = Gaussian(*map(tf.constant, parameters))
    np.testing.assert_allclose(distribution.compute_prior_kl(), [expected], rtol=1e-5)
