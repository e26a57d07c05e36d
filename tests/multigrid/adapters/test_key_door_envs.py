"""The key-door maze in the Gymnasium and TF-Agents envs."""

import copy

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from multigrid import Level, MazeGame, MazeTFEnvironment, MultiGridEnv, MultiGridVectorEnv
from tests.helpers import key_door as reference
from tests.helpers.key_door import FORWARD, LEFT, RIGHT, TOGGLE
from tests.helpers.mazes import create_level_batch
from uedcore.errors import UserError

CORRIDOR = ">KDG"


def test_single_and_vector_envs_agree():
    name, env_count = "MultiGrid-MiniKeyAdversarial-v0", 8
    sync_envs, envs = (
        gymnasium.make_vec(name, env_count, mode) for mode in ("sync", "vector_entry_point")
    )
    seeds = list(range(env_count))
    np.testing.assert_equal(envs.reset(seed=seeds)[0], sync_envs.reset(seed=seeds)[0])
    open_door_count = 0
    choices = [LEFT, RIGHT, FORWARD, FORWARD, TOGGLE]
    for actions in np.random.default_rng(0).choice(choices, (1000, env_count)):
        (observation, *outcome, _), expected = envs.step(actions), sync_envs.step(actions)
        np.testing.assert_equal(observation, expected[0])
        np.testing.assert_allclose(outcome, expected[1:4], atol=1e-6)
        open_door_count += (observation["image"] == (reference.DOOR, 4, 0)).all(-1).sum()
    assert open_door_count > 0 and observation in envs.observation_space


@pytest.mark.parametrize("name", ["KeySpiral", "KeyPerfectMazeLarge"])
def test_optimal_actions_solve_named_env(name):
    env = gymnasium.make(f"MultiGrid-{name}-v0")
    observation, _ = env.reset(seed=0)
    level = env.unwrapped.level
    start = reference.ReferenceState(*level.start.numpy(), observation["direction"].item())
    action_count, actions = reference.search_actions(level.cells.numpy().tolist(), start)
    *_, (observation, reward, terminated, _, _) = map(env.step, actions)
    assert terminated and observation["has_key"] == 1
    assert reward == pytest.approx(1 - 0.9 * action_count / int(level.max_steps))


def test_text_rendering_and_copy_keep_key_phase():
    env = MultiGridEnv(Level.from_text(CORRIDOR), render_mode="ansi")
    env.reset()
    rows = [env.step(action) and env.render().split()[1] for action in (FORWARD, TOGGLE, FORWARD)]
    assert rows == ["#.>DG#", "#.>.G#", "#..>G#"]
    assert copy.deepcopy(env).step(FORWARD)[0]["has_key"] == 1
    assert env.reset()[0]["has_key"] == 0


def test_key_door_adds_has_key_to_plain_env():
    env = gymnasium.make("MultiGrid-MiniMaze-v0", key_door=True)
    check_env(env.unwrapped, skip_render_check=True)
    assert env.reset()[0]["has_key"] == 0


@pytest.mark.parametrize("env_type", [MultiGridEnv, MultiGridVectorEnv])
def test_plain_env_rejects_key_levels(env_type):
    level = Level.from_text(CORRIDOR)
    with pytest.raises(UserError, match="key_door=True"):
        env_type(Level.from_text(">..G")).reset(options={"level": level})
    with pytest.raises(UserError, match="key_door=True"):
        env_type(lambda keys: create_level_batch(CORRIDOR, len(keys))).reset()


def test_builder_env_ends_with_goal_door_and_key():
    env = gymnasium.make("MultiGrid-MiniKeyAdversarialBuilder-v0")
    env.reset(seed=0)
    *_, (observation, _, terminated, _, info) = map(env.step, [0, *[5] * 8, 4, 3, 2])
    assert terminated and observation in env.observation_space
    assert info["level"].split()[1][2:] == ".KDG#"


def test_tf_env_restarts_without_key():
    env = MazeTFEnvironment(MazeGame(key_door=True), lambda _: create_level_batch(CORRIDOR))
    time_steps = [env.step([action]) for action in (FORWARD, TOGGLE, FORWARD, FORWARD, LEFT)]
    assert [int(step.observation["has_key"][0, 0]) for step in time_steps] == [1, 1, 1, 1, 0]
    assert float(time_steps[3].reward[0]) == pytest.approx(1 - 0.9 * 4 / 250)
