"""Imports the modules that the user names, with `--import` or in a gin file.

The working directory is searched for those modules and their imports, not for library imports.
Nothing is imported from a run directory.
"""

import importlib
import importlib.abc
import sys
import traceback
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from paired.core.working_directory import find_run_directory
from uedcore.errors import UserError

# Top-level names.
_named_packages: set[str] = set()  # Named by the user, at any location.
_local_packages: set[str] = set()  # Located in the working directory.


def import_module(name: str) -> None:
    """Imports `name` from `sys.path`, or else from the working directory.

    Raises:
        UserError: The module is missing, or is inside a run directory.
    """
    if not all(segment.isidentifier() for segment in name.split(".")) or name.endswith(".py"):
        raise UserError(f"Cannot import {name!r}. Expected a module name, such as my_module.")
    _install_finders(str(Path.cwd()), {name.partition(".")[0]}, set())
    try:
        importlib.import_module(name)
    except ImportError as error:
        raise UserError(f"Cannot import {name}: {error}.") from None


def _install_finders(directory: str, named_packages: set[str], local_packages: set[str]) -> str:
    """Makes the packages importable from `directory`. Returns its entry in `sys.path`."""
    _named_packages.update(named_packages)
    _local_packages.update(local_packages)
    entry = _PathEntry(Path(directory, "<user modules>"))
    sys.path_importer_cache[entry] = _DirectoryFinder(directory)
    if entry not in sys.path:
        sys.path.append(entry)
    if _RUN_DIRECTORY_GUARD not in sys.meta_path:
        sys.meta_path.insert(0, _RUN_DIRECTORY_GUARD)
    return entry


class _PathEntry(str):
    """A placeholder in `sys.path`. `multiprocessing` pickles that list for spawned workers."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _install_finders, (str(Path(self).parent), _named_packages, _local_packages)


class _DirectoryFinder:
    """The path entry finder of a `_PathEntry`."""

    def __init__(self, directory: str) -> None:
        self._directory = directory

    def find_spec(self, name: str, target: ModuleType | None = None, /) -> ModuleSpec | None:
        if name not in _named_packages | _local_packages and not _is_requested_by_user_code():
            return None
        spec = PathFinder.find_spec(name, [self._directory])
        if spec:
            _reject_run_directory(spec)
            _local_packages.add(name)
        return spec


def _is_requested_by_user_code() -> bool:
    """Returns whether a user module started this import, directly or as in `gymnasium.make`."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if str(frame.f_globals.get("__name__")).partition(".")[0] in _local_packages:
            return True
        if frame.f_code.co_name == "<module>":  # A library that is loading its dependencies.
            return False
    return False


class _RunDirectoryGuard(importlib.abc.MetaPathFinder):
    """Never returns a spec, but rejects a dotted name that resolves inside a run directory."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> None:
        is_user_module = name.partition(".")[0] in _named_packages | _local_packages
        if is_user_module and (spec := PathFinder.find_spec(name, path)):
            _reject_run_directory(spec)


_RUN_DIRECTORY_GUARD = _RunDirectoryGuard()


def _reject_run_directory(spec: ModuleSpec) -> None:
    if spec.origin and (run_directory := find_run_directory(spec.origin)):
        raise ImportError(
            f"{spec.origin} is inside the run directory {run_directory}, from which no code is "
            "loaded. If you trust the module, copy it to another directory and start there"
        )
