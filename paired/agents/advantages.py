"""Advantage estimation."""

import tensorflow as tf
from tf_agents.utils import value_ops


def compute_gae(
    rewards: tf.Tensor,
    values: tf.Tensor,
    ends: tf.Tensor,
    bootstrap: tf.Tensor,
    discount_factor: float,
    gae_lambda: float,
) -> tf.Tensor:
    """Computes generalized advantage estimates (Schulman et al., 2016).

    Args:
        rewards: float32 [B, T].
        values: float32 [B, T]: the value of the state before each step.
        ends: bool [B, T]: whether the step ends an episode. No later reward propagates across it.
        bootstrap: float32 [B, T]: the next state's value where a time limit or the end of the
            rollout truncates the return, and 0 elsewhere.
        discount_factor: Gamma.
        gae_lambda: Lambda. With 1, the result is the discounted return minus `values`.

    Returns:
        float32 [B, T].
    """
    return value_ops.generalized_advantage_estimation(
        values=values,
        final_value=tf.zeros_like(values[:, 0]),
        discounts=tf.where(ends, 0.0, discount_factor),
        rewards=rewards + discount_factor * bootstrap,
        td_lambda=gae_lambda,
        time_major=False,
    )


def normalize_advantages(advantages: tf.Tensor) -> tf.Tensor:
    """Shifts and scales `advantages` to a mean of 0 and a standard deviation of 1."""
    return (advantages - tf.reduce_mean(advantages)) / (tf.math.reduce_std(advantages) + 1e-8)
