"""Flag parsing, help, `--import` and output paths for all commands.

A command is a module. Its docstring is its help, `define_flags(flags)` declares its flags, and
`run_command(flags, paths)` executes it. An optional `prepare_imports(flags)` precedes `--import`.
"""

import os
import textwrap
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from absl import flags, logging

from paired.core.imports import import_module
from paired.core.output import escape_for_stdout, write_user_file
from paired.core.paths import expand_user_path
from uedcore.errors import UserError, unknown

HELP_FLAGS = ("-h", "-help", "--help", "--helpshort", "--helpfull")
HIDDEN_HELP = "(hidden)"  # A flag with this help text is omitted from --help.
_ABSL_MULTI_FLAG_SUFFIX = ";\n    repeat this option to specify a list of values"


def run_command(command: ModuleType, arguments: Sequence[str]) -> None:
    """Parses `arguments`, imports the `--import` modules, and runs `command` or prints its help.

    Raises:
        UserError: A flag is unknown or malformed, or a module cannot be imported.
    """
    values = flags.FlagValues()
    command.define_flags(values)
    flags.DEFINE_multi_string(
        "import", [], "A module that registers custom components.", flag_values=values
    )
    if any(argument in HELP_FLAGS for argument in arguments):
        print(_format_help(command, values))
        return
    logging.set_verbosity(logging.ERROR)
    for flag in flags.FLAGS.get_flags_for_module(logging):  # Such as --verbosity.
        values[flag.name] = flag
    try:
        _, *paths = values(["paired", *arguments])
    except flags.UnrecognizedFlagError as error:
        raise unknown("flag", f"--{error.flagname}", [f"--{name}" for name in values]) from None
    except (flags.Error, ValueError) as error:
        raise UserError(" ".join(str(error).split())) from None
    if hasattr(command, "prepare_imports"):
        command.prepare_imports(values)
    for module in getattr(values, "import"):
        import_module(module)
    command.run_command(values, paths)


def reject_positional_arguments(paths: Sequence[str]) -> None:
    """Rejects positional arguments, for a command that takes only flags."""
    if paths:
        raise UserError(f"Unexpected argument {paths[0]!r}. Flags have the form --name=value.")


def validate_output_path(text: str, *suffixes: str) -> Path:
    """Returns the expanded `--output` path. Call it before computing the output.

    Raises:
        UserError: The path has none of `suffixes`, is not a regular file, or is not writable.
    """
    path = expand_user_path(text)
    if path.suffix.lower() not in suffixes or (path.exists() and not path.is_file()):
        raise UserError(f"--output must be a file ending in {' or '.join(suffixes)}, not {text!r}.")
    directory = next(parent for parent in path.resolve().parents if parent.exists())
    if not (directory.is_dir() and os.access(directory, os.W_OK)):
        raise UserError(f"Cannot write {path}: {directory} is not a writable directory.")
    return path


def write_output(path: Path, data: bytes) -> None:
    """Atomically writes `data` to `path`, and prints the path."""
    write_user_file(path, data)
    print(escape_for_stdout(f"Wrote {path}"))


def _format_help(command: ModuleType, values: flags.FlagValues) -> str:
    lines = [command.__doc__ or ""]
    for flag in (values[name] for name in values if values[name].help != HIDDEN_HELP):
        name = f"--[no]{flag.name}" if flag.boolean else f"--{flag.name}"
        default = "" if flag.default in (None, []) or flag.boolean else f" Default: {flag.default}."
        help_text = flag.help.replace(_ABSL_MULTI_FLAG_SUFFIX, " Repeatable.")
        text = f"  {name:<32}{help_text}{default}"
        lines.append(textwrap.fill(text, width=100, subsequent_indent=" " * 34))
    return "\n".join(lines)
