"""Per-level episode statistics, accumulated step by step."""

from typing import NamedTuple

import tensorflow as tf

from uedcore import nests
from uedcore.domain import Step


class EpisodeStatistics(NamedTuple):
    """One agent's statistics over the completed episodes on each of B levels.

    Fields are float32 [B]. On a level with no completed episode, the returns and the length are
    those of the incomplete episode.
    """

    mean_return: tf.Tensor
    best_return: tf.Tensor
    mean_length: tf.Tensor
    solved_rate: tf.Tensor
    episodes: tf.Tensor  # The number of completed episodes.


class EpisodeAccumulator(NamedTuple):
    """The running sums from which `EpisodeStatistics` are computed. Fields are float32 [B]."""

    current_return: tf.Tensor
    current_length: tf.Tensor
    # The remaining fields cover completed episodes only.
    total_return: tf.Tensor
    best_return: tf.Tensor
    total_length: tf.Tensor
    solved_count: tf.Tensor
    episode_count: tf.Tensor

    @classmethod
    def create_empty(cls, batch_size: int) -> EpisodeAccumulator:
        zeros = tf.zeros([batch_size])
        return cls(*[zeros] * len(cls._fields))._replace(best_return=zeros - float("inf"))

    def add_step(self, step: Step) -> EpisodeAccumulator:
        episode_return, length = self.current_return + step.reward, self.current_length + 1
        if_ended = EpisodeAccumulator(
            current_return=tf.zeros_like(length),
            current_length=tf.zeros_like(length),
            total_return=self.total_return + episode_return,
            best_return=tf.maximum(self.best_return, episode_return),
            total_length=self.total_length + length,
            solved_count=self.solved_count + tf.cast(step.solved, tf.float32),
            episode_count=self.episode_count + 1,
        )
        if_running = self._replace(current_return=episode_return, current_length=length)
        return nests.where(step.terminated | step.truncated, if_ended, if_running)

    def compute_statistics(self) -> EpisodeStatistics:
        has_episodes, divisor = self.episode_count > 0, tf.maximum(self.episode_count, 1)
        return EpisodeStatistics(
            mean_return=tf.where(has_episodes, self.total_return / divisor, self.current_return),
            best_return=tf.where(has_episodes, self.best_return, self.current_return),
            mean_length=tf.where(has_episodes, self.total_length / divisor, self.current_length),
            solved_rate=self.solved_count / divisor,
            episodes=self.episode_count,
        )
