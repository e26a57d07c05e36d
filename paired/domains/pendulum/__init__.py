"""The pendulum domain: continuous-torque swing-up, with physics that the adversary selects.

Importing this package does not import TensorFlow; calling `pendulum` does.
"""

import uedcore  # noqa: F401  Configures the process for TensorFlow.
from paired.domains.pendulum.settings import pendulum

__all__ = ["pendulum"]
