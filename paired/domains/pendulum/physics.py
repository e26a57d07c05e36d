"""A pendulum level: four physical parameters. A batch is float32 [B, 4], in field order."""

from typing import Any, NamedTuple

# Within these limits, no term of the dynamics overflows float32.
MIN_VALUE, MAX_VALUE = 1e-3, 1e3


class Physics(NamedTuple):
    """A number, a range or a tensor [B] for each parameter. The defaults are Gymnasium's."""

    mass: Any = 1.0  # kg
    length: Any = 1.0  # m
    gravity: Any = 10.0  # m/s^2
    max_torque: Any = 2.0  # N m

    @property
    def strength(self) -> Any:
        """The torque limit divided by gravity's maximum torque. Below 1, the rod must swing up."""
        return self.max_torque / (self.mass * self.gravity * self.length / 2)
