"""Training on a Gymnasium env through a vector env."""

import functools

import gymnasium
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces

import paired
from examples.windy_cartpole import WindyCartPole
from paired.core.iteration import IterationContext
from paired.runs.metrics_file import read_metrics
from paired.runs.run_directory import list_user_modules
from paired.settings.agent_settings import Role
from paired.settings.run_settings import Settings
from tests.helpers import trainers
from tests.helpers.custom_envs import (
    LEVEL_SPACE,
    Corridor,
    CountingVectorEnv,
    create_corridor_domain,
)
from tests.helpers.paths import ROOT
from uedcore import rng

SETTINGS = trainers.FEEDFORWARD | {"rollout_length": 24}
LEVEL_ROWS = tf.constant([[2, 0.25, 0], [3, 0.25, 0.25], [4, 0, 0.75], [5, 0.5, 0.5]])


def collect_rollout(**arguments):
    trainer = trainers.create_trainer(
        SETTINGS,
        domain=functools.partial(create_corridor_domain, **arguments),
        domain_randomization=True,
    )
    (agent,) = trainer.populations[Role.PROTAGONIST]
    rollout, _ = agent.collect_rollout(LEVEL_ROWS, IterationContext(0, 0))
    return tf.nest.map_structure(np.asarray, rollout)


@pytest.fixture(scope="module")
def rollout():
    return collect_rollout()


def test_each_row_uses_its_level_in_every_episode(rollout):
    trajectory = rollout.trajectory
    for row, (length, *rewards) in enumerate(LEVEL_ROWS.numpy()):
        position = episode_step = 0
        for step_index, action in enumerate(trajectory.action[row]):
            assert trajectory.observation["position"][row, step_index] == position
            position, episode_step = position + action, episode_step + 1
            terminated = position == length
            is_last = terminated or episode_step == 6
            is_bootstrapped = not terminated and (is_last or step_index == 23)
            assert trajectory.reward[row, step_index] == terminated * sum(rewards)
            assert trajectory.is_last()[row, step_index] == is_last
            assert (rollout.bootstrap[row, step_index] != 0) == is_bootstrapped
            if is_last:
                position = episode_step = 0
    assert len(np.unique(trajectory.observation["noise"])) == 4 * 24
    assert 0 < np.count_nonzero(trajectory.reward) < np.count_nonzero(trajectory.is_last())


def test_rollout_is_independent_of_vector_env_and_worker_count(rollout):
    other = collect_rollout(vector_env=CountingVectorEnv, num_workers=4)
    assert CountingVectorEnv.step_count == 24
    tf.nest.map_structure(np.testing.assert_array_equal, other, rollout)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*ERROR")  # Gymnasium logs the worker's traceback as a warning.
def test_resume_after_env_failure_gives_identical_weights(tmp_path):
    failure_file, results = tmp_path / "failure", []

    def run_training(name, failure_iteration=None, failure_mode="", **arguments):
        def record_iteration(result, iteration):
            results.append(result)
            if iteration == failure_iteration:
                failure_file.write_text(failure_mode)

        failure_file.unlink(missing_ok=True)
        domain = functools.partial(
            create_corridor_domain, failure_file=str(failure_file), **arguments
        )
        settings = SETTINGS | {"domain_randomization": True, "num_train_steps": 6}
        paired.train_eval(
            tmp_path / name, **settings, domain=domain, iteration_callback=record_iteration
        )
        return trainers.flatten_weights(*results[-1].updates)

    with pytest.raises(
        paired.TrainingError, match="A worker process of the env exited unexpectedly"
    ):
        run_training("interrupted", 2, "exit", vector_env="async")
    with pytest.raises(paired.TrainingError, match=r"KeyError: 'injected failure' \(.*custom_envs"):
        run_training("interrupted", 4, "raise", vector_env="async")
    resumed = run_training("interrupted", vector_env="async")
    assert len(results) == 6  # No iteration was lost.
    assert trainers.are_equal(resumed, run_training("uninterrupted"))
    rows = read_metrics(tmp_path / "interrupted/metrics.jsonl")
    assert [row["iteration"] for row in rows] == [0, 6]


def test_generated_replayed_and_edited_levels_are_in_level_space():
    trainer = trainers.create_trainer(
        SETTINGS, domain=create_corridor_domain, buffer_size=8, num_edits=2
    )
    iterations = trainers.run_iterations(trainer, 8)
    batches = [result.batch for iteration in iterations for result in iteration.batch_results]
    assert {batch.origin for batch in batches} == {"designed", "replayed", "edited"}
    assert len({float(level[0]) for batch in batches for level in batch.levels}) > 2


@pytest.mark.slow
def test_example_learns_and_its_actor_controls_the_gymnasium_env(tmp_path):
    settings = paired.read_gin(str(ROOT / "examples/windy_cartpole.gin"))
    paired.train_eval(tmp_path, **settings | {"num_train_steps": 25, "quiet": True})
    first, *_, last = read_metrics(tmp_path / "metrics.jsonl")
    assert first["Tune/AverageReturn"] < 40 < 70 < last["Tune/AverageReturn"]
    assert "breeze" in (tmp_path / "report.html").read_text()
    assert [score.level for score in paired.evaluate(tmp_path, episodes=4)] == ["short", "gale"]

    actor, env, step_count, ended = (
        paired.load_actor(tmp_path, greedy=True),
        WindyCartPole(),
        0,
        False,
    )
    observation, _ = env.reset(seed=0, options={"length": 0.5, "wind": 0})
    while not ended:
        observation, _, terminated, truncated, _ = env.step(actor.select_action(observation))
        step_count, ended = step_count + 1, terminated or truncated
    assert step_count > 60


def test_random_levels_are_uniform_and_round_trip_through_files(tmp_path):
    domain = create_corridor_domain("")
    levels = domain.sample_levels(rng.split(rng.key(0), 4000))
    assert np.bincount(levels[:, 0].numpy().astype(int))[2:] == pytest.approx([1000] * 4, rel=0.1)
    for index, text in enumerate(domain.to_text(levels[:9])):
        (tmp_path / f"{index}.txt").write_text(text, "utf-8-sig", newline="\r\n")
    assert trainers.are_equal(domain.load_levels(tmp_path), levels[:9])


def test_levels_at_the_bounds_lie_in_a_float64_space():
    space = spaces.Dict(a=spaces.Box(0.7, 1.1, (1,), np.float64))
    domain = paired.gym_domain(Corridor, space)
    for level in domain.builder.project_to_levels(tf.constant([[-9.0], [9.0]])).numpy():
        assert domain._convert_to_options(level) in space


def test_user_modules_include_the_env_module():
    trainer = trainers.create_trainer(SETTINGS, domain=create_corridor_domain)
    assert list_user_modules(trainer._settings) == ["tests.helpers.custom_envs"]
    assert list_user_modules(Settings()) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("length = 2", "reward is missing"),
        ("lenght = 2", "The nearest is 'length'"),
        ("length = 2.5\nreward = [0, 0]", "length must be an integer"),
        ("length = 2\nreward = 'much'", r"reward must be finite numbers of shape \(2,\)"),
        ("length = 2\nreward 1", "line 2"),
    ],
)
def test_invalid_level_file_error_names_file_and_cause(text, message, tmp_path):
    (tmp_path / "level.txt").write_text(text)
    with pytest.raises(paired.UserError, match=message) as error:
        create_corridor_domain("").load_suite(tmp_path)
    assert "level.txt" in str(error.value)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"level_space": spaces.Discrete(2)}, "must be a gymnasium.spaces.Dict"),
        ({"level_space": spaces.Dict(a=spaces.Box(0, np.inf))}, "a needs finite bounds"),
        ({"level_space": spaces.Dict(a=spaces.Text(3))}, "a is a Text space"),
        ({"level_space": spaces.Dict(a=spaces.Discrete(2**31))}, "a must lie within 8,388,607"),
        ({"vector_env": "asinc"}, "The nearest is 'async'"),
        (
            {"make_env": lambda: create_env_with_action_space(spaces.MultiDiscrete([2, 2]))},
            "The action space is",
        ),
    ],
)
def test_invalid_arguments_are_rejected(arguments, message):
    with pytest.raises(paired.UserError, match=message):
        paired.gym_domain(**{"make_env": Corridor, "level_space": LEVEL_SPACE} | arguments)


def create_env_with_action_space(space):
    return gymnasium.wrappers.TransformAction(Corridor(), sum, space)
