"""Editors and notebooks can inspect the public API."""

import inspect

import pytest

import multigrid
import paired

PUBLIC_FUNCTIONS = [
    value
    for package in (paired, multigrid)
    for value in (getattr(package, name) for name in package.__all__)
    if inspect.isfunction(value)
]


@pytest.mark.parametrize("function", PUBLIC_FUNCTIONS, ids=lambda function: function.__name__)
def test_public_function_has_a_signature(function):
    assert inspect.signature(function).parameters
