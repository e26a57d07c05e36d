"""The state and the observations that all maze builders use.

In shapes, S is the grid's size and n = S - 2 is the size of its interior.
"""

import functools
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from multigrid import codes, generators, key_labels, paths, rendering
from multigrid.codes import AGENT, FLOOR, GOAL, WALL
from multigrid.game import Observation, scale_codes
from multigrid.level import Level, add_border, assemble_levels, create_cell_mask
from multigrid.maze_settings import MazeSettings
from uedcore import nests, rng
from uedcore.domain import Builder, Features
from uedcore.rng import Key

NO_CELL = -1


class BuilderState(NamedTuple):
    """B levels under construction."""

    walls: tf.Tensor  # bool [B, n, n]
    start: tf.Tensor  # int32 [B]: a row-major index into the interior, or NO_CELL.
    goal: tf.Tensor  # int32 [B]: a row-major index into the interior, or NO_CELL.
    direction: tf.Tensor  # int32 [B], sampled before the first move.
    move_count: tf.Tensor  # int32 [B]
    wasted_count: tf.Tensor  # int32 [B]: the action samples that have no effect on the level.
    is_start_chosen: tf.Tensor  # bool [B]: whether the adversary selected the start's cell.
    noise_key: Key  # [B]
    # The remaining fields are () except in a `KeyDoorBuilder`.
    door: tf.Tensor = ()  # int32 [B]: a row-major index into the interior, or NO_CELL.
    key: tf.Tensor = ()  # int32 [B]: a row-major index into the interior, or NO_CELL.
    distance: tf.Tensor = ()  # int32 [B, n, n]: the distance from the start.
    # bool [B, n, n]: the shortest paths from the start to the goal, as of the goal's move.
    is_on_path: tf.Tensor = ()


class MazeBuilder(Builder):
    """Computes the adversary's observations. Subclasses implement `step`.

    Args:
        settings: The domain's settings.
        num_moves: The number of moves that generate one level.
        num_samples: The number of action samples over all moves. A move may have several.
    """

    def __init__(self, settings: MazeSettings, num_moves: int, num_samples: int) -> None:
        self.settings = settings
        self.interior_size = settings.size - 2
        self.num_moves = num_moves
        self._num_samples = num_samples
        self._observes_distance = settings.encoding == "planes"
        self._noise_size = settings.noise_size if settings.encoding == "codes" else 0

    @functools.cached_property
    def observation_spec(self) -> dict[str, tf.TensorSpec]:
        specs = nests.infer_row_spec(lambda keys: self.observe(self.start(keys)))
        return {name: tf.TensorSpec.from_spec(spec, name) for name, spec in specs.items()}

    def get_compilation_config(self) -> MazeSettings:
        return self.settings

    def start(self, keys: Key) -> BuilderState:
        zeros = tf.zeros_like(keys, tf.int32)
        walls = self._create_mask(zeros + NO_CELL)
        if wall_count := self.settings.initial_walls:
            wall_keys, cell_count = rng.fold(keys, key_labels.INITIAL_WALLS), self.interior_size**2
            indices = generators.sample_distinct_integers(wall_keys, cell_count, wall_count)
            walls = tf.reduce_any(self._create_mask(indices), axis=1)
        return BuilderState(
            walls=walls,
            start=zeros + NO_CELL,
            goal=zeros + NO_CELL,
            direction=rng.integers(rng.fold(keys, key_labels.DIRECTION), codes.NUM_DIRECTIONS),
            move_count=zeros,
            wasted_count=zeros,
            is_start_chosen=tf.ones_like(keys, tf.bool),
            noise_key=rng.fold(keys, key_labels.NOISE_INPUT),
        )

    def observe(self, state: BuilderState) -> Observation:
        """Computes the adversary's observation of the entire grid.

        Returns:
            image: uint8 [B, S, S, 3], indexed [x, y] like a solver's view.
            time_step: int32 [B, 1]: the number of completed moves.
            random_z: float32 [B, noise_size], resampled on each move. Only with encoding="codes".
            distance: int32 [B, n, n], indexed [y, x]: the distance from the start. Only if the
                planes or the action mask need it.
        """
        cells = tf.where(self._create_mask(state.goal), GOAL, self._compute_interior(state))
        cells = add_border(tf.where(self._create_mask(state.start), AGENT, cells))
        cells = tf.transpose(tf.cast(cells, tf.int32), (0, 2, 1))
        direction = tf.where(cells == int(AGENT), state.direction[:, None, None], 0)
        image = tf.gather(codes.CELL_CHANNELS, cells)
        image += tf.cast(direction[..., None] * [0, 0, 1], tf.uint8)
        observation = {"image": image, "time_step": state.move_count[:, None]}
        if self._noise_size:
            noise_keys = rng.fold(state.noise_key, state.move_count)
            observation["random_z"] = rng.uniform(noise_keys, [self._noise_size])
        if self._observes_distance:
            observation["distance"] = self._compute_distances(state)
        return observation

    def features(self, observation: Observation) -> Features:
        move = tf.one_hot(observation["time_step"][:, 0], self.num_moves + 1)
        if self.settings.encoding == "codes":
            image = tf.transpose(observation["image"], (0, 2, 1, 3))  # Row-major, like the actions.
            image = image if self.settings.shows_border else image[:, 1:-1, 1:-1]
            return Features(scale_codes(image), move, observation.get("random_z"))
        return Features(self._compute_planes(observation), move)

    def levels(self, state: BuilderState) -> Level:
        """Returns the levels in their current state. A missing start is at (-1, -1)."""
        interior = self._compute_interior(state)
        levels = assemble_levels(interior, state.start, state.goal, state.direction)
        return levels._replace(start=tf.where(state.start[:, None] == NO_CELL, -1, levels.start))

    def metrics(self, state: BuilderState) -> dict[str, tf.Tensor]:
        return {
            "DeliberatePlacement": tf.cast(state.is_start_chosen, tf.float32),
            "WastedMoves": tf.cast(state.wasted_count, tf.float32) / self._num_samples,
        }

    def draw(self, state: BuilderState) -> np.ndarray:
        levels = self.levels(state)
        return rendering.render_grids(levels.cells, levels.start, levels.direction)

    def _create_mask(self, cell_index: tf.Tensor) -> tf.Tensor:
        """Creates bool [..., n, n], true at `cell_index` [...]."""
        return create_cell_mask(cell_index, self.interior_size)

    def _compute_interior(self, state: BuilderState) -> tf.Tensor:
        """Computes uint8 [B, n, n]: the cells, without the start and the goal."""
        return tf.where(state.walls, WALL, FLOOR)

    def _compute_distances(self, state: BuilderState) -> tf.Tensor:
        """Computes int32 [B, n, n]: each cell's distance from the start."""
        return paths.compute_distances(~state.walls, self._create_mask(state.start))

    def _compute_planes(self, observation: Observation) -> tf.Tensor:
        """Computes float32 [B, n, n, 6]: wall, start, goal, reachable, distance and detour."""
        size = self.interior_size
        type_planes = extract_interior(observation)[..., None] == [WALL, AGENT, GOAL]
        wall, start, goal = tf.unstack(tf.cast(type_planes, tf.float32), axis=-1)
        reachable = tf.cast(observation["distance"] != paths.UNREACHABLE, tf.float32)
        distance = tf.cast(observation["distance"], tf.float32)
        manhattan_distance = sum(
            tf.abs(coordinate - tf.reduce_sum(start * coordinate, axis=(1, 2), keepdims=True))
            for coordinate in np.indices((size, size), np.float32)
        )
        scaled_distance = reachable * distance / (2 * size)
        detour = reachable * (distance - manhattan_distance) / size
        return tf.stack([wall, start, goal, reachable, scaled_distance, detour], axis=-1)


def extract_interior(observation: Observation) -> tf.Tensor:
    """Returns the cell types in an adversary's observation: uint8 [B, n, n], indexed [y, x]."""
    return tf.transpose(observation["image"][:, 1:-1, 1:-1, 0], (0, 2, 1))
