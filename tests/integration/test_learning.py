"""The adversary and the solvers learn from their rewards."""

import gin
import numpy as np
import pytest
import tensorflow as tf

import multigrid
import paired
from paired.core.iteration import IterationContext
from paired.settings.agent_settings import Role
from tests.helpers import trainers
from tests.helpers.slider import Slider


def test_adversary_update_depends_on_level_reward():
    trainer = trainers.create_trainer(adversary_population_size=3)
    first, *others = adversaries = trainer.populations[Role.ADVERSARY]
    for other in others:
        for weight, source_weight in zip(other.weights, first.weights, strict=True):
            weight.assign(source_weight)
    rollout = first.generate_levels(IterationContext(0, 0)).rollout
    for adversary, regret in zip(adversaries, [0.0, 0.0, 0.5], strict=True):
        adversary.replay_buffer.add_batch(rollout)
        adversary.update_agent(tf.constant([0.1, 0.2, 0.3, regret]), IterationContext(0, 0))
    assert trainers.are_equal(*map(trainers.flatten_weights, adversaries[:2]))
    difference = trainers.flatten_weights(adversaries[2]) - trainers.flatten_weights(first)
    assert np.abs(difference).max() > 1e-3


@pytest.mark.slow
def test_adversary_learns_to_maximize_path_length():
    env_name = "MultiGrid-MediumAdversarial-v0"
    # The default entropy gap is tuned for regret. With this reward, it limits path lengths to 13.5.
    overrides = {"num_parallel_envs": 64, "learning_rate": 5e-3, "adversary_entropy_gap": 0.7}
    trainer = trainers.create_trainer(env_name=env_name, optimizer="muon", **overrides)
    (adversary,), domain = trainer.populations[Role.ADVERSARY], multigrid.maze(env_name)
    compute_path_lengths = tf.function(
        lambda levels: tf.where(domain.solvable(levels), domain.solution_length(levels), 0.0),
        jit_compile=True,
    )
    lengths = []
    for iteration in range(300):
        context = IterationContext(0, iteration)
        generated = adversary.generate_levels(context)
        lengths.append(compute_path_lengths(generated.levels))
        adversary.replay_buffer.add_batch(generated.rollout)
        adversary.update_agent(lengths[-1] / 10, context)
    assert np.mean(lengths[:3]) < 7
    assert np.mean(lengths[-10:]) > 15  # Without walls, the maximum is 14.


@pytest.mark.slow
def test_minimax_adversary_learns_unsolvable_levels():
    gin.parse_config("maze.order = 'goal_start_walls'\nmaze.n_clutter = 4")
    solver_overrides = {"conv_filters": 4, "rollout_length": 50, "optimizer": "muon"}
    trainer = trainers.create_trainer(
        **solver_overrides, unconstrained_adversary=True, num_parallel_envs=64, learning_rate=5e-3
    )
    results = trainers.run_iterations(trainer, 250)
    domain = multigrid.maze(trainers.TINY["env_name"])
    assert np.mean(domain.solvable(results[0].levels)) > 0.75
    assert np.mean(domain.solvable(results[-1].levels)) < 0.25


@pytest.mark.slow
def test_paired_learns_continuous_domain(tmp_path):
    evaluations = {}
    results = paired.train_eval(
        tmp_path,
        domain=Slider,
        num_train_steps=60,
        rollout_length=16,
        chunk_length=8,
        quiet=True,
        eval_metrics_callback=lambda results, iteration: evaluations.update({iteration: results}),
    )
    assert evaluations[0]["Tune/SolvedRate"] < 0.2
    assert results["Tune/SolvedRate"] > 0.8
    assert evaluations[60] == results
    assert abs(float((tmp_path / "levels/60/31.txt").read_text())) <= 1


@pytest.mark.slow
@pytest.mark.parametrize("optimistic_return", ["optimal", "learned"])
def test_optimistic_adversary_learns_to_require_the_key(optimistic_return, seed=0):
    overrides = paired.read_gin("keys/paired", params=["maze.n_clutter = 10"])
    overrides |= {"env_name": "MultiGrid-MiniKeyAdversarial-v0", "adversary_learning_rate": 6e-3}
    overrides |= {"rollout_length": 60, "chunk_length": 30, "num_minibatches": 2}
    overrides |= {"lstm_size": (16,), "conv_filters": 32, "optimizer": "adam", "random_seed": seed}
    trainer = trainers.create_trainer(overrides, optimistic_return=optimistic_return)
    fractions = []
    for iteration in range(1000):  # The iteration of the discovery varies widely with rounding.
        result = trainer.driver.run_iteration(IterationContext(seed, iteration))
        if iteration % 5 == 0:
            fractions.append(trainer.metrics.compute_scalars(result)["Adversary/NeedsKey"])
            if np.mean(fractions[-5:]) > 0.45:
                break
    assert np.mean(fractions[:5]) < 0.25
    assert np.mean(fractions[-5:]) > 0.45
