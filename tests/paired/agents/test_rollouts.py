"""The contents of a rollout, in a deterministic game with known returns."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import StepType

import multigrid
from paired.agents import rewards, rollout, rollout_loop
from paired.agents.policy import Policy
from paired.agents.ppo import PPOAgent
from paired.agents.replay_buffer import RolloutBuffer
from paired.agents.rollout_loop import EnvironmentFunctions
from paired.curricula import regret
from paired.networks.model import Model, ModelInputs
from paired.settings.agent_settings import ADVERSARY_DEFAULTS, AgentSettings
from tests.helpers.slider import Slider
from uedcore import nests, rng
from uedcore.domain import Features, Game, Step

KEYS = rng.split(rng.key(0), 3)


class CountdownGame(Game):
    """A level is the step count at which any policy succeeds. The time limit is 4 steps."""

    observation_spec = tf.TensorSpec([1])
    action_spec = BoundedTensorSpec((), tf.int32, 0, 1)

    def start(self, levels, keys):
        return tf.zeros_like(levels)

    def observe(self, levels, state):
        return state[:, None]

    def features(self, observation):
        return Features(vector=observation)

    def step(self, levels, state, action, keys):
        solved = state + 1 == levels
        return Step(
            state + 1, tf.where(solved, 1 / levels, 0), solved, (state == 3) & ~solved, solved
        )


def run_countdown(length, levels=(2.0, 3.0, 9.0), **overrides):
    """Returns the collected rollout, and a function from a step count to its predicted value."""
    settings = AgentSettings(
        chunk_length=None, core="none", sees_previous_action=False, **overrides
    )
    policy = Policy(Model(CountdownGame(), settings, seed=0), for_training=True)
    env = EnvironmentFunctions.from_game(
        CountdownGame(), tf.constant(levels), settings.episode_length
    )

    def predict_value(step_count):
        inputs = ModelInputs(tf.constant([[float(step_count)]]), tf.constant([0]), tf.constant([1]))
        return float(policy.model.compute_prediction(inputs, ((),)).value[0])

    return rollout.collect_rollout(policy, env, KEYS, length, settings), predict_value


@pytest.mark.parametrize("bootstrap_time_limit", [False, True])
def test_bootstrap_values_at_rollout_end_and_time_limit(bootstrap_time_limit):
    collected, predict_value = run_countdown(
        6, (2.0, 4.0, 9.0), bootstrap_time_limit=bootstrap_time_limit
    )
    assert len({predict_value(1), predict_value(2), predict_value(4), 0}) == 4
    time_limit_value = predict_value(4) if bootstrap_time_limit else 0
    expected = [
        [0] * 6,
        [0, 0, 0, 0, 0, predict_value(2)],
        [0, 0, 0, time_limit_value, 0, predict_value(2)],
    ]
    np.testing.assert_allclose(collected.rollout.bootstrap, expected, atol=1e-6)


def test_auto_reset_keeps_level_and_consumes_no_step():
    trajectory = run_countdown(6)[0].rollout.trajectory
    np.testing.assert_array_equal(
        trajectory.observation[..., 0], [[0, 1] * 3, [0, 1, 2] * 2, [0, 1, 2, 3, 0, 1]]
    )
    np.testing.assert_allclose(trajectory.reward, [[0, 1 / 2] * 3, [0, 0, 1 / 3] * 2, [0] * 6])
    np.testing.assert_array_equal(trajectory.is_first(), trajectory.observation[..., 0] == 0)
    np.testing.assert_array_equal(trajectory.is_last()[:, :-1], trajectory.is_first()[:, 1:])


def test_incomplete_episode_adds_no_regret_between_identical_agents():
    statistics = run_countdown(5)[0].statistics
    np.testing.assert_allclose(statistics.mean_return, [1 / 2, 1 / 3, 0])
    np.testing.assert_array_equal(statistics.episodes, [2, 1, 1])
    np.testing.assert_array_equal(statistics.mean_length, [2, 3, 4])
    np.testing.assert_array_equal(statistics.solved_rate, [1, 1, 0])
    np.testing.assert_array_equal(regret.compute_paired_regret([statistics, statistics]).regret, 0)


def test_regret_is_defined_without_completed_episodes():
    incomplete, complete = run_countdown(1)[0].statistics, run_countdown(4)[0].statistics
    np.testing.assert_array_equal(incomplete.episodes, 0)
    np.testing.assert_array_equal(regret.compute_paired_regret([incomplete] * 2).regret, 0)
    np.testing.assert_allclose(
        regret.compute_paired_regret([incomplete, complete]).regret, [1 / 2, 1 / 3, 0]
    )


def test_episode_length_truncates_episodes_but_not_rollout():
    statistics = run_countdown(6, episode_length=2)[0].statistics
    np.testing.assert_array_equal(statistics.episodes, 3)
    np.testing.assert_array_equal(statistics.solved_rate, [1, 0, 0])


def test_run_one_episode_records_only_first_episode():
    policy = Policy(Model(CountdownGame(), AgentSettings(), seed=0))
    _, statistics = rollout_loop.run_one_episode(
        policy, EnvironmentFunctions.from_game(CountdownGame(), tf.constant([1.0, 3, 9])), KEYS
    )
    np.testing.assert_array_equal(statistics.episodes, 1)
    np.testing.assert_array_equal(statistics.mean_length, [1, 3, 4])


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (rewards.assign_to_last_step, [0, 0.5 + 8, 0, 0.5 + 8]),
        (rewards.assign_per_episode, [8, 0.5, 8, 0.5]),
        (rewards.assign_per_step, [2, 2.5, 2, 2.5]),
    ],
)
def test_reward_rules_match_worked_examples(rule, expected):
    experience = run_countdown(4)[0].rollout
    step_rewards = rule(tf.constant([8.0, 0, 0]), experience.trajectory.is_last())
    np.testing.assert_allclose(experience.add_rewards(step_rewards).trajectory.reward[0], expected)


def test_novelty_bonus_rewards_new_positions_and_ignores_resets():
    trajectory = nests.take(run_countdown(6)[0].rollout.trajectory, [0])
    assert trajectory.is_first()[0].numpy().tolist() == [True, False] * 3
    is_new = tf.constant([[True, True, True, False, True, False]])
    expected = [[2 / 3, 0, -1 / 3, 0, -1 / 3, 0]]
    np.testing.assert_allclose(
        rewards.compute_novelty_bonus(trajectory, is_new), expected, atol=1e-6
    )


def test_pop_rollout_empties_replay_buffer():
    collected = run_countdown(4)[0].rollout
    buffer = RolloutBuffer(tf.nest.map_structure(lambda x: tf.TensorSpec([], x.dtype), collected))
    buffer.add_batch(collected)
    assert buffer.num_frames() == 12
    batch, _ = next(iter(buffer.as_dataset()))
    np.testing.assert_array_equal(batch.trajectory.reward, collected.trajectory.reward)
    assert buffer.pop_rollout() is collected
    with pytest.raises(ValueError, match="empty"):
        buffer.pop_rollout()


def create_maze():
    return multigrid.maze("MultiGrid-MiniAdversarial-v0", max_steps=5, walls_per_move=2)


@pytest.mark.parametrize(
    ("create_domain", "is_adversary", "settings"),
    [
        (create_maze, False, AgentSettings(chunk_length=4, spatial_memory=True)),
        (
            create_maze,
            False,
            AgentSettings(chunk_length=4, core="gru", share_torso=False, lstm_size=(8, 8)),
        ),
        (create_maze, True, dataclasses.replace(ADVERSARY_DEFAULTS, core="lstm", chunk_length=2)),
        (lambda: Slider(""), False, AgentSettings(chunk_length=6)),
    ],
)
def test_probability_ratio_is_1_before_first_gradient_step(create_domain, is_adversary, settings):
    domain = create_domain()
    agent = PPOAgent(Model(domain.builder if is_adversary else domain.game, settings, 0), settings)
    # Perturbs the weights, so that the outputs depend strongly on the recurrent state.
    for index, weight in enumerate(agent.model.weights):
        weight.assign_add(0.2 * rng.normal(rng.key(index), weight.shape))

    @tf.function(jit_compile=True, autograph=False)
    def collect_rollout():
        levels = domain.sample_levels(KEYS)
        env = (
            EnvironmentFunctions.from_builder(domain.builder)
            if is_adversary
            else EnvironmentFunctions.from_game(domain.game, levels)
        )
        length = domain.builder.num_moves if is_adversary else 12
        return rollout.collect_rollout(agent.collect_policy, env, KEYS, length, settings).rollout

    chunks = agent.create_chunks(collect_rollout())
    chunks = nests.take(chunks, np.random.default_rng(0).permutation(len(chunks.action)))
    assert np.any(chunks.inputs.step_type[:, 0] == StepType.MID)

    def compute_errors(state):
        distribution, value, _ = agent.model.compute_prediction(chunks.inputs, state)
        return distribution.compute_log_prob(
            chunks.action
        ) - chunks.old_log_prob, value - chunks.old_value

    np.testing.assert_allclose(compute_errors(chunks.initial_state), 0, atol=1e-4)
    zero_state_errors = compute_errors(tf.nest.map_structure(tf.zeros_like, chunks.initial_state))
    assert np.abs(zero_state_errors).max() > 1e-2
