"""The maze domain: levels, dynamics, the adversary's builders and the held-out suites.

Importing this package does not load TensorFlow; accessing one of its classes does.
"""

import importlib
from typing import Any

import uedcore  # noqa: F401  Prepares the process for TensorFlow.
from multigrid.adapters.registration import register_envs
from multigrid.settings import maze

_LAZY_EXPORT_MODULES = {
    "Level": "level",
    "MazeDomain": "domain",
    "MazeGame": "game",
    "MazeTFEnvironment": "adapters.tf_env",
    "MultiGridEnv": "adapters.gym_env",
    "MultiGridVectorEnv": "adapters.gym_vector_env",
    "RandomWalker": "baselines",
    "WallFollower": "baselines",
}

__all__ = ["maze", *_LAZY_EXPORT_MODULES]

register_envs()


def __getattr__(name: str) -> Any:
    if name not in _LAZY_EXPORT_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LAZY_EXPORT_MODULES[name]}"), name)
