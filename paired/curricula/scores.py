"""Level scores: how much an agent can learn on each of B levels.

A score is a function from `ScoreInputs` to float32 [B] that compiles under XLA. It can rank a level
buffer, reward the adversary or only be logged. A score that is not finite means "unknown".
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from paired.agents.rollout import RolloutSummary
from paired.core.compilation import CompilationCache, get_config
from paired.core.component_state import ComponentState
from paired.core.iteration import IterationContext
from paired.curricula.batches import BatchResult
from paired.curricula.level_buffer import LevelBuffer, LevelMetadata
from paired.settings.agent_settings import Role
from paired.settings.components import ComponentSpec
from uedcore import nests
from uedcore.domain import Domain, require_capability
from uedcore.errors import UserError
from uedcore.nests import Nest

UNKNOWN = float("-inf")


class ScoreInputs(NamedTuple):
    """The argument of a score function. The field names are public."""

    players: tuple[RolloutSummary, ...]  # One for each solver, starting with the one being scored.
    levels: Nest
    stored: LevelMetadata  # The level buffer's previous values for these levels.
    regret: tf.Tensor  # float32 [B], by the run's regret rule.
    domain: Domain


type ScoreFunction = Callable[[ScoreInputs], tf.Tensor]


def compute_episode_mean(values: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
    """Averages within each completed episode, and then over those episodes.

    Args:
        values: float32 [B, T].
        ends: bool [B, T]: whether each step ends an episode.

    Returns:
        float32 [B]. `UNKNOWN` where no episode is complete.
    """

    def add_step(carry: tuple[tf.Tensor, ...], step: tuple[tf.Tensor, ...]) -> Nest:
        (episode_sum, length, total), (value, end) = carry, step
        episode_sum, length = episode_sum + value, length + 1
        total += tf.where(end, episode_sum / length, 0.0)
        return tf.where(end, 0.0, episode_sum), tf.where(end, 0.0, length), total

    zeros = tf.zeros_like(values[:, 0])
    *_, total = tf.foldl(add_step, (tf.transpose(values), tf.transpose(ends)), (zeros,) * 3)
    episode_count = tf.reduce_sum(tf.cast(ends, tf.float32), axis=1)
    return tf.where(episode_count > 0, total / episode_count, UNKNOWN)


def compute_positive_value_loss(inputs: ScoreInputs) -> tf.Tensor:
    """Computes the mean of max(advantage, 0) (Jiang et al., 2021b)."""
    summary = inputs.players[0]
    return compute_episode_mean(tf.maximum(summary.advantages, 0.0), summary.ends)


def compute_l1_value_loss(inputs: ScoreInputs) -> tf.Tensor:
    """Computes the mean of |advantage| (Jiang et al., 2021a)."""
    summary = inputs.players[0]
    return compute_episode_mean(tf.abs(summary.advantages), summary.ends)


def compute_max_mc(inputs: ScoreInputs) -> tf.Tensor:
    """Computes the level's maximum return so far, minus the mean value (Jiang et al., 2021b)."""
    summary = inputs.players[0]
    best_return = tf.maximum(inputs.stored.best_return, summary.outcome.best_return)
    return compute_episode_mean(best_return[:, None] - summary.values, summary.ends)


def compute_learnability(inputs: ScoreInputs) -> tf.Tensor:
    """Computes p(1 - p), for the solved rate p (Rutherford et al., 2024)."""
    statistics = inputs.players[0].outcome
    solved_rate = statistics.solved_rate
    return tf.where(statistics.episodes > 0, solved_rate * (1 - solved_rate), UNKNOWN)


def get_regret(inputs: ScoreInputs) -> tf.Tensor:
    """Returns the estimate of the run's regret rule."""
    return inputs.regret


def compute_exact_regret(inputs: ScoreInputs) -> tf.Tensor:
    """Computes the optimal return, under full observability, minus the mean return."""
    domain = inputs.domain
    best_return = domain.best_return(inputs.levels)
    best_return = require_capability(best_return, domain, "best_return", "The score exact_regret")
    return best_return - inputs.players[0].outcome.mean_return


# The keys are setting values, and occur in TensorBoard tags.
SCORE_REGISTRY: dict[str, ScoreFunction] = {
    "positive_value_loss": compute_positive_value_loss,
    "l1_value_loss": compute_l1_value_loss,
    "max_mc": compute_max_mc,
    "learnability": compute_learnability,
    "regret": get_regret,
    "exact_regret": compute_exact_regret,
}


class LevelScorer:
    """Applies a built-in or a user's score function, compiled."""

    def __init__(
        self,
        score: str | ComponentSpec,
        domain: Domain,
        cache: CompilationCache,
        component_state: ComponentState,
    ) -> None:
        self.name = score if isinstance(score, str) else score.name
        self._score_function = SCORE_REGISTRY[score] if isinstance(score, str) else score
        self._domain, self._component_state = domain, component_state
        self._compiled_score = cache.compile_function(self._apply_score_function)

    def compute_scores(
        self, result: BatchResult, level_buffer: LevelBuffer | None, role: Role = Role.PROTAGONIST
    ) -> tf.Tensor:
        """Computes one score for each level in `result`.

        Args:
            result: Rollouts on B levels.
            level_buffer: The source of previous scores and maximum returns, or None.
            role: The role whose rollout is passed first to the score function.

        Returns:
            float32 [B]. Non-finite scores are replaced with `UNKNOWN`.

        Raises:
            UserError: The score function's result is not of shape [B].
        """
        levels, estimate = result.batch.levels, result.regret_estimate
        level_count = nests.size(levels)
        regret = estimate.regret if estimate else tf.fill([level_count], UNKNOWN)
        if self._score_function is get_regret:
            return regret
        solvers = sorted(result.summaries, key=lambda solver: solver.role is not role)
        summaries = tuple(result.summaries[solver] for solver in solvers)
        if level_buffer:
            metadata = level_buffer.get_metadata(levels)
        else:
            metadata = LevelMetadata.create_empty(level_count)
        inputs = summaries, levels, metadata, regret
        if isinstance(component := self._score_function, ComponentSpec):
            self._component_state.track_variables(component, self._apply_score_function, *inputs)
        return self._compiled_score(*inputs)

    def check_component(self, result: BatchResult, context: IterationContext) -> None:
        """Runs the score function once, so that an invalid one fails before training starts."""
        self.compute_scores(result, None)

    def get_compilation_config(self) -> tuple[Any, ...]:
        return get_config(self._domain), self._score_function

    def _apply_score_function(
        self,
        summaries: tuple[RolloutSummary, ...],
        levels: Nest,
        metadata: LevelMetadata,
        regret: tf.Tensor,
    ) -> tf.Tensor:
        scores = self._score_function(
            ScoreInputs(summaries, levels, metadata, regret, self._domain)
        )
        if scores.shape != regret.shape:
            raise UserError(f"The score {self.name} has shape {scores.shape}, not {regret.shape}.")
        scores = tf.cast(scores, tf.float32)
        return tf.where(tf.math.is_finite(scores), scores, UNKNOWN)
