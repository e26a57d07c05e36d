"""Evaluates complete runs, and prints the key-door tables of docs/results.md.

Usage: python -m benchmarks.key_results CSV [SWEEP_DIRECTORY]

The CSV has one row per seed. With a sweep directory, its runs' rows are added or replaced first.
"""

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
from paired.evaluation.intervals import RATE_BOUNDS
from paired.evaluation.scores import Score

_SUITES = {
    "tune": "tune",
    "keys": "keys",
    "maze_17": "KeyPerfectMazeMedium",
    "maze_21": "KeyPerfectMazeLarge",
}
_LEVEL_METRIC_TAGS = {
    "needs_key": "Adversary/NeedsKey",
    "path": "Adversary/SolvablePathLength",
    "reshuffled_path": "Adversary/ReshuffledPathLength",
}


def _summarize_scores(scores: Sequence[Score]) -> Row:
    return {column: compute_suite_mean(scores, suite) for column, suite in _SUITES.items()}


def format_levels_table(rows_by_method: RowsByMethod) -> str:
    table_rows = []
    for method, rows in rows_by_method.items():
        if rows[0]["needs_key"]:
            needs_key, *lengths = (get_column(rows, name) for name in _LEVEL_METRIC_TAGS)
            length_cells = [f"{length.mean():.1f}" for length in lengths]
            table_rows.append([f"`{method}`", format_mean(needs_key, RATE_BOUNDS), *length_cells])
    header = ["Method", "Need the key", "Path length", "With walls reshuffled"]
    return format_markdown(header, table_rows)


_STUDY = Study(
    {"suites": list(_SUITES.values())},
    _summarize_scores,
    {"keys": "`keys`", "maze_17": "17x17", "maze_21": "21x21"},
    _LEVEL_METRIC_TAGS,
    {"keys/paired": ["keys/frozen", "keys/dr", "keys/plr", "keys/accel"]},
    ["keys", "maze_17", "maze_21"],
    format_levels_table,
)

if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    print_tables(_STUDY, *sys.argv[1:])
