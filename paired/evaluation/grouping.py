"""Groups runs that differ only in their seed into methods, and names the methods."""

import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from paired.runs.checkpoint_files import read_weight_checksums
from paired.runs.resolution import get_immutable_values
from paired.runs.run import Run
from paired.settings.agent_settings import Role
from paired.settings.curriculum_specs import get_method_name
from paired.settings.names import SETTING_TARGETS
from uedcore.errors import UserError

_MAX_SETTINGS_PER_NAME = 3
_DIGEST_PREFIX_LENGTH = 8


def group_by_method(runs: Sequence[Run], labels: Sequence[str] = ()) -> dict[str, list[Run]]:
    """Groups runs that differ only in their seed.

    Args:
        runs: The runs to group.
        labels: A name for each group, in order of first appearance. If empty, names are derived
            from the settings.

    Returns:
        One run for each distinct seed, by method name.

    Raises:
        UserError: `labels` has the wrong length or contains duplicates.
    """
    configs: list[_MethodConfig] = []
    groups: list[list[Run]] = []
    for run in runs:
        config = _MethodConfig.from_run(run)
        for other_config, group in zip(configs, groups, strict=True):
            if config == other_config and not any(_has_diverged(run, other) for other in group):
                group.append(run)
                break
        else:
            configs.append(config)
            groups.append([run])

    groups = list(map(_deduplicate_seeds, groups))

    names = [config.format_name(configs) for config in configs]
    names = [
        f"{name} #{number}" if names.count(name) > 1 else name
        for number, name in enumerate(names, start=1)
    ]
    labels = [labels] if isinstance(labels, str) else labels
    if labels and len(labels) != len(groups):
        raise UserError(
            f"labels={list(labels)} must have one name for each method, in this order: "
            f"{'; '.join(names)}."
        )
    if len(set(labels)) < len(labels):
        raise UserError(f"labels={list(labels)} must be unique.")
    return dict(zip(labels or names, groups, strict=True))


def _has_diverged(first: Run, second: Run) -> bool:
    """Returns whether runs of one seed have different weights, as after a change of user code."""
    if first.settings.random_seed != second.settings.random_seed:
        return False
    exports = [run.directory.list_exports(Role.PROTAGONIST, 0) for run in (first, second)]
    if not (common_iterations := exports[0].keys() & exports[1].keys()):
        return False
    first_path, second_path = (paths[max(common_iterations)] for paths in exports)
    return read_weight_checksums(first_path) != read_weight_checksums(second_path)


def _deduplicate_seeds(runs: list[Run]) -> list[Run]:
    """Keeps, for each seed, the first of the runs with the latest export.

    Runs with equal settings and seed, such as a directory and its copy, are one sample.
    """
    runs_by_seed: dict[int, list[Run]] = {}
    for run in runs:
        runs_by_seed.setdefault(run.settings.random_seed, []).append(run)
    kept_runs = []
    for seed, duplicates in runs_by_seed.items():
        kept_run = max(duplicates, key=_get_latest_export_iteration)
        kept_runs.append(kept_run)
        for run in duplicates:
            if run is not kept_run:
                print(
                    f"Skipping {run.name}: it has the settings and random_seed={seed} of "
                    f"{kept_run.name}, so it is not an independent run.",
                    file=sys.stderr,
                )
    return kept_runs


def _get_latest_export_iteration(run: Run) -> int:
    last_member = run.settings.protagonist.population_size - 1
    return max(run.directory.list_exports(Role.PROTAGONIST, last_member), default=-1)


@dataclasses.dataclass(frozen=True)
class _InputFiles:
    """A setting that is a path, compared by contents, or by path if the run stores no digest."""

    identity: str
    label: str = dataclasses.field(compare=False)

    @classmethod
    def from_path(cls, path: str | None, digest: str | None) -> _InputFiles | None:
        if not path:
            return None
        if not digest:
            return cls(path, path)
        return cls(digest, f"{Path(path).name}@{digest[:_DIGEST_PREFIX_LENGTH]}")

    def __str__(self) -> str:
        return self.label


class _MethodConfig(NamedTuple):
    """The settings that all runs of a method have in common."""

    base_name: str
    values: dict[str, Any]

    @classmethod
    def from_run(cls, run: Run) -> _MethodConfig:
        settings = run.settings
        values, history = get_immutable_values(settings), run.directory.read_history()
        lengths = [settings.num_train_steps]
        schedules = {value for name, value in values.items() if name.endswith("lr_schedule")}
        if schedules != {"constant"}:  # A change of length changes the learning rates.
            lengths = [*history.previous_lengths, *lengths]
        values["num_train_steps"] = "->".join(map(str, lengths))
        levels_digest = run.directory.read_level_files_digest()
        values["level_files"] = _InputFiles.from_path(settings.level_files, levels_digest)
        for name in [name for name in values if name.endswith("_init_from") and "." not in name]:
            values[name] = _InputFiles.from_path(values[name], history.initial_weights_digest)
        del values["random_seed"]
        return cls(get_method_name(settings), values)

    def format_name(self, configs: Sequence[_MethodConfig]) -> str:
        """Returns `base_name`, with the first settings that differ among `configs` of that name."""
        peer_values = [other.values for other in configs if other.base_name == self.base_name]
        # Components sort before their arguments, whose names contain a dot.
        sorted_items = sorted(self.values.items(), key=lambda item: "." in item[0])
        differing_values = {
            self._shorten_setting_name(name): value
            for name, value in sorted_items
            if any(other.get(name, value) != value for other in peer_values)
        }
        assignments = [f"{name}={value}" for name, value in differing_values.items()]
        if len(assignments) > _MAX_SETTINGS_PER_NAME:
            assignments[_MAX_SETTINGS_PER_NAME:] = ["..."]
        return f"{self.base_name} ({', '.join(assignments)})" if assignments else self.base_name

    def _shorten_setting_name(self, name: str) -> str:
        """Removes the role prefix, if the unprefixed setting would produce the same values."""
        prefixed_name = name.partition(".")[0]  # A component's argument follows the dot.
        field, roles, _ = SETTING_TARGETS[prefixed_name]
        short_name, value = name.replace(prefixed_name, field.name, 1), self.values[name]
        affected_roles = SETTING_TARGETS[field.name].roles
        if set(roles) <= set(affected_roles) and all(
            self.values.get(f"{role.label}_{short_name}", value) == value for role in affected_roles
        ):
            return short_name.removeprefix("domain.")
        return name
