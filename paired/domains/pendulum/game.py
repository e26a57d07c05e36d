"""The dynamics of a motor-driven uniform rod, with the equations of Gymnasium's `Pendulum-v1`."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tf_agents.specs import BoundedTensorSpec

from paired.domains.pendulum import rendering
from paired.domains.pendulum.physics import Physics
from uedcore import rng
from uedcore.domain import Game, Step
from uedcore.rng import Key

MAX_SPEED = 8.0  # rad/s
# The action that applies a level's `max_torque`. On `Pendulum-v1`'s level, actions are in N m.
MAX_ACTION = Physics().max_torque
_SECONDS_PER_STEP = 0.05
_UPRIGHT_TOLERANCE = math.radians(15)


class PendulumState(NamedTuple):
    """The state of an episode. Fields are [B]."""

    angle: tf.Tensor  # Counterclockwise from upright, from -pi to pi.
    speed: tf.Tensor
    torque: tf.Tensor  # The last applied torque, for rendering.
    steps: tf.Tensor  # int32
    upright_steps: tf.Tensor  # int32: the number of consecutive steps with the rod upright.


@dataclasses.dataclass(frozen=True)
class PendulumGame(Game):
    """The observation is (cos, sin, speed). The level's parameters are not observed."""

    max_steps: int
    hold_steps: int
    observation_spec = BoundedTensorSpec([3], tf.float32, [-1, -1, -MAX_SPEED], [1, 1, MAX_SPEED])
    action_spec = BoundedTensorSpec([1], tf.float32, -MAX_ACTION, MAX_ACTION)

    def start(self, levels: tf.Tensor, keys: Key) -> PendulumState:
        angle, speed = tf.unstack(2 * rng.uniform(keys, [2]) - 1, axis=-1)
        zeros = tf.zeros_like(keys, tf.int32)
        return PendulumState(math.pi * angle, speed, tf.zeros_like(speed), zeros, zeros)

    def observe(self, levels: tf.Tensor, state: PendulumState) -> tf.Tensor:
        return tf.stack([tf.cos(state.angle), tf.sin(state.angle), state.speed], axis=-1)

    def step(self, levels: tf.Tensor, state: PendulumState, action: tf.Tensor, keys: Key) -> Step:
        mass, length, gravity, max_torque = tf.unstack(levels, axis=-1)
        torque = max_torque * tf.clip_by_value(action[:, 0] / MAX_ACTION, -1.0, 1.0)
        cost = state.angle**2 + 0.1 * state.speed**2 + 0.001 * torque**2

        inertia = mass * length**2 / 3
        acceleration = (mass * gravity * length / 2 * tf.sin(state.angle) + torque) / inertia
        speed = state.speed + acceleration * _SECONDS_PER_STEP
        speed = tf.clip_by_value(speed, -MAX_SPEED, MAX_SPEED)
        angle = state.angle + speed * _SECONDS_PER_STEP
        angle -= 2 * math.pi * tf.round(angle / (2 * math.pi))

        upright_steps = tf.where(tf.abs(angle) < _UPRIGHT_TOLERANCE, state.upright_steps + 1, 0)
        state = PendulumState(angle, speed, torque, state.steps + 1, upright_steps)
        truncated = state.steps >= self.max_steps
        solved = truncated & (upright_steps >= self.hold_steps)
        return Step(state, -cost, tf.zeros_like(truncated), truncated, solved)

    def draw(self, levels: tf.Tensor, state: PendulumState) -> np.ndarray:
        is_balanced = state.upright_steps >= self.hold_steps
        return rendering.render_pendulums(levels, state.angle, state.torque, is_balanced)
