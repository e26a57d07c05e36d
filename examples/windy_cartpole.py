"""A Gymnasium env as a domain: cart-pole, where a level sets the pole's length and the wind.

paired train --root_dir=runs/windy --gin_file=examples/windy_cartpole.gin
"""

from collections.abc import Callable
from typing import Any

import gin
import numpy as np
from gymnasium import spaces
from gymnasium.envs.classic_control import CartPoleEnv

import paired

EPISODE_STEPS = 100
LEVELS = spaces.Dict(length=spaces.Box(0.2, 1.5, ()), wind=spaces.Box(-3.0, 3.0, ()))
TUNE = {"calm": {"length": 0.5, "wind": 0.0}, "breeze": {"length": 1.0, "wind": 1.5}}
TEST = {"short": {"length": 0.15, "wind": 0.0}, "gale": {"length": 0.8, "wind": -3.5}}


class WindyCartPole(CartPoleEnv):
    """Gymnasium's cart-pole, with a wind that accelerates the cart."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        self.length, self.wind = float(options["length"]), float(options["wind"])
        self.polemass_length = self.masspole * self.length
        self.steps = 0
        return super().reset(seed=seed)

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.state = np.asarray(self.state) + np.array([0, self.wind * self.tau, 0, 0])
        observation, reward, terminated, _, _ = super().step(action)
        self.steps += 1
        return (
            observation,
            reward,
            terminated,
            self.steps == EPISODE_STEPS,
            {"is_success": not terminated},
        )


@gin.register
def windy_cartpole(env_name: str, vector_env: str | Callable = "sync") -> Any:
    suites = {"tune": TUNE, "test": TEST}
    return paired.gym_domain(WindyCartPole, LEVELS, suites, vector_env=vector_env)
