"""Runs of each format, as a release wrote them. Migrate these; never regenerate them."""

import json
import shutil

import gin
import numpy as np
import pytest

import paired
from paired.runs import resolution
from paired.runs.metrics_file import read_metrics
from paired.runs.migrations import FORMAT_VERSION
from paired.runs.run_directory import RunDirectory
from paired.settings.agent_settings import Role
from tests.helpers.paths import DATA

STORED_RUNS = DATA / "runs"


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def version(request):
    return request.param


@pytest.fixture
def run(version, tmp_path):
    shutil.unpack_archive(STORED_RUNS / f"format_{version}.tar.xz", tmp_path, filter="data")
    return tmp_path / "run"


def test_newer_domain_argument_is_rejected_and_fork_retains_optimizer(version, run, tmp_path):
    gin.parse_config("maze.initial_walls = 1")
    with pytest.raises(paired.UserError, match="initial_walls is 0, not 1") as error:
        paired.train_eval(run)
    assert f"--fork_from={run}" in str(error.value)
    fork = resolution.resolve_settings(
        RunDirectory(tmp_path / "fork"), {}, resolution.read_parent_settings(run)
    )
    expected = ("adam", None) if version == 1 else ("muon", 0.7)
    assert (fork.settings.protagonist.optimizer, fork.settings.adversary.entropy_gap) == expected


@pytest.mark.slow
def test_stored_pendulum_run_evaluates_and_resumes(tmp_path):
    shutil.unpack_archive(STORED_RUNS / "format_2_pendulum.tar.xz", tmp_path, filter="data")
    run = tmp_path / "run"
    stored_rows = read_metrics(run / "metrics.jsonl")
    scores = paired.evaluate(run, suites="tune", episodes=20)
    assert np.mean([score.mean_return for score in scores]) > -300  # Untrained: -1,264.

    results = paired.train_eval(run, num_train_steps=305, log_interval=1, quiet=True)
    rows = read_metrics(run / "metrics.jsonl")
    assert (rows[: len(stored_rows)], rows[-1]["iteration"]) == (stored_rows, 305)
    assert results["Tune/AverageReturn"] > -300
    last_rate, next_rate = (row["agent/LearningRate/learning_rate"] for row in rows[-6:-4])
    assert next_rate == pytest.approx(1.1 * last_rate, rel=1e-3)


@pytest.mark.slow
def test_stored_run_evaluates_and_resumes(version, run):
    assert json.loads((run / "run.json").read_text())["format_version"] == version
    stored_rows = read_metrics(run / "metrics.jsonl")

    # Untrained agents return far less, so this fails if any weight is restored incorrectly.
    scores = paired.evaluate(run, suites="tune", episodes=200)
    random_level_returns = [score.mean_return for score in scores if score.level == "Random"]
    assert len(random_level_returns) == 2
    assert min(random_level_returns) > 0.75

    iteration_results, last_iteration = [], stored_rows[-1]["iteration"]
    paired.train_eval(
        run,
        num_train_steps=last_iteration + 2,
        quiet=True,
        iteration_callback=lambda result, _: iteration_results.append(result),
    )
    *earlier_rows, last_row = read_metrics(run / "metrics.jsonl")
    assert earlier_rows == stored_rows
    assert last_row["iteration"] == last_iteration + 2
    assert last_row["Buffer/Fill"] == last_row["Buffer_adversary_agent/Fill"] == 1
    assert last_row["Metrics/agent_SolvedRate"] > 0.8
    assert np.all(
        [solver.agent.train_step_counter > 100 for solver in iteration_results[0].outcomes]
    )
    settings = RunDirectory(run).read_settings()  # As the resumed run has stored them again.
    migrated_values = (
        {settings.get_agent_settings(role).optimizer for role in Role},
        settings.adversary.entropy_gap,
    )
    assert migrated_values == (({"adam"}, None) if version == 1 else ({"muon"}, 0.7))
