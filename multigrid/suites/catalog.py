"""The definitions of the held-out envs and the suites. This module does not import TensorFlow."""

import dataclasses
import re
from collections.abc import Mapping

from multigrid.codes import ANY_DIRECTION


@dataclasses.dataclass(frozen=True)
class HeldOutEnv:
    """A distribution of levels, with the rules of the publication that defines it."""

    size: int
    max_steps: int
    # A key of `generators.GENERATOR_REGISTRY`. With None, the level is the env's file in `mazes/`.
    generator: str | None = None
    generator_kwargs: Mapping[str, int] = dataclasses.field(default_factory=dict)
    see_through_walls: bool = True
    lava_looks_like_wall: bool = False
    direction: int | None = None  # If set, overrides the start direction of every level.
    key_door: bool = False  # Whether the levels have a key and a door.


def format_env_id(name: str) -> str:
    """Returns the Gymnasium id of the env `name`."""
    return f"MultiGrid-{name}-v0"


def parse_env_name(name_or_id: str) -> str:
    """Returns the env name in a Gymnasium id. Any other string is returned unchanged."""
    return re.sub(r"^MultiGrid-(.+)-v0$", r"\1", name_or_id)


def compute_step_limit(height: int, width: int) -> int:
    """Computes the default step limit: two steps per cell, including the border."""
    return 2 * height * width


def _define_maze_env(
    size: int, generator: str | None = None, **generator_kwargs: int
) -> HeldOutEnv:
    return HeldOutEnv(size, compute_step_limit(size, size), generator, generator_kwargs)


def _define_occluded_env(
    size: int, max_steps: int, generator: str, **generator_kwargs: int
) -> HeldOutEnv:
    return HeldOutEnv(size, max_steps, generator, generator_kwargs, see_through_walls=False)


def _randomize_direction(env: HeldOutEnv) -> HeldOutEnv:
    return dataclasses.replace(env, direction=ANY_DIRECTION)


def _define_cluttered_env(size: int, obstacle_count: int, lava: bool = False) -> HeldOutEnv:
    return _randomize_direction(
        _define_occluded_env(size, 250, "scattered", obstacle_count=obstacle_count, lava=lava)
    )


# Mazes that a wall follower cannot solve.
_LOOP_MAZE_SIZES = {
    "Plaza": 9,
    "Pillars": 11,
    "Horseshoe": 11,
    "SmallBraid": 11,
    "Snail": 15,
    "CityBlocks": 15,
    "Rings": 15,
    "Braid": 15,
    "InnerRoom": 17,
    "Archipelago": 19,
    "LargeRings": 21,
    "LargeBraid": 21,
}
_FIXED_MAZE_SIZES = {
    "SixteenRooms": 15,
    "SixteenRoomsFewerDoors": 15,
    "NineRooms": 15,
    "NineRoomsFewerDoors": 15,
    "Labyrinth": 15,
    "LabyrinthFlipped": 15,
    "Labyrinth2": 15,
    "Maze": 15,
    "Maze2": 15,
    "Maze3": 15,
    "MediumMaze": 10,
    "MiniMaze": 6,
    "Moat": 15,
    "Courtyard": 15,
    **_LOOP_MAZE_SIZES,
}

_KEY_ENV_NAMES = """KeyFourRooms KeyOffices KeyVault KeyCells KeyApartments KeyMaze KeyBranches
    KeyBraid KeyLoops KeySpiral KeyTwinSpirals KeySwitchbacks KeyComb KeyFishbone KeyPillars
    KeyRubble"""
TUNE_KEY_MAZES = [
    f"TuneKey{style}{number}" for style in ("Rooms", "Maze", "Braid", "Rings") for number in "123"
]

HELD_OUT_ENVS = {
    **{name: _define_maze_env(size) for name, size in _FIXED_MAZE_SIZES.items()},
    "Empty-Random-15x15-Minigrid": _randomize_direction(
        _define_maze_env(15, "scattered", obstacle_count=0)
    ),
    "Empty-Random-6x6-Minigrid": _randomize_direction(
        _define_maze_env(6, "scattered", obstacle_count=0)
    ),
    **{
        f"Cluttered{obstacle_count}-Minigrid": _define_cluttered_env(15, obstacle_count)
        for obstacle_count in (5, 10, 40, 50)
    },
    "MediumCluttered15-Minigrid": _define_cluttered_env(10, 15),
    **{
        f"MiniCluttered{obstacle_count}-Minigrid": _define_cluttered_env(6, obstacle_count)
        for obstacle_count in (1, 6, 7)
    },
    "Cluttered-Lava-Minigrid": _define_cluttered_env(15, 25, lava=True),
    "MediumCluttered-Lava-Minigrid": _define_cluttered_env(10, 15, lava=True),
    "MiniCluttered-Lava-Minigrid": _define_cluttered_env(6, 4, lava=True),
    "WallsAreLava": dataclasses.replace(
        _define_cluttered_env(15, 25, lava=True), lava_looks_like_wall=True
    ),
    "TwoRooms-Minigrid": _define_occluded_env(15, 100, "two_rooms"),
    "FourRooms-Minigrid": _define_occluded_env(15, 100, "four_rooms", closes_first_column=True),
    "MiniTwoRooms-Minigrid": _define_occluded_env(6, 100, "mini_two_rooms"),
    "MiniFourRooms-Minigrid": _define_occluded_env(6, 100, "mini_four_rooms"),
    "FourRooms": _define_occluded_env(19, 100, "four_rooms"),
    "SimpleCrossing": _define_occluded_env(11, 484, "crossing", line_count=5),
    "SmallCorridor": _define_maze_env(15, "corridor"),
    "LargeCorridor": _define_maze_env(21, "corridor"),
    "PerfectMazeSmall": _define_maze_env(11, "perfect_maze"),
    "PerfectMazeMedium": _define_maze_env(21, "perfect_maze"),
    "PerfectMazeLarge": _define_maze_env(51, "perfect_maze"),
    "PerfectMazeXL": _define_maze_env(101, "perfect_maze"),
    **dict.fromkeys([*_KEY_ENV_NAMES.split(), *TUNE_KEY_MAZES], HeldOutEnv(15, 250, key_door=True)),
    "MiniKey": HeldOutEnv(7, 60, key_door=True),
    **{
        name: dataclasses.replace(_define_maze_env(size, "key_perfect_maze"), key_door=True)
        for name, size in (("KeyPerfectMazeMedium", 19), ("KeyPerfectMazeLarge", 23))
    },
}


def _select_envs(names: str) -> dict[str, HeldOutEnv]:
    return {name: HELD_OUT_ENVS[name] for name in names.split()}


def _get_right_facing_env(name: str) -> HeldOutEnv:
    """Returns the env as `accel12` and `jaxued8` use it: all but two envs start facing right."""
    env = HELD_OUT_ENVS[name]
    keeps_direction = name in ("FourRooms", "LabyrinthFlipped")
    return env if keeps_direction else dataclasses.replace(env, direction=0)


_ACCEL_ENV_NAMES = """SixteenRooms SixteenRoomsFewerDoors SimpleCrossing FourRooms SmallCorridor
    LargeCorridor Labyrinth Labyrinth2 Maze Maze2 Maze3 PerfectMazeMedium"""
_JAXUED_ENV_NAMES = """SixteenRooms SixteenRoomsFewerDoors Labyrinth LabyrinthFlipped Labyrinth2
    Maze Maze2 Maze3"""

SUITES = {
    "accel12": {name: _get_right_facing_env(name) for name in _ACCEL_ENV_NAMES.split()},
    "jaxued8": {
        name: dataclasses.replace(_get_right_facing_env(name), max_steps=250)
        for name in _JAXUED_ENV_NAMES.split()
    },
    "perfect_mazes": _select_envs("PerfectMazeMedium PerfectMazeLarge PerfectMazeXL"),
    "loops": _select_envs(" ".join(_LOOP_MAZE_SIZES)),
    "keys": _select_envs(_KEY_ENV_NAMES),
    "large_keys": _select_envs("KeyPerfectMazeMedium KeyPerfectMazeLarge"),
    "val": _select_envs(
        """TwoRooms-Minigrid Cluttered40-Minigrid Cluttered10-Minigrid SixteenRooms
        Maze2 Maze3 Labyrinth2"""
    ),
    "test": _select_envs(
        """FourRooms-Minigrid Cluttered50-Minigrid Cluttered5-Minigrid Empty-Random-15x15-Minigrid
        SixteenRoomsFewerDoors Maze Labyrinth"""
    ),
    "mini_val": _select_envs(
        """MiniTwoRooms-Minigrid Empty-Random-6x6-Minigrid MiniCluttered6-Minigrid
        MiniCluttered-Lava-Minigrid MiniMaze"""
    ),
    "mini_test": _select_envs(
        "MiniFourRooms-Minigrid MiniCluttered7-Minigrid MiniCluttered1-Minigrid"
    ),
}
