"""The loss terms and diagnostics of PPO (Schulman et al., 2017).

All tensor arguments of a function have one shape, with one element for each step. `log_ratio` is
log(r), where r is the action's probability under the new policy over that under the old one.
"""

import tensorflow as tf

_BARRIER_SHARPNESS = 4.0  # Per nat.
_MAX_BARRIER_EXPONENT = 5.0  # Above it the barrier is linear, which limits the loss's growth.


def compute_policy_loss(log_ratio: tf.Tensor, advantage: tf.Tensor, clip: float) -> tf.Tensor:
    """Computes -mean(min(r * advantage, clip(r, 1 - clip, 1 + clip) * advantage))."""
    ratio = tf.exp(log_ratio)
    clipped_ratio = tf.clip_by_value(ratio, 1 - clip, 1 + clip)
    return -tf.reduce_mean(tf.minimum(ratio * advantage, clipped_ratio * advantage))


def compute_value_loss(
    value: tf.Tensor, old_value: tf.Tensor, target: tf.Tensor, clip: float | None
) -> tf.Tensor:
    """Computes the mean squared error of `value` against `target`.

    With `clip`, each error is at least that of `value` clipped to within `clip` of `old_value`.
    """
    squared_error = tf.square(value - target)
    if clip is not None:
        clipped_value = old_value + tf.clip_by_value(value - old_value, -clip, clip)
        squared_error = tf.maximum(squared_error, tf.square(clipped_value - target))
    return tf.reduce_mean(squared_error)


def compute_entropy_loss(
    entropy: tf.Tensor, sample_count: tf.Tensor, weight: float, weight_per_sample: float
) -> tf.Tensor:
    """Computes the negative of the weighted mean entropy.

    Args:
        entropy: The entropy of one sample.
        sample_count: int32: the number of samples in each step's action.
        weight: The weight of a step whose `sample_count` is at most 1.
        weight_per_sample: Any other step's weight is `weight_per_sample * sample_count`.
    """
    weights = tf.where(
        sample_count > 1, weight_per_sample * tf.cast(sample_count, tf.float32), weight
    )
    return -tf.reduce_mean(weights * entropy)


def compute_entropy_barrier(gap: tf.Tensor, target_gap: float) -> tf.Tensor:
    """Computes an elementwise replacement for the entropy that keeps `gap` near `target_gap`.

    Its slope equals the entropy's at `target_gap`, and grows by a factor of e every 0.25 nats. A
    weak reward signal can then make a policy non-uniform, and a strong one cannot collapse it.

    Args:
        gap: The maximum entropy minus the entropy, in nats.
        target_gap: The setting `entropy_gap`.
    """
    exponent = _BARRIER_SHARPNESS * (gap - target_gap)
    clipped_exponent = tf.minimum(exponent, _MAX_BARRIER_EXPONENT)
    return -tf.exp(clipped_exponent) * (1 + exponent - clipped_exponent) / _BARRIER_SHARPNESS


def estimate_kl(log_ratio: tf.Tensor) -> tf.Tensor:
    """Estimates KL(old || new) as mean(r - 1 - log(r)), which is non-negative."""
    return tf.reduce_mean(tf.math.expm1(log_ratio) - log_ratio)


def compute_clip_fraction(log_ratio: tf.Tensor, clip: float) -> tf.Tensor:
    """Computes the fraction of steps with |r - 1| > `clip`."""
    return tf.reduce_mean(tf.cast(tf.abs(tf.math.expm1(log_ratio)) > clip, tf.float32))


def compute_explained_variance(value: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
    """Computes 1 - var(target - value) / var(target), or 0 if `target` is constant."""
    variance = tf.math.reduce_variance(target)
    return tf.math.divide_no_nan(variance - tf.math.reduce_variance(target - value), variance)
