"""Runs an interactive session in the terminal, with curses."""

import contextlib
import curses
import textwrap
from collections.abc import Callable
from typing import get_args

from uedcore.by_hand import Colour, Glyph, Scene, Seat
from uedcore.errors import UserError

_ARROW_KEY_NAMES = {
    curses.KEY_LEFT: "left",
    curses.KEY_RIGHT: "right",
    curses.KEY_UP: "up",
    curses.KEY_DOWN: "down",
}
_GLYPH_WIDTH = 2

type _Styles = dict[tuple[str, bool], int]  # Curses attributes by (color, is filled).


def run_session(session: Seat, title: str, is_finished: Callable[[], bool] = lambda: False) -> None:
    """Renders `session` and forwards key presses, until the user quits or `is_finished()`.

    Raises:
        UserError: curses does not support the terminal.
    """

    def run_event_loop(window: curses.window) -> None:
        styles = _create_styles()
        with contextlib.suppress(curses.error):  # Not every terminal can hide its cursor.
            curses.curs_set(0)
        while not is_finished():
            _render_scene(window, title, session.scene(), styles)
            key_code = window.getch()
            if key_code in (curses.ERR, ord("q"), ord("Q")):  # ERR: the terminal was closed.
                return
            if key_code in _ARROW_KEY_NAMES or key_code < 128:
                session.press(_ARROW_KEY_NAMES.get(key_code) or chr(key_code).lower())

    try:
        curses.wrapper(run_event_loop)
    except curses.error as error:
        raise UserError(f"curses cannot use this terminal ({error}). Check TERM.") from None


def _create_styles() -> _Styles:
    styles: _Styles = {}
    if not curses.has_colors():
        return styles
    curses.use_default_colors()
    for name in get_args(Colour)[1:]:
        color = getattr(curses, f"COLOR_{name.upper()}")
        for is_filled in (False, True):
            pair_number = len(styles) + 1
            curses.init_pair(pair_number, color, color if is_filled else -1)
            weight = curses.A_NORMAL if is_filled else curses.A_BOLD
            styles[name, is_filled] = curses.color_pair(pair_number) | weight
    return styles


def _render_scene(window: curses.window, title: str, scene: Scene, styles: _Styles) -> None:
    def write_text(line_index: int, column: int, text: str, style: int = 0) -> None:
        with contextlib.suppress(curses.error):  # Text outside the window is dropped.
            window.addnstr(line_index, column, text, width - column, style)

    height, width = window.getmaxyx()
    footer_lines = [
        *textwrap.wrap(scene.status, width),
        *textwrap.wrap(f"{scene.help}   q: quit", width),
    ]
    rows = crop_scene(scene, width // _GLYPH_WIDTH, height - len(footer_lines) - 2)
    window.erase()
    write_text(0, 0, title, curses.A_BOLD)
    for line_index, row in enumerate(rows, start=1):
        for column, glyph in enumerate(row):
            style = styles.get((glyph.colour, glyph.filled), 0)
            write_text(line_index, column * _GLYPH_WIDTH, glyph.text, style)
    for line_index, text in enumerate(footer_lines, start=len(rows) + 2):
        write_text(line_index, 0, text)
    window.refresh()


def crop_scene(scene: Scene, column_count: int, row_count: int) -> list[list[Glyph]]:
    """Returns the glyphs in a viewport of the specified size, centered on `scene.focus`."""

    def compute_slice(focus: int, visible_size: int, size: int) -> slice:
        start = max(0, min(focus - visible_size // 2, size - visible_size))
        return slice(start, start + max(visible_size, 0))

    x, y = scene.focus
    return [
        row[compute_slice(x, column_count, len(row))]
        for row in scene.rows[compute_slice(y, row_count, len(scene.rows))]
    ]
