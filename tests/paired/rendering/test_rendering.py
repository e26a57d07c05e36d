"""`paired render` and `paired play`, and the input errors of those commands and of `report`."""

import os
import pty
import select
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageSequence

import multigrid
from paired import cli
from paired.agents.policy import Policy
from paired.evaluation.policies import create_baseline_policy
from paired.networks.model import Model
from paired.rendering import encoding, sampling, terminal
from paired.rendering.recorder import RecordedEpisode
from paired.settings.agent_settings import ADVERSARY_DEFAULTS
from tests.helpers import slider  # noqa: F401  Registers the domain that one test binds in gin.
from tests.helpers.paths import ROOT
from uedcore.by_hand import Glyph, Scene

TILE_SIZE = 32
GREEN = (0, 255, 0)


def read_frames(path):
    return [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(Image.open(path))]


def test_level_file_renders_one_tile_per_cell(tmp_path):
    (tmp_path / "level.txt").write_text(">#G\n...\n")
    cli.main(["render", str(tmp_path / "level.txt"), f"--output={tmp_path / 'new/a.png'}"])
    [image] = read_frames(tmp_path / "new/a.png")
    centers = image[TILE_SIZE // 2 :: TILE_SIZE, TILE_SIZE // 2 :: TILE_SIZE]
    assert centers.shape == (4, 5, 3)
    assert centers[1, 1:4].tolist() == [[255, 0, 0], [100, 100, 100], list(GREEN)]


def test_gif_has_every_step_and_no_padding(tmp_path, capsys):
    (tmp_path / "a.txt").write_text(">.G\n")
    (tmp_path / "b.txt").write_text(">......G\n........\n")
    flags = ["--baseline=wall-follower", "--count=1", f"--output={tmp_path / 'a.gif'}"]
    cli.main(["render", str(tmp_path), *flags])
    assert "a: solved in 2 steps" in capsys.readouterr().out
    frames = read_frames(tmp_path / "a.gif")
    assert [frame.shape for frame in frames] == [(3 * TILE_SIZE, 5 * TILE_SIZE, 3)] * 3
    for column, frame in enumerate(frames, start=1):
        red, green, _ = frame[TILE_SIZE + TILE_SIZE // 2, column * TILE_SIZE + TILE_SIZE // 2]
        assert red > 200 > green


def test_episode_longer_than_one_chunk_is_recorded_completely(tmp_path):
    (tmp_path / "shut.txt").write_text(">" + "." * 97 + "#G\n")
    domain = multigrid.maze("Adversarial")
    policy = create_baseline_policy(domain, "Random walker")
    [episode] = sampling.record_episodes(policy, domain.load_suite(tmp_path), 1, seed=0)
    assert episode.describe_outcome() == "not solved after 612 steps"
    frames = episode.render_frames(np.arange(613)).astype(int)
    columns = (frames[..., 0] - frames[..., 1]).sum(axis=1).argmax(axis=1) // 6
    assert np.abs(np.diff(columns)).max() == 1


@pytest.mark.parametrize(("image_size", "max_frames"), [(20, 300), (200, 25)])
def test_gif_is_subsampled_and_keeps_first_and_last_step(image_size, max_frames, monkeypatch):
    monkeypatch.setattr(encoding, "_MAX_TOTAL_PIXELS", 1_000_000)
    rendered_steps = set()

    def render_frames(step_indices):
        rendered_steps.update(step_indices.tolist())
        return np.zeros((len(step_indices), image_size, image_size, 3), np.uint8)

    encoding.encode_gif([RecordedEpisode("long", 20_402, False, render_frames)])
    assert (len(rendered_steps), min(rendered_steps), max(rendered_steps)) == (
        max_frames,
        0,
        20_402,
    )


def test_generation_is_recorded_from_empty_grid_to_goal():
    domain = multigrid.maze("MiniAdversarial")
    adversary = Policy(Model(domain.builder, ADVERSARY_DEFAULTS, seed=0))
    first, second = sampling.record_generations(adversary, domain, 2, seed=0)
    frames = first.render_frames(np.arange(first.step_count + 1))
    has_goal = (frames == GREEN).all(axis=-1).any(axis=(1, 2))
    assert has_goal.tolist() == [False] * domain.builder.num_moves + [True]
    assert np.array_equal(
        frames[0], domain.builder.draw(domain.builder.start(tf.zeros(1, "int64")))[0]
    )
    assert encoding.encode_final_frames([first]) != encoding.encode_final_frames([second])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("report nowhere", "nowhere is missing"),
        ("report empty", "empty is not a run"),
        ("report foreign", "from another program"),
        ("report empty --output=r.pdf", "ending in .html"),
        ("report empty --figures=bad.txt", "but bad.txt is a file"),
        ("report empty --figure_format=png", "svg|pdf"),
        ("report empty --import=no_such_module", "Cannot import"),
        ("render Maze", "ending in .png or .gif"),
        ("render Mazr --output=a.png", "The nearest is 'Maze'"),
        ("render bad.txt --output=a.png", "bad.txt, line 1, column 2"),
        ("render gone.txt --output=a.png", "gone.txt: No such file"),
        ("render Maze Maze2 --output=a.png", "Unexpected argument 'Maze2'"),
        ("render Maze --output=a.gif", "requires --run or --baseline"),
        ("render Maze --output=a.gif --run=empty", "it is not a run"),
        ("render Maze --output=a.gif --baseline=wall", "The nearest is 'Wall-follower'"),
        ("render Maze --output=a.png --count=0", "--count=0"),
        ("render keys --output=a.png --run=pretrained", "MultiGrid-KeyAdversarial-v0"),
        ("render KeyAdversarial --output=a.png --run=pretrained", "differ from those of the run's"),
        ("render --build --output=a.png", "--build requires --run"),
        (
            "render --output=a.png --gin_param=train_eval.domain=@Slider",
            "Slider.draw, which is not implemented",
        ),
        ("play Maze", "requires a terminal"),
        ("play Maze --build", "Remove the argument 'Maze'"),
        ("play --build --output=a.png", "ending in .txt"),
    ],
)
def test_invalid_input_prints_one_line_error(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for directory in ("empty", "foreign"):
        Path(directory).mkdir()
    Path("foreign/run.json").write_text("{}")
    Path("bad.txt").write_text(">?G\n")
    with pytest.raises(SystemExit) as exit_info:
        cli.main(arguments.split())
    output = capsys.readouterr()
    assert message in output.err
    assert (exit_info.value.code, output.err.count("\n"), output.out) == (2, 1, "")
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("levels", ["locked.txt", "MiniKey", "MiniKeyAdversarial"])
def test_key_levels_render_without_run(levels, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("locked.txt").write_text(">KDG\n")
    cli.main(["render", levels, "--baseline=wall-follower", "--output=a.gif"])
    red, green, blue = np.moveaxis(np.array(Image.open("a.gif").convert("RGB")), -1, 0)
    assert ((red > 200) & (green > 200) & (blue < 100)).any()  # Only keys and doors are yellow.


def test_help_and_flag_errors_do_not_import_tensorflow():
    script = """
import contextlib, sys
from paired import cli
for command in ("report", "render", "play"):
    for argument in ("--help", "--nope", "--output=a.b"):
        with contextlib.suppress(SystemExit):
            cli.main([command, argument])
assert not {"tensorflow", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True, capture_output=True)


def test_large_scene_is_cropped_around_focus():
    rows = [[Glyph(f"{x}{y}") for x in range(9)] for y in range(9)]
    visible_rows = terminal.crop_scene(Scene(rows, (8, 4), "", ""), column_count=2, row_count=3)
    assert [[glyph.text for glyph in row] for row in visible_rows] == [
        [f"7{y}", f"8{y}"] for y in "345"
    ]


def test_play_builds_saves_and_runs_level_in_terminal(tmp_path):
    master_fd, slave_fd = pty.openpty()
    flags = ["--build", "--gin_file=mini", f"--output={tmp_path / 'mine.txt'}"]
    process = subprocess.Popen(
        [sys.executable, "-m", "paired", "play", *flags],
        cwd=ROOT,
        env=os.environ | {"TERM": "xterm", "LINES": "24", "COLUMNS": "80"},
        **dict.fromkeys(["stdin", "stdout", "stderr"], slave_fd),
    )

    def respond_to_prompt(prompt, keys):
        """Waits until the process prints `prompt`, then sends `keys`."""
        screen = b""
        while prompt not in screen:
            assert select.select([master_fd], [], [], 120)[0], screen
            screen += os.read(master_fd, 4096)
        os.write(master_fd, keys)

    try:
        respond_to_prompt(b"Place the start", b" \x1bOD nw ")  # With xterm's left arrow.
        respond_to_prompt(b"Step 0 of 50", b"aaq")
        respond_to_prompt(b"Step 2 of 50.\r\n", b"")
        assert process.wait(120) == 0
    finally:
        process.kill()
        os.close(master_fd)
        os.close(slave_fd)
    level = multigrid.Level.from_file(tmp_path / "mine.txt")._replace(direction=0)
    assert level.to_text().split()[2:4] == ["#.G..#", "#.#>.#"]
