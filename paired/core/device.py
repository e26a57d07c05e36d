"""How compiled functions are executed."""

import dataclasses

from uedcore.cpus import find_largest_divisor

_MIN_ROWS_PER_SHARD = 8


@dataclasses.dataclass(frozen=True)
class DeviceConfig:
    """The threads and execution mode of one launch."""

    num_threads: int = 1
    eager: bool = False  # Run every function as Python, for a debugger.
    has_gpu: bool = False

    def count_shards(self, row_count: int, caller_count: int = 1) -> int:
        """Returns how many equal shards to split a batch into.

        Args:
            row_count: The batch size.
            caller_count: The number of functions that share the threads concurrently.
        """
        thread_count = 1 if self.has_gpu else self.num_threads // caller_count
        return find_largest_divisor(row_count, min(thread_count, row_count // _MIN_ROWS_PER_SHARD))
