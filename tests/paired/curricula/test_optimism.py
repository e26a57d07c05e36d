"""The bounds of the optimistic regret."""

import numpy as np
import pytest
import scipy.stats
import tensorflow as tf

import paired
from paired.core.compilation import CompilationCache
from paired.core.iteration import IterationContext
from paired.curricula import optimism
from paired.curricula.batches import BatchResult, LevelBatch, Origin
from paired.networks.return_model import EXPECTILE, ReturnModel, compute_expectile_loss
from tests.helpers import kills, trainers
from tests.helpers.slider import Slider
from tests.paired.settings.helpers import resolve_new_run
from uedcore.domain import Features
from uedcore.parameters import ParameterBuilder

LEARNED = trainers.FEEDFORWARD | {"optimistic_return": "learned", "random_level_fraction": 0.25}


class IdentityReturnSlider(Slider):
    def best_return(self, levels):
        return levels


def test_optimal_bound_is_below_positive_and_negative_returns():
    levels = tf.constant([1.0, 0.0, -100.0])
    bound = optimism.OptimalReturnBound(IdentityReturnSlider(""), 0.7, CompilationCache())
    result = BatchResult(LevelBatch(Origin.ADVERSARY, levels, levels), {})
    np.testing.assert_allclose(bound.compute_bound(result, None), [0.7, 0, -130], rtol=1e-6)


def test_optimal_bound_requires_best_return():
    trainer = trainers.create_trainer(domain=Slider, optimistic_return="optimal")
    with pytest.raises(paired.UserError, match=r"'optimal' needs Slider\.best_return"):
        trainers.run_iterations(trainer, 1)


def test_expectile_loss_is_minimal_at_the_expectile():
    returns = np.random.default_rng(0).normal(size=500).astype(np.float32)
    expectile = scipy.stats.expectile(returns, 0.9)
    losses = [
        compute_expectile_loss(returns - np.float32(expectile + d), 0.9) for d in (-0.01, 0, 0.01)
    ]
    assert np.argmin(losses) == 1


@pytest.mark.parametrize(("failure", "success"), [(0, 1), (-1500, -200)])
def test_return_model_separates_rarely_solved_from_unsolvable_levels(failure, success):
    solved_rates, random = np.array([0, 0.05, 0.9]), np.random.default_rng(0)
    model = ReturnModel(Features(vector=tf.TensorSpec([3])).fill_absent(), seed=0)
    update_weights = tf.function(model.update_weights, jit_compile=True)
    level_types = np.arange(300) % 3
    features = Features(vector=tf.one_hot(level_types, 3)).fill_absent()
    for _ in range(1000):
        is_solved = random.random(300) < solved_rates[level_types]
        update_weights(features, tf.constant(np.where(is_solved, success, failure), tf.float32))
    predictions = (model.predict_returns(features)[:3] - failure) / (success - failure)
    expected = [scipy.stats.expectile([0, 1], EXPECTILE, weights=[1 - p, p]) for p in solved_rates]
    np.testing.assert_allclose(predictions, expected, atol=0.1)


def test_parameter_features_describe_the_level():
    builder = ParameterBuilder([0, 10, 5], [4, 20, 5])
    state = tf.zeros([1, 4]), tf.constant([[1.0, 25, 5]])
    np.testing.assert_allclose(builder.level_features(state).vector, [[-0.5, 1, 0]])


@pytest.mark.parametrize("domain", [{}, {"domain": Slider}])
def test_learned_bound_trains_only_outside_evaluation(domain):
    driver = trainers.create_trainer(LEARNED, **domain).driver

    def read_state():
        variables = driver.get_checkpoint_state()["return_model"]
        return np.concatenate([variable.numpy().ravel() for variable in variables])

    initial_state = read_state()
    driver.run_iteration(IterationContext(0, 0, evaluating=True))
    assert trainers.are_equal(read_state(), initial_state)
    driver.run_iteration(IterationContext(0, 0))
    assert not trainers.are_equal(read_state(), initial_state)


@pytest.mark.parametrize(("prediction", "expected_bound"), [(0.5, 0.45), (7.0, 0.9)])
def test_learned_bound_is_scaled_and_capped(prediction, expected_bound, monkeypatch):
    settings = {"domain": Slider, "num_parallel_envs": 32, "debug": True}
    driver = trainers.create_trainer(LEARNED, **settings).driver
    monkeypatch.setattr(ReturnModel, "predict_returns", lambda *_: tf.fill([24], prediction))
    result = driver.run_iteration(IterationContext(0, 0, evaluating=True))
    protagonist, antagonist = result.outcomes.values()
    assert np.max(antagonist.best_return) == 1
    bound = np.repeat([expected_bound, -np.inf], [24, 8])  # Random levels have no bound.
    assert (bound > antagonist.best_return.numpy()).any()
    expected = np.maximum(np.maximum(antagonist.best_return, bound) - protagonist.mean_return, 0)
    np.testing.assert_allclose(result.adversary_reward, expected, atol=1e-6)


def test_optimal_bound_rejects_a_shorter_episode_limit():
    with pytest.raises(paired.UserError, match="conflicts with episode_length"):
        resolve_new_run({"optimistic_return": "optimal", "episode_length": 2})


def test_random_level_count_is_rounded_down():
    overrides = {"random_level_fraction": 0.29, "num_parallel_envs": 100}
    assert resolve_new_run(overrides).settings.random_level_count == 29
    (warning,) = resolve_new_run(overrides | {"num_parallel_envs": 3}).warnings
    assert "rounds down to 0: random_level_fraction" in warning
    with pytest.raises(paired.UserError, match="must be below 1"):
        resolve_new_run({"random_level_fraction": 1})


@pytest.mark.slow
def test_run_with_learned_bound_resumes_exactly(tmp_path):
    settings = LEARNED | {"domain": Slider, "lr_schedule": "constant"}
    for name, length in [("uninterrupted", 6), ("resumed", 3), ("resumed", 6)]:
        paired.train_eval(tmp_path / name, **settings, num_train_steps=length)
    expected, actual = (
        kills.read_run_state(tmp_path / name)["checkpoint"] for name in ("uninterrupted", "resumed")
    )
    assert any("return_model" in name for name in expected)
    assert actual == expected
