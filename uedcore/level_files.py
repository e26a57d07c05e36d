"""Finds the level files of any domain."""

import collections
import functools
import os
import re
import sys
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from uedcore import text_files
from uedcore.errors import UserError

_DATA_SUFFIXES = (".csv", ".tsv", ".toml")  # A level or other data, depending on the contents.
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_HIDDEN_PREFIXES = (".", "~$", "__MACOSX", "__pycache__")  # "~$" marks an Office lock file.
_DOCUMENTATION_STEM = re.compile(
    r"[\W\d_]*(read[ _-]?me|licen[cs]es?|copying|changelog|requirements)([\W\d_].*)?"
    r"|.*[\W_]read[ _-]?me"
    r"|[\W_]*(about|authors|changes|citation|contributing|contributors|copyright|credits"
    r"|description|info|install|legend|manifest|notes?|notice|todo)",
    re.IGNORECASE,
)
_BUFFER_INDEX = "scores.csv"  # `export_buffer` writes it next to the levels.
_PREFIX_BYTES = 2**16


def find_level_files(
    path: Path, resembles_level: Callable[[str], bool] = lambda text: True
) -> dict[str, Path]:
    """Lists one level file, or those under a directory.

    Args:
        path: A file or a directory. Symbolic links are followed, and hidden entries are skipped.
        resembles_level: Whether the start of a file's text is meant as a level, valid or not.
            It distinguishes levels from other tables, and selects the skipped files to report.

    Returns:
        The files in path order, by a unique printable name: the path below the directory, without
        its suffix unless another file has the same stem.

    Raises:
        UserError: A directory cannot be listed, or contains no level file.
    """
    if not path.is_dir():
        return {escape_name(path.stem): path}
    unique_files: dict[str, Path] = {}
    for file in sorted(_list_files(path), key=Path.is_symlink):  # A file precedes links to it.
        if _is_level_file(file, resembles_level):
            unique_files.setdefault(os.path.realpath(file), file)
    if not unique_files:
        raise UserError(f"{path} contains no level files (*.txt, *.csv or *.tsv).")
    return _assign_names(sorted(unique_files.values()), path)


def escape_name(name: str) -> str:
    """Replaces a file name's control characters and non-UTF-8 bytes with backslash escapes."""
    return "".join(
        ascii(character)[1:-1]
        if unicodedata.category(character) in ("Cc", "Zl", "Zp")
        else character
        for character in name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    )


def _list_files(root: Path) -> list[Path]:
    """Lists the visible files under `root`. Each directory is visited once, links last."""

    def raise_error(error: OSError) -> NoReturn:
        raise UserError(f"{error.filename}: {error.strerror}.")

    files: list[Path] = []
    visited: set[Path] = set()
    pending = collections.deque([root])
    while pending:
        for directory, subdirectories, names in pending.popleft().walk(on_error=raise_error):
            real_directory = directory.resolve()
            if real_directory in visited:
                subdirectories.clear()
                continue
            visited.add(real_directory)
            subdirectories[:] = sorted(filter(_is_visible, subdirectories))
            for entry in map(directory.joinpath, sorted(filter(_is_visible, names))):
                if not entry.is_dir():
                    files.append(entry)
                elif entry.resolve() not in (*real_directory.parents, *root.resolve().parents):
                    pending.append(entry)  # A link to an ancestor is a cycle, and is not followed.
    return files


def _is_visible(name: str) -> bool:
    return not name.startswith(_HIDDEN_PREFIXES)


def _is_level_file(file: Path, resembles_level: Callable[[str], bool]) -> bool:
    """Classifies a directory entry. Reports a skipped one that could be meant as a level."""
    suffix = file.suffix.lower()
    if _DOCUMENTATION_STEM.fullmatch(file.stem):
        reason = (
            "its name is that of a documentation file"
            if resembles_level(_read_prefix(file))
            else ""
        )
    elif not file.is_file():
        if suffix in (".txt", *_DATA_SUFFIXES):
            raise UserError(f"{file} is a broken link, or not a regular file.")
        reason = "" if file.exists() else "it is a broken link"
    elif suffix == ".txt":
        return True
    elif suffix in _DATA_SUFFIXES:
        if file.name == _BUFFER_INDEX and _read_prefix(file).startswith("file"):
            return False
        if not (text := _read_prefix(file)).strip() or resembles_level(text):
            return True  # The reader reports an empty or unreadable file.
        reason = "it contains no level"
    elif suffix in _WORKBOOK_SUFFIXES:
        is_exported = any(file.with_suffix(other).exists() for other in (".txt", *_DATA_SUFFIXES))
        reason = "" if is_exported else "a workbook must be saved as CSV"
    else:
        reason = (
            "its suffix is not .txt, .csv or .tsv" if resembles_level(_read_prefix(file)) else ""
        )
    if reason:
        _print_once(f"{escape_name(str(file))} is not read as a level: {reason}.")
    return False


@functools.cache  # A command may search one directory several times.
def _print_once(message: str) -> None:
    print(message, file=sys.stderr)


def _read_prefix(file: Path) -> str:
    """Returns the start of a file's text, or "" if it is binary or unreadable."""
    if not (file.is_file() and os.access(file, os.R_OK)):
        return ""
    with file.open("rb") as stream:
        text = text_files.decode_text(stream.read(_PREFIX_BYTES))
    return "" if "\0\0" in text else text.replace("\0", "")


def _assign_names(files: list[Path], root: Path) -> dict[str, Path]:
    stem_counts = collections.Counter(file.with_suffix("") for file in files)
    files_by_name: dict[str, Path] = {}
    for file in files:
        stem = file.with_suffix("")
        name = escape_name((stem if stem_counts[stem] == 1 else file).relative_to(root).as_posix())
        while name in files_by_name:
            name += "'"
        files_by_name[name] = file
    return files_by_name
