"""Converts presets, gin files and gin bindings to settings, and rejects unused bindings."""

import collections
import contextlib
import difflib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import gin

from paired.settings import components, gin_registry, names, presets
from paired.settings.gin_reader import TRAIN_EVAL_SELECTOR, Binding, GinReader
from paired.settings.gin_registry import MACRO_SELECTOR
from paired.settings.run_settings import Settings
from uedcore.errors import UserError
from uedcore.signatures import get_signature

type ConfigKey = tuple[str, str]  # A scope and a full selector.


@gin.register(TRAIN_EVAL_SELECTOR)
def _train_eval(**settings: Any) -> None:
    """Receives the `train_eval.<name>` bindings, so that gin files parse without TensorFlow."""


class GinConfig(NamedTuple):
    """The result of `read_config`."""

    settings: dict[str, Any]
    sources: list[str]  # Each file that was read, as "preset dr" or a path.


def get_bound_settings() -> dict[str, Any]:
    """Returns the `train_eval.<name>` bindings in gin's global configuration."""
    return gin_registry.get_bindings(_train_eval)


def find_unused_bindings(values: dict[str, Any]) -> list[str]:
    """Returns the selectors that have bindings, but that no setting in `values` refers to."""
    used = {TRAIN_EVAL_SELECTOR, *(selector for _, selector in _list_config_keys(values))}
    return sorted(gin_registry.get_bound_selectors() - used - {MACRO_SELECTOR})


def read_gin(*files: str, params: Iterable[str] = ()) -> dict[str, Any]:
    """Reads presets or gin files, and then `params`, without changing gin's global bindings.

    Args:
        *files: Preset names or paths. A later one overrides an earlier one.
        params: Gin statements, which override `files`.

    Returns:
        Keyword arguments for `train_eval`. Each component includes its bound arguments.

    Raises:
        UserError: A statement is invalid, or would have no effect.
    """
    return read_config(files, params).settings


def read_config(
    files: Sequence[str], params: Iterable[str], base: Settings | None = None
) -> GinConfig:
    """Reads gin as `read_gin` does, and also reports its sources.

    Args:
        files: Preset names or paths. A later one overrides an earlier one.
        params: Gin statements, which override `files`.
        base: The settings that the result will override, by default those of a new run. Gin may
            bind the arguments of its components without a setting that refers to them.

    Raises:
        UserError: A statement is invalid, or would have no effect.
    """
    reader = GinReader()
    layers = [list(reader.read_file(name)) for name in files]
    params = [params] if isinstance(params, str) else params
    layers.append([binding for param in params for binding in reader.read_param(param)])
    bindings = [binding for layer in layers for binding in layer]
    _check_env_name_conflict(bindings)
    with gin_registry.preserve_bindings():
        final_bindings = names.merge_overrides(*_apply_layers(layers))
        settings = {name: _resolve_binding(binding) for name, binding in final_bindings.items()}
        inherited = _select_inherited_values(
            names.flatten_settings(base or Settings()), settings, bindings
        )
        _check_bindings_used(bindings, _list_config_keys(inherited))
        settings = components.map_components(components.apply_gin_bindings, inherited) | settings
    return GinConfig(settings, reader.source_labels)


def _apply_layers(layers: list[list[Binding]]) -> Iterator[dict[str, Binding]]:
    """Binds macros and component arguments in gin. Yields each layer's `train_eval` bindings."""
    latest_presets: dict[tuple[str, ...], str | None] = {}
    for layer in layers:
        settings: dict[str, Binding] = {}
        for binding in layer:
            key = binding.scope, binding.selector, binding.argument
            is_method = binding.preset and binding.preset not in presets.SIZE_PRESETS
            if is_method and latest_presets.get(key) in presets.SIZE_PRESETS:
                continue
            latest_presets[key] = binding.preset
            if binding.selector == TRAIN_EVAL_SELECTOR:
                settings.pop(binding.argument, None)  # Moves it after its aliases, so it wins.
                settings[binding.argument] = binding
                continue
            try:
                gin.bind_parameter(key, binding.value)
            except ValueError as error:  # The argument is on the configurable's denylist.
                raise UserError(f"{binding.location}: {error}") from None
        yield settings


def _check_env_name_conflict(bindings: list[Binding]) -> None:
    """Rejects a size preset and a method preset that differ in `env_name`, unless overridden."""
    env_bindings = [
        binding
        for binding in bindings
        if (binding.selector, binding.argument) == (TRAIN_EVAL_SELECTOR, "env_name")
    ]
    size_bindings = [binding for binding in env_bindings if binding.preset in presets.SIZE_PRESETS]
    if not size_bindings or not env_bindings[-1].preset:
        return
    size_binding = size_bindings[-1]
    for binding in env_bindings:
        if binding.preset and binding.value != size_binding.value:
            raise UserError(
                f"train_eval.env_name is {size_binding.value!r} in {size_binding.location}, but "
                f"{binding.value!r} in {binding.location}. Remove one preset, or bind "
                "train_eval.env_name with --gin_param."
            )


def _resolve_binding(binding: Binding) -> Any:
    try:
        return components.resolve_gin(binding.value)
    except UserError as error:
        raise UserError(f"{binding.location}: {error}") from None


def _select_inherited_values(
    base_values: dict[str, Any], settings: dict[str, Any], bindings: list[Binding]
) -> dict[str, Any]:
    """Returns the `base_values` that are not overridden and whose components have `bindings`."""
    bound_keys = {(binding.scope, binding.selector) for binding in bindings}
    return {
        name: value
        for name, value in names.merge_overrides(base_values, settings).items()
        if name not in settings and not bound_keys.isdisjoint(_list_config_keys(value))
    }


def _list_config_keys(value: Any) -> list[ConfigKey]:
    selectors = (
        gin_registry.find_selector(component.find_target())
        for component in components.iterate_components(value)
    )
    return [("", selector) for selector in selectors if selector]


def _check_bindings_used(bindings: list[Binding], inherited_keys: list[ConfigKey]) -> None:
    """Rejects a user's binding that is unreachable from the settings through references."""
    values_by_key = collections.defaultdict(list)
    for binding in bindings:
        values_by_key[binding.scope, binding.selector].append(binding.value)
    pending = [("", TRAIN_EVAL_SELECTOR), *inherited_keys]
    # A size preset, or a copy of one, defines macros for every method. A --gin_param must apply.
    param_scopes = {b.scope for b in bindings if b.location.startswith("--gin_param")}
    pending += [(macro, MACRO_SELECTOR) for macro in {*presets.list_size_macros()} - param_scopes]
    while pending:
        pending += _find_referenced_keys(values_by_key.pop(pending.pop(), []))
    for binding in bindings:
        if (binding.scope, binding.selector) in values_by_key and not binding.preset:
            raise UserError(_describe_unused_binding(binding))


def _find_referenced_keys(value: Any) -> Iterator[ConfigKey]:
    if isinstance(value, gin.config.ConfigurableReference):
        for length in range(len(value.scopes) + 1):  # A scope inherits from its prefixes.
            yield "/".join(value.scopes[:length]), value.configurable.selector
    elif isinstance(value, list | tuple | dict):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _find_referenced_keys(item)


def _describe_unused_binding(binding: Binding) -> str:
    if binding.selector != MACRO_SELECTOR:
        selector = gin_registry.shorten_selector(binding.selector)
        scoped_name = f"{binding.scope}/{selector}".removeprefix("/")
        return (
            f"No setting names @{scoped_name}, so {binding.location} would have no effect. "
            "Bind it to a setting or to an argument of a component, or delete the line."
        )
    configurables: dict[str, str] = {}
    for selector, target in gin_registry.get_registered_targets().items():
        with contextlib.suppress(ValueError):  # An extension type may have no signature.
            configurables |= dict.fromkeys(
                get_signature(target).parameters, gin_registry.shorten_selector(selector)
            )
    configurables |= dict.fromkeys([*names.ACCEPTED_NAMES, "root_dir"], "train_eval")
    matches = difflib.get_close_matches(binding.scope.lower(), configurables, n=1)
    hint = f" Write {configurables[matches[0]]}.{matches[0]} to set that." if matches else ""
    return (
        f"Unknown binding {binding.scope!r} in {binding.location}. "
        f"No setting uses it as the macro %{binding.scope}.{hint}"
    )
