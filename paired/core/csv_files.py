"""CSV output that is safe to open in a spreadsheet."""

import csv
import io
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any


def format_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Formats a table. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    file = io.StringIO(newline="")
    csv.writer(file).writerows(map(_format_cell, row) for row in itertools.chain([header], rows))
    return file.getvalue()


def _format_cell(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    if isinstance(value, float):
        return "" if math.isnan(value) else round(value, 6)
    return value
