"""Collects one CSV row for each run of a sweep, and formats the tables of docs/results.md."""

import csv
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tabulate import tabulate

import paired
from paired.core.csv_files import format_csv
from paired.core.output import write_user_file
from paired.evaluation.intervals import RATE_BOUNDS, Bounds, estimate_difference, estimate_mean
from paired.evaluation.run_discovery import find_runs
from paired.evaluation.scores import Score
from paired.evaluation.tables import format_estimate
from paired.runs.metrics_file import read_metrics
from paired.runs.run import Run

type Row = dict[str, Any]
type RowsByMethod = dict[str, list[Row]]

_RUN_COLUMNS = ["method", "seed", "iterations", "env_steps", "seconds", "threads", "tune"]


class Study(NamedTuple):
    """The evaluation and the tables of one group of presets."""

    evaluate_options: Mapping[str, Any]  # Arguments of `paired.evaluate`.
    summarize_scores: Callable[[Sequence[Score]], Row]  # To "tune" and the score columns.
    score_titles: Mapping[str, str]  # By column.
    level_metric_tags: Mapping[str, str]  # By column.
    controls: Mapping[str, Sequence[str]]  # The methods that each method is compared with.
    compared_scores: Sequence[str]
    format_levels_table: Callable[[RowsByMethod], str]


def print_tables(study: Study, csv_path: str, sweep_directory: str | None = None) -> None:
    """Prints the tables of the CSV. With a sweep directory, its runs' rows are merged in first."""
    if sweep_directory:
        _update_rows(study, Path(csv_path), _evaluate_sweep(study, Path(sweep_directory)))
    rows_by_method: RowsByMethod = {}
    for row in _read_rows(Path(csv_path)):
        rows_by_method.setdefault(row["method"], []).append(row)
    print(
        _format_scores_table(study, rows_by_method),
        _format_differences_table(study, rows_by_method),
        study.format_levels_table(rows_by_method),
        sep="\n\n",
    )


def compute_suite_mean(
    scores: Sequence[Score],
    suite: str,
    metric: str = "solved_rate",
    excluded_levels: Collection[str] = (),
) -> float:
    matches = [s for s in scores if s.suite == suite and s.level not in excluded_levels]
    return float(np.mean([getattr(score, metric) for score in matches]))


def _evaluate_sweep(study: Study, root: Path) -> list[Row]:
    """Returns one row for each run, named after its preset, and one for each baseline."""
    runs = {run.name: run for run in find_runs(root)}
    for run in runs.values():
        if not run.directory.is_complete(run.settings):
            sys.exit(f"{run.name} has not finished training.")
    scores = paired.evaluate(root, baselines=True, **study.evaluate_options)
    return [
        (
            _summarize_training(study, runs[name], root)
            if name in runs
            else {"method": name, "seed": ""}
        )
        | study.summarize_scores([score for score in scores if score.run == name])
        for name in dict.fromkeys(score.run for score in scores)
    ]


def _summarize_training(study: Study, run: Run, root: Path) -> Row:
    """Returns the run's cost, and its adversary's level metrics over the last 10% of training."""
    log = read_metrics(run.directory.metrics_path)
    last_row = log[-1]
    final_rows = [row for row in log if row["iteration"] > 0.9 * last_row["iteration"]]
    # A batch with no solvable level logs no path length.
    level_metrics = {
        name: [row[tag] for row in final_rows if tag in row]
        for name, tag in study.level_metric_tags.items()
    }
    return {
        "method": run.directory.root.parent.relative_to(root).as_posix().replace("-", "/"),
        "seed": str(run.settings.random_seed),
        "iterations": last_row["iteration"],
        "env_steps": last_row["env_steps"],
        "seconds": round(last_row["seconds"]),
        "threads": run.settings.num_threads,
    } | {name: float(np.mean(values)) for name, values in level_metrics.items() if values}


def _read_rows(path: Path) -> list[Row]:
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def _update_rows(study: Study, path: Path, new_rows: Sequence[Row]) -> None:
    """Adds `new_rows` to the CSV at `path`, replacing rows with the same method and seed."""
    old_rows = _read_rows(path) if path.exists() else []
    rows = {(row["method"], row["seed"]): row for row in [*old_rows, *new_rows]}
    sorted_rows = sorted(rows.values(), key=lambda row: not row["seed"])  # Baselines last.
    columns = [*_RUN_COLUMNS, *study.score_titles, *study.level_metric_tags]
    cells = ([row.get(column, "") for column in columns] for row in sorted_rows)
    write_user_file(path, format_csv(columns, cells))


def _format_scores_table(study: Study, rows_by_method: RowsByMethod) -> str:
    table_rows = []
    for method, rows in rows_by_method.items():
        cells = [method, "", "", ""]
        if rows[0]["seed"]:
            steps, seconds = (get_column(rows, name).mean() for name in ("env_steps", "seconds"))
            cells = [f"`{method}`", str(len(rows)), f"{steps / 1e6:.0f}M", f"{seconds / 60:.1f}"]
        cells += [format_mean(get_column(rows, name), RATE_BOUNDS) for name in study.score_titles]
        table_rows.append(cells)
    header = ["Method", "Seeds", "Env steps", "Minutes", *study.score_titles.values()]
    return format_markdown(header, table_rows)


def _format_differences_table(study: Study, rows_by_method: RowsByMethod) -> str:
    names = study.compared_scores
    table_rows = []
    for method, controls in study.controls.items():
        for control in controls:
            if {method, control} <= rows_by_method.keys():
                cells = [f"`{method}`", f"`{control}`"]
                for name in names:
                    first = get_column(rows_by_method[method], name)
                    second = get_column(rows_by_method[control], name)
                    difference = estimate_difference(first, second, RATE_BOUNDS)
                    cells.append(format_estimate(difference, "+"))
                table_rows.append(cells)
    header = ["Method", "Minus", *(study.score_titles[name] for name in names)]
    return format_markdown(header, table_rows)


def format_mean(values: np.ndarray, bounds: Bounds = (0, np.inf)) -> str:
    return format_estimate(estimate_mean(values, bounds))


def format_markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return tabulate(rows, header, "github", disable_numparse=True)


def get_column(rows: Sequence[Row], name: str) -> np.ndarray:
    return np.array([row[name] or "nan" for row in rows], float)
