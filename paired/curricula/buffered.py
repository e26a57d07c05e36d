"""The base class of the curricula that keep scored levels in a buffer."""

import dataclasses
from collections.abc import Mapping

import tensorflow as tf

from paired.core import key_labels
from paired.core.iteration import IterationContext
from paired.curricula.base import Curriculum
from paired.curricula.batches import BatchResult
from paired.curricula.level_buffer import LevelBuffer, LevelMetadata
from paired.curricula.level_metrics import LevelMetrics
from paired.curricula.scores import LevelScorer
from paired.settings.agent_settings import Role

_METRICS_SAMPLE_SIZE = 256


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class BufferedCurriculum(Curriculum):
    """Scores a generator's levels into one buffer for each role in `level_buffers`."""

    generator: Curriculum
    level_buffers: Mapping[Role, LevelBuffer] = dataclasses.field()
    scorer: LevelScorer
    level_metrics: LevelMetrics
    batch_size: int

    def insert_levels(
        self, result: BatchResult, role: Role, context: IterationContext
    ) -> tf.Tensor:
        """Scores a batch for `role`, inserts it into that role's buffer, and returns scores [B]."""
        buffer = self.level_buffers[role]
        scores = self.scorer.compute_scores(result, buffer, role)
        metadata = LevelMetadata(scores, result.get_summary(role).outcome.best_return)
        buffer.insert_levels(result.batch.levels, metadata, context)
        return scores

    def compute_metrics(self, iteration: int) -> dict[str, float]:
        """Returns each buffer's statistics, and the watched metrics of the levels it replays."""
        context = IterationContext(0, iteration, evaluating=True)
        scalars: dict[str, float] = {}
        for role, buffer in self.level_buffers.items():
            metrics = buffer.compute_metrics(iteration)
            if metrics["Fill"]:
                key = context.make_key(key_labels.BUFFER_METRICS)
                levels = buffer.sample_levels(_METRICS_SAMPLE_SIZE, key, context)
                metrics |= self.level_metrics.select_watched(
                    self.level_metrics.compute_means(levels)
                )
            prefix = get_buffer_tag_prefix(role)
            scalars |= {f"{prefix}/{name}": value for name, value in metrics.items()}
        return scalars

    def get_checkpoint_state(self) -> dict[str, list[tf.Variable]]:
        return get_buffer_checkpoint_state(self.level_buffers)


def get_buffer_checkpoint_state(
    buffers: Mapping[Role, LevelBuffer],
) -> dict[str, list[tf.Variable]]:
    return {f"{role}_level_buffer": list(buffer.variables) for role, buffer in buffers.items()}


def get_buffer_tag_prefix(role: Role) -> str:
    """Returns the prefix of the TensorBoard tags of `role`'s buffer."""
    return "Buffer" if role is Role.PROTAGONIST else f"Buffer_{role}"
