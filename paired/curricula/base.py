"""The interface between the driver and a curriculum."""

import abc
import types
from collections.abc import Callable, Mapping, Sequence

import tensorflow as tf

from paired.core.iteration import IterationContext
from paired.curricula.batches import BatchResult, LevelBatch
from paired.curricula.level_buffer import LevelBuffer
from paired.settings.agent_settings import Role

# Collects further rollouts with the iteration's agents. They are counted, but not trained on.
type EvaluateLevels = Callable[[Sequence[LevelBatch], IterationContext], list[BatchResult]]


class Curriculum(abc.ABC):
    """Selects each iteration's levels, and maintains the state and metrics of that selection.

    Its `CurriculumSpec` states which roles it requires, before any agent exists.
    """

    level_buffers: Mapping[Role, LevelBuffer] = types.MappingProxyType({})

    @abc.abstractmethod
    def sample_batches(self, context: IterationContext) -> list[LevelBatch]:
        """Returns the iteration's batches, the main one first.

        An agent trains on at most one of them. This changes no state, so evaluation calls it too.
        """

    def update_state(
        self,
        results: Sequence[BatchResult],
        evaluate_levels: EvaluateLevels,
        context: IterationContext,
    ) -> list[BatchResult]:
        """Updates the curriculum from the `results` of its batches, after the agents' update.

        Returns:
            Those results of `evaluate_levels` that should be logged.
        """
        return []

    def compute_metrics(self, iteration: int) -> dict[str, float]:
        """Returns scalars about the curriculum's state, by TensorBoard tag."""
        return {}

    def get_checkpoint_state(self) -> dict[str, list[tf.Variable]]:
        """Returns the variables to store, by checkpoint key."""
        return {}
