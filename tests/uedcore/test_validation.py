"""Validation of user-supplied values."""

import numpy as np
import pytest

from uedcore import validation
from uedcore.errors import UserError


@pytest.mark.parametrize("value", [0, True, 2.0, "3", None])
def test_unbounded_integer_error_names_the_value(value):
    with pytest.raises(UserError, match=f"count must be an integer of at least 1, not {value!r}"):
        validation.validate_integer("count", value, 1)


def test_numpy_scalars_are_accepted():
    validation.validate_integer("count", np.int64(2**40), 1)
    validation.validate_interval("mass", (np.float32(0.5), np.int32(2)), 0.1, 10)


def test_booleans_are_accepted_only_as_integer_arrays():
    assert validation.validate_array("flags", [True, False], (2,), True).tolist() == [1, 0]
    with pytest.raises(UserError, match="mass must be a finite number, not True"):
        validation.validate_array("mass", True, (), False)


def test_only_integer_bounds_may_be_equal():
    validation.validate_bounds("size", 3, 3, True)
    with pytest.raises(UserError, match=r"mass needs finite bounds .* not low=3, high=3"):
        validation.validate_bounds("mass", 3, 3, False)
