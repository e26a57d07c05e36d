"""The public `sweep` function."""

import importlib.util
import os
import shlex
import sys
from pathlib import Path
from typing import Any

from paired.reporting import entry as reporting
from paired.sweeps.planning import Grid, plan_sweep
from uedcore.errors import TrainingError, UserError


def sweep(
    root_dir: str | os.PathLike,
    *,
    ray_address: str | None = None,
    dry_run: bool = False,
    report: bool = True,
    **grid_options: Any,
) -> list[Path]:
    """Trains every combination of preset, varied values and seed, and compares the runs.

    Args:
        root_dir: The parent directory of the runs. Finished runs in it are skipped.
        ray_address: A cluster's HOST:PORT. By default a local Ray instance is started.
        dry_run: Only print the command of each unfinished run.
        report: Write report.html at the end.
        **grid_options: Fields of `Grid`, such as `presets`, `seeds` and `vary`. See docs/sweeps.md.

    Returns:
        The run directories.

    Raises:
        UserError: A setting is invalid. No run has been trained.
        TrainingError: Some runs or the report failed. The other runs are finished.
        KeyboardInterrupt: After Ctrl-C or SIGTERM, once the runs have been saved.
    """
    grid = Grid(**grid_options)
    plan = plan_sweep(root_dir, grid)
    if plan.unfinished_jobs and not dry_run and not importlib.util.find_spec("ray"):
        raise UserError("A sweep needs Ray. Install paired with its [sweep] extra.")
    for warning in plan.warnings:
        print(warning, file=sys.stderr)
    finished_count = len(plan.jobs) - len(plan.unfinished_jobs)
    summary = f"Runs: {len(plan.jobs)}, of which finished: {finished_count}."
    print(summary, file=sys.stderr if dry_run else sys.stdout, flush=True)

    failures = {}
    if dry_run:
        for job in plan.unfinished_jobs:
            print(job.command)
    elif plan.unfinished_jobs:
        from paired.sweeps import scheduling  # Imports Ray.

        failures = scheduling.execute_plan(plan, grid.gpus_per_run, ray_address)

    run_paths = [job.directory.root for job in plan.jobs if job not in failures]
    errors = [f"{job.name}: {cause} See {job.log_path}" for job, cause in failures.items()]
    if errors:
        errors.insert(0, f"{len(failures)} of {len(plan.jobs)} runs failed.")
    if report and run_paths and not dry_run:
        errors += _write_report(run_paths, plan.root)
    if errors:
        raise TrainingError("\n  ".join(errors))
    return run_paths


def _write_report(run_paths: list[Path], root: Path) -> list[str]:
    """Writes the report. Returns error messages, as an exception would hide the runs' failures."""
    try:
        print(f"Wrote {reporting.report(run_paths, root / 'report.html')}")
    except Exception as error:
        return [
            f"The report was not written ({type(error).__name__}: {error}). "
            f"To retry: paired report {shlex.quote(str(root))}"
        ]
    return []
