"""`evaluate` and `load_actor` on trained runs."""

import csv
import errno
import functools
import json
import os
import shutil

import numpy as np
import pytest

import multigrid
import paired
from multigrid.codes import FORWARD
from paired import cli
from paired.evaluation import worst_case
from paired.runs.run_directory import RunDirectory
from paired.settings.agent_settings import Role
from tests.helpers import custom_components, trainers
from tests.helpers.slider import Slider

pytestmark = pytest.mark.slow  # The shared runs take most of a minute to train.

SETTINGS = trainers.TINY | {"num_train_steps": 1, "domain_randomization": True, "debug": True}
METHOD_NAME = "Population PAIRED"
LEVEL_TEXTS = {"bend": "S.\n#G", "lava": "S.L\n..G", "room": "^..\n..G"}


def randomize_weights(result, iteration):
    """Assigns large weights, so that policies are non-uniform and depend on recurrent state."""
    for package in result.outcomes:
        generator = np.random.default_rng([package.member, iteration])
        for weight in package.agent.model.network.variables:
            weight.assign(generator.normal(0, 0.3, weight.shape).astype(np.float32))


@pytest.fixture(scope="module")
def run_path(tmp_path_factory):
    """A run with two protagonists, each with two different exports."""
    root = tmp_path_factory.mktemp("runs") / "rün"
    settings = SETTINGS | {
        "domain_randomization": False,
        "combined_population": True,
        "protagonist_population_size": 2,
        "num_train_steps": 3,
        "policy_checkpoint_interval": 2,
    }
    paired.train_eval(root, **settings, iteration_callback=randomize_weights)
    return root


@pytest.fixture(scope="module")
def levels_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("levels")
    for name, text in (LEVEL_TEXTS | {"shut": ">#G"}).items():
        (directory / f"{name}.txt").write_text(text)
    return directory


@pytest.fixture(scope="module")
def scores(run_path, levels_path):
    rows = paired.evaluate(run_path, levels=levels_path, episodes=300, checkpoint="all")
    return {(score.iteration, score.member, score.level): score for score in rows}


def run_episode(actor, env, seed=None):
    """Returns the actions and the final reward, which in a maze is the return."""
    (observation, _), actions, is_done = env.reset(seed=seed), [], False
    actor.reset()
    while not is_done:
        actions.append(actor.select_action(observation))
        observation, reward, terminated, truncated, _ = env.step(actions[-1])
        is_done = terminated or truncated
    return actions, reward


def create_env(level_text, **options):
    return multigrid.MultiGridEnv(multigrid.Level.from_text(level_text), **options)


@pytest.mark.parametrize("name", LEVEL_TEXTS)
def test_scores_match_actor_in_gymnasium_env(run_path, scores, name):
    actor = paired.load_actor(run_path, member=1, seed=0)
    env, score = create_env(LEVEL_TEXTS[name]), scores[3, 1, name]
    returns = np.array([run_episode(actor, env, seed)[1] for seed in range(150)])
    assert 0.05 < score.solved_rate < 0.95
    for expected, values in [(score.solved_rate, returns > 0), (score.mean_return, returns)]:
        standard_error = values.std() * np.sqrt(1 / len(values) + 1 / score.episodes)
        assert values.mean() == pytest.approx(expected, abs=3.5 * standard_error)


def test_checkpoint_and_member_select_the_weights(run_path, levels_path, scores):
    assert {score.method for score in scores.values()} == {f"{METHOD_NAME} @ {i}" for i in (2, 3)}
    assert len({score.mean_return for score in scores.values() if score.level == "room"}) == 4
    for score in paired.evaluate(run_path, levels=levels_path, episodes=300, checkpoint=3):
        assert score == scores[3, score.member, score.level]._replace(method=METHOD_NAME)
    with pytest.raises(paired.UserError, match=r"no checkpoint 1\. It has latest, all, 2, 3"):
        paired.evaluate(run_path, checkpoint=1)
    with pytest.raises(paired.UserError, match=r"member=2 .* protagonists 0 to 1"):
        paired.load_actor(run_path, member=2)


def test_actor_is_seeded_and_reset_clears_its_state(run_path):
    env = create_env(">#G", max_steps=30)
    actor = paired.load_actor(run_path, seed=1)
    first, second = run_episode(actor, env), run_episode(actor, env)
    assert first == run_episode(paired.load_actor(run_path, seed=1), env) != second

    greedy_actor, generator = paired.load_actor(run_path, greedy=True), np.random.default_rng(0)
    views = [{"image": generator.choice([1, 2], (5, 5, 3)), "direction": 0} for _ in range(50)]

    def select_actions(observations):
        greedy_actor.reset()
        return [greedy_actor.select_action(observation) for observation in observations]

    stateless_actions = [select_actions([view])[0] for view in views]
    assert select_actions(views) == select_actions(views) != stateless_actions
    with pytest.raises(paired.UserError, match=r"observation must have the shapes .*\(5, 5, 3\)"):
        run_episode(greedy_actor, create_env(">G", view_size=7))


def test_command_scores_runs_with_different_settings(
    run_path, levels_path, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(worst_case, "NUM_LEVELS", 200)
    shutil.copytree(run_path, "runs/a")
    shutil.copytree(levels_path, "MiniMaze")  # Must not be merged with the suite of that name.
    paired.train_eval("runs/b", **SETTINGS, domain=functools.partial(multigrid.maze, view_size=7))
    flags = "--suite=MiniMaze --levels=MiniMaze --episodes=50 --baselines --worst_case"
    cli.main(["evaluate", "runs", *flags.split(), "--label==5", "--label=7", "--output=s.csv"])

    assert "shut (unsolvable)" in capsys.readouterr().out
    with (tmp_path / "s.csv").open() as file:
        rows = {(row["method"], row["member"], row["level"]): row for row in csv.DictReader(file)}
    policies = [
        ("'=5", "0"),
        ("'=5", "1"),
        ("7", "0"),
        ("Random walker", "0"),
        ("Wall-follower", "0"),
    ]
    level_names = ["MiniMaze", *LEVEL_TEXTS, "shut", "worst 1%", "worst 10%"]
    assert list(rows) == [(*policy, name) for policy in policies for name in level_names]
    assert rows["'=5", "0", "bend"]["iteration"] == "3"
    assert rows["Wall-follower", "0", "bend"]["solved_rate"] == "1.0"
    unsolvable = rows["7", "0", "shut"]
    assert unsolvable["solved_rate"] == unsolvable["spl"] == unsolvable["solvable"] == "0.0"
    assert rows["7", "0", "worst 10%"]["solvable"] == "1.0"
    directory = RunDirectory.from_path("runs/a").get_worst_levels_directory(member=1, iteration=3)
    shapes = [multigrid.Level.from_file(path).cells.shape for path in directory.iterdir()]
    assert shapes == [(6, 6)] * 2


def test_runs_at_different_iterations_are_not_pooled(run_path, levels_path, tmp_path):
    incomplete_run = RunDirectory(shutil.copytree(run_path, tmp_path / "incomplete"))
    manifest = json.loads(incomplete_run.manifest_path.read_text())
    manifest["settings"]["random_seed"] = 1
    incomplete_run.manifest_path.write_text(json.dumps(manifest))
    for member in range(2):
        shutil.rmtree(incomplete_run.get_export_path(Role.PROTAGONIST, member, 3))

    def get_methods(checkpoint):
        runs = [run_path, incomplete_run.root]
        scores = paired.evaluate(runs, levels=levels_path, episodes=300, checkpoint=checkpoint)
        return {(score.run, score.method) for score in scores}

    first, second = str(run_path), str(incomplete_run.root)
    assert get_methods("latest") == {(first, f"{METHOD_NAME} @ 3"), (second, f"{METHOD_NAME} @ 2")}
    assert get_methods(2) == {(first, METHOD_NAME), (second, METHOD_NAME)}


def test_worst_case_of_read_only_run_prints_the_table(run_path, monkeypatch, capsys):
    def raise_read_only(*_):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    monkeypatch.setattr(worst_case, "NUM_LEVELS", 200)
    monkeypatch.setattr(worst_case, "write_levels", raise_read_only)
    cli.main(["evaluate", str(run_path), "--worst_case"])
    output = capsys.readouterr()
    assert "worst 1%: means" in output.out
    assert f"not saved in {run_path / 'worst_levels/0/3'}: Read-only file system." in output.err
    assert "Saved" not in output.err


def test_corrupt_export_error_names_its_path(run_path, tmp_path):
    copy = RunDirectory(shutil.copytree(run_path, tmp_path / "copy"))
    shutil.rmtree(copy.get_export_path(Role.PROTAGONIST, 0, 3) / "variables")
    with pytest.raises(paired.UserError, match=r"policy_000000003 is not an export.* is corrupt"):
        paired.evaluate(copy.root)


def test_greedy_custom_network_takes_most_probable_action(tmp_path):
    def prefer_forward(result, iteration):
        network = next(iter(result.outcomes)).agent.model.network
        kernel, bias = network.output_layer.weights
        kernel.assign(0 * kernel)
        bias.assign(np.float32(np.arange(len(bias.numpy())) == FORWARD))

    network = functools.partial(custom_components.FeedforwardNetwork, width=9)
    paired.train_eval(tmp_path, **SETTINGS, network=network, iteration_callback=prefer_forward)
    level_path = tmp_path / "corridor.txt"
    level_path.write_text(">..G")
    [greedy] = paired.evaluate(tmp_path, levels=level_path, greedy=True)
    [sampled] = paired.evaluate(tmp_path, levels=level_path, greedy=False)
    best_return = pytest.approx(1 - 0.9 * 3 / 36)
    assert (greedy.solved_rate, greedy.mean_return, greedy.spl) == (1, best_return, 1)
    assert 0 < sampled.spl < 0.8
    actor = paired.load_actor(tmp_path, greedy=True)
    assert run_episode(actor, create_env(">..G")) == ([FORWARD] * 3, best_return)


def test_continuous_domain_without_spl_or_baselines(tmp_path):
    paired.train_eval(tmp_path, **SETTINGS, domain=Slider)
    evaluations = [paired.evaluate(tmp_path, episodes=500, seed=seed) for seed in (0, 0, 1)]
    assert [score.level for score in evaluations[0]] == ["left", "right"]
    rates = [[score.solved_rate for score in scores] for scores in evaluations]
    assert rates[0] == rates[1] != rates[2]
    assert np.isnan([evaluations[0][0].spl, evaluations[0][0].solvable]).all()
    action = paired.load_actor(tmp_path, seed=0).select_action([0.0, 0.9])
    assert action.shape == (1,)
    assert abs(action[0]) <= 0.25
    with pytest.raises(paired.UserError, match="Slider has no baselines"):
        paired.evaluate(tmp_path, baselines=True)
