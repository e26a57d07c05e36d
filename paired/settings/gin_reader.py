"""Parses gin files statement by statement, preserving their order and source locations."""

import tokenize
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import gin
from gin import config_parser

from paired.core.imports import import_module
from paired.core.working_directory import find_run_directory
from paired.settings import gin_registry, gin_text, names, original_flags, presets
from uedcore import text_files
from uedcore.errors import UserError, unknown
from uedcore.signatures import get_signature

MAX_INCLUDE_DEPTH = 50
MAX_FILE_COUNT = 1_000  # This limit and the next count a file once per include.
MAX_TOTAL_BYTES = 1_000_000

TRAIN_EVAL_SELECTOR = "train_adversarial_env.train_eval"


class GinSource(NamedTuple):
    """A gin file, or one `--gin_param`."""

    label: str
    path: Path | None = None
    preset: str | None = None
    is_in_run_directory: bool = False

    def format_location(self, line: int | None) -> str:
        return f"{self.label}, line {line}" if self.path else self.label


class Binding(NamedTuple):
    """`scope/selector.argument = value`. A macro's name is the scope of `gin.macro.value`."""

    scope: str
    selector: str  # The full selector.
    argument: str
    value: Any
    location: str
    preset: str | None


class GinReader:
    """Parses gin into bindings without applying them. It executes `import` statements."""

    def __init__(self) -> None:
        self.source_labels: list[str] = []
        self._include_stack: list[Path] = []
        self._file_count = self._character_count = 0

    def read_param(self, param: str) -> Iterator[Binding]:
        text = param.strip().replace("\r\n", "\n")
        return self._read_text(text, GinSource(f"--gin_param={text!r}"))

    def read_file(
        self, name: str, parent: GinSource | None = None, location: str = ""
    ) -> Iterator[Binding]:
        """Yields the bindings of a preset or file, which `parent` includes at `location`."""
        unresolved_path = presets.find_gin_file(name, parent.path if parent else None, location)
        path, preset = unresolved_path.resolve(), presets.find_preset_name(unresolved_path)
        text = text_files.read_text(path, MAX_TOTAL_BYTES)
        self._check_limits(path, len(text))
        is_in_run_directory = not preset and find_run_directory(unresolved_path) is not None
        source = GinSource(
            f"preset {preset}" if preset else str(path), path, preset, is_in_run_directory
        )
        if not (parent and parent.preset) and source.label not in self.source_labels:
            self.source_labels.append(source.label)
        self._include_stack.append(path)
        yield from self._read_text(text, source)
        self._include_stack.pop()

    def _check_limits(self, path: Path, character_count: int) -> None:
        self._file_count += 1
        self._character_count += character_count
        if path in self._include_stack:
            raise UserError(f"{path} includes itself.")
        if len(self._include_stack) > MAX_INCLUDE_DEPTH:
            raise UserError(f"{path} exceeds the limit of {MAX_INCLUDE_DEPTH} nested includes.")
        if self._file_count > MAX_FILE_COUNT or self._character_count > MAX_TOTAL_BYTES:
            raise UserError(
                f"{path} exceeds the limit of {MAX_FILE_COUNT:,} gin files or "
                f"{MAX_TOTAL_BYTES:,} characters in total, counting every include."
            )

    def _read_text(self, text: str, source: GinSource) -> Iterator[Binding]:
        for statement in _parse_statements(text, source):
            location = source.format_location(statement.location.line_num)
            match statement:
                case config_parser.BindingStatement():
                    yield _create_binding(statement, location, source)
                case config_parser.BlockDeclaration():
                    pass  # Its bindings follow.
                case _ if source.is_in_run_directory:
                    raise UserError(
                        f"{location} is an import or an include inside a run directory, where "
                        "paired writes neither. Delete the line, or pass --fork_from=RUN instead."
                    )
                case config_parser.IncludeStatement():
                    yield from self.read_file(statement.filename, source, location)
                case config_parser.ImportStatement():
                    _run_import(statement, location)


def _parse_statements(text: str, source: GinSource) -> Iterator[Any]:
    """Parses lazily, as an `import` registers the names that later lines refer to."""
    parser = None
    try:
        parser = config_parser.ConfigParser(
            gin_text.normalize_text(text) + "\n", _ReferenceChecker(source)
        )
        yield from parser
    except SyntaxError as error:
        cause = gin_text.describe_syntax_error(error.msg, error.text or "")
        location = source.format_location(error.lineno)
        raise UserError(f"Syntax error in {location}: {cause}.") from None
    except tokenize.TokenError as error:
        cause, (line, _) = error.args
        cause = gin_text.describe_syntax_error(cause, "".join(text.split("\n")[line - 1 : line]))
        raise UserError(f"Syntax error in {source.format_location(line)}: {cause}.") from None
    except (ValueError, TypeError) as error:  # Such as an unknown name, or a list as a dict key.
        location = source.format_location(parser.current_token.start[0] if parser else 1)
        raise UserError(f"{location}: {str(error).splitlines()[0]}") from None


def _run_import(statement: config_parser.ImportStatement, location: str) -> None:
    if statement.module.startswith("__gin__"):
        raise UserError(
            f"{location}: dynamic registration is not supported, because a stored run may name "
            "only registered callables. Delete the line, and mark the callable with @gin.register."
        )
    try:
        import_module(statement.module)
    except UserError as error:
        hint = f" In gin, `{statement.format()}` must name a module." * statement.is_from
        raise UserError(f"{location}: {error}{hint}") from None


def _create_binding(
    statement: config_parser.BindingStatement, location: str, source: GinSource
) -> Binding:
    scope, name, argument, value, _ = statement
    if not argument:
        macro = f"{scope}/{name}" if scope else name
        return Binding(macro, gin_registry.MACRO_SELECTOR, "value", value, location, source.preset)
    if name.rpartition(".")[2] in original_flags.REJECTED_CONFIGURABLES:
        names.get_field(argument, location)
        raise UserError(f"{name} in {location} is not supported. Bind train_eval.{argument}.")
    selector = _resolve_selector(name, location)
    if selector != TRAIN_EVAL_SELECTOR:
        _check_argument(name, selector, argument, location)
    elif scope:
        raise UserError(f"train_eval takes no scope, but has {scope!r} in {location}.")
    elif argument != "root_dir":
        names.get_field(argument, location)
    return Binding(scope, selector, argument, value, location, source.preset)


def _check_argument(name: str, selector: str, argument: str, location: str) -> None:
    parameters = get_signature(gin_registry.get_target(selector)).parameters
    has_var_keyword = any(
        parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()
    )
    if argument not in parameters and not has_var_keyword:
        known_names = [f"{name}.{parameter}" for parameter in parameters]
        raise unknown("binding", f"{name}.{argument}", known_names, location)
    if argument == "env_name":
        raise UserError(f"{name}.env_name in {location} is not used. Bind train_eval.env_name.")


class _ReferenceChecker(gin.config.ParserDelegate):
    """Validates each @name reference during parsing."""

    def __init__(self, source: GinSource) -> None:
        super().__init__()
        self._source = source

    def configurable_reference(self, scoped_selector: str, evaluate: bool) -> Any:
        selector = _resolve_selector(scoped_selector.rpartition("/")[2])
        if (
            self._source.is_in_run_directory
            and selector not in gin_registry.get_registered_targets()
        ):
            raise UserError(f"A file in a run directory cannot name the library's @{selector}.")
        return super().configurable_reference(scoped_selector, evaluate)


def _resolve_selector(name: str, location: str = "") -> str:
    matches = gin_registry.match_selectors(name)
    if len(matches) > 1:
        raise UserError(
            f"The gin name {name!r}{location and f' in {location}'} is ambiguous. It matches "
            f"{', '.join(matches)}."
        )
    if not matches:
        known_names = [
            selector.rpartition(".")[2] for selector in gin_registry.get_registered_targets()
        ]
        raise unknown("gin name", name, known_names, location)
    return matches[0]
