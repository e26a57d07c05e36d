"""Removes the working directory from `sys.path`, where Python would search it for every import.

This happens on import, before all other imports, so this module may use only the modules that
Python loads at startup: even `pathlib` could still come from the working directory.
"""

# ruff: noqa: PTH100, PTH109, PTH110, PTH113, PTH118, PTH120

import os
import sys

_RUN_CONTENTS = (
    "metrics.jsonl",
    "policy_saved_model",
    "train/checkpoints",
    "train/operative_config-0.gin",
)


def find_run_directory(path: str | os.PathLike) -> str | None:
    """Returns the run directory that is or contains `path`, before or after resolving links."""
    for directory in (os.path.abspath(path), os.path.realpath(path)):
        while directory != os.path.dirname(directory):
            if os.path.isfile(os.path.join(directory, "run.json")) and any(
                os.path.exists(os.path.join(directory, name)) for name in _RUN_CONTENTS
            ):
                return directory
            directory = os.path.dirname(directory)
    return None


def _is_starting_command() -> bool:
    """Returns whether this import starts `python -m paired`, or a worker process of a command."""
    if sys.argv[:1] == ["-m"]:  # Until Python has located the module.
        return sys.orig_argv[-len(sys.argv)].rpartition("m")[2] == "paired"
    return sys.argv == ["-c", "--multiprocessing-fork"]


def _remove_from_sys_path() -> None:
    try:
        directory = os.getcwd()
    except FileNotFoundError:
        return
    is_in_run = find_run_directory(directory) is not None
    if is_in_run:
        os.environ["PYTHONSAFEPATH"] = "1"  # For subprocesses.
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    package = os.path.dirname(os.path.dirname(__file__))
    required = {os.path.dirname(os.path.realpath(path)) for path in (package, script) if path}
    if (is_in_run or _is_starting_command()) and directory not in required:
        sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != directory]


_remove_from_sys_path()
