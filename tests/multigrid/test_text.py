"""Parsing and formatting of level files."""

import csv
import io
import random
import re

import numpy as np
import pytest

import multigrid
from multigrid import Level
from multigrid import text as level_text
from uedcore.errors import UserError

ROWS = ["#######", "#v..L.#", "#.##..#", "#...#G#", "#######"]
CANONICAL_TEXT = "".join(row + "\n" for row in ROWS)
VARIANTS = {
    "windows line ends": CANONICAL_TEXT.replace("\n", "\r\n"),
    "byte-order mark": "\ufeff" + CANONICAL_TEXT,
    "trailing spaces": CANONICAL_TEXT.replace("\n", " \t \n"),
    "blank lines": f"\n  \n{CANONICAL_TEXT}\n\n",
    "no last line end": CANONICAL_TEXT.rstrip(),
    "indentation": "".join(f"    {row}\n" for row in ROWS),
    "spaces between cells": "\n".join(" ".join(row) for row in ROWS),
    "tabs between cells": "\n".join("\t".join(row) for row in ROWS),
    "lower case": CANONICAL_TEXT.lower(),
    "upper case": CANONICAL_TEXT.upper(),
    "title": "Level 1\n" + CANONICAL_TEXT,
    "title like a comment": "# My maze\n\n" + CANONICAL_TEXT,
    "underlined title": "Maze 3\n==========\n" + CANONICAL_TEXT,
    "quoted rows": "".join(f'"{row}"\n' for row in ROWS),
    "commas": "".join(",".join(row) + "\r\n" for row in ROWS),
    "semicolons": "sep=;\n" + "".join(";".join(row) + "\n" for row in ROWS),
    "quoted cells": "".join(", ".join(f'"{cell}"' for cell in row) + "\n" for row in ROWS),
    "spreadsheet margins": '"Maze, v2",,,\n,,,\n' + "".join(f",{','.join(r)},\n" for r in ROWS),
    "empty floor inside a border": "\n".join("\t".join(row).replace(".", "") for row in ROWS),
    "no border": "\n".join(row[1:-1] for row in ROWS[1:-1]),
    "all at once": "\ufeffMaze é\r\n\r\n  v . . l . \r\n  . # # . .\r\n  . . . # g\r\n\r\n",
}


def test_text_determines_cells_start_and_direction():
    level = Level.from_text(CANONICAL_TEXT)
    assert level.cells.numpy()[1:-1, 1:-1].tolist() == [
        [1, 1, 1, 9, 1],
        [1, 2, 2, 1, 1],
        [1, 1, 1, 2, 8],
    ]
    assert (level.start.numpy().tolist(), level.direction, level.max_steps) == ([1, 1], 1, 0)


@pytest.mark.parametrize(("symbol", "direction"), list(zip("S>v<^", range(-1, 4), strict=True)))
def test_start_symbol_round_trips(symbol, direction):
    text = CANONICAL_TEXT.replace("v", symbol)
    assert Level.from_text(text).direction == direction
    assert Level.from_text(text).to_text() == text


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_text_variant_parses_to_canonical_level(text, tmp_path):
    (tmp_path / "level.txt").write_bytes(text.encode())
    assert Level.from_file(tmp_path / "level.txt").to_text() == CANONICAL_TEXT
    assert Level.from_text(text).to_text() == CANONICAL_TEXT


def test_incomplete_border_is_enclosed_in_new_border():
    assert Level.from_text("####\n#S.G\n####").cells.shape == (5, 6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("S..\n..\n..G", "line 2, column 3: this row has 2 cells where others have 3"),
        ("S...\n...\n..G", "line 1, column 4: this row has 4 cells"),
        ("My maze\n\n  S..\n  .x.\n  ..G", "line 4, column 4: unknown character 'x'"),
        ("##x#\n#SG#\n####", "line 1, column 3: unknown character 'x'"),
        ("S.G\nThe end", "line 2, column 1: unknown character 'T'"),
        ("#####\n#S G#\n#####", "line 2, column 3: inconsistent spacing: separate all cells"),
        ("S . .\n. .G", "line 2, column 4: inconsistent spacing"),
        ("\n..G", "line 2, column 1: the maze that starts here has no start"),
        ("S..", "line 1, column 1: the maze that starts here has no goal"),
        ("S.G\n.>.", "line 2, column 2: a second start; the first is at line 1, column 1"),
        ("S G g", "line 1, column 5: a second goal; the first is at line 1, column 3"),
        (
            "S\t\t#\t\n\t#\t\tG\n#\t\t\t#",
            "line 1, column 2: this cell is empty, which is floor only",
        ),
        (",,\nS,#,G", "line 1, column 1: this cell is empty, which is floor only"),
        ("S\t\n\tG", "line 1, column 2: this cell is empty, which is floor only"),
        ("S,.,.\n.,,G", "line 2, column 2: this cell is empty, but other cells have '.'"),
        ("S,.,.\n.,..,G", "line 2, column 2: unknown cell '..'"),
        ("S,.,G,note\n.,.,.,note", "line 1, column 4: unknown cell 'note'"),
        (" S#\n#G ", "line 1, column 1: this space could be floor"),
        ("S   G\n#   #", "line 1, column 2: this space could be floor"),
        ("S#G\n   \n###", "line 2, column 1: this space could be floor"),
        ("#    # top\n>.##.G", "line 1, column 8: unknown character 't'"),
        ("XXXX\n>.##.G", "line 1, column 1: unknown character 'X'"),
        ("", "line 1, column 1: there is no maze"),
        ("SG" + "." * 200, "line 1, column 202: the height and width must be at most 201 cells"),
        (
            "S\nG\n" + ".\n" * 200,
            "line 202, column 1: the height and width must be at most 201 cells",
        ),
        (
            "SG" + "." * 198,
            "line 1, column 200: the height and width must be at most 201 cells, including",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_parse_error_reports_file_line_and_column(text, message, tmp_path):
    path = tmp_path / "level.txt"
    path.write_text(text)
    with pytest.raises(UserError, match=re.escape(f"{path}, {message}")):
        Level.from_file(path)


def test_maximum_size_level_is_parsed():
    rows = np.full((199, 199), ".")
    rows[0, :2] = "S", "G"
    assert Level.from_text("\r\n".join(" ".join(row) for row in rows)).cells.shape == (201, 201)


@pytest.mark.parametrize(
    ("contents", "message"),
    [(b"#" * 10**6, "too long"), (None, "No such file")],
    ids=["huge", "missing"],
)
def test_unreadable_file_error_names_file(contents, message, tmp_path):
    if contents:
        (tmp_path / "level.txt").write_bytes(contents)
    with pytest.raises(UserError, match=rf"level\.txt: .*{message}"):
        Level.from_file(tmp_path / "level.txt")


ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "windows-1252"]
TITLES = ["Level 1", "LEVEL 1", "# My maze", "## Maze 2", "Spiral", "Café – été", "maze_01.txt"]  # noqa: RUF001
TITLES += ["Exported 2027-01-07", "Maze v1.2 (15x15)", "// easy", "Maze, hard; no lava.", "#Maze"]
TITLES += ["Loop", "Exported 07.01.2027 10:30"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_windows_encoding_parses_to_canonical_level(encoding, tmp_path):
    (tmp_path / "level.txt").write_text(
        "Labyrinthe d'été\n" + CANONICAL_TEXT, encoding, newline="\r\n"
    )
    assert (
        level_text.format_layout(level_text.read_layout(tmp_path / "level.txt")) == CANONICAL_TEXT
    )


@pytest.mark.parametrize("title", TITLES)
def test_title_is_skipped_at_every_maze_width(title):
    for width in range(3, 25):
        maze = f">{'.' * (width - 2)}G\n{'.' * width}\n"
        expected = level_text.format_layout(level_text.parse_layout(maze))
        assert level_text.format_layout(level_text.parse_layout(f"{title}\n{maze}")) == expected


@pytest.mark.parametrize("separator", ["", " ", ",", "\t"])
@pytest.mark.parametrize("comment", ["", " top row", "  # the top", "// top", " (north)"])
@pytest.mark.parametrize(
    "row", ["..XX..", "XXXXXX", "WWKDWW", "██..██", "110011", "+----+", "#.#.#."]
)
def test_ambiguous_line_is_not_skipped_as_title(row, comment, separator):
    if row == "#.#.#." and not comment:
        row = "#.key."
    rows = [separator.join(cells) for cells in (row, ">.##.G", "......")]
    rows[0] += comment and separator + comment
    with pytest.raises(UserError, match=r"line 1, column \d+: unknown .* # wall, \. floor"):
        level_text.parse_layout("\n".join(rows))


def serialize_randomly(generator, rows):
    """Returns the bytes of a file that contains `rows`, and whether it must parse."""
    rows = [list(row) for row in rows]
    corruption = generator.choice([None, None, "floor", "wall", "comment"])
    if corruption == "comment":
        rows[0].append(generator.choice([" top row", " # first", " <- here"]))
    elif corruption == "wall":
        wall = generator.choice("XW1█*")
        rows = [[wall if cell == "#" else cell for cell in row] for row in rows]
    elif corruption == "floor":
        rows = [[" " if cell == "." else cell for cell in row] for row in rows]
    titles = generator.sample(TITLES, generator.randint(0, 2))
    if delimiter := generator.choice([None, None, ",", ";", "\t"]):
        left, right = ([""] * generator.randint(0, 1) for _ in range(2))
        stream, quoting = io.StringIO(), generator.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        writer = csv.writer(stream, delimiter=delimiter, quoting=quoting, lineterminator="\n")
        writer.writerows([title] + [""] * len(rows[0]) for title in titles)
        writer.writerows([*left, *map(str.strip, row), *right] for row in rows)
        text = stream.getvalue()
    else:
        indent, separator = generator.choice(["", "  ", "\t"]), generator.choice(["", " "])
        text = "\n".join([*titles, *(indent + separator.join(row) for row in rows)])
    text = text.replace("\n", generator.choice(["\n", "\r\n", "\r"]))
    return text.encode(generator.choice(ENCODINGS), errors="replace"), corruption is None


def test_randomly_serialized_level_round_trips_or_is_rejected(tmp_path):
    generator, path = random.Random(0), tmp_path / "level.txt"
    for _ in range(1500):
        width, height = generator.randint(3, 9), generator.randint(2, 6)
        cells = generator.choices("#.L", [4, 6, 1], k=width * height)
        for index, symbol in zip(generator.sample(range(len(cells)), 3), "vG.", strict=True):
            cells[index] = symbol
        rows = ["".join(row) for row in np.reshape(cells, (height, width))]
        expected = level_text.format_layout(level_text.parse_layout("\n".join(rows)))
        data, is_valid = serialize_randomly(generator, generator.choice([rows, expected.split()]))
        path.write_bytes(data)
        try:
            assert level_text.format_layout(level_text.read_layout(path)) == expected, data
        except UserError as error:
            assert not is_valid, (data, error)
            assert re.search(r"line \d+, column \d+", str(error))


@pytest.mark.parametrize(
    "variant",
    [
        "\N{HORIZONTAL ELLIPSIS}#\N{HORIZONTAL ELLIPSIS}\nS......\n......G",
        "L1\n...#...\nS......\n......G",
        "...#...,,\nS......,,\n......G,,",
    ],
)
def test_autocorrect_short_label_and_trailing_commas_keep_the_maze(variant):
    expected = multigrid.Level.from_text("...#...\nS......\n......G").to_text()
    assert multigrid.Level.from_text(variant).to_text() == expected
