"""Writes a checkpointed level buffer as level files."""

import os
from pathlib import Path

from paired.core import atomic_files
from paired.core.csv_files import format_csv
from paired.core.device import DeviceConfig
from paired.core.paths import expand_user_path
from paired.runs.run import Run
from paired.runs.run_directory import write_levels
from paired.settings.curriculum_specs import get_curriculum_spec
from uedcore.errors import UserError

_SCORES_FILE = "scores.csv"
_INCOMPLETE_MARKER = ".incomplete_export"  # Exists while the files are being published.
_COLUMNS = ["file", "score", "best_return", "added_at"]


def export_buffer(
    run_dir: str | os.PathLike,
    output: str | os.PathLike,
    *,
    top: int | None = None,
    role: str = "protagonist",
) -> int:
    """Writes the newest checkpoint's buffered levels, by descending score, and scores.csv.

    Args:
        run_dir: A run with a level buffer.
        output: A new or empty directory.
        top: The maximum number of levels.
        role: "antagonist" for that agent's buffer, in a run with `separate_buffers`.

    Returns:
        The number of levels that were written.

    Raises:
        UserError: The run has no such buffer, or `output` is not an empty directory.
    """
    run, directory = Run.from_path(run_dir), expand_user_path(output)
    spec = get_curriculum_spec(run.settings)
    roles = {buffer_role.label: buffer_role for buffer_role in spec.buffer_roles}
    if not roles:
        raise UserError(f"{run.name} is a {spec.method_name} run, which has no level buffer.")
    if role not in roles:
        raise UserError(
            f"role={role!r} is invalid. {run.name} has a buffer for: {', '.join(roles)}."
        )
    temporary_paths = _list_temporary_paths(directory)
    if directory.exists() and (
        directory.is_file() or not temporary_paths >= set(directory.iterdir())
    ):
        raise UserError(f"{directory} is in use. Set output to a new or empty directory.")
    if top is not None and top < 1:
        raise UserError(f"top must be at least 1, not {top}.")

    from paired.core.compilation import CompilationCache  # These import TensorFlow.
    from paired.curricula.buffered import get_buffer_checkpoint_state
    from paired.curricula.factory import CurriculumFactory
    from paired.runs.checkpoints import CheckpointManager

    factory = CurriculumFactory(
        run.settings, run.domain, CompilationCache(DeviceConfig(eager=True))
    )
    buffers = factory.create_level_buffers()
    CheckpointManager(run.directory, [], get_buffer_checkpoint_state(buffers)).restore_latest()
    state = buffers[roles[role]].get_top_levels(top)
    for path in sorted(temporary_paths, reverse=True):  # The marker last.
        atomic_files.remove_path(path)
    # Staged inside `output`, which may be a mount point or the working directory.
    with atomic_files.reserve_temporary_path(directory / _SCORES_FILE) as staging:
        file_names = write_levels(staging, run.domain.to_text(state.levels))
        columns = [column.numpy().tolist() for column in (*state.metadata, state.added_at)]
        table = format_csv(_COLUMNS, zip(file_names, *columns, strict=True))
        atomic_files.write_file(staging / _SCORES_FILE, table)
        (directory / _INCOMPLETE_MARKER).touch()
        for name in [*file_names, _SCORES_FILE]:
            atomic_files.publish_path(staging / name, directory / name)
        (directory / _INCOMPLETE_MARKER).unlink()
    return len(file_names)


def _list_temporary_paths(directory: Path) -> set[Path]:
    """Returns the files that an interrupted export has left in `directory`."""
    patterns = [atomic_files.TEMPORARY_PATTERN]
    if (directory / _INCOMPLETE_MARKER).exists():
        patterns += [_INCOMPLETE_MARKER, _SCORES_FILE, "[0-9]*.txt"]
    return {path for pattern in patterns for path in directory.glob(pattern)}
