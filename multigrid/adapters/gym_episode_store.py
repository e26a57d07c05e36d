"""The variables and the compiled step of a vector env."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from multigrid.adapters.episodes import Episodes, step_episodes
from multigrid.game import MazeGame
from uedcore import nests
from uedcore.errors import UserError
from uedcore.variable_nest import VariableNest

MAX_PREFETCH_DEPTH = 8
NO_RESTART = -1
_MAX_PREFETCHED_CELLS = 2**22


class EpisodeStore:
    """B current episodes, and for each a ring buffer of `depth` prefetched episodes.

    With prefetching, the cost of level generation scales with the number of episodes, not of steps.

    Args:
        game: The dynamics.
        current: B episodes.
        prefetched: B * depth episodes. By default, placeholders.
    """

    def __init__(
        self, game: MazeGame, current: Episodes, prefetched: Episodes | None = None
    ) -> None:
        self.shape = env_count, height, width = current.levels.cells.shape
        depth_limit = max(1, _MAX_PREFETCHED_CELLS // (env_count * height * width))
        self.depth = min(MAX_PREFETCH_DEPTH, depth_limit)
        self.current = VariableNest(current)
        self.prefetched = VariableNest(
            prefetched or nests.repeat(nests.take(current, 0), env_count * self.depth)
        )
        self._game = game
        step = tf.function(self._step_episodes, jit_compile=True, autograph=False)
        self.compiled_step = step.get_concrete_function(tf.TensorSpec([2, env_count], tf.int32))

    def __reduce__(self) -> tuple[type, tuple[MazeGame, Episodes, Episodes]]:
        """Makes a copy retrace `compiled_step`, so that it captures the copy's variables."""
        return EpisodeStore, (self._game, self.current.read_values(), self.prefetched.read_values())

    def _step_episodes(self, inputs: tf.Tensor) -> list[tf.Tensor]:
        """Steps or restarts each episode.

        Args:
            inputs: int32 [2, B]: the actions, and for each env the row of `prefetched` to restart
                from, or `NO_RESTART`. The caller decides, because it applies `max_episode_steps`.

        Returns:
            The observation's values in the order of its spec, the rewards [B], and bool [3, B]:
            terminated, truncated and solved.
        """
        action, rows = tf.unstack(inputs)
        levels, step = self.current.read_values()
        restarts = rows != NO_RESTART
        episodes = Episodes(levels, step._replace(terminated=restarts, truncated=restarts))
        prefetched, rows = self.prefetched.read_values(), tf.maximum(rows, 0)
        episodes = step_episodes(self._game, episodes, action, lambda: nests.take(prefetched, rows))
        levels, (state, reward, *flags) = self.current.write_values(episodes)
        observation = self._game.observe(levels, state)
        return [*map(observation.get, self._game.observation_spec), reward, tf.stack(flags)]


def check_level_size(episodes: Episodes, expected_shape: Sequence[int]) -> None:
    """Raises a `UserError` unless the levels have the H and W of `expected_shape` [B, H, W]."""
    if episodes.levels.cells.shape[1:] != expected_shape[1:]:
        raise UserError(
            f"Levels must keep their size {tuple(expected_shape[1:])} until all envs are reset, "
            f"but one has size {tuple(episodes.levels.cells.shape[1:])}. Use Level.pad_grid()."
        )


def write_rows(variables: VariableNest, rows: np.ndarray, episodes: Episodes) -> None:
    """Replaces `rows` [N] of `variables` with the N `episodes`."""

    def replace_rows(old_values: tf.Tensor, new_values: tf.Tensor) -> np.ndarray:
        array = np.array(old_values)
        array[rows] = new_values
        return array

    variables.write_values(tf.nest.map_structure(replace_rows, variables.read_values(), episodes))
