"""A game that steps a Gymnasium vector env on the host."""

import contextlib
import functools
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import tensorflow as tf
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv

from uedcore import validation
from uedcore.cpus import find_largest_divisor
from uedcore.domain import Game, Step
from uedcore.errors import DomainRuntimeError
from uedcore.gym_adapter import spaces
from uedcore.gym_adapter.env_worker import RESULT_FIELDS, EnvWorker, translate_env_errors
from uedcore.nests import Nest
from uedcore.rng import Key

LevelToOptions = Callable[[np.ndarray], dict[str, Any]]  # From a level [K] to its reset options.

_VECTOR_ENVS: dict[str, Callable[..., VectorEnv]] = {
    "sync": SyncVectorEnv,
    # A fork would inherit TensorFlow's threads, and the lock on the run directory.
    "async": functools.partial(AsyncVectorEnv, context="spawn"),
}


class GymState(NamedTuple):
    """The envs' state as the graph represents it. Both fields are observations [B, ...]."""

    before_reset: Nest
    after_reset: Nest  # The next episode's first observation, in rows whose episode ended.


class GymGame(Game):
    """Keeps one vector env per batch size. `start` seeds it, so rollouts are independent."""

    hosted = True

    def __init__(
        self,
        make_env: Callable[[], gymnasium.Env],
        to_options: LevelToOptions,
        vector_env: str | Callable[..., VectorEnv],
        num_workers: int,
        max_steps: int,
    ) -> None:
        if isinstance(vector_env, str):
            validation.validate_choice("vector_env", vector_env, _VECTOR_ENVS)
        validation.validate_integer("num_workers", num_workers, 1)
        validation.validate_integer("max_steps", max_steps, 1)
        with translate_env_errors():
            example_env = make_env()
        with contextlib.closing(example_env):
            self.observation_spec = spaces.create_observation_spec(example_env.observation_space)
            self.action_spec = spaces.create_action_spec(example_env.action_space)
        self._create_vector_env = (
            _VECTOR_ENVS[vector_env] if isinstance(vector_env, str) else vector_env
        )
        self._create_worker = functools.partial(
            EnvWorker,
            make_env=make_env,
            observation_space=example_env.observation_space,
            action_space=example_env.action_space,
            max_steps=max_steps,
            trainer_pid=os.getpid(),
        )
        self._to_options, self._num_workers = to_options, num_workers
        self._envs: dict[int, VectorEnv] = {}
        self._lock = threading.Lock()
        self._failure: DomainRuntimeError | None = None
        self.has_reported_success = False  # Whether any step's info had the key "is_success".
        weakref.finalize(self, _close_envs, self._envs)

    def start(self, levels: tf.Tensor, keys: Key) -> GymState:
        return self._call_on_host(self._reset_envs, levels, keys)[0]

    def observe(self, levels: tf.Tensor, state: GymState) -> Nest:
        return state.before_reset

    def step(self, levels: tf.Tensor, state: GymState, action: tf.Tensor, keys: Key) -> Step:
        state, results = self._call_on_host(self._step_envs, action)
        reward, *flags, _ = tf.unstack(results, axis=1)
        return Step(state, reward, *(flag > 0 for flag in flags))

    def restart(self, levels: tf.Tensor, state: GymState, keys: Key) -> GymState:
        return state._replace(before_reset=state.after_reset)

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except tf.errors.OpError:  # TensorFlow wraps the Python exception in this.
                failure, self._failure = self._failure, None
                if failure is None:
                    raise
                raise failure from failure.__cause__

    def _reset_envs(self, levels: np.ndarray, keys: np.ndarray) -> Any:
        batch_size = len(levels)
        if batch_size not in self._envs:
            shard_size = batch_size // find_largest_divisor(batch_size, self._num_workers)
            shards = [
                range(start, start + shard_size) for start in range(0, batch_size, shard_size)
            ]
            self._envs[batch_size] = self._create_vector_env(
                [functools.partial(self._create_worker, rows) for rows in shards]
            )
        options = {"levels": list(map(self._to_options, levels)), "seeds": (keys % 2**32).tolist()}
        return self._envs[batch_size].reset(options=options)[0]

    def _step_envs(self, action: np.ndarray) -> Any:
        envs = self._envs[len(action)]
        action = action.astype(envs.single_action_space.dtype)
        observation = envs.step(action.reshape(envs.num_envs, -1, *action.shape[1:]))[0]
        results = observation[-1]
        self.has_reported_success |= bool(results[..., RESULT_FIELDS.index("has_is_success")].any())
        return observation

    def _call_on_host(
        self, function: Callable, *arguments: tf.Tensor
    ) -> tuple[GymState, tf.Tensor]:
        """Calls `function` on the host, and returns the workers' observations as one batch."""
        structure = GymState(*[self.observation_spec] * 2), tf.TensorSpec([len(RESULT_FIELDS)])
        specs = tf.nest.flatten(structure)
        shapes = [(arguments[0].shape[0], *spec.shape) for spec in specs]

        def call_function(*arrays: np.ndarray) -> list[np.ndarray]:
            try:
                outputs = zip(tf.nest.flatten(function(*arrays)), specs, shapes, strict=True)
                return [
                    array.astype(spec.dtype.as_numpy_dtype).reshape(shape)
                    for array, spec, shape in outputs
                ]
            except Exception as error:
                self._failure = _translate_error(error)
                _close_envs(self._envs, terminate=True)
                raise

        leaves = tf.numpy_function(call_function, arguments, [spec.dtype for spec in specs])
        shaped_leaves = list(map(tf.ensure_shape, leaves, shapes, strict=True))
        return tf.nest.pack_sequence_as(structure, shaped_leaves)


def _translate_error(error: Exception) -> DomainRuntimeError:
    if isinstance(error, DomainRuntimeError):
        return error
    if isinstance(error, EOFError | ConnectionError):
        translated = DomainRuntimeError("A worker process of the env exited unexpectedly.")
    else:
        translated = DomainRuntimeError(
            f"The vector env failed with {type(error).__name__}: {error}."
        )
    translated.__cause__ = error
    return translated


def _close_envs(envs: dict[int, VectorEnv], terminate: bool = False) -> None:
    while envs:
        _, env = envs.popitem()
        if terminate and isinstance(env, AsyncVectorEnv):  # `close` would block on lost replies.
            for process in env.processes:
                process.terminate()
            env.closed = True
        with contextlib.suppress(Exception):  # The first failure takes precedence.
            env.close()
