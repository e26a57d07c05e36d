"""The adversary's reward."""

import functools

import tensorflow as tf

from paired.core.compilation import CompilationCache
from paired.core.iteration import IterationContext
from paired.curricula.batches import BatchResult
from paired.curricula.level_buffer import LevelBuffer
from paired.curricula.optimism import ReturnBound
from paired.curricula.scores import LevelScorer
from uedcore.domain import Domain, require_capability
from uedcore.nests import Nest


class AdversaryReward:
    """Rewards the adversary with a level score, by default regret, plus a path-length term.

    With a `return_bound`, the score is at least that bound minus the protagonist's mean return.
    """

    def __init__(
        self,
        scorer: LevelScorer,
        return_bound: ReturnBound | None,
        domain: Domain,
        path_length_weight: float,
        cache: CompilationCache,
    ) -> None:
        self._scorer, self._path_length_weight = scorer, path_length_weight
        self._return_bound = return_bound
        self._compute_lengths = cache.compile_function(
            functools.partial(_compute_solution_lengths, domain)
        )

    def compute_reward(
        self, result: BatchResult, level_buffer: LevelBuffer | None, context: IterationContext
    ) -> tf.Tensor:
        """Computes the adversary's reward for each level of its batch, including random ones.

        Args:
            result: The solvers' rollouts on the adversary's B levels.
            level_buffer: The source of previous scores and maximum returns, or None.
            context: Unless it is `evaluating`, a learned bound is also updated.

        Returns:
            float32 [B]. A level whose score is not finite contributes 0.
        """
        scores = self._scorer.compute_scores(result, level_buffer)
        if self._return_bound and result.regret_estimate:
            bound = self._return_bound.compute_bound(result, context)
            scores = tf.maximum(scores, bound - result.regret_estimate.mean_return)
        reward = tf.where(tf.math.is_finite(scores), scores, 0.0)
        if self._path_length_weight and result.regret_estimate:
            lengths = self._compute_lengths(result.batch.levels)
            is_solved = result.regret_estimate.best_return > 0
            reward += compute_path_length_reward(is_solved, lengths, self._path_length_weight)
        return reward

    def get_checkpoint_state(self) -> dict[str, list[tf.Variable]]:
        return self._return_bound.get_checkpoint_state() if self._return_bound else {}


def compute_path_length_reward(
    is_solved: tf.Tensor, lengths: tf.Tensor, weight: float
) -> tf.Tensor:
    """Returns float32 [B]: `weight * lengths` on solved levels, and its negative on the others."""
    return weight * tf.where(is_solved, lengths, -lengths)


def _compute_solution_lengths(domain: Domain, levels: Nest) -> tf.Tensor:
    lengths = domain.solution_length(levels)
    return require_capability(lengths, domain, "solution_length", "path_length_weight")
