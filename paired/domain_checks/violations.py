"""Collects protocol violations, so that one failed check does not hide the others."""

import contextlib
import re
import traceback
from collections.abc import Iterator
from pathlib import Path

import uedcore
from uedcore.errors import UserError

_LIBRARY_PATH_NAMES = {"site-packages", "dist-packages", "contextlib.py"}
_FRAMEWORK_DIRECTORIES = (Path(__file__).parent, Path(uedcore.__file__).parent)
_MAX_MESSAGE_LENGTH = 300


class DomainError(UserError):
    """A domain violates the domain protocol. `problems` has one message for each violation."""

    def __init__(self, domain_name: str, violations: list[str], skipped_checks: list[str]) -> None:
        count = len(violations)
        lines = [f"{domain_name} has {count} protocol violation{'s' * (count > 1)}:"]
        lines += [f"- {violation}" for violation in violations]
        lines += [f"Skipped {checks}." for checks in skipped_checks]
        super().__init__("\n".join(lines))
        self.problems = violations


class ChecksAborted(Exception):
    """A recorded violation prevents the checks that depend on it from running."""


class ViolationLog:
    """The violations so far, and the checks that were skipped because of them."""

    def __init__(self) -> None:
        self._messages: dict[str, str] = {}
        self.skipped_checks: list[str] = []

    @property
    def violations(self) -> list[str]:
        return list(self._messages.values())

    def record_violation(self, summary: str, detail: str = "") -> None:
        """Records a violation. If `summary` repeats, only its first `detail` is kept."""
        self._messages.setdefault(summary, f"{summary}{detail and ': '}{detail.rstrip('.')}.")

    def record_fatal(self, summary: str, detail: str = "") -> ChecksAborted:
        """Records a violation, and returns the exception that aborts the dependent checks."""
        self.record_violation(summary, detail)
        return ChecksAborted()

    def abort_on_any(self, details_by_summary: dict[str, str]) -> None:
        """Records each violation whose detail is not empty, and then aborts if there was one."""
        for summary, detail in details_by_summary.items():
            if detail:
                self.record_violation(summary, detail)
        if any(details_by_summary.values()):
            raise ChecksAborted

    @contextlib.contextmanager
    def isolate_checks(self, description: str = "") -> Iterator[None]:
        """Catches `ChecksAborted`, and then lists a non-empty `description` as skipped."""
        try:
            yield
        except ChecksAborted:
            if description:
                self.skipped_checks.append(description)

    @contextlib.contextmanager
    def record_exceptions(self, summary: str) -> Iterator[None]:
        """Converts an exception from the domain's code to a fatal violation."""
        try:
            yield
        except ChecksAborted:
            raise
        except Exception as error:
            raise self.record_fatal(summary, _describe_exception(error)) from None


def _describe_exception(error: Exception) -> str:
    """Formats `error` on one line, with its innermost location in the user's code."""
    text = str(getattr(error, "message", error))
    if operation := re.search(r"No registered '(\w+)' OpKernel for XLA", text):
        return f"XLA has no {operation[1]} operation"
    text = " ".join(re.sub(r"\{\{.*?\}\}", "", text).split())
    if len(text) > _MAX_MESSAGE_LENGTH:
        text = f"{text[:_MAX_MESSAGE_LENGTH]} [...]"
    locations = [
        f" at {Path(frame.filename).name}, line {frame.lineno}"
        for frame in traceback.extract_tb(error.__traceback__)
        if _is_user_file(Path(frame.filename))
    ]
    return f"{type(error).__name__}{locations[-1] if locations else ''}: {text}"


def _is_user_file(path: Path) -> bool:
    is_framework = any(map(path.is_relative_to, _FRAMEWORK_DIRECTORIES))
    return not is_framework and _LIBRARY_PATH_NAMES.isdisjoint(path.parts)
