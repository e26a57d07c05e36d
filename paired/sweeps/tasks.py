"""The functions that run on Ray workers."""

import contextlib
import enum
import os
import pickle
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from paired.core import threads
from paired.core.imports import import_module
from paired.runs.run_directory import RunDirectory
from paired.sweeps.jobs import Job
from uedcore.errors import UserError

_POLL_INTERVAL_SECONDS = 0.2
_LOCK_TIMEOUT_SECONDS = 120  # NFS keeps a dead host's lock for one lease: 90 s by default.
_EXTERNAL_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT)


class TaskContext(NamedTuple):
    """The values that are common to all tasks of a sweep."""

    marker_path: Path  # A new file in root_dir. It is absent on a node that does not share that.
    working_directory: Path
    gpus_per_run: float


class TaskStatus(enum.Enum):
    FINISHED = enum.auto()
    FAILED = enum.auto()  # A retry would fail too.
    LOST = enum.auto()  # The worker or trainer was killed externally, so a retry can succeed.
    CANCELED = enum.auto()  # On request, after saving or before training started.


class TaskResult(NamedTuple):
    status: TaskStatus
    cause: str = ""


CANCELED_RESULT = TaskResult(TaskStatus.CANCELED, "The task was canceled.")


def find_storage_error(context: TaskContext) -> str:
    """Returns an error message if this node does not share root_dir, or an empty string."""
    if context.marker_path.exists():
        return ""
    return (
        f"Node {socket.gethostname()} cannot access root_dir={str(context.marker_path.parent)!r}. "
        "Put root_dir on storage that every node mounts at the same path."
    )


def find_settings_error(jobs: Sequence[Job], context: TaskContext) -> str:
    """Creates a trainer for each job. Returns the first error message, or an empty string.

    It writes no file, but changes the process's environment, working directory and thread pools.
    """
    os.environ.update(_get_gpu_environment(context.gpus_per_run))
    if context.working_directory.is_dir():
        os.chdir(context.working_directory)
    try:
        for module in jobs[0].imports:
            import_module(module)
        threads.set_thread_count(jobs[0].num_threads)
        from paired.training.trainer import Trainer

        for job in jobs:
            with job.prefix_errors():
                settings = job.resolve_settings().settings
                try:
                    Trainer(job.directory, settings, settings.create_domain())
                except UserError:
                    raise
                except Exception as error:  # Raised by a user-defined component.
                    cause = " ".join(f"{type(error).__name__}: {error}".split())
                    raise UserError(f"{cause} (for the traceback: {job.command})") from None
    except UserError as error:
        return str(error)
    return ""


def run_job(job: Job, context: TaskContext) -> TaskResult:
    """Runs `job.command` in a subprocess, until it exits or Ray cancels the task."""
    import ray

    if message := find_storage_error(context):
        return TaskResult(TaskStatus.FAILED, message)
    _wait_for_lock(job.directory)
    job.log_path.parent.mkdir(parents=True, exist_ok=True)
    node_id = ray.get_runtime_context().get_node_id()[:8]
    with job.log_path.open("a+", encoding="utf-8", errors="replace") as log:
        log.write(f"# On {socket.gethostname()}, node {node_id}, worker {os.getpid()}\n")
        log.write(f"# {job.command}\n")
        log.flush()
        output_offset = log.tell()
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "paired.cli.supervised_process", *job.arguments],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            cwd=context.working_directory if context.working_directory.is_dir() else None,
            env=os.environ | _get_gpu_environment(context.gpus_per_run),
            start_new_session=True,
        ) as trainer:
            try:
                assert trainer.stdin
                with contextlib.suppress(BrokenPipeError):  # The exit status gives the cause.
                    pickle.dump(job, trainer.stdin)
                _wait_for_exit(trainer)
            except KeyboardInterrupt:  # Ray raises this to cancel a task.
                trainer.terminate()
                print("# Stopping", file=log, flush=True)
                _wait_for_exit(trainer)
                if trainer.returncode in (128 + signal.SIGTERM, -signal.SIGTERM):
                    return CANCELED_RESULT
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(trainer.pid, signal.SIGKILL)
        log.seek(output_offset)
        return classify_exit(trainer.returncode, log.read())


def classify_exit(return_code: int, output: str) -> TaskResult:
    """Determines the status of an attempt, and the cause if it did not finish.

    Args:
        return_code: The trainer's: -N if signal N killed it, or 128 + N if it handled that signal.
        output: The trainer's standard output and standard error.
    """
    if return_code == 0:
        return TaskResult(TaskStatus.FINISHED)
    signal_number = -return_code if return_code < 0 else return_code - 128
    if signal_number in _EXTERNAL_SIGNALS:
        signal_name = signal.Signals(signal_number).name
        return TaskResult(TaskStatus.LOST, f"The trainer received {signal_name}.")
    if return_code < 0:
        description = signal.strsignal(signal_number)
        return TaskResult(TaskStatus.FAILED, f"The trainer crashed: {description}.")
    # The cause in a traceback is its first unindented line. More lines may follow that.
    causes = re.findall(r"^(?:paired: |Traceback .*\n(?:[ \t].*\n)+)(.+)", output, re.MULTILINE)
    default_cause = f"The trainer exited with status {return_code}."
    lines = causes or output.strip().splitlines() or [default_cause]
    return TaskResult(TaskStatus.FAILED, lines[-1])


def _wait_for_exit(process: subprocess.Popen) -> None:
    while process.poll() is None:
        time.sleep(_POLL_INTERVAL_SECONDS)  # Ray's cancellation cannot interrupt a blocking wait.


def _wait_for_lock(run: RunDirectory) -> None:
    """Waits for a lost trainer's lock to expire. After a timeout, the new trainer reports it."""
    deadline = time.monotonic() + _LOCK_TIMEOUT_SECONDS
    while run.exists() and time.monotonic() < deadline:
        with contextlib.suppress(UserError), run.hold_lock(is_new=False):
            return
        time.sleep(_POLL_INTERVAL_SECONDS)


def _get_gpu_environment(gpus_per_run: float) -> dict[str, str]:
    """Returns variables that stop TensorFlow from allocating all memory of every visible GPU."""
    if not gpus_per_run:
        return {"CUDA_VISIBLE_DEVICES": ""}
    return {"TF_FORCE_GPU_ALLOW_GROWTH": "true"} if gpus_per_run < 1 else {}
