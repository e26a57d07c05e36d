"""A run's cumulative counts."""

import dataclasses

from paired.driver import IterationResult
from paired.settings.agent_settings import Role


@dataclasses.dataclass
class TrainingCounters:
    """Sums over all training iterations. Evaluation adds only to `seconds`.

    Checkpoints store the fields by name.
    """

    iteration: int = 0
    protagonist_steps: int = 0
    antagonist_steps: int = 0
    protagonist_episodes: int = 0
    antagonist_episodes: int = 0
    levels: int = 0
    gradient_updates: int = 0  # Of all roles.
    seconds: float = 0.0

    @property
    def env_steps(self) -> int:
        return self.protagonist_steps + self.antagonist_steps

    @property
    def episode_count(self) -> int:
        return self.protagonist_episodes + self.antagonist_episodes

    def add_iteration(self, result: IterationResult) -> None:
        counts = result.step_counts
        self.iteration += 1
        self.levels += counts.level_count
        self.protagonist_steps += counts.steps[Role.PROTAGONIST]
        self.antagonist_steps += counts.steps[Role.ANTAGONIST]
        self.protagonist_episodes += counts.episodes[Role.PROTAGONIST]
        self.antagonist_episodes += counts.episodes[Role.ANTAGONIST]
        for agent in result.updates:
            self.gradient_updates += agent.settings.num_epochs * agent.settings.num_minibatches

    def to_columns(self) -> dict[str, float]:
        """Returns the leading columns of a row of metrics.jsonl."""
        return {
            "iteration": self.iteration,
            "env_steps": self.env_steps,
            "protagonist_steps": self.protagonist_steps,
            "gradient_updates": self.gradient_updates,
            "seconds": round(self.seconds, 3),
        }

    def to_scalars(self) -> dict[str, float]:
        """Returns the counts by TensorBoard tag."""
        return {
            "Metrics/EnvironmentSteps": self.env_steps,
            "Metrics/NumberOfEpisodes": self.episode_count,
            "Metrics/NumEnvEpisodes": self.levels,
            "Metrics/TrainEpisodesCollected": self.protagonist_episodes,
            f"Metrics/{Role.PROTAGONIST}_EnvironmentSteps": self.protagonist_steps,
            f"Metrics/{Role.ANTAGONIST}_EnvironmentSteps": self.antagonist_steps,
        }
