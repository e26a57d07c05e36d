"""The roles and settings that each curriculum requires. Does not import TensorFlow."""

import dataclasses
import math
from collections.abc import Iterator
from typing import NamedTuple

from paired.settings.agent_settings import Role
from paired.settings.run_settings import MODES, Settings
from uedcore.errors import UserError

_PRIORITY_SETTINGS = ["buffer_temperature", "buffer_staleness", "buffer_min_fill"]
_OPTIMISM_SETTINGS = ["optimistic_return", "optimism"]
_SFL_SETTINGS = ["scout_levels", "scout_length"]
_PLR_SETTINGS = ("num_edits", "parallel_replay", "separate_buffers", "train_on_new_levels")


class UnusedSettingRule(NamedTuple):
    """If `applies`, the settings in `names` have no effect, for `reason`."""

    applies: bool
    names: list[str]
    reason: str


@dataclasses.dataclass(frozen=True)
class CurriculumSpec:
    """A generator with no level buffer: an adversary, random levels, level files or a mixture."""

    settings: Settings

    @property
    def method_name(self) -> str:
        """The name in the start line, tables and reports."""
        if self.settings.modes:
            return MODES[self.settings.modes[0]]
        return "Level files" if self.settings.uses_only_level_files else "PAIRED"

    @property
    def required_roles(self) -> list[Role]:
        settings, roles = self.settings, [Role.PROTAGONIST]
        allows_antagonist = not (settings.unconstrained_adversary or settings.combined_population)
        if allows_antagonist and (self._uses_regret() or settings.requires_antagonist):
            roles.append(Role.ANTAGONIST)
        return roles + [Role.ADVERSARY] * self._has_adversary()

    @property
    def buffer_roles(self) -> list[Role]:
        """The roles that have a level buffer."""
        return []

    @property
    def rewards_regret(self) -> bool:
        """Whether an adversary's reward is the regret between solvers."""
        settings = self.settings
        is_regret = settings.adversary_score == "regret" and not settings.unconstrained_adversary
        return self._has_adversary() and is_regret

    @property
    def has_exact_step_count(self) -> bool:
        return not (self.settings.combined_population and self.settings.percent_random_episodes)

    def estimate_steps_per_level(self) -> float:
        """Returns the mean environment steps per iteration and level, after replay has started."""
        settings = self.settings
        solver_roles = [role for role in self.required_roles if role is not Role.ADVERSARY]
        steps: float = sum(
            settings.get_agent_settings(role).rollout_length for role in solver_roles
        )
        if settings.combined_population:
            other_count = settings.protagonist.population_size - 1
            steps *= 1 + other_count * (1 - settings.percent_random_episodes)
        return steps

    def validate_settings(self) -> None:
        """Raises `UserError` if the settings conflict with this curriculum."""
        for name in (*_PLR_SETTINGS, "scout_interval"):
            if getattr(self.settings, name):
                raise UserError(f"{name} needs a level buffer, but buffer_size is 0.")

    def list_unused_rules(self) -> Iterator[UnusedSettingRule]:
        """Yields the rules in order of precedence."""
        settings = self.settings
        yield UnusedSettingRule(
            not self._has_adversary(),
            ["path_length_weight", "adversary_score", "random_level_fraction", *_OPTIMISM_SETTINGS],
            "there is no adversary",
        )
        yield UnusedSettingRule(
            not settings.random_level_count,
            ["random_level_fraction"],
            f"that fraction of num_parallel_envs={settings.num_parallel_envs} rounds down to 0",
        )
        yield UnusedSettingRule(
            not self.rewards_regret, _OPTIMISM_SETTINGS, "the adversary's reward is not regret"
        )
        yield UnusedSettingRule(
            settings.optimistic_return == "none", ["optimism"], "optimistic_return is 'none'"
        )
        yield UnusedSettingRule(
            settings.level_files is None, ["level_files_share"], "level_files is not set"
        )
        yield UnusedSettingRule(
            not self.buffer_roles,
            [*_PRIORITY_SETTINGS, "buffer_score", "replay_probability"],
            "buffer_size is 0",
        )
        yield UnusedSettingRule(
            not settings.num_edits, ["level_editor", "parent_rule"], "num_edits is 0"
        )
        yield UnusedSettingRule(
            settings.parent_rule == "batch", ["children_per_parent"], "parent_rule is 'batch'"
        )
        yield UnusedSettingRule(not settings.scout_interval, _SFL_SETTINGS, "scout_interval is 0")

    def _has_adversary(self) -> bool:
        return not (self.settings.domain_randomization or self.settings.uses_only_level_files)

    def _uses_regret(self) -> bool:
        return self._has_adversary() and self.settings.adversary_score == "regret"


class BufferedSpec(CurriculumSpec):
    """A generator whose levels are scored and inserted into a level buffer."""

    @property
    def buffer_roles(self) -> list[Role]:
        return [Role.PROTAGONIST] + [Role.ANTAGONIST] * self.settings.separate_buffers

    @property
    def has_exact_step_count(self) -> bool:
        return False

    def validate_settings(self) -> None:
        if self.settings.buffer_size < (minimum := 2 * self.settings.num_parallel_envs):
            raise UserError(
                f"buffer_size must be at least twice num_parallel_envs: {minimum}, "
                f"not {self.settings.buffer_size}."
            )

    def _uses_regret(self) -> bool:
        return super()._uses_regret() or self.settings.buffer_score == "regret"


class PLRSpec(BufferedSpec):
    """The spec of `PLRCurriculum`."""

    @property
    def method_name(self) -> str:
        settings = self.settings
        if settings.separate_buffers:
            return "REPAIRED"
        name = "PLR" if settings.train_on_new_levels else "Robust PLR"
        name = "ACCEL" if settings.num_edits else name
        return name if settings.domain_randomization else f"{super().method_name} + {name}"

    def estimate_steps_per_level(self) -> float:
        settings, has_mutation = self.settings, bool(self.settings.num_edits)
        if settings.parallel_replay:
            return super().estimate_steps_per_level() * (2 + has_mutation)
        return super().estimate_steps_per_level() * (1 + has_mutation * settings.replay_probability)

    def validate_settings(self) -> None:
        super().validate_settings()
        settings = self.settings
        if settings.parallel_replay and settings.train_on_new_levels:
            raise UserError(
                "parallel_replay trains on replayed levels only. Disable train_on_new_levels."
            )
        if settings.parallel_replay and settings.parent_rule != "batch":
            raise UserError(
                "parallel_replay mutates levels before scoring them, so parent_rule "
                f"must be 'batch', not {settings.parent_rule!r}."
            )
        if settings.separate_buffers and settings.buffer_score == "regret":
            raise UserError(
                "With separate_buffers, a replayed level has one solver's rollout only, so "
                "buffer_score cannot be 'regret'."
            )

    def list_unused_rules(self) -> Iterator[UnusedSettingRule]:
        settings = self.settings
        yield UnusedSettingRule(
            settings.separate_buffers and not settings.train_on_new_levels,
            ["agents_learn_with_regret"],
            "each solver replays without an opponent",
        )
        yield UnusedSettingRule(
            settings.parallel_replay, ["replay_probability"], "parallel_replay always replays"
        )
        yield from super().list_unused_rules()


class SFLSpec(BufferedSpec):
    """The spec of `SFLCurriculum`."""

    @property
    def method_name(self) -> str:
        return "SFL"

    def estimate_steps_per_level(self) -> float:
        settings = self.settings
        batch_count = math.ceil(settings.scout_levels / settings.num_parallel_envs)
        refill_steps = batch_count * settings.scout_length * len(self.required_roles)
        return super().estimate_steps_per_level() + refill_steps / settings.scout_interval

    def validate_settings(self) -> None:
        super().validate_settings()
        for name in _PLR_SETTINGS:
            if getattr(self.settings, name):
                raise UserError(f"scout_interval refills the buffer, so it conflicts with {name}.")
        if self._has_adversary():
            raise UserError(
                "scout_interval needs domain_randomization or level_files as its generator."
            )

    def list_unused_rules(self) -> Iterator[UnusedSettingRule]:
        yield UnusedSettingRule(True, _PRIORITY_SETTINGS, "SFL samples its buffer uniformly")
        yield from super().list_unused_rules()


def get_curriculum_spec(settings: Settings) -> CurriculumSpec:
    if not settings.buffer_size:
        return CurriculumSpec(settings)
    return SFLSpec(settings) if settings.scout_interval else PLRSpec(settings)


def list_roles(settings: Settings) -> list[Role]:
    """Returns the roles that are active in a run, in the order of `Role`."""
    return get_curriculum_spec(settings).required_roles


def get_method_name(settings: Settings) -> str:
    return get_curriculum_spec(settings).method_name
