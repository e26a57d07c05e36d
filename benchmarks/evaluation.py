"""Measures the time and memory of evaluation.

Usage: python -m benchmarks.evaluation RUN [MEASUREMENT]...

Each measurement runs in a new process. Times include compilation and exclude imports.
"""

import argparse
import functools
import importlib
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import paired
from paired.runs.run import Run
from uedcore.cpus import count_available_cores

if TYPE_CHECKING:
    from paired.core.compilation import CompilationCache
    from paired.evaluation.scoring import Scorer

_EPISODE_COUNT = 100
_LEVEL_FILE_SIZES = range(7, 57, 2)
_LEVEL_FILES_PER_SIZE = 8
_LARGEST_STEP_LIMIT = 20_402  # That of PerfectMazeXL.
_ACTOR_STEP_COUNT = 5_000


def measure_suite(run: Run) -> str:
    seconds, _ = _time_call(paired.evaluate, run.name, suites=["accel12"], episodes=_EPISODE_COUNT)
    return f"accel12, {_EPISODE_COUNT} episodes per level: {seconds:.1f} s"


def measure_level_files(run: Run) -> str:
    from multigrid import generators
    from uedcore import rng

    texts = []
    for size in _LEVEL_FILE_SIZES:
        keys = rng.split(rng.key(size), _LEVEL_FILES_PER_SIZE)
        texts += run.domain.to_text(generators.generate_scattered(keys, size, size * size // 5))
    scorer, cache = _create_scorer(run)
    with tempfile.TemporaryDirectory() as directory:
        for index, text in enumerate(texts):
            Path(directory, f"{index}.txt").write_text(text)
        load_seconds, suite = _time_call(run.domain.load_suite, directory)
    assert suite is not None
    score_seconds, _ = _time_call(scorer.score_suite, suite, _EPISODE_COUNT, rng.key(0))
    return (
        f"{len(texts)} level files of sizes {_LEVEL_FILE_SIZES[0]} to {_LEVEL_FILE_SIZES[-1]}, "
        f"{_EPISODE_COUNT} episodes each: {load_seconds + score_seconds:.1f} s, "
        f"{len(cache.store)} traces"
    )


def measure_largest_mazes(run: Run, step_limit: int) -> str:
    """Evaluates on mazes without a goal, so that every episode lasts `step_limit` steps."""
    import tensorflow as tf

    from multigrid.codes import FLOOR, GOAL
    from uedcore import rng

    [entry] = run.domain.suite("PerfectMazeXL")
    keys = rng.split(rng.key(0), _EPISODE_COUNT)
    levels = entry.sample(keys)
    levels = levels._replace(
        cells=tf.where(levels.cells == GOAL, FLOOR, levels.cells),
        max_steps=tf.fill([_EPISODE_COUNT], step_limit),
    )
    scorer, _ = _create_scorer(run)
    seconds, episodes = _time_call(scorer.run_episodes, entry.game, levels, keys)
    max_rss = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_megabytes = max_rss / (2**20 if sys.platform == "darwin" else 2**10)
    return (
        f"101x101 mazes, {_EPISODE_COUNT} episodes of {episodes.lengths.mean():,.0f} steps: "
        f"{seconds:.1f} s, peak memory {peak_megabytes:,.0f} MB"
    )


def measure_worst_case(run: Run) -> str:
    from paired.evaluation import worst_case
    from uedcore import rng

    scorer, _ = _create_scorer(run)
    seconds, _ = _time_call(worst_case.find_worst_levels, run.domain, scorer, rng.key(0))
    return f"worst_case, {worst_case.NUM_LEVELS:,} levels: {seconds:.1f} s"


def measure_actor(run: Run) -> str:
    import tensorflow as tf

    actor = paired.load_actor(run.name, seed=0)
    observation = tf.nest.map_structure(
        lambda spec: tf.ones(spec.shape, spec.dtype).numpy(), run.domain.game.observation_spec
    )
    actor.select_action(observation)  # Compiles.
    seconds, _ = _time_call(
        lambda: [actor.select_action(observation) for _ in range(_ACTOR_STEP_COUNT)]
    )
    return f"load_actor, compiled and without an env: {_ACTOR_STEP_COUNT / seconds:,.0f} actions/s"


MEASUREMENTS: dict[str, Callable[[Run], str]] = {
    "suite": measure_suite,
    "level_files": measure_level_files,
    "long_episodes": functools.partial(measure_largest_mazes, step_limit=_LARGEST_STEP_LIMIT),
    "short_episodes": functools.partial(
        measure_largest_mazes, step_limit=_LARGEST_STEP_LIMIT // 10
    ),
    "worst_case": measure_worst_case,
    "actor": measure_actor,
}


def _create_scorer(run: Run) -> tuple[Scorer, CompilationCache]:
    from paired.core.compilation import CompilationCache
    from paired.core.device import DeviceConfig
    from paired.evaluation.policies import load_policy
    from paired.evaluation.scoring import Scorer

    policy = load_policy(run, *run.select_iterations())
    cache = CompilationCache(DeviceConfig(num_threads=count_available_cores()))
    return Scorer(policy, cache, policy.model.weights, with_fewest_actions=True), cache


def _time_call[T](function: Callable[..., T], *args: Any, **kwargs: Any) -> tuple[float, T]:
    start_time = time.perf_counter()
    result = function(*args, **kwargs)
    return time.perf_counter() - start_time, result


def _run_measurement(name: str, run_path: str) -> str:
    importlib.import_module("paired.evaluation.evaluator")  # Excludes imports from the timing.
    return MEASUREMENTS[name](Run.from_path(run_path))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="A run of the maze domain. It is not modified.")
    parser.add_argument("measurements", nargs="*", choices=MEASUREMENTS, help="Default: all.")
    arguments = parser.parse_args()
    try:
        [iteration] = Run.from_path(arguments.run).select_iterations()
    except paired.UserError as error:
        parser.error(str(error))
    print(f"{arguments.run} at iteration {iteration}, {count_available_cores()} cores")
    # A child's peak memory starts at its parent's, so this process never loads TensorFlow.
    spawn_context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn_context, max_tasks_per_child=1) as pool:
        for name in arguments.measurements or MEASUREMENTS:
            print(pool.submit(_run_measurement, name, arguments.run).result(), flush=True)


if __name__ == "__main__":
    main()
