"""Checks the methods that sample, mutate, compare and measure levels."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from paired.domain_checks import mismatches
from paired.domain_checks.game_checks import EpisodeResults
from paired.domain_checks.method_checker import BATCH_SIZE, MethodChecker, derive_keys
from uedcore import nests
from uedcore.domain import Domain, is_overridden
from uedcore.nests import Nest

_EDIT_ATTEMPTS = 4  # A single edit may change nothing by chance.


def sample_levels(domain: Domain, checker: MethodChecker) -> Nest:
    """Checks `domain.sample_levels`, and returns BATCH_SIZE levels."""
    levels = checker.wrap_method("sample_levels", domain.sample_levels)(derive_keys("levels"))
    leaves = tf.nest.flatten(levels)
    if not leaves or any(leaf is None for leaf in leaves):
        raise checker.log.record_fatal("sample_levels must return a tensor or a nest of tensors")
    return levels


def check_level_methods(
    domain: Domain,
    levels: Nest,
    checker: MethodChecker,
    episodes: EpisodeResults | None,
    builder_metric_names: list[str] | None,
) -> None:
    """Checks the methods of `domain` that take a batch of levels.

    Args:
        domain: The domain under test.
        levels: A result of `domain.sample_levels`.
        checker: Calls the methods and records violations.
        episodes: The episodes on `levels`. None skips the checks that need them.
        builder_metric_names: The keys of `builder.metrics`. None skips the checks that need them.
    """
    log = checker.log
    with log.isolate_checks():
        _check_equal(domain, levels, checker)
    with log.isolate_checks():
        _check_edit(domain, levels, checker)
    with log.isolate_checks():
        _check_metric_names(domain, levels, checker, builder_metric_names)
    with log.isolate_checks():
        _check_solvable(domain, levels, checker, episodes)
    with log.isolate_checks():
        _check_best_return(domain, levels, checker, episodes)
    with log.isolate_checks():
        checker.check_optional_vector("solution_length", domain.solution_length, tf.float32, levels)
    checker.check_images("draw", domain.draw, levels)


def check_metrics(name: str, function: Callable, checker: MethodChecker, *args: Nest) -> list[str]:
    """Checks a `metrics` method, and returns its keys. Values may be NaN, and may compare rows."""
    metrics = checker.wrap_method(name, function, finite=False, row_wise=False)(*args)
    if not (isinstance(metrics, dict) and all(isinstance(key, str) for key in metrics)):
        raise checker.log.record_fatal(f"{name} must return a dict of tensors by name")
    specs = dict.fromkeys(metrics, tf.TensorSpec([]))
    if detail := mismatches.describe_spec_mismatch(dict(metrics), specs):
        checker.log.record_violation(f"{name} has the wrong dtype or shape", detail)
    return list(metrics)


def _check_equal(domain: Domain, levels: Nest, checker: MethodChecker) -> None:
    if is_overridden(domain, "equal"):
        is_equal = checker.wrap_method("equal", domain.equal)(levels, levels)
        checker.require_vector("equal", is_equal, tf.bool)
        if not np.all(is_equal):
            checker.log.record_violation("equal returns false for a level and itself")
    if not mismatches.describe_difference(levels, nests.take(levels, [0] * BATCH_SIZE)):
        checker.log.record_violation("sample_levels returns the same level for every key")


def _check_edit(domain: Domain, levels: Nest, checker: MethodChecker) -> None:
    edit, has_changed = checker.wrap_method("edit", domain.edit), False
    for attempt in range(_EDIT_ATTEMPTS):
        if (edited := edit(levels, derive_keys("edit", attempt))) is None:
            return
        checker.require_spec(
            "edit does not match sample_levels", edited, nests.get_row_spec(levels)
        )
        has_changed |= not all(
            map(np.array_equal, tf.nest.flatten(levels), tf.nest.flatten(edited), strict=True)
        )
    if not has_changed:
        checker.log.record_violation("edit changes no level")


def _check_metric_names(
    domain: Domain, levels: Nest, checker: MethodChecker, builder_metric_names: list[str] | None
) -> None:
    log, solved = checker.log, tf.range(BATCH_SIZE) % 2 == 0
    names = check_metrics("metrics", domain.metrics, checker, levels, solved)
    if isinstance(watched := domain.watched_metrics, str):
        raise log.record_fatal(f"watched_metrics must be a tuple, such as ({watched!r},)")
    if missing := [name for name in watched if name not in names]:
        log.record_violation("watched_metrics has names that metrics lacks", str(missing))
    if is_overridden(domain, "metric_titles") and builder_metric_names is not None:
        titles = checker.call_on_host("metric_titles", lambda: dict(domain.metric_titles()))
        if missing := [name for name in titles if name not in names + builder_metric_names]:
            log.record_violation("metric_titles has names that metrics lacks", str(missing))


def _check_solvable(
    domain: Domain, levels: Nest, checker: MethodChecker, episodes: EpisodeResults | None
) -> None:
    solvable = checker.check_optional_vector("solvable", domain.solvable, tf.bool, levels)
    if solvable is not None and episodes and (episodes.solved & ~solvable).any():
        checker.log.record_violation("solvable is false for a level that was solved")


def _check_best_return(
    domain: Domain, levels: Nest, checker: MethodChecker, episodes: EpisodeResults | None
) -> None:
    bound = checker.check_optional_vector("best_return", domain.best_return, tf.float32, levels)
    if bound is None or episodes is None:
        return
    if (is_exceeded := episodes.best_return > bound + 1e-4 * (1 + np.abs(bound))).any():
        checker.log.record_violation(
            "best_return is not an upper bound",
            f"the value is {bound[is_exceeded][0]:g} on a level where an episode's return was "
            f"{episodes.best_return[is_exceeded][0]:g}",
        )
