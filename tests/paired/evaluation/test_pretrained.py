"""The protagonist that is included in the package."""

import os

import gymnasium
import pytest

import paired
from paired import cli
from paired.runs.run import Run
from paired.runs.run_directory import RunDirectory


@pytest.fixture(autouse=True)
def _use_temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_pretrained_run_is_evaluated_by_name():
    scores = paired.evaluate("pretrained", suites="tune", episodes=20)
    assert {score.run for score in scores} == {"pretrained"}
    assert min(score.solved_rate for score in scores) >= 0.9


def test_level_with_non_utf8_file_name_is_scored(tmp_path, capsys):
    level = tmp_path / os.fsdecode(b"caf\xe9.txt")
    level.write_text(">.G")
    flags = ["pretrained", f"--levels={level}", "--episodes=2"]
    cli.main(["evaluate", *flags, "--output=scores.csv"])
    assert "1.00" in capsys.readouterr().out
    assert ",2,1.0," in (tmp_path / "scores.csv").read_text(encoding="utf-8")
    cli.main(["report", *flags])
    assert "<td>1.00</td>" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_actor_maintains_spatial_memory_from_gymnasium_observations():
    actor = paired.load_actor("pretrained", seed=0)
    env = gymnasium.make("multigrid:MultiGrid-Moat-v0")
    for seed in range(3):
        (observation, _), terminated, truncated = env.reset(seed=seed), False, False
        actor.reset()
        while not (terminated or truncated):
            observation, reward, terminated, truncated, _ = env.step(
                actor.select_action(observation)
            )
        assert reward > 0.3


def test_local_directory_shadows_pretrained_run(tmp_path):
    assert not RunDirectory.from_path("pretrained").is_pretrained  # As training resolves it.
    (tmp_path / "pretrained").mkdir()
    with pytest.raises(paired.UserError, match=r"pretrained has no run\.json"):
        Run.from_path("pretrained")
