"""`render` and `play` replace their output atomically."""

import errno
import os

import pytest

from paired import cli
from paired.cli import parsing, render


def test_output_is_written_through_a_symbolic_link(tmp_path):
    (tmp_path / "link.png").symlink_to("target.png")
    parsing.write_output(parsing.validate_output_path(str(tmp_path / "link.png"), ".png"), b"new")
    assert (tmp_path / "link.png").is_symlink()
    assert (tmp_path / "target.png").read_bytes() == b"new"


def test_full_disk_keeps_the_old_output_and_names_it(tmp_path, monkeypatch, capsys):
    def fail_sync(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path = tmp_path / "levels.png"
    path.write_bytes(b"old")
    monkeypatch.setattr(render, "run_command", lambda *_: parsing.write_output(path, b"new"))
    monkeypatch.setattr(os, "fsync", fail_sync)
    with pytest.raises(SystemExit, match="1"):
        cli.main(["render"])
    assert capsys.readouterr().err == f"paired: {path}: No space left on device.\n"
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_special_file_is_not_replaced(tmp_path, capsys):
    os.mkfifo(tmp_path / "pipe.png")
    with pytest.raises(SystemExit, match="2"):
        cli.main(["render", f"--output={tmp_path / 'pipe.png'}"])
    assert "--output must be a file" in capsys.readouterr().err
