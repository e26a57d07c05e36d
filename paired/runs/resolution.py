"""Resolves the settings of a launch from the user's overrides and the stored settings."""

import dataclasses
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from paired.core.paths import expand_user_path
from paired.runs.checkpoint_files import read_weight_checksums
from paired.runs.run_directory import RunDirectory, get_stored_values, list_user_modules
from paired.settings import components, gin_config, names, validation
from paired.settings.agent_settings import Role
from paired.settings.components import ComponentSpec
from paired.settings.curriculum_specs import list_roles
from paired.settings.fields import get_metadata
from paired.settings.run_settings import Settings
from uedcore.errors import UserError
from uedcore.signatures import get_signature

_MAX_LISTED_DIFFERENCES = 12
_PATH_SETTINGS = ("level_files", "init_from")  # May change on resume if the files have moved.


class ResolvedSettings(NamedTuple):
    settings: Settings
    warnings: list[str]  # Name the overrides that have no effect.


def resolve_settings(
    run: RunDirectory, overrides: dict[str, Any], parent: Settings | None = None
) -> ResolvedSettings:
    """Applies `overrides` to the stored settings, or to a new run's defaults, and validates them.

    Args:
        run: The run to start or resume.
        overrides: Values by setting name or alias.
        parent: For a fork, the settings that replace the defaults.

    Returns:
        The settings, and warnings to print.

    Raises:
        UserError: A setting is invalid, or differs from the one that `run` stores.
    """
    values = names.canonicalize_overrides(overrides)
    if not run.exists():
        run.check_unused()
    if values.get("level_files"):  # So that the run resumes from any working directory.
        values["level_files"] = str(expand_user_path(values["level_files"]).resolve())
    if parent:
        values = _inherit_arguments(parent, values)
    stored = run.read_settings() if run.exists() else None
    settings = _overlay_values(stored or parent or Settings(), values)
    validation.check_method(settings)
    validation.check_callbacks(settings)
    components.to_json(get_stored_values(settings))  # Rejects unserializable values early.
    if stored:
        _check_resume_settings(run, stored, settings, values, parent)
    if settings.level_files and "level_files" not in values:
        _check_stored_path(settings.level_files)
    names_by_reason = validation.find_unused_settings(settings, values)
    warnings = [
        f"No effect, as {reason}: {', '.join(unused_names)}."
        for reason, unused_names in names_by_reason.items()
    ]
    if unused_selectors := gin_config.find_unused_bindings(names.flatten_settings(settings)):
        # Not an error: the calling script may use gin for other configurables.
        warnings.append(
            f"No setting names {', '.join(unused_selectors)}, "
            "so the run does not store its bindings."
        )
    return ResolvedSettings(settings, warnings)


def read_parent_settings(path: Any) -> Settings:
    """Returns the settings that a fork of the run at `path` starts from."""
    settings = RunDirectory.from_path_or_name(path).read_settings()
    if Role.ANTAGONIST in list_roles(settings):
        return settings
    return dataclasses.replace(settings, antagonist=settings.protagonist)  # If the fork adds one.


def _inherit_arguments(parent: Settings, values: dict[str, Any]) -> dict[str, Any]:
    """Copies `parent`'s arguments to the same components in `values`, except those bound there."""
    merged = dict(values)
    for name, component in values.items():
        field, roles, _ = names.SETTING_TARGETS[name]
        previous = getattr(parent.get_agent_settings(roles[0]) if roles else parent, field.name)
        if (
            isinstance(component, ComponentSpec)
            and isinstance(previous, ComponentSpec)
            and str(component) == str(previous)
        ):
            arguments = component.arguments | previous.arguments | component.bound_arguments
            if name == "domain" and "env_name" in component.default_names:
                del arguments["env_name"]
            merged[name] = dataclasses.replace(component, arguments=arguments)
    return merged


def _overlay_values(base: Settings, values: dict[str, Any]) -> Settings:
    """Applies canonical `values` to `base`, and gin's bindings to the components that remain."""
    if "adversary_lstm_size" in values:  # Setting the size implies a recurrent core.
        values = {"adversary_core": "lstm"} | values
    if "domain" in values and "env_name" in values["domain"].arguments:  # The domain's default.
        arguments = dict(values["domain"].arguments)
        values = {"env_name": arguments.pop("env_name")} | values
        values["domain"] = dataclasses.replace(values["domain"], arguments=arguments)
    settings = names.apply_overrides(base, values)
    inherited = {
        name: components.map_components(components.apply_gin_bindings, value)
        for name, value in names.flatten_settings(settings).items()
        if any(components.iterate_components(value))
        and not any(value is new for new in values.values())
    }
    return names.apply_overrides(settings, inherited)


def _check_stored_path(level_files: str) -> None:
    if not Path(level_files).exists():
        raise UserError(
            f"The run's level_files={level_files!r} is missing. "
            "If it has moved, pass the new path with --level_files."
        )


def _check_resume_settings(
    run: RunDirectory,
    stored: Settings,
    settings: Settings,
    values: dict[str, Any],
    parent: Settings | None,
) -> None:
    """Requires `values` to be only mutable settings and paths, or to define the stored run."""
    differences = list(_describe_differences(stored, settings))
    fields = [names.SETTING_TARGETS[name].field for name in values]
    if parent or not all(
        get_metadata(field).mutable_on_resume or field.name in _PATH_SETTINGS for field in fields
    ):
        new_run_settings = _overlay_values(parent or Settings(), values)
        differences = differences or list(_describe_differences(stored, new_run_settings))
    if not differences:
        return
    if (omitted_count := len(differences) - _MAX_LISTED_DIFFERENCES) > 0:
        differences[-omitted_count:] = [f"and {omitted_count} more"]
    imports = shlex.join(f"--import={module}" for module in list_user_modules(stored))
    raise UserError(
        f"{run.root} contains a run with other settings: {'; '.join(differences)}. "
        "To resume it, pass only root_dir. "
        + (imports and f"It uses custom components: add {imports} if you trust them. ")
        + f"To fork it: {_format_fork_command(run, stored)}"
    )


def _format_fork_command(run: RunDirectory, stored: Settings) -> str:
    root = run.root.absolute()
    flags = [f"--fork_from={root}"]
    if run.list_exports(Role.PROTAGONIST, 0):
        flags += [f"--init_from={root}"]
        flags += [f"--adversary_init_from={root}"] * (Role.ADVERSARY in list_roles(stored))
    return f"paired train --root_dir=NEW {shlex.join(flags)} YOUR_CHANGES"


def _describe_differences(stored: Settings, new: Settings) -> Iterator[str]:
    """Yields a description of each difference in the immutable settings or the roles."""
    old_values, new_values = get_immutable_values(stored), get_immutable_values(new)
    for name, old_value in old_values.items():
        if name in new_values and not _is_same_value(name, old_value, new_values[name]):
            yield f"{name} is {old_value}, not {new_values[name]}"
    stored_values = get_stored_values(stored)
    for name, component in get_stored_values(new).items():
        if isinstance(component, ComponentSpec) and str(stored_values.get(name)) == str(component):
            yield from _compare_argument_names(name, stored_values[name], component)
    for role in set(list_roles(stored)) ^ set(list_roles(new)):
        yield f"it has {'an' if role in list_roles(stored) else 'no'} {role.label}"


def _compare_argument_names(name: str, stored: ComponentSpec, new: ComponentSpec) -> Iterator[str]:
    """Yields the arguments that only one spec binds. Ignores added or removed defaults."""
    for key in sorted(new.bound_arguments.keys() - stored.arguments.keys()):
        yield f"{name}.{key} is unset, not {new.arguments[key]}"
    for key in sorted(stored.arguments.keys() - new.arguments.keys()):
        try:
            get_signature(new.target).bind_partial(**{key: None})
        except TypeError:
            continue
        yield f"{name}.{key} is {stored.arguments[key]}, not unset"


def _is_same_value(name: str, stored: Any, new: Any) -> bool:
    if stored == new or repr(stored) == repr(new):  # NaN has an equal repr only.
        return True
    if name not in names.SETTING_TARGETS or stored is None or new is None:
        return False
    setting = names.SETTING_TARGETS[name].field.name
    if setting == "init_from":
        return _has_same_weights(
            RunDirectory.from_path_or_name(stored).root, RunDirectory.from_path_or_name(new).root
        )
    return setting == "level_files"  # The trainer compares the levels with its checkpoint's digest.


def _has_same_weights(old_path: Path, new_path: Path) -> bool:
    """Returns whether `new_path` is `old_path`, a copy of it, or its location after a move."""
    if not old_path.exists():
        return old_path.name == new_path.name
    checksums = read_weight_checksums(old_path)
    return bool(checksums) and checksums == read_weight_checksums(new_path)


def get_immutable_values(settings: Settings) -> dict[str, Any]:
    """Returns the settings that cannot change on resume, with one entry per component argument.

    Components compare by name and arguments, so stored settings equal the original overrides.
    """
    values: dict[str, Any] = {}
    for name, value in get_stored_values(settings).items():
        if not get_metadata(names.SETTING_TARGETS[name].field).mutable_on_resume:
            values |= _flatten_component(name, components.clear_targets(value))
    return values


def _flatten_component(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, ComponentSpec):
        return {name: value}
    values: dict[str, Any] = {}
    for key, argument in value.arguments.items():
        values |= _flatten_component(f"{name}.{key}", argument)
    return values | {name: str(value)}
