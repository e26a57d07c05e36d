"""Base classes of the Gymnasium envs."""

import abc
from typing import Any

import gymnasium
import numpy as np
import tensorflow as tf

from uedcore import validation
from uedcore.errors import UserError
from uedcore.rng import Key

ArrayDict = dict[str, np.ndarray]
StepResult = tuple[ArrayDict, float, bool, bool, dict[str, Any]]


class GymEnvMixin(abc.ABC):
    """Checks the order of calls, samples keys from `np_random`, and dispatches on `render_mode`."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array", "ansi"], "render_fps": 10}  # noqa: RUF012
    np_random: np.random.Generator

    def __init__(self, render_mode: str | None) -> None:
        if render_mode is not None:
            validation.validate_choice("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self._was_reset = False
        self._is_done = False

    def render(self) -> Any:
        """Returns an RGB array or the level's text, by `render_mode`; a tuple in a vector env."""
        if self.render_mode is None:
            return None
        if not self._was_reset:
            raise gymnasium.error.ResetNeeded("Call reset() before render().")
        return self._render_text() if self.render_mode == "ansi" else self._render_image()

    def _begin_reset(self, options: dict[str, Any] | None, *valid_names: str) -> None:
        """Validates the keys of `options`, and marks the episode as running."""
        for name in options or ():
            if name not in valid_names:
                raise UserError(
                    f"reset() has no option {name!r}. The valid options are {list(valid_names)}."
                )
        self._was_reset, self._is_done = True, False

    def _check_episode_running(self) -> None:
        if self._is_done or not self._was_reset:
            raise gymnasium.error.ResetNeeded("No episode is running. Call reset().")

    def _sample_keys(self, count: int = 1) -> Key:
        """Samples keys [count]."""
        return tf.constant(self.np_random.integers(2**63, size=count))

    @abc.abstractmethod
    def _render_text(self) -> Any: ...

    @abc.abstractmethod
    def _render_image(self) -> Any: ...


class MazeGymEnv(GymEnvMixin, gymnasium.Env):
    """A single env with a discrete action space."""

    def __init__(self, num_actions: int, render_mode: str | None) -> None:
        super().__init__(render_mode)
        self.action_space = gymnasium.spaces.Discrete(num_actions)
        self._num_actions = num_actions

    def _validate_action(self, action: Any) -> int:
        """Returns `action` as an int, if it is in the action space and an episode is running."""
        self._check_episode_running()
        value = np.asarray(action).tolist()  # Also converts NumPy and TensorFlow scalars.
        # `validate_integer` is too slow to call on every step.
        if type(value) is not int or not 0 <= value < self._num_actions:
            validation.validate_integer("action", value, 0, self._num_actions - 1)
        return value
