"""`paired report`: its curves, figures and HTML page."""

import base64
import csv
import html.parser
import io
import json
import os
import shutil
import types
import xml.etree.ElementTree

import numpy as np
import pytest
from PIL import Image

import multigrid
import paired
from paired import cli
from paired.evaluation.intervals import RATE_BOUNDS, Estimate
from paired.evaluation.scores import Score
from paired.reporting import curves, figures, page
from paired.reporting.methods import Method
from paired.reporting.suite_results import build_suite_results
from tests.helpers import trainers
from tests.helpers.slider import Slider

SPECIAL_CHARACTER_LABEL = "=$x^$ <script>&"


class ParsedReport(html.parser.HTMLParser):
    """The tags, texts and links of a report."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(" ".join(text.split()))

    def decode_images(self, mime_subtype):
        prefix = f"data:image/{mime_subtype};base64,"
        return [
            base64.b64decode(link.removeprefix(prefix)) for link in self.links if prefix in link
        ]


def parse_svg_texts(data):
    return [text.strip() for text in xml.etree.ElementTree.fromstring(data).itertext()]


def read_csv_rows(path):
    return list(csv.DictReader(io.StringIO(path.read_text(encoding="utf-8"))))


@pytest.fixture(scope="module")
def runs_path(tmp_path_factory):
    """Two DR seeds (a, and b with a truncated log), and a PAIRED run without an export (c)."""
    directory = tmp_path_factory.mktemp("runs")
    settings = trainers.FEEDFORWARD | {"domain": Slider, "num_train_steps": 4, "log_interval": 1}
    del settings["env_name"]
    paired.train_eval(directory / "a", **settings, domain_randomization=True)
    for name, overrides in {"b": {"random_seed": 1}, "c": {"domain_randomization": False}}.items():
        shutil.copytree(directory / "a", directory / name)
        manifest = json.loads((directory / name / "run.json").read_text())
        manifest["settings"] |= overrides
        (directory / name / "run.json").write_text(json.dumps(manifest))
    lines = (directory / "a/metrics.jsonl").read_text().splitlines(keepends=True)
    (directory / "b/metrics.jsonl").write_text("".join(lines[:3]) + '{"iteration": 3, "env_')
    shutil.rmtree(directory / "c/policy_saved_model")
    (directory / "c/metrics.jsonl").write_text(
        '{"iteration": 1, "env_steps": 9, "Adversary/Regret": 0.5}\n'
        '{"iteration": 2, "env_steps": 18, "Buffer/Fill": 0.25, "Adversary/Regret": NaN}\n'
    )
    return directory


def test_curve_aggregates_only_runs_with_data_at_each_x():
    short_log = [{"x": 0, "y": 0}, {"x": 5}, {"x": 10, "y": 1}]
    long_log = [{"x": 0, "y": 2}, {"x": 20, "y": 4}, {"x": 30, "y": float("nan")}]
    curve = curves.compute_curve([short_log, long_log, []], "y", "x")
    assert [field.tolist() for field in curve[:5]] == [
        [0, 10, 20],
        [1, 2, 4],
        [0, 1, 4],
        [2, 3, 4],
        [2, 2, 1],
    ]
    assert curves.compute_curve([short_log, long_log], "never logged", "x") is None


def test_curve_band_is_student_interval():
    logs = [[{"x": 0, "y": y}] for y in (0.7, 0.8, 0.9)]
    logs[0].append({"x": 1, "y": 0.5})
    curve = curves.compute_curve(logs, "y", "x", RATE_BOUNDS)
    np.testing.assert_allclose([curve.low, curve.high], [[0.5516, np.nan], [1, np.nan]], atol=1e-4)


def test_long_logs_are_downsampled():
    logs = [[{"x": i + run / 9, "y": i % 2} for i in range(10_000)] for run in range(3)]
    curve = curves.compute_curve(logs, "y", "x")
    assert len(curve.x) <= curves.MAX_POINTS + 6
    np.testing.assert_allclose(curve.mean, 0.5)


def test_report_of_several_methods_in_domain_without_rendering(runs_path, tmp_path):
    labels = [f"--label={SPECIAL_CHARACTER_LABEL}", "--label=_unfinished"]
    outputs = [f"--output={tmp_path / 'r.html'}", f"--figures={tmp_path}"]
    cli.main(
        [
            "report",
            str(runs_path),
            "--import=tests.helpers.slider",
            "--episodes=8",
            *labels,
            *outputs,
        ]
    )

    report = ParsedReport(tmp_path / "r.html")
    assert all(link.startswith(("data:", "#")) for link in report.links)
    assert SPECIAL_CHARACTER_LABEL in report.texts
    assert "3 runs on Slider" in report.texts
    assert "script" not in report.tags
    assert f"Not scored, because no policy has been exported yet: {runs_path / 'c'}" in report.texts
    assert (runs_path / "a/levels/4/00.txt").read_text().strip() in report.texts
    assert not report.decode_images("png") + report.decode_images("gif")
    assert len(report.decode_images("svg+xml")) == len(list(tmp_path.glob("*.csv"))) == 10

    [row] = read_csv_rows(tmp_path / "scores_on_tune.csv")
    scores = paired.evaluate([runs_path / "a", runs_path / "b"], episodes=8)
    assert row["method"] == f"'{SPECIAL_CHARACTER_LABEL}"
    assert float(row["solved_rate"]) == pytest.approx(np.mean([s.solved_rate for s in scores]))
    [row] = read_csv_rows(tmp_path / "returns_on_tune.csv")
    assert float(row["mean_return"]) == pytest.approx(np.mean([s.mean_return for s in scores]))
    # The second run has the first one's weights.
    assert row["low"] == row["high"] == ""
    assert "A value that does not vary between runs has no interval." in report.texts
    solved_stem = tmp_path / "metrics_agent_solved_rate_by_env_steps"
    assert [row["runs"] for row in read_csv_rows(solved_stem.with_suffix(".csv"))] == [
        "2",
        "2",
        "1",
        "1",
    ]
    assert SPECIAL_CHARACTER_LABEL in parse_svg_texts(solved_stem.with_suffix(".svg").read_bytes())
    regret_stem = tmp_path / "adversary_regret_by_env_steps"
    assert [row["mean"] for row in read_csv_rows(regret_stem.with_suffix(".csv"))] == ["0.5"]
    assert "_unfinished" in parse_svg_texts(regret_stem.with_suffix(".svg").read_bytes())


def test_report_of_run_with_only_a_manifest(runs_path, tmp_path):
    shutil.copy(runs_path / "c/run.json", tmp_path)
    report = ParsedReport(paired.report(tmp_path, tmp_path / "new/r.html"))
    assert "0 of 4" in report.texts
    assert "img" not in report.tags


def test_non_utf8_names_and_a_symbolic_link_as_output(runs_path, tmp_path, capsys):
    name = os.fsdecode(b"caf\xe9")
    shutil.copytree(runs_path / "c", tmp_path / name)
    link, figure_directory = tmp_path / f"{name}.html", tmp_path / f"{name} figures"
    link.symlink_to(tmp_path / "target.html")
    flags = [f"--output={link}", f"--figures={figure_directory}", f"--label={name}"]
    cli.main(["report", str(tmp_path / name), "--import=tests.helpers.slider", *flags])
    assert r"caf\udce9.html" in capsys.readouterr().out
    assert link.is_symlink()
    assert r"caf\udce9" in ParsedReport(tmp_path / "target.html").texts
    [row] = read_csv_rows(figure_directory / "adversary_regret_by_env_steps.csv")
    assert row["method"] == r"caf\udce9"


def test_figure_renders_as_pdf():
    chart = figures.BarChart(
        "name", "$\\title$", [figures.Bar(SPECIAL_CHARACTER_LABEL, Estimate(0.5, 0.4, 0.6))]
    )
    assert figures.render_figure(chart, "pdf", standalone=True).startswith(b"%PDF")


def test_bar_chart_and_its_csv_have_student_intervals():
    rates = {"a": 0.4, "b": 0.5, "c": 0.6}
    scores = [Score(run, "L", 10, rate, rate, 0, 1, "s", "A", 9, 0) for run, rate in rates.items()]
    domain = types.SimpleNamespace(published=lambda suite: None)
    runs = [types.SimpleNamespace(name=run, domain=domain) for run in rates]
    [results] = build_suite_results([Method("A", "red", runs, [], runs)], scores, has_success=True)
    _, row = results.figures[0].iterate_csv_rows()
    # t(0.975, 2) = 4.3027, and the standard error is 0.1 / sqrt(3).
    assert row[1:4] == pytest.approx((0.5, 0.2516, 0.7484), abs=1e-4)


def test_bar_chart_shows_negative_returns():
    returns = [figures.Bar("A", Estimate(-1234.5, -1300, -1100)), figures.Bar("B", Estimate(7.5))]
    chart = figures.BarChart("name", "title", returns, "mean_return")
    texts = parse_svg_texts(figures.render_figure(chart, "svg", standalone=False))
    assert {"-1,234", "7.50", "\N{MINUS SIGN}1000", "mean return"} <= set(texts)


def test_training_report_evaluates_only_tune(tmp_path, monkeypatch, capsys):
    suite_names, load_suite = [], multigrid.MazeDomain.suite

    def record_suite_name(domain, name):
        suite_names.append(name)
        return load_suite(domain, name)

    monkeypatch.setattr(multigrid.MazeDomain, "suite", record_suite_name)
    settings = {"write_report": True, "quiet": False, "domain_randomization": True}
    paired.train_eval(tmp_path, **trainers.FEEDFORWARD | settings, num_train_steps=1)

    assert set(suite_names) == {"tune"}
    assert capsys.readouterr().out.endswith(f"\nReport       {tmp_path / 'report.html'}\n")
    report = ParsedReport(tmp_path / "report.html")
    assert {"MiniMaze", "Walls", "Iteration 0", "Iteration 1"} <= set(report.texts)
    assert {"solved", "One run, so no interval over seeds: DR."} <= set(report.texts)
    assert not {"Regret", "published solved rates"} & set(report.texts)
    assert len(report.decode_images("png")) == 18
    assert [Image.open(io.BytesIO(gif)).is_animated for gif in report.decode_images("gif")] == [
        True
    ] * 2


def test_training_returns_results_if_report_fails(runs_path, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(page, "build_contents", lambda *_: 1 / 0)
    shutil.copytree(runs_path / "a", tmp_path / "run")
    results = paired.train_eval(tmp_path / "run", write_report=True)
    output = capsys.readouterr()
    assert "Tune/SolvedRate" in results
    assert "its report was not written (ZeroDivisionError" in output.err
    assert "report.html" not in output.out


def test_published_results_appear_only_with_their_suite(runs_path, tmp_path, monkeypatch):
    maze, mini = multigrid.maze("Adversarial"), multigrid.maze("MiniAdversarial")
    assert maze.published("worst 1%").solved_rates["SFL"] == 0.87
    assert not any([mini.published("worst 1%"), maze.published("jaxued8"), maze.published("tune")])

    monkeypatch.setattr(Slider, "published", lambda _, suite: maze.published(suite))
    suites = ["accel12", "other"]
    paired.report(runs_path / "a", tmp_path / "r.html", figures=tmp_path, suites=suites, episodes=2)
    assert sum("arXiv 2203.01302" in text for text in ParsedReport(tmp_path / "r.html").texts) == 1
    rates = {
        row["method"]: row["solved_rate"]
        for row in read_csv_rows(tmp_path / "scores_on_accel12.csv")
    }
    assert rates["ACCEL"] == "0.9"
    assert len(read_csv_rows(tmp_path / "scores_on_other.csv")) == 1


def test_invalid_rows_and_null_values_in_a_log_are_skipped(runs_path, tmp_path):
    shutil.copy(runs_path / "a/run.json", tmp_path)
    (tmp_path / "metrics.jsonl").write_text('[1]\n{"iteration": 3, "seconds": null}\n')
    assert "3 of 4" in ParsedReport(paired.report(tmp_path, tmp_path / "r.html")).texts
