"""Lower bounds on the return that regret is measured against.

The published regret is 0 on a level that both solvers fail, even if it is solvable, so the
adversary avoids the levels that have most to teach. A bound keeps the regret of those positive.
"""

import abc
import functools
from typing import Any

import tensorflow as tf

from paired.core import key_labels
from paired.core.compilation import CompilationCache, get_config
from paired.core.iteration import IterationContext
from paired.curricula.batches import BatchResult
from paired.networks.return_model import ReturnModel
from paired.settings.curriculum_specs import get_curriculum_spec
from paired.settings.run_settings import Settings
from uedcore import nests, rng
from uedcore.domain import Builder, Domain, Features, require_capability
from uedcore.nests import Nest


class ReturnBound(abc.ABC):
    @abc.abstractmethod
    def compute_bound(self, result: BatchResult, context: IterationContext) -> tf.Tensor:
        """Returns float32 [B] for an adversary's batch: -inf where a level has no bound."""

    def get_checkpoint_state(self) -> dict[str, list[tf.Variable]]:
        return {}


class OptimalReturnBound(ReturnBound):
    """A fraction of `Domain.best_return`, which a solver with a partial view cannot reach."""

    def __init__(self, domain: Domain, optimism: float, cache: CompilationCache) -> None:
        self._compiled_bound = cache.compile_function(
            functools.partial(_compute_optimal_bound, domain, optimism)
        )

    def compute_bound(self, result: BatchResult, context: IterationContext) -> tf.Tensor:
        return self._compiled_bound(result.batch.levels)


class LearnedReturnBound(ReturnBound):
    """A fraction of the best return on similar levels, from a model of the solvers' results.

    It is high on a type of level that is solved rarely, and low on one that is never solved.
    """

    def __init__(
        self, builder: Builder, optimism: float, seed: int, cache: CompilationCache
    ) -> None:
        self._builder, self._optimism = builder, optimism
        spec = nests.infer_row_spec(lambda keys: self._compute_features(builder.start(keys)))
        self._model = ReturnModel(spec, rng.derive_seed(seed, key_labels.RETURN_MODEL))
        self._compiled_bound = cache.compile_function(self._compute_bound, self._model.variables)

    def compute_bound(self, result: BatchResult, context: IterationContext) -> tf.Tensor:
        """Predicts the bound, and then trains on the batch unless `context.evaluating`."""
        assert result.batch.generated
        best_returns = [outcome.best_return for outcome in result.outcomes.values()]
        final_state = result.batch.generated.final_state
        return self._compiled_bound(final_state, best_returns, not context.evaluating)

    def get_checkpoint_state(self) -> dict[str, list[tf.Variable]]:
        return {"return_model": self._model.variables}

    def get_compilation_config(self) -> tuple[Any, ...]:
        return get_config(self._builder), self._optimism

    def _compute_features(self, state: Nest) -> Features:
        return self._builder.level_features(state).fill_absent()

    def _compute_bound(
        self, final_state: Nest, best_returns: list[tf.Tensor], should_train: bool
    ) -> tf.Tensor:
        features = self._compute_features(final_state)
        best_return, level_count = tf.reduce_max(best_returns, axis=0), nests.size(final_state)
        # The cap limits extrapolation, such as by an untrained model.
        prediction = tf.minimum(self._model.predict_returns(features), tf.reduce_max(best_return))
        bound = _scale_return(prediction, self._optimism)
        if should_train:
            self._model.update_weights(features, best_return[:level_count])
        padding = [(0, best_return.shape[0] - level_count)]
        return tf.pad(bound, padding, constant_values=float("-inf"))


def create_return_bound(
    settings: Settings, domain: Domain, cache: CompilationCache
) -> ReturnBound | None:
    if not get_curriculum_spec(settings).rewards_regret:
        return None
    match settings.optimistic_return:
        case "optimal":
            return OptimalReturnBound(domain, settings.optimism, cache)
        case "learned":
            return LearnedReturnBound(
                domain.builder, settings.optimism, settings.random_seed, cache
            )
    return None


def _compute_optimal_bound(domain: Domain, optimism: float, levels: Nest) -> tf.Tensor:
    best_return = require_capability(
        domain.best_return(levels), domain, "best_return", "optimistic_return='optimal'"
    )
    return _scale_return(best_return, optimism)


def _scale_return(returns: tf.Tensor, optimism: float) -> tf.Tensor:
    """Scales positive `returns` by `optimism`, and lowers negative ones proportionally."""
    return returns - (1 - optimism) * tf.abs(returns)
