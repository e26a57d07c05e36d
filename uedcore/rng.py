"""Stateless random numbers, with one stream per key.

A key is an int64 tensor of any shape, usually [B]: one stream per environment. A row's samples
depend only on its key, so they are identical at any batch size, eagerly and under XLA.
TensorFlow's stateless ops guarantee neither: they take one key per call, and XLA changes their
floats.

The generator is SplitMix64 (Steele, Lea and Flood, 2014). Use a key for one sampling call only,
and derive further keys with `fold` or `split`.
"""

import hashlib
import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from uedcore import key_labels

type Key = tf.Tensor

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_MIXING_STEPS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_FLOAT_BITS = 23


def derive_seed(*path: int | str) -> int:
    """Hashes a path such as (seed, iteration, role, purpose) to a 63-bit integer."""
    name = "/".join(map(str, path)).encode(errors="backslashreplace")
    return int.from_bytes(hashlib.blake2b(name, digest_size=8).digest(), "little") >> 1


def key(*path: int | str) -> Key:
    """Derives a scalar key from a path such as (seed, iteration, role, purpose)."""
    return tf.constant(derive_seed(*path), tf.int64)


def fold(keys: Key, label: str | int | tf.Tensor) -> Key:
    """Derives independent keys [...] for `label`. `fold(k, i)` equals `split(k, n)[..., i]`."""
    counter = derive_seed(label) if isinstance(label, str) else label
    return tf.bitcast(_generate_bits(keys, counter), tf.int64)


def split(keys: Key, count: int | tf.Tensor) -> Key:
    """Derives independent keys [..., count] from `keys` [...]."""
    return fold(keys[..., None], tf.range(count))


def uniform(keys: Key, shape: Sequence[int] = ()) -> tf.Tensor:
    """Samples float32 [..., *shape] uniformly from the open interval (0, 1)."""
    mantissa = tf.cast(_sample_bits(keys, shape, _FLOAT_BITS), tf.int32)
    return (tf.cast(mantissa, tf.float32) + 0.5) * 2.0**-_FLOAT_BITS


def integers(keys: Key, high: int | tf.Tensor, shape: Sequence[int] = ()) -> tf.Tensor:
    """Samples int32 [..., *shape] uniformly from [0, high). `high` broadcasts to the result."""
    scaled = _sample_bits(keys, shape, 32) * tf.cast(high, tf.uint64)
    return tf.cast(_shift_right(scaled, 32), tf.int32)


def normal(keys: Key, shape: Sequence[int] = ()) -> tf.Tensor:
    """Samples float32 [..., *shape] from the standard normal distribution."""
    return math.sqrt(2) * tf.math.erfinv(2 * uniform(keys, shape) - 1)


def choice(keys: Key, weights: tf.Tensor) -> tf.Tensor:
    """Samples int32 indices [...] in proportion to float or bool `weights` [..., N].

    An entry of weight 0 is never sampled, regardless of rounding. If all are 0, the index is 0.
    """
    weights = tf.cast(weights, tf.float32)
    cumulative = tf.where(weights > 0, tf.cumsum(weights, axis=-1), 0.0)
    threshold = uniform(keys)[..., None] * tf.reduce_max(cumulative, axis=-1, keepdims=True)
    count = weights.shape[-1]
    return tf.reduce_min(tf.where(cumulative >= threshold, tf.range(count), count - 1), axis=-1)


def _sample_bits(keys: Key, shape: Sequence[int], count: int) -> tf.Tensor:
    """Samples uint64 [..., *shape] with `count` random bits each."""
    counters = tf.reshape(tf.range(math.prod(shape)), tuple(shape))
    # Folding makes the samples independent of the keys that `split` derives from the same key.
    streams = fold(keys, key_labels.SAMPLE)
    return _shift_right(_generate_bits(streams[(..., *[None] * len(shape))], counters), 64 - count)


def _generate_bits(keys: Key, counter: int | tf.Tensor) -> tf.Tensor:
    """Computes output number `counter` of SplitMix64 seeded with `keys`, as uint64."""
    steps = np.uint64(counter) if isinstance(counter, int) else tf.cast(counter, tf.uint64)
    bits = tf.bitcast(keys, tf.uint64) + tf.multiply(tf.add(steps, np.uint64(1)), _INCREMENT)
    for shift, multiplier in _MIXING_STEPS:
        bits = tf.bitwise.bitwise_xor(bits, _shift_right(bits, shift)) * np.uint64(multiplier)
    return tf.bitwise.bitwise_xor(bits, _shift_right(bits, 31))


def _shift_right(bits: tf.Tensor, count: int) -> tf.Tensor:
    return tf.bitwise.right_shift(bits, np.uint64(count))
