"""The entry point of the checks. Importing it does not import TensorFlow."""

from __future__ import annotations  # So that `inspect.signature` needs no TensorFlow import.

from typing import TYPE_CHECKING

from paired.domain_checks.violations import DomainError, ViolationLog
from uedcore import validation
from uedcore.errors import UserError

if TYPE_CHECKING:
    from uedcore.domain import Domain


def check_domain(domain: Domain, *, max_steps: int = 5000, compiled: bool = True) -> None:
    """Calls each method of a domain on a small batch, and runs episodes with simple actions.

    Args:
        domain: The domain instance, such as `MyDomain("my env")`.
        max_steps: The number of steps within which every episode must end.
        compiled: Whether to test XLA compilation too. False is faster, and allows a debugger.

    Raises:
        DomainError: A `UserError` with one line for each violation of the protocol.
        UserError: An argument is invalid.
    """
    from paired.domain_checks import builder_checks, game_checks, level_checks, suite_checks
    from paired.domain_checks.method_checker import MethodChecker
    from uedcore.domain import Domain

    if not isinstance(domain, Domain):
        hint = " Call it with an env_name first." if callable(domain) else ""
        raise UserError(f"domain must be an instance of Domain, not {domain!r}.{hint}")
    validation.validate_integer("max_steps", max_steps, 1)
    log = ViolationLog()
    checker = MethodChecker(log, compiled)
    with log.isolate_checks("the checks that need levels"):
        levels = level_checks.sample_levels(domain, checker)
        episodes, builder_metric_names = None, None
        with log.isolate_checks("the remaining checks of the game"):
            episodes = game_checks.check_game(domain, levels, checker, max_steps)
        with log.isolate_checks("the remaining checks of the builder"):
            builder_metric_names = builder_checks.check_builder(domain, levels, checker)
        level_checks.check_level_methods(domain, levels, checker, episodes, builder_metric_names)
        suite_checks.check_suites(domain, levels, checker, step_games=episodes is not None)
    if log.violations:
        raise DomainError(type(domain).__name__, log.violations, log.skipped_checks)
