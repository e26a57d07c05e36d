"""Reference data, level factories and simple rollout loops for the maze domain's tests."""

import json

import numpy as np
import tensorflow as tf

from multigrid.codes import FLOOR, GOAL, LAVA, WALL
from multigrid.level import Level
from tests.helpers.paths import DATA
from uedcore import nests, rng


def load_trace_cases(name):
    path = DATA / "traces" / f"{name}.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()]


def create_keys(key_count, seed=0):
    return rng.split(rng.key(seed), key_count)


def convert_to_numpy(nest):
    return tf.nest.map_structure(lambda leaf: leaf if leaf is None else np.asarray(leaf), nest)


def compile_function(function):
    return tf.function(function, jit_compile=True, autograph=False)


def create_level_batch(text, level_count=1):
    return nests.repeat(Level.from_text(text), level_count)


def parse_cells(rows, goal):
    symbols = np.array([list(row) for row in rows])
    cells = np.select([symbols == "#", symbols == "L"], [WALL, LAVA], FLOOR)
    cells[goal[1], goal[0]] = GOAL
    return cells


def get_goal_positions(levels):
    """Returns each level's goal as (x, y) [B, 2], and asserts that it has exactly one."""
    rows, y, x = np.nonzero(np.asarray(levels.cells) == GOAL)
    np.testing.assert_array_equal(rows, np.arange(len(levels.cells)))
    return np.stack([x, y], axis=1)


def sample_cluttered_levels(generator, level_count, height, width):
    """Samples levels with lava and a random wall density, without `multigrid.generators`."""
    density = generator.uniform(0, 0.5, (level_count, 1, 1))
    samples = generator.random((level_count, height - 2, width - 2))
    cells = np.select([samples < density, samples > 0.96], [WALL, LAVA], FLOOR)
    endpoints = np.array(
        [generator.choice(cells[0].size, 2, replace=False) for _ in range(level_count)]
    )
    np.put_along_axis(cells.reshape(level_count, -1), endpoints, [FLOOR, GOAL], axis=1)
    y, x = np.divmod(endpoints[:, 0], width - 2)
    cells = np.pad(cells, [(0, 0), (1, 1), (1, 1)], constant_values=WALL)
    fields = np.stack([x, y], 1) + 1, generator.integers(4, size=level_count), np.zeros(level_count)
    return Level(tf.constant(cells), *(tf.constant(field.astype(np.int32)) for field in fields))


def run_game(game, levels, actions):
    """Applies `actions` [T, B]. Returns the preceding observations and the steps, [T, B, ...]."""
    keys = create_keys(len(actions[0]))
    observe_and_step = compile_function(
        lambda state, action: (game.observe(levels, state), game.step(levels, state, action, keys))
    )
    state, history = game.start(levels, keys), []
    for action in np.asarray(actions, np.int32):
        observation, step = observe_and_step(state, action)
        state = step.state
        history.append((observation, step))
    return tf.nest.map_structure(lambda *leaves: np.stack(leaves), *history)


def run_builder(builder, actions, level_count=1):
    """Returns the builder state after the same `actions` in each of `level_count` rows."""
    keys = create_keys(level_count)
    state = builder.start(keys)
    for move_index, action in enumerate(actions):
        state = builder.step(state, tf.constant([action] * level_count), rng.fold(keys, move_index))
    return state
