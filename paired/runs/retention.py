"""Bounds the number of a run's exports and saved levels, and spaces them evenly over the run."""

from paired.core import atomic_files
from paired.runs.run_directory import RunDirectory

_MAX_LEVEL_DIRECTORIES = 50


def apply_retention(run: RunDirectory, iteration: int, max_exports: int, *, finished: bool) -> None:
    """Deletes exports and level directories beyond their limits, except those of iteration 0.

    Args:
        run: The run directory.
        iteration: The current iteration. Later directories are from a discarded launch.
        max_exports: The number of exports to retain for each member.
        finished: Whether to delete the directories after `iteration` too.
    """
    series = [(exports, max_exports) for exports in run.list_export_series()]
    for directories, limit in [*series, (run.list_levels_directories(), _MAX_LEVEL_DIRECTORIES)]:
        retained = select_evenly_spaced([i for i in directories if 0 < i <= iteration], limit)
        for obsolete in directories.keys() - retained - {0}:
            if finished or obsolete <= iteration:
                atomic_files.remove_directory(directories[obsolete])


def select_evenly_spaced(iterations: list[int], count: int) -> set[int]:
    """Selects at most `count` of the sorted `iterations`, always including the last."""
    retained = [0, *iterations]
    while len(retained) - 1 > count:
        del retained[
            min(range(1, len(retained) - 1), key=lambda i: retained[i + 1] - retained[i - 1])
        ]
    return set(retained[1:])
