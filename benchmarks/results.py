"""Evaluates complete runs, and prints the plain-maze tables of docs/results.md.

Usage: python -m benchmarks.results CSV [SWEEP_DIRECTORY]

The CSV has one row per seed. With a sweep directory, its runs' rows are added or replaced first.
"""

import functools
import sys
from collections.abc import Sequence

from benchmarks.result_tables import (
    Row,
    RowsByMethod,
    Study,
    compute_suite_mean,
    format_markdown,
    format_mean,
    get_column,
    print_tables,
)
from paired.evaluation.scores import Score

_SUITES = ["tune", "accel12", "jaxued8", "loops", "PerfectMazeLarge", "PerfectMazeXL"]
_SCORE_TITLES = {
    "accel12": "`accel12`",
    "accel12_untuned": "`accel12` untuned",
    "accel12_spl": "`accel12` SPL",
    "jaxued8": "`jaxued8`",
    "loops": "`loops`",
    "worst_percent": "Worst 1%",
    "maze_51": "51x51",
    "maze_101": "101x101",
}
_LEVEL_METRIC_TAGS = {
    "solvable": "Adversary/IsPassable",
    "path": "Adversary/SolvablePathLength",
    "reshuffled_path": "Adversary/ReshuffledPathLength",
    "variety": "Adversary/Variety",
    "random_variety": "Adversary/Variety_random",
}
_CONTROLS = {
    "paired": ["controls/frozen", "controls/random_walls", "dr"],
    "oracle": ["controls/oracle_frozen", "controls/best_dr"],
    "best": ["controls/best_dr", "oracle"],
}
_MIN_SOLVABLE_FRACTION = 0.1  # Below this, the solvable levels' paths are not representative.


def _summarize_scores(scores: Sequence[Score]) -> Row:
    compute_mean = functools.partial(compute_suite_mean, scores)
    tune_levels = {score.level for score in scores if score.suite == "tune"}
    return {suite: compute_mean(suite) for suite in ("tune", "accel12", "jaxued8", "loops")} | {
        "accel12_untuned": compute_mean("accel12", excluded_levels=tune_levels),
        "accel12_spl": compute_mean("accel12", "spl"),
        "worst_percent": compute_mean("worst 1%"),
        "maze_51": compute_mean("PerfectMazeLarge"),
        "maze_101": compute_mean("PerfectMazeXL"),
    }


def format_levels_table(rows_by_method: RowsByMethod) -> str:
    table_rows = []
    for method, rows in rows_by_method.items():
        if rows[0]["solvable"]:
            solvable, length, reshuffled_length, variety, random_variety = (
                get_column(rows, name) for name in _LEVEL_METRIC_TAGS
            )
            path_cells = ["", "", ""]
            if solvable.min() > _MIN_SOLVABLE_FRACTION:
                ratio = format_mean(length / reshuffled_length)
                path_cells = [f"{length.mean():.1f}", f"{reshuffled_length.mean():.1f}", ratio]
            variety_cell = format_mean(variety / random_variety)
            table_rows.append([f"`{method}`", f"{solvable.mean():.2f}", *path_cells, variety_cell])
    header = ["Solvable", "Path length", "With walls reshuffled", "Ratio", "Relative variety"]
    return format_markdown(["Method", *header], table_rows)


_STUDY = Study(
    {"suites": _SUITES, "worst_case": True},
    _summarize_scores,
    _SCORE_TITLES,
    _LEVEL_METRIC_TAGS,
    _CONTROLS,
    ["accel12", "jaxued8", "loops", "worst_percent"],
    format_levels_table,
)

if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    print_tables(_STUDY, *sys.argv[1:])
