"""Measures a sweep's speedup on two cores, and checks that lost workers do not change its runs.

Usage: python -m benchmarks.sweeps throughput
       python -m benchmarks.sweeps faults [DIRECTORY [local|cluster]...]

DIRECTORY keeps the uninterrupted reference runs for the next invocation.
"""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from benchmarks.kills import compare_runs
from tests.helpers.sweeps import PAIRED_COMMAND, create_ray_environment, read_attempts, wait_until

_MIN_SPEEDUP = 1.6
_THROUGHPUT_FLAGS = ["--preset=mini", "--seeds=0,1", "--gin_param=train_eval.num_train_steps=300"]
_RECOVERY_FLAGS = [
    "--preset=minimax",
    "--preset=dr",
    "--seeds=0,1",
    "--gin_file=mini",
    "--gin_param=train_eval.num_train_steps=60",
    "--gin_param=train_eval.train_checkpoint_interval=10",
    "--gin_param=train_eval.write_report=False",
    "--noreport",
]
_RECOVERY_RUN_COUNT = 4


def check_throughput() -> bool:
    """Times a sweep, from Ray's startup to the report, on two cores and on one."""
    cores, seconds_by_core_count = sorted(os.sched_getaffinity(0)), {}
    for core_count in (2, 1):
        with tempfile.TemporaryDirectory() as root:
            taskset = ["taskset", "-c", ",".join(map(str, cores[:core_count]))]
            command = [*taskset, *PAIRED_COMMAND, "sweep", f"--root_dir={root}", *_THROUGHPUT_FLAGS]
            start_time = time.monotonic()
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as sweep:
                line_times = [time.monotonic() - start_time for _ in sweep.stdout or ()]
            seconds = seconds_by_core_count[core_count] = time.monotonic() - start_time
            if sweep.returncode:
                return False
            run_count = len(_list_runs(Path(root)))
        print(
            f"{core_count} cores: {run_count} runs in {seconds:.0f} s "
            f"(startup {line_times[1]:.0f} s, report {line_times[-1] - line_times[-2]:.0f} s), "
            f"{3600 * run_count / seconds:.1f} runs per hour",
            flush=True,
        )
    speedup = seconds_by_core_count[1] / seconds_by_core_count[2]
    print(f"Speedup on 2 cores: {speedup:.2f}x")
    return speedup >= _MIN_SPEEDUP


def check_recovery(reference_directory: str = "", *scenario_names: str) -> bool:
    """Returns whether sweeps with killed workers produce the same runs as plain commands."""
    scenarios = {"local": _kill_worker, "cluster": _kill_worker_and_node}
    with tempfile.TemporaryDirectory() as temp_directory:
        reference_root = Path(reference_directory or temp_directory, "reference")
        dry_run = _build_recovery_command(reference_root, "--dry_run")
        for line in subprocess.check_output(dry_run, text=True).splitlines():
            subprocess.run([*PAIRED_COMMAND, *shlex.split(line)[1:], "--quiet"], check=True)
        results = []
        for name in scenario_names or scenarios:
            root = Path(temp_directory, name)
            scenarios[name](root)
            results.append(_compare_sweeps(reference_root, root))
        return all(results)


def _kill_worker(root: Path) -> None:
    with _run_sweep(root) as sweep:
        run_path = wait_until(lambda: _find_partial_run(root), sweep)
        os.kill(read_attempts(run_path)[-1].worker_pid, signal.SIGKILL)


def _kill_worker_and_node(root: Path) -> None:
    """Kills a worker on the second of two one-CPU nodes, and later that node."""
    from ray.cluster_utils import Cluster

    from paired.sweeps.cluster import LOCAL_NODE_OPTIONS, restrict_to_loopback

    with restrict_to_loopback(), contextlib.ExitStack() as stack:
        cluster = Cluster()
        stack.callback(cluster.shutdown)
        head, second = (cluster.add_node(num_cpus=1, **LOCAL_NODE_OPTIONS) for _ in range(2))
        node_id = second.node_id[:8]
        print(f"Head node: {head.node_id[:8]}. Second node: {node_id}.", flush=True)
        with _run_sweep(root, f"--ray_address={cluster.address}") as sweep:
            run_path = wait_until(lambda: _find_partial_run(root, node_id), sweep)
            os.kill(read_attempts(run_path)[-1].worker_pid, signal.SIGKILL)
            wait_until(lambda: _find_partial_run(root, node_id, excluded_path=run_path), sweep)
            cluster.remove_node(second, allow_graceful=False)


def _build_recovery_command(root: Path, *flags: str) -> list[str]:
    return [*PAIRED_COMMAND, "sweep", f"--root_dir={root}", *_RECOVERY_FLAGS, *flags]


@contextlib.contextmanager
def _run_sweep(root: Path, *flags: str) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(_build_recovery_command(root, *flags)) as sweep:
        yield sweep
    if sweep.returncode:
        raise subprocess.CalledProcessError(sweep.returncode, sweep.args)


def _find_partial_run(
    root: Path, node_id: str = "", excluded_path: Path | None = None
) -> Path | None:
    """Finds a run whose newest checkpoint is from iteration 20, on `node_id` if that is set."""
    for index_file in root.glob("*/*/train/checkpoints/ckpt-20.index"):
        run_path = index_file.parents[2]
        if run_path == excluded_path or any(index_file.parent.glob("ckpt-[3-9]0.index")):
            continue
        if read_attempts(run_path)[-1].node_id.startswith(node_id):
            return run_path
    return None


def _list_runs(root: Path) -> list[Path]:
    """Returns the run directories, relative to `root`."""
    return sorted(path.parent.relative_to(root) for path in root.glob("*/*/run.json"))


def _compare_sweeps(reference_root: Path, root: Path) -> bool:
    """Returns whether all runs equal their references, and at least one was relaunched."""
    names, all_identical, launch_count = _list_runs(reference_root), True, 0
    for name in names:
        is_identical, description = compare_runs(reference_root / name, root / name)
        node_ids = [attempt.node_id for attempt in read_attempts(root / name)]
        print(f"{root.name} {name}: {description}; launched on {', '.join(node_ids)}", flush=True)
        all_identical &= is_identical
        launch_count += len(node_ids)
    return all_identical and launch_count > len(names) == _RECOVERY_RUN_COUNT


def main(arguments: Sequence[str]) -> None:
    checks: dict[str, Callable[..., bool]] = {
        "throughput": check_throughput,
        "faults": check_recovery,
    }
    if not arguments or arguments[0] not in checks:
        sys.exit(__doc__)
    with create_ray_environment() as ray_environment:
        os.environ.update(ray_environment)
        sys.exit(not checks[arguments[0]](*arguments[1:]))


if __name__ == "__main__":
    main(sys.argv[1:])
