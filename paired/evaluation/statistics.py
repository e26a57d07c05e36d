"""Aggregates per-level scores into one result per method, with intervals over its runs.

A run is one sample. Its scores on different levels are correlated, so treating each level as a
sample would give intervals that are too narrow.
"""

import collections
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from paired.evaluation import intervals
from paired.evaluation.intervals import RATE_BOUNDS, UNBOUNDED, Estimate
from paired.evaluation.scores import Score

METRIC_TITLES = {"solved_rate": "solved", "mean_return": "return", "spl": "SPL"}
_METRIC_BOUNDS = {"solved_rate": RATE_BOUNDS, "mean_return": UNBOUNDED, "spl": RATE_BOUNDS}


class MethodResult(NamedTuple):
    """The scores of one method on one suite."""

    levels: list[str]
    values: dict[str, np.ndarray]  # By metric: [runs, levels], averaged over a population.
    iterations: tuple[int, ...] = ()  # Of the scored exports, ascending. Empty for a baseline.

    @property
    def run_count(self) -> int:
        return len(self.values["solved_rate"])

    def estimate_mean(self, metric: str = "solved_rate") -> Estimate:
        return intervals.estimate_mean(self.values[metric].mean(axis=1), _METRIC_BOUNDS[metric])

    def estimate_iqm(self, metric: str = "solved_rate") -> Estimate:
        """Estimates the interquartile mean of all runs' scores on all levels."""
        return intervals.estimate_interquartile_mean(self.values[metric], _METRIC_BOUNDS[metric])


def aggregate_scores(scores: Sequence[Score]) -> dict[str, dict[str, MethodResult]]:
    """Returns the results by suite name, then by method name."""
    groups: dict = collections.defaultdict(lambda: collections.defaultdict(list))
    for score in scores:
        groups[score.suite, score.method][score.run, score.level].append(score)
    results: dict[str, dict[str, MethodResult]] = {}
    for (suite, method), member_scores in groups.items():
        runs, levels = (list(dict.fromkeys(names)) for names in zip(*member_scores, strict=True))
        values = {
            metric: np.reshape(
                [
                    np.mean([getattr(score, metric) for score in member_scores[run, level]])
                    for run, level in itertools.product(runs, levels)
                ],
                (len(runs), len(levels)),
            )
            for metric in METRIC_TITLES
        }
        iterations = {s.iteration for s in itertools.chain(*member_scores.values())} - {None}
        result = MethodResult(levels, values, tuple(sorted(iterations)))
        results.setdefault(suite, {})[method] = result
    return results


def compare_methods(
    first: MethodResult, second: MethodResult, metric: str = "solved_rate"
) -> Estimate:
    """Estimates the mean of `first` minus the mean of `second`, with Welch's interval."""
    first_means, second_means = (result.values[metric].mean(axis=1) for result in (first, second))
    return intervals.estimate_difference(first_means, second_means, _METRIC_BOUNDS[metric])
