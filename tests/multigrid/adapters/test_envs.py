"""The Gymnasium and TF-Agents environments."""

import gymnasium
import numpy as np
import pytest
import tensorflow as tf
from gymnasium.utils.env_checker import check_env
from tf_agents.drivers import dynamic_step_driver
from tf_agents.metrics import tf_metrics
from tf_agents.policies import fixed_policy
from tf_agents.trajectories import StepType

import multigrid
from multigrid import Level, MazeGame, MazeTFEnvironment, MultiGridEnv
from tests.helpers.mazes import (
    compile_function,
    create_level_batch,
    load_trace_cases,
    run_game,
    sample_cluttered_levels,
)
from uedcore import nests
from uedcore.errors import UserError

ENV_IDS = [env_id for env_id in gymnasium.registry if env_id.startswith("MultiGrid-")]


@pytest.mark.slow
@pytest.mark.filterwarnings("error:::gymnasium")
@pytest.mark.parametrize("env_id", ENV_IDS)
def test_registered_env_passes_gymnasium_checks(env_id):
    env = gymnasium.make(f"multigrid:{env_id}")
    check_env(env.unwrapped)
    assert env.reset(seed=0)[0] in env.observation_space


def test_gymnasium_env_matches_batched_game():
    generator = np.random.default_rng(0)
    levels, actions = (
        sample_cluttered_levels(generator, 20, 6, 6),
        generator.integers(3, size=(30, 20)),
    )
    observations, steps = run_game(MazeGame(max_steps=30, see_through_walls=False), levels, actions)
    env = MultiGridEnv(Level.from_text(">G"), max_steps=30, see_through_walls=False)
    outcomes = set()
    for row in range(20):
        observation, _ = env.reset(options={"level": nests.take(levels, row)})
        for t, action in enumerate(actions[:, row]):
            np.testing.assert_equal(observation, {k: x[t, row] for k, x in observations.items()})
            observation, reward, terminated, truncated, info = env.step(action)
            assert reward == pytest.approx(steps.reward[t, row])
            assert (terminated, truncated) == (steps.terminated[t, row], steps.truncated[t, row])
            if terminated or truncated:
                outcomes.add((terminated, info["is_success"]))
                break
    assert outcomes == {(True, True), (True, False), (False, False)}


def test_default_step_limit_is_two_steps_per_cell():
    env = MultiGridEnv(Level.from_text("<.G"))
    env.reset()
    assert [env.step(2)[3] for _ in range(30)] == [False] * 29 + [True]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_named_env_rules_can_be_overridden():
    def has_hidden_cells(**overrides):
        env = gymnasium.make("MultiGrid-Cluttered50-Minigrid-v0", **overrides)
        return any((env.reset(seed=seed)[0]["image"][..., 0] == 0).any() for seed in range(5))

    assert has_hidden_cells() and not has_hidden_cells(see_through_walls=True)


def test_render_shows_current_pose():
    text_env, image_env = (
        MultiGridEnv(Level.from_text(">.G"), render_mode=mode) for mode in ("ansi", "rgb_array")
    )
    for env in (text_env, image_env):
        env.reset()
        env.step(2)
        env.step(1)
    assert text_env.render() == "#####\n#.vG#\n#####\n"
    red, green, _ = image_env.render()[48, 80]
    assert image_env.render().shape == (96, 160, 3) and red == 255 and green < 100


@pytest.mark.parametrize(
    ("name", "action_count"), [("MiniMaze", 7), ("MiniAdversarialBuilder", 16)]
)
def test_action_outside_action_space_is_rejected(name, action_count):
    env = gymnasium.make(f"MultiGrid-{name}-v0").unwrapped
    env.reset()
    for action in (-1, action_count, 1.0, "left", [1], None):
        with pytest.raises(UserError, match=f"integer from 0 to {action_count - 1}"):
            env.step(action)
    assert env.step(tf.constant(action_count - 1))[1:4] == (0, False, False)


def test_invalid_arguments_are_rejected():
    with pytest.raises(UserError, match="single Level"):
        MultiGridEnv(">.G")
    with pytest.raises(UserError, match="view_size must be odd"):
        MultiGridEnv(Level.from_text(">.G"), view_size=4)
    with pytest.raises(UserError, match="no option 'levels'"):
        MultiGridEnv(Level.from_text(">.G")).reset(options={"levels": None})


@pytest.mark.parametrize("name", ["Mini", "MiniGoalLast", "MiniReparameterized"])
def test_builder_env_matches_social_rl_trace(name):
    case = next(
        c
        for c in load_trace_cases("builder_episodes")
        if c["env_name"] == f"MultiGrid-{name}Adversarial-v0"
    )
    env = gymnasium.make(f"MultiGrid-{name}AdversarialBuilder-v0", render_mode="ansi")
    env.reset(seed=0)
    assert env.render() == "######\n" + "#....#\n" * 4 + "######\n"
    steps = [env.step(action) for action in case["actions"]]
    assert [step[2] for step in steps] == [False] * (len(steps) - 1) + [True]
    observation, *_, info = steps[-1]
    digits = "".join(f"{cell:x}" for cell in observation["image"][..., 0].flat)
    assert digits == case["snapshots"][-1]["image"]
    assert Level.from_text(info["level"]).start.numpy().tolist() == case["start"]


def create_goal_and_timeout_env():
    """Creates an env in which moving forward solves row 0, and truncates row 1 after 3 steps."""
    levels = nests.concat([create_level_batch(">.G"), create_level_batch("<.G")])
    return MazeTFEnvironment(MazeGame(max_steps=3), lambda keys: levels, batch_size=2)


def test_tf_environment_restarts_each_row_after_last_step():
    env = create_goal_and_timeout_env()
    step = compile_function(env.step)
    steps = [env.reset()] + [step(tf.constant([2, 2])) for _ in range(4)]
    first, mid, last = StepType.FIRST, StepType.MID, StepType.LAST
    step_types, rewards, discounts = (
        np.stack([step[i] for step in steps], axis=1) for i in range(3)
    )
    assert step_types.tolist() == [[first, mid, last, first, mid], [first, mid, mid, last, first]]
    assert discounts.tolist() == [[1, 1, 0, 1, 1], [1] * 5]
    np.testing.assert_allclose(rewards, [[0, 0, 0.4, 0, 0], [0] * 5], atol=1e-6)
    np.testing.assert_array_equal(env.current_time_step().step_type, [mid, first])
    assert tf.int32 not in {
        v.dtype for v in step.get_concrete_function(tf.constant([2, 2])).variables
    }


def test_tf_agents_driver_and_metrics_accept_tf_environment():
    env = create_goal_and_timeout_env()
    policy = fixed_policy.FixedPolicy(2, env.time_step_spec(), env.action_spec())
    metrics = [
        tf_metrics.NumberOfEpisodes(),
        tf_metrics.AverageReturnMetric(batch_size=2),
        tf_metrics.AverageEpisodeLengthMetric(batch_size=2),
    ]
    dynamic_step_driver.DynamicStepDriver(env, policy, metrics, num_steps=16).run()
    # Four episodes of 2 steps with return 0.4, and three of 3 steps with return 0.
    assert [float(metric.result()) for metric in metrics] == pytest.approx([7, 1.6 / 7, 17 / 7])


def test_tf_environment_seed_determines_levels():
    domain = multigrid.maze("MiniAdversarial", max_steps=1)

    def collect_first_observations(seed):
        env = MazeTFEnvironment(domain.game, domain.sample_levels, batch_size=8, seed=seed)
        steps = [
            env.current_time_step(),
            env.step(tf.zeros(8, tf.int32)),
            env.step(tf.zeros(8, tf.int32)),
        ]
        return [step.observation["image"].numpy().tobytes() for step in steps[::2]]

    observations = collect_first_observations(0)
    assert (
        observations == collect_first_observations(0)
        and len({*observations, *collect_first_observations(1)}) == 4
    )
