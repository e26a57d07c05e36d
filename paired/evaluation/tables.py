"""Arranges scores as tables of strings, for any output format."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from paired.evaluation import statistics
from paired.evaluation.intervals import Estimate
from paired.evaluation.scores import Score
from paired.evaluation.statistics import METRIC_TITLES, MethodResult

_MAX_METHODS_FOR_ALL_PAIRS = 4  # With more methods, each is compared with the first only.
_MAX_METHOD_COLUMNS = 4

type _ResultsByMethod = dict[str, MethodResult]


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def build_tables(scores: Sequence[Score], has_success: bool = True) -> list[Table]:
    """Builds each suite's tables: scores by level, means by method, and their differences.

    Args:
        scores: The scores of all methods.
        has_success: Whether the domain defines success. If False, only returns are shown.

    Returns:
        The tables that have at least one row.
    """
    tables = []
    for suite, results in statistics.aggregate_scores(scores).items():
        metrics = _select_metrics(results, has_success)
        solvable_fractions = {s.level: s.solvable for s in scores if s.suite == suite}
        if len(solvable_fractions) > 1 or min(solvable_fractions.values()) < 1:
            tables += [
                _build_levels_table(suite, group, metrics, solvable_fractions)
                for group in _split_methods(results)
            ]
        tables.append(_build_means_table(suite, results, metrics))
        tables.append(_build_differences_table(suite, results, metrics))
    return [table for table in tables if table.rows]


def build_footnotes(scores: Sequence[Score], has_success: bool = True) -> list[str]:
    """Explains each interval or column that the tables omit."""
    single_run_names: dict[str, None] = {}
    has_zero_variance = False
    for results in statistics.aggregate_scores(scores).values():
        metrics = _select_metrics(results, has_success)
        for name, result in results.items():
            if result.run_count > 1:
                estimates = _estimate_columns(result, metrics).values()
                has_zero_variance |= any(e.low is None and np.isfinite(e.value) for e in estimates)
            elif result.iterations:  # A baseline is not trained, so it has no seeds.
                single_run_names[name] = None
    footnotes = []
    if single_run_names:
        footnotes.append(f"One run, so no interval over seeds: {'; '.join(single_run_names)}.")
    if has_zero_variance:
        footnotes.append("A value that does not vary between runs has no interval.")
    if not has_success:
        footnotes.append("No episode reported success, so the tables show returns only.")
    return footnotes


def format_estimate(estimate: Estimate, sign: str = "") -> str:
    """Formats `estimate` as "value [low, high]". `sign` is the format spec's sign option."""
    value, low, high = estimate
    if math.isnan(value):
        return "n/a"
    spec = f"{sign}.{0 if abs(value) >= 100 else 2}f"  # Returns can be large.
    return f"{value:{spec}}" + ("" if low is None else f" [{low:{spec}}, {high:{spec}}]")


def _split_methods(results: _ResultsByMethod) -> list[_ResultsByMethod]:
    """Splits `results` into groups of similar size, each of at most `_MAX_METHOD_COLUMNS`."""
    group_size = math.ceil(len(results) / math.ceil(len(results) / _MAX_METHOD_COLUMNS))
    return list(map(dict, itertools.batched(results.items(), group_size, strict=False)))


def _select_metrics(results: _ResultsByMethod, has_success: bool) -> dict[str, str]:
    """Returns the titles of the metrics to show. SPL requires `Game.fewest_actions`."""
    has_spl = any(not np.isnan(result.values["spl"]).all() for result in results.values())
    is_shown = {"solved_rate": has_success, "mean_return": True, "spl": has_success and has_spl}
    return {metric: title for metric, title in METRIC_TITLES.items() if is_shown[metric]}


def _estimate_columns(result: MethodResult, metrics: dict[str, str]) -> dict[str, Estimate]:
    """Computes one method's row of the means table, by column title."""
    columns = {}
    for metric, title in metrics.items():
        columns[title] = result.estimate_mean(metric)
        if metric == "solved_rate" or "spl" not in metrics:  # At most four columns.
            columns[f"{title}, IQM"] = result.estimate_iqm(metric)
    return columns


def _build_levels_table(
    suite: str,
    results: _ResultsByMethod,
    metrics: dict[str, str],
    solvable_fractions: dict[str, float],
) -> Table:
    def format_cell(result: MethodResult, level: str) -> str:
        if level not in result.levels:
            return ""
        means = (result.values[metric][:, result.levels.index(level)].mean() for metric in metrics)
        return " / ".join(format_estimate(Estimate(mean)) for mean in means)

    def format_label(level: str, fraction: float) -> str:
        if not fraction < 1:  # Also true for NaN.
            return level
        return f"{level} ({fraction:.0%} solvable)" if fraction else f"{level} (unsolvable)"

    rows = [
        [format_label(level, fraction), *(format_cell(r, level) for r in results.values())]
        for level, fraction in solvable_fractions.items()
    ]
    return Table(f"{suite}: {' / '.join(metrics.values())} by level", ["level", *results], rows)


def _build_means_table(suite: str, results: _ResultsByMethod, metrics: dict[str, str]) -> Table:
    rows = []
    for name, result in results.items():
        columns = _estimate_columns(result, metrics)
        iterations = ", ".join(map(str, result.iterations))
        cells = map(format_estimate, columns.values())
        rows.append([name, str(result.run_count), iterations, *cells])
    header = ["method", "runs", "iteration", *columns]
    has_intervals = any(result.run_count > 1 for result in results.values())
    return Table(f"{suite}: means{', with 95% intervals over runs' * has_intervals}", header, rows)


def _build_differences_table(
    suite: str, results: _ResultsByMethod, metrics: dict[str, str]
) -> Table:
    names = [name for name, result in results.items() if result.run_count > 1]
    pairs = list(itertools.combinations(names, 2))
    if len(names) > _MAX_METHODS_FOR_ALL_PAIRS:
        pairs = pairs[: len(names) - 1]
    rows = []
    for first_name, second_name in pairs:
        first, second = results[first_name], results[second_name]
        if first.levels == second.levels:  # A suite may depend on a run's settings.
            differences = (statistics.compare_methods(first, second, metric) for metric in metrics)
            rows.append([first_name, second_name, *(format_estimate(d, "+") for d in differences)])
    return Table(f"{suite}: differences", ["method", "minus", *metrics.values()], rows)
