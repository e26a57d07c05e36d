"""Run discovery, and the grouping and naming of methods from their settings."""

import functools
import shutil
import subprocess
import sys

import pytest

import multigrid
import paired
from paired import cli
from paired.evaluation.grouping import group_by_method
from paired.evaluation.run_discovery import find_runs
from paired.runs import resolution
from paired.runs.run_directory import RunDirectory
from paired.settings.agent_settings import Role
from tests.helpers import custom_components


def write_untrained_run(root, **settings):
    run = RunDirectory(root)
    run.write_settings(resolution.resolve_settings(run, settings).settings, 0)
    return root


def create_runs(directory, *run_settings):
    return find_runs(
        [
            write_untrained_run(directory / str(index), **settings)
            for index, settings in enumerate(run_settings)
        ]
    )


def test_find_runs_searches_subdirectories_and_deduplicates(tmp_path):
    roots = [write_untrained_run(tmp_path / name) for name in ("a/0", "a/1", "b")]
    (tmp_path / "notes.txt").touch()
    runs = find_runs([roots[2], tmp_path, tmp_path / "a" / ".." / "b"])
    assert [run.directory.root for run in runs] == [roots[2], *roots[:2]]


def test_grouping_ignores_seed_and_logging_settings(tmp_path):
    runs = create_runs(
        tmp_path, {}, {"domain_randomization": True}, {"random_seed": 1, "log_interval": 3}
    )
    assert group_by_method(runs) == {"PAIRED": [runs[0], runs[2]], "DR": [runs[1]]}
    assert list(group_by_method(runs, ["ours", "theirs"])) == ["ours", "theirs"]
    assert list(group_by_method(runs[:1], "ours")) == ["ours"]
    with pytest.raises(paired.UserError, match="in this order: PAIRED; DR"):
        group_by_method(runs, ["ours"])
    with pytest.raises(paired.UserError, match="must be unique"):
        group_by_method(runs, ["ours", "ours"])


def test_level_files_are_compared_by_contents(tmp_path):
    def write_run(seed, directory_name, digest):
        (levels := tmp_path / directory_name).mkdir(exist_ok=True)
        run = RunDirectory(tmp_path / "runs" / str(seed))
        overrides = {"random_seed": seed, "level_files": str(levels)}
        run.write_settings(resolution.resolve_settings(run, overrides).settings, 0, digest)

    write_run(0, "mazes", "a" * 64)
    write_run(1, "mazes", "b" * 64)
    write_run(2, "moved", "a" * 64)
    write_run(3, "mazes", None)
    methods = group_by_method(find_runs(tmp_path / "runs"))
    assert {name: [run.settings.random_seed for run in runs] for name, runs in methods.items()} == {
        "Level files (level_files=mazes@aaaaaaaa)": [0, 2],
        "Level files (level_files=mazes@bbbbbbbb)": [1],
        f"Level files (level_files={tmp_path / 'mazes'})": [3],
    }


def test_copied_run_is_skipped(tmp_path, capsys):
    original, other = create_runs(tmp_path, {}, {"random_seed": 1})
    shutil.copytree(original.directory.root, tmp_path / "copy")
    [runs] = group_by_method(find_runs(tmp_path)).values()
    assert [run.name for run in runs] == [original.name, other.name]
    assert capsys.readouterr().err.startswith(f"Skipping {tmp_path / 'copy'}: ")


def test_duplicate_seed_keeps_run_with_latest_export(tmp_path):
    runs = create_runs(tmp_path, {}, {"num_threads": 3}, {}, {"domain_randomization": True})
    for run, iteration in zip(runs, [10, 20], strict=False):
        run.directory.get_export_path(Role.PROTAGONIST, 0, iteration).mkdir(parents=True)
    assert group_by_method(runs) == {"PAIRED": [runs[1]], "DR": [runs[3]]}


@pytest.mark.parametrize(
    ("settings", "expected_suffix"),
    [
        ({"learning_rate": 0.5}, "learning_rate=0.5"),
        ({"lstm_size": 8}, "lstm_size=(8,)"),
        ({"protagonist_lstm_size": 8}, "protagonist_lstm_size=(8,)"),
        ({"adversary_frozen": True}, "adversary_frozen=True"),
        ({"num_train_steps": 5}, "num_train_steps=5"),
        ({"domain": functools.partial(multigrid.maze, view_size=7)}, "view_size=7"),
        (
            {"network": custom_components.FeedforwardNetwork},
            "network=tests.helpers.custom_components.FeedforwardNetwork",
        ),
        (
            {"conv_layers": 3, "conv_filters": 3, "conv_kernel": 3, "core": "gru"},
            "conv_layers=3, conv_filters=3, conv_kernel=3, ...",
        ),
    ],
)
def test_method_name_lists_differing_settings(tmp_path, settings, expected_suffix):
    assert (
        list(group_by_method(create_runs(tmp_path, {}, settings)))[1]
        == f"PAIRED ({expected_suffix})"
    )


def test_duplicate_method_names_are_numbered(tmp_path):
    convolution = {"conv_layers": 3, "conv_filters": 3, "conv_kernel": 3}
    _, *names = group_by_method(
        create_runs(tmp_path, {}, convolution, convolution | {"core": "gru"})
    )
    assert [name[-7:] for name in names] == ["...) #2", "...) #3"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing", "is missing"),
        ("empty", "is not a run"),
        ("foreign/run.json", "is not a run"),
        ("foreign", "from another program"),
        ("untrained", "has not exported a policy"),
    ],
)
def test_invalid_run_directory_prints_one_line_error(tmp_path, capsys, name, message):
    (tmp_path / "empty").mkdir()
    (tmp_path / "foreign").mkdir()
    (tmp_path / "foreign" / "run.json").write_text('{"experiment": 3}')
    write_untrained_run(tmp_path / "untrained")
    with pytest.raises(SystemExit, match="2"):
        cli.main(["evaluate", str(tmp_path / name)])
    [line] = capsys.readouterr().err.splitlines()
    assert str(tmp_path / name) in line
    assert message in line
    with pytest.raises(paired.UserError, match=message):
        paired.load_actor(tmp_path / name)


NO_TENSORFLOW_SCRIPT = """
import contextlib, sys
from paired import cli
for flag in ["--help", "--episode=1", "--episodes=0", "--output=s.txt", "--checkpoint=newest"]:
    with contextlib.suppress(SystemExit):
        cli.main(["evaluate", sys.argv[1], flag])
assert "tensorflow" not in sys.modules
"""


def test_help_and_flag_errors_do_not_import_tensorflow(tmp_path):
    command = [sys.executable, "-c", NO_TENSORFLOW_SCRIPT, write_untrained_run(tmp_path)]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--[no]worst_case" in process.stdout
    assert len(process.stderr.splitlines()) == 4


def test_equal_seed_with_different_weights_is_another_method(tmp_path):
    runs = create_runs(tmp_path, {}, {}, {})
    for run, checksums in zip(runs, [b"first", b"second", b"first"], strict=True):
        variables = run.directory.get_export_path(Role.PROTAGONIST, 0, 10) / "variables"
        variables.mkdir(parents=True)
        (variables / "variables.index").write_bytes(checksums)
    assert group_by_method(runs) == {"PAIRED #1": [runs[0]], "PAIRED #2": [runs[1]]}


@pytest.mark.parametrize(
    ("lr_schedule", "expected_names"),
    [
        ("linear", ["PAIRED (num_train_steps=10->20)", "PAIRED (num_train_steps=20)"]),
        ("constant", ["PAIRED"]),
    ],
)
def test_extended_run_differs_under_a_decaying_schedule(tmp_path, lr_schedule, expected_names):
    for seed, length in enumerate([10, 20]):
        overrides = {"random_seed": seed, "num_train_steps": length, "lr_schedule": lr_schedule}
        run = RunDirectory(write_untrained_run(tmp_path / str(seed), **overrides))
        extended = resolution.resolve_settings(run, {"num_train_steps": 20}).settings
        for _ in range(2):
            run.write_settings(extended, 10)
    assert list(group_by_method(find_runs(tmp_path))) == expected_names


def test_initial_weights_are_compared_by_contents(tmp_path):
    for seed, (path, digest) in enumerate([("teacher", "a"), ("teacher", "b"), ("moved", "a")]):
        run = RunDirectory(tmp_path / str(seed))
        overrides = {"random_seed": seed, "protagonist_init_from": path}
        settings = resolution.resolve_settings(run, overrides).settings
        run.write_settings(settings, 0, initial_weights_digest=digest)
        run.write_settings(settings, 5)  # A resume keeps the digest.
    methods = group_by_method(find_runs(tmp_path)).values()
    assert [[run.settings.random_seed for run in runs] for runs in methods] == [[0, 2], [1]]
