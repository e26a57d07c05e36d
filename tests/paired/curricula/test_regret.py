import numpy as np
import pytest
import tensorflow as tf

from paired.agents.episode_statistics import EpisodeStatistics
from paired.curricula import regret
from paired.curricula.adversary_reward import compute_path_length_reward


def create_statistics(mean_return, best_return):
    return EpisodeStatistics(tf.constant(mean_return), tf.constant(best_return), None, None, None)


# P is the protagonist and A the antagonist.
# Three levels: the antagonist is better, the protagonist is better, and no agent solves it.
P = create_statistics([0.2, 0.7, 0.0], [0.5, 0.9, 0.0])
A = create_statistics([0.6, 0.1, 0.0], [0.8, 0.3, 0.0])
THIRD = create_statistics([0.1, 0.1, 0.0], [0.1, 1.0, 0.0])


@pytest.mark.parametrize(
    ("rule", "statistics", "expected", "best_return", "opponent_returns"),
    [
        (
            regret.compute_paired_regret,
            [P, A],
            [0.6, -0.4, 0],
            A.best_return,
            [A.best_return, P.best_return],
        ),
        (
            regret.clip_at_zero(regret.compute_paired_regret),
            [P, A],
            [0.6, 0, 0],
            A.best_return,
            None,
        ),
        (
            regret.compute_flexible_regret,
            [P, A],
            [0.6, 0.8, 0],
            [0.8, 0.9, 0],
            [A.best_return, P.best_return],
        ),
        (
            regret.compute_population_regret,
            [P, A, THIRD],
            [0.5, 0.7, 0],
            [0.8, 1, 0],
            [[0.8, 1, 0]] * 3,
        ),
        (regret.compute_population_regret, [P], [0.3, 0.2, 0], P.best_return, [[0, 0, 0]]),
        (regret.compute_minimax_regret, [P], [-0.2, -0.7, 0], P.best_return, [[0, 0, 0]]),
    ],
)
def test_rules_match_worked_numbers(rule, statistics, expected, best_return, opponent_returns):
    estimate = rule(statistics)
    np.testing.assert_allclose(estimate.regret, expected, atol=1e-6)
    np.testing.assert_allclose(estimate.best_return, best_return)
    if opponent_returns:
        np.testing.assert_allclose(estimate.opponent_returns, opponent_returns)


def test_path_length_reward_is_negative_on_unsolved_levels():
    is_solved = regret.compute_paired_regret([P, A]).best_return > 0
    reward = compute_path_length_reward(is_solved, tf.constant([10.0, 20, 170]), 0.01)
    np.testing.assert_allclose(reward, [0.1, 0.2, -1.7], rtol=1e-6)
