"""Sampling For Learnability (Rutherford et al., 2024)."""

import dataclasses
import math
from collections.abc import Sequence

import tensorflow as tf

from paired.core import key_labels
from paired.core.iteration import IterationContext
from paired.curricula.base import EvaluateLevels
from paired.curricula.batches import BatchResult, LevelBatch, Origin
from paired.curricula.buffered import BufferedCurriculum
from paired.settings.agent_settings import Role
from uedcore import nests

_CONCURRENT_BATCH_COUNT = 4


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class SFLCurriculum(BufferedCurriculum):
    """Periodically refills the buffer with the highest-scoring of many candidate levels."""

    replay_fraction: float  # Of each training batch: uniform samples from the buffer.
    refill_interval: int  # In iterations.
    candidate_count: int
    candidate_rollout_length: int

    def sample_batches(self, context: IterationContext) -> list[LevelBatch]:
        (new_batch,) = self.generator.sample_batches(context)
        buffer = self.level_buffers[Role.PROTAGONIST]
        if not buffer.count_levels():
            return [new_batch]
        key = context.make_key(key_labels.REPLAY)
        replayed_levels = buffer.sample_levels(self.batch_size, key, context)
        is_replayed = tf.range(self.batch_size) < round(self.replay_fraction * self.batch_size)
        levels, unfiltered = (
            nests.where(is_replayed, replayed_levels, new_levels)
            for new_levels in (new_batch.levels, new_batch.unfiltered)
        )
        return [LevelBatch(Origin.REPLAYED, levels, unfiltered)]

    def update_state(
        self,
        results: Sequence[BatchResult],
        evaluate_levels: EvaluateLevels,
        context: IterationContext,
    ) -> list[BatchResult]:
        if context.iteration % self.refill_interval:
            return []
        self.level_buffers[Role.PROTAGONIST].clear_levels()
        batch_indices = range(math.ceil(self.candidate_count / self.batch_size))
        for start in batch_indices[::_CONCURRENT_BATCH_COUNT]:
            candidates = [
                batch._replace(trainable=False, rollout_length=self.candidate_rollout_length)
                for index in batch_indices[start : start + _CONCURRENT_BATCH_COUNT]
                for batch in self.generator.sample_batches(
                    context.derive_context(key_labels.CANDIDATE_LEVELS, index)
                )
            ]
            rollout_context = context.derive_context(key_labels.CANDIDATE_ROLLOUTS, start)
            for result in evaluate_levels(candidates, rollout_context):
                self.insert_levels(result, Role.PROTAGONIST, context)
        return []
