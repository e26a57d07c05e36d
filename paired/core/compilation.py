"""Traces and compiles each function once, for all the objects that can share it."""

import contextlib
import contextvars
import copy
import dataclasses
import functools
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import tensorflow as tf

from paired.core.device import DeviceConfig


@dataclasses.dataclass(frozen=True)
class CompilationKey:
    """Everything that determines a traced graph, other than the variables that it uses."""

    function: Callable  # Unbound, for a method.
    # What the function reads besides its inputs. Compared with ==, as it need not be hashable.
    config: tuple[Any, ...] = dataclasses.field(hash=False)
    device: DeviceConfig
    jit_compile: bool
    input_signature: tuple[Hashable, ...] = ()


class TraceStore:
    """Traced graphs by key. Thread-safe: different keys are traced concurrently."""

    def __init__(self) -> None:
        self._values: dict[CompilationKey, Any] = {}
        self._locks: dict[CompilationKey, threading.Lock] = {}
        self._registry_lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._values)

    def get_or_create[T](self, key: CompilationKey, create: Callable[[], T]) -> T:
        with self._registry_lock:
            lock = self._locks.setdefault(key, threading.Lock())
        with lock:
            if key not in self._values:
                self._values[key] = create()
            return self._values[key]


_default_store = contextvars.ContextVar[TraceStore | None]("default_store", default=None)


@contextlib.contextmanager
def use_trace_store(store: TraceStore) -> Iterator[None]:
    """Injects `store` into every cache that the block creates, so that runs share their traces."""
    with _default_store.set(store):
        yield


class CompilationCache:
    """Compiles the entry points of one launch.

    Two objects share a method's trace if their `get_compilation_config()` results are equal. An
    object without that method shares only with objects that equal it.
    """

    def __init__(self, device: DeviceConfig = DeviceConfig()) -> None:  # noqa: B008  Immutable.
        self.device = device
        store = _default_store.get()
        self.store = TraceStore() if store is None else store

    def compile_function[T](
        self,
        function: Callable[..., T],
        variables: Sequence[tf.Variable] = (),
        *,
        jit_compile: bool = True,
    ) -> Callable[..., T]:
        """Returns `function`, traced once for each set of input shapes and Python values.

        Args:
            function: A function, a bound method, or a `functools.partial` of either.
            variables: The variables of the method's object. A shared trace is rebound to them.
            jit_compile: If false, only the calls marked with `compile_with_xla` use XLA.

        Returns:
            A callable that takes positional arguments only; `function` itself in eager mode.
        """
        if self.device.eager:
            return function
        base_key = self.make_key(function, jit_compile)
        bound_functions: dict[Hashable, Callable[..., T]] = {}

        def trace_function(args: tuple[Any, ...]) -> tuple[Any, Sequence[tf.Variable]]:
            traceable = tf.function(function, jit_compile=jit_compile, autograph=False)
            return traceable.get_concrete_function(*args), variables

        def call_compiled(*args: Any) -> T:
            signature = tuple(map(_get_leaf_signature, tf.nest.flatten(args)))
            if signature not in bound_functions:
                key = dataclasses.replace(base_key, input_signature=signature)
                trace = self.store.get_or_create(key, functools.partial(trace_function, args))
                bound_functions[signature] = _rebind_variables(*trace, variables)
            return bound_functions[signature](*args)

        return call_compiled

    def make_key(self, function: Callable, jit_compile: bool = False) -> CompilationKey:
        """Derives a key from `function`, the object that it is bound to, and partial arguments."""
        config: tuple[Any, ...] = ()
        if isinstance(function, functools.partial):
            config, function = (*map(get_config, function.args), function.keywords), function.func
        if hasattr(function, "__func__"):
            method: Any = function
            config, function = (get_config(method.__self__), *config), method.__func__
        return CompilationKey(function, config, self.device, jit_compile)


def get_config(owner: Any) -> tuple[Any, ...]:
    """Returns the value by which `owner` is compared in a `CompilationKey`."""
    has_config = hasattr(owner, "get_compilation_config")
    return type(owner), owner.get_compilation_config() if has_config else owner


def compile_with_xla[T](function: Callable[..., T]) -> Callable[..., T]:
    """Marks a call in the graph that is being traced for XLA. Eager code stays eager."""
    if tf.executing_eagerly():
        return function
    return tf.function(function, jit_compile=True, autograph=False)


def _get_leaf_signature(leaf: Any) -> Hashable:
    return (*leaf.shape, leaf.dtype) if isinstance(leaf, tf.Tensor) else leaf


def _rebind_variables(
    concrete_function: Any, old: Sequence[tf.Variable], new: Sequence[tf.Variable]
) -> Any:
    """Copies `concrete_function`, replacing its captures of the `old` variables with the `new`."""
    handles = {id(source.handle): target.handle for source, target in zip(old, new, strict=True)}
    captures = [handles.get(id(tensor), tensor) for tensor in concrete_function.captured_inputs]
    rebound = copy.copy(concrete_function)
    rebound.set_external_captures(captures)
    return rebound
