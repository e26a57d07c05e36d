"""Registration of the Gymnasium ids. The entry points are strings, so TensorFlow is not loaded."""

import gymnasium

from multigrid.settings import ADVERSARIAL_ENVS
from multigrid.suites.catalog import HELD_OUT_ENVS, format_env_id


def register_envs() -> None:
    """Registers a solver env for every name, and a builder env for every adversarial name."""
    for name in (*HELD_OUT_ENVS, *ADVERSARIAL_ENVS):
        gymnasium.register(
            format_env_id(name),
            entry_point="multigrid.adapters.gym_env:NamedEnv",
            vector_entry_point="multigrid.adapters.gym_vector_env:NamedVectorEnv",
            kwargs={"name": name},
        )
    for name in ADVERSARIAL_ENVS:
        entry_point = "multigrid.adapters.gym_builder_env:BuilderEnv"
        gymnasium.register(format_env_id(f"{name}Builder"), entry_point, kwargs={"name": name})
