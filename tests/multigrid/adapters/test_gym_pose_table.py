"""The single Gymnasium env's lookup table and episode prefetching."""

import copy

import gymnasium
import numpy as np
import pytest

from multigrid import Level, MazeGame, MultiGridEnv
from multigrid.adapters import gym_pose_table
from tests.helpers.mazes import create_level_batch, run_game, sample_cluttered_levels
from uedcore import nests
from uedcore.errors import UserError


@pytest.mark.parametrize(
    ("height", "width", "view_size", "episode_count"),
    [(6, 6, 5, 80), (5, 9, 3, 12), (101, 101, 5, 10), (11, 8, 51, 10)],
)
def test_lookups_match_game_across_pages(height, width, view_size, episode_count, monkeypatch):
    monkeypatch.setattr(gym_pose_table, "_MAX_PAGES", 2)
    generator = np.random.default_rng(0)
    pool = sample_cluttered_levels(generator, 50, height, width)
    rules = {"max_steps": 40, "view_size": view_size, "see_through_walls": view_size > 5}
    env = MultiGridEnv(lambda keys: nests.take(pool, keys % 50), **rules)
    actions = generator.choice([0, 1, 2, 2, 2, 2, 3, 6], (40, episode_count))
    levels, histories = [], []
    for row in range(episode_count):
        observation, _ = env.reset(seed=None if row else 0)
        levels.append(nests.repeat(env.level, 1))
        histories.append([])
        for action in actions[:, row]:
            next_observation, *outcome, info = env.step(action)
            histories[-1].append((observation, [*outcome, info["is_success"]]))
            observation = next_observation
            if any(outcome[1:]):
                break
        assert len(env._table._pages) <= 2

    observations, steps = run_game(MazeGame(**rules), nests.concat(levels), actions)
    for row, history in enumerate(histories):
        for t, (observation, outcome) in enumerate(history):
            np.testing.assert_equal(observation, {k: x[t, row] for k, x in observations.items()})
            assert outcome == pytest.approx([value[t, row].item() for value in steps[1:]])


def test_modifying_observation_does_not_modify_table():
    env = MultiGridEnv(Level.from_text(">.G"))
    observation, _ = env.reset()
    expected = copy.deepcopy(observation)
    for _ in range(2):
        for value in observation.values():
            value += 1
        observation = env.step(6)[0]
        np.testing.assert_equal(observation, expected)


def test_seed_determines_later_levels_regardless_of_history():
    env = gymnasium.make("MultiGrid-Cluttered50-Minigrid-v0", render_mode="ansi")

    def render_initial_states(seed):
        return [env.reset(seed=None if i else seed) and env.render() for i in range(20)]

    first_states = render_initial_states(0)
    assert (
        len({*first_states, *render_initial_states(1)}) == 40
        and render_initial_states(0) == first_states
    )


def test_fixed_level_is_tabulated_once_and_samples_direction():
    env = MultiGridEnv(Level.from_text("S.G"))
    env.reset(seed=0)
    table = env._table
    assert {env.reset()[0]["direction"].item() for _ in range(40)} == {0, 1, 2, 3}
    assert env._table is table


def test_new_level_discards_prefetched_episodes():
    env = MultiGridEnv(Level.from_text(">.G"), render_mode="ansi")
    for options in (None, None, {"level": Level.from_text("G<")}, None):
        env.reset(options=options)
    assert env.render() == "####\n#G<#\n####\n"


def test_deep_copy_steps_independently():
    env = MultiGridEnv(Level.from_text(">.G"))
    env.reset()
    env.step(2)
    assert copy.deepcopy(env).step(2)[2] and not env.step(0)[2]


def test_invalid_levels_are_rejected():
    level = Level.from_text(">.G")
    with pytest.raises(UserError, match="border of walls"):
        MultiGridEnv(level._replace(cells=level.cells[:, :-1])).reset()
    with pytest.raises(UserError, match="2 levels for 1 keys"):
        MultiGridEnv(lambda keys: create_level_batch(">.G", 2)).reset()
