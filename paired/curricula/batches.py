"""The values that pass between a curriculum and the driver."""

import enum
from typing import NamedTuple

from paired.agents.episode_statistics import EpisodeStatistics
from paired.agents.rollout import RolloutSummary
from paired.agents.train_package import AgentTrainPackage, GeneratedLevels
from paired.curricula.regret import RegretEstimate
from paired.settings.agent_settings import Role
from uedcore import nests
from uedcore.nests import Nest


class Origin(enum.StrEnum):
    """The source of a batch. The values occur in TensorBoard tags and in key labels."""

    ADVERSARY = "designed"
    RANDOM = "random"
    FILES = "files"
    REPLAYED = "replayed"
    MUTATED = "edited"


class LevelBatch(NamedTuple):
    """B levels to collect rollouts on."""

    origin: Origin
    levels: Nest
    # The levels to save and show: before unsolvable ones were replaced or random ones appended.
    unfiltered: Nest
    trainable: bool = True  # Whether the solvers train on it. An adversary always does.
    requires_regret: bool = True  # If false, one member of a combined population is enough.
    role: Role | None = None  # The only role that runs on it. None: every solver.
    rollout_length: int | None = None  # None: each solver's `rollout_length`.
    adversary: AgentTrainPackage | None = None  # The adversary that generated it, if any.
    generated: GeneratedLevels | None = None  # The first rows. Any others are random levels.

    def select_generated_rows(self, values: Nest) -> Nest:
        """Returns `values` [B, ...] without the rows of random levels that follow `generated`."""
        return nests.first(values, nests.size(self.unfiltered))


class BatchResult(NamedTuple):
    """The rollouts on one batch."""

    batch: LevelBatch
    summaries: dict[AgentTrainPackage, RolloutSummary]  # By solver, protagonists first.
    regret_estimate: RegretEstimate | None = None  # None unless every selected solver ran.

    @property
    def outcomes(self) -> dict[AgentTrainPackage, EpisodeStatistics]:
        return {agent: summary.outcome for agent, summary in self.summaries.items()}

    def get_summary(self, role: Role) -> RolloutSummary:
        """Returns the summary of the first solver that has `role`."""
        return next(summary for agent, summary in self.summaries.items() if agent.role is role)
