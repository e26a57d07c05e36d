"""Times a trainer in a subprocess, which prints one JSON line at the end of each iteration.

Usage: python -m benchmarks.timing PRESET ITERATIONS [GIN_BINDING]...
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

_CHILD_SCRIPT = "import sys, benchmarks.timing as timing; timing.train_preset(*sys.argv[1:])"


class Timing(NamedTuple):
    """The timestamps of one process, from `time.time()`, and its peak resident memory."""

    launch_time: float
    end_times: list[float]  # Of each iteration.
    iteration_types: list[str]  # "new", "replay", "mutation" or "replay and mutation".
    peak_megabytes: float

    @property
    def startup_seconds(self) -> float:
        """The time until every iteration type has been compiled and has run once.

        It excludes the repeated "new" iterations that fill a level buffer in between.
        """
        _, *later_indices = sorted(map(self.iteration_types.index, set(self.iteration_types)))
        return self.end_times[0] - self.launch_time + sum(map(self._get_duration, later_indices))

    def compute_median_seconds(self, iteration_type: str = "new") -> float:
        """Computes the low median duration of one iteration type, without its first occurrence."""
        indices = [i for i, type_ in enumerate(self.iteration_types) if type_ == iteration_type]
        return statistics.median_low(map(self._get_duration, indices[1:]))

    def _get_duration(self, index: int) -> float:
        return self.end_times[index] - self.end_times[index - 1]


def wait_for_process(process: subprocess.Popen) -> tuple[int, float]:
    """Returns the exit status and the peak resident megabytes, in Linux's unit of `ru_maxrss`."""
    _, wait_status, usage = os.wait4(process.pid, 0)
    return os.waitstatus_to_exitcode(wait_status), usage.ru_maxrss / 1024


def time_command(command: Sequence[str | Path], working_directory: Path) -> Timing:
    """Runs `command`, which must print `{"time": ..., "type": ...}` after each iteration."""
    launch_time = time.time()
    with subprocess.Popen(
        command, cwd=working_directory, stdout=subprocess.PIPE, text=True
    ) as process:
        rows = [json.loads(line) for line in process.stdout or () if line.startswith('{"time"')]
        exit_status, peak_megabytes = wait_for_process(process)
    if exit_status:
        raise subprocess.CalledProcessError(exit_status, command)
    end_times, iteration_types = ([row[name] for row in rows] for name in ("time", "type"))
    return Timing(launch_time, end_times, iteration_types, peak_megabytes)


def time_preset(preset: str, iteration_count: int, *bindings: str) -> Timing:
    """Times the first `iteration_count` iterations of an ordinary training run."""
    with tempfile.TemporaryDirectory() as root_dir:
        arguments = [root_dir, preset, str(iteration_count), *bindings]
        command = [sys.executable, "-c", _CHILD_SCRIPT, *arguments]
        return time_command(command, Path(__file__).parents[1])


def train_preset(root_dir: str, preset: str, iteration_count: str, *bindings: str) -> None:
    """Runs in the subprocess of `time_preset`, and exits after `iteration_count` iterations."""
    import paired

    def print_timestamp(result: Any, iteration: int) -> None:
        from paired.curricula.batches import Origin  # Loads TensorFlow, so must follow its setup.

        origins = {batch_result.batch.origin for batch_result in result.batch_results}
        iteration_type = "replay" if Origin.REPLAYED in origins else "new"
        if Origin.MUTATED in origins:
            iteration_type += " and mutation"
        print(json.dumps({"time": time.time(), "type": iteration_type}), flush=True)
        if iteration == int(iteration_count):
            sys.exit()

    settings = paired.read_gin(preset, params=bindings)
    paired.train_eval(root_dir, **settings, quiet=True, iteration_callback=print_timestamp)


def main(preset: str, iteration_count: str, *bindings: str) -> None:
    timing = time_preset(preset, int(iteration_count), *bindings)
    print(f"Startup: {timing.startup_seconds:.1f} s. Peak memory: {timing.peak_megabytes:,.0f} MB.")
    for iteration_type in dict.fromkeys(timing.iteration_types):
        if timing.iteration_types.count(iteration_type) > 1:
            milliseconds = 1000 * timing.compute_median_seconds(iteration_type)
            print(f"Iteration ({iteration_type}): {milliseconds:.1f} ms")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
