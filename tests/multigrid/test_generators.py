"""Each generator's documented properties, over 1,000 samples."""

import re

import numpy as np
import pytest
from scipy import ndimage, stats

import multigrid
from multigrid.codes import ANY_DIRECTION, FLOOR, LAVA, WALL
from multigrid.suites import catalog
from tests.helpers.mazes import convert_to_numpy, create_keys, get_goal_positions, load_trace_cases

SAMPLE_COUNT = 1000
DOMAIN = multigrid.maze("Adversarial")
SCATTERED_ENV_NAMES = [
    name for name, env in catalog.HELD_OUT_ENVS.items() if env.generator == "scattered"
]


def sample_env_levels(name, count=SAMPLE_COUNT):
    [entry] = DOMAIN.suite(name)
    return validate_levels(entry.sample(create_keys(count)))


def validate_levels(levels):
    """Asserts a border, one goal and a start on floor, and returns the levels as arrays."""
    levels = convert_to_numpy(levels)
    assert (levels.cells[:, [0, -1]] == WALL).all() and (levels.cells[:, :, [0, -1]] == WALL).all()
    assert len(get_goal_positions(levels)) == len(levels.cells)
    assert (gather_cells(levels.cells, levels.start) == FLOOR).all()
    return levels


def gather_cells(grids, positions):
    return grids[range(len(grids)), positions[:, 1], positions[:, 0]]


def count_interior_cells(levels, cell):
    return (levels.cells[:, 1:-1, 1:-1] == cell).sum(axis=(1, 2))


def is_solvable(levels):
    regions = np.stack([ndimage.label(cells != WALL)[0] for cells in levels.cells])
    return gather_cells(regions, levels.start) == gather_cells(regions, get_goal_positions(levels))


def assert_uniform(values, expected):
    unique_values, counts = np.unique(values, axis=0, return_counts=True)
    assert unique_values.tolist() == sorted(expected)
    assert stats.chisquare(counts).pvalue > 1e-4


def assert_one_uniform_gap(segment):
    """Asserts that each row of the wall `segment` [B, length] has one uniformly placed gap."""
    assert ((segment != WALL).sum(axis=1) == 1).all()
    assert_uniform((segment != WALL).argmax(axis=1), range(segment.shape[1]))


def test_random_level_walls_are_distinct_and_uniform():
    levels = validate_levels(DOMAIN.sample_levels(create_keys(SAMPLE_COUNT)))
    assert set(count_interior_cells(levels, WALL)) == {50}
    assert abs((levels.cells[:, 1:-1, 1:-1] == WALL).mean(axis=0) - 50 / 169).max() < 0.06
    assert_uniform(levels.direction, range(4))
    for coordinate in (*levels.start.T, *get_goal_positions(levels).T):
        assert_uniform(coordinate, range(1, 14))
    assert 0.8 < is_solvable(levels).mean() < 1


def test_walls_sampled_with_replacement_have_expected_count():
    domain = multigrid.maze("Adversarial", random_walls=60, distinct_walls=False)
    walls = count_interior_cells(
        validate_levels(domain.sample_levels(create_keys(SAMPLE_COUNT))), WALL
    )
    assert walls.mean() == pytest.approx(167 * (1 - (168 / 169) ** 60), abs=0.3)


def test_tune_random_levels_are_solvable_and_independent_of_batch():
    sampler = DOMAIN.suite("tune")[-1].sample
    levels = validate_levels(sampler(create_keys(SAMPLE_COUNT)))
    assert is_solvable(levels).all() and set(count_interior_cells(levels, WALL)) == {50}
    np.testing.assert_array_equal(sampler(create_keys(40)).cells, levels.cells[:40])


@pytest.mark.parametrize("name", SCATTERED_ENV_NAMES)
def test_cluttered_env_contents_match_name(name):
    levels = sample_env_levels(name)
    size = 6 if re.search("^Mini|6x6", name) else 10 if "Medium" in name else 15
    walls = int(match[1]) if (match := re.search(r"Cluttered(\d+)", name)) else 0
    lava = {6: 4, 10: 15, 15: 25}[size] if "Lava" in name else 0
    assert levels.cells.shape[1:] == (size, size)
    assert (set(count_interior_cells(levels, WALL)), set(count_interior_cells(levels, LAVA))) == (
        {walls},
        {lava},
    )
    assert set(levels.max_steps) == {2 * size**2 if "Empty" in name else 250}
    assert set(levels.direction) == {ANY_DIRECTION}


def test_two_rooms_has_two_uniform_gaps():
    levels = sample_env_levels("TwoRooms-Minigrid")
    assert_one_uniform_gap(levels.cells[:, 1:7, 7])
    assert_one_uniform_gap(levels.cells[:, 8:14, 7])
    assert set(count_interior_cells(levels, WALL)) == {11}
    assert 7 in levels.start[:, 0] and 7 in get_goal_positions(levels)[:, 0]


def test_social_rl_four_rooms_drops_gap_in_first_column():
    levels = sample_env_levels("FourRooms-Minigrid")
    for segment in (levels.cells[:, 1:7, 7], levels.cells[:, 8:14, 7], levels.cells[:, 7, 8:14]):
        assert_one_uniform_gap(segment)
    assert_uniform((levels.cells[:, 7, 1:7] != WALL).argmax(axis=1), range(6))
    assert (levels.cells[:, 7, 1] == WALL).all() and set(count_interior_cells(levels, WALL)) == {
        21,
        22,
    }
    assert is_solvable(levels).all()


def test_four_rooms_has_four_uniform_gaps():
    levels = sample_env_levels("FourRooms")
    for line in (levels.cells[:, 9], levels.cells[:, :, 9]):
        assert_one_uniform_gap(line[:, 1:9])
        assert_one_uniform_gap(line[:, 10:18])
    assert set(count_interior_cells(levels, WALL)) == {29} and is_solvable(levels).all()


def test_mini_two_rooms_has_one_uniform_gap():
    levels = sample_env_levels("MiniTwoRooms-Minigrid")
    assert_one_uniform_gap(levels.cells[:, 1:3, 3])
    assert set(count_interior_cells(levels, WALL)) == {3} and is_solvable(levels).all()


def test_mini_four_rooms_has_three_optional_gaps():
    levels = sample_env_levels("MiniFourRooms-Minigrid")
    assert_one_uniform_gap(levels.cells[:, 1:3, 3])
    gaps = levels.cells[:, [4, 3, 3], [3, 2, 4]] != WALL
    assert_uniform(gaps @ [1, 2, 4], range(8))
    np.testing.assert_array_equal(count_interior_cells(levels, WALL), 6 - gaps.sum(axis=1))
    assert not is_solvable(levels).all()


def test_crossing_has_five_lines_with_one_gap_each():
    levels = sample_env_levels("SimpleCrossing")
    lines = np.hstack([levels.cells[:, 2:9:2], levels.cells[:, :, 2:9:2].swapaxes(1, 2)])
    gaps = (lines != WALL).sum(axis=2)
    assert ((gaps == 1).sum(axis=1) == 5).all()
    assert len(np.unique(gaps == 1, axis=0)) == 56  # Every choice of 5 lines from 8.
    assert set(count_interior_cells(levels, WALL)) == {34, 36} and is_solvable(levels).all()
    assert (levels.start == 1).all() and (get_goal_positions(levels) == 9).all()


@pytest.mark.parametrize(
    "case", [c for c in load_trace_cases("mazes") if "goal_choices" in c], ids=lambda c: c["name"]
)
def test_corridors_match_published_layouts(case):
    levels = sample_env_levels(case["name"])
    walls = [[symbol == "#" for symbol in row] for row in case["rows"]]
    assert ((levels.cells == WALL) == walls).all() and (levels.start == case["start"]).all()
    assert_uniform(get_goal_positions(levels), case["goal_choices"])
    assert set(levels.max_steps) == {case["max_steps"]}


@pytest.mark.parametrize(
    ("size", "walls"), [("Small", 32), ("Medium", 162), ("Large", 1152), ("XL", 4802)]
)
def test_perfect_mazes_are_trees_between_two_corners(size, walls):
    levels = sample_env_levels(f"PerfectMaze{size}")
    assert set(count_interior_cells(levels, WALL)) == {walls}
    assert (levels.cells[:, 1::2, 1::2] != WALL).all() and (levels.cells[:, ::2, ::2] == WALL).all()
    assert {ndimage.label(cells != WALL)[1] for cells in levels.cells} == {1}
    assert len({cells.tobytes() for cells in levels.cells}) == SAMPLE_COUNT
    last_index = levels.cells.shape[1] - 2
    corners = [[1, 1], [1, last_index], [last_index, 1], [last_index, last_index]]
    pairs = [start + goal for start in corners for goal in corners if start != goal]
    assert_uniform(np.hstack([levels.start, get_goal_positions(levels)]), pairs)


def test_random_wall_count_is_uniform_over_range():
    domain = multigrid.maze("Adversarial", random_walls=24, min_random_walls=20)
    cells = domain.sample_levels(create_keys(SAMPLE_COUNT)).cells.numpy()
    counts, frequencies = np.unique(
        np.sum(cells[:, 1:-1, 1:-1] == WALL, (1, 2)), return_counts=True
    )
    assert counts.tolist() == [20, 21, 22, 23, 24]
    assert stats.chisquare(frequencies).pvalue > 0.001
