"""The solver's task as a Gymnasium vector env, with one compiled call per step."""

import copy
import numbers
import operator
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
import tensorflow as tf
from gymnasium import spaces
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from multigrid import codes
from multigrid.adapters.episodes import Episodes
from multigrid.adapters.gym_base import ArrayDict, GymEnvMixin
from multigrid.adapters.gym_episode_factory import EpisodeFactory, create_env_kwargs, format_states
from multigrid.adapters.gym_episode_store import (
    MAX_PREFETCH_DEPTH,
    NO_RESTART,
    EpisodeStore,
    check_level_size,
    write_rows,
)
from multigrid.adapters.gym_key_streams import KeyStreams
from multigrid.game import MazeState
from multigrid.generators import Sampler
from multigrid.level import Level
from uedcore import nests, validation
from uedcore.errors import UserError


class MultiGridVectorEnv(GymEnvMixin, VectorEnv):
    """Runs `num_envs` episodes concurrently, as a `SyncVectorEnv` of `MultiGridEnv`s would.

    The step after an env's last step ignores its action, and restarts it on a new level.
    `max_episode_steps` truncates as Gymnasium's `TimeLimit` does, and leaves rewards unchanged.
    The other arguments are those of `MultiGridEnv`.
    """

    metadata = GymEnvMixin.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        level: Level | Sampler,
        num_envs: int = 1,
        max_steps: int | None = None,
        view_size: int = 5,
        see_through_walls: bool = True,
        lava_looks_like_wall: bool = False,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        key_door: bool | None = None,
    ) -> None:
        super().__init__(render_mode)
        validation.validate_integer("num_envs", num_envs, 1, 2**24)
        # `gymnasium.make` reads -1 as no limit.
        self._max_episode_steps = None if max_episode_steps == -1 else max_episode_steps
        if self._max_episode_steps is not None:
            validation.validate_integer("max_episode_steps", max_episode_steps, 1, 2**63 - 1)
        self._factory = EpisodeFactory(
            level, max_steps, view_size, see_through_walls, lava_looks_like_wall, key_door
        )
        # One for each env, because a masked reset can change the level of some envs only.
        self._factories = np.full(num_envs, self._factory)
        self._is_restarting = np.zeros(num_envs, bool)
        self._step_counts = np.zeros(num_envs, np.int64)
        self._prefetch_counts = np.zeros(num_envs, np.int64)
        self._prefetch_cursors = np.zeros(num_envs, np.int64)
        self.num_envs = num_envs
        self.single_observation_space = self._factory.observation_space
        self.single_action_space = spaces.Discrete(codes.NUM_ACTIONS)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    @property
    def levels(self) -> Level:
        """The levels [num_envs] of the current episodes."""
        return self._get_levels_and_state()[0]

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[ArrayDict, dict[str, Any]]:
        """Restarts every env, or those that `options["reset_mask"]` selects.

        Args:
            seed: A list has one seed or None for each env. An integer gives each env an
                independent stream, so that seeds 0 and 1 have no stream in common.
            options: "reset_mask" is a bool array [num_envs]. "level" replaces the level of the
                restarted envs.

        Returns:
            The observations of all envs, and an empty info dict.
        """
        options = options or {}
        indices = self._get_reset_indices(options)
        generators = self._create_generators(seed, indices)
        factories = self._factories[indices]
        if "level" in options:
            factories[:] = factory = copy.copy(self._factory)
            factory.set_level(options["level"])
        self._begin_reset(options, "level", "reset_mask")
        super().reset(seed=int(seed) if isinstance(seed, numbers.Integral) else None)
        if not hasattr(self, "_key_streams"):
            self._key_streams = KeyStreams(self.np_random.spawn(self.num_envs), MAX_PREFETCH_DEPTH)
        for index, generator in generators.items():
            self._key_streams.set_generator(index, generator)
        episodes = self._start_episodes(factories, self._key_streams.peek_keys(indices)[:, 0])
        if len(indices) == self.num_envs and (
            not hasattr(self, "_store") or self._store.shape != episodes.levels.cells.shape
        ):
            self._store: EpisodeStore = EpisodeStore(self._factory.game, episodes)
        check_level_size(episodes, self._store.shape)
        write_rows(self._store.current, indices, episodes)
        self._key_streams.advance_streams(indices)
        self._factories[indices] = factories
        self._is_restarting[indices] = False
        self._step_counts[indices] = self._prefetch_counts[indices] = 0
        observation = self._factory.game.observe(*self._get_levels_and_state())
        return {name: value.numpy() for name, value in observation.items()}, {}

    def step(self, actions: Any) -> tuple[ArrayDict, np.ndarray, np.ndarray, np.ndarray, ArrayDict]:
        """Applies integer `actions` [num_envs]. `info["is_success"]` marks reached goals."""
        actions = self._validate_actions(actions)
        inputs = np.array([actions, self._consume_prefetched_rows()], np.int32)
        *observation_values, reward, flags = (
            output.numpy() for output in self._store.compiled_step(tf.constant(inputs))
        )
        terminated, truncated, solved = flags
        if self._max_episode_steps is not None:
            self._step_counts = np.where(self._is_restarting, 0, self._step_counts + 1)
            truncated |= self._step_counts >= self._max_episode_steps
        info = {"is_success": solved, "_is_success": ~self._is_restarting}
        self._is_restarting = terminated | truncated
        observation = dict(
            zip(self._factory.game.observation_spec, observation_values, strict=True)
        )
        return observation, reward, terminated, truncated, info

    def _validate_actions(self, actions: Any) -> np.ndarray:
        self._check_episode_running()
        actions = np.asarray(actions)
        if actions.shape != (self.num_envs,) or actions.dtype.kind not in "iu":
            raise UserError(
                f"actions must be integers of shape ({self.num_envs},), "
                f"not {actions.dtype} of shape {actions.shape}."
            )
        for action in (actions.min(), actions.max()):
            validation.validate_integer(
                "Each entry of actions", int(action), 0, codes.NUM_ACTIONS - 1
            )
        return actions

    def _get_reset_indices(self, options: dict[str, Any]) -> np.ndarray:
        """Validates "reset_mask", with the exception types of `SyncVectorEnv`."""
        mask = options.get("reset_mask", np.ones(self.num_envs, bool))
        if not isinstance(mask, np.ndarray) or mask.dtype != bool:
            raise TypeError(f"reset_mask must be a NumPy array of dtype bool, not {mask!r}.")
        if mask.shape != (self.num_envs,):
            raise UserError(f"reset_mask must have shape ({self.num_envs},), not {mask.shape}.")
        if not mask.any():
            raise UserError("reset_mask must select at least one env, but is all False.")
        if not (mask.all() or self._was_reset):
            raise gymnasium.error.ResetNeeded("Reset all envs before passing a reset_mask.")
        return np.flatnonzero(mask)

    def _create_generators(self, seed: Any, indices: np.ndarray) -> dict[int, np.random.Generator]:
        """Returns a new generator for each env in `indices` that `seed` seeds."""
        if seed is None:
            return {}
        if isinstance(seed, numbers.Integral):
            generators = seeding.np_random(int(seed))[0].spawn(self.num_envs)
            return {index: generators[index] for index in indices}
        if len(seed) != self.num_envs:
            raise UserError(f"seed has {len(seed)} entries, but num_envs={self.num_envs}.")
        return {
            index: seeding.np_random(operator.index(seed[index]))[0]
            for index in indices
            if seed[index] is not None
        }

    def _start_episodes(self, factories: np.ndarray, keys: np.ndarray) -> Episodes:
        """Starts an episode for each of `keys` [N], with the matching entry of `factories` [N]."""
        groups = [np.flatnonzero(factories == factory) for factory in dict.fromkeys(factories)]
        batches = [factories[rows[0]].start_episodes(tf.constant(keys[rows])) for rows in groups]
        if len(batches) == 1:
            return batches[0]
        for batch in batches:
            check_level_size(batch, self._store.shape)
        return nests.take(nests.concat(batches), np.argsort(np.concatenate(groups)))

    def _consume_prefetched_rows(self) -> np.ndarray:
        """Returns [num_envs]: each restarting env's next prefetched row, or else `NO_RESTART`."""
        indices = np.flatnonzero(self._is_restarting)
        if not self._prefetch_counts[indices].all():
            self._prefetch_episodes()
        rows = np.full(self.num_envs, NO_RESTART)
        rows[indices] = self._get_prefetched_rows(indices, 0)
        self._prefetch_cursors[indices] += 1
        self._prefetch_counts[indices] -= 1
        self._key_streams.advance_streams(indices)
        return rows

    def _prefetch_episodes(self) -> None:
        """Refills the ring buffers of all envs, with one call of each level function."""
        depth = self._store.depth
        indices, offsets = np.nonzero(np.arange(depth) >= self._prefetch_counts[:, None])
        keys = self._key_streams.peek_keys(np.arange(self.num_envs))[indices, offsets]
        episodes = self._start_episodes(self._factories[indices], keys)
        check_level_size(episodes, self._store.shape)
        write_rows(self._store.prefetched, self._get_prefetched_rows(indices, offsets), episodes)
        self._prefetch_counts[:] = depth

    def _get_prefetched_rows(self, indices: np.ndarray, offsets: np.ndarray | int) -> np.ndarray:
        depth = self._store.depth
        return indices * depth + (self._prefetch_cursors[indices] + offsets) % depth

    def _get_levels_and_state(self) -> tuple[Level, MazeState]:
        levels, latest_step = self._store.current.read_values()
        return levels, latest_step.state

    def _render_text(self) -> tuple[str, ...]:
        return format_states(self._factory.game, *self._get_levels_and_state())

    def _render_image(self) -> tuple[np.ndarray, ...]:
        return tuple(self._factory.game.draw(*self._get_levels_and_state()))


class NamedVectorEnv(MultiGridVectorEnv):
    """The vector form of `NamedEnv`. `overrides` go to `MultiGridVectorEnv`."""

    def __init__(self, name: str, **overrides: Any) -> None:
        super().__init__(**create_env_kwargs(name) | overrides)
