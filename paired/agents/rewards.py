"""Reward rules, which distribute one reward for each level over the steps of a rollout."""

from collections.abc import Callable

import tensorflow as tf
from tf_agents.trajectories import Trajectory

# From level rewards, float32 [B], and episode ends, bool [B, T], to step rewards, float32 [B, T].
type RewardRule = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


def assign_to_last_step(level_rewards: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
    """Rewards each episode's last step. For the adversary, that step completes the level."""
    return tf.where(ends, level_rewards[:, None], 0.0)


def assign_per_episode(level_rewards: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
    """Rewards each episode's first step, so that no action changes the discounted amount."""
    is_first = tf.pad(ends[:, :-1], [(0, 0), (1, 0)], constant_values=True)
    return tf.where(is_first, level_rewards[:, None], 0.0)


def assign_per_step(level_rewards: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
    """Divides the reward equally among all steps. A negative reward acts as a step cost."""
    return tf.broadcast_to(level_rewards[:, None] / ends.shape[1], ends.shape)


def compute_novelty_bonus(trajectory: Trajectory, is_new: tf.Tensor) -> tf.Tensor:
    """Computes 1 for each action that reaches a new position, minus the batch's mean.

    With a mean of 0, the bonus gives no incentive to end an episode sooner or later.

    Args:
        trajectory: [B, T].
        is_new: bool [B, T]: whether the agent is at a position for the first time in its episode.

    Returns:
        float32 [B, T].
    """
    has_successor = tf.cast(~trajectory.is_first(), tf.float32)[:, 1:]
    arrivals = has_successor * tf.cast(is_new[:, 1:], tf.float32)
    mean = tf.math.divide_no_nan(tf.reduce_sum(arrivals), tf.reduce_sum(has_successor))
    return tf.pad(arrivals - mean * has_successor, [(0, 0), (0, 1)])
