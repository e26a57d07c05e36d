"""Typed, documented dataclass fields for settings, and validation of their values."""

import dataclasses
import functools
import math
import os
import types
import typing
from typing import Any, Literal, NamedTuple

from paired.settings.components import ComponentSpec, resolve_gin, wrap_callback
from uedcore.errors import UserError
from uedcore.validation import is_number, validate_choice

_MAX_MAGNITUDE = 2.0**63
_METADATA_KEY = "setting"
_TYPE_DESCRIPTIONS = {
    bool: "True or False",
    int: "an integer",
    float: "a finite number",
    str: "a string",
    ComponentSpec: "a function or class (@name in gin)",
    types.NoneType: "None",
}


class FieldMetadata(NamedTuple):
    """A setting's help text and constraints."""

    help_text: str
    low: float | None = None  # Inclusive lower bound.
    above: float | None = None  # Exclusive lower bound.
    high: float | None = None  # Inclusive upper bound.
    below: float | None = None  # Exclusive upper bound.
    mutable_on_resume: bool = False
    is_callback: bool = False  # A callback is not stored, so its partial arguments are unchecked.


def define_setting(default: Any, help_text: str, **constraints: Any) -> Any:
    """Declares a dataclass field as a setting. `constraints` are fields of `FieldMetadata`."""
    metadata = {_METADATA_KEY: FieldMetadata(help_text, **constraints)}
    return dataclasses.field(default=default, metadata=metadata)


def get_setting_fields(settings_class: type) -> dict[str, dataclasses.Field]:
    """Returns the fields that were declared with `define_setting`, by name."""
    return {field.name: field for field in dataclasses.fields(settings_class) if field.metadata}


def get_metadata(field: dataclasses.Field) -> FieldMetadata:
    return field.metadata[_METADATA_KEY]


def get_type_alternatives(annotation: Any) -> tuple[Any, ...]:
    """Returns the members of a union type, or any other type as a 1-tuple."""
    is_union = typing.get_origin(annotation) is typing.Union
    return typing.get_args(annotation) if is_union else (annotation,)


def validate_value(field: dataclasses.Field, name: str, value: Any) -> Any:
    """Converts `value` to the type of `field`, and checks its bounds.

    Args:
        field: A field that was declared with `define_setting`.
        name: The setting's name as the user wrote it, for error messages.
        value: A Python value, which may contain gin references.

    Returns:
        The converted value. For a tuple field, a scalar becomes a 1-tuple.

    Raises:
        UserError: `value` has another type, or is out of bounds.
    """
    if get_metadata(field).is_callback and isinstance(value, functools.partial):
        return wrap_callback(value)
    return _convert_value(field.type, get_metadata(field), name, resolve_gin(value))


def _convert_value(annotation: Any, metadata: FieldMetadata, name: str, value: Any) -> Any:
    for value_type in get_type_alternatives(annotation):
        origin, type_arguments = typing.get_origin(value_type), typing.get_args(value_type)
        if origin is tuple:
            items = value if isinstance(value, tuple) else (value,)
            return tuple(
                _convert_value(type_arguments[0], metadata, f"{name} entry", item) for item in items
            )
        if origin is Literal and isinstance(value, str):
            validate_choice(name, value, type_arguments)
            return value
        if value_type in (int, float) and _is_convertible_number(value, value_type):
            _check_bounds(metadata, name, number := value_type(value))
            return number
        if value_type is str and isinstance(value, str | os.PathLike):
            return os.fspath(value)
        if value_type in (bool, ComponentSpec, types.NoneType) and isinstance(value, value_type):
            return value
    expected = " or ".join(map(_describe_type, get_type_alternatives(annotation)))
    raise UserError(f"{name} must be {expected}, not {value!r}.")


def _describe_type(value_type: Any) -> str:
    if typing.get_origin(value_type) is Literal:
        return " or ".join(map(repr, typing.get_args(value_type)))
    return _TYPE_DESCRIPTIONS[value_type]


def _is_convertible_number(value: Any, number_type: type) -> bool:
    """Returns whether `value` is finite and, for `int`, integral. 1e6 is a valid integer."""
    if not is_number(value):
        return False
    is_finite = value < _MAX_MAGNITUDE and not value <= -_MAX_MAGNITUDE
    return is_finite and (number_type is float or value == math.floor(value))


def _check_bounds(metadata: FieldMetadata, name: str, number: float) -> None:
    if metadata.low is not None and number < metadata.low:
        raise UserError(f"{name} must be at least {metadata.low}, not {number}.")
    if metadata.above is not None and number <= metadata.above:
        raise UserError(f"{name} must be above {metadata.above}, not {number}.")
    if metadata.high is not None and number > metadata.high:
        raise UserError(f"{name} must be at most {metadata.high}, not {number}.")
    if metadata.below is not None and number >= metadata.below:
        raise UserError(f"{name} must be below {metadata.below}, not {number}.")
