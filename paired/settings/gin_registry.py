"""Access to gin's registry and global bindings. No other module uses gin's private API."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import gin

MACRO_SELECTOR = "gin.macro"
CONSTANT_SELECTOR = "gin.constant"

_LIBRARIES = {"gin", "keras", "tensorflow", "tf_agents", "tf_keras", *sys.stdlib_module_names}
_REGISTRY, _CONFIG = gin.config._REGISTRY, gin.config._CONFIG


def get_qualified_name(target: Callable) -> tuple[str, str]:
    """Returns the module and the qualified name of `target`, or of its class for an instance."""
    definition = target if hasattr(target, "__qualname__") else type(target)
    return getattr(definition, "__module__", None) or "builtins", definition.__qualname__


def get_registered_targets() -> dict[str, Callable]:
    """Returns the registered callables by full selector, excluding those of libraries."""
    return {
        selector: entry.wrapped
        for selector, entry in _REGISTRY.items()
        if get_qualified_name(entry.wrapped)[0].partition(".")[0] not in _LIBRARIES
    }


def get_target(selector: str) -> Callable:
    """Returns the undecorated callable that is registered under the full `selector`."""
    return _REGISTRY[selector].wrapped


def find_selector(target: Callable | None) -> str | None:
    """Returns the full selector of `target`, or None if it is not registered."""
    for selector, entry in _REGISTRY.items():
        if target is entry.wrapped or target is entry.wrapper:
            return selector
    return None


def match_selectors(suffix: str) -> list[str]:
    """Returns the full selectors that end with the dotted name `suffix`."""
    return _REGISTRY.matching_selectors(suffix)


def shorten_selector(selector: str) -> str:
    """Returns the shortest unambiguous suffix of the full `selector`."""
    return _REGISTRY.minimal_selector(selector)


def is_bindable(selector: str, argument: str) -> bool:
    """Returns whether the allowlist and the denylist of `selector` permit `argument`."""
    entry = _REGISTRY[selector]
    return argument in (entry.allowlist or [argument]) and argument not in (entry.denylist or [])


def get_bindings(target: Callable | str) -> dict[str, Any]:
    """Returns the unresolved bindings of a callable or a selector; empty if it is unregistered."""
    try:
        return gin.get_bindings(target, resolve_references=False)
    except ValueError, TypeError:
        return {}


def get_bound_selectors() -> set[str]:
    """Returns the full selectors that have a binding in any scope."""
    return {selector for _, selector in _CONFIG}


@contextlib.contextmanager
def preserve_bindings() -> Iterator[None]:
    """Unlocks gin's global bindings for the block, and restores them on exit."""
    snapshot = {key: dict(bindings) for key, bindings in _CONFIG.items()}
    try:
        with gin.unlock_config():
            yield
    finally:
        _CONFIG.clear()
        _CONFIG.update(snapshot)
