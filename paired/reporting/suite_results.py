"""Builds the report's tables and bar charts for each suite, with any published results."""

from typing import NamedTuple

from paired.evaluation import statistics
from paired.evaluation.evaluator import score_methods
from paired.evaluation.intervals import Estimate
from paired.evaluation.scores import Evaluation, EvaluationRequest, Score
from paired.evaluation.tables import Table, build_footnotes, build_tables
from paired.metrics.scalars import has_solved_episode
from paired.reporting.figures import BASELINE_COLOR, Bar, BarChart
from paired.reporting.methods import Method
from uedcore.domain import Published


class SuiteResults(NamedTuple):
    suite: str
    tables: list[Table]
    footnotes: list[str]
    figures: list[BarChart]
    published: Published | None


def evaluate_methods(methods: list[Method], request: EvaluationRequest) -> Evaluation:
    """Scores the runs that have an export. The logs of all runs count toward `has_success`."""
    runs = {method.name: method.exported_runs for method in methods if method.exported_runs}
    scores, has_success = score_methods(runs, request) if runs else Evaluation([], False)
    rows = (row for method in methods for log in method.logs for row in log)
    has_success |= any(method.runs[0].domain.defines_success() for method in methods)
    return Evaluation(scores, has_success or any(map(has_solved_episode, rows)))


def build_suite_results(
    methods: list[Method], scores: list[Score], has_success: bool
) -> list[SuiteResults]:
    """Builds the tables and charts of each suite in `scores`.

    Args:
        methods: The methods that contain the runs in `scores`.
        scores: The scores of those runs, and of any baselines.
        has_success: Whether to include solved rates.
    """
    methods_by_run = {run.name: method for method in methods for run in method.runs}
    # `Score.method` may have an iteration suffix, or name a baseline, which has no run.
    methods_by_label = {s.method: methods_by_run[s.run] for s in scores if s.iteration is not None}
    colors = {label: method.color for label, method in methods_by_label.items()}
    suite_results = []
    for suite, results in statistics.aggregate_scores(scores).items():
        solved_bars, return_bars = (
            [
                Bar(label, result.estimate_mean(metric), colors.get(label, BASELINE_COLOR))
                for label, result in results.items()
            ]
            for metric in ("solved_rate", "mean_return")
        )
        trained_methods = [methods_by_label[label] for label in results if label in colors]
        if published := _get_published_results(trained_methods, suite):
            solved_bars += [
                Bar(name, Estimate(rate), source=published.source)
                for name, rate in published.solved_rates.items()
            ]
        charts = [BarChart(f"returns on {suite}", f"Return on {suite}", return_bars, "mean_return")]
        if has_success:
            charts.insert(0, BarChart(f"scores on {suite}", f"Solved on {suite}", solved_bars))
        suite_scores = [score for score in scores if score.suite == suite]
        tables = [
            table._replace(title=table.title.removeprefix(f"{suite}: "))
            for table in build_tables(suite_scores, has_success)
        ]
        footnotes = build_footnotes(suite_scores, has_success)
        suite_results.append(SuiteResults(suite, tables, footnotes, charts, published))
    return suite_results


def _get_published_results(methods: list[Method], suite: str) -> Published | None:
    """Returns the published results on `suite`, if every method's domain has them."""
    results = [method.runs[0].domain.published(suite) for method in methods]
    return results[0] if results and all(results) else None
