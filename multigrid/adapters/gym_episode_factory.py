"""The levels and the game of a solver's Gymnasium env, single or vector."""

from typing import Any

import numpy as np
import tensorflow as tf
from gymnasium import spaces

from multigrid import codes
from multigrid.adapters.episodes import Episodes, start_episodes
from multigrid.game import MazeGame, MazeState
from multigrid.generators import Sampler
from multigrid.key_door import contains_key_or_door
from multigrid.level import Level, format_levels
from multigrid.settings import maze
from multigrid.suites import catalog, loading
from uedcore import validation
from uedcore.errors import UserError
from uedcore.rng import Key


class EpisodeFactory:
    """Validates the arguments that `MultiGridEnv` documents, and starts episodes with them."""

    def __init__(
        self,
        level: Level | Sampler,
        max_steps: int | None,
        view_size: int,
        see_through_walls: bool,
        lava_looks_like_wall: bool,
        key_door: bool | None,
    ) -> None:
        if max_steps is not None:
            validation.validate_step_limit("max_steps", max_steps)
        validation.validate_view_size("view_size", view_size)
        validation.validate_boolean("see_through_walls", see_through_walls)
        validation.validate_boolean("lava_looks_like_wall", lava_looks_like_wall)
        if key_door is None:
            key_door = isinstance(level, Level) and contains_key_or_door(level.cells)
        validation.validate_boolean("key_door", key_door)
        self.observation_space = spaces.Dict(
            image=spaces.Box(0, 255, (view_size, view_size, 3), np.uint8),
            direction=spaces.Box(0, codes.NUM_DIRECTIONS - 1, (1,), np.uint8),
        )
        if key_door:
            self.observation_space["has_key"] = spaces.Box(0, 1, (1,), np.uint8)
        self.game = MazeGame(
            view_size=view_size,
            see_through_walls=see_through_walls,
            lava_looks_like_wall=lava_looks_like_wall,
            key_door=key_door,
        )
        self._max_steps = max_steps
        self.set_level(level)

    def set_level(self, level: Level | Sampler) -> None:
        """Sets the level, or the level sampler, of all later episodes."""
        if callable(level):
            self._sampler = level
        elif isinstance(level, Level) and len(level.cells.shape) == 2:
            self._check_rules(level)
            self._sampler = loading.create_constant_sampler(level)
        else:
            is_batch = isinstance(level, Level)
            actual = f"cells of shape {level.cells.shape}" if is_batch else type(level).__name__
            raise UserError(
                "level must be a single Level, such as Level.from_text() returns, or a function "
                f"from keys to levels, not {actual}."
            )

    def start_episodes(self, keys: Key) -> Episodes:
        """Starts an episode for each of `keys` [B]. Each level's `max_steps` is its step limit.

        Raises:
            UserError: The sampler does not return B levels, or a level has no border, or has a
                key or a door without `key_door`.
        """
        return start_episodes(self.game, self._sample_levels, keys)

    def _sample_levels(self, keys: Key) -> Level:
        levels = self._sampler(keys)
        level_count, height, width = levels.cells.shape
        if level_count != len(keys):
            raise UserError(
                f"The level function returned {level_count} levels for {len(keys)} keys."
            )
        cells = np.asarray(levels.cells)
        if (cells[:, [0, -1]] != codes.WALL).any() or (cells[..., [0, -1]] != codes.WALL).any():
            raise UserError("level.cells must have a border of walls, as Level.from_text() adds.")
        self._check_rules(levels)
        level_limits = np.asarray(levels.max_steps)
        default_limit = catalog.compute_step_limit(height, width)
        step_limits = self._max_steps or np.where(level_limits > 0, level_limits, default_limit)
        return levels._replace(max_steps=tf.constant(np.full(level_count, step_limits, np.int32)))

    def _check_rules(self, levels: Level) -> None:
        if not self.game.key_door and contains_key_or_door(levels.cells):
            raise UserError(
                "A level has a key (K) or a door (D), which requires an env with key_door=True."
            )


def create_env_kwargs(name: str) -> dict[str, Any]:
    """Creates the arguments of `MultiGridEnv` for the held-out or adversarial env `name`."""
    if env := catalog.HELD_OUT_ENVS.get(name):
        return {
            "level": loading.create_env_sampler(name, env),
            "see_through_walls": env.see_through_walls,
            "lava_looks_like_wall": env.lava_looks_like_wall,
            "key_door": env.key_door,
        }
    domain = maze(name)
    return {
        "level": domain.sample_levels,
        "max_steps": domain.game.max_steps,
        "key_door": domain.game.key_door,
    }


def format_states(game: MazeGame, levels: Level, state: MazeState) -> tuple[str, ...]:
    """Returns the text of each level, with the start symbol at the agent's current pose.

    A held key and an open door are floor.
    """
    cells = np.asarray(game.compute_current_cells(levels, state))
    cells = np.where(cells == codes.OPEN_DOOR, codes.FLOOR, cells)
    return tuple(format_levels(Level(cells, state.position, state.direction, levels.max_steps)))
