"""Encoders: layers that map `Features` [N, ...] to the inputs of the core and the heads."""

from typing import NamedTuple

import tensorflow as tf
import tf_keras as keras

from paired.networks.layers import apply_layers
from paired.settings.agent_settings import AgentSettings
from uedcore.domain import Features
from uedcore.errors import UserError


def get_image_shape(spec: Features) -> tuple[int, ...]:
    """Returns (H, W, C), or () if `spec` has no image."""
    return tuple(spec.image.shape) if isinstance(spec.image, tf.TensorSpec) else ()


class CellEncoding(NamedTuple):
    pooled: tf.Tensor  # [N, D]: the mean over cells, concatenated with the non-image features.
    cells: tf.Tensor  # [N, H * W, C], in row-major order.


class FlatEncoder(keras.layers.Layer):
    """Unpadded convolutions, flattened and concatenated with the non-image features: [N, D]."""

    def __init__(self, spec: Features, settings: AgentSettings) -> None:
        super().__init__()
        self.vector_encoder = VectorEncoder(spec, settings)
        shape = get_image_shape(spec)
        self.image_layers = _create_image_layers(shape, settings) if shape else []

    def call(self, features: Features) -> tf.Tensor:
        vectors = self.vector_encoder(features)
        if self.image_layers:
            vectors = [apply_layers(self.image_layers, features.image), *vectors]
        return tf.concat(vectors, axis=-1)


class CellEncoder(keras.layers.Layer):
    """Padded convolutions that output one vector for each grid cell, and their mean."""

    def __init__(self, spec: Features, settings: AgentSettings) -> None:
        super().__init__()
        kernel_size = settings.conv_kernel or get_image_shape(spec)[:2]
        self.vector_encoder = VectorEncoder(spec, settings)
        self.vector_projection = keras.layers.Dense(settings.conv_filters, use_bias=False)
        self.convolutions = [
            keras.layers.Conv2D(settings.conv_filters, kernel_size, padding="same")
            for _ in range(settings.conv_layers)
        ]

    def call(self, features: Features) -> CellEncoding:
        vectors = self.vector_encoder(features)
        image = self.convolutions[0](features.image)
        if vectors:  # Treats them as constant channels of the image.
            image += self.vector_projection(tf.concat(vectors, axis=-1))[:, None, None]
        for layer in self.convolutions[1:]:
            image = layer(tf.nn.relu(image))
        _, height, width, channels = image.shape
        cells = tf.reshape(tf.nn.relu(image), [-1, height * width, channels])
        return CellEncoding(tf.concat([tf.reduce_mean(cells, axis=1), *vectors], axis=-1), cells)


class VectorEncoder(keras.layers.Layer):
    """Lists the non-image features that are present: the embedded `category`, then `vector`."""

    def __init__(self, spec: Features, settings: AgentSettings) -> None:
        super().__init__()
        self.embedding = (
            None if spec.category == () else keras.layers.Dense(settings.embedding_size)
        )

    def call(self, features: Features) -> list[tf.Tensor]:
        embeddings = [self.embedding(features.category)] if self.embedding else []
        return embeddings + tf.nest.flatten(features.vector)


def _create_image_layers(
    shape: tuple[int, ...], settings: AgentSettings
) -> list[keras.layers.Layer]:
    """Creates the layers from images of `shape` to flat vectors."""
    filter_count, kernel_size = settings.conv_filters, settings.conv_kernel
    if kernel_size is None:  # A kernel of the image's size equals a dense layer, which is faster.
        dense = [keras.layers.Dense(filter_count, "relu") for _ in range(settings.conv_layers)]
        return [keras.layers.Flatten(), *dense]
    if kernel_size > (image_size := min(shape[:2])):
        raise UserError(
            f"conv_kernel={kernel_size} (or adversary_conv_kernel) does not fit an image of "
            f"{shape[0]}x{shape[1]} cells. Set it to at most {image_size}."
        )
    convolutions = []
    for _ in range(settings.conv_layers):
        padding = "valid" if kernel_size <= image_size else "same"
        if padding == "valid":
            image_size -= kernel_size - 1
        convolutions.append(
            keras.layers.Conv2D(filter_count, kernel_size, padding=padding, activation="relu")
        )
    return [*convolutions, keras.layers.Flatten()]
