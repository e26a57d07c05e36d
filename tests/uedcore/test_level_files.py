"""The directory search for level files, and the files of parameter domains."""

import os
import random

import pytest

from multigrid import text as maze_text
from uedcore import level_files, parameter_files
from uedcore.errors import UserError

MAZE = ">.G\n"
VALUES = {"mass": 1.2, "length": 0.8, "gravity": 9.81, "max_torque": 1.5}
TOML = "".join(f"{name} = {value}\n" for name, value in VALUES.items())
HEADER = ",".join(VALUES)


def write_files(directory, contents_by_name):
    for name, contents in contents_by_name.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(contents)


def find_maze_names(path):
    return list(level_files.find_level_files(path, maze_text.resembles_level))


def test_hidden_entries_and_documentation_are_not_levels(tmp_path, capsys):
    root = tmp_path / ".cache" / "levels"
    hidden = [".ipynb_checkpoints/a-checkpoint.txt", "b/.git/c/d.txt", "._a.txt", "~$a.csv"]
    documentation = [
        "README.txt",
        "b/Read Me.TXT",
        "00_readme.txt",
        "LICENSE-MIT.txt",
        "notes.txt",
        "x.md",
    ]
    write_files(root, dict.fromkeys([*hidden, "a.txt", "b/c.txt", "notes_room.txt"], MAZE))
    write_files(root, dict.fromkeys(documentation, "# Levels\n\nMade for the paper, in 2027.\n"))
    write_files(root, {"scores.csv": "file,score,best_return,added_at\n0.txt,1,0,3\n"})
    assert find_maze_names(root) == ["a", "b/c", "notes_room"]
    assert capsys.readouterr().err == ""


def test_files_are_in_path_order(tmp_path):
    write_files(tmp_path, dict.fromkeys(["b.txt", "a/z.txt", "a.txt", "a-b.txt", "B.TXT"], MAZE))
    assert list(level_files.find_level_files(tmp_path).values()) == sorted(tmp_path.rglob("*.*"))


def test_links_are_followed_without_cycles_or_duplicates(tmp_path):
    write_files(tmp_path, dict.fromkeys(["root/z/a.txt", "data/set/b.txt", "data/c.txt"], MAZE))
    links = {"root/alias": "root/z", "root/one": "data/set", "root/two": "data/set"}
    links |= {"root/z/loop": "root", "root/up": ".", "data/set/up": "data", "data/set/back": "root"}
    links |= {"root/copy.txt": "root/z/a.txt", "root/outside.txt": "data/c.txt"}
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert find_maze_names(tmp_path / "root") == ["one/b", "outside", "z/a"]


def test_broken_level_link_is_an_error(tmp_path):
    (tmp_path / "a.txt").symlink_to("missing.txt")
    with pytest.raises(UserError, match=r"a\.txt is a broken link"):
        level_files.find_level_files(tmp_path)


def test_invalid_spreadsheet_levels_are_listed(tmp_path):
    write_files(
        tmp_path, {"a.csv": ">;.;G", "a.txt": MAZE, "b.TSV": ">\t.\tG", "c.csv": "0,1\n1,0"}
    )
    assert find_maze_names(tmp_path) == ["a.csv", "a.txt", "b", "c"]


def test_skipped_candidate_files_are_reported_once(tmp_path, capsys):
    skipped = dict.fromkeys(["maze", "b.map", "a.txt.bak", "README.txt", "c.xlsx"], MAZE)
    skipped["results.csv"] = "run,solved\nruns/a,0.5\n"
    write_files(tmp_path, {"a.txt": MAZE, **skipped})
    assert find_maze_names(tmp_path) == find_maze_names(tmp_path) == ["a"]
    reported = [line.partition(" is not read")[0] for line in capsys.readouterr().err.splitlines()]
    assert sorted(reported) == sorted(str(tmp_path / name) for name in skipped)


def test_names_are_printable_and_unique(tmp_path):
    names = [b"caf\xe9.txt", b"caf\xe8.txt", rb"caf\xe9.txt", "café.txt".encode(), b"a\nb.txt"]
    write_files(tmp_path, dict.fromkeys(map(os.fsdecode, names), MAZE))
    expected = [r"a\nb", r"caf\xe9", "café", r"caf\xe8", r"caf\xe9'"]
    assert find_maze_names(tmp_path) == expected
    assert find_maze_names(tmp_path / os.fsdecode(names[0])) == [r"caf\xe9"]


def test_parameter_directory_accepts_toml_and_csv(tmp_path):
    table = f"{HEADER}\n1.2,0.8,9.81,1.5\n"
    write_files(tmp_path, {"a.txt": TOML, "b.toml": TOML, "c.csv": table, "README.txt": "Rods."})
    write_files(tmp_path, {".ipynb_checkpoints/a.txt": TOML, "pyproject.toml": "[project]"})
    levels = {name: values for name, _, values in parameter_files.read_files(tmp_path, VALUES)}
    assert levels == dict.fromkeys("abc", VALUES)


def test_parameter_files_round_trip_in_random_formats(tmp_path):
    generator, path = random.Random(0), tmp_path / "level.txt"
    for _ in range(300):
        pairs = [(name, str(value)) for name, value in generator.sample(list(VALUES.items()), 4)]
        if delimiter := generator.choice([None, ",", ";", "\t"]):
            quote, margin = generator.choice(["", '"']), generator.choice(["", delimiter])
            if (quote or delimiter != ",") and generator.random() < 0.5:
                pairs = [(n.title().replace("_", " "), v.replace(".", ",")) for n, v in pairs]
            rows = generator.choice([pairs, [("name", "value"), *pairs], zip(*pairs, strict=True)])
            lines = [margin + delimiter.join(quote + x + quote for x in row) for row in rows]
            lines.insert(0, generator.choice(["", "Pendule léger", f"sep={delimiter}"]))
        else:
            equals = generator.choice(["=", " = ", "\xa0=\xa0", "\t= "])
            lines = ["# Pendule léger", *map(equals.join, pairs)]
        encoding = generator.choice(["utf-8", "utf-8-sig", "utf-16", "windows-1252"])
        path.write_text("\n".join(lines), encoding, newline=generator.choice(["\n", "\r\n", "\r"]))
        assert parameter_files.read_values(path, VALUES) == VALUES, lines


def test_array_parses_from_one_cell_or_a_row(tmp_path):
    for text in ['size,reward\n2,"[0.5, 1]"', "size,2,\nreward,0.5,1"]:
        write_files(tmp_path, {"a.csv": text})
        values = parameter_files.read_values(tmp_path / "a.csv", ["size", "reward"])
        assert values == {"size": 2, "reward": [0.5, 1]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mass = 1,2", "line 1, column 9.*decimal point.*mass, length, gravity, max_torque"),
        ("mass;1,200", "line 1, column 2: the comma in '1,200' could be a decimal or a thousands"),
        ("mass,1\nmass,2", "line 2, column 1: mass is defined twice"),
        ("mass,\nlength,2", "line 1, column 1: mass has no value"),
        ("mas,1\nlength,2", "'mas' in .*line 1, column 1. The nearest is 'mass'"),
        ("mass,lenght,gravity\n1,2,3", "'lenght' in .*line 1, column 2"),
        (f"{HEADER}\n1,2,0,8,9", "line 2, column 5: this value has no name"),
        (f"{HEADER}\n1,2,3,4\n5,6,7,8", "line 3, column 1: a second row"),
        (f"{HEADER}\n1,2 m,3,4", "line 2, column 2: length must be numeric, not '2 m'"),
    ],
)
def test_invalid_parameter_file_error_has_line_column_and_cause(text, message, tmp_path):
    write_files(tmp_path, {"a.csv": text})
    with pytest.raises(UserError, match=message):
        parameter_files.read_values(tmp_path / "a.csv", VALUES)
