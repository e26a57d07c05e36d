"""The visitation memory, compared with the true positions, which it does not observe."""

import collections

import numpy as np
import pytest
import tensorflow as tf

import multigrid
from multigrid import view
from multigrid.codes import FORWARD, TURN_LEFT
from tests.helpers.mazes import (
    compile_function,
    create_level_batch,
    run_game,
    sample_cluttered_levels,
)


def compute_memory_planes(game, levels, episodes, first_step_index=0):
    """Returns planes [E, T, B, V, V, 3] for E consecutive `episodes`, each actions [T, B]."""
    memory, episode_planes = game.memory(), []
    recall, level_count = compile_function(memory.recall), len(levels.cells)
    state = tf.nest.map_structure(
        lambda s: tf.zeros([level_count, *s.shape], s.dtype), memory.state_spec
    )
    previous_action = np.zeros(level_count, np.int32)
    for actions in episodes:
        observations, _ = run_game(game, levels, actions)
        episode_planes.append([])
        for time, action in enumerate(np.int32(actions)):
            observation = {name: values[time] for name, values in observations.items()}
            planes, state = recall(
                state, observation, previous_action, np.full(level_count, time == first_step_index)
            )
            episode_planes[-1].append(planes)
            previous_action = action
    return np.array(episode_planes)


@pytest.mark.parametrize("rules", [{}, {"view_size": 3, "see_through_walls": False}])
def test_planes_match_true_visits_in_current_episode(rules):
    generator, game = np.random.default_rng(0), multigrid.MazeGame(**rules)
    levels = sample_cluttered_levels(generator, 6, 7, 9)
    episodes = generator.choice([0, 1, 2, 2, 2, 2, 5], (2, 60, 6))
    planes = compute_memory_planes(game, levels, episodes)
    for actions, actual in zip(episodes, planes, strict=True):
        observations, steps = run_game(game, levels, actions)
        positions = np.concatenate([levels.start[None], steps.state.position[:-1]])
        for row in range(6):
            directions = np.int32(observations["direction"][:, row, 0])
            view_positions = np.stack(
                view.compute_coordinates(positions[:, row], directions, game.view_size), -1
            )
            expected, last_visit_times, visit_counts = (
                np.zeros_like(actual[:, row]),
                {},
                collections.Counter(),
            )
            for time, position in enumerate(map(tuple, positions[:, row])):
                for i, j in np.ndindex(game.view_size, game.view_size):
                    if (cell := tuple(view_positions[time, i, j])) in last_visit_times:
                        scaled_elapsed_steps = np.log(time - last_visit_times[cell]) / np.log(250)
                        expected[time, i, j] = 1, np.log(visit_counts[cell]), scaled_elapsed_steps
                visit_counts[position] += last_visit_times.get(position) != time - 1
                last_visit_times[position] = time
            np.testing.assert_allclose(actual[:, row], expected, atol=1e-6)
    assert planes[..., 1].max() > 1  # At least one cell has three visits.


def test_empty_state_starts_episode_without_is_first():
    arguments = (
        multigrid.MazeGame(),
        create_level_batch(">..G"),
        [np.array([FORWARD, TURN_LEFT] * 2)[:, None]],
    )
    np.testing.assert_array_equal(
        compute_memory_planes(*arguments, first_step_index=None), compute_memory_planes(*arguments)
    )


def test_cell_is_new_only_on_first_visit():
    game = multigrid.MazeGame()
    actions = [FORWARD, FORWARD, TURN_LEFT, TURN_LEFT, FORWARD, FORWARD]
    planes = compute_memory_planes(game, create_level_batch(">.#G"), [np.array(actions)[:, None]])
    assert game.memory().is_new(planes)[0, :, 0].tolist() == [True, True, *[False] * 4]
