"""Row-wise operations on nests of tensors whose first axis is the batch."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

Nest = Any  # A tensor, or any structure of them that `tf.nest` supports.


def size(nest: Nest) -> int:
    """Returns the number of rows."""
    return tf.nest.flatten(nest)[0].shape[0]


def where(condition: tf.Tensor, if_true: Nest, if_false: Nest) -> Nest:
    """Selects each row from `if_true` or `if_false`, by the bool `condition` [B]."""

    def select_rows(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        trailing = [None] * (second.shape.rank - condition.shape.rank)
        return tf.where(condition[(..., *trailing)], first, second)

    return tf.nest.map_structure(select_rows, if_true, if_false)


def take(nest: Nest, rows: int | slice | Sequence[int] | tf.Tensor) -> Nest:
    """Gathers `rows` from every leaf. A scalar index removes the batch axis."""
    if isinstance(rows, slice):
        return tf.nest.map_structure(lambda leaf: leaf[rows], nest)
    return tf.nest.map_structure(lambda leaf: tf.gather(leaf, rows), nest)


def first(nest: Nest, count: int) -> Nest:
    """Returns the first `count` rows, or all rows if there are fewer."""
    return take(nest, slice(count))


def concat(nests: Sequence[Nest]) -> Nest:
    """Concatenates batches along the batch axis."""
    return tf.nest.map_structure(lambda *leaves: tf.concat(leaves, axis=0), *nests)


def repeat(nest: Nest, count: int) -> Nest:
    """Broadcasts an unbatched nest to a batch of `count` rows."""
    return tf.nest.map_structure(lambda leaf: tf.broadcast_to(leaf, [count, *leaf.shape]), nest)


def reshape_leading(nest: Nest, rank: int, shape: Sequence[int]) -> Nest:
    """Reshapes the first `rank` axes of every leaf to `shape`."""
    return tf.nest.map_structure(lambda leaf: tf.reshape(leaf, [*shape, *leaf.shape[rank:]]), nest)


def swap_batch_and_time(nest: Nest) -> Nest:
    """Transposes [B, T, ...] to [T, B, ...], or the reverse."""
    return tf.nest.map_structure(
        lambda leaf: tf.transpose(leaf, [1, 0, *range(2, leaf.shape.rank)]), nest
    )


def create_tensor_arrays(template: Nest, size: int) -> Nest:
    """Creates an empty `tf.TensorArray` of `size` entries for each leaf of `template`."""
    return tf.nest.map_structure(lambda leaf: tf.TensorArray(leaf.dtype, size), template)


def write_tensor_arrays(arrays: Nest, index: tf.Tensor, values: Nest) -> Nest:
    """Writes each leaf of `values` to its array at `index`, and returns the updated arrays."""
    return tf.nest.map_structure(lambda array, value: array.write(index, value), arrays, values)


def get_row_spec(batch: Nest) -> Nest:
    """Returns the specs of `batch` without the batch axis."""
    return tf.nest.map_structure(lambda leaf: tf.TensorSpec(leaf.shape[1:], leaf.dtype), batch)


def infer_row_spec(function: Callable[[tf.Tensor], Nest]) -> Nest:
    """Traces `function` on int64 keys [1], and returns the result specs without the batch axis."""
    traced = tf.function(function, autograph=False)
    batch = traced.get_concrete_function(tf.TensorSpec([1], tf.int64)).structured_outputs
    return None if batch is None else get_row_spec(batch)


def count_bytes(specs: Nest) -> int:
    """Returns the size in bytes of one value of `specs`."""
    return sum(spec.shape.num_elements() * spec.dtype.size for spec in tf.nest.flatten(specs))
