"""Loading of suites and level files."""

import bisect
import collections
import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import tensorflow as tf

from multigrid import generators, key_door, text
from multigrid.game import MazeGame
from multigrid.generators import Sampler
from multigrid.level import Level
from multigrid.maze_settings import MazeSettings
from multigrid.suites import catalog
from uedcore import level_files, nests
from uedcore.domain import HeldOut
from uedcore.errors import UserError, WrongEnvError, unknown
from uedcore.rng import Key

_MAZE_DIRECTORY = Path(__file__).parents[1] / "mazes"
_TUNE_MAZES = ["SixteenRooms", "Labyrinth", "Maze", "Moat", "Courtyard"]
# Levels are padded to the largest in their size bucket: few shapes to compile, and little padding.
_BUCKET_BOUNDARIES = (25, 51, 101)
_KEY_DOOR_ENV_ID = catalog.format_env_id("KeyAdversarial")


class _UnpaddedEntry(NamedTuple):
    name: str
    game: MazeGame
    sampler: Sampler
    height: int
    width: int


def load_named_suite(name: str, game: MazeGame, settings: MazeSettings) -> list[HeldOut]:
    """Loads a built-in suite.

    Args:
        name: A suite's name, or the name or Gymnasium id of one held-out env.
        game: The training game. The entries keep its view size, encoding and action mask.
        settings: The training settings, which determine the suite "tune".

    Raises:
        UserError: `name` is unknown, or has a key and a door that `game` does not support.
    """
    env_name = catalog.parse_env_name(name)
    if name == "tune":
        return _pad_entries(_create_tune_entries(game, settings))
    if name in catalog.SUITES:
        envs = catalog.SUITES[name]
    elif env_name in catalog.HELD_OUT_ENVS:
        envs = {env_name: catalog.HELD_OUT_ENVS[env_name]}
    else:
        raise unknown("suite", env_name, ["tune", *catalog.SUITES, *catalog.HELD_OUT_ENVS])
    if any(env.key_door for env in envs.values()):
        _check_key_door_rules(game, f"The suite {name!r}")
    return _pad_entries(
        [_create_entry(key, env, _apply_env_rules(env, game)) for key, env in envs.items()]
    )


def load_file_suite(path: Path, game: MazeGame) -> list[HeldOut]:
    """Loads a level file, or those in a directory, as a suite with the default step limits."""
    entries = []
    for name, level_path in level_files.find_level_files(path, text.resembles_level).items():
        level = _read_level(level_path, game)
        height, width = level.cells.shape
        level = level._replace(max_steps=tf.constant(catalog.compute_step_limit(height, width)))
        entries.append(_UnpaddedEntry(name, game, create_constant_sampler(level), height, width))
    return _pad_entries(entries)


def load_level_batch(path: Path, size: int, game: MazeGame) -> Level:
    """Loads a level file, or those in a directory, as one batch that is padded to `size` x `size`.

    Raises:
        UserError: A file is invalid, or its level is larger than `size` or unsupported by `game`.
    """
    levels = []
    for level_path in level_files.find_level_files(path, text.resembles_level).values():
        level = _read_level(level_path, game)
        if (level_size := max(level.cells.shape)) > size:
            raise UserError(
                f"{level_path} does not fit the training grid of maze.size={size}. "
                f"Set maze.size to {level_size}."
            )
        levels.append(level.pad_grid(size, size))
    return tf.nest.map_structure(lambda *leaves: tf.stack(leaves), *levels)


def create_env_sampler(name: str, env: catalog.HeldOutEnv) -> Sampler:
    """Creates the sampler of a held-out env. Its levels have `max_steps=env.max_steps`."""
    if env.generator is None:
        base_sampler = create_constant_sampler(Level.from_file(_MAZE_DIRECTORY / f"{name}.txt"))
    else:
        generator = generators.GENERATOR_REGISTRY[env.generator]
        base_sampler = functools.partial(generator, size=env.size, **env.generator_kwargs)
    return functools.partial(_sample_env_levels, base_sampler, env)


def create_constant_sampler(level: Level) -> Sampler:
    """Creates a sampler that returns the single `level` for every key."""
    return functools.partial(_repeat_level, level)


# Samplers are partials of module-level functions, so that envs that contain them can be pickled.
def _sample_env_levels(base_sampler: Sampler, env: catalog.HeldOutEnv, keys: Key) -> Level:
    levels = base_sampler(keys)
    if env.direction is not None:
        levels = levels._replace(direction=tf.fill(keys.shape, env.direction))
    return levels._replace(max_steps=tf.fill(keys.shape, env.max_steps))


def _repeat_level(level: Level, keys: Key) -> Level:
    return nests.repeat(level, keys.shape[0])


def _sample_padded_levels(base_sampler: Sampler, height: int, width: int, keys: Key) -> Level:
    return base_sampler(keys).pad_grid(height, width)


def _read_level(path: Path, game: MazeGame) -> Level:
    level = Level.from_file(path)
    if key_door.contains_key_or_door(level.cells):
        _check_key_door_rules(game, str(path))
    return level


def _check_key_door_rules(game: MazeGame, source: str) -> None:
    """Raises a `WrongEnvError` unless `game` can run the levels of `source`, which have keys."""
    if not game.key_door:
        raise WrongEnvError(
            f"{source} has a key (K) or a door (D), which a plain maze's agent can neither observe "
            f"nor use. It requires a key-door env, such as env_name={_KEY_DOOR_ENV_ID!r}.",
            _KEY_DOOR_ENV_ID,
        )


def _create_tune_entries(game: MazeGame, settings: MazeSettings) -> list[_UnpaddedEntry]:
    """Creates entries for fixed mazes and for solvable random levels, all with `game`."""
    if settings.size < 15:
        plain_name = "MediumMaze" if settings.size >= 10 else "MiniMaze"
        names, size = ["MiniKey" if settings.key_door else plain_name], settings.size
        wall_count, distinct = settings.random_walls, settings.distinct_walls
    elif settings.key_door:
        names, size, wall_count, distinct = catalog.TUNE_KEY_MAZES, 15, 60, False
    else:
        names, size, wall_count, distinct = _TUNE_MAZES, 15, 50, True
    random_sampler = generators.create_solvable_sampler(size, wall_count, distinct, game.key_door)
    maze_entries = [_create_entry(name, catalog.HELD_OUT_ENVS[name], game) for name in names]
    return [*maze_entries, _UnpaddedEntry("Random", game, random_sampler, size, size)]


def _apply_env_rules(env: catalog.HeldOutEnv, game: MazeGame) -> MazeGame:
    return dataclasses.replace(
        game, see_through_walls=env.see_through_walls, lava_looks_like_wall=env.lava_looks_like_wall
    )


def _create_entry(name: str, env: catalog.HeldOutEnv, game: MazeGame) -> _UnpaddedEntry:
    return _UnpaddedEntry(name, game, create_env_sampler(name, env), env.size, env.size)


def _pad_entries(entries: Sequence[_UnpaddedEntry]) -> list[HeldOut]:
    """Pads the entries that have the same game and size bucket to one shape."""

    def get_bucket_key(entry: _UnpaddedEntry) -> tuple[MazeGame, int]:
        return entry.game, bisect.bisect_left(_BUCKET_BOUNDARIES, max(entry.height, entry.width))

    buckets = collections.defaultdict(list)
    for entry in entries:
        buckets[get_bucket_key(entry)].append(entry)

    def pad_entry(entry: _UnpaddedEntry) -> HeldOut:
        bucket = buckets[get_bucket_key(entry)]
        height, width = max(other.height for other in bucket), max(other.width for other in bucket)
        padded_sampler = functools.partial(_sample_padded_levels, entry.sampler, height, width)
        return HeldOut(entry.name, entry.game, padded_sampler, entry.sampler)

    return [pad_entry(entry) for entry in entries]
