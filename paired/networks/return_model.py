"""A model of the best return that solvers achieve on a level."""

import tensorflow as tf
import tf_keras as keras
from tf_agents.specs import tensor_spec

from paired.networks.encoders import CellEncoder, CellEncoding, FlatEncoder, get_image_shape
from paired.networks.layers import apply_layers, create_head
from paired.networks.normalizers import RunningMoments
from paired.networks.seeding import seed_initializers
from paired.settings.agent_settings import ADVERSARY_DEFAULTS
from uedcore.domain import Features

EXPECTILE = 0.99  # For returns of 0 or 1, a 2% solved rate then gives a prediction of 0.67.
_LEARNING_RATE = 3e-3
_RETURN_WINDOW_SIZE = 20  # In updates.


class ReturnModel:
    """Predicts a high expectile of the return (Newey and Powell, 1987) from level features."""

    def __init__(self, spec: Features, seed: int) -> None:
        encoder_class = CellEncoder if get_image_shape(spec) else FlatEncoder
        self._moments = RunningMoments(1, _RETURN_WINDOW_SIZE)
        with seed_initializers(seed):
            self._encoder = encoder_class(spec, ADVERSARY_DEFAULTS)
            self._head = create_head((32,), "relu", 1, gain=1.0)
            self.predict_returns(tensor_spec.zero_spec_nest(spec, outer_dims=[1]))
        self._weights = [w for layer in (self._encoder, *self._head) for w in layer.weights]
        self._optimizer = keras.optimizers.Adam(_LEARNING_RATE, jit_compile=False)
        self._optimizer.build(self._weights)
        optimizer_variables = [*self._optimizer.variables, self._optimizer.learning_rate]
        self.variables = [*self._weights, *self._moments.weights, *optimizer_variables]

    def predict_returns(self, features: Features) -> tf.Tensor:
        """Returns float32 [B], from `features` [B, ...]."""
        encoding = self._encoder(features)
        hidden = encoding.pooled if isinstance(encoding, CellEncoding) else encoding
        return self._moments.denormalize_values(apply_layers(self._head, hidden))[:, 0]

    def update_weights(self, features: Features, returns: tf.Tensor) -> None:
        """Takes one gradient step toward the observed `returns`, float32 [B]."""
        self._moments.add_batch(returns)
        with tf.GradientTape() as tape:
            errors = (returns - self.predict_returns(features)) / self._moments.stddev
            loss = compute_expectile_loss(errors, EXPECTILE)
        gradients = tape.gradient(loss, self._weights, unconnected_gradients="zero")
        self._optimizer.apply_gradients(zip(gradients, self._weights, strict=True))


def compute_expectile_loss(errors: tf.Tensor, expectile: float) -> tf.Tensor:
    """Computes the mean squared error, weighted by `expectile` where the target is higher."""
    return tf.reduce_mean(tf.where(errors > 0, expectile, 1 - expectile) * tf.square(errors))
