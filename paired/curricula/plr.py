"""Prioritized Level Replay (Jiang et al., 2021a), with Robust PLR, ACCEL and REPAIRED."""

import dataclasses
from collections.abc import Sequence

import tensorflow as tf

from paired.core import key_labels
from paired.core.iteration import IterationContext
from paired.curricula.base import EvaluateLevels
from paired.curricula.batches import BatchResult, LevelBatch, Origin
from paired.curricula.buffered import BufferedCurriculum
from paired.curricula.level_buffer import LevelBuffer
from paired.curricula.mutation import LevelMutator


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class PLRCurriculum(BufferedCurriculum):
    """Each iteration either replays levels from the buffer or scores new ones.

    With one buffer for each solver, each solver replays from its buffer (REPAIRED).
    """

    mutator: LevelMutator | None  # Mutates replayed levels (ACCEL).
    replay_probability: float
    min_fill: float  # The fraction of each buffer that must be filled before replay starts.
    train_on_new_levels: bool  # If false, this is Robust PLR.
    parallel: bool  # Run replayed, new and mutated batches in every iteration.

    def sample_batches(self, context: IterationContext) -> list[LevelBatch]:
        can_replay = all(
            self._can_replay(buffer, context) for buffer in self.level_buffers.values()
        )
        if can_replay and self.parallel:
            replayed = self._sample_replay_batches(context)
            mutated = [self.mutator.mutate_levels(b, context) for b in replayed if self.mutator]
            return [*replayed, *self._sample_new_batches(context), *mutated]
        if can_replay and (
            context.evaluating
            or context.sample_bernoulli(self.replay_probability, key_labels.REPLAY)
        ):
            return self._sample_replay_batches(context)
        return self._sample_new_batches(context)

    def update_state(
        self,
        results: Sequence[BatchResult],
        evaluate_levels: EvaluateLevels,
        context: IterationContext,
    ) -> list[BatchResult]:
        mutated_batches = []
        for result in results:
            scores, *_ = self._insert_for_each_role(result, context)
            if self.mutator and result.batch.origin is Origin.REPLAYED and not self.parallel:
                summary = next(iter(result.summaries.values()))
                batch = self.mutator.mutate_levels(result.batch, context, scores, summary)
                mutated_batches.append(batch)
        mutated_results = evaluate_levels(mutated_batches, context)
        for result in mutated_results:
            self._insert_for_each_role(result, context)
        return mutated_results

    def _can_replay(self, buffer: LevelBuffer, context: IterationContext) -> bool:
        level_count, min_count = buffer.count_levels(), self.min_fill * buffer.size
        # A generator may have too few distinct levels ever to reach `min_count`.
        timed_out = context.iteration * self.batch_size >= 2 * min_count
        return level_count > 0 and (level_count >= min_count or timed_out)

    def _sample_new_batches(self, context: IterationContext) -> list[LevelBatch]:
        return [
            batch._replace(trainable=self.train_on_new_levels, requires_regret=True)
            for batch in self.generator.sample_batches(context)
        ]

    def _sample_replay_batches(self, context: IterationContext) -> list[LevelBatch]:
        batches = []
        for role, buffer in self.level_buffers.items():
            key = context.make_key(key_labels.REPLAY, role)
            levels = buffer.sample_levels(self.batch_size, key, context)
            only_role = role if len(self.level_buffers) > 1 else None
            batches.append(LevelBatch(Origin.REPLAYED, levels, levels, role=only_role))
        return batches

    def _insert_for_each_role(
        self, result: BatchResult, context: IterationContext
    ) -> list[tf.Tensor]:
        """Returns the scores [B] of each role that ran on the batch and has a buffer."""
        roles = [result.batch.role] if result.batch.role else self.level_buffers
        return [self.insert_levels(result, role, context) for role in roles]
