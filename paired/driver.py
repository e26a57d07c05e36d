"""One training iteration: sample levels, collect rollouts, compute regret, update."""

import collections
import dataclasses
import functools
import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from paired.agents.episode_statistics import EpisodeStatistics
from paired.agents.ppo import UpdateStats
from paired.agents.rollout import RolloutSummary
from paired.agents.train_package import AgentTrainPackage
from paired.core import key_labels
from paired.core.device import DeviceConfig
from paired.core.iteration import IterationContext
from paired.core.sharding import run_concurrently
from paired.curricula.adversary_reward import AdversaryReward
from paired.curricula.base import Curriculum
from paired.curricula.batches import BatchResult, LevelBatch
from paired.curricula.regret import RegretRule
from paired.settings.agent_settings import Role
from uedcore import nests
from uedcore.errors import DomainRuntimeError, TrainingError
from uedcore.nests import Nest

type Agents = Sequence[AgentTrainPackage]
type LevelRewards = dict[AgentTrainPackage, tf.Tensor]  # float32 [B] for each agent that trains.

_MAX_LOSS = 1e9
# The phases of an iteration, as the `Time/` tags name them.
_GENERATION, _ROLLOUT, _UPDATE, _CURRICULUM_UPDATE = "build", "play", "update", "review"


class RolloutError(DomainRuntimeError):
    """The domain failed before any update, so the previous iteration's state is intact."""


class StepCounts:
    """Counts all rollouts of one iteration, including those that no agent trains on."""

    def __init__(self) -> None:
        self.steps: collections.Counter[Role] = collections.Counter()
        self.episodes: collections.Counter[Role] = collections.Counter()
        self.level_count = 0

    def add_result(self, result: BatchResult) -> None:
        self.level_count += nests.size(result.batch.levels)
        for agent, summary in result.summaries.items():
            self.steps[agent.role] += summary.rewards.shape.num_elements()
            self.episodes[agent.role] += int(summary.outcome.episodes.numpy().sum())


class IterationResult(NamedTuple):
    """The results of one iteration. `levels`, `outcomes` and `adversary_reward` are public."""

    batch_results: list[BatchResult]  # The main batch first.
    adversary_reward: tf.Tensor | None  # float32 [B], if an adversary generated a batch.
    updates: dict[AgentTrainPackage, UpdateStats]  # For each agent that trained.
    step_counts: StepCounts
    phase_seconds: dict[str, float]

    @property
    def levels(self) -> Nest:
        return self.batch_results[0].batch.levels

    @property
    def outcomes(self) -> dict[AgentTrainPackage, EpisodeStatistics]:
        """Each solver's statistics on the first batch that it ran on."""
        outcomes: dict[AgentTrainPackage, EpisodeStatistics] = {}
        for result in self.batch_results:
            for agent, statistics in result.outcomes.items():
                outcomes.setdefault(agent, statistics)
        return outcomes

    @property
    def adversary_result(self) -> BatchResult | None:
        """The result on the adversary's levels, if any."""
        return next((result for result in self.batch_results if result.batch.adversary), None)


@dataclasses.dataclass(frozen=True, kw_only=True)
class AdversarialDriver:
    """Alternates a curriculum and the solvers, and is the only writer of replay buffers."""

    curriculum: Curriculum
    solver_populations: Sequence[Agents]  # Each iteration samples one solver from each.
    regret_rule: RegretRule
    adversary_reward: AdversaryReward
    penalize_regret: bool  # Whether each solver is penalized by its opponent's return.
    device: DeviceConfig

    def run_iteration(self, context: IterationContext) -> IterationResult:
        """Runs one iteration. With `context.evaluating`, it updates nothing.

        Raises:
            RolloutError: A host-side domain failed before any update.
            TrainingError: A loss or a weight diverged.
        """
        timer, counts = _PhaseTimer(), StepCounts()
        solvers = self._select_solvers(context)
        evaluate_levels = functools.partial(self._evaluate_levels, solvers, counts)

        batches = self.curriculum.sample_batches(context)  # The adversary acts here.
        timer.end_phase(_GENERATION)
        try:
            results = evaluate_levels(batches, context)  # Collects rollouts and computes regret.
        except DomainRuntimeError as error:
            raise RolloutError(error) from error.__cause__
        adversary_reward = self._compute_adversary_reward(results, context)
        timer.end_phase(_ROLLOUT)
        if context.evaluating:
            return IterationResult(results, adversary_reward, {}, counts, timer.seconds)

        rewards = self._assign_rewards(results, adversary_reward)
        updates = self._update_agents(rewards, context)
        timer.end_phase(_UPDATE)
        results += self.curriculum.update_state(tuple(results), evaluate_levels, context)
        timer.end_phase(_CURRICULUM_UPDATE)
        return IterationResult(results, adversary_reward, updates, counts, timer.seconds)

    def get_checkpoint_state(self) -> dict[str, list[tf.Variable]]:
        """Returns the variables that no train package contains, by checkpoint key."""
        return self.curriculum.get_checkpoint_state() | self.adversary_reward.get_checkpoint_state()

    def _select_solvers(self, context: IterationContext) -> Agents:
        return [
            context.sample_option(population, key_labels.AGENT_SELECTION, index)
            for index, population in enumerate(self.solver_populations)
        ]

    def _evaluate_levels(
        self,
        solvers: Agents,
        counts: StepCounts,
        batches: Sequence[LevelBatch],
        context: IterationContext,
    ) -> list[BatchResult]:
        results = self._collect_rollouts(solvers, batches, context)
        for result in results:
            counts.add_result(result)
        return [self._compute_regret(result, solvers) for result in results]

    def _collect_rollouts(
        self, solvers: Agents, batches: Sequence[LevelBatch], context: IterationContext
    ) -> list[BatchResult]:
        """Runs the solvers on all batches concurrently, and fills the replay buffers."""

        def collect_rollout(index: int, solver: AgentTrainPackage) -> RolloutSummary:
            batch = batches[index]
            batch_context = context.derive_context(batch.origin, index)
            rollout, summary = solver.collect_rollout(
                batch.levels, batch_context, batch.rollout_length
            )
            if batch.trainable and not context.evaluating:
                solver.replay_buffer.add_batch(rollout)
            return summary

        jobs = {
            (index, solver): functools.partial(collect_rollout, index, solver)
            for index, batch in enumerate(batches)
            for solver in _select_batch_solvers(solvers, batch, context)
        }
        results = [BatchResult(batch, {}) for batch in batches]
        for (index, solver), summary in run_concurrently(jobs, self.device).items():
            results[index].summaries[solver] = summary
        for batch in batches:
            if batch.adversary and batch.generated and not context.evaluating:
                batch.adversary.replay_buffer.add_batch(batch.generated.rollout)
        return results

    def _compute_regret(self, result: BatchResult, solvers: Agents) -> BatchResult:
        """Returns `result` with a regret estimate, if every solver ran on its batch."""
        if len(result.summaries) < len(solvers):
            return result
        result = result._replace(regret_estimate=self.regret_rule(list(result.outcomes.values())))
        if self.penalize_regret:  # The critics learn the penalty, so scores must account for it.
            for solver, penalty in self._compute_penalties(result).items():
                summary = result.summaries[solver]
                shaping = solver.add_penalty(summary.shaping, penalty, summary.ends)
                result.summaries[solver] = summary._replace(shaping=shaping)
        return result

    def _compute_penalties(self, result: BatchResult) -> LevelRewards:
        if not (self.penalize_regret and result.regret_estimate):
            return dict.fromkeys(result.summaries, tf.zeros(nests.size(result.batch.levels)))
        pairs = zip(result.summaries, result.regret_estimate.opponent_returns, strict=True)
        return {solver: -opponent_return for solver, opponent_return in pairs}

    def _compute_adversary_reward(
        self, results: Sequence[BatchResult], context: IterationContext
    ) -> tf.Tensor | None:
        level_buffer = self.curriculum.level_buffers.get(Role.PROTAGONIST)
        for result in results:
            if result.batch.adversary:
                return self.adversary_reward.compute_reward(result, level_buffer, context)
        return None

    def _assign_rewards(
        self, results: Sequence[BatchResult], adversary_reward: tf.Tensor | None
    ) -> LevelRewards:
        """Returns the agents that train, each with the level rewards to add to its rollout."""
        rewards: LevelRewards = {}
        for result in results:
            if result.batch.trainable:
                rewards |= self._compute_penalties(result)
            if result.batch.adversary:
                level_rewards = result.batch.select_generated_rows(adversary_reward)
                rewards[result.batch.adversary] = level_rewards
        return rewards

    def _update_agents(
        self, rewards: LevelRewards, context: IterationContext
    ) -> dict[AgentTrainPackage, UpdateStats]:
        learners = [agent for agent in rewards if not agent.settings.frozen]
        distillation_jobs = {  # These precede every update, so teachers have their old weights.
            student: functools.partial(_add_teacher_logits, student, teacher)
            for student in learners
            for teacher in rewards
            if student.should_distill(teacher, context)
        }
        run_concurrently(distillation_jobs, self.device)
        update_jobs = {
            agent: functools.partial(agent.update_agent, rewards[agent], context)
            for agent in learners
        }
        updates = run_concurrently(update_jobs, self.device)
        for agent, stats in updates.items():
            _check_divergence(agent, stats, context)
        return updates


class _PhaseTimer:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self._start_time = time.perf_counter()

    def end_phase(self, phase: str) -> None:
        now = time.perf_counter()
        self.seconds[phase], self._start_time = now - self._start_time, now


def _select_batch_solvers(solvers: Agents, batch: LevelBatch, context: IterationContext) -> Agents:
    if batch.role:
        return [solver for solver in solvers if solver.role is batch.role]
    if not batch.requires_regret and all(solver.role is Role.PROTAGONIST for solver in solvers):
        return [context.sample_option(solvers, key_labels.SINGLE_AGENT_SELECTION)]
    return solvers


def _add_teacher_logits(student: AgentTrainPackage, teacher: AgentTrainPackage) -> None:
    rollout = student.replay_buffer.pop_rollout()
    teacher_logits = teacher.compute_teacher_logits(rollout.inputs)
    student.replay_buffer.add_batch(rollout._replace(teacher_logits=teacher_logits))


def _check_divergence(
    agent: AgentTrainPackage, stats: UpdateStats, context: IterationContext
) -> None:
    loss, weight_norm = float(stats.loss), float(stats.weight_norm)
    if not (abs(loss) < _MAX_LOSS and math.isfinite(weight_norm)):
        raise TrainingError(
            f"The {agent} diverged in iteration {context.iteration + 1} (loss {loss:.3g}, weight "
            f"norm {weight_norm:.3g}). It was not saved. Start a run with a lower learning_rate."
        )
