"""The solver's task as a Gymnasium env, with the dynamics that training uses."""

from typing import Any

import numpy as np
import tensorflow as tf

from multigrid import codes
from multigrid.adapters.gym_base import ArrayDict, MazeGymEnv, StepResult
from multigrid.adapters.gym_episode_factory import EpisodeFactory, create_env_kwargs, format_states
from multigrid.adapters.gym_pose_table import PoseTable
from multigrid.game import MazeState
from multigrid.generators import Sampler
from multigrid.level import Level
from uedcore import nests

# Prefetching starts with one episode and grows, because a caller may reseed for every episode.
_PREFETCH_GROWTH_FACTOR = 8
_MAX_PREFETCHED_EPISODES = 1024
_MAX_PREFETCHED_CELLS = 2**17


class MultiGridEnv(MazeGymEnv):
    """Runs episodes on a level. `reset(options={"level": other})` replaces the level.

    Args:
        level: A single `Level`, or a function from keys [B] to B levels, one for each episode.
            The function is called in advance, for many episodes at once.
        max_steps: The step limit. By default the level's `max_steps`, or else two steps per cell.
        view_size: The height and width of the agent's view. It must be odd.
        see_through_walls: If False, walls occlude the cells behind them.
        lava_looks_like_wall: If True, lava is observed as a wall, but occludes nothing.
        render_mode: "rgb_array" or "ansi".
        key_door: Whether the key-door rules apply, which adds `has_key` to the observation. By
            default, whether `level` is a single `Level` with a key or a door.

    Raises:
        UserError: An argument is invalid.
    """

    def __init__(
        self,
        level: Level | Sampler,
        max_steps: int | None = None,
        view_size: int = 5,
        see_through_walls: bool = True,
        lava_looks_like_wall: bool = False,
        render_mode: str | None = None,
        key_door: bool | None = None,
    ) -> None:
        super().__init__(codes.NUM_ACTIONS, render_mode)
        self._factory = EpisodeFactory(
            level, max_steps, view_size, see_through_walls, lava_looks_like_wall, key_door
        )
        self.observation_space = self._factory.observation_space
        self._prefetch_generator: np.random.Generator | None = None
        self._table = PoseTable(self._factory.game, np.empty((0, 3, 3), np.uint8))
        self._start_poses: list[int] = []
        self._episode_index = 0
        # Kept across a change of level, so that episode n after a seed always has the same key.
        self._unused_keys = np.empty(0, np.int64)

    @property
    def level(self) -> Level:
        """The level of the current episode."""
        return nests.take(self._levels, self._episode_index)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ArrayDict, dict[str, Any]]:
        options = options or {}
        if "level" in options:
            self._factory.set_level(options["level"])
        self._begin_reset(options, "level")
        super().reset(seed=seed)
        if self._prefetch_generator is not self.np_random:  # Seeding creates a new generator.
            self._unused_keys = self._unused_keys[:0]
            self._prefetch_episodes(1)
        elif "level" in options:
            self._prefetch_episodes(1)
        elif self._episode_index + 1 == len(self._start_poses):
            self._prefetch_episodes(self._compute_prefetch_count())
        else:
            self._episode_index += 1
        self._unused_keys = self._unused_keys[1:]
        self._pose = self._start_poses[self._episode_index]
        self._step_limit = self._step_limits[self._episode_index]
        self._step_count = 0
        return self._table.get_observation(self._pose), {}

    def step(self, action: Any) -> StepResult:
        """Applies one of the 7 actions. `info["is_success"]` is whether it reached the goal."""
        action = self._validate_action(action)
        next_pose, terminates = self._table.get_transition(self._pose, action)
        reward, terminated, truncated, solved = 0.0, False, False, False
        if terminates or self._step_count + 1 >= self._step_limit:
            reward, terminated, truncated, solved = self._table.compute_outcome(
                self._pose, action, self._step_count, self._step_limit
            )
            self._is_done = terminated or truncated
        self._pose = next_pose
        self._step_count += 1
        observation = self._table.get_observation(next_pose)
        return observation, reward, terminated, truncated, {"is_success": solved}

    def _compute_prefetch_count(self) -> int:
        """Computes the size of the next batch. A large batch costs little more than a small one."""
        _, height, width = self._levels.cells.shape
        return min(
            _PREFETCH_GROWTH_FACTOR * len(self._start_poses),
            _MAX_PREFETCHED_EPISODES,
            max(1, _MAX_PREFETCHED_CELLS // (height * width)),
        )

    def _prefetch_episodes(self, count: int) -> None:
        """Prepares `count` episodes, and selects the first."""
        if (missing_count := count - len(self._unused_keys)) > 0:
            new_keys = self._sample_keys(missing_count)
            self._unused_keys = np.concatenate([self._unused_keys, new_keys])
        keys = tf.constant(self._unused_keys[:count])
        self._levels, first_step = self._factory.start_episodes(keys)
        cells = np.array(self._levels.cells)
        if (cells == cells[0]).all():  # A fixed level is tabulated once.
            cells = cells[:1]
        if not np.array_equal(cells, self._table.cells):
            self._table = PoseTable(self._factory.game, cells)
        states = tf.nest.map_structure(np.asarray, first_step.state)
        self._start_poses = self._table.encode_poses(states)
        self._step_limits = self._levels.max_steps.numpy().tolist()
        self._prefetch_generator, self._episode_index = self.np_random, 0

    def _get_levels_and_state(self) -> tuple[Level, MazeState]:
        """Returns the current episode as batches of one."""
        return nests.take(self._levels, [self._episode_index]), self._table.decode_pose(self._pose)

    def _render_text(self) -> str:
        return format_states(self._factory.game, *self._get_levels_and_state())[0]

    def _render_image(self) -> np.ndarray:
        return self._factory.game.draw(*self._get_levels_and_state())[0]


class NamedEnv(MultiGridEnv):
    """A held-out env, or random levels of an adversarial env. `overrides` go to `MultiGridEnv`."""

    def __init__(self, name: str, **overrides: Any) -> None:
        super().__init__(**create_env_kwargs(name) | overrides)
