"""Signatures of users' callables."""

import annotationlib
import inspect
from collections.abc import Callable


def get_signature(function: Callable) -> inspect.Signature:
    """Returns the signature with string annotations, which may name `TYPE_CHECKING` imports."""
    return inspect.signature(function, annotation_format=annotationlib.Format.STRING)
