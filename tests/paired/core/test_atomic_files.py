"""A failed write leaves the old contents, and its error names the path."""

import contextlib
import errno
import os
import resource

import pytest

from paired.core import atomic_files


@contextlib.contextmanager
def limit_file_size(byte_count):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_failed_file_write_keeps_old_contents(tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text("old")
    with pytest.raises(OSError, match=r"scores\.csv") as error, limit_file_size(10):
        atomic_files.write_file(path, "x" * 100)
    assert error.value.errno == errno.EFBIG
    assert [(entry.name, entry.read_text()) for entry in tmp_path.iterdir()] == [(path.name, "old")]


def test_file_is_synced_before_the_rename_and_its_directory_after(tmp_path, monkeypatch):
    path, calls = tmp_path / "run.json", []
    monkeypatch.setattr(os, "fsync", lambda fd: calls.append((os.fstat(fd).st_ino, path.exists())))
    atomic_files.write_file(path, "{}")
    assert calls == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


def test_replacement_keeps_permissions_and_does_not_follow_links(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_text("private")
    target.chmod(0o600)
    link.symlink_to(target)
    atomic_files.write_file(link, "new")
    assert (target.read_text(), link.read_text()) == ("private", "new")
    atomic_files.write_file(target, "newer")
    assert target.stat().st_mode & 0o777 == 0o600


def test_directory_is_replaced_only_if_the_block_succeeds(tmp_path):
    path = tmp_path / "levels"
    path.mkdir()
    (path / "old.txt").touch()
    with pytest.raises(OSError, match="levels"), atomic_files.write_directory(path) as staging:
        (staging / "new.txt").touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert sorted(entry.name for entry in tmp_path.rglob("*")) == ["levels", "old.txt"]
    with atomic_files.write_directory(path) as staging:
        (staging / "new.txt").touch()
    assert sorted(entry.name for entry in tmp_path.rglob("*")) == ["levels", "new.txt"]


def test_write_succeeds_on_a_mount_without_fsync_or_modes(tmp_path, monkeypatch):
    def raise_unsupported(*_, **__):
        raise OSError(errno.ENOTSUP, os.strerror(errno.ENOTSUP))

    (path := tmp_path / "scores.csv").write_text("old")
    monkeypatch.setattr(os, "fsync", raise_unsupported)
    monkeypatch.setattr(os, "chmod", raise_unsupported)
    atomic_files.write_file(path, "new")
    assert path.read_text() == "new"
