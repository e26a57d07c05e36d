"""The sub-env of the vector env. It may run in a subprocess, and must not import TensorFlow."""

import contextlib
import os
import signal
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import utils

from uedcore.errors import DomainRuntimeError

RESULT_FIELDS = ("reward", "terminated", "truncated", "solved", "has_is_success")


class EnvWorker(gymnasium.Env):
    """One sub-env of a vector env, which steps a copy of the user's env for each of `rows`.

    A vector env passes the same reset options to all sub-envs, and autoresets without options. So
    a worker selects its levels from the batch, resets its envs itself, and never reports an episode
    end. Its observation is (observations before any reset, observations after it, step results).
    The step results are float32 [len(rows), len(RESULT_FIELDS)].
    """

    def __init__(
        self,
        rows: range,
        make_env: Callable[[], gymnasium.Env],
        observation_space: spaces.Space,
        action_space: spaces.Space,
        max_steps: int,
        trainer_pid: int,
    ) -> None:
        if os.getpid() != trainer_pid:  # On Ctrl-C, the trainer still finishes its iteration.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        self._make_env = lambda: gymnasium.wrappers.TimeLimit(make_env(), max_steps)
        self._rows, self._single_space = rows, observation_space
        self._envs: list[gymnasium.Env] = []
        self._levels: list[dict[str, Any]] = []
        batch_space = utils.batch_space(self._single_space, len(rows))
        result_space = spaces.Box(-np.inf, np.inf, (len(rows), len(RESULT_FIELDS)))
        self.observation_space = spaces.Tuple([batch_space, batch_space, result_space])
        self.action_space = utils.batch_space(action_space, len(rows))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        """Resets every env. `options` contains the "levels" and "seeds" of the full batch."""
        self._levels = [options["levels"][row] for row in self._rows]
        with translate_env_errors():
            # Created here because a vector env does not propagate exceptions from a constructor.
            self._envs = self._envs or [self._make_env() for _ in self._rows]
            initial = self._stack_observations(
                env.reset(seed=options["seeds"][row], options=dict(level))[0]
                for env, row, level in zip(self._envs, self._rows, self._levels, strict=True)
            )
        return (initial, initial, np.zeros((len(self._envs), len(RESULT_FIELDS)), np.float32)), {}

    def step(self, action: np.ndarray) -> tuple[Any, float, bool, bool, dict]:
        results = np.empty((len(self._envs), len(RESULT_FIELDS)), np.float32)
        observations = []
        with translate_env_errors():
            for row, (env, env_action) in enumerate(zip(self._envs, action, strict=True)):
                observation, reward, terminated, truncated, info = env.step(env_action)
                solved = (terminated or truncated) and bool(info.get("is_success"))
                reward = np.asarray(reward).item()  # Some envs return an array of size 1.
                truncated = truncated and not terminated
                results[row] = reward, terminated, truncated, solved, "is_success" in info
                observations.append(observation)
            # Copied before any reset, because an env may overwrite the arrays that it returned.
            before_reset = after_reset = self._stack_observations(observations)
            if ended_rows := np.flatnonzero(results[:, 1:3].any(axis=1)).tolist():
                for row in ended_rows:
                    observations[row] = self._envs[row].reset(options=dict(self._levels[row]))[0]
                after_reset = self._stack_observations(observations)
        return (before_reset, after_reset, results), 0.0, False, False, {}

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _stack_observations(self, observations: Any) -> Any:
        out: Any = utils.create_empty_array(self._single_space, len(self._envs))
        return utils.concatenate(self._single_space, list(observations), out)


@contextlib.contextmanager
def translate_env_errors() -> Iterator[None]:
    """Converts an exception to a picklable `DomainRuntimeError` with its file and line."""
    try:
        yield
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise DomainRuntimeError(
            f"The env failed with {type(error).__name__}: {error} "
            f"({frame.filename}, line {frame.lineno})."
        ) from error
