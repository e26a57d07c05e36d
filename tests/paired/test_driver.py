"""For each method: which agents act, which are updated, and their level rewards."""

import numpy as np
import pytest
import tensorflow as tf

import multigrid
import paired
from multigrid.codes import WALL
from multigrid.settings import ADVERSARIAL_ENVS
from paired.agents.ppo import PPOAgent
from paired.agents.train_package import AgentTrainPackage
from paired.core.compilation import TraceStore, use_trace_store
from paired.core.iteration import IterationContext
from paired.settings.agent_settings import Role
from tests.helpers import trainers
from tests.helpers.slider import Slider

PROTAGONIST, ANTAGONIST, ADVERSARY = Role


@pytest.fixture
def level_rewards(monkeypatch):
    """Records the level rewards of each role's last update."""
    recorded, update_agent = {}, AgentTrainPackage.update_agent

    def record_update(self, rewards, *args):
        recorded[self.role] = rewards.numpy()
        return update_agent(self, rewards, *args)

    monkeypatch.setattr(AgentTrainPackage, "update_agent", record_update)
    return recorded


def run_first_iteration(**settings):
    """Returns the result, and the mean and maximum returns as [solvers, B]."""
    trainer = trainers.create_trainer(num_parallel_envs=32, rollout_length=24, **settings)
    result = trainer.driver.run_iteration(IterationContext(0, 0))
    means = np.array([outcome.mean_return for outcome in result.outcomes.values()])
    maxima = np.array([outcome.best_return for outcome in result.outcomes.values()])
    assert np.ptp(means) > 0
    return result, means, maxima


def test_optimistic_reward_excludes_random_levels(level_rewards):
    result, means, maxima = run_first_iteration(
        optimistic_return="optimal", random_level_fraction=0.25
    )
    domain = multigrid.maze(trainers.TINY["env_name"])
    bound = 0.9 * domain.best_return(result.levels).numpy()
    assert (bound > maxima[1]).any() and (bound < maxima[1]).any()
    expected = np.maximum(np.maximum(maxima[1], bound) - means[0], 0)
    np.testing.assert_allclose(result.adversary_reward, expected, atol=1e-6)
    np.testing.assert_allclose(level_rewards[ADVERSARY], expected[:24], atol=1e-6)
    assert level_rewards[PROTAGONIST].shape == level_rewards[ANTAGONIST].shape == (32,)
    generated_levels = result.adversary_result.batch.generated.levels
    np.testing.assert_array_equal(result.levels.cells[:24], generated_levels.cells)
    # A random level has 7 distinct walls, and is solvable.
    assert np.all(np.sum(result.levels.cells[24:, 1:-1, 1:-1] == WALL, axis=(1, 2)) == 7)
    assert np.all(bound[24:] > 0)


def test_paired_clips_regret_and_does_not_penalize_solvers(level_rewards):
    _, means, maxima = run_first_iteration()
    assert (maxima[1] < means[0]).any()
    np.testing.assert_allclose(level_rewards[ADVERSARY], np.maximum(maxima[1] - means[0], 0))
    np.testing.assert_array_equal([level_rewards[PROTAGONIST], level_rewards[ANTAGONIST]], 0)


def test_negative_regret_with_path_length_reward_and_penalty(level_rewards):
    result, means, maxima = run_first_iteration(
        non_negative_regret=False, block_budget_weight=0.1, agents_learn_with_regret=True
    )
    length = multigrid.maze(trainers.TINY["env_name"]).solution_length(result.levels)
    term = 0.1 * np.where(maxima[1] > 0, length, -length)
    np.testing.assert_allclose(level_rewards[ADVERSARY], maxima[1] - means[0] + term, atol=1e-6)
    np.testing.assert_allclose(
        [level_rewards[PROTAGONIST], level_rewards[ANTAGONIST]], -maxima[::-1]
    )


def test_flexible_protagonist_regret(level_rewards):
    _, means, maxima = run_first_iteration(flexible_protagonist=True)
    expected = np.where(maxima[0] > maxima[1], maxima[0] - means[1], maxima[1] - means[0])
    np.testing.assert_allclose(level_rewards[ADVERSARY], expected)


def test_optimistic_flexible_regret_subtracts_the_weaker_solver(level_rewards):
    result, means, maxima = run_first_iteration(
        flexible_protagonist=True, optimistic_return="optimal"
    )
    bound = 0.9 * multigrid.maze(trainers.TINY["env_name"]).best_return(result.levels).numpy()
    is_swapped = maxima[0] > maxima[1]
    assert (is_swapped & (bound > maxima[0])).any()
    expected = np.maximum(maxima.max(0), bound) - np.where(is_swapped, means[1], means[0])
    np.testing.assert_allclose(level_rewards[ADVERSARY], expected, atol=1e-6)


def test_combined_population_regret(level_rewards):
    result, means, maxima = run_first_iteration(
        combined_population=True, protagonist_population_size=3
    )
    assert [(agent.role, agent.member) for agent in result.updates] == [
        *[(PROTAGONIST, member) for member in range(3)],
        (ADVERSARY, 0),
    ]
    np.testing.assert_allclose(level_rewards[ADVERSARY], maxima.max(0) - means.mean(0), atol=1e-6)


def test_minimax_rewards_negated_return(level_rewards):
    _, means, _ = run_first_iteration(
        unconstrained_adversary=True, agents_learn_with_regret=True, optimistic_return="optimal"
    )
    assert level_rewards.keys() == {PROTAGONIST, ADVERSARY}
    np.testing.assert_allclose(level_rewards[ADVERSARY], -means[0])
    np.testing.assert_array_equal(level_rewards[PROTAGONIST], 0)


@pytest.mark.parametrize("discard", [False, True])
def test_domain_randomization_updates_only_protagonist(level_rewards, discard):
    result, _, _ = run_first_iteration(
        domain_randomization=True, agents_learn_with_regret=True, discard_unsolvable=discard
    )
    assert level_rewards.keys() == {PROTAGONIST}
    np.testing.assert_array_equal(level_rewards[PROTAGONIST], 0)
    solvable = multigrid.maze(trainers.TINY["env_name"]).solvable
    assert not np.all(solvable(result.batch_results[0].batch.unfiltered))
    assert np.all(solvable(result.levels)) == discard


@pytest.mark.parametrize(
    ("mode", "random_roles"),
    [({}, [PROTAGONIST, ANTAGONIST]), ({"combined_population": True}, [PROTAGONIST])],
)
def test_adversary_is_not_updated_on_random_levels(mode, random_roles):
    trainer = trainers.create_trainer(
        domain=Slider, percent_random_episodes=0.25, protagonist_population_size=2, **mode
    )
    results = trainers.run_iterations(trainer, 200)
    random_results = [result for result in results if result.adversary_result is None]
    assert 30 < len(random_results) < 70
    assert all(
        [agent.role for agent in result.updates] == random_roles for result in random_results
    )
    (adversary,) = trainer.populations[ADVERSARY]
    assert adversary.agent.train_step_counter == 200 - len(random_results)


def test_only_selected_members_update_and_all_share_traces():
    with use_trace_store(TraceStore()):
        trainer = trainers.create_trainer(
            domain=Slider, population_size=3, adversary_population_size=3
        )
    before = {member: trainers.flatten_weights(member) for member in trainer.members}
    assert len({weights.tobytes() for weights in before.values()}) == 9
    update_counts = dict.fromkeys(trainer.members, 0)
    for iteration in range(15):
        result = trainer.driver.run_iteration(IterationContext(0, iteration))
        after = {member: trainers.flatten_weights(member) for member in trainer.members}
        changed = {
            member for member in after if not trainers.are_equal(before[member], after[member])
        }
        assert changed == {*result.outcomes, result.adversary_result.batch.adversary}
        assert len(changed) == 3
        before = after
        for member in changed:
            update_counts[member] += 1
    assert all(
        member.agent.train_step_counter == count > 0 for member, count in update_counts.items()
    )
    assert len(trainer.cache.store) == 4  # A rollout and an update, for solvers and adversaries.


def test_frozen_weights_do_not_change():
    trainer = trainers.create_trainer(
        domain=Slider, debug=True, protagonist_frozen=True, adv_frozen=True
    )
    before = [trainers.flatten_weights(member) for member in trainer.members]
    trainers.run_iterations(trainer, 3)
    unchanged = [
        trainers.are_equal(trainers.flatten_weights(member), weights)
        for member, weights in zip(trainer.members, before, strict=True)
    ]
    assert unchanged == [True, False, True]


@pytest.mark.slow
def test_eager_and_compiled_iterations_match():
    settings = trainers.TINY | {"num_minibatches": 2}
    with use_trace_store(TraceStore()):
        eager = trainers.create_trainer(settings, debug=True)
    compiled = trainers.create_trainer(settings)
    eager_result, compiled_result = (
        trainers.run_iterations(trainer, 2)[-1] for trainer in (eager, compiled)
    )
    tf.nest.map_structure(
        np.testing.assert_array_equal, eager_result.levels, compiled_result.levels
    )
    for eager_stats, compiled_stats in zip(
        eager_result.updates.values(), compiled_result.updates.values(), strict=True
    ):
        np.testing.assert_allclose(eager_stats.steps, compiled_stats.steps, atol=1e-4)
    assert len(eager.cache.store) == 0


@pytest.mark.parametrize("penalty", ["per_episode", "per_step"])
def test_regret_penalty_selects_reward_rule(penalty, monkeypatch):
    step_rewards, train = [], PPOAgent.train

    def record_rewards(agent, experience, **kwargs):
        step_rewards.append(experience.trajectory.reward.numpy()[0])
        return train(agent, experience, **kwargs)

    monkeypatch.setattr(PPOAgent, "train", record_rewards)
    settings = {"agents_learn_with_regret": True, "regret_penalty": penalty}
    protagonist = trainers.create_trainer(domain=Slider, debug=True, **settings).members[0]
    unsolvable_levels = tf.fill([4], 99.0)
    rollout, _ = protagonist.collect_rollout(unsolvable_levels, IterationContext(0, 0))
    protagonist.replay_buffer.add_batch(rollout)
    protagonist.update_agent(tf.fill([4], -8.0), IterationContext(0, 0))
    assert step_rewards[0].tolist() == ([-1] * 8 if penalty == "per_step" else [-8] + [0] * 7)


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["paired", "original/mini_adversarial_env_regret"])
@pytest.mark.parametrize(
    "env",
    [env for env in ADVERSARIAL_ENVS if not env.startswith(("Mini", "Medium"))],  # Size variants.
)
def test_adversary_updates_in_every_adversarial_env(env, preset):
    small = ["maze.size = 6", "maze.n_clutter = 4"]
    if ADVERSARIAL_ENVS[env].key_door:
        small.append("maze.order = None")  # social_rl's order has no door and no key.
    settings = paired.read_gin(preset, params=small) | trainers.TINY
    trainer = trainers.create_trainer(
        settings, env_name=env, debug=True, num_epochs=1, lstm_size=(8,)
    )
    (adversary,) = trainer.populations[ADVERSARY]
    (batch,) = trainer.driver.curriculum.sample_batches(IterationContext(0, 0))
    adversary.replay_buffer.add_batch(batch.generated.rollout)
    stats = adversary.update_agent(tf.range(4.0), IterationContext(0, 0))
    assert abs(stats.steps.kl) < 1e-6 < stats.steps.gradient_norm
    walls_first = np.any(batch.generated.states.walls[:, 0])
    assert walls_first == ("GoalLast" in env) or "Reparameterized" in env


def test_evaluation_and_sampling_leave_replay_buffers_empty():
    trainer = trainers.create_trainer(domain=Slider, debug=True)
    trainer.driver.curriculum.sample_batches(IterationContext(0, 0))
    result = trainer.driver.run_iteration(IterationContext(0, 0, evaluating=True))
    assert not result.updates
    assert [member.replay_buffer.num_frames() for member in trainer.members] == [0, 0, 0]
