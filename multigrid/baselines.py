"""Scripted baseline policies that use only the observation.

Both implement `uedcore.domain.Baseline`, and are pure and batched. In a key-door maze, both toggle
a locked door that they face while they hold the key.
"""

import dataclasses
from typing import NamedTuple

import tensorflow as tf

from multigrid import key_door
from multigrid.codes import DOOR, FLOOR, FORWARD, GOAL, KEY, TOGGLE, TURN_LEFT, TURN_RIGHT
from multigrid.game import Observation
from uedcore import nests, rng
from uedcore.rng import Key


@dataclasses.dataclass(frozen=True)
class RandomWalker:
    """Samples turn left, turn right and forward uniformly."""

    def initial_state(self, keys: Key) -> tuple[()]:
        return ()

    def act(
        self, observation: Observation, state: tuple[()], keys: Key
    ) -> tuple[tf.Tensor, tuple[()]]:
        """Returns the actions, int32 [B], and the empty state."""
        action = rng.integers(keys, FORWARD + 1)
        if "has_key" in observation:
            action = tf.where(_can_open_door(observation), TOGGLE, action)
        return action, state


class WallFollowerState(NamedTuple):
    """The state of a `WallFollower`. Fields are bool [B]."""

    has_reached_wall: tf.Tensor
    is_entering_gap: tf.Tensor  # The last action turned toward a gap, so the next one is forward.


@dataclasses.dataclass(frozen=True)
class WallFollower:
    """Moves forward to a wall, then applies the left-hand or right-hand rule.

    Lava counts as a wall, and so does the door until the key is held.
    """

    left_handed: bool = True

    def initial_state(self, keys: Key) -> WallFollowerState:
        return WallFollowerState(tf.zeros_like(keys, tf.bool), tf.zeros_like(keys, tf.bool))

    def act(
        self, observation: Observation, state: WallFollowerState, keys: Key
    ) -> tuple[tf.Tensor, WallFollowerState]:
        """Returns the actions, int32 [B], and the next state."""
        cells = observation["image"][..., 0]
        is_walkable, center = (cells == FLOOR) | (cells == GOAL), cells.shape[1] // 2
        if has_key_rules := "has_key" in observation:
            has_key = observation["has_key"][..., None] == 1
            is_walkable |= (cells == KEY) | ((cells == DOOR) & has_key)
        has_side_gap = is_walkable[:, center - 1 if self.left_handed else center + 1, -1]
        turn_to_wall = TURN_LEFT if self.left_handed else TURN_RIGHT
        turn_from_wall = TURN_RIGHT if self.left_handed else TURN_LEFT

        enters_gap = state.has_reached_wall & has_side_gap & ~state.is_entering_gap
        default_action = tf.where(is_walkable[:, center, -2], FORWARD, turn_from_wall)
        action = tf.where(enters_gap, turn_to_wall, default_action)
        next_state = WallFollowerState(state.has_reached_wall | ~has_side_gap, enters_gap)
        if has_key_rules:  # A toggle only delays the rule's action by one step.
            toggles = _can_open_door(observation)
            action, next_state = (
                tf.where(toggles, TOGGLE, action),
                nests.where(toggles, state, next_state),
            )
        return action, next_state


def _can_open_door(observation: Observation) -> tf.Tensor:
    """Returns bool [B]: whether the agent holds the key and faces the locked door."""
    image = observation["image"]
    is_door_in_front = key_door.is_locked_door(image[:, image.shape[1] // 2, -2])
    return is_door_in_front & (observation["has_key"][:, 0] == 1)
