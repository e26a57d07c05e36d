"""Features are scaled by the observation's spec, and normalized by running statistics."""

import dataclasses

import gin
import numpy as np
import pytest
import tensorflow as tf
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import restart

import paired
from paired.networks.model import Model, ModelInputs
from paired.networks.normalizers import RunningMoments
from paired.runs.run_directory import RunDirectory
from paired.settings.agent_settings import AgentSettings, Role
from tests.helpers import trainers
from tests.helpers.slider import Slider, SliderGame
from uedcore.features import compute_default_features


def test_default_features_are_scaled_by_spec():
    spec = {
        "camera": tf.TensorSpec([2, 2, 1], tf.uint8),
        "depth": tf.TensorSpec([2, 2, 1]),
        "gear": BoundedTensorSpec([], tf.int32, -1, 1),
        "icon": BoundedTensorSpec([1, 1, 1], tf.uint8, 0, 10),
        "speed": tf.TensorSpec([2]),
    }
    values = {"camera": 51, "depth": 7, "gear": 1, "icon": 5, "speed": -3}
    observation = {k: tf.cast(tf.fill([1, *s.shape], values[k]), s.dtype) for k, s in spec.items()}
    features = compute_default_features(observation, spec)
    np.testing.assert_allclose(features.image, np.broadcast_to([0.2, 7], (1, 2, 2, 2)), 1e-6)
    np.testing.assert_allclose(features.vector, [[0, 0, 1, 0.5, -3, -3]])


def test_unbounded_integers_and_large_grids_are_not_one_hot():
    counter = BoundedTensorSpec([1], tf.int32, 0, tf.int32.max)
    assert compute_default_features(tf.constant([[5]]), counter).vector.numpy().tolist() == [[5]]
    grid = BoundedTensorSpec([40, 40], tf.int32, 0, 10)
    assert trainers.are_equal(
        compute_default_features(tf.fill([1, 40, 40], 5), grid).vector, [[0.5] * 1600]
    )


def test_previous_action_is_scaled_by_action_bounds():
    model = Model(SliderGame(8), AgentSettings(), seed=0)  # Its actions are in [-0.25, 0.25].
    inputs = ModelInputs(tf.zeros([2, 2]), tf.constant([[-0.125], [3.0]]), tf.ones([2], tf.int32))
    assert model._compute_features(inputs).vector[:, -1].numpy().tolist() == [-0.5, 1]


def test_running_moments_match_concatenated_batches():
    batches = np.random.default_rng(0).normal(size=(5, 4, 6, 3)) * [1, 10, 100]
    batches += 20 * np.arange(5)[:, None, None, None]
    moments = RunningMoments(3)
    for batch in batches:
        moments.add_batch(tf.constant(batch, tf.float32))
    np.testing.assert_allclose(moments.mean, batches.mean(axis=(0, 1, 2)), rtol=1e-5)
    np.testing.assert_allclose(moments.variance, batches.var(axis=(0, 1, 2)), rtol=1e-5)


def test_running_moments_decay_beyond_window_size():
    moments = RunningMoments(1, window_size=2)
    for value in (8.0, 0.0, 0.0, 0.0):
        moments.add_batch(tf.constant([value]))
    assert moments.mean.numpy() == [1.0]


@dataclasses.dataclass(frozen=True)
class LargeScaleGame(SliderGame):
    def observe(self, levels, state):
        return 500 + 100 * super().observe(levels, state)

    def step(self, levels, state, action, keys):
        step = super().step(levels, state, action, keys)
        return step._replace(reward=1e6 * step.reward)


@gin.register
class LargeScaleSlider(Slider):
    def __init__(self, env_name):
        self.game = LargeScaleGame(max_steps=8)


@pytest.mark.slow
def test_normalization_learns_large_scales_and_is_exported(tmp_path):
    sizes = {"num_parallel_envs": 64, "rollout_length": 16, "num_minibatches": 8}
    sizes |= {"num_eval_episodes": 50}
    iterations = []
    results = paired.train_eval(
        tmp_path,
        **trainers.TINY | sizes,
        domain=LargeScaleSlider,
        domain_randomization=True,
        normalize_observations=True,
        normalize_returns=True,
        num_train_steps=80,
        iteration_callback=lambda result, _: iterations.append(result),
    )
    assert results["Tune/SolvedRate"] > 0.9
    ((solver, summary),) = iterations[-1].batch_results[0].summaries.items()
    assert 5e5 < np.mean(summary.values) < 1.1e6  # In the domain's reward units.

    exported = tf.saved_model.load(
        str(RunDirectory(tmp_path).get_export_path(Role.PROTAGONIST, 0, 80))
    )
    time_step = restart(tf.constant([[500.0, 480.0], [500.0, 520.0]]), batch_size=2)
    state = solver.agent.policy.get_initial_state(2)
    expected = solver.agent.policy.action(time_step, state).action.numpy()
    assert exported.action(time_step, state).action.numpy() == pytest.approx(expected, abs=1e-5)


def test_continuous_entropy_fraction_is_scale_invariant():
    trainer = trainers.create_trainer(domain=Slider, debug=True)
    scalars = trainer.metrics.compute_scalars(trainers.run_iterations(trainer, 1)[0])
    # Each initial standard deviation is a quarter of the action range: 0.5 or 2.
    expected = pytest.approx(np.sqrt(2 * np.pi * np.e) / 4, rel=1e-4)
    assert scalars["agent/Update/entropy_share"] == expected
    assert scalars["Adversary/EntropyShare"] == expected
