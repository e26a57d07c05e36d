"""Writes settings as a gin file."""

import math
from collections.abc import Iterator
from typing import Any

from paired.settings import gin_registry
from paired.settings.components import ComponentSpec, iterate_components


def format_gin_file(values: dict[str, Any]) -> str:
    """Returns the text of a gin file that binds `values`, a result of `flatten_settings`."""
    selectors = {
        component: _get_short_selector(component) for component in iterate_components(values)
    }

    def format_selector(component: ComponentSpec) -> str:
        name = selectors[component]
        # Components with the same selector have separate scopes.
        duplicates = [other for other in selectors if selectors[other] == name]
        return f"component{duplicates.index(component)}/{name}" if len(duplicates) > 1 else name

    def format_value(value: Any) -> str:
        match value:
            case ComponentSpec():
                return f"@{format_selector(value)}"
            case tuple():
                return f"({', '.join(map(format_value, value))}{',' * (len(value) == 1)})"
            case dict():
                items = (f"{key!r}: {format_value(item)}" for key, item in value.items())
                return f"{{{', '.join(items)}}}"
            case float() if math.isinf(value):  # gin has no `inf`.
                return "1e999" if value > 0 else "-1e999"
            case bool() | None:
                return repr(value)
        # The base type's repr is a literal even for an enum member or a NumPy float.
        base_type = next((base for base in (int, float, str) if isinstance(value, base)), None)
        return base_type.__repr__(value) if base_type else repr(value)  # type: ignore[call-arg]

    def format_lines() -> Iterator[str]:
        yield from (f"train_eval.{name} = {format_value(value)}" for name, value in values.items())
        for component in selectors:
            yield ""
            for name, value in component.arguments.items():
                if _is_bindable(component, name):
                    yield f"{format_selector(component)}.{name} = {format_value(value)}"

    return "\n".join(format_lines()) + "\n"


def _get_short_selector(component: ComponentSpec) -> str:
    selector = gin_registry.find_selector(component.find_target())
    return gin_registry.shorten_selector(selector) if selector else component.name


def _is_bindable(component: ComponentSpec, argument: str) -> bool:
    selector = gin_registry.find_selector(component.find_target())
    return not selector or gin_registry.is_bindable(selector, argument)
