"""Reads and writes metrics.jsonl, which has one JSON object for each logged iteration."""

import contextlib
import json
import math
from collections.abc import Mapping
from pathlib import Path

from paired.core import atomic_files
from uedcore.text_files import decode_text


def append_metrics(path: Path, row: Mapping[str, float]) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write(_format_row(row))


def read_metrics(path: Path) -> list[dict[str, float]]:
    """Returns the complete rows, with NaN for null. Blank and truncated lines are skipped."""
    rows = []
    for line in decode_text(path.read_bytes()).split("\n") if path.exists() else ():
        with contextlib.suppress(ValueError):
            row = json.loads(line.strip("\0"))  # A power failure can leave a run of zero bytes.
            if isinstance(row, dict) and isinstance(row.get("iteration"), int):
                rows.append({tag: math.nan if v is None else v for tag, v in row.items()})
    return rows


def rewind_metrics(path: Path, last_iteration: int) -> None:
    """Keeps the complete rows up to `last_iteration`, so that no iteration is logged twice."""
    rows = (row for row in read_metrics(path) if row["iteration"] <= last_iteration)
    atomic_files.write_file(path, "".join(map(_format_row, rows)))


def _format_row(row: Mapping[str, float]) -> str:
    """JSON has no NaN or infinity, so those are written as null."""
    non_finite = (tag for tag, v in row.items() if isinstance(v, float) and not math.isfinite(v))
    return json.dumps({**row, **dict.fromkeys(non_finite)}) + "\n"
