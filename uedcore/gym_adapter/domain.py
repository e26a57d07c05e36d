"""The domain of a Gymnasium env whose level is a dict of reset options."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np

from uedcore.domain import HeldOut
from uedcore.errors import UserError, unknown
from uedcore.gym_adapter import spaces
from uedcore.gym_adapter.game import GymGame, LevelToOptions
from uedcore.parameters import ParameterDomain


class GymDomain(ParameterDomain):
    """The domain that `uedcore.gym_adapter.gym_domain` returns."""

    game: GymGame

    def __init__(
        self,
        level_space: gymnasium.spaces.Dict,
        suites: Mapping[str, Mapping[str, Mapping[str, Any]]],
        create_game: Callable[[LevelToOptions], GymGame],
    ) -> None:
        if not (isinstance(level_space, gymnasium.spaces.Dict) and level_space):
            raise UserError(
                "level_space must be a gymnasium.spaces.Dict of the reset options, "
                f"not {level_space!r}."
            )
        self._level_space = level_space
        super().__init__(
            {
                name: spaces.convert_to_parameter(space, f"The level parameter {name}")
                for name, space in level_space.items()
            }
        )
        self.game = create_game(self._convert_to_options)
        self._suites = {"tune": [self.stress_test()]} | {
            suite: [self.held_out(name, level, f"{suite}/{name}") for name, level in levels.items()]
            for suite, levels in suites.items()
        }
        self.default_suite = next((name for name in suites if name != "tune"), "tune")

    def suite(self, name: str) -> list[HeldOut]:
        if name not in self._suites:
            raise unknown("suite", name, self._suites)
        return self._suites[name]

    def defines_success(self) -> bool:
        return self.game.has_reported_success

    def _convert_to_options(self, level: np.ndarray) -> dict[str, Any]:
        """Converts a level [K] to reset options, with the dtypes of the level space's samples."""
        values = self.values(level)
        return {
            name: values[name].astype(space.dtype)[()] for name, space in self._level_space.items()
        }
