"""Domains whose levels are named numeric parameters, such as a mass and a length.

A batch of such levels is float32 [B, K]: every parameter, flattened, in declaration order.
"""

import json
from collections.abc import Mapping
from itertools import pairwise, starmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike
from tf_agents.specs import BoundedTensorSpec

from uedcore import key_labels, nests, parameter_files, rng, validation
from uedcore.domain import Builder, Domain, Features, HeldOut
from uedcore.errors import UserError, unknown
from uedcore.rng import Key

_NOISE_SIZE = 4
_MUTATION_SCALE = 0.1  # A mutation's standard deviation, as a fraction of the parameter's range.

type _BuilderState = tuple[tf.Tensor, tf.Tensor]  # Noise [B, 4] and the action [B, K].


class Parameter(NamedTuple):
    """The training range of a scalar or array parameter."""

    low: ArrayLike
    high: ArrayLike
    is_integer: bool = False  # Whether the values are integers.

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast(self.low, self.high).shape


class ParameterBuilder(Builder):
    """Generates a level [K] in one step. It observes only noise, so it can be multimodal."""

    num_moves = 1
    observation_spec = tf.TensorSpec([_NOISE_SIZE])

    def __init__(self, low: ArrayLike, high: ArrayLike, is_integer: ArrayLike = False) -> None:
        self.low, self.high = np.asarray(low, np.float32), np.asarray(high, np.float32)
        self.is_integer = np.broadcast_to(is_integer, self.low.shape)
        # The margin gives the end values rounding intervals as wide as the others'.
        margin = np.float32(0.5) * self.is_integer
        self.action_spec = BoundedTensorSpec(
            self.low.shape, tf.float32, self.low - margin, self.high + margin
        )

    def start(self, keys: Key) -> _BuilderState:
        midpoint = nests.repeat(tf.constant((self.low + self.high) / 2), keys.shape[0])
        return rng.normal(keys, [_NOISE_SIZE]), midpoint

    def observe(self, state: _BuilderState) -> tf.Tensor:
        return state[0]

    def step(self, state: _BuilderState, action: tf.Tensor, keys: Key) -> _BuilderState:
        return state[0], action

    def levels(self, state: _BuilderState) -> tf.Tensor:
        return self.project_to_levels(state[1])

    def level_features(self, state: _BuilderState) -> Features:
        """Scales each parameter's range to [-1, 1]."""
        offsets = 2 * self.levels(state) - self.low - self.high
        return Features(vector=tf.math.divide_no_nan(offsets, self.high - self.low))

    def project_to_levels(self, values: tf.Tensor) -> tf.Tensor:
        """Rounds the integer columns of `values` [B, K], and clips all columns to their bounds."""
        rounded = tf.where(self.is_integer, tf.floor(values + 0.5), values)
        return tf.clip_by_value(rounded, self.low, self.high)


class ParameterDomain(Domain):
    """Derives the builder, random levels, mutation, metrics and level files from `parameters`.

    A subclass defines `game` and `suite`. `uedcore.parameter_files` describes the file formats.
    """

    builder: ParameterBuilder

    def __init__(self, parameters: Mapping[str, Parameter]) -> None:
        self.parameters = dict(parameters)
        for name, parameter in self.parameters.items():
            validation.validate_bounds(f"The level parameter {name}", *parameter)
        blocks = [np.reshape(np.broadcast_arrays(*p), (3, -1)) for p in self.parameters.values()]
        low, high, is_integer = np.concatenate(blocks, axis=1)
        self.builder = ParameterBuilder(low, high, is_integer.astype(bool))
        offsets = np.cumsum([0, *(block.shape[1] for block in blocks)]).tolist()
        self._columns = dict(zip(self.parameters, starmap(slice, pairwise(offsets)), strict=True))
        self.watched_metrics = tuple(self.parameters)

    def sample_levels(self, keys: Key) -> tf.Tensor:
        spec = self.builder.action_spec
        fraction = rng.uniform(keys, spec.shape.as_list())
        values = spec.minimum + fraction * (spec.maximum - spec.minimum)
        return self.builder.project_to_levels(values)

    def edit(self, levels: tf.Tensor, keys: Key) -> tf.Tensor:
        """Adds Gaussian noise to one element. An integer's standard deviation is at least 1."""
        builder = self.builder
        scale = np.maximum(_MUTATION_SCALE * (builder.high - builder.low), builder.is_integer)
        index = rng.integers(rng.fold(keys, key_labels.MUTATED_PARAMETER), len(scale))
        mask = tf.one_hot(index, len(scale))
        return builder.project_to_levels(levels + mask * scale * rng.normal(keys)[:, None])

    def metrics(self, levels: tf.Tensor, solved: tf.Tensor) -> dict[str, tf.Tensor]:
        return {
            name: tf.reduce_mean(levels[:, columns], axis=1)
            for name, columns in self._columns.items()
        }

    def values(self, level: np.ndarray) -> dict[str, np.ndarray]:
        """Splits one level [K] into int64 or float32 arrays of the parameters' shapes, by name."""
        return {
            name: level[self._columns[name]]
            .reshape(p.shape)
            .astype(int if p.is_integer else np.float32)
            for name, p in self.parameters.items()
        }

    def level(self, values: Mapping[str, Any], where: str) -> np.ndarray:
        """Validates `values` and joins them into one level: the inverse of `self.values`.

        Args:
            values: Every parameter's value by name. It may lie outside the training range.
            where: The source of the values, such as a file path, for error messages.

        Returns:
            float32 [K].

        Raises:
            UserError: A parameter is unknown, missing or invalid.
        """
        for name in values:
            if name not in self.parameters:
                raise unknown("level parameter", name, self.parameters, where)
        arrays = []
        for name, parameter in self.parameters.items():
            label = f"{where}: {name}"
            if name not in values:
                raise UserError(f"{label} is missing.")
            array = validation.validate_array(
                label, values[name], parameter.shape, parameter.is_integer
            )
            arrays.append(array.ravel())
        level = np.concatenate(arrays)
        if message := self.describe_violation(self.values(level)):
            raise UserError(f"{where}: {message}")
        return level

    def describe_violation(self, values: dict[str, np.ndarray]) -> str | None:
        """Returns an error message if a user-written level is invalid. A hook for subclasses."""
        return None

    def held_out(self, name: str, values: Mapping[str, Any], where: str = "") -> HeldOut:
        """Creates the suite entry `name` for one fixed level. See `level` for the arguments."""
        level = tf.constant(self.level(values, where or name))
        return HeldOut(name, self.game, lambda keys: nests.repeat(level, keys.shape[0]))

    def to_text(self, levels: tf.Tensor) -> list[str]:
        return [
            "".join(f"{_format_key(name)} = {_format_value(values[name])}\n" for name in values)
            for values in map(self.values, np.asarray(levels))
        ]

    def load_suite(self, path: str | Path) -> list[HeldOut]:
        files = parameter_files.read_files(Path(path), self.parameters)
        return [self.held_out(name, values, str(file)) for name, file, values in files]

    def load_levels(self, path: str | Path) -> tf.Tensor:
        files = parameter_files.read_files(Path(path), self.parameters)
        return tf.constant(np.stack([self.level(values, str(file)) for _, file, values in files]))


def _format_key(name: str) -> str:
    """Formats a TOML key, quoted if necessary."""
    return name if name.isascii() and name.isidentifier() else json.dumps(name, ensure_ascii=False)


def _format_value(value: np.ndarray) -> str:
    """Formats a TOML value with the fewest digits that parse to the same float32."""
    return f"[{', '.join(map(_format_value, value))}]" if value.shape else str(value[()])
