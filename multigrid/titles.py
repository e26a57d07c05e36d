"""Distinguishes a title line from a maze row that contains unknown characters or a comment.

Skipping such a row would change the maze, so every ambiguous line is treated as a row.
"""

import collections
import re
from collections.abc import Container, Sequence

_PUNCTUATION_SYMBOLS = "#.<>^"  # The symbols of the legend that are not letters.
_REPEATED_WALL_PATTERN = re.compile(r"\b([A-Za-z])\1+\b|[\u2580-\u25a0]{2}")  # Or block elements.
_SPACES_AS_FLOOR_PATTERN = re.compile(r"\s*[#.<>^]+\s+[#.<>^]")
_LABEL_PATTERN = re.compile(r"[A-Za-z]\d")  # Such as "L1" or "v2".
_NUMBER_PATTERN = re.compile(r"\W?v?\d+(\.\d+)*\.*")


def is_title_line(line: str, width: int, symbols: Container[str]) -> bool:
    """Returns whether `line` cannot be a row of a maze that has `width` columns of `symbols`."""
    characters = "".join(line.split())
    if sum(character not in symbols for character in characters) < 2:
        return bool(_LABEL_PATTERN.fullmatch(characters)) and len(characters) < width - 2
    if not _contains_word(line):
        length = len(line.strip())
        is_date = re.search(r"\d\.\d+\.\d", line)
        has_row_length = min(abs(len(characters) - width), abs(length - width)) <= 1
        if has_row_length or length == 2 * width - 1:  # The latter with spaces between cells.
            return False
        if _REPEATED_WALL_PATTERN.search(line) or (_count_punctuation(line) >= 2 and not is_date):
            return False
    if _SPACES_AS_FLOOR_PATTERN.match(line) or _starts_with_row(line.strip(), width):
        return False
    # Spaced cells form one token. `runs` separates a row from a comment that adjoins it.
    tokens = re.sub(r"(?<!\S)(\S)\s+(?=\S(?!\S))", r"\1", line).split()
    runs = [run for token in tokens for run in re.split(r"[^\W\d_]{3,}|_|[^\w#.<>^]", token)]
    return not any(_resembles_row(token, width) for token in (*tokens, *runs))


def is_title_row(fields: Sequence[str], width: int, symbols: Container[str]) -> bool:
    """Applies the test of `is_title_line` to the non-empty fields of a line in a delimited file."""
    if any(field in symbols for field in fields) or max(map(len, fields)) == 1:
        return False
    if len(fields) >= max(width, 3):
        return False
    return is_title_line(" ".join(fields), width, symbols)


def _starts_with_row(line: str, width: int) -> bool:
    """Returns whether the first `width` cells have few distinct characters, as a maze row does."""
    match = re.match(rf"(\S{{{width}}}|(?:\S\s+){{{width - 1}}}\S)(\W|$)", line)
    if width < 3 or not match:
        return False
    cells = "".join(match[1].split())
    is_longer_banner = match[2] == cells[-1]
    return len(set(cells)) <= 3 and not (_contains_word(cells) or is_longer_banner)


def _resembles_row(token: str, width: int) -> bool:
    punctuation_count = _count_punctuation(token)
    if set(token) == {"#"}:  # Also a comment marker, a heading marker or a banner.
        return len(token) == width > 1 or (len(token) > 3 and abs(len(token) - width) == 1)
    if _NUMBER_PATTERN.fullmatch(token):
        return False
    if len(token) == width:
        return punctuation_count > _contains_word(token)
    return len(token) > 3 and 2 * punctuation_count > len(token) and not _contains_word(token)


def _contains_word(text: str) -> bool:
    """Returns whether `text` contains a word.

    A word has at least 3 distinct letters (2 if it is not ASCII), and none is over half of it.
    """
    for run in re.findall(r"[^\W\d_]+", text.lower()):
        counts = collections.Counter(run)
        if len(counts) >= (3 if run.isascii() else 2) and 2 * max(counts.values()) <= len(run):
            return True
    return False


def _count_punctuation(text: str) -> int:
    return sum(map(text.count, _PUNCTUATION_SYMBOLS))
