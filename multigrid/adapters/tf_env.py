"""A batch of mazes as a TF-Agents environment, with the dynamics that training uses."""

import tensorflow as tf
from tf_agents.environments import TFEnvironment
from tf_agents.trajectories import StepType, TimeStep, time_step_spec

from multigrid import key_labels
from multigrid.adapters.episodes import Episodes, start_episodes, step_episodes
from multigrid.game import MazeGame
from multigrid.generators import Sampler
from uedcore import rng, validation
from uedcore.rng import Key
from uedcore.variable_nest import VariableNest


class MazeTFEnvironment(TFEnvironment):
    """Runs `batch_size` episodes. The step after a row's last step restarts it on a new level.

    The last step has discount 0 at the goal or in lava, and 1 at the step limit.

    Args:
        game: A domain's `game`, or that of a suite's entry.
        sample_levels: A domain's `sample_levels`, or the `sample` of a suite's entry.
        batch_size: The number of concurrent episodes.
        seed: Determines the levels and the start directions.
    """

    def __init__(
        self, game: MazeGame, sample_levels: Sampler, batch_size: int = 1, seed: int = 0
    ) -> None:
        validation.validate_integer("batch_size", batch_size, 1, 2**24)
        super().__init__(time_step_spec(game.observation_spec), game.action_spec, batch_size)
        self._game = game
        self._sample_levels = sample_levels
        keys = rng.split(rng.key(seed, key_labels.TF_ENVIRONMENT), batch_size)
        self._episodes = VariableNest(self._start_episodes(keys))
        self._next_episode_keys = VariableNest(rng.fold(keys, key_labels.NEXT_EPISODE))

    @tf.function(autograph=False)
    def _current_time_step(self) -> TimeStep:
        return self._create_time_step(self._episodes.read_values())

    @tf.function(autograph=False)
    def _reset(self) -> TimeStep:
        keys = self._consume_keys(tf.constant(True))
        return self._create_time_step(self._episodes.write_values(self._start_episodes(keys)))

    @tf.function(autograph=False)
    def _step(self, action: tf.Tensor) -> TimeStep:
        episodes = self._episodes.read_values()
        action = tf.reshape(tf.cast(action, tf.int32), [self.batch_size])
        keys = self._consume_keys(episodes.is_done)
        episodes = step_episodes(self._game, episodes, action, lambda: self._start_episodes(keys))
        return self._create_time_step(self._episodes.write_values(episodes))

    def _consume_keys(self, is_consumed: tf.Tensor) -> Key:
        """Returns the keys [B] of the next episodes, and advances those where `is_consumed`."""
        keys = self._next_episode_keys.read_values()
        next_keys = rng.fold(keys, key_labels.NEXT_EPISODE)
        self._next_episode_keys.write_values(tf.where(is_consumed, next_keys, keys))
        return keys

    def _start_episodes(self, keys: Key) -> Episodes:
        return start_episodes(self._game, self._sample_levels, keys)

    def _create_time_step(self, episodes: Episodes) -> TimeStep:
        step = episodes.latest_step
        running_type = tf.where(step.state.step_count == 0, StepType.FIRST, StepType.MID)
        return TimeStep(
            step_type=tf.where(episodes.is_done, StepType.LAST, running_type),
            reward=step.reward,
            discount=tf.cast(~step.terminated, tf.float32),
            observation=self._game.observe(episodes.levels, step.state),
        )
