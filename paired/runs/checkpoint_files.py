"""Access to files in TensorFlow's checkpoint format, which exports use too."""

import contextlib
import glob
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def open_prefix(prefix: Path) -> Iterator[str]:
    """Yields `prefix` in a form for TensorFlow's reader, which misreads "[1]" and non-UTF-8."""
    if not glob.has_magic(str(prefix)) and str(prefix).isprintable():
        yield str(prefix)
        return
    with tempfile.TemporaryDirectory() as temporary_directory:
        (link := Path(temporary_directory, "link")).symlink_to(prefix.parent.absolute())
        yield str(link / prefix.name)


def get_read_errors(*extra_types: type[Exception]) -> tuple[type[Exception], ...]:
    """Returns what TensorFlow raises for a missing or corrupt checkpoint, and `extra_types`."""
    import tensorflow as tf

    return tf.errors.OpError, IndexError, RuntimeError, *extra_types


def read_weight_checksums(directory: Path) -> list[bytes]:
    """Returns the index of each export below `directory`, which has a checksum of every weight."""
    return [path.read_bytes() for path in sorted(directory.rglob("variables.index"))]
