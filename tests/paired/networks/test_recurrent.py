import numpy as np
import pytest
import tensorflow as tf
import tf_keras as keras

from paired.networks.recurrent import CellCore, LSTMCore

T, B, D, H = 7, 3, 5, 4


def compute_values_and_gradients(run_layer, sources):
    with tf.GradientTape() as tape:
        tape.watch(sources)
        results = tf.nest.flatten(run_layer())
        loss = sum(tf.reduce_sum(tf.sin(3 * result + i)) for i, result in enumerate(results))
    return results + tape.gradient(loss, sources)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("core_type", ["lstm", "gru"])
def test_values_and_gradients_match_keras(core_type, compiled):
    random = np.random.default_rng(0)
    inputs = tf.constant(random.normal(size=(T, B, D)), tf.float32)
    resets = np.zeros((T, B), bool)
    resets[4] = True
    core = LSTMCore(H) if core_type == "lstm" else CellCore(keras.layers.GRUCell(H))
    reference = (keras.layers.LSTM if core_type == "lstm" else keras.layers.GRU)(
        H, return_sequences=True, return_state=True, time_major=True
    )
    state = tuple(tf.constant(random.normal(size=(B, H)), tf.float32) for _ in core.state_spec)
    core(inputs, tf.constant(resets), state)
    reference.build(inputs.shape)
    reference.set_weights(core.get_weights())

    def run_core():
        return compute_values_and_gradients(
            lambda: core(inputs, tf.constant(resets), state), [inputs, *state, *core.weights]
        )

    def run_reference():  # A reset starts a new sequence.
        before_reset, *_ = reference(inputs[:4], initial_state=list(state))
        after_reset, *final_state = reference(inputs[4:])
        return tf.concat([before_reset, after_reset], 0), final_state

    actual = tf.function(run_core, jit_compile=True, autograph=False)() if compiled else run_core()
    expected = compute_values_and_gradients(run_reference, [inputs, *state, *reference.weights])
    for actual_value, expected_value in zip(actual, expected, strict=True):
        np.testing.assert_allclose(actual_value, tf.convert_to_tensor(expected_value), atol=5e-5)
