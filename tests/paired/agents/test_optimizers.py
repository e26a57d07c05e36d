import numpy as np
import pytest
import tensorflow as tf

from paired.agents import optimizers
from paired.settings.agent_settings import AgentSettings


def orthogonalize_with_svd(matrix):
    """Applies the Newton-Schulz polynomial to each singular value."""
    left, values, right = np.linalg.svd(matrix / np.linalg.norm(matrix), full_matrices=False)
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    return left * values @ right


@pytest.mark.parametrize("shape", [(16, 40), (40, 16)])
def test_orthogonalization_maps_singular_values_near_1(shape):
    matrix = np.random.default_rng(0).normal(size=shape) * np.geomspace(1, 30, shape[1])
    result = optimizers.orthogonalize_matrix(tf.constant(matrix, tf.float32))
    np.testing.assert_allclose(result, orthogonalize_with_svd(matrix), atol=1e-4)
    np.testing.assert_allclose(np.linalg.svd(result, compute_uv=False), 0.95, atol=0.3)
    np.testing.assert_array_equal(optimizers.orthogonalize_matrix(tf.zeros(shape)), 0)


def test_muon_updates_matrices_and_uses_adam_for_other_weights():
    random, shapes = np.random.default_rng(0), [(3, 3, 2, 16), (32, 7), (16,), ()]
    first, second = ([np.float32(random.normal(size=shape)) for shape in shapes] for _ in range(2))

    def run_two_steps(name):
        optimizer = optimizers.create_optimizer(AgentSettings(optimizer=name, learning_rate=0.1))
        weights = [tf.Variable(tf.zeros(shape)) for shape in shapes]
        for gradients in (first, second):
            optimizer.apply_gradients(zip(map(tf.constant, gradients), weights, strict=True))
        return [weight.numpy() for weight in weights]

    kernel, *other_weights = run_two_steps("muon")
    _, *adam_weights = run_two_steps("adam")
    directions = 1.9 * first[0], second[0] + 0.9 * (0.9 * first[0] + second[0])
    expected = (
        -0.1
        * 0.2
        * np.sqrt(18)
        * sum(orthogonalize_with_svd(d.reshape(18, 16)) for d in directions)
    )
    np.testing.assert_allclose(kernel.reshape(18, 16), expected, atol=1e-4)
    np.testing.assert_equal(other_weights, adam_weights)


@pytest.mark.parametrize(
    ("schedule", "expected"), [("constant", 2.0), ("linear", 1.5), ("cosine", 1 + 0.5**0.5)]
)
def test_learning_rate_at_quarter_progress(schedule, expected):
    learning_rate = optimizers.compute_learning_rate(2.0, schedule, tf.constant(0.25))
    assert float(learning_rate) == pytest.approx(expected)
