"""Parsing and formatting of level files: plain text, CSV and TSV."""

import collections
import itertools
import re
import reprlib
import statistics
from pathlib import Path
from typing import NamedTuple

import numpy as np

from multigrid import titles
from multigrid.codes import ANY_DIRECTION, DOOR, FLOOR, GOAL, KEY, LAVA, MAX_GRID_SIZE, WALL
from uedcore import text_files
from uedcore.errors import UserError

_CELL_BY_SYMBOL = {"#": WALL, ".": FLOOR, "L": LAVA, "G": GOAL, "K": KEY, "D": DOOR}
_DIRECTION_BY_SYMBOL = {">": 0, "v": 1, "<": 2, "^": 3, "S": ANY_DIRECTION}
_CANONICAL_SYMBOLS = {
    variant: symbol
    for symbol in _CELL_BY_SYMBOL | _DIRECTION_BY_SYMBOL
    for variant in (symbol.lower(), symbol.upper())
}
_LEGEND = "# wall, . floor, L lava, G goal, K key, D door, and S > v < ^ for the start"
_MAX_TEXT_LENGTH = 500_000  # Several times the length of the largest level with spaces.


class Layout(NamedTuple):
    """The contents of a level file."""

    cells: np.ndarray  # uint8 [H, W], including the border.
    start: tuple[int, int]  # (x, y)
    direction: int


class _Token(NamedTuple):
    """A character, or a field of a delimited file. `line` and `column` are 1-based."""

    symbol: str
    line: int
    column: int


class _ParseError(Exception):
    """An error at a position in the text."""

    def __init__(self, line: int, column: int, message: str) -> None:
        super().__init__(f"line {line}, column {column}: {message}")


def read_layout(path: str | Path) -> Layout:
    """Reads a text, CSV or TSV file. Raises a `UserError` if it is unreadable or invalid."""
    return parse_layout(
        text_files.read_text(path, max_bytes=4 * _MAX_TEXT_LENGTH), source=str(path)
    )


def parse_layout(text: str, source: str = "Level text") -> Layout:
    """Parses one level, and adds a border of walls unless it has a complete one.

    Args:
        text: The contents of a level file.
        source: The name of the text in error messages.

    Raises:
        UserError: `text` is not a valid level. The message has the line and the column.
    """
    if len(text) > _MAX_TEXT_LENGTH:
        raise UserError(
            f"{source}: {len(text):,} characters is too long for a level, whose height and width "
            f"are at most {MAX_GRID_SIZE}."
        )
    try:
        lines, delimiter = _split_lines(text)
        rows = _split_rows(lines, delimiter)
        _check_symbols(rows)
        if delimiter:
            return _create_layout(_resolve_empty_fields(rows, lines, delimiter))
        _check_spacing(rows)
        _check_rectangle(rows)
        layout = _create_layout(rows)
        _check_spaces_are_not_floor(rows, lines)
        return layout
    except _ParseError as error:
        raise UserError(f"{source}, {error}") from None


def resembles_level(text: str) -> bool:
    """Returns whether `text` contains a grid, valid or not, rather than prose or other data."""
    lines, delimiter = _split_lines(text)
    if delimiter:
        return True
    rows = ["".join(line.split()).strip('"') for line in lines]
    symbols = "".join(row for row in rows if set(row) <= _CANONICAL_SYMBOLS.keys())
    return len(set(symbols)) > 1


def format_layout(layout: Layout) -> str:
    """Formats `layout` in canonical form: one line per row, including the border."""
    symbols = np.empty(layout.cells.shape, "U1")
    for symbol, cell in _CELL_BY_SYMBOL.items():
        symbols[layout.cells == cell] = symbol
    x, y = layout.start
    if x >= 0:  # A level under construction may have no start yet.
        start_symbols = {direction: symbol for symbol, direction in _DIRECTION_BY_SYMBOL.items()}
        symbols[y, x] = start_symbols[layout.direction]
    return "".join("".join(row) + "\n" for row in symbols)


def _split_lines(text: str) -> tuple[list[str], str | None]:
    """Returns the lines, without what editors add to them, and the delimiter between cells."""
    # Word processors replace three floor cells with an ellipsis.
    lines = text.removeprefix("\ufeff").replace("\N{HORIZONTAL ELLIPSIS}", "...").splitlines()
    if delimiter := _detect_delimiter(lines):
        return lines, delimiter
    return [line.rstrip(",;") for line in lines], None  # Rows in a spreadsheet's first column.


def _detect_delimiter(lines: list[str]) -> str | None:
    """Returns the delimiter of most grid rows, or None if most have none."""
    row_counts: collections.Counter[str | None] = collections.Counter(
        delimiter
        for delimiter in text_files.DELIMITERS
        for line in lines
        if delimiter in line and _is_grid_row(text_files.split_fields(line, delimiter))
    )
    row_counts[None] = sum(
        len(row) > 1 and "\t" not in row and set("".join(row.split())) <= _CANONICAL_SYMBOLS.keys()
        for row in map(str.strip, lines)
    )
    return row_counts.most_common(1)[0][0]


def _is_grid_row(fields: list[str]) -> bool:
    symbol_count = sum(field in _CANONICAL_SYMBOLS for field in fields)
    return len(fields) > 1 and (max(map(len, fields)) == 1 or 2 * symbol_count > len(fields))


def _split_line(line: str, line_number: int, delimiter: str | None) -> list[_Token]:
    """Returns the non-empty fields of a delimited line, or else its non-space characters."""
    if delimiter:
        fields = text_files.split_fields(line, delimiter)
    else:  # A spreadsheet may quote a row that is typed into one cell.
        fields = list(re.sub(r'^"([^"]*)"$', r" \1", line))
    return [
        _Token(_CANONICAL_SYMBOLS.get(field, field), line_number, column)
        for column, field in enumerate(fields, start=1)
        if field.strip()
    ]


def _split_rows(lines: list[str], delimiter: str | None) -> list[list[_Token]]:
    """Returns the tokens of each row of the maze, without blank lines and leading titles."""
    rows = [
        row
        for line_number, line in enumerate(lines, 1)
        if (row := _split_line(line, line_number, delimiter))
    ]
    valid_rows = [row for row in rows if all(token.symbol in _CANONICAL_SYMBOLS for token in row)]
    width = statistics.mode(map(len, valid_rows or rows)) if rows else 0

    def is_title(row: list[_Token]) -> bool:
        if delimiter:
            return titles.is_title_row([token.symbol for token in row], width, _CANONICAL_SYMBOLS)
        return titles.is_title_line(lines[row[0].line - 1], width, _CANONICAL_SYMBOLS)

    rows = list(itertools.dropwhile(is_title, rows))
    if not rows:
        raise _ParseError(1, 1, f"there is no maze. A level is rows of {_LEGEND}.")
    for index, row in enumerate(rows):
        if len(row) > MAX_GRID_SIZE or index == MAX_GRID_SIZE:
            raise _create_size_error(row[MAX_GRID_SIZE] if len(row) > MAX_GRID_SIZE else row[0])
    return rows


def _check_symbols(rows: list[list[_Token]]) -> None:
    for token in itertools.chain.from_iterable(rows):
        if token.symbol not in _CANONICAL_SYMBOLS:
            token_type = "character" if len(token.symbol) == 1 else "cell"
            message = f"unknown {token_type} {reprlib.repr(token.symbol)}. Use {_LEGEND}."
            if token.line == rows[0][0].line:
                message += " This line could be a maze row, so it is not skipped as a title."
            raise _ParseError(token.line, token.column, message)


def _check_spacing(rows: list[list[_Token]]) -> None:
    is_spaced = len(rows[0]) > 1 and rows[0][1].column > rows[0][0].column + 1
    for row in rows:
        for previous, token in itertools.pairwise(row):
            if (token.column > previous.column + 1) != is_spaced:
                message = (
                    f"inconsistent spacing: separate all cells with spaces, or none. Use {_LEGEND}."
                )
                raise _ParseError(token.line, previous.column + 1, message)


def _check_spaces_are_not_floor(rows: list[list[_Token]], lines: list[str]) -> None:
    """Rejects spaces within a maze that has neither '.' nor a border: they could be its floor."""
    if _has_floor(rows) or _has_border(rows):
        return
    message = f"this space could be floor, as the maze has no '.'. Use {_LEGEND}."
    first_column = min(row[0].column for row in rows)
    for row in rows:
        for column, token in enumerate(row, start=first_column):
            if token.column != column:
                raise _ParseError(token.line, column, message)
    for line_number in range(rows[0][0].line, rows[-1][0].line):
        if lines[line_number - 1].isspace():
            raise _ParseError(line_number, 1, message)


def _resolve_empty_fields(
    rows: list[list[_Token]], lines: list[str], delimiter: str
) -> list[list[_Token]]:
    """Returns the rectangle of a delimited file, with empty fields as floor inside a border.

    Without a border, the extent of an empty floor is unknown: spreadsheets omit trailing empty
    rows and columns, and pad a maze that does not start in the first cell.
    """
    columns = range(min(row[0].column for row in rows), max(row[-1].column for row in rows) + 1)
    if len(columns) > MAX_GRID_SIZE:
        raise _create_size_error(max((row[-1] for row in rows), key=lambda token: token.column))
    grid = []
    for row in rows:
        tokens = {token.column: token for token in row}
        grid.append([tokens.get(column, _Token("", row[0].line, column)) for column in columns])
    empty_tokens = [token for row in grid for token in row if not token.symbol]
    if _has_floor(rows):
        message = "this cell is empty, but other cells have '.' for floor."
    elif _has_border(grid):
        return [[token._replace(symbol=token.symbol or ".") for token in row] for row in grid]
    else:
        message = "this cell is empty, which is floor only inside a complete border of walls."
        title_lines = {
            line_number
            for line_number in range(1, rows[0][0].line)
            if lines[line_number - 1].strip(' "' + delimiter)
        }
        empty_tokens += (
            _Token("", line_number, column)
            for line_number, line in enumerate(lines, start=1)
            if delimiter in line and line_number not in title_lines
            for column, field in enumerate(text_files.split_fields(line, delimiter), start=1)
            if not field
        )
    if empty_tokens:
        raise _ParseError(empty_tokens[0].line, empty_tokens[0].column, f"{message} Use {_LEGEND}.")
    return grid


def _has_floor(rows: list[list[_Token]]) -> bool:
    return any(token.symbol == "." for row in rows for token in row)


def _has_border(rows: list[list[_Token]]) -> bool:
    border_tokens = [*rows[0], *rows[-1], *(row[index] for row in rows for index in (0, -1))]
    return all(token.symbol == "#" for token in border_tokens)


def _check_rectangle(rows: list[list[_Token]]) -> None:
    width = statistics.mode(map(len, rows))
    for row in rows:
        if len(row) != width:
            column = row[width].column if len(row) > width else row[-1].column + 1
            message = f"this row has {len(row)} cells where others have {width}. Use {_LEGEND}."
            raise _ParseError(row[0].line, column, message)


def _create_layout(rows: list[list[_Token]]) -> Layout:
    x, y = _find_unique_symbol(rows, "start", "".join(_DIRECTION_BY_SYMBOL))
    _find_unique_symbol(rows, "goal", "G")
    _find_optional_symbol(rows, "key", "K")
    _find_optional_symbol(rows, "door", "D")
    direction = _DIRECTION_BY_SYMBOL[rows[y][x].symbol]
    cells = np.array([[_CELL_BY_SYMBOL.get(token.symbol, FLOOR) for token in row] for row in rows])
    if _has_border(rows):
        return Layout(cells, (x, y), direction)
    if max(cells.shape) + 2 > MAX_GRID_SIZE:
        raise _create_size_error(rows[-1][-1])
    return Layout(np.pad(cells, 1, constant_values=WALL), (x + 1, y + 1), direction)


def _find_unique_symbol(rows: list[list[_Token]], name: str, symbols: str) -> tuple[int, int]:
    """Returns the (x, y) of the token that is in `symbols`. There must be exactly one."""
    if position := _find_optional_symbol(rows, name, symbols):
        return position
    message = f"the maze that starts here has no {name}. Mark it with {' or '.join(symbols)}."
    raise _ParseError(rows[0][0].line, rows[0][0].column, message)


def _find_optional_symbol(
    rows: list[list[_Token]], name: str, symbols: str
) -> tuple[int, int] | None:
    """Returns the (x, y) of the token that is in `symbols`, or None. There must be at most one."""
    positions = [
        (x, y)
        for y, row in enumerate(rows)
        for x, token in enumerate(row)
        if token.symbol in symbols
    ]
    if len(positions) > 1:
        first, second = (rows[y][x] for x, y in positions[:2])
        message = f"a second {name}; the first is at line {first.line}, column {first.column}."
        raise _ParseError(second.line, second.column, message)
    return positions[0] if positions else None


def _create_size_error(token: _Token) -> _ParseError:
    message = f"the height and width must be at most {MAX_GRID_SIZE} cells, including the border."
    return _ParseError(token.line, token.column, message)
