"""Episodes recorded from social_rl replay exactly."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

import multigrid
from multigrid.game import MazeGame
from multigrid.level import Level
from multigrid.settings import ADVERSARIAL_ENVS
from tests.helpers.mazes import (
    compile_function,
    convert_to_numpy,
    create_keys,
    load_trace_cases,
    parse_cells,
    run_game,
)
from uedcore import nests

SOLVER_CASES, BUILDER_CASES = (
    load_trace_cases("solver_episodes"),
    load_trace_cases("builder_episodes"),
)
SOCIAL_RL_ENVS = [name for name, env in ADVERSARIAL_ENVS.items() if not env.key_door]
RULES = sorted({(case["view_size"], case["see_through_walls"]) for case in SOLVER_CASES})


def decode_image(digits, agent_direction=0):
    channels = {"2": (2, 5, 0), "8": (8, 1, 0), "a": (10, 0, agent_direction)}
    image_size = int(len(digits) ** 0.5)
    return np.reshape(
        [channels.get(d, (int(d, 16), 0, 0)) for d in digits], (image_size, image_size, 3)
    )


def create_level(case):
    fields = parse_cells(case["rows"], case["goal"]), case["start"], case["start_dir"]
    return Level(*map(tf.constant, (*fields, case["max_steps"])))


def test_all_recorded_cases_are_present():
    assert (len(SOLVER_CASES), len(BUILDER_CASES)) == (68, 42)
    assert {case["env_name"] for case in BUILDER_CASES} == {
        f"MultiGrid-{n}-v0" for n in SOCIAL_RL_ENVS
    }


@pytest.mark.parametrize(("view_size", "see_through_walls"), RULES)
def test_solver_episodes_match_traces(view_size, see_through_walls):
    rules = (view_size, see_through_walls)
    group = [
        case for case in SOLVER_CASES if (case["view_size"], case["see_through_walls"]) == rules
    ]
    levels = nests.concat([nests.repeat(create_level(case).pad_grid(25, 25), 1) for case in group])
    actions = list(itertools.zip_longest(*(case["actions"] for case in group), fillvalue=0))
    game = MazeGame(view_size=view_size, see_through_walls=see_through_walls)
    observations, steps = run_game(game, levels, actions)

    for row, case in enumerate(group):
        episode = np.s_[: case["done_step"], row]
        images = [decode_image(digits) for digits in case["images"]]
        np.testing.assert_array_equal(observations["image"][episode], images, case["id"])
        assert observations["direction"][episode].ravel().tolist() == case["directions"]
        np.testing.assert_allclose(steps.reward[episode], case["rewards"], atol=1e-6)
        earlier_flags = [False] * (case["done_step"] - 1)
        timed_out = case["ending"].startswith("timeout")
        assert steps.truncated[episode].tolist() == [*earlier_flags, timed_out]
        assert steps.terminated[episode].tolist() == [*earlier_flags, not timed_out]
        assert steps.solved[episode].tolist() == [*earlier_flags, case["ending"].startswith("goal")]


@pytest.mark.parametrize("name", SOCIAL_RL_ENVS)
def test_builder_episodes_match_traces(name):
    group = [case for case in BUILDER_CASES if case["env_name"] == f"MultiGrid-{name}-v0"]
    order = None if "GoalLast" in name or "Reparameterized" in name else "goal_start_walls"
    domain = multigrid.maze(
        name, order=order, walls_per_move=1, mask_moves=False, encoding="codes", goal_noise=0
    )
    builder, keys = domain.builder, create_keys(len(group))

    @compile_function
    def apply_move(state, action):
        state = builder.step(state, action, keys)
        return state, builder.observe(state)

    state = builder.start(keys)._replace(direction=tf.constant([c["start_dir"] for c in group]))
    observations = {}
    for move_count, action in enumerate(zip(*(case["actions"] for case in group), strict=True), 1):
        state, observations[move_count] = apply_move(state, tf.constant(action))
    assert len(observations) == builder.num_moves
    levels = builder.levels(state)
    metrics = convert_to_numpy(domain.metrics(levels, [True] * len(group)) | builder.metrics(state))

    for row, case in enumerate(group):
        for snapshot in case["snapshots"]:
            observation = {
                key: x[row] for key, x in convert_to_numpy(observations[snapshot["step"]]).items()
            }
            image = decode_image(snapshot["image"], case["start_dir"])
            np.testing.assert_array_equal(observation["image"], image, case["id"])
            for key in snapshot.keys() - {"step", "image"}:
                assert observation[key].tolist() == [snapshot[key]]
        np.testing.assert_array_equal(levels.cells[row], parse_cells(case["rows"], case["goal"]))
        assert levels.start[row].numpy().tolist() == case["start"]
        expected = {
            "NumBlocks": case["walls"],
            "DistanceToGoal": case["distance_to_goal"],
            "GoalX": case["goal"][0],
            "GoalY": case["goal"][1],
            "IsPassable": case["passable"],
            "ShortestPathLength": case["shortest_path_length"],
            "ShortestPassablePathLength": case["passable"] * case["shortest_path_length"],
            "DeliberatePlacement": case["deliberate_placement"],
        }
        assert {tag: metrics[tag][row] for tag in expected} == expected
