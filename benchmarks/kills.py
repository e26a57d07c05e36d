"""Kills runs with SIGKILL at seeded times, resumes them, and compares with uninterrupted runs.

Usage: python -m benchmarks.kills [KILLS]
"""

import random
import sys
import tempfile
import time
from pathlib import Path

from tests.helpers.kills import launch_training, read_run_state

_COMMON_FLAGS = [
    "--gin_file=mini",
    "--nowrite_report",
    "--train_checkpoint_interval=5",
    "--log_interval=3",
    "--eval_interval=10",
    "--policy_checkpoint_interval=20",
    "--max_exports=5",
]
_FLAGS_BY_METHOD = {
    "PAIRED with populations": ["--population_size=2", "--adversary_population_size=2"],
    "ACCEL": ["--gin_file=accel", "--buffer_size=200"],
}


def compare_runs(expected_root: Path, actual_root: Path) -> tuple[bool, str]:
    """Returns whether two runs are identical apart from timings, and a description of that."""
    expected, actual = read_run_state(expected_root), read_run_state(actual_root)
    mismatches = [name for name in expected if expected[name] != actual[name]]
    return not mismatches, f"differs in {', '.join(mismatches)}" if mismatches else "identical"


def main(total_kill_count: int = 50) -> None:
    generator, launch_count = random.Random(0), total_kill_count // len(_FLAGS_BY_METHOD)
    all_identical = True
    for method, method_flags in _FLAGS_BY_METHOD.items():
        flags = [*_COMMON_FLAGS, f"--num_train_steps={30 * launch_count}", *method_flags]
        with tempfile.TemporaryDirectory() as directory:
            reference_root, killed_root = Path(directory, "reference"), Path(directory, "killed")
            start_time, kill_count = time.monotonic(), 0
            launch_training(reference_root, flags)
            for index in range(launch_count):
                kill_point = f"after:{generator.randint(1, 25)}:{generator.uniform(0, 0.2):.3f}"
                if index % 5 == 4:
                    kill_point = "save:1"
                kill_count += launch_training(killed_root, flags, kill_point)
            launch_training(killed_root, flags)
            is_identical, description = compare_runs(reference_root, killed_root)
        seconds = time.monotonic() - start_time
        print(f"{method}: {kill_count} kills in {seconds:.0f} s, {description}", flush=True)
        all_identical &= is_identical
    sys.exit(not all_identical)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
