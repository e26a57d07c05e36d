"""Reads the runs of each method for the report."""

import math
from typing import NamedTuple

from paired.reporting.curves import MetricsLog
from paired.runs.metrics_file import read_metrics
from paired.runs.run import Run
from paired.settings.description import describe_adversary
from uedcore.errors import UserError


class Method(NamedTuple):
    """Runs that differ only in their seed."""

    name: str
    color: str
    runs: list[Run]
    logs: list[MetricsLog]  # One for each of `runs`.
    exported_runs: list[Run]  # The runs that have a protagonist to evaluate.

    @property
    def adversary_description(self) -> str:
        """The adversary's objective, or "" if the method has no adversary."""
        return " ".join(describe_adversary(self.runs[0].settings))

    @classmethod
    def from_runs(cls, name: str, color: str, runs: list[Run]) -> Method:
        return cls(name, color, runs, list(map(_read_log, runs)), list(filter(_has_export, runs)))


def _read_log(run: Run) -> MetricsLog:
    """Reads the finite numbers in each row of the run's metrics.jsonl."""
    return [
        {
            tag: float(value)
            for tag, value in row.items()
            if isinstance(value, int | float) and math.isfinite(value)
        }
        for row in read_metrics(run.directory.metrics_path)
    ]


def _has_export(run: Run) -> bool:
    try:
        return bool(run.select_iterations())
    except UserError:
        return False
