"""Adapts a Gymnasium env to the domain protocol. Importing this does not import TensorFlow."""

from __future__ import annotations  # So that `inspect.signature` needs no TensorFlow import.

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import gymnasium

from uedcore.cpus import count_available_cores

if TYPE_CHECKING:
    from uedcore.domain import Domain


def gym_domain(
    make_env: Callable[[], gymnasium.Env],
    level_space: gymnasium.spaces.Dict,
    suites: Mapping[str, Mapping[str, Mapping[str, Any]]] | None = None,
    *,
    vector_env: str | Callable[..., gymnasium.vector.VectorEnv] = "sync",
    num_workers: int = count_available_cores(),
    max_steps: int = 1000,
) -> Domain:
    """Creates the domain of an env that receives its level as `reset(options=level)`.

    Args:
        make_env: Creates one env. An episode is solved if it ends with `info["is_success"]`.
        level_space: The level's parameters, with their training ranges.
        suites: Held-out levels by suite and name. The default "tune" suite is random levels.
        vector_env: "sync", "async", or a callable from a list of env factories to a vector env.
        num_workers: The maximum number of sub-envs. Each steps an equal fraction of the batch.
        max_steps: The number of steps after which an episode is truncated.

    Raises:
        UserError: An argument is invalid, or one of the env's spaces is not supported.
    """
    from uedcore.gym_adapter.domain import GymDomain
    from uedcore.gym_adapter.game import GymGame

    return GymDomain(
        level_space,
        suites or {},
        lambda to_options: GymGame(make_env, to_options, vector_env, num_workers, max_steps),
    )
