"""The checks of node resources, shared storage and settings that precede a sweep's training."""

import contextlib
import secrets
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from paired.core import atomic_files
from paired.sweeps import tasks
from paired.sweeps.jobs import Job
from paired.sweeps.tasks import TaskContext
from uedcore.errors import TrainingError, UserError


@contextlib.contextmanager
def create_marker_file(root: Path) -> Iterator[Path]:
    """Yields a new file in `root`. On exit, removes it and any new directory that is empty."""
    new_directories = [path for path in (root, *root.parents) if not path.exists()]
    marker_path = root / f".sweep-{secrets.token_hex(8)}"
    try:
        atomic_files.write_file(marker_path, "")
        yield marker_path
    finally:
        atomic_files.remove_path(marker_path)
        with contextlib.suppress(OSError):
            for directory in new_directories:
                directory.rmdir()


def check_nodes(cpu_count: int, context: TaskContext, is_external_cluster: bool) -> None:
    """Checks that a node has the resources for a run, and that all such nodes share root_dir.

    Args:
        cpu_count: The CPUs that the largest run requires.
        context: Supplies the GPU count and the marker file.
        is_external_cluster: If true, nodes can join later, so missing resources are only a warning.

    Raises:
        UserError: A check failed.
    """
    required = {"CPU": cpu_count, "GPU": context.gpus_per_run}
    resources_by_node = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
    eligible_node_ids = [
        node_id
        for node_id, resources in resources_by_node.items()
        if all(resources.get(name, 0) >= amount for name, amount in required.items())
    ]
    if not eligible_node_ids:
        max_cpus, max_gpus = (
            max(resources.get(name, 0) for resources in resources_by_node.values())
            for name in required
        )
        message = (
            f"A run requires {cpu_count} CPUs and {context.gpus_per_run:g} GPUs, "
            f"and no node has both: the maxima are {max_cpus:g} CPUs and {max_gpus:g} GPUs."
        )
        if not is_external_cluster:
            raise UserError(f"{message} Lower --cpus_per_run or --gpus_per_run.")
        print(f"{message} Waiting for a larger node to join.", file=sys.stderr)
    check = ray.remote(num_cpus=0)(tasks.find_storage_error)
    strategies = (NodeAffinitySchedulingStrategy(id_, soft=True) for id_ in eligible_node_ids)
    _raise_first_error(
        [check.options(scheduling_strategy=strategy).remote(context) for strategy in strategies]
    )


def check_settings(jobs: Sequence[Job], context: TaskContext, task_options: dict[str, Any]) -> None:
    """Creates a trainer for one seed of each group, on a worker with a run's resources.

    Raises:
        UserError: A trainer cannot be created.
    """
    one_job_per_group = list({job.group: job for job in jobs}.values())
    # With max_calls=1 the worker exits afterwards, which releases its memory and GPU.
    check = ray.remote(max_calls=1, **task_options)(tasks.find_settings_error)
    _raise_first_error([check.remote(one_job_per_group, context)])


def _raise_first_error(references: list[ray.ObjectRef]) -> None:
    """Waits for tasks that each return an error message or an empty string."""
    try:
        messages = list(filter(None, ray.get(references)))
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise TrainingError(f"A worker could not check the sweep: {cause}") from None
    if messages:
        raise UserError(messages[0])
