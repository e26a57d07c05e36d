"""Expands a grid into a list of jobs, and runs the checks that need no TensorFlow."""

import dataclasses
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from paired.core.imports import import_module
from paired.core.paths import expand_user_path
from paired.runs.run_directory import RunDirectory
from paired.sweeps import axes
from paired.sweeps.directory_names import format_preset_directory, format_values_directory
from paired.sweeps.jobs import Job, serialize_settings
from uedcore.errors import UserError

# Settings that gin bindings must not set in a sweep, and the flag that sets each.
_RESERVED_SETTINGS = {
    "random_seed": "--seeds",
    "num_threads": "--cpus_per_run",
    "root_dir": "--root_dir",
}


@dataclasses.dataclass(frozen=True)
class Grid:
    """The flags of `paired sweep` that define the runs and their resources."""

    presets: Sequence[str] = ("paired",)
    seeds: Sequence[int] = (0,)
    vary: Sequence[str] = ()
    gin_files: Sequence[str] = ()
    gin_params: Sequence[str] = ()
    imports: Sequence[str] = ()
    cpus_per_run: int | None = None  # None: the stored num_threads of existing runs, or 1.
    gpus_per_run: float = 0

    def __post_init__(self) -> None:
        for name in ("presets", "vary", "gin_files", "gin_params", "imports"):
            value = getattr(self, name)
            texts = [value] if isinstance(value, str | os.PathLike) else value
            object.__setattr__(self, name, tuple(map(str, texts)))
        object.__setattr__(self, "seeds", tuple(self.seeds))
        for flag, values in {"--preset": self.presets, "--seeds": self.seeds}.items():
            if not values:
                raise UserError(f"{flag} needs at least one value.")
            axes.reject_duplicates(flag, values)
        cpus, gpus = self.cpus_per_run, self.gpus_per_run
        if not (cpus is None or (isinstance(cpus, int) and cpus >= 1)):
            raise UserError(f"--cpus_per_run must be a positive integer, not {cpus}.")
        if not (gpus == 0 or 0.01 <= gpus <= 1):  # A run uses one device.
            raise UserError(f"--gpus_per_run must be 0, or between 0.01 and 1, not {gpus}.")


class SweepPlan(NamedTuple):
    root: Path  # Absolute.
    jobs: list[Job]
    unfinished_jobs: list[Job]  # A subset of `jobs`.
    warnings: list[str]


def plan_sweep(root_dir: str | os.PathLike | None, grid: Grid) -> SweepPlan:
    """Lists one job for each distinct combination of settings in `grid`. Writes no file.

    Raises:
        UserError: `root_dir` or a job's settings are invalid, or conflict with a stored run's.
    """
    plan = SweepPlan(_validate_root(root_dir), [], [], [])
    for module in grid.imports:
        import_module(module)
    jobs_by_settings: dict[str, Job] = {}
    jobs = list(_expand_grid(plan.root, grid))
    for job in jobs if grid.cpus_per_run else _restore_thread_counts(jobs):
        with job.prefix_errors():
            settings, warnings = job.resolve_settings()
            is_finished = job.is_finished(settings)
        job = dataclasses.replace(job, planned_settings=serialize_settings(settings))
        first_job = jobs_by_settings.setdefault(job.planned_settings, job)
        if first_job is not job:  # The report would count a duplicate as another seed.
            plan.warnings.append(
                f"{job.group} is skipped: its settings equal those of {first_job.group}."
            )
            continue
        plan.jobs.append(job)
        if not is_finished:
            plan.unfinished_jobs.append(job)
            plan.warnings.extend(f"{job.group}: {warning}" for warning in warnings)
            plan.warnings.extend(_describe_thread_count_change(job))
    return plan._replace(warnings=list(dict.fromkeys(plan.warnings)))


def _expand_grid(root: Path, grid: Grid) -> Iterator[Job]:
    """Yields jobs in seed-major order, so that an interrupted sweep has runs of every method."""
    varied_axes = axes.parse_axes(grid.vary)
    for binding in (*grid.gin_params, *(axis[0].binding for axis in varied_axes)):
        match = re.match(r"\s*(?:\w+\.)?train_eval\.(\w+)", binding)
        if match and match[1] in _RESERVED_SETTINGS:
            raise UserError(f"In a sweep, {_RESERVED_SETTINGS[match[1]]} sets {match[1]}.")
    for seed, preset, *axis_values in itertools.product(grid.seeds, grid.presets, *varied_axes):
        group = Path(format_preset_directory(preset), format_values_directory(axis_values))
        yield Job(
            root=root,
            group=group.as_posix(),
            seed=seed,
            num_threads=grid.cpus_per_run or 1,
            gin_files=(preset, *grid.gin_files),
            gin_params=(*grid.gin_params, *(value.binding for value in axis_values)),
            imports=tuple(grid.imports),
        )


def _restore_thread_counts(jobs: list[Job]) -> list[Job]:
    """Assigns each existing run its stored `num_threads`, and new runs the maximum of those."""
    stored_counts = {}
    for job in (job for job in jobs if job.directory.exists()):
        with job.prefix_errors():
            stored_counts[job] = job.directory.read_settings().num_threads
    max_count = max(stored_counts.values(), default=1)
    return [dataclasses.replace(job, num_threads=stored_counts.get(job, max_count)) for job in jobs]


def _validate_root(root_dir: str | os.PathLike | None) -> Path:
    """Returns `root_dir` as an absolute path."""
    if not root_dir:
        raise UserError("root_dir is required: the parent directory of the sweep's runs.")
    root = expand_user_path(root_dir).absolute()
    if RunDirectory(root).exists():
        raise UserError(
            f"root_dir={str(root)!r} is a run directory. Set it to a parent directory for runs."
        )
    existing_path = next(path for path in (root, *root.parents) if path.exists())
    if not existing_path.is_dir():
        raise UserError(f"root_dir={str(root)!r} cannot be a directory: {existing_path} is a file.")
    return root


def _describe_thread_count_change(job: Job) -> Iterator[str]:
    """Yields a warning if `job` resumes with a different `num_threads`."""
    if job.directory.exists():
        stored_count = job.directory.read_settings().num_threads
        if stored_count != job.num_threads:
            yield (
                f"{job.name} started with num_threads={stored_count} and resumes with "
                f"{job.num_threads}, so its weights will differ from an uninterrupted run's."
            )
