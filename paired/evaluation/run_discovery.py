"""Searches directories for runs."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from paired.runs.run import Run
from paired.runs.run_directory import RunDirectory
from uedcore.errors import UserError

type RunPaths = str | os.PathLike | Sequence[str | os.PathLike]

_MAX_SEARCH_DEPTH = 4


def find_runs(paths: RunPaths) -> list[Run]:
    """Returns the runs at `paths` or in their subdirectories, without duplicates.

    Raises:
        UserError: `paths` is empty, or one of them contains no run.
    """
    roots: dict[Path, Path] = {}
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        directory = RunDirectory.from_path_or_name(path).root
        matches = list(_iterate_run_roots(directory, _MAX_SEARCH_DEPTH))
        if not matches:
            reason = "is not a run and contains no runs" if directory.exists() else "is missing"
            raise UserError(f"{directory} {reason}.")
        for root in matches:
            roots.setdefault(root.resolve(), root)
    if not roots:
        raise UserError("runs is empty. Specify at least one run directory.")
    return [Run.from_path(root) for root in roots.values()]


def _iterate_run_roots(directory: Path, max_depth: int) -> Iterator[Path]:
    if RunDirectory(directory).exists():
        yield directory
    elif max_depth and directory.is_dir():
        for child in sorted(directory.iterdir()):
            yield from _iterate_run_roots(child, max_depth - 1)
