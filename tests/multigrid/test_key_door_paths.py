"""Shortest paths, returns and metrics of key-door levels, against a plain-Python search."""

import math

import numpy as np
import pytest
import tensorflow as tf

import multigrid
from multigrid import metrics
from multigrid.codes import ANY_DIRECTION, WALL
from multigrid.game import MazeState
from tests.helpers import key_door as reference
from tests.helpers.key_door import FORWARD, LEFT, RIGHT, TOGGLE, search_actions
from tests.helpers.mazes import compile_function, create_keys, create_level_batch
from uedcore import nests

DOMAIN = multigrid.maze("MultiGrid-KeyAdversarial-v0")
SHORTCUT = ">KD.G..\n.###...\n......."  # Few random levels have one.
LEVELS = nests.concat(
    [
        reference.sample_key_levels(np.random.default_rng(0), 1000, 5, 9),
        create_level_batch(SHORTCUT),
    ]
)
LEVEL_COUNT = nests.size(LEVELS)
CASES = reference.list_reference_levels(LEVELS)


def compute_metrics(levels):
    solved = tf.zeros(len(levels.cells), tf.bool)
    return {tag: x.numpy() for tag, x in compile_function(DOMAIN.metrics)(levels, solved).items()}


@pytest.mark.parametrize("key_phase", range(3))
def test_fewest_actions_match_reference_in_each_key_phase(key_phase):
    expected = [
        search_actions(cells, start._replace(has_key=key_phase > 0, is_open=key_phase > 1))[0]
        for cells, start in CASES
    ]
    zeros = tf.zeros(LEVEL_COUNT, tf.int32)
    state = MazeState(LEVELS.start, LEVELS.direction, zeros, zeros + key_phase)
    assert compile_function(DOMAIN.game.fewest_actions)(LEVELS, state).numpy().tolist() == expected


def test_best_return_takes_best_direction_and_respects_step_limit():
    limit = 12
    levels = LEVELS._replace(
        direction=tf.fill([LEVEL_COUNT], ANY_DIRECTION), max_steps=tf.fill([LEVEL_COUNT], limit)
    )
    counts = [
        min(search_actions(cells, start._replace(direction=index))[0] for index in range(4))
        for cells, start in CASES
    ]
    assert any(limit < count < math.inf for count in counts)
    expected = [1 - 0.9 * count / limit if count <= limit else 0 for count in counts]
    np.testing.assert_allclose(DOMAIN.best_return(levels), expected, atol=1e-6)


def test_solvability_path_length_and_needs_key_match_reference():
    free_actions = (LEFT, RIGHT, TOGGLE)
    lengths = np.array([search_actions(*case, free_actions=free_actions)[0] for case in CASES])
    locked_lengths = np.array(
        [search_actions(*case, (LEFT, RIGHT, FORWARD), free_actions)[0] for case in CASES]
    )
    is_solvable = np.isfinite(lengths)
    needs_key = is_solvable & np.isinf(locked_lengths)
    is_shortcut = (lengths < locked_lengths) & ~needs_key
    assert min(needs_key.sum(), is_shortcut.sum(), (~is_solvable).sum()) > 0

    actual = compute_metrics(LEVELS)
    np.testing.assert_array_equal(DOMAIN.solvable(LEVELS), is_solvable)
    np.testing.assert_array_equal(actual["NeedsKey"], needs_key)
    expected_lengths = np.where(is_solvable, lengths, np.nan)
    np.testing.assert_array_equal(actual["SolvablePathLength"], expected_lengths)


@pytest.mark.parametrize(
    ("text", "action_count", "needs_key"),
    [
        (">KDG", 4, 1),
        (">DKG", math.inf, 0),
        (">D.G", math.inf, 0),
        (">K.G", 3, 0),
        ("KG>D.", 3, 0),
        (SHORTCUT, 5, 0),
    ],
)
def test_worked_examples(text, action_count, needs_key):
    levels = create_level_batch(text)
    state = DOMAIN.game.start(levels, create_keys(1))
    assert DOMAIN.game.fewest_actions(levels, state)[0] == action_count
    assert DOMAIN.metrics(levels, tf.constant([False]))["NeedsKey"][0] == needs_key


def test_path_longer_than_cell_count_is_solvable():
    actual = compute_metrics(create_level_batch("GD>......K"))
    assert (actual["IsPassable"][0], actual["SolvablePathLength"][0]) == (1, 16)


def test_reshuffle_moves_only_walls():
    before, after = LEVELS.cells.numpy(), metrics.reshuffle_walls(LEVELS).cells.numpy()
    assert set(before[before != after]) == set(after[before != after]) == {reference.FLOOR, WALL}
    np.testing.assert_array_equal((before == WALL).sum((1, 2)), (after == WALL).sum((1, 2)))


def test_random_levels_rarely_need_key():
    levels = compile_function(DOMAIN.sample_levels)(create_keys(6000))
    for code in (reference.KEY, reference.DOOR, reference.GOAL):
        assert ((levels.cells.numpy() == code).sum((1, 2)) == 1).all()
    means = {tag: values.mean() for tag, values in compute_metrics(levels).items()}
    assert means["NumBlocks"] == pytest.approx(169 * (1 - (168 / 169) ** 60), abs=0.15)
    assert means["IsPassable"] == pytest.approx(0.84, abs=0.02)
    assert means["NeedsKey"] == pytest.approx(0.007, abs=0.004)


def test_plain_domain_has_no_key_metric():
    plain = multigrid.maze("MultiGrid-Adversarial-v0")
    tags = plain.metrics(create_level_batch(">G"), tf.constant([False]))
    assert "NeedsKey" not in {*tags, *plain.watched_metrics, *plain.metric_titles()}
    assert "NeedsKey" in set(DOMAIN.watched_metrics) & DOMAIN.metric_titles().keys()
