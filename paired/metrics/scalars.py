"""The scalars of one iteration, by TensorBoard tag."""

import collections
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from paired.curricula.base import Curriculum
from paired.curricula.batches import BatchResult
from paired.curricula.level_metrics import LevelMetrics, compute_nan_means
from paired.driver import IterationResult
from paired.metrics.score_metrics import ScoreMetrics
from paired.settings.agent_settings import Role

type Scalars = dict[str, float]

_STATISTICS_FIELDS = {
    "AverageReturn": "mean_return",
    "AverageEpisodeLength": "mean_length",
    "SolvedRate": "solved_rate",
}


class IterationMetrics:
    """Computes batch means: over the main batch, unless the tag names another.

    The level metrics and the adversary's diagnostics exclude an adversary batch's random levels.
    """

    def __init__(
        self, curriculum: Curriculum, level_metrics: LevelMetrics, score_metrics: ScoreMetrics
    ) -> None:
        self._level_buffers = curriculum.level_buffers
        self._level_metrics, self._score_metrics = level_metrics, score_metrics

    def compute_scalars(self, result: IterationResult) -> Scalars:
        batch_results = result.batch_results
        level_means = [self._compute_level_means(batch_result) for batch_result in batch_results]
        scalars = _add_prefix("Metrics", level_means[0]) | _compute_solver_scalars(result)
        level_buffer = self._level_buffers.get(Role.PROTAGONIST)
        scalars |= self._score_metrics.compute_scalars(batch_results[0], level_buffer)
        pairs = list(zip(batch_results, level_means, strict=True))
        for batch_result, means in pairs:
            scalars |= self._compute_adversary_scalars(result, batch_result, means)
        # In reverse, so that the first batch of each origin is the one that is logged.
        for batch_result, means in reversed(pairs) if self._level_buffers else ():
            solved_rate = np.mean(
                [outcome.solved_rate for outcome in batch_result.outcomes.values()]
            )
            watched = self._level_metrics.select_watched(means) | {"SolvedRate": float(solved_rate)}
            scalars |= _add_prefix(f"Levels_{batch_result.batch.origin}", watched)
        for agent, stats in result.updates.items():
            scalars |= agent.compute_metrics(stats)
        return scalars

    def _compute_level_means(self, result: BatchResult) -> Scalars:
        role = next(iter(result.summaries)).role
        rates = [
            stats.solved_rate for agent, stats in result.outcomes.items() if agent.role is role
        ]
        batch, solved = result.batch, np.any(rates, axis=0)
        if not batch.generated:
            return self._level_metrics.compute_means(batch.levels, solved)
        solved = batch.select_generated_rows(solved)
        means = self._level_metrics.compute_means(batch.generated.levels, solved)
        return means | compute_nan_means(batch.generated.metrics)

    def _compute_adversary_scalars(
        self, result: IterationResult, batch_result: BatchResult, level_means: Scalars
    ) -> Scalars:
        """Returns the diagnostics of an adversary that is uniform, collapsed or unrewarded."""
        adversary, generated = batch_result.batch.adversary, batch_result.batch.generated
        if not (adversary and generated):
            return {}
        diagnostics = self._level_metrics.select_watched(level_means, *generated.metrics)
        for name, value in self._level_metrics.reference_means.items():
            diagnostics[f"{name}_random"] = value
        select_rows = batch_result.batch.select_generated_rows
        rewards = select_rows(result.adversary_reward)
        diagnostics["ZeroRegretShare"] = float(np.mean(rewards == 0))
        if len(batch_result.summaries) > 1 and batch_result.regret_estimate:
            diagnostics["Regret"] = float(np.mean(select_rows(batch_result.regret_estimate.regret)))
        if stats := result.updates.get(adversary):
            diagnostics["EntropyShare"] = adversary.compute_entropy_fraction(stats)
        reward = float(tf.reduce_mean(rewards))
        return _add_prefix("Adversary", diagnostics) | {
            f"Metrics/{adversary.role}_AdversaryReward": reward,
            f"Metrics/{adversary.tag_prefix}_AdversaryReward": reward,
            f"Metrics/{adversary.role}_AverageEpisodeLength": adversary.rollout_length,
        }


def has_solved_episode(scalars: Scalars) -> bool:
    """Returns whether any solved rate in `scalars` is above 0."""
    return any(tag.endswith("SolvedRate") and value > 0 for tag, value in scalars.items())


def _compute_solver_scalars(result: IterationResult) -> Scalars:
    """Returns the episode statistics of each member, and their means for each role."""
    groups = collections.defaultdict(list)
    for agent, statistics in result.outcomes.items():
        for prefix in dict.fromkeys([agent.tag_prefix, agent.role]):
            groups[prefix].append(statistics)
    return {
        f"Metrics/{prefix}_{tag}": float(np.mean([getattr(member, field) for member in members]))
        for prefix, members in groups.items()
        for tag, field in _STATISTICS_FIELDS.items()
    }


def _add_prefix(prefix: str, scalars: Mapping[str, float]) -> Scalars:
    return {f"{prefix}/{name}": value for name, value in scalars.items()}
