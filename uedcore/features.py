"""The network's input, and its default derivation from an observation spec."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from uedcore.nests import Nest

_MAX_CATEGORIES = 256
_MAX_ONE_HOT_WIDTH = 4096  # Summed over the elements of a leaf.


class Features(NamedTuple):
    """An observation as float32 network input. Each field is optional."""

    image: tf.Tensor | None = None  # [B, H, W, C], for convolutions.
    category: tf.Tensor | None = None  # [B, N] one-hot, for an embedding.
    vector: tf.Tensor | None = None  # [B, K], used unchanged.

    def fill_absent(self) -> Features:
        """Replaces None with (), as a network receives it: a spec cannot contain None."""
        return Features(*(() if value is None else value for value in self))


def compute_default_features(observation: Nest, observation_spec: Nest) -> Features:
    """Concatenates the leaves of shape [B, H, W, C] into `image`, and the others into `vector`.

    An image whose H or W differs from the first image's goes into `vector`. In `vector`, a bounded
    signed integer with at most 256 values is one-hot encoded.
    """
    images: list[tf.Tensor] = []
    vectors: list[tf.Tensor] = []
    leaves, specs = tf.nest.flatten(observation), tf.nest.flatten(observation_spec)
    for leaf, spec in zip(leaves, specs, strict=True):
        if spec.shape.rank == 3 and all(spec.shape[:2] == image.shape[1:3] for image in images):
            images.append(_scale_leaf(leaf, spec))
            continue
        low, high = _get_bounds(spec)
        value_count = np.max(high - low) + 1
        max_value_count = min(_MAX_CATEGORIES, _MAX_ONE_HOT_WIDTH / spec.shape.num_elements())
        if value_count <= max_value_count and spec.dtype.is_integer and not spec.dtype.is_unsigned:
            encoded = tf.one_hot(leaf - low.astype(spec.dtype.as_numpy_dtype), int(value_count))
        else:
            encoded = _scale_leaf(leaf, spec)
        vectors.append(tf.reshape(encoded, [-1, encoded.shape[1:].num_elements()]))
    return Features(
        image=tf.concat(images, axis=-1) if images else None,
        vector=tf.concat(vectors, axis=-1) if vectors else None,
    )


def _scale_leaf(leaf: tf.Tensor, spec: tf.TensorSpec) -> tf.Tensor:
    """Casts to float32, and divides bounded integers by their maximum magnitude."""
    max_magnitude = np.max(np.abs(_get_bounds(spec)))
    scale = max_magnitude if spec.dtype.is_integer and 1 < max_magnitude < tf.int32.max else 1.0
    return tf.cast(leaf, tf.float32) / float(scale)


def _get_bounds(spec: tf.TensorSpec) -> np.ndarray:
    """Returns the minimum and the maximum, as float64 [2, *spec.shape]."""
    default_bounds = (0, 255) if spec.dtype == tf.uint8 else (-np.inf, np.inf)
    bounds = (spec.minimum, spec.maximum) if hasattr(spec, "minimum") else default_bounds
    return np.array([np.broadcast_to(bound, spec.shape) for bound in bounds], np.float64)
