"""Runs the `paired` command in a process that terminates when its parent does.

The parent writes a pickled `Job` to standard input and keeps that pipe open. The operating system
closes the pipe however the parent exits.
"""

import os
import pickle
import signal
import sys
import threading

from paired import cli
from uedcore.errors import UserError


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    # Kills the process group, because a process that the trainer forked shares the run's lock.
    os.killpg(os.getpid(), signal.SIGKILL)


def main() -> None:
    job = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        job.check_settings_unchanged()
    except UserError as error:
        sys.exit(f"paired: {error}")
    cli.main()


if __name__ == "__main__":
    main()
