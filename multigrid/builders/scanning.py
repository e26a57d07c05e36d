"""The reparameterized builder, whose actions are the types of successive cells."""

import tensorflow as tf
from tf_agents.specs import BoundedTensorSpec

from multigrid import key_labels
from multigrid.builders.base import NO_CELL, BuilderState, MazeBuilder
from multigrid.game import Observation
from multigrid.level import compute_position, flatten_grids
from multigrid.maze_settings import MazeSettings
from uedcore import rng
from uedcore.domain import Features
from uedcore.rng import Key

SET_GOAL, SET_START, SET_WALL, SET_FLOOR = range(4)


class ScanningBuilder(MazeBuilder):
    """Sets each cell, in row-major order, to the goal, the start, a wall or floor.

    A second goal or start replaces the first. If either is missing after the last move, it is
    assigned a random cell other than that of the other one, and replaces any wall there.
    """

    def __init__(self, settings: MazeSettings) -> None:
        cell_count = (settings.size - 2) ** 2
        super().__init__(settings, num_moves=cell_count, num_samples=cell_count)
        self.action_spec = BoundedTensorSpec((), tf.int32, 0, SET_FLOOR, "action")

    def step(self, state: BuilderState, action: tf.Tensor, keys: Key) -> BuilderState:
        cell_index, is_last = state.move_count, state.move_count == self.num_moves - 1
        sets_start, sets_goal = action == SET_START, action == SET_GOAL
        overwrites = (sets_start & (state.start != NO_CELL)) | (sets_goal & (state.goal != NO_CELL))
        walls = state.walls | self._create_mask(tf.where(action == SET_WALL, cell_index, NO_CELL))
        start = tf.where(sets_start, cell_index, state.start)
        goal = tf.where(sets_goal, cell_index, state.goal)

        lacks_start, lacks_goal = is_last & (start == NO_CELL), is_last & (goal == NO_CELL)
        random_start = self._sample_other_cell(goal, rng.fold(keys, key_labels.START))
        start = tf.where(lacks_start, random_start, start)
        random_goal = self._sample_other_cell(start, rng.fold(keys, key_labels.GOAL))
        goal = tf.where(lacks_goal, random_goal, goal)
        return state._replace(
            walls=walls & ~self._create_mask(start) & ~self._create_mask(goal),
            start=start,
            goal=goal,
            move_count=state.move_count + 1,
            wasted_count=state.wasted_count + tf.cast(overwrites, tf.int32),
            is_start_chosen=~lacks_start,
        )

    def observe(self, state: BuilderState) -> Observation:
        """Adds `x` and `y`, int32 [B, 1]: the next cell to set, or the last cell when finished."""
        cell_index = tf.minimum(state.move_count, self.num_moves - 1)
        position = compute_position(cell_index, self.interior_size)
        return super().observe(state) | {"x": position[:, :1], "y": position[:, 1:]}

    def features(self, observation: Observation) -> Features:
        features = super().features(observation)
        x, y = (tf.one_hot(observation[axis][:, 0] - 1, self.interior_size) for axis in "xy")
        if self.settings.encoding == "planes":
            cursor_plane = y[:, :, None, None] * x[:, None, :, None]
            return features._replace(image=tf.concat([features.image, cursor_plane], axis=-1))
        noise = [] if features.vector is None else [features.vector]
        return features._replace(vector=tf.concat([*noise, x, y], axis=-1))

    def _sample_other_cell(self, excluded_index: tf.Tensor, keys: Key) -> tf.Tensor:
        return rng.choice(keys, ~flatten_grids(self._create_mask(excluded_index)))
