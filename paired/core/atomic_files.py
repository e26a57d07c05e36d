"""Atomic, durable writes: after a crash or a full disk, a path has its old or its new contents."""

import contextlib
import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

TEMPORARY_PATTERN = ".*.partial"  # Matches the temporary paths of a killed writer.


def write_file(path: Path, contents: str | bytes) -> None:
    """Replaces `path` with `contents`, and creates its parent directories. Text is UTF-8.

    A symbolic link at `path` is replaced, not followed.

    Raises:
        OSError: The write failed. Its `filename` is `path`, which is unchanged.
    """
    data = contents.encode(errors="backslashreplace") if isinstance(contents, str) else contents
    with reserve_temporary_path(path) as temporary_path:
        temporary_path.write_bytes(data)
        if path.is_file():
            with _ignore_unsupported():
                shutil.copymode(path, temporary_path)
        publish_path(temporary_path, path)


@contextlib.contextmanager
def write_directory(path: Path) -> Iterator[Path]:
    """Yields an empty temporary directory, which replaces `path` if the block succeeds."""
    with reserve_temporary_path(path) as temporary_path, reserve_temporary_path(path) as old_path:
        temporary_path.mkdir()
        yield temporary_path
        for child in temporary_path.rglob("*"):
            sync_path(child)
        if path.exists():  # A rename cannot replace a directory that has entries.
            path.rename(old_path)
        publish_path(temporary_path, path)


def remove_directory(path: Path) -> None:
    """Renames `path` before deleting it, so that readers never see a partial directory."""
    with reserve_temporary_path(path) as temporary_path:
        path.rename(temporary_path)


@contextlib.contextmanager
def reserve_temporary_path(path: Path) -> Iterator[Path]:
    """Yields an unused hidden sibling of `path`, and deletes it on exit.

    An `OSError` in the block is raised again with `path` as its `filename`.
    """
    temporary_path = path.with_name(TEMPORARY_PATTERN.replace("*", secrets.token_hex(8)))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary_path
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        remove_path(temporary_path)


def publish_path(temporary_path: Path, path: Path) -> None:
    """Renames `temporary_path` to `path`, with an fsync of the contents and then of the rename."""
    sync_path(temporary_path)
    temporary_path.replace(path)
    sync_path(path.parent)


def sync_path(path: Path) -> None:
    """Flushes a file's contents, or a directory's entries, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        with _ignore_unsupported():
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remove_path(path: Path) -> None:
    """Deletes a file or a directory tree, if it exists and can be deleted."""
    shutil.rmtree(path, ignore_errors=True)
    with contextlib.suppress(OSError):
        path.unlink()


@contextlib.contextmanager
def _ignore_unsupported() -> Iterator[None]:
    """Some SMB, FUSE and FAT mounts implement neither file modes nor an fsync of a directory."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EPERM):
            raise
