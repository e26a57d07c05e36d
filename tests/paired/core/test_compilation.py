"""A trace is reused exactly when its compilation key is equal."""

import contextvars
import functools

import pytest
import tensorflow as tf

from paired.core.compilation import CompilationCache, TraceStore, use_trace_store
from paired.core.device import DeviceConfig


class Accumulator:
    """Adds `scale * sum(values)` to a variable, and counts how often Python executes the method."""

    def __init__(self, scale=1.0, initial_total=0.0):
        self.scale = scale
        self.total = tf.Variable(initial_total)
        self.trace_count = 0

    def get_compilation_config(self):
        return {"scale": self.scale}  # Unhashable.

    def add_values(self, values, offset=0.0):
        self.trace_count += 1
        return self.total.assign_add(self.scale * tf.reduce_sum(values) + offset)

    def compile_method(self, cache, **options):
        return cache.compile_function(self.add_values, [self.total], **options)


@pytest.fixture(autouse=True)
def store():
    store = TraceStore()
    with use_trace_store(store):
        yield store


@pytest.mark.parametrize("jit_compile", [False, True])
def test_equal_configs_share_a_trace_but_not_variables(store, jit_compile):
    first, second = Accumulator(initial_total=10.0), Accumulator(initial_total=20.0)
    add_to_first = first.compile_method(CompilationCache(), jit_compile=jit_compile)
    add_to_second = second.compile_method(CompilationCache(), jit_compile=jit_compile)
    functions = add_to_first, add_to_second, add_to_first
    assert [float(function(tf.ones(2))) for function in functions] == [12, 22, 14]
    assert (float(first.total), float(second.total)) == (14, 22)
    assert (len(store), first.trace_count, second.trace_count) == (1, 1, 0)


@pytest.mark.parametrize(
    ("changes", "expected_total"),
    [
        ({"scale": 3.0}, 6),
        ({"device": DeviceConfig(num_threads=2)}, 2),
        ({"device": DeviceConfig(has_gpu=True)}, 2),
        ({"jit_compile": True}, 2),
        ({"shape": (3,)}, 3),
        ({"shape": (2, 1)}, 2),
        ({"offset": 5.0}, 7),
    ],
    ids=["config", "thread count", "gpu", "xla", "size", "rank", "python value"],
)
def test_different_key_traces_again(store, changes, expected_total):
    def call_new_accumulator(scale=1.0, device=None, jit_compile=False, shape=(2,), offset=0.0):
        cache = CompilationCache(device or DeviceConfig())
        function = Accumulator(scale).compile_method(cache, jit_compile=jit_compile)
        return float(function(tf.ones(shape), offset))

    assert (call_new_accumulator(), call_new_accumulator(), len(store)) == (2, 2, 1)
    assert (call_new_accumulator(**changes), len(store)) == (expected_total, 2)


def test_compiled_function_traces_once_per_shape_and_dtype(store):
    function = CompilationCache().compile_function(tf.reduce_sum, jit_compile=False)
    inputs = tf.ones(2), tf.ones(3), tf.ones(2, tf.int32), tf.zeros(2)
    assert [float(function(values)) for values in inputs] == [2, 3, 2, 0]
    assert len(store) == 3


def test_partial_arguments_are_included_in_the_key(store):
    def apply_affine(scale, value, *, offset):
        return scale * value + offset

    def call_partial(scale, offset):
        function = functools.partial(apply_affine, scale, offset=offset)
        return float(CompilationCache().compile_function(function, jit_compile=False)(tf.ones([])))

    results = [call_partial(2, 0), call_partial(2, 0), call_partial(3, 0), call_partial(2, 5)]
    assert (results, len(store)) == ([2, 2, 3, 7], 3)


def test_eager_device_does_not_trace(store):
    accumulator = Accumulator()
    function = accumulator.compile_method(CompilationCache(DeviceConfig(eager=True)))
    assert [float(function(tf.ones(2))) for _ in range(2)] == [2, 4]
    assert (len(store), accumulator.trace_count) == (0, 2)


def test_use_trace_store_injects_into_caches_created_in_the_block(store):
    inner_store = TraceStore()
    with use_trace_store(inner_store):
        cache = CompilationCache()
    Accumulator().compile_method(cache, jit_compile=False)(tf.ones(2))
    assert (len(inner_store), len(store)) == (1, 0)
    assert CompilationCache().store is store


def test_caches_have_separate_stores_by_default():
    first, second = (contextvars.Context().run(CompilationCache) for _ in range(2))
    assert first.store is not second.store
