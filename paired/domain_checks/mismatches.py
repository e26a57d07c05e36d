"""Compares nests of tensors. Each public function describes a mismatch, or returns ""."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.util.nest import flatten_with_joined_string_paths

from uedcore.nests import Nest

_TOLERANCE = 1e-4  # XLA reorders float arithmetic.


def describe_batch_mismatch(nest: Nest, batch_size: int) -> str:
    """Describes the first leaf that is not a tensor with `batch_size` rows."""
    for name, leaf in _iterate_leaves(nest):
        if not isinstance(leaf, tf.Tensor):
            return f"{name} is of type {type(leaf).__name__}"
        if leaf.shape[:1] != [batch_size]:
            return f"{name} has shape {leaf.shape.as_list()} when B is {batch_size}"
    return ""


def describe_spec_mismatch(batch: Nest, specs: Nest) -> str:
    """Describes differences from `specs` in structure, dtypes, or shapes after the batch axis."""
    try:
        tf.nest.assert_same_structure(batch, specs)
    except ValueError, TypeError:
        actual, expected = (tf.nest.map_structure(lambda _: "_", nest) for nest in (batch, specs))
        return f"the structure is {actual}, not {expected}".replace("'_'", "tensor")
    descriptions = []
    for (path, leaf), spec in zip(
        flatten_with_joined_string_paths(batch, "."), tf.nest.flatten(specs), strict=True
    ):
        actual = "None" if leaf is None else _format_type(leaf.dtype, leaf.shape[1:])
        if actual != (expected := _format_type(spec.dtype, spec.shape)):
            descriptions.append(f"{_format_path(path)} is {actual}, not {expected}")
    return "; ".join(descriptions)


def describe_out_of_bounds(batch: Nest, specs: Nest) -> str:
    """Describes the first value outside the bounds of `specs`, beyond rounding error."""
    for (name, leaf), spec in zip(_iterate_leaves(batch), tf.nest.flatten(specs), strict=True):
        if hasattr(spec, "minimum"):
            values, low, high = np.broadcast_arrays(leaf.numpy(), spec.minimum, spec.maximum)
            tolerance = 1e-6 * np.abs(values) if leaf.dtype.is_floating else 0
            if (outside := (values + tolerance < low) | (values - tolerance > high)).any():
                value, minimum, maximum = (float(x[outside][0]) for x in (values, low, high))
                return f"{name} contains {value:g}, outside {minimum:g} to {maximum:g}"
    return ""


def describe_non_finite(nest: Nest) -> str:
    for name, leaf in _iterate_leaves(nest):
        if leaf.dtype.is_floating and not (is_finite := np.isfinite(leaf)).all():
            return f"{name} contains {leaf.numpy()[~is_finite][0]}"
    return ""


def describe_difference(first: Nest, second: Nest) -> str:
    """Describes the first difference between two nests, beyond rounding error."""
    first_leaves, second_leaves = dict(_iterate_leaves(first)), dict(_iterate_leaves(second))
    if first_leaves.keys() != second_leaves.keys():
        return "the structures differ"
    for name, leaf in first_leaves.items():
        a, b = np.asarray(leaf), np.asarray(second_leaves[name])
        if a.shape != b.shape:
            return f"{name} has shape {list(a.shape)}, then {list(b.shape)}"
        is_close = np.isclose(a, b, _TOLERANCE, _TOLERANCE, True) if a.dtype.kind == "f" else a == b
        if not is_close.all():
            return f"{name} contains {a[~is_close][0]!s}, then {b[~is_close][0]!s}"
    return ""


def describe_dynamic_shape(symbolic_tensors: Nest, first_axis: int) -> str:
    """Describes the first leaf with an unknown dimension at or after `first_axis`."""
    for name, leaf in _iterate_leaves(symbolic_tensors):
        if not leaf.shape[first_axis:].is_fully_defined():
            return f"{name} has shape {leaf.shape}"
    return ""


def _iterate_leaves(nest: Nest) -> Iterator[tuple[str, Any]]:
    """Yields each leaf that is not None, with its name for messages."""
    for path, leaf in flatten_with_joined_string_paths(nest, "."):
        if leaf is not None:
            yield _format_path(path), leaf


def _format_path(path: str) -> str:
    return f"`{path}`" if path else "the value"


def _format_type(dtype: tf.DType, shape: tf.TensorShape) -> str:
    return f"{dtype.name} [{', '.join(['B', *map(str, shape)])}]"
