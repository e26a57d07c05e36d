import types
import typing

import numpy as np
import pytest
import tensorflow as tf

import multigrid
from paired.agents.episode_statistics import EpisodeStatistics
from paired.curricula import scores
from paired.curricula.level_buffer import LevelMetadata
from paired.curricula.mutation import select_parents
from paired.networks.distributions import Gaussian
from paired.settings.run_settings import ScoreName
from uedcore import nests, rng

# Level 0 has episodes of one and of three steps, then an unfinished one. Level 1 finishes none.
SUMMARY = types.SimpleNamespace(
    values=tf.constant([[0.5, 0.1, 0.2, 0.3, 9]] * 2),
    advantages=tf.constant([[0.4, -0.3, 0.6, 0, 9]] * 2),
    ends=tf.constant([[True, False, False, True, False], [False] * 5]),
    outcome=EpisodeStatistics(*tf.constant([[0.3, 0], [0.6, 0], [2, 5], [0.5, 0], [2, 0]])),
)


@pytest.mark.parametrize(
    ("name", "stored_best_return", "expected"),
    [
        ("positive_value_loss", 0, [(0.4 + 0.2) / 2, -np.inf]),
        ("l1_value_loss", 0, [(0.4 + 0.3) / 2, -np.inf]),
        ("max_mc", -np.inf, [0.6 - (0.5 + 0.2) / 2, -np.inf]),
        ("max_mc", 0.9, [0.9 - (0.5 + 0.2) / 2, -np.inf]),
        ("learnability", 0, [0.25, -np.inf]),
        ("regret", 0, [7, 8]),
        ("exact_regret", 0, [0.8 - 0.3, 0.7]),
    ],
)
def test_scores_match_worked_numbers(name, stored_best_return, expected):
    domain = types.SimpleNamespace(best_return=lambda _: tf.constant([0.8, 0.7]))
    metadata = LevelMetadata(None, tf.fill([2], float(stored_best_return)))
    inputs = scores.ScoreInputs((SUMMARY,), None, metadata, tf.constant([7.0, 8]), domain)
    np.testing.assert_allclose(scores.SCORE_REGISTRY[name](inputs), expected, atol=1e-6)


def test_score_name_setting_lists_every_registered_score():
    assert set(typing.get_args(ScoreName)) == set(scores.SCORE_REGISTRY)


@pytest.mark.parametrize(
    ("text", "max_steps", "expected"),
    [(">.G", 10, 0.82), ("<.G", 10, 0.64), ("G.S", 10, 0.82), (">#G", 10, 0), ("<.G", 3, 0)],
)
def test_best_return_matches_worked_numbers(text, max_steps, expected):
    level = nests.repeat(multigrid.Level.from_text(text), 1)
    domain = multigrid.maze("MultiGrid-Adversarial-v0", max_steps=max_steps)
    np.testing.assert_allclose(domain.best_return(level), [expected], rtol=1e-6)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("batch", [0, 1, 2, 3, 4, 5]),
        ("easy", [4, 4, 4, 1, 1, 1]),
        ("hard", [3, 3, 3, 5, 5, 5]),
        ("low_return", [5, 5, 5, 2, 2, 2]),
    ],
)
def test_parent_rules_select_expected_rows(rule, expected):
    summary = types.SimpleNamespace(
        advantages=tf.constant([[0.0], [0], [-0.6], [0], [0], [0]]),
        ends=tf.ones([6, 1], tf.bool),
        outcome=SUMMARY.outcome._replace(mean_return=tf.constant([0.9, 0.5, 0.9, 0.8, 0.7, 0.1])),
    )
    level_scores = tf.constant([-np.inf, 0.2, 0.4, 0.9, -0.1, 0.6])
    assert (
        select_parents(rule, level_scores, summary, children_per_parent=3).numpy().tolist()
        == expected
    )


@pytest.mark.parametrize("wall_count", [0, 7, 14])
def test_edit_preserves_one_start_and_one_goal(wall_count):
    domain = multigrid.maze("MultiGrid-MiniAdversarial-v0", random_walls=wall_count)
    keys, edit = rng.split(rng.key(0), 300), tf.function(domain.edit, jit_compile=True)
    levels, changes = domain.sample_levels(keys), []
    for edit_index in range(40):
        before, levels = levels, edit(levels, rng.fold(keys, edit_index))
        changes.append(np.sum(before.cells != levels.cells, axis=(1, 2)))
        for text in domain.to_text(levels):
            rows = text.split()
            assert (text.count("G"), sum(map(text.count, "><^v"))) == (1, 1)
            assert {*rows[0], *rows[-1], *(row[0] + row[-1] for row in rows)} == {"#", "##"}
        assert np.all(
            multigrid.level.gather_cells(levels.cells, *tf.unstack(levels.start, axis=1)) == 1
        )
    # No change, one cell flipped, or the goal moved.
    np.testing.assert_allclose(np.bincount(np.ravel(changes[20:])) / 6000, 1 / 3, atol=0.03)


def test_goal_edit_share_is_goal_move_probability():
    domain = multigrid.maze("MultiGrid-MiniAdversarial-v0", random_walls=0, goal_edit_share=0.1)
    keys = rng.split(rng.key(0), 4000)
    levels = domain.sample_levels(keys)
    changes = np.sum(levels.cells != domain.edit(levels, rng.fold(keys, 1)).cells, axis=(1, 2))
    np.testing.assert_allclose(np.bincount(changes) / 4000, [1 / 3, 2 / 3 - 0.1, 0.1], atol=0.02)


def test_gaussian_kl_matches_worked_numbers():
    student = Gaussian(tf.zeros([1, 1]), tf.math.log([2.0]), None, None)
    teacher = Gaussian(tf.ones([1, 1]), tf.zeros([1]), None, None)
    expected = np.log(2) + (1 + 1) / 8 - 0.5
    np.testing.assert_allclose(
        student.compute_kl_from(teacher.get_parameters()), [expected], rtol=1e-6
    )
