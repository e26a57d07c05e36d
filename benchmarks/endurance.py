"""Records memory, trace counts and disk usage during a long run.

Usage: python -m benchmarks.endurance [ITERATIONS]
"""

import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import psutil
from tabulate import tabulate

import paired

_SAMPLE_COUNT = 10
_EXPORT_COUNT = 50


def measure_disk_usage(root: Path) -> tuple[int, int]:
    """Returns the bytes of the files other than logs, and the bytes of the logs."""
    sizes = [(path.name, path.stat().st_size) for path in root.rglob("*") if path.is_file()]
    log_bytes = sum(size for name, size in sizes if name.startswith(("events", "metrics")))
    return sum(size for _, size in sizes) - log_bytes, log_bytes


def main(iteration_count: int = 10_000) -> None:
    from tensorflow.python.framework import func_graph

    settings: dict[str, Any] = paired.read_gin("mini") | {
        "buffer_size": 500,
        "num_edits": 5,
        "num_train_steps": iteration_count,
        "policy_checkpoint_interval": iteration_count // _EXPORT_COUNT,
        "quiet": True,
        "write_report": False,
    }
    rows: list[list[float]] = []
    trace_function, trace_count = func_graph.func_graph_from_py_func, 0

    # Not a mock, whose record of the arguments would keep every graph in memory.
    def count_trace(*args: Any, **kwargs: Any) -> Any:
        nonlocal trace_count
        trace_count += 1
        return trace_function(*args, **kwargs)

    def record_sample(_: Any, iteration: int) -> None:
        if iteration % (iteration_count // _SAMPLE_COUNT) == 0:
            sizes = psutil.Process().memory_info().rss, *measure_disk_usage(Path(root_dir))
            rows.append([iteration, trace_count, *(size / 2**20 for size in sizes)])

    with (
        tempfile.TemporaryDirectory() as root_dir,
        mock.patch.object(func_graph, "func_graph_from_py_func", count_trace),
    ):
        paired.train_eval(root_dir, **settings, iteration_callback=record_sample)
    headers = ["Iteration", "Functions traced", "Memory, MB", "Disk without logs, MB", "Logs, MB"]
    print(tabulate(rows, headers, "github", floatfmt=".1f"))
    print(f"\nMemory grew by {rows[-1][2] / rows[0][2] - 1:.1%} after the first sample.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
