"""Output shows returns instead of solved rates if the domain has no success criterion."""

import gin
import pytest
import tensorflow as tf

import multigrid
import paired
from paired import cli
from paired.metrics.console import Console
from paired.metrics.counters import TrainingCounters
from paired.runs.run_directory import RunDirectory
from tests.helpers import trainers
from tests.helpers.custom_envs import LEVEL_SPACE, Corridor
from tests.helpers.slider import Slider
from uedcore import rng

SCALARS = {
    "global_steps_per_sec": 1.0,
    "Adversary/Regret": 0.5,
    "Metrics/agent_SolvedRate": 0.0,
    "Metrics/agent_AverageReturn": -3.0,
    "Tune/SolvedRate": 0.0,
    "Tune/AverageReturn": -4.0,
}


class CorridorWithoutSuccess(Corridor):
    def step(self, action):
        return *super().step(action)[:4], {}


@gin.register
def make_domain_without_success(env_name):
    return paired.gym_domain(CorridorWithoutSuccess, LEVEL_SPACE, num_workers=1, max_steps=6)


def test_unsolved_maze_shows_its_solved_rate(capsys, tmp_path):
    console = Console(2, False, multigrid.maze("MiniAdversarial").defines_success)
    console.report_progress(TrainingCounters(), SCALARS)
    console.print_summary(TrainingCounters(), SCALARS, RunDirectory(tmp_path))
    output = capsys.readouterr().out
    assert "regret 0.50, solved 0.00, tune 0.00, tune return -4.00\n" in output
    assert "tune suite  solved    return\nMean          0.00     -4.00\n" in output


def test_progress_shows_returns_until_an_episode_is_solved(capsys):
    console = Console(2, False, Slider("").defines_success)
    for solved_rate in (0.0, 0.25, 0.0):
        console.report_progress(
            TrainingCounters(), SCALARS | {"Metrics/agent_SolvedRate": solved_rate}
        )
    first, second, third = capsys.readouterr().out.splitlines()
    assert first.endswith("left, return -3.00, tune return -4.00, regret 0.50")
    assert "solved 0.25" in second
    assert "solved 0.00" in third


@pytest.mark.parametrize(
    ("env_class", "expected"), [(Corridor, True), (CorridorWithoutSuccess, False)]
)
def test_env_defines_success_even_if_is_success_is_false(env_class, expected):
    domain = paired.gym_domain(env_class, LEVEL_SPACE)
    keys = rng.split(rng.key(0), 2)
    levels = domain.sample_levels(keys)
    step = domain.game.step(levels, domain.game.start(levels, keys), tf.zeros(2, tf.int32), keys)
    assert not step.solved.numpy().any()
    assert domain.defines_success() is expected


@pytest.mark.slow
def test_env_without_is_success_shows_returns_in_every_output(tmp_path, capsys):
    settings = {"quiet": False, "write_report": True, "num_train_steps": 3, "log_interval": 1}
    paired.train_eval(
        tmp_path,
        **trainers.FEEDFORWARD | settings,
        domain=make_domain_without_success,
        domain_randomization=True,
    )
    training = capsys.readouterr().out
    assert "steps/s, return " in training
    assert ["tune", "suite", "return"] in [line.split() for line in training.splitlines()]

    cli.main(["evaluate", str(tmp_path), "--episodes=2", f"--output={tmp_path / 'scores.tex'}"])
    evaluation = capsys.readouterr().out
    assert "return, IQM" in evaluation
    page, latex = ((tmp_path / name).read_text() for name in ("report.html", "scores.tex"))
    assert "Return on the tune suite" in page
    for text in (training, evaluation, latex, page):
        assert "solved" not in text.lower()
