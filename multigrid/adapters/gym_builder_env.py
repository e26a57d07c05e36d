"""The adversary's task as a Gymnasium env, with social_rl's rules."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from gymnasium import spaces

from multigrid.adapters.gym_base import ArrayDict, MazeGymEnv, StepResult
from multigrid.builders.base import BuilderState, MazeBuilder
from multigrid.game import Observation
from multigrid.level import Level
from multigrid.settings import get_adversarial_env, maze
from uedcore import nests
from uedcore.rng import Key


class BuilderEnv(MazeGymEnv):
    """Builds a level of an adversarial env, with one placement per step and no action mask.

    The reward is always 0: the caller computes the adversary's reward. On the last step,
    `info["level"]` is the level's text.

    Args:
        name: The name of an adversarial env, such as "Adversarial".
        render_mode: "rgb_array" or "ansi".
    """

    _state: BuilderState

    def __init__(self, name: str, render_mode: str | None = None) -> None:
        self._name = name
        super().__init__(int(self._builder.action_spec.maximum) + 1, render_mode)
        interior_bounds = (1, self._builder.interior_size)
        bounds = {
            "image": (0, 255),
            "time_step": (0, self._builder.num_moves),
            "random_z": (0, 1),
            "x": interior_bounds,
            "y": interior_bounds,
        }
        self._subspaces = {
            key: spaces.Box(
                *bounds[key], tuple(spec.shape), np.float32 if spec.dtype.is_floating else np.uint8
            )
            for key, spec in self._builder.observation_spec.items()
        }
        self.observation_space = spaces.Dict(dict(self._subspaces))

    @property
    def _builder(self) -> MazeBuilder:
        """Not an instance attribute, so that copies of this env reuse one compiled step."""
        return _get_social_rl_builder(self._name)

    @property
    def level(self) -> Level:
        """The level under construction. It is complete when the episode has ended."""
        return nests.take(self._builder.levels(self._state), 0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ArrayDict, dict[str, Any]]:
        self._begin_reset(options)
        super().reset(seed=seed)
        self._state = self._builder.start(self._sample_keys())
        return self._convert_observation(self._builder.observe(self._state)), {}

    def step(self, action: Any) -> StepResult:
        actions = tf.constant([self._validate_action(action)])
        apply_move = _compile_move(self._builder)
        self._state, observation = apply_move(self._state, actions, self._sample_keys())
        self._is_done = self._state.move_count.numpy().item() == self._builder.num_moves
        info = {"level": self._render_text()} if self._is_done else {}
        return self._convert_observation(observation), 0.0, self._is_done, False, info

    def _convert_observation(self, observation: Observation) -> ArrayDict:
        return {
            key: observation[key].numpy()[0].astype(space.dtype)
            for key, space in self._subspaces.items()
        }

    def _render_text(self) -> str:
        return self.level.to_text()

    def _render_image(self) -> np.ndarray:
        return self._builder.draw(self._state)[0]


@functools.cache
def _get_social_rl_builder(name: str) -> MazeBuilder:
    order = None if get_adversarial_env(name).key_door else "original"  # social_rl has no keys.
    return maze(name, order=order, walls_per_move=1, mask_moves=False, encoding="codes").builder


@functools.cache
def _compile_move(builder: MazeBuilder) -> Callable[..., tuple[BuilderState, Observation]]:
    def apply_move(
        state: BuilderState, action: tf.Tensor, keys: Key
    ) -> tuple[BuilderState, Observation]:
        state = builder.step(state, action, keys)
        return state, builder.observe(state)

    return tf.function(apply_move, jit_compile=True, autograph=False)
