"""An encoder for image sequences with sparse changes, such as an adversary's observations.

Projecting the convolution's output dominates a large adversary's cost. A move changes one cell,
and so only the convolution windows that contain it. The projection is linear, so each step's
result is the previous step's plus the projection of the difference.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
import tensorflow as tf
import tf_keras as keras

from paired.networks.encoders import VectorEncoder, get_image_shape
from paired.settings.agent_settings import AgentSettings
from uedcore.domain import Features

# The block size over a window's expected change count, if changes are uniform over the image.
_BLOCK_SIZE_FACTOR = 1.3


class IncrementalEncoder(keras.layers.Layer):
    """One convolution and a linear projection, from features [B * T, ...] to [B * T, output_size].

    The number of changed cells affects only the speed, and not the result.
    """

    def __init__(self, spec: Features, settings: AgentSettings, output_size: int) -> None:
        super().__init__()
        height, width, channel_count = get_image_shape(spec)
        window_size = settings.conv_kernel or min(height, width)
        filter_count = settings.conv_filters
        window_count = (height - window_size + 1) * (width - window_size + 1)
        # Glorot's limit for the equivalent dense layer.
        limit = math.sqrt(6 / (window_count * filter_count + output_size))
        create_initializer = functools.partial(keras.initializers.RandomUniform, -limit, limit)

        self.filters = self.add_weight(
            "filters", [window_size, window_size, channel_count, filter_count]
        )
        self.filter_bias = self.add_weight("filter_bias", [filter_count], initializer="zeros")
        self.kernel = self.add_weight(
            "kernel", [window_count, filter_count, output_size], initializer=create_initializer()
        )
        self.vector_encoder = VectorEncoder(spec, settings)
        self.vector_projection = keras.layers.Dense(
            output_size, use_bias=False, kernel_initializer=create_initializer()
        )

    def call(self, features: Features, length: int) -> tf.Tensor:
        weights = [tf.convert_to_tensor(w) for w in (self.filters, self.filter_bias, self.kernel)]
        if length == 1:
            projected = project_images(features.image, *weights)
        else:
            projected = project_images_incrementally(features.image, length, *weights)
        if vectors := self.vector_encoder(features):
            projected += self.vector_projection(tf.concat(vectors, axis=-1))
        return projected


def project_images(
    images: tf.Tensor, filters: tf.Tensor, bias: tf.Tensor, kernel: tf.Tensor
) -> tf.Tensor:
    """Applies an unpadded convolution, a ReLU and a linear projection.

    Args:
        images: [N, H, W, C].
        filters: [S, S, C, F].
        bias: [F].
        kernel: [P, F, D], for the P windows of S x S cells.

    Returns:
        [N, D].
    """
    activations = tf.nn.relu(tf.nn.conv2d(images, filters, 1, "VALID") + bias)
    input_size = kernel.shape[0] * kernel.shape[1]
    return tf.reshape(activations, [-1, input_size]) @ tf.reshape(kernel, [input_size, -1])


def project_images_incrementally(images: tf.Tensor, length: int, *weights: tf.Tensor) -> tf.Tensor:
    """Computes `project_images(images, *weights)` for B concatenated sequences of `length`."""
    changes = _WindowChanges(images, length, window_size=weights[0].shape[0])

    @tf.custom_gradient
    def project_differences(*weights: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        def compute_gradients(upstream: tf.Tensor) -> list[tf.Tensor]:
            return changes.sum_blocks(
                functools.partial(changes.compute_block_gradients, upstream, weights)
            )

        differences = changes.sum_blocks(functools.partial(changes.project_block, weights))
        return differences, compute_gradients

    differences = tf.reshape(project_differences(*weights), [-1, length, weights[-1].shape[-1]])
    sequence_offsets = tf.cumsum(differences[:, :1], axis=0, exclusive=True)
    # Multiplying by this matrix is faster than `tf.cumsum`.
    lower_triangle = tf.linalg.band_part(tf.ones([length, length]), -1, 0)
    return tf.reshape(lower_triangle @ differences + sequence_offsets, [-1, differences.shape[-1]])


class _WindowChanges:
    """For each of P windows, the indices of the images in which it differs from the predecessor.

    The predecessor of a sequence's first image is the previous sequence's first image, which is
    usually equal. Changes are processed in blocks of K for each window, usually in a single block.
    """

    def __init__(self, images: tf.Tensor, length: int, window_size: int) -> None:
        row_count, height, width, _ = images.shape
        rows = np.arange(row_count, dtype=np.int32)
        self._row_count = row_count
        self._predecessors = np.maximum(rows - np.where(rows % length, 1, length), 0)
        cells = np.arange(height * width, dtype=np.int32).reshape(height, width)
        windows = np.lib.stride_tricks.sliding_window_view(cells, (window_size, window_size))
        self._window_cells = windows.reshape(-1, window_size**2)  # [P, S * S]
        window_count = len(self._window_cells)
        self._pixels = tf.reshape(images, [row_count, height * width, -1])

        previous_pixels = tf.gather(self._pixels, self._predecessors)
        cell_changed = tf.transpose(tf.reduce_any(self._pixels != previous_pixels, axis=-1))
        changed = tf.reduce_any(tf.gather(cell_changed, self._window_cells), axis=1) | (rows == 0)
        self._change_counts = tf.reduce_sum(tf.cast(changed, tf.int32), axis=1)  # [P]
        min_block_size = _BLOCK_SIZE_FACTOR * row_count * window_size**2 / cells.size
        self._block_size = min(math.ceil(min_block_size / 16) * 16, row_count)

        # [P, N + K]: each window's changed rows, in order. The last column collects all others.
        capacity = row_count + self._block_size
        indices = tf.where(
            changed, tf.cumsum(tf.cast(changed, tf.int32), 1, exclusive=True), capacity - 1
        )
        indices += capacity * np.arange(window_count, dtype=np.int32)[:, None]
        table = tf.scatter_nd(indices[..., None], 0 * indices + rows, [window_count * capacity])
        self._changed_rows = tf.reshape(table, [-1, capacity])

    def sum_blocks(self, compute_block: Callable) -> tf.Tensor | list[tf.Tensor]:
        """Sums `compute_block(start)` over the start indices of all non-empty blocks."""

        def add_block(start: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            next_start = start + self._block_size
            return next_start, tf.nest.map_structure(tf.add, total, compute_block(start))

        max_count = tf.reduce_max(self._change_counts)
        return tf.while_loop(
            lambda start, _: start < max_count, add_block, (self._block_size, compute_block(0))
        )[1]

    def project_block(self, weights: tuple[tf.Tensor, ...], start: tf.Tensor) -> tf.Tensor:
        """Computes one block's contribution [N, D] to each row's difference."""
        filters, bias, kernel = weights
        rows, difference = self._compute_differences(filters, bias, start)
        return tf.math.unsorted_segment_sum(difference @ kernel, rows, self._row_count)

    def compute_block_gradients(
        self, upstream: tf.Tensor, weights: tuple[tf.Tensor, ...], start: tf.Tensor
    ) -> list[tf.Tensor]:
        """Computes the gradients of `project_block` with respect to `weights`."""
        filters, bias, kernel = weights
        with tf.GradientTape() as tape:
            tape.watch([filters, bias])
            rows, difference = self._compute_differences(filters, bias, start)
        upstream = tf.gather(upstream, rows)
        d_difference = tf.matmul(upstream, kernel, transpose_b=True)
        d_kernel = tf.matmul(difference, upstream, transpose_a=True)
        return [*tape.gradient(difference, [filters, bias], d_difference), d_kernel]

    def _compute_differences(
        self, filters: tf.Tensor, bias: tf.Tensor, start: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns one block's row indices [P, K], and their activation differences [P, K, F]."""
        columns = start + tf.range(self._block_size)
        is_valid = columns < self._change_counts[:, None]
        rows = tf.where(is_valid, tf.gather(self._changed_rows, columns, axis=1), 0)

        def compute_activations(rows: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
            pixel_indices = rows[..., None] * self._pixels.shape[1] + self._window_cells[:, None]
            patches = tf.gather(tf.reshape(self._pixels, [-1, filters.shape[2]]), pixel_indices)
            patches = tf.reshape(patches, [rows.shape.num_elements(), -1])
            activations = tf.nn.relu(patches @ tf.reshape(filters, [-1, filters.shape[-1]]) + bias)
            return tf.where(mask[..., None], tf.reshape(activations, [*rows.shape, -1]), 0.0)

        previous = compute_activations(tf.gather(self._predecessors, rows), is_valid & (rows > 0))
        return rows, compute_activations(rows, is_valid) - previous
