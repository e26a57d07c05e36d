"""The pendulum's settings, which are validated before TensorFlow is imported."""

from __future__ import annotations  # So that `inspect.signature` needs no TensorFlow import.

from typing import TYPE_CHECKING

import gin

from paired.domains.pendulum.physics import MAX_VALUE, MIN_VALUE, Physics
from uedcore import validation
from uedcore.errors import UserError

if TYPE_CHECKING:
    from paired.domains.pendulum.domain import PendulumDomain

ENV_NAME = "Pendulum"
_MAX_STEPS = 100_000


@gin.register(module="paired")
def pendulum(
    env_name: str,
    *,
    mass: tuple[float, float] = (0.5, 1.5),
    length: tuple[float, float] = (0.5, 1.5),
    gravity: tuple[float, float] = (5.0, 15.0),
    max_torque: tuple[float, float] = (1.0, 3.0),
    max_steps: int = 200,
    hold_steps: int = 40,
) -> PendulumDomain:
    """Creates the pendulum domain.

    Args:
        env_name: Must be "Pendulum".
        mass: The training range (low, high) of the rod's mass, in kg.
        length: The training range of the rod's length, in m.
        gravity: The training range of the gravitational acceleration, in m/s^2.
        max_torque: The training range of the torque limit, in N m.
        max_steps: The episode length, in steps of 0.05 s.
        hold_steps: An episode is solved if the rod is upright for this many final steps.

    Raises:
        UserError: An argument is invalid.
    """
    if env_name != ENV_NAME:
        raise UserError(f"The pendulum has no env {env_name!r}. Set env_name to {ENV_NAME!r}.")
    ranges = Physics(mass, length, gravity, max_torque)
    for name, bounds in ranges._asdict().items():
        validation.validate_interval(f"pendulum.{name}", bounds, MIN_VALUE, MAX_VALUE)
    validation.validate_integer("pendulum.max_steps", max_steps, 1, _MAX_STEPS)
    validation.validate_integer("pendulum.hold_steps", hold_steps, 1, max_steps)
    # Imports TensorFlow, which is slow, so validation comes first.
    from paired.domains.pendulum.domain import PendulumDomain

    return PendulumDomain(ranges, max_steps, hold_steps)
