"""Serializes scores as terminal text, LaTeX and CSV."""

import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

from tabulate import tabulate

from paired.core.csv_files import format_csv
from paired.core.output import escape_for_stdout, write_user_file
from paired.evaluation.scores import Score
from paired.evaluation.tables import Table, build_footnotes, build_tables

_HEADER_WIDTH = 18


def format_scores(scores: Sequence[Score], has_success: bool = True) -> str:
    """Formats the tables and footnotes as plain text that stdout can encode."""
    tables = map(_format_text_table, build_tables(scores, has_success))
    return escape_for_stdout("\n\n".join([*tables, *build_footnotes(scores, has_success)]))


def write_scores(scores: Sequence[Score], path: Path, has_success: bool = True) -> None:
    """Writes every score if `path` ends in .csv, and otherwise the tables as LaTeX (booktabs)."""
    if path.suffix.lower() == ".csv":
        write_user_file(path, format_csv(Score._fields, scores))
    else:
        tables = map(_format_latex_table, build_tables(scores, has_success))
        comments = map(_format_latex_comment, build_footnotes(scores, has_success))
        write_user_file(path, "\n".join([*tables, *comments]))


def _format_text_table(table: Table) -> str:
    header, *rows = (list(map(escape_for_stdout, row)) for row in (table.header, *table.rows))
    header = [
        textwrap.fill(title, _HEADER_WIDTH, break_long_words=False, break_on_hyphens=False)
        for title in header
    ]
    return f"{table.title}\n{tabulate(rows, header, 'simple', disable_numparse=True)}"


def _format_latex_table(table: Table) -> str:
    # Surrogates are escaped first, so that tabulate escapes the resulting backslashes.
    header, *rows = (
        [cell.encode(errors="backslashreplace").decode() for cell in row]
        for row in (table.header, *table.rows)
    )
    body = tabulate(rows, header, "latex_booktabs", disable_numparse=True)
    # An empty group keeps a row's leading [ or * from being parsed as an argument of \\.
    body = re.sub(r"(?m)^ (?=[\[*])", " {}", body).replace("|", r"\textbar{}")
    return f"{_format_latex_comment(table.title)}{body}\n"


def _format_latex_comment(text: str) -> str:
    return f"% {' '.join(text.split())}\n"
