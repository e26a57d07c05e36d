"""Optimizers and their learning-rate schedules."""

import math

import tensorflow as tf
import tf_keras as keras

from paired.settings.agent_settings import AgentSettings

_MIN_MATRIX_DIMENSION = 16  # Smaller matrices, such as a policy's output layer, use Adam.
_ADAM_UPDATE_RMS = 0.2  # The typical root mean square of Adam's update, over the learning rate.
_NEWTON_SCHULZ_COEFFICIENTS = 3.4445, -4.7750, 2.0315  # Jordan et al.'s, with a large slope at 0.
_NEWTON_SCHULZ_ITERATIONS = 5


def create_optimizer(settings: AgentSettings) -> keras.optimizers.Optimizer:
    optimizer_class = Muon if settings.optimizer == "muon" else keras.optimizers.Adam
    return optimizer_class(settings.learning_rate, epsilon=settings.adam_epsilon, jit_compile=False)


def compute_learning_rate(initial_rate: float, schedule: str, progress: tf.Tensor) -> tf.Tensor:
    """Computes the learning rate under `schedule` at `progress`, a scalar from 0 to 1."""
    factors = {
        "constant": tf.ones_like(progress),
        "linear": 1 - progress,
        "cosine": 0.5 + 0.5 * tf.cos(math.pi * progress),
    }
    return initial_rate * factors[schedule]


class Muon(keras.optimizers.Adam):
    """Updates each matrix with its orthogonalized Nesterov momentum (Jordan et al., 2024).

    All singular directions then have about the same step size. Other weights use Adam. The update
    is scaled to Adam's typical size, so both use one learning rate. Keras 2 does not include Muon.
    """

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable) -> None:
        *input_shape, output_size = variable.shape.as_list() or [1]
        matrix_shape = math.prod(input_shape), output_size  # Flattens a convolution's kernel.
        if min(matrix_shape) < _MIN_MATRIX_DIMENSION:
            super().update_step(gradient, variable)
            return
        momentum = self._momentums[self._index_dict[self._var_key(variable)]]
        momentum.assign(self.beta_1 * momentum + gradient)
        nesterov_momentum = tf.reshape(gradient + self.beta_1 * momentum, matrix_shape)
        direction = orthogonalize_matrix(nesterov_momentum)
        step_size = self.learning_rate * _ADAM_UPDATE_RMS * math.sqrt(max(matrix_shape))
        variable.assign_sub(step_size * tf.reshape(direction, variable.shape))


def orthogonalize_matrix(matrix: tf.Tensor) -> tf.Tensor:
    """Maps the singular values of `matrix` [M, N] to about 1, except those that are near 0."""
    if matrix.shape[0] > matrix.shape[1]:  # The transpose has the smaller Gram matrix.
        return tf.transpose(orthogonalize_matrix(tf.transpose(matrix)))
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    matrix = tf.math.divide_no_nan(matrix, tf.norm(matrix))
    for _ in range(_NEWTON_SCHULZ_ITERATIONS):
        gram = tf.matmul(matrix, matrix, transpose_b=True)
        matrix = linear * matrix + (cubic * gram + quintic * (gram @ gram)) @ matrix
    return matrix
