"""The layout of a run directory, and the settings that it stores."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from paired.core import atomic_files
from paired.core.paths import expand_user_path
from paired.runs import migrations, run_lock
from paired.runs.metrics_file import read_metrics
from paired.runs.migrations import FORMAT_VERSION
from paired.settings import components, names
from paired.settings.agent_settings import Role
from paired.settings.curriculum_specs import list_roles
from paired.settings.gin_writer import format_gin_file
from paired.settings.run_settings import BUILT_IN_MODULES, TRANSIENT_SETTINGS, Settings
from uedcore import text_files
from uedcore.errors import UserError

PRETRAINED = "pretrained"  # The name of the run that the package includes.
_PRETRAINED_ROOT = Path(__file__).parents[1] / PRETRAINED
_MAX_MANIFEST_BYTES = 2**24
_EXPORT_PREFIX, _CHECKPOINT_PREFIX = "policy_", "ckpt-"


class RunHistory(NamedTuple):
    """What distinguishes runs with equal settings. run.json stores the fields by name."""

    previous_lengths: Sequence[int] = ()  # Earlier values of `num_train_steps`.
    initial_weights_digest: str | None = None  # Of the weights that `init_from` supplied.


@dataclasses.dataclass(frozen=True)
class RunDirectory:
    """Defines every path inside a run directory."""

    root: Path

    @classmethod
    def from_path(cls, path: str | os.PathLike) -> RunDirectory:
        return cls(expand_user_path(path))

    @classmethod
    def from_path_or_name(cls, path: str | os.PathLike) -> RunDirectory:
        """Also accepts the name `pretrained`, unless a path of that name exists."""
        directory = cls.from_path(path)
        is_pretrained = path == PRETRAINED and not directory.root.exists()
        return cls(_PRETRAINED_ROOT) if is_pretrained else directory

    @property
    def is_pretrained(self) -> bool:
        return self.root == _PRETRAINED_ROOT

    @property
    def manifest_path(self) -> Path:
        return self.root / "run.json"

    @property
    def metrics_path(self) -> Path:
        return self.root / "metrics.jsonl"

    @property
    def report_path(self) -> Path:
        return self.root / "report.html"

    @property
    def train_directory(self) -> Path:
        return self.root / "train"

    @property
    def eval_directory(self) -> Path:
        return self.root / "eval"

    @property
    def checkpoint_directory(self) -> Path:
        return self.train_directory / "checkpoints"

    @property
    def export_directory(self) -> Path:
        return self.root / "policy_saved_model"

    @property
    def profile_directory(self) -> Path:
        return self.root / "profile"

    def get_checkpoint_prefix(self, iteration: int) -> Path:
        return self.checkpoint_directory / f"{_CHECKPOINT_PREFIX}{iteration}"

    def get_levels_directory(self, iteration: int) -> Path:
        return self.root / "levels" / str(iteration)

    def get_worst_levels_directory(self, member: int, iteration: int) -> Path:
        return self.root / "worst_levels" / str(member) / str(iteration)

    def get_export_path(self, role: Role, member: int, iteration: int) -> Path:
        return self.export_directory / role / str(member) / f"{_EXPORT_PREFIX}{iteration:09d}"

    def list_exports(self, role: Role, member: int) -> dict[int, Path]:
        """Returns one member's exports by iteration, oldest first."""
        return _list_numbered(self.export_directory / role / str(member), _EXPORT_PREFIX)

    def list_export_series(self) -> list[dict[int, Path]]:
        """Returns the result of `list_exports` for every member that has been exported."""
        return [_list_numbered(path, _EXPORT_PREFIX) for path in self.export_directory.glob("*/*")]

    def list_levels_directories(self) -> dict[int, Path]:
        """Returns the directories of saved levels by iteration, oldest first."""
        return _list_numbered(self.get_levels_directory(0).parent)

    def list_checkpoint_iterations(self) -> list[int]:
        """Returns the iterations that have a checkpoint, newest first."""
        return list(
            reversed(_list_numbered(self.checkpoint_directory, _CHECKPOINT_PREFIX, ".index"))
        )

    def list_checkpoint_files(self) -> list[Path]:
        return list(self.checkpoint_directory.glob(f"{_CHECKPOINT_PREFIX}*"))

    def exists(self) -> bool:
        return self.manifest_path.is_file()

    def is_complete(self, settings: Settings) -> bool:
        """Returns whether the last iteration's checkpoint, levels and exports all exist."""
        iteration, last_role = settings.num_train_steps, list_roles(settings)[-1]
        last_member = settings.get_agent_settings(last_role).population_size - 1
        return (
            iteration in self.list_checkpoint_iterations()
            and self.get_levels_directory(iteration).exists()
            and self.get_export_path(last_role, last_member, iteration).exists()  # Written last.
        )

    def has_training_output(self) -> bool:
        """Returns whether any metric or export is from after iteration 0."""
        iterations = [row["iteration"] for row in read_metrics(self.metrics_path)]
        return any(iterations) or any(map(any, self.list_export_series()))

    def check_unused(self) -> None:
        """Raises `UserError` unless a new run can start here without overwriting anything."""
        if self.root.exists() and not self.root.is_dir():
            raise UserError(f"root_dir={str(self.root)!r} is a file. Set root_dir to a directory.")
        ignored_paths = {self.root / run_lock.LOCK_FILE, self.root / run_lock.LEASE_FILE}
        ignored_paths.update(self.root.glob(atomic_files.TEMPORARY_PATTERN))
        if self.root.exists() and not ignored_paths.issuperset(self.root.iterdir()):
            raise UserError(
                f"root_dir={str(self.root)!r} is not empty and contains no run.json. "
                "Set root_dir to a new or empty directory."
            )

    @contextlib.contextmanager
    def hold_lock(self, is_new: bool) -> Iterator[Callable[[], None]]:
        """Excludes other trainers, as `run_lock.lock_run` describes."""
        with run_lock.lock_run(self.root) as check_lock:
            if is_new and self.exists():
                raise UserError(f"Another process has just started a run in {self.root}.")
            yield check_lock

    def remove_temporary_files(self) -> None:
        """Deletes the temporary files of a killed trainer. The caller must hold the lock."""
        directories = [self.root, self.train_directory, self.eval_directory]
        directories += [self.checkpoint_directory, self.get_levels_directory(0).parent]
        for directory in (*directories, *self.export_directory.glob("*/*")):
            for path in directory.glob(atomic_files.TEMPORARY_PATTERN):
                atomic_files.remove_path(path)

    def read_settings(self) -> Settings:
        """Reads run.json, of any format up to the current one. It imports nothing.

        Raises:
            UserError: The file is missing, corrupt, or of a later format.
        """
        manifest = self._read_manifest()
        version = manifest["format_version"]
        if version > FORMAT_VERSION:
            raise UserError(f"{self.root} has run format {version}. Upgrade paired to open it.")
        values = migrations.migrate_values(components.from_json(manifest["settings"]), version)
        settings = names.apply_overrides(Settings(), names.canonicalize_overrides(values))
        return migrations.add_domain_defaults(settings)

    def read_level_files_digest(self) -> str | None:
        """Returns the SHA-256 of the levels in `level_files`, if the run has any and stores it."""
        manifest = self._read_manifest()
        if "level_files_digest" in manifest or not manifest["settings"].get("level_files"):
            return manifest.get("level_files_digest")
        prefixes = map(self.get_checkpoint_prefix, self.list_checkpoint_iterations())
        return migrations.read_checkpoint_digest(list(prefixes))

    def read_history(self) -> RunHistory:
        manifest = self._read_manifest() if self.exists() else {}
        return RunHistory(
            **{name: manifest[name] for name in RunHistory._fields if name in manifest}
        )

    def write_settings(
        self,
        settings: Settings,
        iteration: int,
        files_digest: str | None = None,
        initial_weights_digest: str | None = None,
    ) -> None:
        """Stores the settings that apply from `iteration` on, unless they are stored already."""
        values = get_stored_values(settings)
        manifest = {"format_version": FORMAT_VERSION, "settings": components.to_json(values)}
        if settings.level_files:
            manifest["level_files_digest"] = files_digest
        stored_manifest = self._read_manifest() if self.exists() else {"settings": {}}
        lengths, stored_digest = self.read_history()
        stored_length = stored_manifest["settings"].get("num_train_steps")
        if iteration and stored_length not in (None, settings.num_train_steps):
            lengths = [*lengths, stored_length]
        history = RunHistory(lengths, initial_weights_digest or stored_digest)
        manifest |= {name: value for name, value in history._asdict().items() if value}
        has_changed = stored_manifest != manifest
        if has_changed:
            atomic_files.write_file(self.manifest_path, json.dumps(manifest, indent=1) + "\n")
        if has_changed or iteration == 0:
            config_path = self.train_directory / f"operative_config-{iteration}.gin"
            atomic_files.write_file(config_path, format_gin_file(values))

    def _read_manifest(self) -> dict[str, Any]:
        if not self.exists():
            cause = "has no run.json, so it is not a run" if self.root.exists() else "is missing"
            raise UserError(f"{self.root} {cause}.")
        text = text_files.read_text(self.manifest_path, _MAX_MANIFEST_BYTES)
        try:
            manifest = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise UserError(f"{self.manifest_path} is corrupt: invalid JSON. {error}.") from None
        match manifest:
            case {"format_version": int(), "settings": dict()}:
                return manifest
        raise UserError(
            f"{self.manifest_path} is corrupt, or from another program: it needs an integer "
            '"format_version" and an object "settings".'
        )


def get_stored_values(settings: Settings) -> dict[str, Any]:
    values = names.flatten_settings(settings)
    return {name: value for name, value in values.items() if name not in TRANSIENT_SETTINGS}


def list_user_modules(settings: Settings) -> list[str]:
    """Returns the modules of the stored components that paired does not import by itself."""
    stored = components.iterate_components(get_stored_values(settings))
    return sorted({component.module for component in stored} - BUILT_IN_MODULES - {"__main__"})


def write_levels(directory: Path, texts: Sequence[str]) -> list[str]:
    """Replaces `directory` with one of numbered level files. Returns their names."""
    digit_count = len(str(len(texts) - 1))
    file_names = [f"{index:0{digit_count}d}.txt" for index in range(len(texts))]
    with atomic_files.write_directory(directory) as staging:
        for file_name, text in zip(file_names, texts, strict=True):
            (staging / file_name).write_text(text, encoding="utf-8")
    return file_names


def _list_numbered(directory: Path, prefix: str = "", suffix: str = "") -> dict[int, Path]:
    """Returns the entries named prefix, number, suffix, by ascending number."""
    paths = directory.glob(f"{prefix}*{suffix}")
    by_number = {path.name.removeprefix(prefix).removesuffix(suffix): path for path in paths}
    return dict(sorted((int(n), path) for n, path in by_number.items() if n.isdecimal()))
