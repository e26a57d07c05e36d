"""Converts Gymnasium spaces to tensor specs and to level parameters."""

import numpy as np
import tensorflow as tf
from gymnasium import spaces
from tf_agents.specs import BoundedTensorSpec

from uedcore.errors import UserError
from uedcore.nests import Nest
from uedcore.parameters import Parameter


def convert_to_parameter(space: spaces.Space, name: str) -> Parameter:
    """Returns the range of a numeric space. `name` identifies the space in error messages."""
    if isinstance(space, spaces.Box):
        if not np.issubdtype(space.low.dtype, np.floating):
            return Parameter(space.low, space.high, is_integer=True)
        return Parameter(-_round_down(-space.low), _round_down(space.high))
    if isinstance(space, spaces.Discrete):
        return Parameter(space.start, space.start + space.n - 1, is_integer=True)
    if isinstance(space, spaces.MultiDiscrete):
        return Parameter(space.start, space.start + space.nvec - 1, is_integer=True)
    if isinstance(space, spaces.MultiBinary):
        return Parameter(np.zeros(space.shape), np.ones(space.shape), is_integer=True)
    raise UserError(
        f"{name} is a {type(space).__name__} space. It must be a Box, Discrete, MultiDiscrete or "
        "MultiBinary."
    )


def _round_down(bound: np.ndarray) -> np.ndarray:
    """Rounds down to float32, so that values clipped to the result lie in a float64 space."""
    with np.errstate(over="ignore"):
        nearest = np.asarray(bound, np.float32)
    return np.where(nearest > bound, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def create_observation_spec(space: spaces.Space, name: str = "The observation") -> Nest:
    """Converts a space to specs: floats to float32, and integers other than uint8 to int32."""
    if isinstance(space, spaces.Dict):
        return {
            key: create_observation_spec(subspace, f"{name}'s {key!r}")
            for key, subspace in space.items()
        }
    if isinstance(space, spaces.Tuple):
        return tuple(
            create_observation_spec(subspace, f"An element of {name.lower()}") for subspace in space
        )
    low, high, is_integer = parameter = convert_to_parameter(space, name)
    if not is_integer:
        return tf.TensorSpec(parameter.shape)
    if space.dtype == np.uint8:
        return BoundedTensorSpec(parameter.shape, tf.uint8, low, high)
    low, high = np.clip(np.array([low, high], float), tf.int32.min, tf.int32.max).astype(np.int32)
    return BoundedTensorSpec(parameter.shape, tf.int32, low, high)


def create_action_spec(space: spaces.Space) -> BoundedTensorSpec:
    if isinstance(space, spaces.Discrete) and space.start == 0:
        return BoundedTensorSpec((), tf.int32, 0, space.n - 1)
    is_vector = isinstance(space, spaces.Box) and len(space.shape) == 1 and space.is_bounded()
    if is_vector and not (parameter := convert_to_parameter(space, "The action")).is_integer:
        return BoundedTensorSpec(space.shape, tf.float32, parameter.low, parameter.high)
    raise UserError(
        f"The action space is {space}. It must be a Discrete from 0, or a bounded Box of floats "
        "with one axis. gymnasium.wrappers.TransformAction can convert it."
    )
