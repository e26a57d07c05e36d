"""Compares the standard/* presets with JaxUED, on the same cores.

Usage: python -m benchmarks.peers JAXUED_CHECKOUT JAXUED_PYTHON [WORKLOAD]...

Each iteration type is timed separately, and the types get the same weights in both programs. To
produce timestamps, JaxUED has to evaluate and render after each update. That overhead is timed with
one-step rollouts and subtracted. JaxUED inherits this process's environment variables.
"""

import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

from benchmarks.timing import Timing, time_command, time_preset

_REPLAY_PROBABILITY = 0.8
# Replay starts at this fraction of 4,000 levels instead of 0.5. Both programs' buffers are arrays
# of fixed size, so this shortens the benchmark without changing the work of an iteration.
_MIN_FILL = 0.05
_FILL_ITERATIONS = 7  # At 32 levels each.
_OVERHEAD_ITERATIONS = 6  # Fewer than _FILL_ITERATIONS, so that all are of one type.
_MIN_PRESET_ITERATIONS = 6

_COMMON_FLAGS = (
    "--eval_freq 1 --eval_num_attempts 1 --eval_levels SixteenRooms --checkpoint_save_interval 0"
)
_PLR_FLAGS = f"--n_walls 60 --minimum_fill_ratio {_MIN_FILL}"
_PLR_BINDINGS = (f"train_eval.buffer_min_fill = {_MIN_FILL}",)


class Workload(NamedTuple):
    """A JaxUED script and its flags, and the gin bindings that make our preset equivalent."""

    script: str
    flags: str
    iteration_count: int
    bindings: tuple[str, ...] = ()
    overhead_flags: str = "--num_steps 1 --epoch_ppo 1"  # Leave only evaluation and rendering.


# By the name of the preset in standard/.
WORKLOADS = {
    "dr": Workload("maze_dr.py", "--n_walls 60", 8),
    "robust_plr": Workload("maze_plr.py", _PLR_FLAGS, _FILL_ITERATIONS + 10, _PLR_BINDINGS),
    "accel": Workload(
        "maze_plr.py", f"{_PLR_FLAGS} --use_accel", _FILL_ITERATIONS + 14, _PLR_BINDINGS
    ),
    "paired": Workload(
        "maze_paired.py",
        "",
        3,
        ("maze.n_clutter = 48",),  # 50 adversary steps, as in JaxUED.
        "--student_num_steps 1 --student_epoch_ppo 1 --adv_num_steps 1 --adv_epoch_ppo 1",
    ),
}


def time_jaxued(python: Path, script: Path, flags: str, iteration_count: int) -> Timing:
    arguments = f"{flags} {_COMMON_FLAGS} --num_updates {iteration_count}".split()
    runner = Path(__file__).with_name("jaxued_runner.py")
    with tempfile.TemporaryDirectory() as directory:
        return time_command([python, runner, script, *arguments], Path(directory))


def compute_iteration_seconds(timing: Timing, overhead_seconds: float = 0.0) -> float:
    """Computes the time of 0.2 new, 0.8 replayed and 0.8 mutated batches, or of one new batch.

    Args:
        timing: Of a run that has a level buffer if it has more than one iteration type.
        overhead_seconds: Subtracted from the median of each type.
    """
    weights = dict.fromkeys(timing.iteration_types, _REPLAY_PROBABILITY)
    weights["new"] = 1 - _REPLAY_PROBABILITY if len(weights) > 1 else 1.0
    return sum(
        weight * (timing.compute_median_seconds(iteration_type) - overhead_seconds)
        for iteration_type, weight in weights.items()
    )


def compare_workload(name: str, checkout: Path, python: Path) -> list[str]:
    """Times both programs on one workload, and returns a table row."""
    workload, preset = WORKLOADS[name], f"standard/{name}"
    script = checkout / "examples" / workload.script
    jaxued = time_jaxued(python, script, workload.flags, workload.iteration_count)
    overhead_flags = f"{workload.flags} {workload.overhead_flags}"
    overhead_timing = time_jaxued(python, script, overhead_flags, _OVERHEAD_ITERATIONS)
    overhead_seconds = overhead_timing.compute_median_seconds()
    iteration_count = max(workload.iteration_count, _MIN_PRESET_ITERATIONS)
    ours = time_preset(preset, iteration_count, *workload.bindings)
    if workload.flags.startswith(_PLR_FLAGS):
        for timing in (jaxued, ours):
            if set(timing.iteration_types) == {"new"}:
                raise RuntimeError(f"{preset} did not replay in {iteration_count} iterations.")
    return [
        f"`{preset}`",
        _format_ratio(
            compute_iteration_seconds(jaxued, overhead_seconds), compute_iteration_seconds(ours), 2
        ),
        _format_ratio(jaxued.startup_seconds - overhead_seconds, ours.startup_seconds, 1),
        f"{jaxued.peak_megabytes:,.0f} / {ours.peak_megabytes:,.0f}",
        f"{overhead_seconds:.2f}",
    ]


def _format_ratio(numerator: float, denominator: float, decimals: int) -> str:
    return f"{numerator:.{decimals}f} / {denominator:.{decimals}f} = {numerator / denominator:.1f}x"


def main(checkout: str, python: str, *names: str) -> None:
    paths = Path(checkout).absolute(), Path(python).absolute()
    rows = [compare_workload(name, *paths) for name in names or WORKLOADS]
    headers = ["JaxUED / ours", "Seconds per iteration", "Startup, s", "Peak MB", "Subtracted, s"]
    print(tabulate(rows, headers, "github", disable_numparse=True))


if __name__ == "__main__":
    if len(sys.argv) < 3 or not set(sys.argv[3:]) <= set(WORKLOADS):
        sys.exit(__doc__)
    main(*sys.argv[1:])
