"""One atomic checkpoint for all roles.

A checkpoint contains each train package's weights and optimizer state, the curriculum's state (its
level buffers), the variables of users' components, and the run's `Progress`.
"""

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from paired.agents.train_package import AgentTrainPackage
from paired.core import atomic_files
from paired.runs import checkpoint_files
from paired.runs.run_directory import RunDirectory
from uedcore.errors import UserError

type Variables = Mapping[str, list[tf.Variable]]

_RETAINED_COUNT = 3
# Keys of the JSON object in the `progress` variable.
_COUNTERS, _DIGEST, _SCHEDULE = "totals", "files_digest", "schedule_progress"
_COMPONENT_SHAPES = "component_shapes"


class Progress(NamedTuple):
    """The host-side state of a run."""

    counters: dict[str, Any]  # The fields of `TrainingCounters`.
    files_digest: str  # Of the level files that the run trains on.
    # The last iteration's position on the learning-rate schedule. None before run format 3.
    schedule_progress: float | None


class CheckpointManager:
    """Saves and restores checkpoints. The index is published last, so a listed one is complete."""

    def __init__(
        self,
        run: RunDirectory,
        packages: Sequence[AgentTrainPackage],
        curriculum_state: Variables,
        component_variables: Variables | None = None,
    ) -> None:
        """`component_variables` is keyed by setting name. With None, stored ones are not read."""
        self._run, self._component_variables = run, component_variables
        self._progress = tf.Variable("")
        state: dict[str, Any] = {}
        for package in packages:
            state.setdefault(package.role.value, []).append(package.get_checkpoint_state())
        state |= {**curriculum_state, "progress": self._progress}
        self._checkpoint_without_components = tf.train.Checkpoint(**state)
        self._checkpoint = tf.train.Checkpoint(components=dict(component_variables or {}), **state)

    def restore_latest(self) -> Progress:
        """Loads the newest checkpoint that is not corrupt, and reports each one that is.

        Raises:
            UserError: No checkpoint is readable, or its variables have other shapes.
        """
        for prefix in map(self._run.get_checkpoint_prefix, self._run.list_checkpoint_iterations()):
            try:
                with checkpoint_files.open_prefix(prefix) as readable_prefix:
                    return self._read_checkpoint(readable_prefix)
            except UserError:
                raise
            except checkpoint_files.get_read_errors(AssertionError):
                print(f"The checkpoint {prefix} is corrupt. Trying an older one.", file=sys.stderr)
            except ValueError as error:
                cause = str(error).splitlines()[0]
                raise UserError(f"{prefix} does not match the run's networks: {cause}") from None
        raise UserError(f"{self._run.checkpoint_directory} has no checkpoint that can be read.")

    def save_checkpoint(self, iteration: int, progress: Progress) -> None:
        """Writes a checkpoint, and then deletes all others but the two before it."""
        stored = {
            _COUNTERS: progress.counters,
            _DIGEST: progress.files_digest,
            _SCHEDULE: progress.schedule_progress,
            _COMPONENT_SHAPES: self._get_component_shapes(),
        }
        self._progress.assign(json.dumps(stored))
        prefix = self._run.get_checkpoint_prefix(iteration)
        with atomic_files.reserve_temporary_path(prefix) as staging:
            staging.mkdir()
            self._checkpoint.write(str(staging / prefix.name))
            for path in sorted(staging.iterdir(), key=lambda path: path.suffix == ".index"):
                atomic_files.publish_path(path, prefix.with_name(path.name))
        self._remove_other_checkpoints(iteration)

    def _remove_other_checkpoints(self, iteration: int) -> None:
        run = self._run
        earlier = [other for other in run.list_checkpoint_iterations() if other <= iteration]
        retained = {run.get_checkpoint_prefix(other).name for other in earlier[:_RETAINED_COUNT]}
        # Indexes are deleted first, so that no checkpoint is ever listed without its data.
        for path in sorted(run.list_checkpoint_files(), key=lambda path: path.suffix != ".index"):
            if path.stem not in retained:
                atomic_files.remove_path(path)

    def _read_checkpoint(self, prefix: str) -> Progress:
        status = self._checkpoint_without_components.read(prefix)
        status.expect_partial().assert_existing_objects_matched()
        stored = json.loads(self._progress.numpy())
        stored_shapes = stored.get(_COMPONENT_SHAPES)
        if stored_shapes and self._component_variables is not None:
            if stored_shapes != (shapes := self._get_component_shapes()):
                raise UserError(
                    f"The checkpoint in {self._run.root} has component variables of shapes "
                    f"{stored_shapes}, but the components now have {shapes}. "
                    "Resume with the code that the run started with."
                )
            self._checkpoint.read(prefix).expect_partial().assert_existing_objects_matched()
        return Progress(stored[_COUNTERS], stored[_DIGEST], stored.get(_SCHEDULE))

    def _get_component_shapes(self) -> dict[str, list[str]]:
        return {
            name: [f"{variable.dtype.name}{list(variable.shape)}" for variable in variables]
            for name, variables in (self._component_variables or {}).items()
        }
