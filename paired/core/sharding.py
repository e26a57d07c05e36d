"""Concurrent execution. Small XLA computations gain more from it than from intra-op threads."""

import functools
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

from paired.core.compilation import compile_with_xla
from paired.core.device import DeviceConfig
from uedcore import nests
from uedcore.nests import Nest

_get_thread_pool = functools.cache(ThreadPoolExecutor)


def run_concurrently[K, T](jobs: Mapping[K, Callable[[], T]], device: DeviceConfig) -> dict[K, T]:
    """Runs independent `jobs` on the device's threads, and returns their results by key."""
    if device.eager or device.num_threads == 1 or len(jobs) < 2:
        return {key: job() for key, job in jobs.items()}
    futures = {key: _get_thread_pool(device.num_threads).submit(job) for key, job in jobs.items()}
    return {key: future.result() for key, future in futures.items()}


def map_shards[T](function: Callable[..., T], shard_count: int, *batches: Nest) -> list[T]:
    """Applies `function`, under XLA, to each of `shard_count` equal row ranges of `batches`.

    Inside a graph that is not itself compiled with XLA, the shards run concurrently.
    """
    compiled, shard_size = compile_with_xla(function), nests.size(batches) // shard_count
    return [
        compiled(*nests.take(batches, slice(start, start + shard_size)))
        for start in range(0, shard_count * shard_size, shard_size)
    ]
