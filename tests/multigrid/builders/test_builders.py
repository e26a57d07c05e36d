"""The builders' transitions, action masks and features."""

import numpy as np
import pytest

import multigrid
from multigrid.builders.scanning import SET_FLOOR, SET_GOAL, SET_START, SET_WALL
from multigrid.codes import FLOOR, WALL
from tests.helpers.mazes import convert_to_numpy, get_goal_positions, run_builder


def create_mini_builder(**settings):
    """Creates a builder with a 4 x 4 interior and one move of three walls."""
    return multigrid.maze("MiniAdversarial", n_clutter=3, walls_per_move=3, **settings).builder


def create_scanning_builder(**settings):
    return multigrid.maze("MiniReparameterizedAdversarial", **settings).builder


def get_allowed_cells(builder, actions):
    allowed = builder.action_mask(builder.observe(run_builder(builder, actions))).allowed
    return set(np.flatnonzero(allowed))


def test_default_builder_has_six_moves():
    builder = multigrid.maze("MultiGrid-Adversarial-v0").builder
    actions = np.arange(6 * 13).reshape(6, 13).tolist()
    masks = [
        builder.action_mask(builder.observe(run_builder(builder, actions[:n]))) for n in range(6)
    ]
    assert [int(mask.draws[0]) for mask in masks] == [1, 13, 13, 13, 11, 1]
    assert (builder.num_moves, builder.action_spec.shape) == (6, (13,))
    state = run_builder(builder, actions)
    assert np.flatnonzero(state.walls).tolist() == list(range(13, 63))
    assert (state.start, state.goal, state.wasted_count) == (0, 65, 0)


def test_builder_without_walls_places_start_and_goal():
    domain = multigrid.maze("MiniAdversarial", size=4, n_clutter=0)
    state = run_builder(domain.builder, [0, 3])._replace(direction=np.int32([1]))
    assert domain.builder.num_moves == 2
    assert domain.to_text(domain.builder.levels(state)) == ["####\n#v.#\n#.G#\n####\n"]


def test_duplicate_and_occupied_wall_samples_are_wasted():
    builder = create_mini_builder(mask_moves=False)
    state = run_builder(builder, [[0, 9, 9], [0, 5, 5], [15, 9, 9]])
    assert np.flatnonzero(state.walls).tolist() == [5]
    assert builder.metrics(state)["WastedMoves"].numpy() == pytest.approx([2 / 5])


def test_mask_excludes_occupied_and_unreachable_cells():
    assert get_allowed_cells(create_mini_builder(), []) == set(range(16))
    assert get_allowed_cells(create_mini_builder(), [[0] * 3]) == set(range(1, 16))
    assert get_allowed_cells(create_mini_builder(), [[0] * 3, [2, 4, 5]]) == {1}
    assert get_allowed_cells(create_mini_builder(mask_moves=False), [[0] * 3, [2, 4, 5]]) == set(
        range(16)
    )


def test_enclosed_start_allows_goal_on_any_empty_cell():
    assert get_allowed_cells(create_mini_builder(), [[0] * 3, [1, 4, 5]]) == set(range(16)) - {
        0,
        1,
        4,
        5,
    }


def test_goal_before_start_is_allowed_on_any_empty_cell():
    assert get_allowed_cells(create_mini_builder(order="walls_goal_start"), [[2, 4, 5]]) == set(
        range(16)
    ) - {2, 4, 5}


def test_full_grid_has_allowed_action():
    builder = multigrid.maze("MiniAdversarial", size=4, n_clutter=2).builder
    assert get_allowed_cells(builder, [0, 1, 2]) == {3}
    assert get_allowed_cells(builder, [0, 1, 2, 3])


def test_start_colliding_with_goal_moves_to_random_empty_cell():
    builder = create_mini_builder(order="walls_goal_start", mask_moves=False)
    state = run_builder(builder, [[0, 1, 2], [3] * 3, [3] * 3], level_count=1000)
    assert set(state.start.numpy()) == set(range(4, 16))
    assert not builder.metrics(state)["DeliberatePlacement"].numpy().any()


def test_goal_colliding_with_start_moves_to_random_empty_cell():
    state = run_builder(
        create_mini_builder(mask_moves=False), [[3] * 3, [0, 1, 2], [3] * 3], level_count=1000
    )
    assert set(state.goal.numpy()) == set(range(4, 16))
    assert state.is_start_chosen.numpy().all()


def test_goal_noise_is_probability_of_random_goal():
    state = run_builder(
        create_mini_builder(goal_noise=0.3), [[3] * 3, [0, 1, 2], [9] * 3], level_count=4000
    )
    assert np.mean(state.goal != 9) == pytest.approx(0.3 * 11 / 12, abs=0.025)
    assert set(state.goal.numpy()) == set(range(4, 16))
    assert set(state.start.numpy()) == {3}
    assert set(state.direction.numpy()) == {0, 1, 2, 3}


def test_plane_indices_match_action_indices():
    builder = create_mini_builder()
    features = convert_to_numpy(
        builder.features(builder.observe(run_builder(builder, [[1] * 3, [2, 6, 7], [8] * 3])))
    )
    wall, start, goal, reachable, _, _ = features.image.reshape(16, 6).T
    nonzero_indices = [
        np.flatnonzero(plane).tolist() for plane in (wall, start, goal, 1 - reachable)
    ]
    assert nonzero_indices == [[2, 6, 7], [1], [8], [2, 3, 6, 7]]
    assert features.category.tolist() == [[0, 0, 0, 1]]
    assert features.vector is None


def test_planes_encode_distance_and_detour():
    builder = create_mini_builder()
    image = builder.features(
        builder.observe(run_builder(builder, [[1] * 3, [2, 6, 6]]))
    ).image.numpy()
    assert (image[0, :2, :, 4] * 8).tolist() == [[1, 0, 0, 6], [2, 1, 0, 5]]
    assert (image[0, :2, :, 5] * 4).tolist() == [[0, 0, 0, 4], [0, 0, 0, 2]]


def test_noise_input_differs_for_each_row_and_move():
    builder = create_mini_builder(encoding="codes", noise_size=7)
    states = [run_builder(builder, [[0] * 3] * move_count, level_count=2) for move_count in (0, 1)]
    noise = np.stack([builder.features(builder.observe(state)).vector for state in states])
    assert noise.shape == (2, 2, 7) and len(np.unique(noise)) == noise.size
    assert noise.min() > 0 and noise.max() < 1


def test_start_is_rendered_only_after_placement():
    builder = create_mini_builder()
    images = [builder.draw(run_builder(builder, actions)) for actions in ([], [[5] * 3])]
    assert [(image == [255, 0, 0]).all(axis=-1).any() for image in images] == [False, True]


@pytest.mark.parametrize("first_action", [SET_WALL, SET_GOAL, SET_START])
def test_missing_start_and_goal_get_distinct_cells(first_action):
    builder = create_scanning_builder()
    state = run_builder(builder, [first_action] + [SET_WALL] * 15, level_count=1000)
    levels = convert_to_numpy(builder.levels(state))
    assert (get_goal_positions(levels) != levels.start).any(axis=1).all()
    assert (levels.cells[range(1000), levels.start[:, 1], levels.start[:, 0]] == FLOOR).all()
    assert ((levels.cells[:, 1:-1, 1:-1] == WALL).sum(axis=(1, 2)) == 14).all()
    assert set(state.is_start_chosen.numpy()) == {first_action == SET_START}
    assert len(set(state.start.numpy()) | set(state.goal.numpy())) == 16


def test_scanning_builder_observes_cursor_and_move_count():
    actions = [SET_GOAL, SET_GOAL] + [SET_FLOOR] * 12
    state = run_builder(create_scanning_builder(), actions)
    planes = convert_to_numpy(
        create_scanning_builder().features(create_scanning_builder().observe(state))
    )
    assert np.flatnonzero(planes.image[..., -1]).tolist() == [14]
    assert np.flatnonzero(planes.category).tolist() == [14]
    assert (state.goal, state.wasted_count) == (1, 1)
    codes_builder = create_scanning_builder(encoding="codes", noise_size=0)
    vector = codes_builder.features(codes_builder.observe(state)).vector
    assert vector.numpy().tolist() == [[0, 0, 1, 0, 0, 0, 0, 1]]


def test_initial_walls_are_uniform_and_masked():
    builder = multigrid.maze("MiniAdversarial", n_clutter=0, initial_walls=5).builder
    assert builder.move_types == ["start", "goal"]
    state = run_builder(builder, [], level_count=200)
    walls = state.walls.numpy().reshape(200, 16)
    np.testing.assert_array_equal(walls.sum(axis=1), 5)
    np.testing.assert_allclose(walls.mean(axis=0), 5 / 16, atol=0.12)
    np.testing.assert_array_equal(builder.action_mask(builder.observe(state)).allowed, ~walls)
