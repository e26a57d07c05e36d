"""Reads the text files that users edit: level files, gin files and run metadata."""

import codecs
import csv
import io
import os
from pathlib import Path

from bs4 import UnicodeDammit

from uedcore.errors import UserError

DELIMITERS = "\t;,"  # Those that spreadsheets write.
_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]  # In order, where there is no byte order mark.


def decode_text(data: bytes) -> str:
    """Decodes UTF-8, UTF-16 or Windows-1252, and converts every line ending to "\\n"."""
    if not data.lstrip(codecs.BOM_UTF8 + codecs.BOM_UTF16):
        return ""  # UnicodeDammit would log empty text as a decoding failure.
    text = UnicodeDammit(data, user_encodings=_ENCODINGS).unicode_markup
    return io.StringIO(text, newline=None).read()


def read_text(path: str | os.PathLike, max_bytes: int) -> str:
    """Reads and decodes a file.

    Raises:
        UserError: The file cannot be read, or is larger than `max_bytes`.
    """
    try:
        with Path(path).open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from None
    if len(data) > max_bytes:
        raise UserError(f"{path} is larger than the limit of {max_bytes:,} bytes.")
    return decode_text(data)


def split_fields(line: str, delimiter: str) -> list[str]:
    """Splits one line of a delimited file into fields, without quotes or surrounding spaces."""
    try:
        fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # A field exceeds csv.field_size_limit().
        fields = [line]
    return [field.strip() for field in fields]
