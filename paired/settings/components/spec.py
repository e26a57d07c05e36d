"""The storable description of a component, and traversal of the values that contain one."""

import dataclasses
import inspect
import shlex
import sys
from collections.abc import Callable, Iterator
from typing import Any

from paired.settings.components.values import get_literal_defaults
from paired.settings.gin_registry import get_qualified_name, get_registered_targets
from uedcore.errors import UserError


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ComponentSpec:
    """A callable with its keyword arguments, in a form that a run directory can store.

    `arguments` includes the defaults, so a stored component is independent of gin's bindings.
    Specs are used in compilation keys, and closures or instances can have the same name, so two
    specs are equal only if they call the same object. See `clear_targets` to compare by name.
    """

    module: str
    name: str
    arguments: dict[str, Any]
    explicit_target: Callable | None = None  # None for a spec that was read from run.json.
    default_names: frozenset[str] = frozenset()  # Arguments that the user did not bind.

    @property
    def target(self) -> Callable:
        """The callable.

        A stored name resolves only to a callable that an imported module has registered with gin,
        so an untrusted run directory can neither import a module nor call an arbitrary function.

        Raises:
            UserError: The stored name matches no registered callable, or more than one.
        """
        if (target := self.find_target()) is not None:
            return target
        if self.module not in sys.modules:
            flag = shlex.quote(f"--import={self.module}")
            raise UserError(f"The run uses {self}. Add {flag} if you trust that module.")
        if self._find_registered_targets():
            raise UserError(
                f"The run uses {self}, which is the name of several registered callables. "
                "Pass all of the run's settings again."
            )
        raise UserError(f"The run uses {self}, which is not marked with @gin.register.")

    def find_target(self) -> Callable | None:
        """Returns `target`, or None if it cannot be resolved."""
        if self.explicit_target is not None:
            return self.explicit_target
        matches = self._find_registered_targets()
        return matches[0] if len(matches) == 1 else None

    def _find_registered_targets(self) -> list[Callable]:
        targets = {id(target): target for target in get_registered_targets().values()}.values()
        qualified_name = self.module, self.name
        return [target for target in targets if get_qualified_name(target) == qualified_name]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.target(*args, **self.arguments | kwargs)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ComponentSpec):
            return NotImplemented
        if (self.module, self.name, self.arguments) != (other.module, other.name, other.arguments):
            return False
        first, second = self.find_target(), other.find_target()
        # Each access creates a new bound method, whose == compares the instances by identity.
        return first is second or (inspect.ismethod(first) and first == second)

    def __hash__(self) -> int:
        return hash((self.module, self.name))

    def __str__(self) -> str:
        return f"{self.module}.{self.name}"

    def __repr__(self) -> str:
        return f"{self}({', '.join(f'{key}={value!r}' for key, value in self.arguments.items())})"

    @property
    def bound_arguments(self) -> dict[str, Any]:
        """The arguments that the user bound explicitly."""
        return {key: item for key, item in self.arguments.items() if key not in self.default_names}

    def with_defaults(self) -> ComponentSpec:
        """Returns a copy in which missing arguments have the defaults of `target`."""
        arguments = get_literal_defaults(self.target) | self.arguments
        return dataclasses.replace(self, arguments=arguments)


def wrap_callback(callback: Callable) -> ComponentSpec:
    """Returns a spec that calls `callback` directly, without copying its arguments."""
    return ComponentSpec(*get_qualified_name(callback), {}, callback)


def iterate_components(value: Any) -> Iterator[ComponentSpec]:
    """Yields the components in a setting's value, including those in their arguments."""
    if isinstance(value, ComponentSpec):
        yield value
        yield from iterate_components(value.arguments)
    elif isinstance(value, tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iterate_components(item)


def map_components(function: Callable[[ComponentSpec], ComponentSpec], value: Any) -> Any:
    """Returns `value` with `function` applied to each component in it, innermost first."""
    if isinstance(value, ComponentSpec):
        arguments = map_components(function, value.arguments)
        return function(dataclasses.replace(value, arguments=arguments))
    if isinstance(value, dict):
        return {key: map_components(function, item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map_components(function, item) for item in value)
    return value


def clear_targets(value: Any) -> Any:
    """Returns `value` as read back from run.json: each component is a name and arguments only."""
    return map_components(lambda spec: dataclasses.replace(spec, explicit_target=None), value)
