"""On a file system without `flock`, a lease blocks only until its holder terminates."""

import errno
import fcntl
import subprocess
import sys
import time

import pytest

from paired.runs import run_lock
from uedcore.errors import TrainingError, UserError

HOLDER_SCRIPT = """
import filelock, socket, sys
socket.gethostname = lambda: "other-host"
lease = filelock.SoftFileLease(sys.argv[1], lease_duration=1.0)
lease.acquire(); print(); input()
"""


@pytest.fixture(autouse=True, params=[errno.ENOSYS, errno.ENOLCK])
def _disable_flock(request, monkeypatch):
    def raise_unsupported(*_):
        raise OSError(request.param, "flock is not supported")

    monkeypatch.setattr(fcntl, "flock", raise_unsupported)
    monkeypatch.setattr(run_lock, "LEASE_SECONDS", 1.0)


def test_lease_blocks_only_while_its_holder_is_alive(tmp_path):
    command = [sys.executable, "-uc", HOLDER_SCRIPT, tmp_path / run_lock.LEASE_FILE]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(UserError, match="Another process"), run_lock.lock_run(tmp_path):
            pass
        holder.kill()
    assert (tmp_path / run_lock.LEASE_FILE).exists()
    with run_lock.lock_run(tmp_path) as check_lock:
        check_lock()


def test_lease_takeover_raises_training_error(tmp_path):
    with pytest.raises(TrainingError, match="took over"), run_lock.lock_run(tmp_path) as check_lock:
        (tmp_path / "other").touch()
        (tmp_path / "other").replace(tmp_path / run_lock.LEASE_FILE)
        for _ in range(600):
            check_lock()
            time.sleep(0.05)
