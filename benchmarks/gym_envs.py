"""Compares the Gymnasium envs' steps per second with gym-minigrid's, on the same levels.

Usage: python -m benchmarks.gym_envs [--seconds=SECONDS]

Actions are sampled uniformly from all 7, and resets are timed. gym-minigrid receives pregenerated
levels and only creates their grids, whereas multigrid's envs also generate the levels.
"""

import argparse
import itertools
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from tabulate import tabulate

from multigrid import codes
from multigrid.level import Level
from multigrid.suites import catalog, loading
from uedcore import rng

from gym_minigrid import minigrid  # isort: skip  After `uedcore`, which suppresses its warning.

VIEW_SIZE = 5
STEPS_PER_CHUNK = 1000  # A single env's steps between reads of the timer.
BATCH_SIZES = (1, 64, 1024, 4096)


class Case(NamedTuple):
    name: str
    is_fixed: bool = False  # If true, every episode uses the same level.
    max_steps: int | None = None

    @property
    def env(self) -> catalog.HeldOutEnv:
        return catalog.HELD_OUT_ENVS[self.name]

    @property
    def step_limit(self) -> int:
        return self.max_steps or self.env.max_steps

    def sample_levels(self) -> list[Level]:
        keys = rng.split(rng.key(0), 1 if self.is_fixed else 64)
        batch = loading.create_env_sampler(self.name, self.env)(keys)
        return [Level(*row) for row in zip(*batch, strict=True)]

    def get_env_arguments(self) -> dict[str, Any]:
        level = {"level": self.sample_levels()[0]} if self.is_fixed else {}
        return {"view_size": VIEW_SIZE, "max_steps": self.step_limit, **level}

    def __str__(self) -> str:
        source = "fixed" if self.is_fixed else "generated"
        return f"{self.name}, {self.env.size}x{self.env.size}, {source}, limit {self.step_limit}"


SINGLE_CASES = (
    Case("MiniMaze", is_fixed=True),
    Case("MiniCluttered-Lava-Minigrid"),
    Case("Empty-Random-6x6-Minigrid", max_steps=5),
    Case("Maze", is_fixed=True),
    Case("Cluttered50-Minigrid"),
    Case("PerfectMazeXL", is_fixed=True),
    Case("PerfectMazeXL"),
    Case("PerfectMazeXL", max_steps=250),
)
VECTOR_CASES = (
    Case("Maze", is_fixed=True),
    Case("Cluttered50-Minigrid"),
    Case("MiniCluttered-Lava-Minigrid"),
)


class ReferenceEnv(minigrid.MiniGridEnv):
    """A gym-minigrid env that cycles through the levels of a case."""

    def __init__(self, case: Case) -> None:
        self._layouts = itertools.cycle(
            [self._convert_level(level) for level in case.sample_levels()]
        )
        super().__init__(
            mission_space=minigrid.MissionSpace(lambda: ""),
            grid_size=case.env.size,
            max_steps=case.step_limit,
            see_through_walls=case.env.see_through_walls,
            agent_view_size=VIEW_SIZE,
        )

    @staticmethod
    def _convert_level(level: Level) -> tuple[list[tuple[int, int, type]], np.ndarray, int]:
        """Returns (x, y, class) of each object, the start position and the start direction."""
        classes = {codes.WALL: minigrid.Wall, codes.GOAL: minigrid.Goal, codes.LAVA: minigrid.Lava}
        cells = np.ndenumerate(level.cells.numpy())
        objects = [(x, y, classes[cell]) for (y, x), cell in cells if cell in classes]
        return objects, level.start.numpy(), int(level.direction)

    def _gen_grid(self, width: int, height: int) -> None:
        objects, self.agent_pos, direction = next(self._layouts)
        self.agent_dir = self._rand_int(0, 4) if direction == codes.ANY_DIRECTION else direction
        self.grid = minigrid.Grid(width, height)
        for x, y, object_class in objects:
            self.grid.set(x, y, object_class())


def step_single_env(env: Any) -> Iterator[int]:
    """Steps `env` indefinitely, and yields the step count of each chunk."""
    generator = np.random.default_rng(0)
    while True:
        for action in generator.integers(codes.NUM_ACTIONS, size=STEPS_PER_CHUNK).tolist():
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        yield STEPS_PER_CHUNK


def step_reference_env(case: Case) -> Iterator[int]:
    env = ReferenceEnv(case)
    env.reset(seed=0)
    return step_single_env(env)


def step_our_env(case: Case) -> Iterator[int]:
    env = gymnasium.make(catalog.format_env_id(case.name), **case.get_env_arguments())
    env.reset(seed=0)
    return step_single_env(env)


def step_vector_env(case: Case, num_envs: int) -> Iterator[int]:
    """Yields step counts of chunks that each span an episode. Autoresets are not counted."""
    envs = gymnasium.make_vec(
        catalog.format_env_id(case.name), num_envs, **case.get_env_arguments()
    )
    envs.reset(seed=0)
    generator = np.random.default_rng(0)
    while True:
        actions = generator.integers(codes.NUM_ACTIONS, size=(case.step_limit + 1, num_envs))
        yield sum(int(np.count_nonzero(envs.step(row)[4]["_is_success"])) for row in actions)


def measure_step_rate(chunks: Iterator[int], seconds: float) -> float:
    """Returns steps per second, after a warm-up pass that compiles every function."""
    for duration in (seconds / 2, seconds):
        next(chunks)
        step_count, start_time = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start_time) < duration:
            step_count += next(chunks)
    return step_count / elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=2.0, help="The duration of each timing.")
    seconds = parser.parse_args().seconds
    reference_rates = {
        case: measure_step_rate(step_reference_env(case), seconds) for case in SINGLE_CASES
    }

    def measure_row(case: Case, env_type: str, chunks: Iterator[int]) -> list[Any]:
        rate = measure_step_rate(chunks, seconds)
        return [str(case), env_type, rate, reference_rates[case], rate / reference_rates[case]]

    rows = [measure_row(case, "single", step_our_env(case)) for case in SINGLE_CASES]
    for case, env_count in itertools.product(VECTOR_CASES, BATCH_SIZES):
        rows.append(measure_row(case, f"vector of {env_count:,}", step_vector_env(case, env_count)))
    headers = ["Levels", "Env", "Steps/s", "gym-minigrid", "Ratio"]
    print(tabulate(rows, headers, "github", floatfmt=("", "", ",.0f", ",.0f", ".2f")))


if __name__ == "__main__":
    main()
