"""The example domain, used as docs/custom_domains.md describes."""

import json
import re
import shutil

import numpy as np
import pytest

import paired
from examples.catch import Catch
from paired import cli
from paired.core.compilation import CompilationCache
from paired.evaluation.scoring import Scorer
from tests.helpers import trainers
from tests.helpers.paths import ROOT
from uedcore import rng

GIN_FILE = str(ROOT / "examples/catch.gin")
ITERATIONS = 60
CACHE = CompilationCache()


def read_settings(preset):
    settings = paired.read_gin(preset, GIN_FILE) | {"num_train_steps": ITERATIONS, "num_threads": 1}
    if "buffer_size" in settings:  # Small enough to fill in a short run.
        settings |= {"buffer_size": 128}
    if "scout_interval" in settings:
        settings |= {"scout_levels": 256, "scout_length": 32}
    return settings | {"quiet": True, "write_report": False}


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    """A REPAIRED run. Exports are slow, so only the curriculum with the most state writes one."""
    directory = tmp_path_factory.mktemp("catch")
    paired.train_eval(directory, **read_settings("repaired"))
    return directory


@pytest.mark.parametrize("preset", ["paired", "minimax", "dr", "plr", "accel", "sfl"])
def test_curriculum_learns_held_out_levels(preset):
    trainer = trainers.create_trainer(read_settings(preset))
    package = trainer.members[0]
    scorer = Scorer(package.agent.policy, CACHE, package.weights)

    def compute_solved_rate():
        scores = scorer.score_suite(Catch("Catch").suite("test"), 50, rng.key(0))
        return np.mean([episodes.solved for episodes in scores.values()])

    assert compute_solved_rate() < 0.3
    trainers.run_iterations(trainer, ITERATIONS)
    assert compute_solved_rate() > 0.5


@pytest.mark.slow
def test_evaluation_uses_the_default_suite(run_directory):
    scores = paired.evaluate(run_directory, episodes=50)
    assert [score.level for score in scores] == ["gale", "feint", "zigzag"]
    assert np.mean([score.solved_rate for score in scores]) > 0.5


@pytest.mark.slow
def test_run_resumes_with_adversary_and_buffers(run_directory, tmp_path):
    copy = shutil.copytree(run_directory, tmp_path / "run")
    steps_flag = f"--num_train_steps={ITERATIONS + 1}"
    cli.main(["train", f"--root_dir={copy}", "--import=examples.catch", steps_flag])
    *_, before, after = map(json.loads, (copy / "metrics.jsonl").read_text().splitlines())
    assert (before["iteration"], after["iteration"]) == (ITERATIONS, ITERATIONS + 1)
    assert after["Buffer/Fill"] == before["Buffer/Fill"] == 1
    assert after["Tune/SolvedRate"] > 0.6


@pytest.mark.slow
def test_report_shows_domain_metrics_levels_and_animations(run_directory, tmp_path):
    page = paired.report(run_directory, tmp_path / "r.html", episodes=50).read_text()
    assert "<figcaption>WindSpeed" in page
    assert f"<pre>{(run_directory / 'levels/0/00.txt').read_text()}</pre>" in page
    assert page.count("data:image/gif") == 3
    assert "SPL" not in re.sub(r'"data:.*?"', "", page)


def test_misspelled_suite_is_not_treated_as_env_name(tmp_path, capsys):
    with pytest.raises(SystemExit):
        cli.main(["render", "tset", f"--gin_file={GIN_FILE}", f"--output={tmp_path / 'a.png'}"])
    assert "The nearest is 'test'" in capsys.readouterr().err


def test_documentation_excerpts_match_the_example():
    def normalize_whitespace(code):
        return " ".join(code.split())

    page = (ROOT / "docs/custom_domains.md").read_text(encoding="utf-8")
    tutorial = page.partition("## Check it")[0]
    source = (ROOT / "examples/catch.py").read_text(encoding="utf-8")
    excerpts = re.findall(r"```python\n(.*?)```", tutorial, re.DOTALL)
    assert len(excerpts) >= 3
    assert [
        excerpt
        for excerpt in excerpts
        if normalize_whitespace(excerpt) not in normalize_whitespace(source)
    ] == []
