"""The directory names of a sweep's presets and varied values.

A name does not depend on the other values, so a sweep that is extended finds its existing runs.
Changing the format would make existing sweeps start again.
"""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from paired.settings.presets import list_preset_names
from paired.sweeps.axes import AxisValue

_MAX_NAME_LENGTH = 100  # Without the digest.


def format_preset_directory(preset: str) -> str:
    """Returns the directory name for a preset's name or a gin file's path."""
    if preset in list_preset_names():
        return preset.replace("/", "-")
    return _sanitize_name(Path(preset).stem, os.path.normpath(preset))


def format_values_directory(axis_values: Sequence[AxisValue]) -> str:
    """Returns a name such as `core=gru,learning_rate=0.001`, independent of the flags' order."""
    pairs = sorted((item.short_name, _format_value(item.value)) for item in axis_values)
    text = ",".join(f"{name}={value}" for name, value in pairs)
    is_safe = re.fullmatch(r"[a-z0-9_.,=-]*", re.sub(r"=(True|False|None)\b", "=", text))
    return text if is_safe and len(text) <= _MAX_NAME_LENGTH else _sanitize_name(text, text)


def _format_value(value: Any) -> str:
    """Returns the gin literal. A lowercase identifier is unquoted unless it spells a constant."""
    is_bare = isinstance(value, str) and re.fullmatch(r"(?!(true|false|none)$)[a-z]\w*", value)
    return value if is_bare else repr(value)


def _sanitize_name(text: str, identity: str) -> str:
    """Removes unsafe characters from `text`, and appends a digest of `identity` for uniqueness."""
    safe_text = re.sub(r"[^A-Za-z0-9_.,=-]+", "_", re.sub(r"['\"()\[\]@ ]", "", text))
    digest = hashlib.sha256(identity.encode(errors="backslashreplace")).hexdigest()[:8]
    return f"{safe_text[:_MAX_NAME_LENGTH].strip('._,-') or 'x'}-{digest}"
