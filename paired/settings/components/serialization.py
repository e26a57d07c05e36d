"""Converts setting values to and from the JSON data of run.json."""

from typing import Any

import gin

from paired.settings.components.spec import ComponentSpec
from paired.settings.components.values import check_depth, check_dict_keys, is_literal
from uedcore.errors import UserError

# Stored runs contain these keys. An object with exactly these two is a component.
_NAME_KEY, _ARGUMENTS_KEY = "part", "arguments"
_COMPONENT_KEYS = {_NAME_KEY, _ARGUMENTS_KEY}


def to_json(value: Any) -> Any:
    """Converts a setting's value to JSON data.

    Raises:
        UserError: `value` contains an object that JSON cannot represent.
    """
    if isinstance(value, ComponentSpec):
        return {_NAME_KEY: f"{value.module}:{value.name}", _ARGUMENTS_KEY: to_json(value.arguments)}
    if isinstance(value, dict):
        if value.keys() == _COMPONENT_KEYS:
            raise UserError(
                f"run.json reserves the keys {_NAME_KEY!r} and {_ARGUMENTS_KEY!r}. Rename one."
            )
        check_dict_keys(value)
        return {name: to_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if is_literal(value):
        return value
    if value is gin.REQUIRED:
        raise UserError("An argument is still %gin.REQUIRED. Bind a value to it.")
    raise UserError(
        f"A run cannot store {' '.join(repr(value).split())}. A component's arguments must be "
        "numbers, strings, booleans, None, other components, or lists and dicts of those."
    )


def from_json(data: Any, depth: int = 0) -> Any:
    """Inverts `to_json`. Lists become tuples, and no module is imported.

    Raises:
        UserError: A component is malformed, or `data` is nested more than `MAX_DEPTH` deep.
    """
    check_depth(depth - 1)  # The top-level dict of settings does not count.
    if isinstance(data, list):
        return tuple(from_json(item, depth + 1) for item in data)
    if not isinstance(data, dict):
        return data
    if data.keys() != _COMPONENT_KEYS:
        return {name: from_json(item, depth + 1) for name, item in data.items()}
    full_name, arguments = data[_NAME_KEY], data[_ARGUMENTS_KEY]
    module, _, name = str(full_name).partition(":")
    if not (isinstance(full_name, str) and full_name.isprintable() and module and name):
        raise UserError(f"run.json has the component {full_name!r}. Expected 'module:name'.")
    if not isinstance(arguments, dict):
        raise UserError(f"The arguments of {full_name!r} in run.json must be a JSON object.")
    arguments = {key: from_json(item, depth + 1) for key, item in arguments.items()}
    return ComponentSpec(module, name, arguments)
