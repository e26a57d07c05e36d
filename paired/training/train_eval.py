"""The entry point of training."""

import contextlib
import gc
import os
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

from paired.core import threads
from paired.reporting.entry import write_training_report
from paired.runs import resolution
from paired.runs.run import Run
from paired.runs.run_directory import RunDirectory
from paired.settings import gin_config, names
from paired.settings.components import resolve_gin
from uedcore.errors import UserError


@contextlib.contextmanager
def _defer_garbage_collection() -> Iterator[None]:
    """Raises the GC threshold, as imports and tracing allocate millions of long-lived objects."""
    previous_thresholds = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*previous_thresholds)


@_defer_garbage_collection()
def train_eval(
    root_dir: str | os.PathLike | None = None,
    *,
    fork_from: str | os.PathLike | None = None,
    config_sources: Sequence[str] = (),
    **settings: Any,
) -> dict[str, float]:
    """Trains in `root_dir`, or resumes the run that it contains.

    Args:
        root_dir: The run directory.
        fork_from: Another run, whose stored settings replace the defaults. To load its weights,
            also set `init_from`.
        config_sources: The presets and files that `settings` were read from, for the start line.
        **settings: Any setting in docs/settings.md. These override gin's `train_eval.<name>`.

    Returns:
        The last evaluation's scalars, by TensorBoard tag.

    Raises:
        UserError: A setting is invalid. Nothing has been written.
        TrainingError: A loss diverged, or a write failed. The last checkpoint is intact.
        KeyboardInterrupt: After Ctrl-C or SIGTERM, once the run has been saved.
    """
    launch_time = time.monotonic()
    overrides = names.merge_overrides(gin_config.get_bound_settings(), settings)
    bound_root = resolve_gin(overrides.pop("root_dir", None))
    if not (root_dir := root_dir or bound_root):
        raise UserError("root_dir is required: the directory to train in.")
    run = RunDirectory.from_path(root_dir)
    parent = None if fork_from is None else resolution.read_parent_settings(fork_from)
    resolved, warnings = resolution.resolve_settings(run, overrides, parent)
    warnings += threads.set_thread_count(resolved.num_threads)  # Must precede the first tensor.
    domain = resolved.create_domain()

    from paired.training.trainer import Trainer  # Imports TensorFlow, so it follows validation.

    trainer = Trainer(run, resolved, domain, config_sources)
    for warning in warnings:
        print(warning, file=sys.stderr)
    results = trainer.run_training(launch_time)
    if resolved.write_report and write_training_report(Run(run, resolved)):
        trainer.console.print_report_path(run)
    return results
