"""An agent's memory of visited cells, computed from its observations and actions."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from multigrid import codes, key_door, view
from multigrid.codes import DIRECTION_VECTORS, WALL
from uedcore.domain import Memory

_MAP_SIZE = 128  # Coordinates wrap around, so cells this far apart have the same map index.
_ELAPSED_STEPS_SCALE = 250  # The number of elapsed steps that is encoded as 1.


class Trail(NamedTuple):
    """The state of a `VisitationMemory`. All zeros is the empty state.

    The class name and the field names are stored in the specs of exported policies.
    """

    marks: tf.Tensor  # int32 [B, _MAP_SIZE**2, 2]: `clock` and `visits` at each cell's last visit.
    clock: tf.Tensor  # int32 [B]: steps over all episodes, so that `marks` needs no reset.
    age: tf.Tensor  # int32 [B]: steps in this episode. Older entries of `marks` are ignored.
    position: tf.Tensor  # int32 [B, 2], relative to the start of the first episode.
    visits: tf.Tensor  # int32 [B]: the number of arrivals at `position` in this episode.
    blocked: tf.Tensor  # bool [B]: whether the last observation had an obstacle in front.


@dataclasses.dataclass(frozen=True)
class VisitationMemory(Memory):
    """Tracks the position by dead reckoning: forward succeeds unless an obstacle is in front.

    An obstacle is a wall or, with `key_door`, a locked door.
    """

    view_size: int
    key_door: bool = False

    @functools.cached_property
    def state_spec(self) -> Trail:
        counter_spec = tf.TensorSpec([], tf.int32)
        return Trail(
            marks=tf.TensorSpec([_MAP_SIZE**2, 2], tf.int32),
            clock=counter_spec,
            age=counter_spec,
            position=tf.TensorSpec([2], tf.int32),
            visits=counter_spec,
            blocked=tf.TensorSpec([], tf.bool),
        )

    @functools.cached_property
    def recalled_spec(self) -> tf.TensorSpec:
        return tf.TensorSpec([self.view_size, self.view_size, 3])

    def recall(
        self,
        state: Trail,
        observation: dict[str, tf.Tensor],
        previous_action: tf.Tensor,
        is_first: tf.Tensor,
    ) -> tuple[tf.Tensor, Trail]:
        """Computes the visitation planes of the view.

        Args:
            state: The state after the previous step.
            observation: The result of `MazeGame.observe`.
            previous_action: int32 [B].
            is_first: bool [B]: whether this is the first step of an episode.

        Returns:
            float32 [B, V, V, 3], and the next state. The planes are 1, log(visit count) and
            log(steps since the last visit) / log(250) for a visited cell, and 0 for any other.
        """
        marks = _record_last_visit(state)
        is_first |= state.clock == 0  # A caller may pass an empty state in mid-episode.
        direction = tf.cast(observation["direction"][:, 0], tf.int32)
        has_moved = (previous_action == codes.FORWARD) & ~state.blocked
        displacement = tf.where(has_moved[:, None], tf.gather(DIRECTION_VECTORS, direction), 0)
        position = state.position + displacement
        clock, age = state.clock + 1, tf.where(is_first, 0, state.age + 1)

        indices = _compute_map_indices(
            *view.compute_coordinates(position, direction, self.view_size)
        )
        visit_times, visit_counts = tf.unstack(tf.gather(marks, indices, batch_dims=1), axis=-1)
        elapsed_steps = clock[:, None, None] - visit_times
        is_visited = elapsed_steps <= age[:, None, None]

        def compute_masked_log(values: tf.Tensor) -> tf.Tensor:
            return tf.math.log(tf.cast(tf.where(is_visited, values, 1), tf.float32))

        planes = (
            tf.cast(is_visited, tf.float32),
            compute_masked_log(visit_counts),
            compute_masked_log(elapsed_steps) / np.log(_ELAPSED_STEPS_SCALE),
        )
        center = self.view_size // 2
        previous_visits = tf.where(is_visited, visit_counts, 0)[:, center, -1]
        visits = previous_visits + tf.cast(has_moved | is_first, tf.int32)
        blocked = observation["image"][:, center, -2, 0] == WALL
        if self.key_door:
            blocked |= key_door.is_locked_door(observation["image"][:, center, -2])
        return tf.stack(planes, axis=-1), Trail(marks, clock, age, position, visits, blocked)

    def is_new(self, recalled: tf.Tensor) -> tf.Tensor:
        return recalled[..., self.view_size // 2, -1, 0] == 0


def _record_last_visit(state: Trail) -> tf.Tensor:
    """Returns `state.marks` with the previous step's visit.

    The write is delayed by one step, because XLA copies a buffer that is read before it is written.
    """
    rows = tf.range(tf.shape(state.clock)[0])
    map_indices = _compute_map_indices(state.position[:, 0], state.position[:, 1])
    indices = tf.stack([rows, map_indices], axis=1)
    return tf.tensor_scatter_nd_update(
        state.marks, indices, tf.stack([state.clock, state.visits], 1)
    )


def _compute_map_indices(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    return y % _MAP_SIZE * _MAP_SIZE + x % _MAP_SIZE
