"""Regret rules: from the solvers' episode statistics on B levels to an estimate of regret."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow as tf

from paired.agents.episode_statistics import EpisodeStatistics


class RegretEstimate(NamedTuple):
    """The result of a regret rule. Tensors are float32 [B]."""

    regret: tf.Tensor
    best_return: tf.Tensor  # The reference return. A level counts as solved where it is above 0.
    opponent_returns: tuple[tf.Tensor, ...]  # For each solver, the return that it is compared with.
    mean_return: tf.Tensor  # The return that is subtracted: that of each level's protagonist.


type RegretRule = Callable[[Sequence[EpisodeStatistics]], RegretEstimate]


def compute_paired_regret(statistics: Sequence[EpisodeStatistics]) -> RegretEstimate:
    """Computes max(antagonist return) - mean(protagonist return) (Dennis et al., 2020).

    Args:
        statistics: The protagonist's, then the antagonist's.
    """
    protagonist, antagonist = statistics
    return RegretEstimate(
        regret=antagonist.best_return - protagonist.mean_return,
        best_return=antagonist.best_return,
        opponent_returns=(antagonist.best_return, protagonist.best_return),
        mean_return=protagonist.mean_return,
    )


def compute_flexible_regret(statistics: Sequence[EpisodeStatistics]) -> RegretEstimate:
    """As PAIRED, but on each level the solver with the higher maximum return is the antagonist."""
    original, swapped = compute_paired_regret(statistics), compute_paired_regret(statistics[::-1])
    should_swap = swapped.best_return > original.best_return
    return original._replace(
        regret=tf.where(should_swap, swapped.regret, original.regret),
        best_return=tf.maximum(swapped.best_return, original.best_return),
        mean_return=tf.where(should_swap, swapped.mean_return, original.mean_return),
    )


def compute_population_regret(statistics: Sequence[EpisodeStatistics]) -> RegretEstimate:
    """Computes the maximum return of any member, minus the average of the members' means."""
    best_return = tf.reduce_max([member.best_return for member in statistics], axis=0)
    mean_return = tf.reduce_mean([member.mean_return for member in statistics], axis=0)
    opponent_return = best_return if len(statistics) > 1 else tf.zeros_like(best_return)
    return RegretEstimate(
        best_return - mean_return, best_return, (opponent_return,) * len(statistics), mean_return
    )


def compute_minimax_regret(statistics: Sequence[EpisodeStatistics]) -> RegretEstimate:
    """Computes the only solver's negated mean return."""
    (solver,) = statistics
    no_opponent = tf.zeros_like(solver.mean_return)
    return RegretEstimate(
        -solver.mean_return, solver.best_return, (no_opponent,), solver.mean_return
    )


def clip_at_zero(rule: RegretRule) -> RegretRule:
    """Returns `rule` with negative regret replaced by 0."""

    def compute_clipped_regret(statistics: Sequence[EpisodeStatistics]) -> RegretEstimate:
        estimate = rule(statistics)
        return estimate._replace(regret=tf.maximum(estimate.regret, 0.0))

    return compute_clipped_regret
