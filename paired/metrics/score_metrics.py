"""The scalars of `logged_scores`."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np
import scipy  # Imports scipy.stats, which is slow, on first use.

from paired.curricula.batches import BatchResult
from paired.curricula.level_buffer import LevelBuffer
from paired.curricula.level_matching import compute_fingerprints
from paired.curricula.scores import LevelScorer


class ScoreMetrics(NamedTuple):
    scorers: Sequence[LevelScorer]
    exact_regret_scorer: LevelScorer | None  # None if the domain has no `best_return`.
    # Undoes a logged score's updates to variables that training also uses.
    preserve_training_state: Callable[[], AbstractContextManager]

    def compute_scalars(self, result: BatchResult, buffer: LevelBuffer | None) -> dict[str, float]:
        """Returns each score's mean and Spearman correlation with exact regret, by tag.

        Both are over the batch's distinct levels whose score is finite.
        """
        if not self.scorers:
            return {}
        _, rows = np.unique(compute_fingerprints(result.batch.levels), return_index=True)
        exact_regret = np.zeros(len(rows))  # A constant has no correlation.
        if self.exact_regret_scorer:
            exact_regret = self.exact_regret_scorer.compute_scores(result, buffer).numpy()[rows]
        scalars = {}
        for index, scorer in enumerate(self.scorers):
            is_repeated = any(other.name == scorer.name for other in self.scorers[:index])
            tag = f"Scores/{scorer.name}" + f"_{index}" * is_repeated
            with self.preserve_training_state():
                scores = scorer.compute_scores(result, buffer).numpy()[rows]
            scores, reference = scores[np.isfinite(scores)], exact_regret[np.isfinite(scores)]
            if scores.size:
                scalars[tag] = float(scores.mean())
            if len(np.unique(scores)) > 1 and len(np.unique(reference)) > 1:
                correlation = scipy.stats.spearmanr(scores, reference).statistic
                scalars[f"{tag}_rank_correlation"] = float(correlation)
        return scalars
