"""Submits a sweep's jobs to Ray, retries lost ones, and saves the runs on a signal."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import ray

from paired.core.interruption import Interrupted, defer_signals
from paired.sweeps import cluster, preflight, tasks
from paired.sweeps.jobs import Job
from paired.sweeps.planning import SweepPlan
from paired.sweeps.tasks import TaskContext, TaskResult, TaskStatus

MAX_LOST_ATTEMPTS = 3  # Consecutive ones, with no new checkpoint between them.
_POLL_INTERVAL_SECONDS = 0.5


class _Attempt(NamedTuple):
    job: Job
    start_iteration: int
    lost_attempt_count: int  # Of the preceding attempts, counted as for MAX_LOST_ATTEMPTS.


def execute_plan(plan: SweepPlan, gpus_per_run: float, address: str | None) -> dict[Job, str]:
    """Checks the nodes and the settings, then trains the unfinished jobs of `plan`.

    Args:
        plan: Has at least one unfinished job.
        gpus_per_run: The GPU resource of each task.
        address: A cluster's address, or None for the current connection or a local instance.

    Returns:
        The cause of failure of each job that failed.

    Raises:
        UserError: A check failed. No run has been trained.
        Interrupted: A signal arrived. The active runs have been asked to save, and have exited.
    """
    jobs = plan.unfinished_jobs
    max_cpus = max(job.num_threads for job in jobs)
    # Ray would retry indefinitely a task that exhausts a node's memory.
    task_options: dict[str, Any] = {
        "max_retries": 0,
        "num_cpus": max_cpus,
        "num_gpus": gpus_per_run,
    }
    is_external_cluster = bool(address) or ray.is_initialized()
    with cluster.connect_to_ray(address), preflight.create_marker_file(plan.root) as marker_path:
        context = TaskContext(marker_path, Path.cwd(), gpus_per_run)
        preflight.check_nodes(max_cpus, context, is_external_cluster)
        preflight.check_settings(jobs, context, task_options)
        _print_line(f"Training. Each run's output goes to a log file, such as {jobs[0].log_path}")
        return _Scheduler(ray.remote(**task_options)(tasks.run_job), context).run_jobs(jobs)


class _Scheduler:
    def __init__(self, remote_function: Any, context: TaskContext) -> None:
        self._remote_function, self._context = remote_function, context
        self._pending: dict[ray.ObjectRef, _Attempt] = {}
        self._failures: dict[Job, str] = {}

    def run_jobs(self, jobs: list[Job]) -> dict[Job, str]:
        """Runs every job until it finishes or fails. Returns the cause of each failure."""
        with defer_signals() as signals:
            try:
                for job in jobs:
                    self._submit_job(job, lost_attempt_count=0)
                while self._pending and not signals:
                    for attempt, result in self._poll_results():
                        self._handle_result(attempt, result, len(jobs))
                if signals:
                    raise self._cancel_jobs(signals[0])
            finally:
                for reference in self._pending:
                    ray.cancel(reference, force=True)
        return self._failures

    def _submit_job(self, job: Job, lost_attempt_count: int) -> None:
        attempt = _Attempt(job, job.read_checkpoint_iteration(), lost_attempt_count)
        remote_function = self._remote_function.options(num_cpus=job.num_threads)
        self._pending[remote_function.remote(job, self._context)] = attempt

    def _poll_results(self) -> Iterator[tuple[_Attempt, TaskResult]]:
        """Waits up to the poll interval, then removes and yields an attempt that has ended."""
        ready, _ = ray.wait(list(self._pending), timeout=_POLL_INTERVAL_SECONDS)
        for reference in ready:
            try:
                result = ray.get(reference)
            except ray.exceptions.TaskCancelledError:
                result = tasks.CANCELED_RESULT
            except ray.exceptions.RayTaskError as error:
                message = f"{type(error.cause).__name__}: {error.cause}"
                result = TaskResult(TaskStatus.FAILED, message.splitlines()[0])
            except ray.exceptions.RayError as error:
                message = f"The worker was lost ({type(error).__name__})."
                result = TaskResult(TaskStatus.LOST, message)
            yield self._pending.pop(reference), result

    def _handle_result(self, attempt: _Attempt, result: TaskResult, job_count: int) -> None:
        """Resubmits a lost job, or records and prints its final status."""
        job, (status, cause) = attempt.job, result
        if status is TaskStatus.LOST:
            iteration = job.read_checkpoint_iteration()
            has_progressed = iteration > attempt.start_iteration
            lost_count = 1 if has_progressed else attempt.lost_attempt_count + 1
            if lost_count < MAX_LOST_ATTEMPTS:
                _print_line(f"{job.name}: {cause} Resuming from iteration {iteration:,}.")
                self._submit_job(job, lost_count)
                return
            cause += (
                f" {lost_count} attempts were lost with no new checkpoint. "
                "The node may be out of memory."
            )
        if status is not TaskStatus.FINISHED:
            self._failures[job] = cause
        status_text = "finished." if status is TaskStatus.FINISHED else f"failed: {cause}"
        _print_line(f"[{job_count - len(self._pending)}/{job_count}] {job.name} {status_text}")

    def _cancel_jobs(self, signal_number: int) -> Interrupted:
        """Cancels all tasks and waits until they exit. Returns the exception to raise."""
        _print_line("Saving the active runs. A second Ctrl-C stops immediately.")
        for reference in reversed(self._pending):  # Queued tasks first, so that none starts.
            ray.cancel(reference)
        unsaved_names = []
        while self._pending:
            for attempt, (status, cause) in self._poll_results():
                if status in (TaskStatus.LOST, TaskStatus.FAILED):
                    unsaved_names.append(attempt.job.name)
                    _print_line(f"{attempt.job.name}: {cause}")
        summary = "Stopped and saved"
        if unsaved_names:
            summary = f"Stopped, without saving {', '.join(unsaved_names)}"
        return Interrupted(f"{summary}. To resume, run the same command again.", signal_number)


def _print_line(line: str) -> None:
    with contextlib.suppress(OSError):  # A closed pipe or terminal must not abort the runs.
        print(line, flush=True)
