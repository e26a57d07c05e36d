"""Runs and observes sweeps in subprocesses, for the tests and benchmarks."""

import contextlib
import re
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

PAIRED_COMMAND = [sys.executable, "-P", "-m", "paired"]


class LoggedAttempt(NamedTuple):
    node_id: str  # The first 8 characters.
    worker_pid: int


@contextlib.contextmanager
def create_ray_environment() -> Iterator[dict[str, str]]:
    """Yields environment variables that give Ray a new token and temporary directory."""
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as directory:
        yield {"RAY_TMPDIR": directory, "RAY_AUTH_TOKEN": secrets.token_hex(16)}


def wait_until[T](
    condition: Callable[[], T | None], process: subprocess.Popen, timeout_seconds: float = 200
) -> T:
    """Polls `condition` while `process` runs, and returns its first true value.

    Raises:
        RuntimeError: `process` exited or the timeout expired. The process is killed.
    """
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        if (exit_status := process.poll()) is not None or time.monotonic() > deadline:
            process.kill()
            raise RuntimeError(f"The condition was not met: {exit_status=}, {timeout_seconds=}.")
        time.sleep(0.05)
    return value


def read_attempts(run_path: Path) -> list[LoggedAttempt]:
    """Reads the node and worker of each launch from the run's log file."""
    matches = re.findall(r"node (\w+), worker (\d+)", Path(f"{run_path}.log").read_text())
    return [LoggedAttempt(node_id, int(pid)) for node_id, pid in matches]
