"""A minimal continuous-action domain: move along a line to a target position."""

import dataclasses
from typing import NamedTuple

import gin
import tensorflow as tf
from tf_agents.specs import BoundedTensorSpec

from uedcore import rng
from uedcore.domain import Builder, Domain, Features, Game, HeldOut, Step


class SliderState(NamedTuple):
    position: tf.Tensor
    steps: tf.Tensor


@dataclasses.dataclass(frozen=True)
class SliderGame(Game):
    max_steps: int
    time_limit_is_final = True
    observation_spec = tf.TensorSpec([2])
    action_spec = BoundedTensorSpec([1], tf.float32, -0.25, 0.25)

    def start(self, levels, keys):
        return SliderState(tf.zeros_like(levels), tf.zeros_like(levels))

    def observe(self, levels, state):
        return tf.stack([state.position, levels - state.position], axis=-1)

    def features(self, observation):
        return Features(vector=observation)

    def step(self, levels, state, action, keys):
        state = SliderState(state.position + action[:, 0], state.steps + 1)
        solved = tf.abs(state.position - levels) < 0.1
        truncated = (state.steps >= self.max_steps) & ~solved
        return Step(state, tf.cast(solved, tf.float32), solved, truncated, solved)


class TargetBuilder(Builder):
    num_moves = 1
    observation_spec = tf.TensorSpec([1])
    action_spec = BoundedTensorSpec([1], tf.float32, -1.0, 1.0)

    def start(self, keys):
        return tf.zeros(keys.shape)

    def observe(self, state):
        return state[:, None] + 1

    def features(self, observation):
        return Features(vector=observation)

    def step(self, state, action, keys):
        return action[:, 0]

    def levels(self, state):
        return state


@gin.register
class Slider(Domain):
    builder = TargetBuilder()

    def __init__(self, env_name, max_steps=8):
        self.game = SliderGame(max_steps)

    def sample_levels(self, keys):
        return 2 * rng.uniform(keys) - 1

    def to_text(self, levels):
        return [f"{target:.3f}\n" for target in levels.numpy()]

    def suite(self, name):
        targets = {"left": -0.9, "right": 0.9}
        return [
            HeldOut(side, self.game, lambda keys, target=target: tf.fill(keys.shape, target))
            for side, target in targets.items()
        ]
