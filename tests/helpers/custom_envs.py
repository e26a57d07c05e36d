"""Gymnasium envs for tests. Worker processes import this, so it must not import TensorFlow."""

import os
from pathlib import Path

import gin
import gymnasium
import numpy as np
from gymnasium import spaces

import paired

LEVEL_SPACE = spaces.Dict(length=spaces.Discrete(4, start=2), reward=spaces.Box(0.0, 1.0, (2,)))


class Corridor(gymnasium.Env):
    """Action 1 advances by one cell. Reaching the end is rewarded with the sum of `reward`.

    If `failure_file` exists, `step` exits the process or raises, depending on its contents.
    """

    observation_space = spaces.Dict(
        position=spaces.Discrete(7), noise=spaces.Box(0, 1, (1,), np.float64)
    )
    action_space = spaces.Discrete(2)

    def __init__(self, failure_file=None):
        self._failure_file = failure_file and Path(failure_file)
        self._noise = np.zeros(1)  # Overwritten on every step, as in some envs.

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        assert options in LEVEL_SPACE
        self._position, self._level = 0, options
        return self._get_observation(), {}

    def step(self, action):
        assert action in self.action_space
        if self._failure_file and self._failure_file.exists():
            if self._failure_file.read_text() == "exit":
                os._exit(1)
            raise KeyError("injected failure")
        self._position += action
        terminated = self._position == self._level["length"]
        return (
            self._get_observation(),
            terminated * self._level["reward"].sum(),
            terminated,
            False,
            {"is_success": terminated},
        )

    def _get_observation(self):
        self._noise[:] = self.np_random.random()
        return {"position": self._position, "noise": self._noise}


class CountingVectorEnv(gymnasium.vector.SyncVectorEnv):
    step_count = 0

    def step(self, actions):
        CountingVectorEnv.step_count += 1
        return super().step(actions)


@gin.register
def create_corridor_domain(env_name, vector_env="sync", num_workers=2, failure_file=None):
    return paired.gym_domain(
        lambda: Corridor(failure_file),
        LEVEL_SPACE,
        {"test": {"long": {"length": 5, "reward": [0.5, 0.5]}}},
        vector_env=vector_env,
        num_workers=num_workers,
        max_steps=6,
    )
