"""Batch means of a domain's level metrics."""

import functools
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from paired.core import key_labels
from paired.core.compilation import CompilationCache
from uedcore import nests, rng
from uedcore.domain import Domain
from uedcore.nests import Nest
from uedcore.rng import Key

_REFERENCE_LEVEL_COUNT = 1024


class LevelMetrics:
    """Computes `Domain.metrics` with XLA, and averages it on the host."""

    def __init__(self, domain: Domain, cache: CompilationCache) -> None:
        self._watched_names = domain.watched_metrics
        self._compiled_metrics = cache.compile_function(domain.metrics)
        self._compiled_reference = cache.compile_function(
            functools.partial(_compute_reference_metrics, domain)
        )

    def compute_means(self, levels: Nest, solved: np.ndarray | None = None) -> dict[str, float]:
        """Returns each metric's mean over B levels. `solved` is bool [B], by default all false."""
        solved = np.zeros(nests.size(levels), bool) if solved is None else solved
        return compute_nan_means(self._compiled_metrics(levels, tf.constant(solved)))

    def select_watched(self, means: Mapping[str, float], *extra_names: str) -> dict[str, float]:
        """Returns the entries of `means` in `Domain.watched_metrics` or `extra_names`."""
        return {name: means[name] for name in (*self._watched_names, *extra_names) if name in means}

    @functools.cached_property
    def reference_means(self) -> dict[str, float]:
        """The watched metrics of random levels."""
        return compute_nan_means(self._compiled_reference(rng.key(key_labels.REFERENCE_LEVELS)))


def compute_nan_means(metrics: Mapping[str, tf.Tensor]) -> dict[str, float]:
    """Averages each float32 [B] over its non-NaN entries, and omits a metric that has none."""
    defined = {name: values.numpy()[~np.isnan(values)] for name, values in metrics.items()}
    return {name: float(values.mean()) for name, values in defined.items() if values.size}


def _compute_reference_metrics(domain: Domain, key: Key) -> dict[str, tf.Tensor]:
    levels = domain.sample_levels(rng.split(key, _REFERENCE_LEVEL_COUNT))
    metrics = domain.metrics(levels, tf.zeros([_REFERENCE_LEVEL_COUNT], tf.bool))
    return {name: metrics[name] for name in domain.watched_metrics}
