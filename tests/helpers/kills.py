"""Kills training processes, and reads the state that must be equal after a resume."""

import itertools
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import uedcore  # noqa: F401  Prepares the process for TensorFlow.
from tests.helpers.paths import ROOT

_CHILD_SCRIPT = "import sys, tests.helpers.kills as kills; kills.train_until_killed(*sys.argv[1:])"


def train_until_killed(kill_point: str, *flags: str) -> None:
    """Runs `paired train` with `flags`, and sends SIGKILL to this process at `kill_point`.

    Args:
        kill_point: "never"; "save:N", while the first checkpoint from iteration N on is being
            written; or "after:N:SECONDS", that long after this launch's Nth iteration.
        *flags: The command's flags.
    """
    import threading

    from paired import cli
    from paired.driver import AdversarialDriver
    from paired.runs.checkpoints import CheckpointManager, Progress

    trigger, *arguments = kill_point.split(":")
    run_iteration, save_checkpoint = (
        AdversarialDriver.run_iteration,
        CheckpointManager.save_checkpoint,
    )
    iteration_counter = itertools.count(1)

    def kill_process() -> None:
        os.kill(os.getpid(), signal.SIGKILL)

    def run_and_schedule_kill(driver: AdversarialDriver, context: Any) -> Any:
        result = run_iteration(driver, context)
        if next(iteration_counter) == int(arguments[0]):
            threading.Timer(float(arguments[1]), kill_process).start()
        return result

    def save_and_kill(manager: CheckpointManager, iteration: int, progress: Progress) -> None:
        def kill_when_file_exists() -> None:
            directory = manager._run.checkpoint_directory
            patterns = f".*/ckpt-{iteration}[._]*", f"ckpt-{iteration}.*"  # Staged, or published.
            while not any(any(directory.glob(pattern)) for pattern in patterns):
                pass
            kill_process()

        if iteration >= int(arguments[0]):
            threading.Thread(target=kill_when_file_exists, daemon=True).start()
        save_checkpoint(manager, iteration, progress)

    if trigger == "after":
        AdversarialDriver.run_iteration = run_and_schedule_kill  # type: ignore[method-assign,assignment]
    if trigger == "save":
        CheckpointManager.save_checkpoint = save_and_kill  # type: ignore[method-assign,assignment]
    cli.main(["train", *flags])


def launch_training(root: Path, flags: Sequence[str], kill_point: str = "never") -> bool:
    """Runs `train_until_killed` in a subprocess, and returns whether it was killed."""
    command = [
        sys.executable,
        "-c",
        _CHILD_SCRIPT,
        kill_point,
        f"--root_dir={root}",
        "--quiet",
        *flags,
    ]
    status = subprocess.run(command, cwd=ROOT).returncode
    if status not in (0, -signal.SIGKILL):
        raise RuntimeError(f"The run in {root} failed with status {status}.")
    return status != 0


def read_run_state(root: Path) -> dict[str, Any]:
    """Reads a run's last checkpoint, logs, levels and exported weights, without any timings."""
    import tensorflow as tf

    from paired.runs.metrics_file import read_metrics

    def read_tensors(prefix: Path) -> dict[str, bytes]:
        reader = tf.train.load_checkpoint(str(prefix))
        dtypes = reader.get_variable_to_dtype_map()
        names = [name for name, dtype in dtypes.items() if dtype != tf.string]
        return {name: reader.get_tensor(name).tobytes() for name in names}

    def is_deterministic(tag: str) -> bool:
        return not (tag == "seconds" or tag.startswith("Time/") or tag.endswith("_per_sec"))

    events = [
        (path.parent.name, event.step, value.SerializeToString())
        for path in sorted(root.glob("*/events.out.tfevents.*"))
        for event in tf.compat.v1.train.summary_iterator(str(path))
        for value in event.summary.value
        if is_deterministic(value.tag)
    ]
    rows = read_metrics(root / "metrics.jsonl")
    exports = root.glob("policy_saved_model/*/*/policy_*")
    return {
        "checkpoint": read_tensors(
            root / "train" / "checkpoints" / f"ckpt-{rows[-1]['iteration']}"
        ),
        "metrics": [
            {tag: value for tag, value in row.items() if is_deterministic(tag)} for row in rows
        ],
        "events": events,
        "levels": {path.relative_to(root): path.read_text() for path in root.glob("levels/*/*")},
        "exports": {
            path.relative_to(root): read_tensors(path / "variables" / "variables")
            for path in exports
        },
    }
