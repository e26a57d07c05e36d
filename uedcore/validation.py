"""Validates user-supplied values. Each function raises a `UserError` that starts with `name`."""

import numbers
import reprlib
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from uedcore.errors import UserError, unknown

_MAX_FLOAT32_INTEGER = 2**23 - 1  # Up to here, float32 represents the halves that rounding needs.


def validate_integer(
    name: str, value: Any, low: int, high: int | None = None, reason: str = ""
) -> None:
    """Requires an integer in [`low`, `high`]. A non-empty `reason` is appended to the message."""
    if not (
        is_number(value, numbers.Integral) and low <= value and (high is None or value <= high)
    ):
        bounds = f"of at least {low}" if high is None else f"from {low} to {high}"
        suffix = reason and f": {reason}"
        raise UserError(f"{name} must be an integer {bounds}, not {value!r}{suffix}.")


def validate_probability(name: str, value: Any) -> None:
    if not (is_number(value) and 0 <= value <= 1):
        raise UserError(f"{name} must be a number from 0 to 1, not {value!r}.")


def validate_boolean(name: str, value: Any) -> None:
    if not isinstance(value, bool):
        raise UserError(f"{name} must be True or False, not {value!r}.")


def validate_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise unknown(name, str(value), choices)


def validate_interval(name: str, value: Any, minimum: float, maximum: float) -> None:
    """Requires a pair (low, high) with `minimum` <= low < high <= `maximum`."""
    is_pair = isinstance(value, tuple | list) and len(value) == 2 and all(map(is_number, value))
    if not (is_pair and minimum <= value[0] < value[1] <= maximum):
        raise UserError(
            f"{name} must be (low, high), with {minimum:g} <= low < high <= {maximum:g}, "
            f"not {value!r}."
        )


def validate_step_limit(name: str, value: Any) -> None:
    validate_integer(name, value, 1, 10**7)  # float32 represents every integer up to this limit.


def validate_view_size(name: str, value: Any) -> None:
    validate_integer(name, value, 3, 51)
    if value % 2 == 0:
        raise UserError(f"{name} must be odd, so that the agent is centered, not {value}.")


def validate_bounds(name: str, low: ArrayLike, high: ArrayLike, is_integer: bool) -> None:
    """Requires finite bounds with `low` < `high` elementwise. Integer bounds may be equal."""
    width = np.subtract(high, low, dtype=float)
    if not np.all(np.isfinite(width) & (width + is_integer > 0)):
        raise UserError(
            f"{name} needs finite bounds with low < high, not low={low!s}, high={high!s}."
        )
    if is_integer:
        _validate_integer_magnitude(name, np.broadcast_arrays(low, high))


def validate_array(name: str, value: Any, shape: tuple[int, ...], is_integer: bool) -> np.ndarray:
    """Converts `value` to a float32 array of finite numbers.

    Args:
        name: The value's name in the error message.
        value: A number or a nested sequence of numbers.
        shape: The expected shape.
        is_integer: Whether the numbers must be integers. Only then are booleans accepted.

    Raises:
        UserError: `value` has another shape or an invalid element.
    """
    try:
        with np.errstate(over="ignore"):
            array = np.asarray(value, np.float32)
    except ValueError, TypeError, OverflowError:
        array = np.array(np.nan)
    is_finite = array.shape == shape and np.isfinite(array).all()
    if not is_finite or (np.any(array % 1) if is_integer else np.asarray(value).dtype == bool):
        if shape:
            expected = f"{'integers' if is_integer else 'finite numbers'} of shape {shape}"
        else:
            expected = "an integer" if is_integer else "a finite number"
        raise UserError(f"{name} must be {expected}, not {reprlib.repr(value)}.")
    if is_integer:
        _validate_integer_magnitude(name, array)
    return array


def is_number(value: Any, number_type: type = numbers.Real) -> bool:
    """Returns whether `value` is an instance of `number_type` and not a bool."""
    return isinstance(value, number_type) and not isinstance(value, bool)


def _validate_integer_magnitude(name: str, values: ArrayLike) -> None:
    if (magnitude := np.max(np.abs(values))) > _MAX_FLOAT32_INTEGER:
        raise UserError(
            f"{name} must lie within {_MAX_FLOAT32_INTEGER:,} of 0, "
            f"but has magnitude {magnitude:,.0f}."
        )
