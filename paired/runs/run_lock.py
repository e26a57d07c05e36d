"""Mutual exclusion between the processes that train in one run directory."""

import contextlib
import errno
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock

from uedcore.errors import TrainingError, UserError

LOCK_FILE, LEASE_FILE = ".lock", ".lease"
LEASE_SECONDS = 30.0
_FLOCK_UNSUPPORTED = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP}


@contextlib.contextmanager
def lock_run(root: Path) -> Iterator[Callable[[], None]]:
    """Holds the lock of the run directory `root`. A terminated process never keeps it.

    The lock is an `flock`. On a file system without one, it is a lease that its holder renews, and
    that expires `LEASE_SECONDS` after the holder has stopped.

    Yields:
        A function that raises `TrainingError` if another process has taken over an expired lease.

    Raises:
        UserError: A live process holds the lock.
    """
    root.mkdir(parents=True, exist_ok=True)
    takeovers: list[object] = []

    def check_lock() -> None:
        if takeovers:
            raise TrainingError(f"Another process took over {root} while this one was suspended.")

    try:
        lock = _acquire_lock(root, takeovers.append)
    except filelock.Timeout:
        raise UserError(f"Another process is training in {root}.") from None
    with lock:
        yield check_lock


def _acquire_lock(root: Path, on_takeover: Callable[[object], None]) -> filelock.AcquireReturnProxy:
    try:
        return filelock.FileLock(root / LOCK_FILE, fallback_to_soft=False).acquire(blocking=False)
    except OSError as error:
        if error.errno not in _FLOCK_UNSUPPORTED:
            raise
    lease = filelock.SoftFileLease(
        root / LEASE_FILE, lease_duration=LEASE_SECONDS, on_compromise=on_takeover
    )
    return lease.acquire(timeout=1.5 * LEASE_SECONDS)
