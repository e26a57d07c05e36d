"""Times the presets by thread count, training mode and workload size.

Usage: python -m benchmarks.training [threads] [modes] [sizes]
"""

import sys
from typing import NamedTuple

from tabulate import tabulate

from benchmarks.timing import time_preset

_ROLLOUT_STEPS = 64 * 256  # One solver's env steps per iteration, by default.
_ITERATION_COUNT = 40
_LARGE_BATCH_ITERATION_COUNT = 8


class Case(NamedTuple):
    preset: str
    bindings: str = ""  # Space-separated. A name without "maze." is a setting of train_eval.
    env_steps: int = 2 * _ROLLOUT_STEPS  # Per iteration, summed over the solvers.


TABLES = {
    "threads": {
        "dr, 1 thread": Case("dr", "num_threads=1", _ROLLOUT_STEPS),
        "dr, 2 threads": Case("dr", "num_threads=2", _ROLLOUT_STEPS),
        "paired, 2 threads": Case("paired", "num_threads=2"),
        "best, 2 threads": Case("best", "num_threads=2", _ROLLOUT_STEPS),
    },
    "modes": {
        "paired": Case("paired"),
        "flexible protagonist": Case("paired", "flexible_protagonist=True"),
        "combined population of 2": Case("paired", "combined_population=True population_size=2"),
        "50% random batches": Case("paired", "percent_random_episodes=0.5"),
        "regret and path length rewards": Case(
            "paired",
            "agents_learn_with_regret=True path_length_weight=0.01 non_negative_regret=False",
        ),
        "episode length 100": Case("paired", "protagonist_episode_length=100"),
        "populations of 8": Case("paired", "population_size=8 adversary_population_size=8"),
        "minimax": Case("minimax", env_steps=_ROLLOUT_STEPS),
        "dr": Case("dr", env_steps=_ROLLOUT_STEPS),
    },
    "sizes": {
        "1 env": Case("paired", "num_parallel_envs=1 num_minibatches=4", 2 * 256),
        "64 envs": Case("paired"),
        "640 envs": Case("paired", "num_parallel_envs=640", 20 * _ROLLOUT_STEPS),
        "1,024 envs": Case("paired", "num_parallel_envs=1024", 32 * _ROLLOUT_STEPS),
        "2,560 steps": Case("paired", "rollout_length=2560", 20 * _ROLLOUT_STEPS),
        "6x6": Case("paired", "env_name='MultiGrid-MiniAdversarial-v0'"),
        "25x25": Case("paired", "maze.size=25 maze.n_clutter=156"),
    },
}


def measure_case(case: Case) -> tuple[float, float, float, float]:
    """Returns ms per iteration on new levels, env steps per second, startup seconds and peak MB."""
    bindings = [
        binding if binding.startswith("maze.") else f"train_eval.{binding}"
        for binding in case.bindings.split()
    ]
    is_large = case.env_steps > 2 * _ROLLOUT_STEPS
    iteration_count = _LARGE_BATCH_ITERATION_COUNT if is_large else _ITERATION_COUNT
    timing = time_preset(case.preset, iteration_count, *bindings)
    seconds = timing.compute_median_seconds()
    return 1000 * seconds, case.env_steps / seconds, timing.startup_seconds, timing.peak_megabytes


def main(*table_names: str) -> None:
    for table_name in table_names or TABLES:
        rows = [[name, *measure_case(case)] for name, case in TABLES[table_name].items()]
        headers = [table_name, "ms per iteration", "Env steps/s", "Startup, s", "Peak MB"]
        formats = ("", ".1f", ",.0f", ".1f", ",.0f")
        print(tabulate(rows, headers, "github", floatfmt=formats), end="\n\n", flush=True)


if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(TABLES):
        sys.exit(__doc__)
    main(*sys.argv[1:])
