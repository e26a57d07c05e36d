"""The builder whose actions are cell indices."""

import functools
import operator
from collections.abc import Iterable

import tensorflow as tf
from tf_agents.specs import BoundedTensorSpec

from multigrid import key_labels, paths
from multigrid.builders.base import NO_CELL, BuilderState, MazeBuilder, extract_interior
from multigrid.codes import FLOOR
from multigrid.game import Observation
from multigrid.level import flatten_grids
from multigrid.maze_settings import MazeSettings
from uedcore import rng
from uedcore.domain import ActionMask
from uedcore.rng import Key


class PlacementBuilder(MazeBuilder):
    """Places the start, the goal and groups of walls, in the order `settings.order`.

    A wall on an occupied cell has no effect. An object, such as the start or the goal, replaces a
    wall. If two objects collide, the later one moves to a random empty cell.
    """

    _appended_move_types: tuple[str, ...] = ()  # The objects that follow `settings.order`.

    def __init__(self, settings: MazeSettings) -> None:
        walls_per_move, wall_count = settings.walls_per_move, settings.n_clutter
        wall_group_sizes = [
            min(walls_per_move, wall_count - offset)
            for offset in range(0, wall_count, walls_per_move)
        ]
        self.move_types: list[str] = []  # For each move: "walls", or an object's state field.
        self._sample_counts: list[int] = []  # For each move: the action samples that it uses.
        for move_type in (*settings.order.split("_"), *self._appended_move_types):
            sample_counts = wall_group_sizes if move_type == "walls" else [1]
            self.move_types += [move_type] * len(sample_counts)
            self._sample_counts += sample_counts
        super().__init__(settings, len(self.move_types), sum(self._sample_counts))
        shape = (walls_per_move,) if walls_per_move > 1 else ()
        self.action_spec = BoundedTensorSpec(
            shape, tf.int32, 0, self.interior_size**2 - 1, "action"
        )
        self._masks_unreachable = settings.mask_moves and settings.order.endswith("goal")
        self._observes_distance |= self._masks_unreachable

    def step(self, state: BuilderState, action: tf.Tensor, keys: Key) -> BuilderState:
        indices = tf.reshape(action, (-1, self.settings.walls_per_move))
        objects = {name: getattr(state, name) for name in self.move_types if name != "walls"}
        is_placed = {name: state.move_count == self.move_types.index(name) for name in objects}
        is_object_move = _compute_union(is_placed.values())
        is_empty = ~(state.walls | _compute_union(map(self._create_mask, objects.values())))

        wall_sample_count = tf.where(is_object_move, 0, self._get_sample_count(state.move_count))
        is_used = tf.range(self.settings.walls_per_move) < wall_sample_count[:, None]
        is_sampled = tf.reduce_any(self._create_mask(tf.where(is_used, indices, NO_CELL)), axis=1)
        new_walls = is_sampled & is_empty
        new_wall_count = tf.math.count_nonzero(new_walls, (1, 2), dtype="int32")

        collides = _compute_union(indices[:, 0] == index for index in objects.values())
        noise = rng.uniform(rng.fold(keys, key_labels.GOAL_NOISE))
        is_randomized = collides | (is_placed["goal"] & (noise < self.settings.goal_noise))
        target = tf.where(is_randomized, rng.choice(keys, flatten_grids(is_empty)), indices[:, 0])
        is_cleared = self._create_mask(tf.where(is_object_move, target, NO_CELL))

        return state._replace(
            walls=(state.walls | new_walls) & ~is_cleared,
            move_count=state.move_count + 1,
            wasted_count=state.wasted_count + wall_sample_count - new_wall_count,
            is_start_chosen=state.is_start_chosen & ~(is_placed["start"] & collides),
            **{name: tf.where(is_placed[name], target, index) for name, index in objects.items()},
        )

    def action_mask(self, observation: Observation) -> ActionMask:
        move_count = observation["time_step"][:, 0]
        allowed = flatten_grids(extract_interior(observation)) == FLOOR
        if not self.settings.mask_moves:
            allowed = tf.ones_like(allowed)
        if self._masks_unreachable:
            is_reachable = allowed & (flatten_grids(observation["distance"]) != paths.UNREACHABLE)
            is_goal_or_later = move_count >= self.move_types.index("goal")
            is_restricted = is_goal_or_later & tf.reduce_any(is_reachable, axis=1)
            allowed = tf.where(is_restricted[:, None], is_reachable, allowed)
        # A finished grid may have no empty cell, but a mask must allow at least one action.
        is_finished = move_count >= self.num_moves
        return ActionMask(allowed | is_finished[:, None], self._get_sample_count(move_count))

    def _get_sample_count(self, move_count: tf.Tensor) -> tf.Tensor:
        """Returns the number of action samples, int32 [B], that the next move uses."""
        return tf.gather(self._sample_counts, tf.minimum(move_count, self.num_moves - 1))


def _compute_union(masks: Iterable[tf.Tensor]) -> tf.Tensor:
    return functools.reduce(operator.or_, masks)
