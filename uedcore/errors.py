"""Errors that the command line prints as one line, without a traceback."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """Invalid input. The message names the cause and, if there is one, the fix."""


class WrongEnvError(UserError):
    """Levels need the rules of another env of the same domain.

    Attributes:
        env_name: The name of an env that supports the levels.
    """

    def __init__(self, message: str, env_name: str = "") -> None:
        super().__init__(message)
        self.env_name = env_name


class MissingCapabilityError(UserError):
    """A feature needs an optional method that the domain does not implement."""


class TrainingError(RuntimeError):
    """A run cannot continue. Its last checkpoint is intact."""


class DomainRuntimeError(TrainingError):
    """A host-side domain raised an exception, or its worker process exited."""


def unknown(kind: str, name: str, known: Iterable[str], where: str = "") -> UserError:
    """Creates the error for an unrecognized name, with the closest valid name as a hint.

    Args:
        kind: The category of the name, such as "suite".
        name: The unrecognized name.
        known: The valid names.
        where: The source of the name, such as a file path, or "".
    """
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0)
    hint = f" The nearest is {by_lower_case[nearest[0]]!r}." if nearest else ""
    return UserError(f"Unknown {kind} {name!r}{where and f' in {where}'}.{hint}")
