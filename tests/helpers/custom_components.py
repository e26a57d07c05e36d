"""A custom network, encoder and recurrent core, registered with gin."""

import gin
import tensorflow as tf
import tf_keras as keras
from tf_agents.networks.network import Network


@gin.register
class FeedforwardNetwork(Network):
    def __init__(self, spec, num_outputs, settings, width=16):
        super().__init__(spec, state_spec=())
        self.hidden_layer = keras.layers.Dense(width, "relu")
        self.output_layer = keras.layers.Dense(num_outputs + 1)

    def call(self, features, step_type, network_state, training=False):
        image = tf.reshape(features.image, [-1, *step_type.shape[1:], 75])
        outputs = self.output_layer(self.hidden_layer(image))
        return (outputs[..., :-1], outputs[..., -1]), ()


@gin.register
class RowSumEncoder(keras.layers.Layer):
    def __init__(self, spec):
        super().__init__()

    def call(self, features):
        return tf.reduce_sum(features.image, axis=[2, 3])


@gin.register
def create_simple_rnn_cell(units):
    return keras.layers.SimpleRNNCell(units)
