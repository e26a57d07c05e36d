"""Maps flat setting names, with role prefixes and aliases, to the fields of `Settings`."""

import dataclasses
from typing import Any, NamedTuple

from paired.settings import original_flags
from paired.settings.agent_settings import SHARED_WITH_ADVERSARY, SOLVER_ONLY, AgentSettings, Role
from paired.settings.curriculum_specs import list_roles
from paired.settings.fields import get_setting_fields, validate_value
from paired.settings.original_flags import ALIASES, REJECTED_FLAGS, resolve_alias
from paired.settings.run_settings import Settings
from uedcore.errors import UserError, unknown

RUN_FIELDS = get_setting_fields(Settings)
AGENT_FIELDS = get_setting_fields(AgentSettings)


class SettingTarget(NamedTuple):
    """The field and the roles that a canonical name sets."""

    field: dataclasses.Field
    roles: tuple[Role, ...] = ()  # Empty for a run-level setting.
    prefixed: bool = False  # A name with a role prefix overrides the unprefixed name.


def _build_setting_targets() -> dict[str, SettingTarget]:
    targets = {name: SettingTarget(field) for name, field in RUN_FIELDS.items()}
    solver_roles = (Role.PROTAGONIST, Role.ANTAGONIST)
    for name, field in AGENT_FIELDS.items():
        roles = tuple(Role) if name in SHARED_WITH_ADVERSARY else solver_roles
        targets[name] = SettingTarget(field, roles)
        for role in solver_roles if name in SOLVER_ONLY else tuple(Role):
            targets[f"{role.label}_{name}"] = SettingTarget(field, (role,), prefixed=True)
    return targets


SETTING_TARGETS = _build_setting_targets()  # By canonical name.
ACCEPTED_NAMES = [*SETTING_TARGETS, *ALIASES]


def get_field(name: str, location: str = "") -> dataclasses.Field:
    """Returns the field against which a value for `name` is validated.

    Raises:
        UserError: `name` is not a setting or an alias. The message includes `location`.
    """
    if name in REJECTED_FLAGS:
        suffix = location and f" in {location}"
        raise UserError(f"{name}{suffix} is not a setting: {REJECTED_FLAGS[name]}.")
    alias = resolve_alias(name)
    if alias.name not in SETTING_TARGETS:
        raise unknown("setting", name, ACCEPTED_NAMES, location)
    if alias.convert_boolean:
        return original_flags.BOOLEAN_ALIAS_FIELD
    return SETTING_TARGETS[alias.name].field


def merge_overrides(*layers: dict[str, Any]) -> dict[str, Any]:
    """Merges `layers`. A later layer overrides an earlier one, including its aliases."""
    merged: dict[str, Any] = {}
    for layer in layers:
        merged = {
            name: value
            for name, value in merged.items()
            if not any(_is_superseded(name, new_name) for new_name in layer)
        }
        merged |= layer
    return merged


def _is_superseded(old_name: str, new_name: str) -> bool:
    """Returns whether `new_name` sets the field of `old_name` for all of its roles."""
    old, new = (SETTING_TARGETS.get(resolve_alias(name).name) for name in (old_name, new_name))
    if old is None or new is None:
        return False
    return new.field is old.field and set(old.roles) <= set(new.roles)


def canonicalize_overrides(overrides: dict[str, Any]) -> dict[str, Any]:
    """Validates `overrides`, and replaces aliases with canonical names. The last duplicate wins.

    Raises:
        UserError: A name is unknown, or a value is invalid.
    """
    values = {}
    for name, value in overrides.items():
        if original_flags.is_unset_value(name, value):
            continue
        value = validate_value(get_field(name), name, value)
        alias = resolve_alias(name)
        values[alias.name] = alias.convert_boolean(value) if alias.convert_boolean else value
    return values


def flatten_settings(settings: Settings) -> dict[str, Any]:
    """Returns the run-level values, and each active role's values under prefixed names."""
    values = {}
    for name, (field, roles, prefixed) in SETTING_TARGETS.items():
        if not roles:
            values[name] = getattr(settings, name)
        elif prefixed and roles[0] in list_roles(settings):
            values[name] = getattr(settings.get_agent_settings(roles[0]), field.name)
    return values


def apply_overrides(base: Settings, values: dict[str, Any]) -> Settings:
    """Returns a copy of `base` with `values`, a result of `canonicalize_overrides`."""
    for name in sorted(values, key=lambda name: SETTING_TARGETS[name].prefixed):
        field, roles, _ = SETTING_TARGETS[name]
        change = {field.name: values[name]}
        role_changes = {
            role.label: dataclasses.replace(base.get_agent_settings(role), **change)
            for role in roles
        }
        base = dataclasses.replace(base, **(role_changes or change))
    return base
