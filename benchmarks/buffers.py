"""Times sampling, mutation and insertion on a full level buffer.

Usage: python -m benchmarks.buffers
"""

import math
import time

import numpy as np
from tabulate import tabulate

from paired.core.compilation import CompilationCache
from paired.core.component_state import ComponentState
from paired.core.iteration import IterationContext
from paired.curricula.batches import LevelBatch, Origin
from paired.curricula.generators import RandomGenerator
from paired.curricula.level_buffer import LevelBuffer, LevelMetadata
from paired.curricula.mutation import LevelMutator
from paired.runs.resolution import resolve_settings
from paired.runs.run_directory import RunDirectory
from uedcore import rng

_BUFFER_SIZES = (4_000, 40_000)
_BATCH_SIZE = 64
_EDIT_COUNT = 20
_REPEAT_COUNT = 100


def time_buffer_operations(buffer_size: int) -> np.ndarray:
    """Returns the median seconds [3] to sample a batch, mutate it, and insert both batches."""
    overrides = {"domain_randomization": True, "buffer_size": buffer_size, "num_edits": _EDIT_COUNT}
    settings = resolve_settings(RunDirectory.from_path("no such run"), overrides).settings
    domain, cache = settings.create_domain(), CompilationCache()
    buffer = LevelBuffer(
        domain, buffer_size, settings.buffer_temperature, settings.buffer_staleness, cache
    )
    generator = RandomGenerator(domain, _BATCH_SIZE, False, cache)
    mutator = LevelMutator(settings, domain, cache, ComponentState())
    fill_count = math.ceil(buffer_size / _BATCH_SIZE)
    contexts = [IterationContext(0, iteration) for iteration in range(fill_count + _REPEAT_COUNT)]
    random_metadata = rng.uniform(rng.key(0), [len(contexts), 2, _BATCH_SIZE])
    for context in contexts[:fill_count]:
        levels = generator.sample_batches(context)[0].levels
        buffer.insert_levels(levels, LevelMetadata(*random_metadata[context.iteration]), context)

    durations = []
    for context in contexts[fill_count:]:
        metadata = LevelMetadata(*random_metadata[context.iteration])
        timestamps = [time.perf_counter()]
        buffer.count_levels()
        parents = buffer.sample_levels(_BATCH_SIZE, context.make_key(), context)
        timestamps.append(time.perf_counter())
        children = mutator.mutate_levels(LevelBatch(Origin.REPLAYED, parents, parents), context)
        timestamps.append(time.perf_counter())
        for levels in (parents, children.levels):
            buffer.get_metadata(levels)
            buffer.insert_levels(levels, metadata, context)
        timestamps.append(time.perf_counter())
        durations.append(np.diff(timestamps))
    return np.median(durations, axis=0)


def main() -> None:
    rows = []
    for buffer_size in _BUFFER_SIZES:
        milliseconds = 1000 * time_buffer_operations(buffer_size)
        rows.append([f"{buffer_size:,}", *milliseconds, milliseconds.sum()])
    headers = ["Levels", "Sample, ms", "Mutate, ms", "Insert twice, ms", "Total, ms"]
    print(tabulate(rows, headers, "github", floatfmt=".1f", disable_numparse=[0]))


if __name__ == "__main__":
    main()
