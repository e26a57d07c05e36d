"""Path lengths and level metrics."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from scipy.sparse import csgraph

import multigrid
from multigrid import metrics, paths
from multigrid.codes import FLOOR, GOAL, WALL
from tests.helpers.mazes import (
    compile_function,
    convert_to_numpy,
    create_keys,
    create_level_batch,
    load_trace_cases,
    parse_cells,
    sample_cluttered_levels,
)
from uedcore import nests

DOMAIN = multigrid.maze("Adversarial")
LEVELS = sample_cluttered_levels(np.random.default_rng(1), 100, 8, 11)


def compute_reference_costs(level, turn_cost):
    """Computes the cost [H, W] of reaching each cell, by Dijkstra's algorithm on the pose graph."""
    pose_indices = np.arange(level.cells.size * 4).reshape(*level.cells.shape, 4)
    costs = np.full((pose_indices.size, pose_indices.size), np.inf)
    for y, x in np.argwhere(np.isin(level.cells, [FLOOR, GOAL])):
        for d, (dx, dy) in enumerate([(1, 0), (0, 1), (-1, 0), (0, -1)]):
            costs[pose_indices[y, x, d], pose_indices[y, x, [d - 1, (d + 1) % 4]]] = turn_cost
            if level.cells[y + dy, x + dx] in (FLOOR, GOAL):
                costs[pose_indices[y, x, d], pose_indices[y + dy, x + dx, d]] = 1
    graph = csgraph.csgraph_from_dense(costs, null_value=np.inf)
    source = pose_indices[level.start[1], level.start[0], level.direction]
    return csgraph.dijkstra(graph, indices=source).reshape(pose_indices.shape).min(axis=-1)


def compute_batch_reference_costs(turn_cost):
    return np.stack(
        [
            compute_reference_costs(convert_to_numpy(nests.take(LEVELS, row)), turn_cost)
            for row in range(100)
        ]
    )


def test_distances_match_dijkstra():
    expected, cells = compute_batch_reference_costs(turn_cost=0), LEVELS.cells.numpy()
    actual = paths.compute_distances(
        tf.constant(np.isin(cells, [FLOOR, GOAL])), tf.constant(expected == 0)
    )
    np.testing.assert_array_equal(actual, np.nan_to_num(expected, posinf=paths.UNREACHABLE))

    goal_costs = expected[cells == GOAL]
    assert 10 < np.isinf(goal_costs).sum() < 90
    np.testing.assert_array_equal(DOMAIN.solvable(LEVELS), np.isfinite(goal_costs))
    np.testing.assert_array_equal(DOMAIN.solution_length(LEVELS), np.minimum(goal_costs, 6 * 9 + 1))


def test_fewest_actions_match_dijkstra():
    actual = DOMAIN.game.fewest_actions(LEVELS, DOMAIN.game.start(LEVELS, create_keys(100)))
    np.testing.assert_array_equal(
        actual, compute_batch_reference_costs(turn_cost=1)[LEVELS.cells.numpy() == GOAL]
    )


@compile_function
def compute_path_statistics(levels):
    state = DOMAIN.game.start(levels, create_keys(4))._replace(direction=tf.range(4))
    return DOMAIN.solution_length(levels)[0], DOMAIN.game.fewest_actions(levels, state)


@pytest.mark.parametrize(
    "case", [c for c in load_trace_cases("mazes") if "goal" in c], ids=lambda c: c["name"]
)
def test_fixed_mazes_match_published_layouts(case):
    [entry] = DOMAIN.suite(case["name"])
    levels = entry.sample(create_keys(4))
    np.testing.assert_array_equal(levels.cells[0], parse_cells(case["rows"], case["goal"]))
    assert levels.start[0].numpy().tolist() == case["start"]
    assert levels.max_steps[0] == case["max_steps"]
    length, actions = compute_path_statistics(levels.pad_grid(15, 15))
    assert length == case["shortest_path"]
    assert actions.numpy().tolist() == case["min_actions_by_start_dir"]


def test_metrics_match_worked_examples():
    texts = [">#G\n...", ">#G\n.#.", ">.G\n..."]
    levels = nests.concat([create_level_batch(text) for text in texts])
    expected = {
        "DistanceToGoal": [2, 2, 2],
        "NumBlocks": [1, 2, 0],
        "DeliberatePlacement": [-1, -1, -1],
        "GoalX": [3, 3, 3],
        "GoalY": [1, 1, 1],
        "IsPassable": [1, 0, 1],
        "ShortestPathLength": [4, 7, 2],
        "ShortestPassablePathLength": [4, 0, 2],
        "SolvedPathLength": [4, 0, 0],
        "SolvablePathLength": [4, np.nan, 2],
        "Variety": [1, 1.5, 1.5],
    }
    actual = convert_to_numpy(DOMAIN.metrics(levels, [True, False, False]))
    assert set(DOMAIN.watched_metrics) <= set(actual)
    assert actual.pop("ReshuffledPathLength")[2] == 2  # It has no wall to move.
    np.testing.assert_equal(actual, expected)


def test_reshuffle_moves_only_walls_to_uniform_positions():
    original_cells, reshuffled_cells = (
        LEVELS.cells.numpy(),
        metrics.reshuffle_walls(LEVELS).cells.numpy(),
    )
    np.testing.assert_array_equal(
        *(np.sum(cells == WALL, (1, 2)) for cells in (original_cells, reshuffled_cells))
    )
    np.testing.assert_array_equal(
        *(np.where(c == WALL, FLOOR, c) for c in (original_cells, reshuffled_cells))
    )
    x, y = LEVELS.start.numpy().T
    assert np.all(reshuffled_cells[np.arange(len(reshuffled_cells)), y, x] == FLOOR)

    # Barriers that force a detour of 10 cells. One extra wall makes the levels distinct.
    barriers = np.tile(
        create_level_batch(">" + "." * 10 + "G" + ("\n" + "." * 12) * 5).cells, (90, 1, 1)
    )
    for cells, columns in zip(barriers, itertools.product(range(2, 12), range(2, 11)), strict=True):
        cells[1:6, columns[0]] = cells[3, columns[1]] = WALL
    barrier_levels = create_level_batch(">" + "." * 10 + "G", 90)._replace(
        cells=tf.constant(barriers)
    )
    level_metrics = convert_to_numpy(DOMAIN.metrics(barrier_levels, [False] * 90))
    assert level_metrics["SolvablePathLength"].min() == 21
    assert 11 < np.nanmean(level_metrics["ReshuffledPathLength"]) < 14


def test_levels_are_equal_only_if_all_fields_match():
    other_levels = nests.concat([create_level_batch(text) for text in (">.G", "<.G", ">#G", ".>G")])
    assert DOMAIN.equal(create_level_batch(">.G", 4), other_levels).numpy().tolist() == [
        True,
        False,
        False,
        False,
    ]
