"""Mutation of replayed levels, as in ACCEL (Parker-Holder et al., 2022)."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from paired.agents.rollout import RolloutSummary
from paired.core import key_labels
from paired.core.compilation import CompilationCache, get_config
from paired.core.component_state import ComponentState
from paired.core.iteration import IterationContext
from paired.curricula.batches import BatchResult, LevelBatch, Origin
from paired.curricula.scores import compute_episode_mean
from paired.settings.run_settings import Settings
from uedcore import nests, rng
from uedcore.domain import Domain, require_capability
from uedcore.nests import Nest
from uedcore.rng import Key


def select_parents(
    rule: str, scores: tf.Tensor, summary: RolloutSummary, children_per_parent: int
) -> tf.Tensor:
    """Selects the parent of each of B children.

    Args:
        rule: The setting `parent_rule`.
        scores: float32 [B], of the replayed levels.
        summary: The rollout on those levels.
        children_per_parent: Used by every rule but "batch".

    Returns:
        int32 [B]: row indices into the replayed batch.
    """
    count = nests.size(scores)
    if rule == "batch":
        return tf.range(count)
    if rule == "low_return":
        value_loss = compute_episode_mean(tf.abs(summary.advantages), summary.ends)
        fitness = value_loss - summary.outcome.mean_return
    else:
        fitness = scores if rule == "hard" else -scores
    fitness = tf.where(tf.math.is_finite(fitness), fitness, float("-inf"))
    return tf.gather(tf.math.top_k(fitness, count).indices, tf.range(count) // children_per_parent)


class LevelMutator:
    """Creates a batch of children from a batch of parents, with `num_edits` edits each."""

    def __init__(
        self,
        settings: Settings,
        domain: Domain,
        cache: CompilationCache,
        component_state: ComponentState,
    ) -> None:
        self._domain, self._component_state = domain, component_state
        self._editor, self._edit_count = settings.level_editor, settings.num_edits
        self._parent_rule, self._is_parallel = settings.parent_rule, settings.parallel_replay
        self._children_per_parent = settings.children_per_parent
        self._discard_unsolvable = settings.discard_unsolvable
        self._compiled_mutation = cache.compile_function(self._apply_edits)

    def mutate_levels(
        self,
        parents: LevelBatch,
        context: IterationContext,
        scores: tf.Tensor | None = None,
        summary: RolloutSummary | None = None,
    ) -> LevelBatch:
        """Selects parents by `parent_rule`, and applies `num_edits` edits to each child.

        Args:
            parents: A batch of B replayed levels.
            context: The source of the random key.
            scores: float32 [B], the parents' scores. If None, each parent has one child.
            summary: The rollout on `parents`. If None, each parent has one child.

        Returns:
            B children, which are not trained on.
        """
        key = context.make_key(key_labels.MUTATION, parents.role or "")
        inputs = parents.levels, key, scores, summary
        if self._editor:
            self._component_state.track_variables(self._editor, self._apply_edits, *inputs)
        levels, unfiltered = self._compiled_mutation(*inputs)
        return LevelBatch(Origin.MUTATED, levels, unfiltered, trainable=False, role=parents.role)

    def check_component(self, result: BatchResult, context: IterationContext) -> None:
        """Runs the editor once, so that an invalid one fails before training starts."""
        summary = next(iter(result.summaries.values()))
        # The same signature as in training, so that the mutation is compiled only once.
        ranking = () if self._is_parallel else (summary.outcome.mean_return, summary)
        self.mutate_levels(result.batch, context, *ranking)

    def get_compilation_config(self) -> tuple[Any, ...]:
        selection = self._parent_rule, self._children_per_parent, self._discard_unsolvable
        return get_config(self._domain), self._editor, self._edit_count, *selection

    def _apply_edits(
        self, levels: Nest, key: Key, scores: tf.Tensor | None, summary: RolloutSummary | None
    ) -> tuple[Nest, Nest]:
        """Returns the children with each unsolvable one replaced by its parent, and as edited."""
        if scores is not None and summary is not None:
            rows = select_parents(self._parent_rule, scores, summary, self._children_per_parent)
            levels = nests.take(levels, rows)
        keys = rng.split(key, nests.size(levels))
        edit: Callable[[Nest, Key], Nest] = self._editor or self._apply_domain_edit
        _, children = tf.while_loop(
            lambda index, _: index < self._edit_count,
            lambda index, children: (index + 1, edit(children, rng.fold(keys, index))),
            (0, levels),
        )
        solvable = self._domain.solvable(children) if self._discard_unsolvable else None
        return children if solvable is None else nests.where(solvable, children, levels), children

    def _apply_domain_edit(self, levels: Nest, keys: Key) -> Nest:
        edited = self._domain.edit(levels, keys)
        return require_capability(edited, self._domain, "edit", "num_edits without level_editor")
