"""Recurrent cores.

Each maps `(inputs [T, B, D], resets [T, B], state [B, ...])` to `(outputs [T, B, H], next_state)`,
and zeroes the state before each step where `resets` is true.
"""

import numpy as np
import tensorflow as tf
import tf_keras as keras

from paired.networks.cpu_kernels.deduplicated_matmul import RowGroups, multiply_distinct_rows
from paired.networks.cpu_kernels.lstm import compute_lstm_sequence, compute_lstm_step
from paired.settings.components import ComponentSpec
from uedcore import nests
from uedcore.nests import Nest


def create_core(core_type: str | ComponentSpec, units: int) -> keras.layers.Layer:
    """Creates one recurrent layer: "lstm", "gru", or a component from `units` to a Keras cell."""
    if core_type == "lstm":
        return LSTMCore(units)
    create_cell = core_type if isinstance(core_type, ComponentSpec) else keras.layers.GRUCell
    return CellCore(create_cell(units))


class CellCore(keras.layers.Layer):
    """Unrolls any Keras RNN cell."""

    def __init__(self, cell: keras.layers.Layer) -> None:
        super().__init__()
        self.cell = cell

    @property
    def state_spec(self) -> tuple[tf.TensorSpec, ...]:
        return tuple(tf.TensorSpec(size) for size in tf.nest.flatten(self.cell.state_size))

    def call(self, inputs: tf.Tensor, resets: tf.Tensor, state: Nest) -> tuple[tf.Tensor, Nest]:
        def run_step(carry: Nest, elements: Nest) -> Nest:
            (_, state), (step_inputs, reset) = carry, elements
            state = nests.where(reset, tf.nest.map_structure(tf.zeros_like, state), state)
            output, state = self.cell(step_inputs, list(state))
            return output, tuple(tf.nest.flatten(state))

        # `tf.scan` needs the first output for its shape only.
        first_output, first_state = run_step((None, state), (inputs[0], resets[0]))
        if inputs.shape[0] == 1:
            return first_output[None], first_state
        outputs, states = tf.scan(run_step, (inputs, resets), (first_output, state))
        return outputs, tuple(history[-1] for history in states)


class LSTMCore(keras.layers.Layer):
    """An LSTM with the weights and results of Keras's, and less work inside the time loop.

    The input projection is one matrix product for all steps, and so is each weight gradient.
    Without `project_inputs`, the inputs must be that projection, [T, B, 4H].
    """

    def __init__(self, units: int, project_inputs: bool = True) -> None:
        super().__init__()
        self.units, self._project_inputs = units, project_inputs

    @property
    def state_spec(self) -> tuple[tf.TensorSpec, ...]:
        """The hidden state and the cell state."""
        return tf.TensorSpec([self.units]), tf.TensorSpec([self.units])

    def build(self, input_shape: tf.TensorShape) -> None:
        gates_size = 4 * self.units
        unit_forget_bias = keras.initializers.Constant(np.repeat([0.0, 1, 0, 0], self.units))
        if self._project_inputs:
            self.kernel = self.add_weight("kernel", [input_shape[-1], gates_size])
        self.recurrent_kernel = self.add_weight(
            "recurrent_kernel", [self.units, gates_size], initializer="orthogonal"
        )
        self.bias = self.add_weight("bias", [gates_size], initializer=unit_forget_bias)

    def call(
        self, inputs: tf.Tensor, resets: tf.Tensor, state: Nest, row_groups: RowGroups | None = None
    ) -> tuple[tf.Tensor, Nest]:
        """Unrolls the LSTM. `row_groups` identifies equal rows among the T * B of `inputs`."""
        projected = self._project_rows(tf.reshape(inputs, [-1, inputs.shape[-1]]), row_groups)
        state_mask = 1 - tf.cast(resets, tf.float32)[..., None]
        kernel = tf.convert_to_tensor(self.recurrent_kernel)
        hidden, cell = state
        if inputs.shape[0] == 1:
            step = compute_lstm_step(projected, state_mask[0], hidden, cell, kernel)
            return step.hidden[None], (step.hidden, step.cell)
        projected = tf.reshape(projected, [inputs.shape[0], -1, 4 * self.units])
        outputs, cell = compute_lstm_sequence(projected, state_mask, hidden, cell, kernel)
        return outputs, (outputs[-1], cell)

    def _project_rows(self, rows: tf.Tensor, row_groups: RowGroups | None) -> tf.Tensor:
        if not self._project_inputs:
            return rows + self.bias
        # With the bias as a row of the kernel, adding it needs no separate pass over the result.
        rows = tf.pad(rows, [(0, 0), (0, 1)], constant_values=1.0)
        weights = tf.concat([self.kernel, self.bias[None]], axis=0)
        return multiply_distinct_rows(rows, weights, row_groups) if row_groups else rows @ weights
