"""The packaged gin presets, and lookup of a gin file by name."""

import functools
import re
from pathlib import Path

from paired.core.paths import expand_user_path
from uedcore.errors import unknown

_PACKAGE_ROOT = Path(__file__).resolve().parents[1]
# The presets are inside the package in a wheel, and next to it in a checkout.
PRESET_DIRECTORY = (
    _PACKAGE_ROOT if (_PACKAGE_ROOT / "configs").is_dir() else _PACKAGE_ROOT.parent
) / "configs"
_INCLUDE_DIRECTORY_NAME = "parts"  # Contains files that presets include, which are not presets.

# These override the other presets in either order. Their `size/` macros scale the method presets.
SIZE_PRESETS = ("mini", "demo", "gpu")


def list_preset_names() -> list[str]:
    paths = (
        path.relative_to(PRESET_DIRECTORY).with_suffix("")
        for path in PRESET_DIRECTORY.rglob("*.gin")
    )
    return sorted(path.as_posix() for path in paths if path.parent.name != _INCLUDE_DIRECTORY_NAME)


def find_preset_name(path: Path) -> str | None:
    """Returns the name of the preset at `path`, or None for a user's file."""
    directory = path.parent.resolve()
    if not directory.is_relative_to(PRESET_DIRECTORY):
        return None
    return (directory / path.stem).relative_to(PRESET_DIRECTORY).as_posix()


@functools.cache
def list_size_macros() -> list[str]:
    """Returns the macros that the size presets define. They need not be referenced."""
    texts = (
        (PRESET_DIRECTORY / f"{name}.gin").read_text(encoding="utf-8") for name in SIZE_PRESETS
    )
    return re.findall(r"^size/\w+", "\n".join(texts), re.MULTILINE)


def find_gin_file(name: str, including_file: Path | None, location: str) -> Path:
    """Searches the directory of `including_file`, the working directory, and then the presets.

    Raises:
        UserError: No file matches `name`. The message includes `location`.
    """
    relative_path = expand_user_path(name)
    path = including_file.parent / relative_path if including_file else relative_path
    for candidate in (
        path,
        relative_path,
        PRESET_DIRECTORY / name,
        PRESET_DIRECTORY / f"{name}.gin",
    ):
        if candidate.is_file():
            return candidate
    siblings = [str(file) for file in path.parent.glob("*.gin") if file != including_file]
    raise unknown("preset or gin file", str(name), [*list_preset_names(), *siblings], location)
