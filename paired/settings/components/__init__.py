"""Components: the functions and classes that settings refer to, such as a domain or a network."""

from paired.settings.components.resolver import apply_gin_bindings, create_component, resolve_gin
from paired.settings.components.serialization import from_json, to_json
from paired.settings.components.spec import (
    ComponentSpec,
    clear_targets,
    iterate_components,
    map_components,
    wrap_callback,
)

__all__ = [
    "ComponentSpec",
    "apply_gin_bindings",
    "clear_targets",
    "create_component",
    "from_json",
    "iterate_components",
    "map_components",
    "resolve_gin",
    "to_json",
    "wrap_callback",
]
