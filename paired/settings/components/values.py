"""Constraints on the values that a run directory can store."""

from collections.abc import Callable, Iterable
from typing import Any

from uedcore.errors import UserError
from uedcore.signatures import get_signature

MAX_DEPTH = 100  # The nesting depth of containers, macros and components in one value.


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise UserError(
            f"A setting nests containers, macros and components more than {MAX_DEPTH} deep."
        )


def check_dict_keys(keys: Iterable[Any]) -> None:
    for key in keys:
        if not isinstance(key, str):
            raise UserError(
                f"A run cannot store the dict key {key!r}, because JSON keys are strings. "
                "Use string keys, or a list of pairs."
            )


def is_literal(value: Any) -> bool:
    """Returns whether `value` is a JSON scalar, or a nested tuple of JSON scalars."""
    if isinstance(value, tuple):
        return all(map(is_literal, value))
    return value is None or isinstance(value, bool | int | float | str)


def get_literal_defaults(target: Callable) -> dict[str, Any]:
    """Returns the literal defaults of the parameters that `target` accepts by keyword."""
    try:
        parameters = get_signature(target).parameters.values()
    except ValueError:  # Some built-ins have no signature.
        return {}
    return {
        parameter.name: parameter.default
        for parameter in parameters
        if is_literal(parameter.default) and parameter.kind is not parameter.POSITIONAL_ONLY
    }
