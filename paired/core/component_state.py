"""Tracks the `tf.Variable`s of custom score functions and level editors."""

import contextlib
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

import tensorflow as tf


class ComponentState:
    """Finds each component's variables by tracing it, regardless of where they are stored."""

    def __init__(self, is_eager: bool = False) -> None:
        self._is_eager = is_eager
        self.variables: dict[Hashable, list[tf.Variable]] = {}  # By component, in order of use.
        self._saved_values: dict[Any, tf.Tensor] = {}  # By `tf.Variable.ref()`.

    def track_variables(self, component: Hashable, function: Callable, *args: Any) -> None:
        """Records the variables that `function(*args)` uses, once. Call it before `function`."""
        if component in self.variables:
            return
        self.variables[component] = []
        try:
            traced = tf.function(function, autograph=False).get_concrete_function(*args)
            variables_by_handle = {id(variable.handle): variable for variable in traced.variables}
            handles = map(id, traced.captured_inputs)  # Unlike `variables`, in a stable order.
            self.variables[component] = [
                variables_by_handle[key] for key in handles if key in variables_by_handle
            ]
        except Exception as error:
            # Compiled, the real call reports the error. Under `debug`, it may succeed.
            if self._is_eager:
                print(
                    f"{component} cannot be traced ({type(error).__name__}), so it runs only with "
                    "debug, and checkpoints omit any tf.Variable that it uses.",
                    file=sys.stderr,
                )
        for variable in self.variables[component]:
            self._saved_values.setdefault(variable.ref(), tf.identity(variable))

    @contextlib.contextmanager
    def preserve_values(self) -> Iterator[None]:
        """Restores the variables on exit, including those that the block starts to track."""
        self._saved_values = {ref: tf.identity(ref.deref()) for ref in self._saved_values}
        try:
            yield
        finally:
            for ref, value in self._saved_values.items():
                ref.deref().assign(value)

    @contextlib.contextmanager
    def preserve_components(self, components: Iterable[Hashable]) -> Iterator[None]:
        """Restores, on exit, the variables that are already tracked for `components`."""
        variables = [v for component in components for v in self.variables.get(component, ())]
        values = list(map(tf.identity, variables))
        yield
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)
