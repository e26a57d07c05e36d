"""A prioritized buffer of scored levels, with batched sampling, insertion and eviction."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from paired.core.compilation import CompilationCache, get_config
from paired.core.iteration import IterationContext
from paired.curricula import level_matching, priorities
from uedcore import nests, rng
from uedcore.domain import Domain
from uedcore.nests import Nest
from uedcore.rng import Key
from uedcore.variable_nest import VariableNest

_EMPTY = float("-inf")


class LevelMetadata(NamedTuple):
    """The values stored with B levels: float32 [B], and -inf for a level that is not stored."""

    score: tf.Tensor
    best_return: tf.Tensor  # The maximum over all rollouts on the level.

    @classmethod
    def create_empty(cls, count: int) -> LevelMetadata:
        return cls(*[tf.fill([count], _EMPTY)] * len(cls._fields))


class LevelBufferState(NamedTuple):
    """The contents of N slots. Fields are [N, ...], and checkpoints store them in this order."""

    levels: Nest
    fingerprints: tf.Tensor  # int64
    metadata: LevelMetadata
    added_at: tf.Tensor  # int32: the iteration of the level's insertion.
    updated_at: tf.Tensor  # int32: the iteration of its last rollout.
    ranks: tf.Tensor  # int32. Cached, so that only an insertion sorts the scores.

    @property
    def filled(self) -> tf.Tensor:
        return self.metadata.score > _EMPTY


class LevelBuffer:
    """Stores each distinct level in one slot, and samples by score rank and staleness."""

    def __init__(
        self,
        domain: Domain,
        size: int,
        temperature: float,
        staleness_weight: float,
        cache: CompilationCache,
        *,
        uniform: bool = False,
    ) -> None:
        """Creates an empty buffer.

        Args:
            domain: Supplies the structure of a level, and `equal`.
            size: The number of slots: at least twice the size of an inserted batch.
            temperature: As in `priorities.compute_log_replay_probabilities`.
            staleness_weight: Likewise.
            cache: Compiles the buffer's operations.
            uniform: If true, sampling is uniform, and priorities determine only eviction.
        """
        self.size, self._uniform, self._domain = size, uniform, domain
        self._temperature, self._staleness_weight = temperature, staleness_weight
        levels = tf.nest.map_structure(
            lambda spec: tf.zeros([size, *spec.shape], spec.dtype),
            nests.infer_row_spec(domain.sample_levels),
        )
        zeros, fingerprints = tf.zeros([size], tf.int32), tf.zeros([size], tf.int64)
        metadata = LevelMetadata.create_empty(size)
        self._state = VariableNest(
            LevelBufferState(levels, fingerprints, metadata, zeros, zeros, zeros)
        )
        self.variables = self._state.variables

        compile_method: Callable[..., Callable] = functools.partial(
            cache.compile_function, variables=self.variables
        )
        self._compiled_sample = compile_method(self._sample_levels)
        self._compiled_lookup = compile_method(self._get_metadata)
        self._compiled_insert = compile_method(self._insert_levels)
        self._compiled_count = compile_method(self._count_levels)

    @property
    def state(self) -> LevelBufferState:
        return self._state.read_values()

    def count_levels(self) -> int:
        return int(self._compiled_count())

    def get_top_levels(self, count: int | None = None) -> LevelBufferState:
        """Returns the filled slots by descending score, limited to `count` if that is not None."""
        state = self.state
        return nests.take(state, tf.argsort(state.ranks)[: self.count_levels()][:count])

    def sample_levels(self, count: int, key: Key, context: IterationContext) -> Nest:
        """Samples `count` levels with replacement. Only `insert_levels` resets their staleness."""
        return self._compiled_sample(key, tf.constant(context.iteration), count)

    def get_metadata(self, levels: Nest) -> LevelMetadata:
        return self._compiled_lookup(levels)

    def insert_levels(
        self, levels: Nest, metadata: LevelMetadata, context: IterationContext
    ) -> None:
        """Updates the levels that the buffer contains, and inserts the others by eviction.

        New levels, by descending score, are paired with the empty slots and then with the filled
        slots by ascending replay probability. A level evicts its slot's level if it scores higher.

        Args:
            levels: B levels. Of several duplicates, the last one's score is used.
            metadata: From this iteration's rollouts. A score of -inf is never stored.
            context: Supplies the iteration.
        """
        self._compiled_insert(levels, metadata, tf.constant(context.iteration))

    def clear_levels(self) -> None:
        self._state.write_values(
            self.state._replace(metadata=LevelMetadata.create_empty(self.size))
        )

    def compute_metrics(self, iteration: int) -> dict[str, float]:
        """Returns statistics over all contained levels. Ages are in iterations."""
        state = self.state
        filled = state.filled.numpy()
        if not filled.any():
            return {"Fill": 0.0}
        scores = state.metadata.score.numpy()[filled]
        return {
            "Fill": float(filled.mean()),
            "MeanScore": float(scores.mean()),
            "MaxScore": float(scores.max()),
            "MinScore": float(scores.min()),
            "MeanAge": float(iteration - state.added_at.numpy()[filled].mean()),
            "MeanIdleTime": float(iteration - state.updated_at.numpy()[filled].mean()),
        }

    def get_compilation_config(self) -> tuple[object, ...]:
        priority_parameters = self._temperature, self._staleness_weight, self._uniform
        return get_config(self._domain), self.size, *priority_parameters

    def _compute_log_probabilities(
        self, state: LevelBufferState, iteration: tf.Tensor
    ) -> tf.Tensor:
        staleness = iteration - state.updated_at
        return priorities.compute_log_replay_probabilities(
            state.ranks, staleness, state.filled, self._temperature, self._staleness_weight
        )

    def _count_levels(self) -> tf.Tensor:
        return tf.math.count_nonzero(self.state.filled)

    def _sample_levels(self, key: Key, iteration: tf.Tensor, count: int) -> Nest:
        state = self.state
        if self._uniform:
            weights = state.filled
        else:
            weights = tf.exp(self._compute_log_probabilities(state, iteration))
        return nests.take(state.levels, rng.choice(rng.split(key, count), weights))

    def _find_slots(self, state: LevelBufferState, levels: Nest) -> tuple[tf.Tensor, tf.Tensor]:
        return level_matching.find_matching_slots(
            self._domain, levels, state.levels, state.fingerprints, state.filled
        )

    def _get_metadata(self, levels: Nest) -> LevelMetadata:
        state = self.state
        contained, slot_index = self._find_slots(state, levels)
        empty = LevelMetadata.create_empty(nests.size(contained))
        return nests.where(contained, nests.take(state.metadata, slot_index), empty)

    def _insert_levels(self, levels: Nest, metadata: LevelMetadata, iteration: tf.Tensor) -> None:
        state, fingerprints = self.state, level_matching.compute_fingerprints(levels)
        contained, match_index = self._find_slots(state, levels)
        groups = level_matching.group_duplicates(
            self._domain, levels, fingerprints, contained, match_index
        )
        rows, is_duplicate = tf.range(nests.size(contained)), groups[:, None] == groups
        is_last_duplicate = ~tf.reduce_any(is_duplicate & (rows > rows[:, None]), axis=1)
        is_update = contained & is_last_duplicate

        # Every row is assigned a distinct slot, so that one scatter writes them all.
        candidate_scores = tf.where(~contained & is_last_duplicate, metadata.score, _EMPTY)
        protected_indices = tf.where(contained, match_index, self.size)
        eviction_indices = self._select_eviction_indices(state, protected_indices, iteration)
        eviction_index = tf.gather(eviction_indices, priorities.compute_ranks(candidate_scores) - 1)
        slot_index = tf.where(is_update, match_index, eviction_index)
        previous = nests.take(state, slot_index)

        best_return = tf.reduce_max(tf.where(is_duplicate, metadata.best_return, _EMPTY), axis=1)
        iterations = tf.fill(contained.shape, iteration)
        new_metadata = LevelMetadata(metadata.score, best_return)
        inserted = LevelBufferState(
            levels, fingerprints, new_metadata, iterations, iterations, previous.ranks
        )
        updated = previous._replace(
            metadata=LevelMetadata(
                tf.where(metadata.score > _EMPTY, metadata.score, previous.metadata.score),
                tf.maximum(best_return, previous.metadata.best_return),
            ),
            updated_at=iterations,
        )
        should_evict = candidate_scores > previous.metadata.score
        new_rows = nests.where(is_update, updated, nests.where(should_evict, inserted, previous))
        state = tf.nest.map_structure(
            lambda tensor, values: tf.tensor_scatter_nd_update(tensor, slot_index[:, None], values),
            state,
            new_rows,
        )
        self._state.write_values(
            state._replace(ranks=priorities.compute_ranks(state.metadata.score))
        )

    def _select_eviction_indices(
        self, state: LevelBufferState, protected_indices: tf.Tensor, iteration: tf.Tensor
    ) -> tf.Tensor:
        """Selects B slots to overwrite: empty ones first, then by ascending replay probability.

        Args:
            state: The buffer's contents.
            protected_indices: int32 [B], slots that must not be selected. `size` means none.
            iteration: int32 [], for the staleness.

        Returns:
            int32 [B] distinct slot indices.
        """
        log_probabilities = self._compute_log_probabilities(state, iteration)
        priority = tf.minimum(-log_probabilities, tf.float32.max / 2)
        priority = tf.where(state.filled, priority, tf.float32.max)
        padded = tf.pad(priority, [(0, 1)])  # The extra entry is the target of the index `size`.
        lowest = tf.fill(protected_indices.shape, _EMPTY)
        priority = tf.tensor_scatter_nd_update(padded, protected_indices[:, None], lowest)[:-1]
        return tf.math.top_k(priority, nests.size(protected_indices)).indices
