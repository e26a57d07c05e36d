"""Checks a domain's held-out suites and level files."""

import tempfile
from pathlib import Path

import tensorflow as tf

from paired.domain_checks import mismatches
from paired.domain_checks.method_checker import BATCH_SIZE, MethodChecker, derive_keys
from paired.runs.run_directory import write_levels
from uedcore import nests
from uedcore.domain import Domain, HeldOut, is_overridden
from uedcore.errors import UserError
from uedcore.nests import Nest

_UNKNOWN_SUITE = "no such suite"


def check_suites(domain: Domain, levels: Nest, checker: MethodChecker, *, step_games: bool) -> None:
    """Checks the suites, and a round trip of `levels` through files.

    Args:
        domain: The domain under test.
        levels: A result of `domain.sample_levels`.
        checker: Calls the methods and records violations.
        step_games: Whether to step each entry's game, which requires a valid `domain.game`.
    """
    log = checker.log
    suite_checker = _SuiteChecker(domain, levels, checker, step_games)
    purposes = {domain.default_suite: "the default_suite", "tune": "which training evaluates"}
    for name, purpose in purposes.items():
        with log.isolate_checks():
            suite = checker.call_on_host(f"suite({name!r}), {purpose},", domain.suite, name)
            suite_checker.check_suite(f"suite({name!r})", suite)
    with log.isolate_checks():
        if is_overridden(domain, "stress_test"):
            entry = checker.call_on_host("stress_test", domain.stress_test)
            suite_checker.check_suite("stress_test", [entry])
    summary = "suite must raise a UserError for an unknown name"
    with log.isolate_checks(), log.record_exceptions(summary):
        if _has_suite(domain, _UNKNOWN_SUITE):
            log.record_violation(
                summary, "a misspelled --suite would be evaluated without an error"
            )
    with log.isolate_checks():
        _check_level_files(domain, levels, checker, suite_checker)


def _has_suite(domain: Domain, name: str) -> bool:
    try:
        domain.suite(name)
    except UserError:
        return False
    return True


class _SuiteChecker:
    """Checks suites. Each pair of a game and a level spec is stepped once."""

    def __init__(
        self, domain: Domain, levels: Nest, checker: MethodChecker, step_games: bool
    ) -> None:
        self._domain, self._checker, self._step_games = domain, checker, step_games
        # `check_game` has covered `domain.game` on random levels.
        self._checked_pairs = [(domain.game, str(nests.get_row_spec(levels)))] if step_games else []

    def check_suite(self, source: str, suite: list[HeldOut]) -> None:
        """Checks `suite`, which the method `source` returned."""
        log = self._checker.log
        has_entries = isinstance(suite, list | tuple) and suite
        if not (has_entries and all(isinstance(entry, HeldOut) for entry in suite)):
            raise log.record_fatal(f"{source} must return at least one HeldOut")
        names = [entry.name for entry in suite]
        if not all(isinstance(name, str) and names.count(name) == 1 for name in names):
            log.record_violation(f"{source} must return entries with unique names", str(names))
        for entry in suite:
            self._check_entry(f"{entry.name!r} in {source}", entry)

    def _check_entry(self, name: str, entry: HeldOut) -> None:
        checker, log, keys = self._checker, self._checker.log, derive_keys("suite")
        label = f"Sampling {name}"
        levels, second_levels = (checker.call_on_host(label, entry.sample, keys) for _ in range(2))
        if detail := mismatches.describe_batch_mismatch(levels, BATCH_SIZE):
            raise log.record_fatal(f"{label} must return one level for each key", detail)
        if detail := mismatches.describe_difference(levels, second_levels):
            log.record_violation(f"{label} returns different levels for the same keys", detail)
        game, pair = entry.game, (entry.game, str(nests.get_row_spec(levels)))
        if not self._step_games or pair in self._checked_pairs:
            return
        self._checked_pairs.append(pair)
        observation_spec = self._domain.game.observation_spec
        action_spec = self._domain.game.action_spec
        with log.record_exceptions(f"The game of {name} fails"), game.in_use():
            if (game.observation_spec, game.action_spec) != (observation_spec, action_spec):
                raise log.record_fatal(f"The game of {name} must have the specs of domain.game")
            state = game.start(levels, keys)
            action = tf.zeros([BATCH_SIZE, *action_spec.shape], action_spec.dtype)
            observation = game.observe(levels, game.step(levels, state, action, keys).state)
            summary = f"The observations of {name} do not match observation_spec"
            checker.require_spec(summary, observation, observation_spec)


def _check_level_files(
    domain: Domain, levels: Nest, checker: MethodChecker, suite_checker: _SuiteChecker
) -> None:
    log = checker.log
    texts = checker.call_on_host("to_text", domain.to_text, levels)
    has_batch_size = isinstance(texts, list | tuple) and len(texts) == BATCH_SIZE
    if not (has_batch_size and all(isinstance(text, str) for text in texts)):
        raise log.record_fatal("to_text must return a list with one string for each level")
    with tempfile.TemporaryDirectory() as directory:
        write_levels(Path(directory), texts)
        with log.isolate_checks():
            name = "load_suite, on to_text's files,"
            if (suite := checker.call_on_host(name, domain.load_suite, directory)) is not None:
                suite_checker.check_suite("load_suite", suite)
        name = "load_levels, on to_text's files,"
        if (loaded := checker.call_on_host(name, domain.load_levels, directory)) is None:
            return
    if detail := mismatches.describe_batch_mismatch(loaded, BATCH_SIZE):
        raise log.record_fatal("load_levels must return one level for each file", detail)
    summary = "load_levels does not match sample_levels"
    checker.require_spec(summary, loaded, nests.get_row_spec(levels))
    if sorted(checker.call_on_host("to_text", domain.to_text, loaded)) != sorted(texts):
        log.record_violation("load_levels does not restore the levels that to_text serialized")
