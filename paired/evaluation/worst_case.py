"""Scores a policy on the random levels on which it performs worst (Rutherford et al., 2024)."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from paired.core import key_labels
from paired.evaluation.scoring import EpisodeResults, Scorer
from paired.runs.run_directory import write_levels
from uedcore import nests, rng
from uedcore.domain import Domain
from uedcore.rng import Key

NUM_LEVELS = 10_000
EPISODES_PER_LEVEL = 10
PERCENTAGES = (1, 10)

# Each value selects a random stream, so changing one changes the scores.


class WorstLevels(NamedTuple):
    episodes: dict[str, EpisodeResults]  # By subset name, such as "worst 1%".
    level_texts: list[str]  # The smallest subset as level files, worst first.

    def save_levels(self, directory: Path) -> None:
        write_levels(directory, self.level_texts)


def find_worst_levels(domain: Domain, scorer: Scorer, key: Key) -> WorstLevels:
    """Ranks random levels on one set of episodes, and scores the worst on an independent set.

    Scoring on the ranking episodes would bias the result downward.

    Args:
        domain: Its `stress_test` is the distribution of levels.
        scorer: Runs the policy.
        key: int64 []. Determines the levels and the episodes.
    """
    pool = domain.stress_test()
    levels = pool.sample(rng.split(rng.fold(key, key_labels.WORST_CASE_POOL), NUM_LEVELS))

    def run_levels(level_indices: np.ndarray, key_label: str) -> EpisodeResults:
        repeated_indices = np.repeat(level_indices, EPISODES_PER_LEVEL)
        keys = rng.split(rng.fold(key, key_label), len(repeated_indices))
        return scorer.run_episodes(pool.game, nests.take(levels, repeated_indices), keys)

    ranking_episodes = run_levels(np.arange(NUM_LEVELS), key_labels.WORST_CASE_RANKING)
    solved_rates = ranking_episodes.solved.reshape(NUM_LEVELS, -1).mean(axis=1)
    mean_returns = ranking_episodes.returns.reshape(NUM_LEVELS, -1).mean(axis=1)
    sorted_indices = np.lexsort((mean_returns, solved_rates))  # Worst first.
    level_counts = {f"worst {percent}%": NUM_LEVELS * percent // 100 for percent in PERCENTAGES}
    episodes = run_levels(
        sorted_indices[: max(level_counts.values())], key_labels.WORST_CASE_SCORING
    )
    return WorstLevels(
        {
            name: nests.first(episodes, level_count * EPISODES_PER_LEVEL)
            for name, level_count in level_counts.items()
        },
        domain.to_text(nests.take(levels, sorted_indices[: min(level_counts.values())])),
    )
