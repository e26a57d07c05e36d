"""Dense layers and layer stacks."""

import math
from collections.abc import Sequence

import tensorflow as tf
import tf_keras as keras


class BiasAndActivation(keras.layers.Layer):
    """The remainder of a dense layer whose matrix product the previous layer computes."""

    def __init__(self, units: int, activation: str) -> None:
        super().__init__()
        self.bias = self.add_weight("bias", [units], initializer="zeros")
        self._activation = keras.activations.get(activation)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return self._activation(inputs + self.bias)


def create_hidden_layers(sizes: Sequence[int], activation: str) -> list[keras.layers.Layer]:
    return [_create_dense_layer(units, activation, gain=math.sqrt(2)) for units in sizes]


def create_head(
    hidden_sizes: Sequence[int], activation: str, output_size: int, gain: float
) -> list[keras.layers.Layer]:
    """Creates hidden layers and a linear output layer, whose initial kernel is scaled by `gain`."""
    hidden_layers = create_hidden_layers(hidden_sizes, activation)
    return [*hidden_layers, _create_dense_layer(output_size, None, gain)]


def apply_layers(layers: Sequence[keras.layers.Layer], inputs: tf.Tensor) -> tf.Tensor:
    for layer in layers:
        inputs = layer(inputs)
    return inputs


def _create_dense_layer(units: int, activation: str | None, gain: float) -> keras.layers.Layer:
    initializer = keras.initializers.Orthogonal(gain)
    return keras.layers.Dense(units, activation, kernel_initializer=initializer)
