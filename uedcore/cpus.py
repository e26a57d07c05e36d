"""Counts the available cores, and divides a batch evenly among them."""

import math
import os

import proclimits


def count_available_cores() -> int:
    """Counts the CPUs that the affinity mask and cgroups allow. A quota is rounded up."""
    return math.ceil(min(os.process_cpu_count() or 1, proclimits.get_cpu_limit() or math.inf))


def find_largest_divisor(row_count: int, limit: int) -> int:
    """Returns the largest divisor of `row_count` that is at most `limit`, or 1."""
    return max(n for n in range(1, max(min(limit, row_count), 1) + 1) if row_count % n == 0)
