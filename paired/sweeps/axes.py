"""Parses `--vary` flags into the axes of a sweep."""

import dataclasses
import re
import tokenize
from collections.abc import Sequence
from typing import Any, NamedTuple

from gin import config_parser

from paired.settings import names, original_flags
from uedcore.errors import UserError

_EXAMPLE_FLAG = "--vary='learning_rate=[1e-3, 3e-3]'"


class AxisValue(NamedTuple):
    """One value of one varied parameter."""

    name: str  # The left-hand side of a gin binding.
    value: Any

    @property
    def short_name(self) -> str:
        return self.name.removeprefix("train_eval.")

    @property
    def binding(self) -> str:
        return f"{self.name}={self.value!r}"


def parse_axes(texts: Sequence[str]) -> list[list[AxisValue]]:
    """Parses each `name=[a, b]` in `texts` into a list of values.

    Raises:
        UserError: A text is malformed, a setting is unknown, or a name or value is duplicated.
    """
    axes = [_parse_axis(text) for text in texts]
    short_names = [axis[0].short_name for axis in axes]
    canonical_names = [original_flags.resolve_alias(name).name for name in short_names]
    reject_duplicates("--vary", canonical_names)
    return axes


def reject_duplicates(flag: str, values: Sequence[Any]) -> None:
    for index, value in enumerate(values):
        if value in values[:index]:
            raise UserError(f"{flag} contains {value} twice.")


def _parse_axis(text: str) -> list[AxisValue]:
    name, _, list_text = (token.strip() for token in text.partition("="))
    if not (re.fullmatch(r"%?[\w./]+", name) and list_text.startswith("[")):
        raise UserError(f"--vary={text!r} must be a name and a list, as in {_EXAMPLE_FLAG}.")
    try:
        (statement,) = config_parser.ConfigParser(f"values = {list_text}\n", _DeferringDelegate())
    except SyntaxError, ValueError, TypeError, tokenize.TokenError:
        raise UserError(
            f"--vary={text!r} is not a list of gin values, as in {_EXAMPLE_FLAG}. "
            "Strings need quotes."
        ) from None
    if not statement.value:
        raise UserError(f"--vary={text!r} has no values.")
    reject_duplicates(f"--vary={name}", [repr(value) for value in statement.value])
    if name.isidentifier():
        names.get_field(name, "--vary")  # Rejects an unknown setting.
        name = f"train_eval.{name}"
    return [AxisValue(name.removeprefix("%"), value) for value in statement.value]


@dataclasses.dataclass(frozen=True, repr=False)
class _UnresolvedReference:
    text: str

    def __repr__(self) -> str:
        return self.text


class _DeferringDelegate(config_parser.ParserDelegate):
    """Keeps `@name` and `%name` as text, to be resolved with each run's other bindings."""

    def configurable_reference(self, scoped_selector: str, evaluate: bool) -> _UnresolvedReference:
        return _UnresolvedReference(f"@{scoped_selector}{'()' * evaluate}")

    def macro(self, name: str) -> _UnresolvedReference:
        return _UnresolvedReference(f"%{name}")
