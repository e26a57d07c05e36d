"""One run of a sweep: its command, settings and progress."""

import contextlib
import dataclasses
import json
import shlex
from collections.abc import Iterator
from pathlib import Path

from paired.core.imports import import_module
from paired.runs import resolution
from paired.runs.run_directory import RunDirectory, get_stored_values
from paired.settings import components, gin_config, names
from paired.settings.run_settings import Settings
from uedcore.errors import UserError


@dataclasses.dataclass(frozen=True)
class Job:
    """The `paired train` command of one run. It is pickled and sent to a Ray worker."""

    root: Path  # The sweep's root_dir, absolute.
    group: str  # The subdirectory of `root` that contains all seeds of these settings.
    seed: int
    num_threads: int
    gin_files: tuple[str, ...]
    gin_params: tuple[str, ...]
    imports: tuple[str, ...]
    planned_settings: str = ""  # From `serialize_settings`, when the sweep started.

    @property
    def name(self) -> str:
        return f"{self.group}/seed_{self.seed}"

    @property
    def directory(self) -> RunDirectory:
        return RunDirectory(self.root / self.name)

    @property
    def log_path(self) -> Path:
        """A sibling of the run directory, because a new run requires an empty directory."""
        return self.root / f"{self.name}.log"

    @property
    def arguments(self) -> list[str]:
        """The arguments of the `paired` command that trains or resumes the run."""
        return [
            "train",
            f"--root_dir={self.directory.root}",
            *(f"--import={module}" for module in self.imports),
            *(f"--gin_file={file}" for file in self.gin_files),
            *(f"--gin_param={param}" for param in self.gin_params),
            f"--random_seed={self.seed}",
            f"--num_threads={self.num_threads}",
        ]

    @property
    def command(self) -> str:
        return shlex.join(["paired", *self.arguments])

    def resolve_settings(self) -> resolution.ResolvedSettings:
        """Resolves the settings that `command` would train with."""
        gin_values = gin_config.read_gin(*self.gin_files, params=self.gin_params)
        overrides = names.merge_overrides(
            gin_values, {"random_seed": self.seed, "num_threads": self.num_threads}
        )
        overrides.pop("root_dir", None)
        return resolution.resolve_settings(self.directory, overrides)

    def check_settings_unchanged(self) -> None:
        """Rejects a new run if its gin files were edited after the sweep was planned.

        Resuming an existing run already compares the settings with the stored ones.
        """
        if self.directory.exists():
            return
        for module in self.imports:
            import_module(module)
        if serialize_settings(self.resolve_settings().settings) != self.planned_settings:
            raise UserError(
                "The run's settings have changed since the sweep started, probably by an edit to "
                f"{' or '.join(self.gin_files)}. Revert the edit, or use a new root_dir."
            )

    @contextlib.contextmanager
    def prefix_errors(self) -> Iterator[None]:
        """Prepends the job's name to the message of a `UserError` that the block raises."""
        try:
            yield
        except UserError as error:
            raise UserError(f"{self.name}: {error}") from None

    def read_checkpoint_iteration(self) -> int:
        """Returns the iteration of the newest checkpoint, or 0 if there is none."""
        return max(self.directory.list_checkpoint_iterations(), default=0)

    def is_finished(self, settings: Settings) -> bool:
        """Returns whether the run has all the output that `command` would write.

        Raises:
            UserError: The newest checkpoint is beyond `settings.num_train_steps`.
        """
        if (iteration := self.read_checkpoint_iteration()) > settings.num_train_steps:
            raise UserError(
                f"The run has already completed {iteration} iterations, "
                f"more than num_train_steps={settings.num_train_steps}."
            )
        run = self.directory
        return run.is_complete(settings) and (run.report_path.exists() or not settings.write_report)


def serialize_settings(settings: Settings) -> str:
    """Returns JSON that is equal for runs whose settings differ at most in `num_threads`."""
    return json.dumps(components.to_json(get_stored_values(settings) | {"num_threads": None}))
