"""The terminal-independent interface for interactive sessions in a domain (`paired play`)."""

from typing import Literal, NamedTuple, Protocol

from uedcore.nests import Nest

Colour = Literal["plain", "white", "red", "green", "yellow", "cyan"]


class Glyph(NamedTuple):
    """One cell of a `Scene`."""

    text: str  # Two characters, which make an approximately square cell.
    colour: Colour = "plain"
    filled: bool = False  # A solid block. `text` is shown only on a terminal without colors.


class Scene(NamedTuple):
    """One frame of an interactive session."""

    rows: list[list[Glyph]]
    focus: tuple[int, int]  # The (column, row) that stays visible if the scene is cropped.
    status: str
    help: str  # The key bindings.


class Seat(Protocol):
    """An interactive session, in which keyboard input controls a game or a builder."""

    def scene(self) -> Scene:
        """Returns the current frame."""

    def press(self, key: str) -> None:
        """Handles a lowercase character, "left", "right", "up" or "down". `key` is never "q"."""


class BuilderSeat(Seat, Protocol):
    """An interactive session that builds a level."""

    def finished(self) -> Nest | None:
        """Returns a batch of one level, or None until the level is complete."""
