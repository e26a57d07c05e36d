"""Validates combinations of settings, and detects settings that have no effect."""

from collections.abc import Collection

from paired.settings.agent_settings import AgentSettings, Role
from paired.settings.curriculum_specs import (
    UnusedSettingRule,
    get_curriculum_spec,
    get_method_name,
    list_roles,
)
from paired.settings.names import SETTING_TARGETS
from paired.settings.run_settings import Settings
from uedcore.errors import UserError
from uedcore.signatures import get_signature

_ENCODER_SETTINGS = {
    "conv_layers",
    "conv_filters",
    "conv_kernel",
    "embedding_size",
    "per_cell_logits",
    "encode_changes",
    "skip_repeats",
}
_NETWORK_SETTINGS = _ENCODER_SETTINGS | {
    "encoder",
    "core",
    "lstm_size",
    "share_torso",
    "activation",
    "actor_fc_layers",
    "value_fc_layers",
}
_UPDATE_SETTINGS = {
    "optimizer",
    "learning_rate",
    "lr_schedule",
    "num_epochs",
    "entropy_regularization",
    "prior_kl_weight",
}


def check_method(settings: Settings) -> None:
    """Raises `UserError` if the method, role and curriculum settings conflict."""
    if len(settings.modes) > 1:
        raise UserError(f"{' and '.join(settings.modes)} are different methods. Choose one.")
    if settings.domain_randomization and settings.percent_random_episodes:
        raise UserError(
            "percent_random_episodes conflicts with domain_randomization, "
            "where every level is random."
        )
    if settings.uses_only_level_files and (settings.modes or settings.percent_random_episodes):
        conflicting_name = settings.modes[0] if settings.modes else "percent_random_episodes"
        raise UserError(
            f"level_files supplies every level, so it conflicts with {conflicting_name}. "
            "To mix them, set level_files_share below 1."
        )
    if settings.requires_antagonist and Role.ANTAGONIST not in list_roles(settings):
        raise UserError(
            f"{settings.modes[0]} has no antagonist, so it conflicts with cloning_weight, "
            "separate_buffers and with_antagonist."
        )
    for role in list_roles(settings):
        agent_settings = settings.get_agent_settings(role)
        if agent_settings.novelty_bonus and not agent_settings.spatial_memory:
            raise UserError(f"novelty_bonus needs spatial_memory, which the {role.label} lacks.")
    solvers = settings.protagonist, settings.antagonist
    has_distillation = any(solver.cloning_weight for solver in solvers)
    if has_distillation and len({solver.spatial_memory for solver in solvers}) > 1:
        raise UserError("cloning_weight needs spatial_memory for both solvers, or for neither.")
    _check_regret_settings(settings)
    get_curriculum_spec(settings).validate_settings()
    inactive_role = Role.ADVERSARY if settings.percent_random_episodes == 1 else None
    if all(
        settings.get_agent_settings(role).frozen
        for role in list_roles(settings)
        if role is not inactive_role
    ):
        raise UserError("Every role that acts is frozen, so there is nothing to train.")


def _check_regret_settings(settings: Settings) -> None:
    if settings.combined_population and settings.protagonist.population_size < 2:
        raise UserError(
            "combined_population needs a protagonist_population_size of at least 2, "
            f"not {settings.protagonist.population_size}."
        )
    mode_defines_reward = settings.modes and not settings.domain_randomization
    if mode_defines_reward and settings.adversary_score != "regret":
        raise UserError(
            f"{settings.modes[0]} and adversary_score both define the adversary's reward. "
            "Choose one."
        )
    uses_optimal_return = (
        settings.optimistic_return == "optimal" and get_curriculum_spec(settings).rewards_regret
    )
    if uses_optimal_return and settings.protagonist.episode_length:
        raise UserError(
            "optimistic_return='optimal' assumes the domain's step limit, so it conflicts with "
            "episode_length. Lower the domain's limit, or set optimistic_return='learned'."
        )
    if "regret" in settings.logged_scores and _has_single_solver(settings):
        raise UserError(
            "logged_scores has regret, which needs a second solver. Set with_antagonist."
        )


def _has_single_solver(settings: Settings) -> bool:
    return Role.ANTAGONIST not in list_roles(settings) and not settings.combined_population


def check_callbacks(settings: Settings) -> None:
    """Raises `UserError` if a callback does not accept two positional arguments."""
    for name in ("eval_metrics_callback", "iteration_callback"):
        if callback := getattr(settings, name):
            try:
                get_signature(callback.target).bind(None, None, **callback.arguments)
            except TypeError:
                raise UserError(
                    f"{name}={callback} must take two arguments: the result and the iteration."
                ) from None


def check_batch_divisibility(
    role: Role, settings: AgentSettings, level_count: int, rollout_length: int
) -> None:
    """Checks that a role's rollout divides into chunks, and the chunks into minibatches.

    Args:
        role: The role that the error message names.
        settings: That role's settings.
        level_count: The number of levels per batch.
        rollout_length: The number of steps, or the adversary's moves, per level.

    Raises:
        UserError: `chunk_length` or `num_minibatches` leaves a remainder.
    """
    prefix = "adversary_" if role is Role.ADVERSARY else ""
    chunk_length = settings.chunk_length or rollout_length
    if rollout_length % chunk_length:
        divisor = _find_nearest_divisor(rollout_length, chunk_length)
        raise UserError(
            f"{prefix}chunk_length={chunk_length} must divide the {role.label}'s rollout of "
            f"{rollout_length} steps. The nearest divisor is {divisor}."
        )
    chunks_per_level = rollout_length // chunk_length
    chunk_count = level_count * chunks_per_level
    if chunk_count % settings.num_minibatches:
        divisor = _find_nearest_divisor(chunk_count, settings.num_minibatches)
        raise UserError(
            f"{prefix}num_minibatches={settings.num_minibatches} must divide the {role.label}'s "
            f"{chunk_count} chunks ({level_count} levels x {chunks_per_level}). "
            f"The nearest divisor is {divisor}."
        )


def check_host_side_game(settings: Settings) -> None:
    """Raises `UserError` for settings that a host-side game does not support."""
    if any(settings.get_agent_settings(role).episode_length for role in list_roles(settings)):
        raise UserError("A Gymnasium env controls its episodes: set max_steps, not episode_length.")


def find_unused_settings(
    settings: Settings, override_names: Collection[str]
) -> dict[str, list[str]]:
    """Returns the canonical `override_names` that have no effect on the run, by reason."""
    names_by_reason: dict[str, list[str]] = {}
    for name in override_names:
        field, roles, prefixed = SETTING_TARGETS[name]
        reasons = [
            "every role has a prefixed override"
            if not prefixed and f"{role.label}_{name}" in override_names
            else _explain_unused_role_setting(settings, role, field.name)
            for role in roles
        ]
        reasons = reasons or [_explain_unused_run_setting(settings, name)]
        if all(reasons):
            names_by_reason.setdefault(reasons[0], []).append(name)
    return names_by_reason


def _explain_unused_role_setting(settings: Settings, role: Role, name: str) -> str:
    agent_settings = settings.get_agent_settings(role)
    if role not in list_roles(settings):
        return f"{get_method_name(settings)} has no {role.label}"
    if getattr(agent_settings, name) == getattr(Settings().get_agent_settings(role), name):
        return ""  # An operative config lists every default.
    if agent_settings.network and name in _NETWORK_SETTINGS:
        return f"the {role.label}'s network is {agent_settings.network}, which may not read them"
    if agent_settings.encoder and name in _ENCODER_SETTINGS:
        return f"the {role.label}'s encoder is {agent_settings.encoder}"
    if agent_settings.core == "none" and name == "lstm_size":
        return f"the {role.label}'s core is 'none'"
    if agent_settings.frozen and name in _UPDATE_SETTINGS:
        return f"the {role.label} is frozen"
    if name == "cloning_interval" and not agent_settings.cloning_weight:
        return "cloning_weight is 0"
    return ""


def _explain_unused_run_setting(settings: Settings, name: str) -> str:
    if getattr(settings, name) == SETTING_TARGETS[name].field.default:
        return ""
    rules = [
        UnusedSettingRule(
            _has_single_solver(settings),
            ["non_negative_regret", "agents_learn_with_regret"],
            "a single agent has no regret",
        ),
        UnusedSettingRule(
            settings.flexible_protagonist,
            ["non_negative_regret"],
            "flexible regret is never negative",
        ),
        UnusedSettingRule(
            not settings.agents_learn_with_regret,
            ["regret_penalty"],
            "agents_learn_with_regret is off",
        ),
        *get_curriculum_spec(settings).list_unused_rules(),
    ]
    return next((rule.reason for rule in rules if rule.applies and name in rule.names), "")


def _find_nearest_divisor(number: int, target: int) -> int:
    divisors = (d for d in range(1, min(number, 2 * target, 10**6) + 1) if number % d == 0)
    return min(divisors, key=lambda divisor: abs(divisor - target))
