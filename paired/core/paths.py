"""Expands user-supplied paths."""

import os
from pathlib import Path

from uedcore.errors import UserError


def expand_user_path(path: str | os.PathLike) -> Path:
    """Expands `~`. As in a shell, `~name` is unchanged if there is no such user."""
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise UserError(f"{path!r} is not a path.")
    return Path(os.path.expanduser(path))  # noqa: PTH111  Path.expanduser raises in that case.
