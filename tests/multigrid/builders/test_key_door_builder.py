"""The builder of the key-door maze."""

import numpy as np
import pytest
import tensorflow as tf

import multigrid
from multigrid.codes import DOOR, GOAL, KEY
from tests.helpers.mazes import compile_function, create_keys, run_builder
from uedcore import rng
from uedcore.errors import UserError

# The 5x5 interior after MOVES. The top right cell is enclosed.
#   S . . # .
#   . . . # #
#   # # D # .
#   . . . G .
#   . . . . .
START, WALLS, GOAL_INDEX, DOOR_INDEX = 0, [3, 8, 9, 10, 11, 13], 18, 12
MOVES = [START, *WALLS, GOAL_INDEX, DOOR_INDEX]
DOMAIN = multigrid.maze("MiniKeyAdversarial", n_clutter=len(WALLS), walls_per_move=1)
BUILDER = DOMAIN.builder


def list_allowed_cells(moves, builder=BUILDER):
    allowed = builder.action_mask(builder.observe(run_builder(builder, moves))).allowed
    return set(np.flatnonzero(allowed[0]))


def list_plane_cells(moves, plane_index):
    image = BUILDER.features(BUILDER.observe(run_builder(BUILDER, moves))).image
    assert image.shape == (1, 5, 5, 8)
    return set(np.flatnonzero(image[0, ..., plane_index]))


def test_default_moves():
    builder = multigrid.maze("KeyAdversarial").builder
    assert builder.move_types == ["start", *["walls"] * 4, "goal", "door", "key"]
    assert builder.action_spec.shape == (15,)


def test_moves_determine_level():
    [text] = DOMAIN.to_text(BUILDER.levels(run_builder(BUILDER, [*MOVES, 6])))
    rows = [row[1:-1] for row in text.split()[1:-1]]
    assert [rows[0][1:], *rows[1:]] == ["..#.", ".K.##", "##D#.", "...G.", "....."]


def test_masks_allow_only_reachable_empty_cells():
    reachable = set(range(25)) - {START, *WALLS, 4}
    assert list_allowed_cells(MOVES[:-2]) == reachable
    assert list_allowed_cells(MOVES[:-1]) == reachable - {GOAL_INDEX}
    assert list_allowed_cells(MOVES) == {1, 2, 5, 6, 7}


def test_key_mask_excludes_cells_behind_goal():
    assert list_allowed_cells([START, *WALLS, 12, 24]) == {1, 2, 5, 6, 7}


def test_key_mask_falls_back_to_empty_cells():
    assert list_allowed_cells([START, *WALLS, 1, 5]) == set(range(25)) - {START, *WALLS, 1, 5}


def test_planes_show_door_and_shortest_paths():
    path = {0, 1, 2, 5, 6, 7, 12, 17, 18}
    assert [list_plane_cells(MOVES[:n], 7) for n in (-2, -1, None)] == [set(), path, path]
    assert [list_plane_cells(MOVES[:n], 6) for n in (-1, None)] == [set(), {DOOR_INDEX}]
    assert GOAL_INDEX in list_plane_cells(MOVES[:-1], 3)
    assert list_plane_cells(MOVES, 3) == {0, 1, 2, 5, 6, 7}


def test_unreachable_goal_has_no_path():
    assert list_plane_cells([START, *WALLS, 4], 7) == set()


@pytest.mark.parametrize(
    "settings",
    [
        {"size": 19},
        {"n_clutter": 21},
        {"mask_moves": False, "encoding": "codes"},
        {"initial_walls": 5, "goal_noise": 0.5},
    ],
    ids=str,
)
def test_unmasked_actions_give_one_of_each_object(settings):
    builder = multigrid.maze("MiniKeyAdversarial", **settings).builder
    keys = create_keys(200)
    step, state = compile_function(builder.step), builder.start(keys)
    for move_index in range(builder.num_moves):
        move_keys = rng.fold(keys, move_index)
        action = rng.integers(rng.fold(move_keys, "action"), 25, builder.action_spec.shape)
        state = step(state, action, move_keys)
    levels = builder.levels(state)
    for code in (GOAL, DOOR, KEY):
        assert (tf.math.count_nonzero(levels.cells == code, (1, 2)).numpy() == 1).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"order": "walls_goal_start"}, "key-door env supports only maze.order='start_walls_goal'"),
        ({"order": "original"}, "key-door env supports only"),
        ({"n_clutter": 22}, "the door and the key"),
    ],
)
def test_unsupported_settings_are_rejected(settings, message):
    with pytest.raises(UserError, match=message):
        multigrid.maze("MiniKeyAdversarial", **settings)
