"""The builder of the key-door maze."""

import tensorflow as tf

from multigrid import paths
from multigrid.builders.base import NO_CELL, BuilderState, extract_interior
from multigrid.builders.placement import PlacementBuilder
from multigrid.codes import DOOR
from multigrid.game import Observation
from multigrid.level import place_door_and_key
from uedcore.rng import Key


class KeyDoorBuilder(PlacementBuilder):
    """Places the start, the walls, the goal, the door and the key, in this order.

    Once the door is placed, the door and the goal block the search from the start, so the mask
    allows the key only where an agent can take it. The state caches the searches' results, because
    the last moves change few of them.
    """

    _appended_move_types = ("door", "key")

    def start(self, keys: Key) -> BuilderState:
        state = super().start(keys)
        return state._replace(
            door=state.goal,
            key=state.goal,
            distance=tf.zeros_like(state.walls, tf.int32) + paths.UNREACHABLE,
            is_on_path=tf.zeros_like(state.walls),
        )

    def step(self, state: BuilderState, action: tf.Tensor, keys: Key) -> BuilderState:
        next_state = super().step(state, action, keys)
        return self._update_searches(state, next_state) if self._observes_distance else next_state

    def observe(self, state: BuilderState) -> Observation:
        """Adds `is_on_path`, bool [B, n, n], with encoding="planes"."""
        observation = super().observe(state)
        if self.settings.encoding == "planes":
            observation["is_on_path"] = state.is_on_path
        return observation

    def _compute_interior(self, state: BuilderState) -> tf.Tensor:
        return place_door_and_key(super()._compute_interior(state), state.door, state.key)

    def _compute_distances(self, state: BuilderState) -> tf.Tensor:
        return state.distance

    def _compute_planes(self, observation: Observation) -> tf.Tensor:
        """Computes float32 [B, n, n, 8]: the six planes of a plain maze, door, and on a path."""
        planes = tf.stack([extract_interior(observation) == DOOR, observation["is_on_path"]], -1)
        return tf.concat([super()._compute_planes(observation), tf.cast(planes, tf.float32)], -1)

    def _update_searches(self, previous: BuilderState, state: BuilderState) -> BuilderState:
        """Updates `distance` and `is_on_path`. A search without a source ends immediately."""
        is_start, is_goal = self._create_mask(state.start), self._create_mask(state.goal)
        has_door = (state.door != NO_CELL)[:, None, None]
        is_blocked = state.walls | self._create_mask(state.door) | (is_goal & has_door)
        has_new_walls = tf.reduce_any(state.walls != previous.walls, axis=(1, 2))
        is_stale = has_new_walls | (state.start != previous.start) | (state.door != previous.door)
        is_stale = is_stale[:, None, None]
        distance = paths.compute_distances(~is_blocked, is_start & is_stale)
        distance = tf.where(is_stale, distance, state.distance)

        is_new_goal = is_goal & (state.goal != previous.goal)[:, None, None]
        goal_distance = paths.compute_distances(~state.walls, is_new_goal)
        path_length = tf.reduce_max(
            tf.where(is_new_goal, distance, paths.UNREACHABLE), axis=(1, 2), keepdims=True
        )
        is_connected = (distance != paths.UNREACHABLE) & (goal_distance != paths.UNREACHABLE)
        is_on_path = is_connected & (distance + goal_distance == path_length)
        return state._replace(distance=distance, is_on_path=state.is_on_path | is_on_path)
