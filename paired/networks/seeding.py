"""Seeds the global random generators for weight initialization, and restores them afterwards."""

import contextlib
import functools
import random
from collections.abc import Iterator
from unittest import mock

import numpy as np
from tensorflow.python.eager import context
from tensorflow.python.framework import random_seed
from tf_keras.src import backend


@contextlib.contextmanager
def seed_initializers(seed: int) -> Iterator[None]:
    """Equivalent to `keras.utils.set_random_seed(seed)`, but only for the duration of the block.

    A network's initializers may sample from Python, NumPy, TensorFlow or Keras. The last two have
    no public API that reads or restores their state.
    """
    seed %= 2**31
    python_state, numpy_state = random.getstate(), np.random.get_state(legacy=False)
    try:
        random.seed(seed)
        np.random.seed(seed)
        with (
            mock.patch.object(
                backend._SEED_GENERATOR, "generator", random.Random(seed), create=True
            ),
            mock.patch.multiple(
                context.context(), _seed=seed, _rng=random.Random(seed), create=True
            ),
            _isolate_stateful_kernels(),
        ):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@contextlib.contextmanager
def _isolate_stateful_kernels() -> Iterator[None]:
    """Clears the eager kernel cache around the block, but only if it runs a stateful random op.

    Such an op keeps its counter in its cached kernel, so it repeats only from an empty cache.
    Clearing also restarts the caller's ops that have a `seed` argument. Keras initializers are
    stateless, and do not need it.
    """
    get_seed = random_seed.get_seed
    with contextlib.ExitStack() as stack:

        @functools.cache
        def clear_cache_once() -> None:
            context.context().clear_kernel_cache()
            stack.callback(context.context().clear_kernel_cache)

        def get_seed_after_clearing(op_seed: int | None) -> tuple[int, int]:
            clear_cache_once()
            return get_seed(op_seed)

        stack.enter_context(mock.patch.object(random_seed, "get_seed", get_seed_after_clearing))
        yield
