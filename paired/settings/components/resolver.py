"""Converts callables and gin references to `ComponentSpec`s, and expands gin macros."""

import copy
import dataclasses
import functools
from typing import Any

import gin

from paired.settings import gin_registry
from paired.settings.components.spec import ComponentSpec
from paired.settings.components.values import check_depth, check_dict_keys, get_literal_defaults
from uedcore.errors import UserError

MAX_VALUE_COUNT = 100_000  # The number of items in one value, after macro expansion.
_CHARACTERS_PER_VALUE = 100  # A long string counts as several items.


def resolve_gin(value: Any) -> Any:
    """Returns a setting's value with macros expanded, callables as specs and lists as tuples.

    Raises:
        UserError: A macro is undefined or circular, a reference is called, or `value` exceeds
            `MAX_DEPTH` or `MAX_VALUE_COUNT`.
    """
    return _Resolver().resolve_value(value, 0)


def create_component(value: Any) -> ComponentSpec:
    """Returns the spec of a callable, a `functools.partial` or a gin reference."""
    return _Resolver().create_component(value, 0)


def apply_gin_bindings(component: ComponentSpec) -> ComponentSpec:
    """Returns a copy of `component` with gin's current bindings for its callable."""
    return _Resolver().bind_arguments(component, gin_registry.get_bindings(component.target), 0)


class _Resolver:
    """Expands one value, and limits its size and nesting depth."""

    def __init__(self) -> None:
        self._value_count = 0
        self._reference_stack: list[str] = []

    def resolve_value(self, value: Any, depth: int) -> Any:
        check_depth(depth)
        self._value_count += 1 + (len(value) // _CHARACTERS_PER_VALUE if type(value) is str else 0)
        if self._value_count > MAX_VALUE_COUNT:
            raise UserError(f"A setting expands to more than {MAX_VALUE_COUNT:,} values.")
        if isinstance(value, gin.config.ConfigurableReference):
            if repr(value) in self._reference_stack:
                raise UserError(f"{value} refers to itself in gin.")
            self._reference_stack.append(repr(value))
            result = self._resolve_reference(value, depth + 1)
            self._reference_stack.pop()
            return result
        if isinstance(value, list | tuple):
            return tuple(self.resolve_value(item, depth + 1) for item in value)
        if isinstance(value, dict):
            pairs = [self.resolve_value(pair, depth) for pair in value.items()]
            check_dict_keys(key for key, _ in pairs)
            return dict(pairs)
        return self.create_component(value, depth) if callable(value) else value

    def _resolve_reference(self, reference: Any, depth: int) -> Any:
        if not reference.evaluate:
            return self.create_component(reference, depth)
        if reference.configurable.selector == gin_registry.CONSTANT_SELECTOR:
            return self.resolve_value(copy.deepcopy(reference), depth)  # gin evaluates on copy.
        if reference.configurable.selector != gin_registry.MACRO_SELECTOR:
            raise UserError(
                f"A run cannot store the result of {reference}. Remove the parentheses, "
                "or move the call into a registered function."
            )
        if not (bindings := gin_registry.get_bindings(reference.scoped_selector)):
            raise UserError(f"The gin macro {reference} has no value.")
        return self.resolve_value(bindings["value"], depth)

    def create_component(self, value: Any, depth: int) -> ComponentSpec:
        if isinstance(value, ComponentSpec):
            return value
        if isinstance(value, functools.partial):
            component = self.create_component(value.func, depth)
            if value.args:
                raise UserError(
                    f"functools.partial of {component} has positional arguments, which a run "
                    "cannot store. Make them the last parameters, and pass them by keyword."
                )
            return self.bind_arguments(component, value.keywords, depth)
        if isinstance(value, gin.config.ConfigurableReference):
            target = value.configurable.wrapped
            bindings = gin_registry.get_bindings(value.scoped_selector)
        else:
            target, bindings = value, gin_registry.get_bindings(value)
        defaults = get_literal_defaults(target)
        self._value_count += len(defaults)
        module, name = gin_registry.get_qualified_name(target)
        component = ComponentSpec(module, name, defaults, target, frozenset(defaults))
        return self.bind_arguments(component, bindings, depth)

    def bind_arguments(
        self, component: ComponentSpec, arguments: dict[str, Any], depth: int
    ) -> ComponentSpec:
        resolved = {name: self.resolve_value(item, depth + 1) for name, item in arguments.items()}
        return dataclasses.replace(
            component,
            arguments=component.arguments | resolved,
            default_names=component.default_names.difference(resolved),
        )
