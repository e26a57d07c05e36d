"""Usage: paired train --root_dir=DIR [--gin_file=NAME_OR_PATH]... [--gin_param=BINDING]... [flags]

Trains in DIR, or resumes the run there. In increasing order of precedence, settings come from the
defaults (PAIRED) or the stored settings, gin files in order, gin params, and flags. The size
presets mini, demo and gpu override the other presets in either order.

Every setting is both a flag and a binding train_eval.<name>. Those from --population_size onward
apply to the solvers (protagonist and antagonist), and the optimizer's also to the adversary. Add
the prefix protagonist_, antagonist_ or adversary_ to set one for a single role.
"""

import ast
import dataclasses
import sys
import typing
from typing import Any

from absl import flags

from paired.cli import parsing
from paired.cli.parsing import HIDDEN_HELP
from paired.core import threads
from paired.runs import resolution
from paired.runs.run_directory import RunDirectory
from paired.settings import gin_config, names, original_flags
from paired.settings.components import ComponentSpec
from paired.settings.fields import get_metadata, get_type_alternatives
from paired.settings.presets import list_preset_names
from paired.settings.run_settings import Settings
from paired.training.train_eval import train_eval

_FLAG_NAMES = [
    name
    for name in names.ACCEPTED_NAMES
    if get_type_alternatives(names.get_field(name).type)[0] is not ComponentSpec
]


def define_flags(values: flags.FlagValues) -> None:
    presets = ", ".join(list_preset_names())
    flags.DEFINE_string("root_dir", None, "The run directory.", flag_values=values)
    flags.DEFINE_string("fork_from", None, "A run to copy the settings from.", flag_values=values)
    flags.DEFINE_multi_string("gin_file", [], f"A file, or one of: {presets}.", flag_values=values)
    flags.DEFINE_multi_string("gin_param", [], "A gin binding: name.x=value.", flag_values=values)
    for name in _FLAG_NAMES:
        field = names.get_field(name)
        is_listed = name in names.RUN_FIELDS or name in names.AGENT_FIELDS
        help_text = f"{get_metadata(field).help_text} Default: {field.default}."
        help_text = help_text if is_listed else HIDDEN_HELP
        if get_type_alternatives(field.type)[0] is bool:
            flags.DEFINE_bool(name, None, help_text, flag_values=values)
        else:
            flags.DEFINE_string(name, None, help_text, flag_values=values)
    for name in original_flags.REJECTED_FLAGS:
        flags.DEFINE_string(name, None, HIDDEN_HELP, flag_values=values)


def prepare_imports(values: flags.FlagValues) -> None:
    """Sets the thread count early, as a user's module may initialize TensorFlow when imported."""
    if "tensorflow" in sys.modules:
        return
    run = RunDirectory.from_path(values.root_dir) if values.root_dir else None
    settings = run.read_settings() if run and run.exists() else Settings()
    has_flag = (values.num_threads or "").isdecimal()
    threads.set_thread_count(int(values.num_threads) if has_flag else settings.num_threads)


def run_command(values: flags.FlagValues, paths: list[str]) -> None:
    parsing.reject_positional_arguments(paths)
    parent = None if values.fork_from is None else resolution.read_parent_settings(values.fork_from)
    gin_overrides, sources = gin_config.read_config(values.gin_file, values.gin_param, parent)
    flag_overrides = {
        name: _parse_flag_value(names.get_field(name), getattr(values, name))
        for name in [*_FLAG_NAMES, *original_flags.REJECTED_FLAGS]
        if values[name].present
    }
    if values.root_dir:
        flag_overrides["root_dir"] = values.root_dir
    settings = names.merge_overrides(gin_overrides, flag_overrides)
    train_eval(fork_from=values.fork_from, config_sources=sources, **settings)


def _parse_flag_value(field: dataclasses.Field, text: str | bool) -> Any:
    """Parses a flag's text for `field`. `resolve_settings` validates the result."""
    value_type = get_type_alternatives(field.type)[0]
    if (
        isinstance(text, bool)
        or value_type is str
        or typing.get_origin(value_type) is typing.Literal
    ):
        return None if text == "None" else text
    try:
        return ast.literal_eval(text or "()")
    except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
        return tuple(text.split(",")) if typing.get_origin(value_type) is tuple else text
