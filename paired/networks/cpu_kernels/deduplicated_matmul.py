"""A matrix product that is computed once for each distinct row.

An agent receives the same observation many times, so most rows of a rollout are duplicates.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

from uedcore import nests
from uedcore.nests import Nest

_MAX_BLOCK_COUNT = 8  # XLA needs static shapes, so distinct rows are processed in blocks.


class RowGroups(NamedTuple):
    """A partition of N rows into groups of equal rows."""

    group_ids: tf.Tensor  # int32 [N]: each row's group, numbered consecutively from 0.
    first_rows: tf.Tensor  # int32 [N]: each group's first row index, padded with N - 1.

    @classmethod
    def from_rows(cls, rows: Nest) -> RowGroups:
        """Groups the rows that are equal in every leaf [N, ...] of `rows`."""
        row_count = nests.size(rows)
        leaves = [tf.reshape(leaf, [row_count, -1]) for leaf in tf.nest.flatten(rows)]
        matrix = tf.concat(leaves, axis=1)
        # A hash collision can split a group, but cannot merge unequal rows.
        hashes = tf.reduce_sum(matrix * tf.sin(tf.range(1.0, matrix.shape[1] + 1) ** 2), axis=1)
        order = tf.argsort(hashes)
        sorted_rows = tf.gather(matrix, order)
        is_boundary = tf.pad(tf.reduce_any(sorted_rows[1:] != sorted_rows[:-1], axis=1), [(1, 0)])
        group_ids = tf.scatter_nd(
            order[:, None], tf.cumsum(tf.cast(is_boundary, tf.int32)), [row_count]
        )
        first_rows = tf.math.unsorted_segment_min(tf.range(row_count), group_ids, row_count)
        return cls(group_ids, tf.minimum(first_rows, row_count - 1))


def multiply_distinct_rows(rows: tf.Tensor, kernel: tf.Tensor, groups: RowGroups) -> tf.Tensor:
    """Computes `rows @ kernel`, with one product for each group.

    The gradients of a group's rows are summed into its first row. Upstream weight gradients are
    therefore exact if `rows` is a row-wise function of the tensors that `groups` was computed from.

    Args:
        rows: [N, D].
        kernel: [D, W].
        groups: A partition of `rows` into equal rows.

    Returns:
        [N, W].
    """
    row_count, output_size = rows.shape[0], kernel.shape[1]
    block_size = math.ceil(row_count / _MAX_BLOCK_COUNT)
    capacity = block_size * _MAX_BLOCK_COUNT
    group_count = tf.reduce_max(groups.group_ids) + 1

    def reduce_blocks(add_block: Callable, accumulator: Nest) -> Nest:
        return tf.while_loop(
            lambda start, _: start < group_count,
            lambda start, accumulator: (start + block_size, add_block(start, accumulator)),
            (0, accumulator),
        )[1]

    def read_block(matrix: tf.Tensor, start: tf.Tensor) -> tf.Tensor:
        return tf.slice(matrix, [start, 0], [block_size, matrix.shape[1]])

    def write_block(matrix: tf.Tensor, start: tf.Tensor, block: tf.Tensor) -> tf.Tensor:
        return xla.dynamic_update_slice(matrix, block, tf.stack([start, 0]))

    @tf.custom_gradient
    def compute_product(rows: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        distinct = tf.gather(rows, tf.pad(groups.first_rows, [(0, capacity - row_count)]))
        products = reduce_blocks(
            lambda start, matrix: write_block(matrix, start, read_block(distinct, start) @ kernel),
            tf.zeros([capacity, output_size]),
        )

        def compute_gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            d_products = tf.math.unsorted_segment_sum(upstream, groups.group_ids, capacity)

            def add_block(start: tf.Tensor, gradients: Nest) -> Nest:
                (d_distinct, d_kernel), d_block = gradients, read_block(d_products, start)
                return (
                    write_block(d_distinct, start, tf.matmul(d_block, kernel, transpose_b=True)),
                    d_kernel + tf.matmul(read_block(distinct, start), d_block, transpose_a=True),
                )

            zeros = tf.zeros_like(distinct), tf.zeros_like(kernel)
            d_distinct, d_kernel = reduce_blocks(add_block, zeros)
            is_first = tf.gather(groups.first_rows, groups.group_ids) == tf.range(row_count)
            d_rows = tf.where(is_first[:, None], tf.gather(d_distinct, groups.group_ids), 0.0)
            return d_rows, d_kernel

        return tf.gather(products, groups.group_ids), compute_gradients

    return compute_product(rows, kernel)
