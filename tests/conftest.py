import gc
import os
import signal

import gin
import pytest

import uedcore  # noqa: F401  Sets environment variables before a test imports TensorFlow.

# Compilation is most of the tests' time, and their graphs are too small to need optimization.
os.environ["XLA_FLAGS"] += (
    " --xla_backend_optimization_level=0 --xla_cpu_parallel_codegen_split_count=1"
    " --xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters"
)
gc.set_threshold(200_000)  # As in training: tracing allocates millions of long-lived objects.
# A shell starts a background job with SIGINT ignored, and subprocesses would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _clear_gin_config():
    yield
    gin.clear_config()


@pytest.fixture(autouse=True, scope="session")
def _share_traces():
    """Runs with equal settings compile once. A test that starts a process compiles again."""
    from paired.core.compilation import TraceStore, use_trace_store

    with use_trace_store(TraceStore()):
        yield
