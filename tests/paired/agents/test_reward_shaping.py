"""A summary's values and advantages are consistent with its rewards under reward shaping."""

import numpy as np
import pytest
import tensorflow as tf

from paired.agents.advantages import compute_gae
from paired.agents.rollout import RolloutSummary
from tests.helpers import trainers


def test_summary_values_exclude_discounted_shaping():
    zeros = tf.zeros([1, 4])
    summary = RolloutSummary(
        rewards=zeros,
        logits=(),
        ends=tf.constant([[False, False, True, False]]),
        outcome=(),
        critic_values=tf.fill([1, 4], 10.0),
        bootstrap=zeros,
        gae_parameters=(0.5, 0.5),
    )
    shaped = summary._replace(shaping=tf.constant([[1.0, 2.0, 4.0, 8.0]]))
    np.testing.assert_allclose(shaped.values, [[7, 6, 6, 2]])
    np.testing.assert_allclose(shaped.advantages - summary.advantages, [[1.75, 3, 4, 8]])


@pytest.mark.parametrize(
    "overrides",
    [
        {"spatial_memory": True, "novelty_bonus": 0.5, "domain_randomization": True},
        {"agents_learn_with_regret": True, "regret_penalty": "per_step"},
        {"agents_learn_with_regret": True, "regret_penalty": "per_episode"},
    ],
)
def test_summary_advantages_match_ppo_advantages(overrides, monkeypatch):
    trainer = trainers.create_trainer(
        **overrides, debug=True, rollout_length=16, num_parallel_envs=16
    )
    solver, rollouts = trainer.members[0], []
    original_train = solver.agent.train

    def record_and_train(rollout, **kwargs):
        rollouts.append(rollout)
        return original_train(rollout, **kwargs)

    monkeypatch.setattr(solver.agent, "train", record_and_train)
    summary = trainers.run_iterations(trainer, 1)[0].batch_results[0].summaries[solver]
    (rollout,) = rollouts
    gae_parameters = solver.settings.discount_factor, solver.settings.gae_lambda
    assert np.abs(rollout.trajectory.reward - summary.rewards).max() > 0.01
    expected = rollout.compute_advantages(*gae_parameters)
    np.testing.assert_allclose(summary.advantages, expected, atol=1e-5)
    recomputed = compute_gae(
        summary.rewards, summary.values, summary.ends, rollout.bootstrap, *gae_parameters
    )
    np.testing.assert_allclose(summary.advantages, recomputed, atol=1e-5)
