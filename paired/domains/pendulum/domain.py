"""The pendulum's implementation of the domain protocol."""

import numpy as np
import tensorflow as tf

from paired.domains.pendulum import baselines, rendering, suites
from paired.domains.pendulum.game import PendulumGame
from paired.domains.pendulum.physics import MAX_VALUE, MIN_VALUE, Physics
from uedcore.domain import Baseline, HeldOut
from uedcore.nests import Nest
from uedcore.parameters import Parameter, ParameterBuilder, ParameterDomain

_METRIC_TITLES = {
    "strength": "Torque limit / gravitational torque",
    "mass": "Mass, kg",
    "length": "Length, m",
    "gravity": "Gravity, m/s²",
    "max_torque": "Torque limit, N m",
    "variety": "Normalized distance between levels",
}


class PhysicsBuilder(ParameterBuilder):
    """Selects all four parameters in one step."""

    def draw(self, state: Nest) -> np.ndarray:
        return rendering.render_pendulums(self.levels(state))


class PendulumDomain(ParameterDomain):
    """The domain that `pendulum` returns. Levels are float32 [B, 4], ordered as `Physics`."""

    default_suite = "grid"

    def __init__(self, ranges: Physics, max_steps: int, hold_steps: int) -> None:
        """Creates the domain. `ranges` contains (low, high) for each parameter."""
        super().__init__({name: Parameter(*bounds) for name, bounds in ranges._asdict().items()})
        self.game = PendulumGame(max_steps, hold_steps)
        self.builder = PhysicsBuilder(self.builder.low, self.builder.high)
        self.watched_metrics = tuple(_METRIC_TITLES)

    def suite(self, name: str) -> list[HeldOut]:
        """Returns the suite `name`, or a single-entry suite if `name` is a held-out level."""
        levels = suites.get_levels(name)
        return [self.held_out(level_name, level._asdict()) for level_name, level in levels.items()]

    def describe_violation(self, values: dict[str, np.ndarray]) -> str | None:
        for name, value in values.items():
            if not np.float32(MIN_VALUE) <= value <= MAX_VALUE:
                return f"{name} must be from {MIN_VALUE:g} to {MAX_VALUE:g}, not {value:g}."
        return None

    def defines_success(self) -> bool:
        return True

    def baselines(self) -> dict[str, Baseline]:
        return {"Random torque": baselines.RandomTorque(), "Energy pump": baselines.EnergyPump()}

    def metrics(self, levels: tf.Tensor, solved: tf.Tensor) -> dict[str, tf.Tensor]:
        # Rows are exchangeable, so adjacent pairs estimate the mean distance over all pairs.
        distances = tf.abs(levels - tf.roll(levels, 1, axis=0)) / (
            self.builder.high - self.builder.low
        )
        return super().metrics(levels, solved) | {
            "strength": Physics(*tf.unstack(levels, axis=-1)).strength,
            "variety": tf.reduce_mean(distances, axis=-1),
        }

    def metric_titles(self) -> dict[str, str]:
        return dict(_METRIC_TITLES)

    def draw(self, levels: tf.Tensor) -> np.ndarray:
        return rendering.render_pendulums(levels)
