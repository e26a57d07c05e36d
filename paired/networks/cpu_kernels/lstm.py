"""The LSTM recurrence, with a custom gradient that keeps the weight gradient out of the loop."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

from uedcore import nests
from uedcore.nests import Nest


class LSTMStep(NamedTuple):
    hidden: tf.Tensor  # [B, H]
    cell: tf.Tensor  # [B, H]
    gates: tf.Tensor  # [B, 4H]: input gate, forget gate, candidate and output gate.


def compute_lstm_step(
    projected: tf.Tensor,
    state_mask: tf.Tensor,
    hidden: tf.Tensor,
    cell: tf.Tensor,
    kernel: tf.Tensor,
) -> LSTMStep:
    """Computes one step. The arguments are `compute_lstm_sequence`'s, without the T axis."""
    # sigmoid(x) = (tanh(x / 2) + 1) / 2, so one tanh activates all four gates.
    scale = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), hidden.shape[-1])
    gates = scale * tf.tanh(scale * (projected + (state_mask * hidden) @ kernel)) + (1 - scale)
    input_gate, forget_gate, candidate, output_gate = tf.split(gates, 4, axis=-1)
    cell = forget_gate * state_mask * cell + input_gate * candidate
    return LSTMStep(output_gate * tf.tanh(cell), cell, gates)


@tf.custom_gradient
def compute_lstm_sequence(
    projected: tf.Tensor,
    state_mask: tf.Tensor,
    hidden: tf.Tensor,
    cell: tf.Tensor,
    kernel: tf.Tensor,
) -> tuple[tuple[tf.Tensor, tf.Tensor], Callable]:
    """Computes T steps. One buffer stores the projections, then the gates, then their gradients.

    Args:
        projected: [T, B, 4H]: the input projection, including the bias.
        state_mask: [T, B, 1]: 0 where the state is reset before the step, and 1 elsewhere.
        hidden: [B, H]: the initial hidden state.
        cell: [B, H]: the initial cell state.
        kernel: [H, 4H]: the recurrent kernel.

    Returns:
        All hidden states [T, B, H], and the final cell state [B, H].
    """
    length = projected.shape[0]

    def run_forward_step(time: tf.Tensor, hidden: tf.Tensor, cell: tf.Tensor, arrays: Nest) -> Nest:
        step = compute_lstm_step(arrays[0].read(time), state_mask[time], hidden, cell, kernel)
        activations = step.gates, step.hidden, state_mask[time] * cell
        next_time = time + 1
        arrays = nests.write_tensor_arrays(arrays, time, activations)
        return next_time, step.hidden, step.cell, arrays

    arrays = (
        nests.create_tensor_arrays(projected, length).unstack(projected),
        *nests.create_tensor_arrays([hidden] * 2, length),
    )
    _, _, final_cell, arrays = tf.while_loop(
        lambda time, *_: time < length, run_forward_step, (0, hidden, cell, arrays)
    )
    all_gates, outputs, previous_cells = (array.stack() for array in arrays)

    def compute_gradients(
        d_outputs: tf.Tensor, d_final_cell: tf.Tensor
    ) -> tuple[tf.Tensor | None, ...]:
        transposed_kernel = tf.transpose(kernel)
        # For both sigmoid and tanh, the derivative at output y is (y - lower_bound) * (1 - y).
        lower_bound = np.repeat(np.array([0, 0, -1, 0], np.float32), hidden.shape[-1])

        def run_backward_step(
            time: tf.Tensor, d_hidden: tf.Tensor, d_cell: tf.Tensor, array: tf.TensorArray
        ) -> Nest:
            gates, previous_cell = _materialize_tensors(array.read(time), previous_cells[time])
            input_gate, forget_gate, candidate, output_gate = tf.split(gates, 4, axis=-1)
            tanh_cell = tf.tanh(forget_gate * previous_cell + input_gate * candidate)
            d_hidden += d_outputs[time]
            d_hidden, d_cell = _materialize_tensors(
                d_hidden, d_cell + d_hidden * output_gate * (1 - tanh_cell * tanh_cell)
            )
            d_gates = [
                d_cell * candidate,
                d_cell * previous_cell,
                d_cell * input_gate,
                d_hidden * tanh_cell,
            ]
            d_logits = tf.concat(d_gates, axis=-1) * (gates - lower_bound) * (1 - gates)
            d_previous_hidden = state_mask[time] * (d_logits @ transposed_kernel)
            d_previous_cell = state_mask[time] * d_cell * forget_gate
            return time - 1, d_previous_hidden, d_previous_cell, array.write(time, d_logits)

        array = nests.create_tensor_arrays(all_gates, length).unstack(all_gates)
        _, d_hidden, d_cell, array = tf.while_loop(
            lambda time, *_: time >= 0,
            run_backward_step,
            (length - 1, tf.zeros_like(hidden), d_final_cell, array),
        )
        d_logits = array.stack()
        previous_hidden = state_mask * tf.concat([hidden[None], outputs[:-1]], axis=0)
        d_kernel = tf.matmul(
            *nests.reshape_leading((previous_hidden, d_logits), 2, [-1]), transpose_a=True
        )
        return d_logits, None, d_hidden, d_cell, d_kernel

    return (outputs, final_cell), compute_gradients


def _materialize_tensors(*tensors: tf.Tensor) -> Sequence[tf.Tensor]:
    """Prevents XLA from recomputing `tensors` in each consumer, and copying their source arrays."""
    return tensors if tf.executing_eagerly() else xla.optimization_barrier(*tensors)
