"""Each fast path matches the values and gradients of a reference implementation."""

import numpy as np
import pytest
import tensorflow as tf

import multigrid
from paired.networks.cpu_kernels import incremental_encoder
from paired.networks.cpu_kernels.deduplicated_matmul import RowGroups
from paired.networks.model import Model, ModelInputs
from paired.settings.agent_settings import AgentSettings
from tests.helpers import trainers
from uedcore import nests, rng


def create_images(changed_cells, random):
    """Creates 4 sequences of 12 steps."""
    if changed_cells == "all_cells":
        return random.normal(size=(4, 12, 9, 8, 2))
    frames = np.ones((4, 12, 9, 8, 2))
    for row, step in np.ndindex(4, 11):
        y, x = (4, 4) if changed_cells == "fixed_cell" else (random.integers(9), random.integers(8))
        frames[row, step + 1 :, y, x] = random.normal(size=2)
    return frames


@pytest.mark.parametrize("changed_cells", ["random_cell", "fixed_cell", "all_cells"])
def test_incremental_projection_matches_full_projection(changed_cells):
    random = np.random.default_rng(0)
    frames = tf.constant(create_images(changed_cells, random).reshape(48, 9, 8, 2), tf.float32)
    shapes = [(3, 3, 2, 5), (5,), (7 * 6, 5, 6)]
    weights = [tf.constant(0.3 * random.normal(size=shape), tf.float32) for shape in shapes]

    def compute_values_and_gradients(project_images):
        with tf.GradientTape() as tape:
            tape.watch(weights)
            projected = project_images(*weights)
            loss = tf.reduce_sum(tf.sin(projected))
        return [projected, *tape.gradient(loss, weights)]

    @tf.function(jit_compile=True, autograph=False)
    def run_incremental(frames):
        return compute_values_and_gradients(
            lambda *w: incremental_encoder.project_images_incrementally(frames, 12, *w)
        )

    reference = compute_values_and_gradients(
        lambda *w: incremental_encoder.project_images(frames, *w)
    )
    for actual, expected in zip(run_incremental(frames), reference, strict=True):
        np.testing.assert_allclose(actual, expected, atol=2e-4 * np.abs(expected).max())


@pytest.mark.parametrize("share_torso", [True, False])
def test_incremental_encoder_sequence_matches_single_steps(share_torso):
    game = multigrid.MazeGame()
    settings = AgentSettings(conv_kernel=3, encode_changes=True, share_torso=share_torso)
    model = Model(game, settings, seed=0)
    assert isinstance(model.network.torsos[0].encoder, incremental_encoder.IncrementalEncoder)
    image = tf.cast(rng.integers(rng.key(0), 3, [2, 6, 5, 5, 3]), tf.uint8)
    ones = tf.ones([2, 6], tf.int32)
    inputs = ModelInputs({"image": image, "direction": image[:, :, 0, 0, :1]}, ones, ones)
    state, values = model.network.get_initial_state(2), []
    sequence_values = model.compute_prediction(inputs, state).value
    for step in range(6):
        _, value, state = model.compute_prediction(
            nests.take(nests.swap_batch_and_time(inputs), step), state
        )
        values.append(value)
    np.testing.assert_allclose(sequence_values, np.transpose(values), atol=1e-5)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("distinct_count", [1, 5, 1000])
def test_deduplicated_matmul_matches_full_matmul(distinct_count, compiled):
    random = np.random.default_rng(0)
    distinct_images = random.integers(0, 9, (distinct_count, 5, 5, 3), np.uint8)
    image = tf.constant(distinct_images[random.integers(distinct_count, size=(4, 6))])
    step_type = tf.constant(random.integers(2, size=(4, 6)), tf.int32)
    inputs = ModelInputs(
        {"image": image, "direction": image[:, :, 0, 0, :1] % 4}, step_type, step_type
    )

    def compute_values_and_gradients(skip_repeats, compiled=False):
        settings = AgentSettings(conv_kernel=3, lstm_size=(8, 4), skip_repeats=skip_repeats)
        model = Model(multigrid.MazeGame(encoding="codes"), settings, seed=0)

        def run_model(inputs):
            with tf.GradientTape() as tape:
                value = model.compute_prediction(inputs, model.network.get_initial_state(4)).value
                loss = tf.reduce_sum(tf.sin(value + tf.range(6.0)))
            return [value, *tape.gradient(loss, model.weights, unconnected_gradients="zero")]

        return (
            tf.function(run_model, jit_compile=True, autograph=False) if compiled else run_model
        )(inputs)

    for actual, expected in zip(
        compute_values_and_gradients(True, compiled),
        compute_values_and_gradients(False),
        strict=True,
    ):
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_row_groups_identify_equal_rows():
    group_ids, first_rows = RowGroups.from_rows(
        tf.constant([[1.0, 2], [2, 1], [1, 2], [0, 0], [2, 1]])
    )
    assert tf.gather(first_rows, group_ids).numpy().tolist() == [0, 1, 0, 3, 1]
    assert sorted(set(group_ids.numpy())) == [0, 1, 2]


def test_sharded_iteration_matches_unsharded_iteration():
    settings = {"domain_randomization": True, "num_parallel_envs": 32, "num_minibatches": 2}
    settings["core"] = "lstm"
    unsharded, sharded = (
        trainers.create_trainer(**settings, num_threads=n, adam_epsilon=1.0) for n in (1, 2)
    )
    assert [trainer.members[0]._shard_count for trainer in (unsharded, sharded)] == [1, 2]
    first, second = (trainers.run_iterations(trainer, 1)[0] for trainer in (unsharded, sharded))
    for expected, actual in zip(first.outcomes.values(), second.outcomes.values(), strict=True):
        np.testing.assert_array_equal(expected, actual)
    for expected, actual in zip(first.updates.values(), second.updates.values(), strict=True):
        np.testing.assert_allclose(expected.steps, actual.steps, atol=1e-5)
    np.testing.assert_allclose(
        *(trainers.flatten_weights(t.members[0]) for t in (unsharded, sharded)), atol=1e-6
    )
