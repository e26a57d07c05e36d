"""Score output: atomic writes, and the escaping of names in each format."""

import csv
import errno
import io
import os
import stat
import sys

import numpy as np
import pytest

from paired.evaluation import score_formats
from paired.evaluation.scores import Score

SCORE = Score("run", "level", 10, 0.5, 0.25, 0.125, 1.0, "suite", "A", 100, 0)
NON_UTF8_NAME = os.fsdecode(b"caf\xe9")


@pytest.mark.parametrize("name", ["scores.csv", "scores.tex"])
def test_full_disk_keeps_the_old_file_and_names_the_path(name, tmp_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path = tmp_path / name
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match=f"No space left.*{name}"):
        score_formats.write_scores([SCORE], path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_write_protected_file_is_not_replaced(tmp_path, monkeypatch):
    path = tmp_path / "scores.csv"
    path.write_text("old")
    monkeypatch.setattr(os, "access", lambda *_: False)  # File modes do not apply to root.
    with pytest.raises(PermissionError, match=r"scores\.csv"):
        score_formats.write_scores([SCORE], path)
    assert path.read_text() == "old"


def test_symbolic_link_is_written_through(tmp_path):
    link, target = tmp_path / "link.csv", tmp_path / "paper" / "scores.csv"
    link.symlink_to(target)
    score_formats.write_scores([SCORE], link)
    assert link.is_symlink()
    assert target.read_text().startswith("run,level,")


def test_named_pipe_is_written_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe.csv"
    os.mkfifo(pipe)
    descriptor = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with os.fdopen(descriptor, "rb") as reader:
        score_formats.write_scores([SCORE], pipe)
        assert reader.read().startswith(b"run,level,")
    assert stat.S_ISFIFO(pipe.stat().st_mode)


def test_non_utf8_names_are_escaped_in_every_format(tmp_path):
    names = dict.fromkeys(["run", "level", "suite", "method"], NON_UTF8_NAME)
    scores = [SCORE._replace(**names)]
    assert r"caf\udce9" in score_formats.format_scores(scores).encode().decode()
    for name, expected in {"s.csv": r"caf\udce9,", "s.tex": r"caf\textbackslash{}udce9"}.items():
        score_formats.write_scores(scores, tmp_path / name)
        assert expected in (tmp_path / name).read_text(encoding="utf-8")


def test_table_is_printable_on_an_ascii_terminal(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert r"gr\xf6\xdfe" in score_formats.format_scores([SCORE._replace(method="größe")])


def test_csv_names_that_resemble_formulas_are_escaped(tmp_path):
    formulas, plain_names = ["=1+1", "+1", "-x", "@a", "\t=1"], ['a, "b"\nc', "größe 迷路"]
    scores = [SCORE._replace(run=n, level=n, method=n, spl=np.nan) for n in formulas + plain_names]
    score_formats.write_scores(
        [score._replace(mean_return=-1.0) for score in scores], tmp_path / "new" / "s.csv"
    )
    with (tmp_path / "new" / "s.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header[:6] == ["run", "level", "episodes", "solved_rate", "mean_return", "spl"]
    for row, name in zip(rows, [f"'{name}" for name in formulas] + plain_names, strict=True):
        assert row == [name, name, "10", "0.5", "-1.0", "", "1.0", "suite", name, "100", "0"]


def test_latex_names_are_escaped(tmp_path):
    escaped_names = {
        "a_b & c": r"a\_b \& c",
        "[x]": "{}[x]",
        "*": "{}*",
        r"\x|5%": r"\textbackslash{}x\textbar{}5\%",
        "größe": "größe",
    }
    scores = [SCORE._replace(level=name, method="$m", suite="two\nlines") for name in escaped_names]
    score_formats.write_scores(scores, tmp_path / "s.tex")
    lines = (tmp_path / "s.tex").read_text(encoding="utf-8").splitlines()
    assert lines[0].startswith("% two lines: ")
    assert r"& \$m " in lines[3]
    assert [line.split(" & ")[0].strip() for line in lines[5:10]] == list(escaped_names.values())
