"""Seeded property tests: any input gives a result or a one-line `UserError`."""

import math
import random

import pytest

import multigrid
import paired
from multigrid import text
from paired.settings import gin_writer, names
from tests.paired.settings.helpers import resolve_new_run
from uedcore.signatures import get_signature

VALUES = [0, 1, 2, 7, 64, -1, 10**9, 10**400, 0.5, -0.5, 1e300, math.nan, math.inf, 1j, True, False]
VALUES += [None, "", "gru", "regret", "original", "é\n", "\0", b"x", (), (8,), (0, "a"), ((1,),)]
VALUES += [[3], {}, {"a": 1}, {1}, object(), len, lambda: None]


def call_or_reject(function, *args, **kwargs):
    try:
        return function(*args, **kwargs)
    except paired.UserError as error:
        assert len(str(error).splitlines()) == 1
        return None


def mutate_text(generator, original, fragments):
    characters = list(original)
    for _ in range(generator.randint(0, 3)):
        index = generator.randrange(len(characters) + 1)
        characters[index : index + generator.randint(0, 2)] = generator.choice(fragments)
    return "".join(characters)


@pytest.mark.parametrize("seed", range(3))
def test_random_level_text_parses_or_is_rejected(seed):
    generator, results = random.Random(seed), []
    fragments = ["", "#" * 300, *"#.GLSv<>^ gx\n\r\t\0\x0c\ufeff\u2028é█"]
    for _ in range(2000):
        valid_text = generator.choice(["#####\n#>.G#\n#####\n", "S . #\n. L G", "My maze\nv\nG"])
        results.append(
            call_or_reject(text.parse_layout, mutate_text(generator, valid_text, fragments))
        )
        if layout := results[-1]:
            formatted = text.format_layout(layout)
            assert text.format_layout(text.parse_layout(formatted)) == formatted
            assert (formatted.count("G"), sum(map(formatted.count, "S<>^v"))) == (1, 1)
    assert 200 < sum(result is None for result in results) < 1800


@pytest.mark.parametrize("seed", range(3))
def test_random_settings_resolve_or_are_rejected(seed):
    generator, accepted_count = random.Random(seed), 0
    for _ in range(1500):
        sampled_names = generator.sample(
            [*names.ACCEPTED_NAMES, *names.RUN_FIELDS], generator.randint(1, 2)
        )
        if resolved := call_or_reject(
            resolve_new_run, {name: generator.choice(VALUES) for name in sampled_names}
        ):
            accepted_count += 1
            assert gin_writer.format_gin_file(names.flatten_settings(resolved.settings))
    assert 50 < accepted_count < 1000


def test_random_maze_settings_are_accepted_or_rejected():
    generator, accepted_count = random.Random(0), 0
    for _ in range(1500):
        name = generator.choice(list(get_signature(multigrid.maze).parameters))
        overrides = {"env_name": "Adversarial", name: generator.choice(VALUES)}
        accepted_count += call_or_reject(multigrid.maze, **overrides) is not None
    assert 50 < accepted_count < 1000


@pytest.mark.filterwarnings("ignore:.*invalid escape sequence")
@pytest.mark.parametrize("seed", range(3))
def test_random_gin_binding_resolves_or_is_rejected(seed):
    generator, accepted_count = random.Random(seed), 0
    fragments = ["", "()", "%N", "include ", "\n  ", *"@%=()[]{},.'\"/\\#:\n\t\0é- 1"]
    statements = ["train_eval.lstm_size = (8, 8)", "N = 7\nmaze.size = %N", "include 'dr.gin'"]
    statements += ["train_eval.domain = @a/maze\na/maze.size = 9", "train_eval.core = 'gru'"]
    for _ in range(600):
        param = mutate_text(generator, generator.choice(statements), fragments)
        overrides = call_or_reject(paired.read_gin, params=[param])
        accepted_count += (
            overrides is not None and call_or_reject(resolve_new_run, overrides) is not None
        )
    assert 100 < accepted_count < 500
