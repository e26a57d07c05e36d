"""Writes results to the terminal, and to paths that the user named."""

import errno
import os
import sys
from pathlib import Path

from paired.core import atomic_files


def write_user_file(path: Path, contents: str | bytes) -> None:
    """Atomically replaces the file at `path`, or the target of a symbolic link there.

    Raises:
        OSError: The write failed. Its `filename` is `path`, whose contents are unchanged.
    """
    data = contents.encode(errors="backslashreplace") if isinstance(contents, str) else contents
    try:
        if path.exists() and not path.is_file():  # A rename would replace a device or a pipe.
            path.write_bytes(data)
        elif path.exists() and not os.access(path, os.W_OK):  # A rename ignores the file's mode.
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        else:
            atomic_files.write_file(path.resolve(), data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


def escape_for_stdout(text: str) -> str:
    """Escapes what stdout cannot encode, such as the surrogates of a non-UTF-8 file name."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
