"""Times commands from launch to exit, and reports a run's overhead besides training.

Usage: python -m benchmarks.commands RUN
"""

import itertools
import shlex
import subprocess
import sys
import tempfile
import time

from tabulate import tabulate

from benchmarks.timing import wait_for_process

# These imports must not load TensorFlow: a child's peak memory starts at its parent's.
from paired.runs.metrics_file import read_metrics
from paired.runs.run_directory import RunDirectory

COMMANDS = [
    "train --help",
    "train --root_dir=new --gin_file=unknown",
    "evaluate RUN --suite=tune",
    "report RUN --suite=tune --output=report.html",
    "render Maze --output=maze.png",
    "render Maze --run=RUN --output=maze.gif",
    "render PerfectMazeXL --run=RUN --output=large.gif",
]


def compute_overhead_fraction(run: RunDirectory) -> float | None:
    """Computes the fraction of time that logging, evaluation and saving took.

    Returns:
        The fraction between the first and last logged iterations, or None if fewer than two exist.
    """
    rows = [row for row in read_metrics(run.metrics_path) if "Time/other" in row]
    if len(rows) < 2:
        return None
    overhead_seconds = sum(
        (row["iteration"] - previous_row["iteration"]) * row["Time/other"]
        for previous_row, row in itertools.pairwise(rows)
    )
    return overhead_seconds / (rows[-1]["seconds"] - rows[0]["seconds"])


def main(run_name: str) -> None:
    run, rows = RunDirectory.from_path_or_name(run_name), []
    for text in COMMANDS:
        arguments = [token.replace("RUN", str(run.root.absolute())) for token in shlex.split(text)]
        command = [sys.executable, "-m", "paired", *arguments]
        with tempfile.TemporaryDirectory() as directory:
            start_time = time.monotonic()
            with subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL) as process:
                exit_status, peak_megabytes = wait_for_process(process)
        seconds = time.monotonic() - start_time
        rows.append([f"`paired {text}`", seconds, peak_megabytes, exit_status])
    headers = ["Command", "Seconds", "Peak MB", "Exit status"]
    print(tabulate(rows, headers, "github", floatfmt=("", ".1f", ",.0f")))
    if (fraction := compute_overhead_fraction(run)) is not None:
        print(f"\nLogging, evaluation and saving took {fraction:.1%} of the run's time.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
