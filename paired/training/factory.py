"""Creates the populations and the driver that a run's settings describe."""

import dataclasses
import functools

import tensorflow as tf

from paired.agents import rewards
from paired.agents.train_package import AgentTrainPackage, TrainOptions
from paired.core.compilation import CompilationCache
from paired.core.device import DeviceConfig
from paired.curricula import optimism, regret
from paired.curricula.adversary_reward import AdversaryReward
from paired.curricula.base import Curriculum
from paired.curricula.factory import CurriculumFactory
from paired.curricula.regret import RegretRule
from paired.driver import AdversarialDriver
from paired.metrics.scalars import IterationMetrics
from paired.metrics.score_metrics import ScoreMetrics
from paired.settings import validation
from paired.settings.agent_settings import Role
from paired.settings.curriculum_specs import list_roles
from paired.settings.run_settings import Settings
from uedcore import nests
from uedcore.domain import Domain

type Populations = dict[Role, list[AgentTrainPackage]]

_PENALTY_RULES = {"per_episode": rewards.assign_per_episode, "per_step": rewards.assign_per_step}


def create_device_config(settings: Settings) -> DeviceConfig:
    has_gpu = bool(tf.config.list_physical_devices("GPU"))
    return DeviceConfig(settings.num_threads, settings.debug, has_gpu)


def create_populations(settings: Settings, domain: Domain, cache: CompilationCache) -> Populations:
    """Creates a train package for each member of each required role.

    Raises:
        UserError: A role's settings do not fit the domain or the batch.
    """
    roles = list_roles(settings)
    solver_count = 1 + (Role.ANTAGONIST in roles)
    solver_count *= settings.protagonist.population_size if settings.combined_population else 1
    options = TrainOptions(
        batch_size=settings.num_parallel_envs,
        concurrent_agent_count=solver_count,
        debug_summaries=settings.debug_summaries,
        summarize_grads_and_vars=settings.summarize_grads_and_vars,
    )
    if domain.game.hosted:
        validation.check_host_side_game(settings)
    populations = {}
    for role in roles:
        agent_settings, is_adversary = settings.get_agent_settings(role), role is Role.ADVERSARY
        length = domain.builder.num_moves if is_adversary else agent_settings.rollout_length
        batch_size = settings.num_parallel_envs - is_adversary * settings.random_level_count
        role_options = dataclasses.replace(options, batch_size=batch_size)
        validation.check_batch_divisibility(role, agent_settings, batch_size, length)
        task = domain.builder if is_adversary else domain.game
        rule = (
            rewards.assign_to_last_step if is_adversary else _PENALTY_RULES[settings.regret_penalty]
        )
        populations[role] = [
            AgentTrainPackage(
                role, member, task, agent_settings, rule, cache, role_options, settings.random_seed
            )
            for member in range(agent_settings.population_size)
        ]
    return populations


def create_driver(
    settings: Settings,
    domain: Domain,
    populations: Populations,
    curriculum: Curriculum,
    curriculum_factory: CurriculumFactory,
    cache: CompilationCache,
) -> AdversarialDriver:
    """Creates the driver, with the regret rule and the adversary reward that `settings` select.

    Args:
        settings: The run's settings.
        domain: Supplies the solution lengths for `path_length_weight`.
        populations: The train packages by role.
        curriculum: Selects each iteration's levels.
        curriculum_factory: Creates the scorer for `adversary_score`.
        cache: The run's compilation cache.
    """
    if settings.combined_population:
        solver_populations = [[member] for member in populations[Role.PROTAGONIST]]
    else:
        solver_populations = [populations[r] for r in populations if r is not Role.ADVERSARY]
    scorer = curriculum_factory.create_scorer(settings.adversary_score)
    return_bound = optimism.create_return_bound(settings, domain, cache)
    return AdversarialDriver(
        curriculum=curriculum,
        solver_populations=solver_populations,
        regret_rule=_select_regret_rule(settings, len(solver_populations)),
        adversary_reward=AdversaryReward(
            scorer, return_bound, domain, settings.path_length_weight, cache
        ),
        penalize_regret=settings.agents_learn_with_regret and len(solver_populations) > 1,
        device=cache.device,
    )


def create_iteration_metrics(
    settings: Settings, domain: Domain, curriculum: Curriculum, factory: CurriculumFactory
) -> IterationMetrics:
    scorers = [factory.create_scorer(score) for score in settings.logged_scores]
    has_reference = bool(scorers) and _has_best_return(domain)
    exact_regret_scorer = factory.create_scorer("exact_regret") if has_reference else None
    components = settings.adversary_score, settings.buffer_score, settings.level_editor
    preserve_state = functools.partial(factory.component_state.preserve_components, components)
    score_metrics = ScoreMetrics(scorers, exact_regret_scorer, preserve_state)
    return IterationMetrics(curriculum, factory.level_metrics, score_metrics)


def _has_best_return(domain: Domain) -> bool:
    return nests.infer_row_spec(lambda k: domain.best_return(domain.sample_levels(k))) is not None


def _select_regret_rule(settings: Settings, solver_count: int) -> RegretRule:
    if solver_count == 1:
        return regret.compute_minimax_regret
    rule: RegretRule = regret.compute_paired_regret
    if settings.combined_population:
        rule = regret.compute_population_regret
    elif settings.flexible_protagonist:
        rule = regret.compute_flexible_regret
    return regret.clip_at_zero(rule) if settings.non_negative_regret else rule
