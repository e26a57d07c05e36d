"""Complete runs: their outputs, reproducibility and resumption."""

import json
import shutil
import subprocess
import sys

import gin
import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tf_agents.drivers.dynamic_episode_driver import DynamicEpisodeDriver
from tf_agents.metrics import tf_metrics
from tf_agents.trajectories import TimeStep

import multigrid
import paired
from paired import cli
from paired.runs import resolution
from paired.runs.metrics_file import read_metrics
from paired.runs.run_directory import RunDirectory
from paired.settings.agent_settings import Role
from tests.helpers import custom_components, trainers
from uedcore import nests, rng

SETTINGS = trainers.TINY | {
    "num_train_steps": 7,
    "num_minibatches": 2,
    "rollout_length": 32,
    "log_interval": 2,
    "summary_interval": 3,
    "eval_interval": 5,
    "train_checkpoint_interval": 3,
    "policy_checkpoint_interval": 4,
    "adversary_population_size": 2,
    "debug_summaries": True,
    "summarize_grads_and_vars": True,
}


@pytest.fixture(scope="module")
def results():
    """The `run` fixture fills this with each `IterationResult`, by iteration."""
    return {}


@pytest.fixture(scope="module")
def run(tmp_path_factory, results):
    root = tmp_path_factory.mktemp("a rün")

    def record_result(result, iteration):
        results[iteration] = result

    paired.train_eval(root, **SETTINGS, iteration_callback=record_result)
    return RunDirectory(root)


def read_events(directory):
    return EventAccumulator(str(directory), {"scalars": 0}, purge_orphaned_data=False).Reload()


def test_intervals_count_iterations_and_include_the_last(run):
    assert [row["iteration"] for row in read_metrics(run.metrics_path)] == [0, 2, 4, 5, 6, 7]
    summaries = read_events(run.root / "train").Scalars("Metrics/EnvironmentSteps")
    assert [event.step for event in summaries] == [0, 3, 5, 6, 7]
    evaluations = read_events(run.root / "eval").Scalars("Tune/SolvedRate")
    assert [event.step for event in evaluations] == [0, 5, 7]
    assert sorted(path.stem for path in run.checkpoint_directory.glob("*.index")) == [
        f"ckpt-{i}" for i in (3, 6, 7)
    ]
    for role, member in [(Role.PROTAGONIST, 0), (Role.ANTAGONIST, 0), (Role.ADVERSARY, 1)]:
        assert list(run.list_exports(role, member)) == [4, 7]
    for iteration in (0, 5, 7):
        texts = {path.read_text() for path in run.get_levels_directory(iteration).glob("*.txt")}
        assert len(texts) == 32
        assert all(multigrid.Level.from_text(text).cells.shape == (6, 6) for text in texts)


def test_logged_scalars_are_batch_means(run, results):
    row, last_result = read_metrics(run.metrics_path)[-1], results[7]
    assert (row["env_steps"], row["protagonist_steps"]) == (7 * 2 * 4 * 32, 7 * 4 * 32)
    assert (row["gradient_updates"], row["Metrics/NumEnvEpisodes"]) == (7 * (2 + 2 + 1), 7 * 4)
    episodes = np.array(
        [[stats.episodes for stats in result.outcomes.values()] for result in results.values()]
    )
    assert row["Metrics/NumberOfEpisodes"] == episodes.sum() > 0
    assert row["Metrics/TrainEpisodesCollected"] == episodes[:, 0].sum()
    protagonist, _ = last_result.outcomes.values()
    assert row["Metrics/agent_AverageReturn"] == pytest.approx(np.mean(protagonist.mean_return))
    assert row["Metrics/adversary_env_AdversaryReward"] == pytest.approx(
        np.mean(last_result.adversary_reward)
    )
    assert row["Adversary/ZeroRegretShare"] == np.mean(
        last_result.adversary_result.regret_estimate.regret == 0
    )
    assert row["agent/LearningRate/learning_rate"] == pytest.approx(3e-3 / 7)


def test_tensorboard_has_original_and_added_tags(run):
    level_metrics = """DistanceToGoal NumBlocks DeliberatePlacement NumEnvEpisodes GoalX GoalY
        IsPassable ShortestPathLength ShortestPassablePathLength SolvedPathLength
        TrainEpisodesCollected agent_AverageReturn adversary_agent_AverageReturn
        adversary_env_AdversaryReward agent_AverageEpisodeLength
        adversary_env_AverageEpisodeLength"""
    train, evaluation = (
        read_events(run.root / "train").Tags(),
        read_events(run.root / "eval").Tags(),
    )
    for name in level_metrics.split():
        assert f"Metrics/{name}" in evaluation["scalars"]
        for prefix in ("Metrics", "Metrics_vs_NumberOfEpisodes", "Metrics_vs_EnvironmentSteps"):
            assert f"{prefix}/{name}" in train["scalars"]
    added_tags = """global_steps_per_sec Time/build Time/play Time/update Adversary/EntropyShare
        Adversary/WastedMoves Adversary/Variety Adversary/Variety_random
        Adversary/SolvablePathLength Adversary/SolvablePathLength_random
        agent/Losses/policy_gradient_loss agent/Update/kl
        adversary_agent/Update/clip_fraction adversary_env_0/Update/explained_variance
        adversary_env_1/Update/gradient_norm"""
    assert set(added_tags.split()) <= set(train["scalars"])
    assert set(train["images"]) == {"Levels/finished", "Levels/being_built"}
    assert {"agent/advantages", "agent/gradients/0", "agent/variables/0"} <= set(train["tensors"])


def test_different_seeds_give_different_weights_and_levels():
    first, second = (trainers.create_trainer(debug=True, random_seed=seed) for seed in (0, 1))
    assert not trainers.are_equal(
        trainers.flatten_weights(first.members[0]), trainers.flatten_weights(second.members[0])
    )
    levels = [trainers.run_iterations(first, 1, seed)[0].levels for seed in (0, 1)]
    assert not np.any(multigrid.maze(SETTINGS["env_name"]).equal(*levels))


def test_operative_config_reproduces_settings(run):
    overrides = paired.read_gin(run.root / "train" / "operative_config-0.gin")
    resolved = resolution.resolve_settings(RunDirectory.from_path("no such run"), overrides)
    assert resolved.settings == run.read_settings()


def test_changed_settings_are_rejected_on_resume(run):
    before = run.manifest_path.read_text()
    gin.parse_config("maze.view_size = 3")
    with pytest.raises(
        paired.UserError, match=r"domain.view_size is 5, not 3; random_seed is 0, not 1"
    ):
        paired.train_eval(run.root, random_seed=1, log_interval=9)
    gin.clear_config()
    with pytest.raises(paired.UserError, match="already completed 7"):
        paired.train_eval(run.root, num_train_steps=6)
    assert run.manifest_path.read_text() == before


PLAIN_TENSORFLOW_SCRIPT = """
import json, sys
import numpy as np, tensorflow as tf
policy, data = tf.saved_model.load(sys.argv[1]), np.load(sys.argv[2])
assert not {"paired", "uedcore", "tf_agents"} & set(sys.modules)
import collections
TimeStep = collections.namedtuple("TimeStep", "step_type reward discount observation")
state, actions = policy.get_initial_state(8)._replace(key=tf.constant(data["key"])), []
for step_type, image, direction in zip(data["step_type"], data["image"], data["direction"]):
    observation = {"image": tf.constant(image), "direction": tf.constant(direction)}
    time_step = TimeStep(tf.constant(step_type), tf.zeros(8), tf.ones(8), observation)
    step = policy.action(time_step, state)
    state = step.state
    actions.append(step.action.numpy().tolist())
print(json.dumps([actions, state.network[0][0][0].numpy().tolist(), int(policy.get_train_step())]))
"""


def test_export_in_plain_tensorflow_matches_live_policy(run, results, tmp_path):
    policy, generator = next(iter(results[7].outcomes)).agent.policy, np.random.default_rng(0)
    data = {
        "step_type": np.int32(generator.random((20, 8)) > 0.1),
        "image": generator.choice(np.uint8([1, 2, 8]), (20, 8, 5, 5, 3)),
        "direction": generator.integers(4, size=(20, 8, 1), dtype=np.uint8),
    }
    state, expected_actions = policy.initial_state(rng.split(rng.key(0), 8)), []
    np.savez(tmp_path / "steps.npz", key=state.key, **data)
    for step_type, image, direction in zip(*data.values(), strict=True):
        step = TimeStep(
            step_type, tf.zeros(8), tf.ones(8), {"image": image, "direction": direction}
        )
        action, state, _ = policy.action(tf.nest.map_structure(tf.constant, step), state)
        expected_actions.append(action.numpy().tolist())
    command = [
        sys.executable,
        "-c",
        PLAIN_TENSORFLOW_SCRIPT,
        run.get_export_path(Role.PROTAGONIST, 0, 7),
        "steps.npz",
    ]
    output = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True).stdout
    actions, hidden, step = json.loads(output)
    assert (actions, step) == (expected_actions, 7)
    assert set(np.ravel(actions)) == {0, 1, 2}
    np.testing.assert_allclose(hidden, state.network[0][0][0], atol=1e-5)


@pytest.mark.usefixtures("run")
def test_tf_agents_driver_and_metrics_accept_env_and_policy(results):
    policy = next(iter(results[7].outcomes)).agent.policy
    level = multigrid.Level.from_text(">G")
    env = multigrid.MazeTFEnvironment(multigrid.MazeGame(), lambda _: nests.repeat(level, 4), 4)
    episodes, returns = tf_metrics.NumberOfEpisodes(), tf_metrics.AverageReturnMetric(batch_size=4)
    DynamicEpisodeDriver(env, policy, [episodes, returns], num_episodes=8).run()
    assert episodes.result() >= 8
    assert 0.5 < returns.result() < 1


def test_init_from_loads_weights_by_role(run, results):
    protagonist, _ = results[7].outcomes
    trainer = trainers.create_trainer(
        trainers.TINY,
        antagonist_init_from=run.get_export_path(Role.PROTAGONIST, 0, 7),
        adversary_init_from=run.root,
        adversary_population_size=2,
    )
    populations, adversary = trainer.populations, results[7].adversary_result.batch.adversary
    assert trainers.are_equal(
        trainers.flatten_weights(populations[Role.ANTAGONIST][0]),
        trainers.flatten_weights(protagonist),
    )
    assert trainers.are_equal(
        trainers.flatten_weights(populations[Role.ADVERSARY][adversary.member]),
        trainers.flatten_weights(adversary),
    )
    assert not trainers.are_equal(
        trainers.flatten_weights(populations[Role.PROTAGONIST][0]),
        trainers.flatten_weights(protagonist),
    )
    with pytest.raises(paired.UserError, match="other shapes"):
        trainers.create_trainer(trainers.TINY, init_from=run.root, lstm_size=(8,))


@pytest.mark.slow
def test_custom_components_train_resume_and_export(tmp_path):
    bindings = [
        "train_eval.protagonist_network = @FeedforwardNetwork",
        "FeedforwardNetwork.width = 9",
        "train_eval.antagonist_encoder = @RowSumEncoder",
        "train_eval.antagonist_core = @create_simple_rnn_cell",
    ]
    flags = [f"--{name}={value}" for name, value in trainers.TINY.items()]
    train = ["train", f"--root_dir={tmp_path}", "--import=tests.helpers.custom_components"]
    cli.main(
        [*train, *flags, "--num_train_steps=1", *(f"--gin_param={binding}" for binding in bindings)]
    )
    gin.clear_config()
    resumed_results, run = [], RunDirectory(tmp_path)
    paired.train_eval(
        tmp_path,
        num_train_steps=2,
        iteration_callback=lambda result, _: resumed_results.append(result),
    )
    protagonist, antagonist = resumed_results[0].outcomes
    assert isinstance(protagonist.agent.model.network, custom_components.FeedforwardNetwork)
    assert protagonist.agent.train_step_counter == 2
    assert antagonist.weights[0].shape == (5, 64)
    early, late = (
        tf.saved_model.load(str(path)).weights[0]
        for path in run.list_exports(Role.PROTAGONIST, 0).values()
    )
    assert late.shape == (75, 9)
    assert trainers.are_equal(late, protagonist.weights[0])
    assert not trainers.are_equal(early, late)


def test_moved_run_resumes(run, tmp_path):
    moved = shutil.copytree(run.root, tmp_path / "moved")
    paired.train_eval(moved, num_train_steps=8, quiet=True, num_eval_episodes=1)
    assert read_metrics(moved / "metrics.jsonl")[-1]["Metrics/NumEnvEpisodes"] == 8 * 4
    assert read_metrics(run.metrics_path)[-1]["iteration"] == 7
