"""Reads level files that contain named numeric parameters.

A file is TOML, with a `name = value` line for each parameter, or a table saved from a spreadsheet:
a row of names above a row of values, or a row for each parameter that starts with its name.
"""

import functools
import re
import reprlib
import tomllib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from uedcore import level_files, text_files
from uedcore.errors import UserError, unknown

_MAX_BYTES = 4_000_000
# Word processors and web pages substitute these for the space, the minus sign and quotes.
_TO_ASCII = str.maketrans("\xa0\u2009\u202f\u3000\u2212\u2013\u201c\u201d", '    --""')


class _Field(NamedTuple):
    """A non-empty field of a table. `line` and `column` count from 1."""

    text: str
    line: int
    column: int


def read_files(path: Path, names: Collection[str]) -> Iterator[tuple[str, Path, dict[str, Any]]]:
    """Yields the name, path and values of one level file, or of each under a directory."""
    for level_name, file in level_files.find_level_files(
        path, functools.partial(_contains_name, names)
    ).items():
        yield level_name, file, read_values(file, names)


def read_values(file: Path, names: Collection[str]) -> dict[str, Any]:
    """Returns the values in `file` by name. The caller checks their number, shapes and ranges.

    Raises:
        UserError: The file is unreadable or ambiguous. The message gives the line and column.
    """
    text = text_files.read_text(file, _MAX_BYTES).translate(_TO_ASCII)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        table = _Table(file, text, names)
        if not table.rows:
            raise UserError(
                f"{file}: {error}. Each line must be name = value, with a decimal point in "
                f"numbers. The names are {', '.join(names)}."
            ) from None
    return table.parse_values()


def _contains_name(names: Collection[str], text: str) -> bool:
    """Returns whether a parameter's name is a key or a field in `text`."""
    fields = {_normalize_name(field.strip(" \"'")) for field in re.split(r"[\n\t,;=]", text)}
    return any(_normalize_name(name) in fields for name in names)


def _normalize_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.casefold())


class _Table:
    """The rows of a delimited file, from the first that contains a parameter's name, if any."""

    def __init__(self, file: Path, text: str, names: Collection[str]) -> None:
        self._file, self._names = file, names
        self._names_by_key = {_normalize_name(name): name for name in names}
        self.rows: list[list[_Field]] = []
        lines = text.split("\n")
        for index, line in enumerate(lines):
            if _contains_name(names, line) and not line.lstrip().startswith("#"):
                if "=" not in line:
                    self._split_rows(lines, index)
                if self.rows or "=" in line:
                    break

    def parse_values(self) -> dict[str, Any]:
        has_header = any(self._find_name(field.text) for field in self.rows[0][1:]) or (
            len(self.rows[0]) == 1 and not any(self._find_name(r[0].text) for r in self.rows[1:])
        )
        values = {}
        for key, fields in self._pair_columns() if has_header else self._pair_rows():
            name = self._find_name(key.text)
            if name is None:
                raise unknown(
                    "level parameter", key.text[:80], self._names, self._format_location(key)
                )
            if name in values:
                raise UserError(f"{self._format_location(key)}: {name} is defined twice.")
            if not fields:
                raise UserError(f"{self._format_location(key)}: {name} has no value.")
            numbers = [self._parse_value(field, name) for field in fields]
            values[name] = numbers if len(numbers) > 1 else numbers[0]
        return values

    def _split_rows(self, lines: list[str], first_index: int) -> None:
        first_line = lines[first_index].strip()
        delimiter = next((d for d in text_files.DELIMITERS if d in first_line), ";")
        if not any(map(self._find_name, text_files.split_fields(first_line, delimiter))):
            return
        for line_number, line in enumerate(lines, start=1):
            texts = text_files.split_fields(line, delimiter)
            row = [
                _Field(text, line_number, column) for column, text in enumerate(texts, 1) if text
            ]
            if not row or row[0].text.startswith("#"):
                continue
            # A leading `name, number` row is a misspelled parameter, not a title.
            is_pair = len(row) == 2 and re.fullmatch(r"[-+]?[\d.,]+", row[1].text)
            if line_number > first_index or is_pair:
                self.rows.append(row)

    def _pair_rows(self) -> list[tuple[_Field, list[_Field]]]:
        return [(key, fields) for key, *fields in self.rows]

    def _pair_columns(self) -> list[tuple[_Field, list[_Field]]]:
        header, *value_rows = self.rows
        if len(value_rows) > 1:
            raise UserError(
                f"{self._format_location(value_rows[1][0])}: a second row below the names. "
                "A level file has one row of values."
            )
        fields: dict[int, list[_Field]] = {key.column: [] for key in header}
        for field in value_rows[0] if value_rows else ():
            if field.column in fields:
                fields[field.column].append(field)
            elif field.column > header[0].column:  # A column further left is a row label.
                raise UserError(f"{self._format_location(field)}: this value has no name above it.")
        return [(key, fields[key.column]) for key in header]

    def _parse_value(self, field: _Field, name: str) -> Any:
        text, location = field.text, self._format_location(field)
        if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
            raise UserError(
                f"{location}: the comma in {text!r} could be a decimal or a thousands separator. "
                f"Write {text.replace(',', '.')} or {text.replace(',', '')}."
            )
        try:
            if text.startswith("["):
                return tomllib.loads(f"value = {text}")["value"]
            return float(text.replace(",", "."))
        except ValueError, RecursionError:
            message = f"{location}: {name} must be numeric, not {reprlib.repr(text)}."
            raise UserError(message) from None

    def _find_name(self, text: str) -> str | None:
        return text if text in self._names else self._names_by_key.get(_normalize_name(text))

    def _format_location(self, field: _Field) -> str:
        return f"{self._file}, line {field.line}, column {field.column}"
