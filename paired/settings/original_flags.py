"""The flag and gin names of google-research's `social_rl`, mapped to settings."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

from paired.settings.agent_settings import SOLVER_ONLY, AgentSettings
from paired.settings.fields import define_setting, get_setting_fields


class Alias(NamedTuple):
    """Another name for the setting `name`. With `convert_boolean`, the alias is a boolean flag."""

    name: str
    convert_boolean: Callable[[bool], Any] | None = None


@dataclasses.dataclass
class _BooleanFlag:
    enabled: bool = define_setting(False, "")


BOOLEAN_ALIAS_FIELD = get_setting_fields(_BooleanFlag)["enabled"]

ALIASES = {
    "direction_fc": Alias("embedding_size"),
    "adv_timestep_fc": Alias("adversary_embedding_size"),
    "block_budget_weight": Alias("path_length_weight"),
    "adversary_env_rnn": Alias("adversary_core", lambda enabled: "lstm" if enabled else "none"),
    "no_adversary_rnn": Alias("adversary_core", lambda enabled: "none" if enabled else "lstm"),
    "agent_regret_off": Alias("agents_learn_with_regret", lambda enabled: not enabled),
    "use_tf_functions": Alias("debug", lambda enabled: not enabled),
    **{
        f"adv_{name}": Alias(f"adversary_{name}")
        for name in get_setting_fields(AgentSettings)
        if name not in SOLVER_ONLY
    },
}

# Flags with no equivalent, each with the reason and the alternative.
REJECTED_FLAGS = {
    "collect_episodes_per_iteration": (
        "an iteration runs rollout_length steps on each of num_parallel_envs levels, so set those"
    ),
    "replay_buffer_capacity": "the buffer stores exactly one rollout, so set rollout_length",
}

# Gin configurables whose arguments are now bound as `train_eval.<name>`.
REJECTED_CONFIGURABLES = frozenset({"PPOAgent", "PPOClipAgent"})


def resolve_alias(name: str) -> Alias:
    """Returns the alias `name`, or the identity alias for any other name."""
    return ALIASES.get(name, Alias(name))


def is_unset_value(name: str, value: Any) -> bool:
    """Returns whether `value` is the original's sentinel for an unset flag `name`."""
    return name == "random_seed" and value is None
