"""Scripted policies. Like an agent, they do not observe the level's physics."""

import tensorflow as tf

from paired.domains.pendulum.game import MAX_ACTION
from paired.domains.pendulum.physics import Physics
from uedcore import rng
from uedcore.rng import Key

_BALANCE_THRESHOLD = 0.85  # The cosine of the angle above which PD control applies.


class RandomTorque:
    """Samples a uniform action on every step."""

    def initial_state(self, keys: Key) -> tuple:
        return ()

    def act(self, observation: tf.Tensor, state: tuple, keys: Key) -> tuple[tf.Tensor, tuple]:
        return MAX_ACTION * (2 * rng.uniform(keys, [1]) - 1), state


class EnergyPump:
    """Energy-based swing-up, then PD control near the top. Assumes `Pendulum-v1`'s physics."""

    def initial_state(self, keys: Key) -> tuple:
        return ()

    def act(self, observation: tf.Tensor, state: tuple, keys: Key) -> tuple[tf.Tensor, tuple]:
        cos, sin, speed = tf.unstack(observation, axis=-1)
        physics = Physics()
        # The energy of the upright rod at rest minus the current energy, divided by the inertia.
        energy_deficit = 1.5 * physics.gravity / physics.length * (1 - cos) - speed**2 / 2
        action = tf.where(cos > _BALANCE_THRESHOLD, -10 * sin - 2 * speed, energy_deficit * speed)
        return tf.clip_by_value(action, -MAX_ACTION, MAX_ACTION)[:, None], state
