"""Valid gin works or is rejected with a reason, and no line is ignored."""

import gin
import pytest

import paired
from paired.runs.run_directory import RunDirectory
from paired.settings import components, gin_config, gin_reader, gin_writer, names
from paired.settings.presets import PRESET_DIRECTORY
from tests.helpers import custom_components  # noqa: F401  Registers components.
from tests.paired.settings.helpers import resolve_new_run

BASE_TEXT = """# Réglages
include 'mini.gin'
train_eval.core = 'gru'
train_eval.activation = "tanh"
train_eval.path_length_weight = -0.5
maze.n_clutter = 5
"""

gin.constant("planets.MARS", 3.7)
gin.constant("moons.SIZE", 1)
gin.constant("planets.SIZE", 2)


@gin.register("make_domain", denylist=["secret"])
def make_domain(env_name, env_kwargs=None, limit=float("inf"), secret=None):
    return env_kwargs


@pytest.fixture
def read_settings(tmp_path):
    def read_contents(contents):
        path = tmp_path / "custom.gin"
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return resolve_settings(paired.read_gin(path))

    return read_contents


def resolve_settings(overrides):
    return resolve_new_run(overrides).settings


@pytest.mark.parametrize(
    "contents",
    [
        BASE_TEXT.encode("cp1252"),
        BASE_TEXT.replace("\n", "\r\n").encode("utf-16"),
        BASE_TEXT.replace("\n", "\r").encode("utf-8-sig"),
        BASE_TEXT.replace("'gru'", "\u2018gru\u2019").replace('"tanh"', "\u201ctanh\u201d"),
        BASE_TEXT.replace("'gru'", "\u2018gru\u2019").encode("cp1252"),
        BASE_TEXT.replace(" ", "\xa0").replace("maze", "\ufeffmaze\u200b"),
        BASE_TEXT.replace("-", "\u2212"),
        BASE_TEXT.replace("maze.n", "maze:\n  n"),
        BASE_TEXT.replace("maze.n_clutter = 5", "maze.n_clutter = %N\nN/gin.macro.value = 5"),
        BASE_TEXT.replace("maze.n", "train_eval.domain = @a/b/maze\na/maze.n"),
        f"import tests.helpers.custom_components as alias\nfrom examples import catch\n{BASE_TEXT}",
    ],
)
def test_equivalent_file_gives_the_same_settings(read_settings, contents):
    settings = read_settings(contents)
    assert settings == read_settings(BASE_TEXT)
    assert (settings.protagonist.core, settings.path_length_weight) == ("gru", -0.5)
    assert settings.domain.arguments["n_clutter"] == 5


def test_typographic_characters_inside_a_string_are_kept(read_settings):
    assert (
        read_settings("train_eval.env_name = 'l\u2019a\xa0b # c'").env_name == "l\u2019a\xa0b # c"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("learningrate = 0.5", "Write train_eval.learning_rate"),
        ("n_clutter = 5", "Write maze.n_clutter"),
        ("A = %B\nB = %A", "No setting uses it"),
        ("size/dense_wals = 3", "No setting uses it"),
        ("MARS = 1\ntrain_eval.learning_rate = %MARS", "No setting uses it"),
        ("maze.size = 9\ninclude 'pendulum/dr.gin'", "No setting names @maze"),
        ("FeedforwardNetwork.width = @RowSumEncoder", "No setting names @FeedforwardNetwork"),
        ("train_eval.num_epochs = %MISSING", "%MISSING has no value"),
        ("train_eval.num_epochs = %SIZE", "Ambiguous constant"),
        ("train_eval.path_length_weight = -%MARS", "cannot negate a macro"),
        ("train_eval.num_epochs = 2 * 3", "evaluates no expressions"),
        ("train_eval.num_epochs = 2 \xd7 3", "U+00D7 MULTIPLICATION SIGN"),
        ("train_eval.core = \u2018gru", "U+2018 LEFT SINGLE QUOTATION MARK"),
        ("# Comment\u2028maze.size = 9", "U+2028 LINE SEPARATOR"),
        ("train_eval.domain = @maze\nmaze.size = @maze", "refers to itself"),
        ("maze.size = {[1]: 2}", "unhashable"),
        ("train_eval.domain = {1: 2}", "Use string keys"),
        ("train_eval.core = @a/gin.singleton()", "into a registered function"),
        ("make_domain.secret = 1", "denylisted"),
        ("from __gin__ import dynamic_registration", "mark the callable with @gin.register"),
        ("from tests.helpers.custom_components import FeedforwardNetwork", "must name a module"),
        (f"maze.size = {'[' * 5000}{']' * 5000}", "nested more than 100 deep"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_error_names_the_line_and_the_cause(read_settings, text, message):
    with pytest.raises(paired.UserError, match=r"custom\.gin, line 2") as error:
        read_settings(f"# Comment\n{text}\n")
    assert message in str(error.value)


def test_macro_of_an_overridden_binding_counts_as_used():
    params = ["N = 2", "train_eval.num_epochs = %N", "train_eval.num_epochs = 3"]
    assert paired.read_gin(params=params) == {"num_epochs": 3}


@pytest.mark.parametrize("size", ["mini", "gpu"])
def test_copy_of_a_size_preset_is_valid(read_settings, size):
    assert read_settings((PRESET_DIRECTORY / f"{size}.gin").read_text()) == resolve_settings(
        paired.read_gin(size)
    )


def test_references_in_containers_are_resolved_and_stored(read_settings):
    settings = read_settings(
        "GRAVITY = %MARS\nKEY = 'g'\ntrain_eval.domain = @make_domain\n"
        "FeedforwardNetwork.width = 9\n"
        "make_domain.env_kwargs = {%KEY: %GRAVITY, 'nested': [{'network': @FeedforwardNetwork}]}"
    )
    env_kwargs = settings.domain("")
    assert env_kwargs["g"] == 3.7
    assert env_kwargs["nested"][0]["network"].arguments == {"width": 9}
    assert components.from_json(components.to_json(settings.domain)) == settings.domain
    assert read_settings(gin_writer.format_gin_file(names.flatten_settings(settings))) == settings


@pytest.mark.parametrize(
    ("value", "count", "message"),
    [("%M{}", 2000, "more than 100 deep"), ("[%M{0}, %M{0}]", 40, "more than 100,000 values")],
)
def test_macro_expansion_is_limited(read_settings, value, count, message):
    macros = "".join(f"M{index} = {value.format(index + 1)}\n" for index in range(count))
    with pytest.raises(paired.UserError, match=message):
        read_settings(f"{macros}M{count} = 1\ntrain_eval.lstm_size = %M0")


def write_include_chain(directory, depth, fan_out):
    for index in range(depth):
        (directory / f"{index}.gin").write_text(f"include '{index + 1}.gin'\n" * fan_out)
    (directory / f"{depth}.gin").write_text("train_eval.num_epochs = 2")
    return directory / "0.gin"


def test_includes_are_limited_in_depth_and_count(tmp_path):
    deepest = write_include_chain(tmp_path, gin_reader.MAX_INCLUDE_DEPTH, 1)
    assert paired.read_gin(deepest) == {"num_epochs": 2}
    with pytest.raises(paired.UserError, match="limit of 50 nested includes"):
        paired.read_gin(write_include_chain(tmp_path, 2000, 1))
    with pytest.raises(paired.UserError, match="limit of 1,000 gin files"):
        paired.read_gin(write_include_chain(tmp_path, 40, 2))


def test_include_searches_the_working_directory_and_sources_are_listed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "configs").mkdir()
    (tmp_path / "configs/base.gin").write_text("include 'plr.gin'\ntrain_eval.num_epochs = 2")
    (tmp_path / "configs/custom.gin").write_text("include 'configs/base.gin'")
    settings, sources = gin_config.read_config(["configs/custom.gin", "dr.gin"], [])
    assert settings["num_epochs"] == 2
    paths = [str(tmp_path / "configs" / name) for name in ("custom.gin", "base.gin")]
    assert sources == [*paths, "preset plr", "preset dr"]
    (tmp_path / "dr.gin").touch()
    assert gin_config.read_config(["dr.gin"], []).sources == [str(tmp_path / "dr.gin")]


@pytest.mark.parametrize(
    "line",
    ["import this", "from this import s", "include 'dr.gin'", "train_eval.core = @gin.singleton"],
)
def test_gin_file_in_a_run_directory_loads_no_code(tmp_path, line):
    run = RunDirectory(tmp_path / "run")
    run.write_settings(resolve_settings({}), 0)
    path = run.root / "train/operative_config-0.gin"
    (tmp_path / "link.gin").symlink_to(path)
    assert resolve_settings(paired.read_gin(path)) == run.read_settings()
    path.write_text(f"{line}\n{path.read_text()}")
    for name in (path, tmp_path / "link.gin"):
        with pytest.raises(paired.UserError, match=r"line 1.* a run directory"):
            paired.read_gin(name)


def test_unused_size_macro_in_a_param_is_rejected():
    with pytest.raises(paired.UserError, match="size/small_buffer"):
        paired.read_gin("plr", params=["size/small_buffer = 500"])
    assert paired.read_gin("accel", params=["size/small_buffer = 500"])["buffer_size"] == 500


@pytest.mark.parametrize("line_break", ["\v", "\x85"])
def test_comment_does_not_hide_a_binding_after_a_soft_line_break(tmp_path, line_break):
    (path := tmp_path / "a.gin").write_text(f"# Comment{line_break}train_eval.num_epochs = 3\n")
    with pytest.raises(paired.UserError, match=f"line 1.*U\\+{ord(line_break):04X}"):
        paired.read_gin(str(path))
