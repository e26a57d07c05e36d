"""Interactive sessions in which a user solves or builds a maze under the agents' rules."""

import dataclasses

import numpy as np
import tensorflow as tf

from multigrid import codes, key_door, key_labels
from multigrid.builders.factory import create_placement_builder
from multigrid.game import MazeGame
from multigrid.level import Level
from multigrid.maze_settings import MazeSettings
from uedcore import rng
from uedcore.by_hand import BuilderSeat, Glyph, Scene, Seat
from uedcore.rng import Key

_CELL_GLYPHS = {
    codes.HIDDEN: Glyph("  "),
    codes.FLOOR: Glyph(". "),
    codes.WALL: Glyph("##", "white", filled=True),
    codes.GOAL: Glyph("GG", "green", filled=True),
    codes.LAVA: Glyph("~~", "red"),
    codes.KEY: Glyph("o-", "yellow"),
    codes.DOOR: Glyph("DD", "yellow", filled=True),
    codes.OPEN_DOOR: Glyph("||", "yellow"),
}
_VISIBLE_FLOOR_GLYPH = Glyph("::", "yellow")
_AGENT_SYMBOLS = ("=>", "\\/", "<=", "/\\")  # Indexed by direction.
_ARROW_KEYS = ("right", "down", "left", "up")  # Indexed by direction.
_ARROW_BY_LETTER = dict(zip("dsaw", _ARROW_KEYS, strict=True))
_ACTION_BY_ARROW = {"left": codes.TURN_LEFT, "right": codes.TURN_RIGHT, "up": codes.FORWARD}
_CONFIRM_KEYS = (" ", "\n")
_STATUS_BY_KEY_PHASE = {
    key_door.NO_KEY: "No key.",
    key_door.KEY_HELD: "Key held.",
    key_door.DOOR_OPENED: "Door open.",
}


class MazeSolverSession(Seat):
    """Runs episodes on a batch of one level, with actions from the keyboard."""

    def __init__(self, game: MazeGame, levels: Level, key: Key) -> None:
        self._game, self._levels, self._keys = game, levels, key[None]
        self._is_fog_enabled = False
        self._restart_episode()

    def press(self, key: str) -> None:
        action = _ACTION_BY_ARROW.get(_ARROW_BY_LETTER.get(key, key))
        if key in _CONFIRM_KEYS and self._game.key_door:
            action = codes.TOGGLE
        if key == "r":
            self._restart_episode()
        elif key == "f":
            self._is_fog_enabled = not self._is_fog_enabled
        elif action is not None and not self._end_message:
            self._apply_action(action)

    def scene(self) -> Scene:
        cells = self._game.compute_current_cells(self._levels, self._state).numpy()[0]
        is_visible = self._game.compute_visibility_mask(self._levels, self._state)[0]
        if self._is_fog_enabled:
            cells = np.where(is_visible, cells, codes.HIDDEN)
            if self._game.lava_looks_like_wall:
                cells[cells == codes.LAVA] = codes.WALL
        x, y = self._state.position.numpy()[0]
        rows = _render_glyphs(cells, (x, y), int(self._state.direction[0]))
        for row, column in np.argwhere(is_visible & (cells == codes.FLOOR)):
            if (column, row) != (x, y):
                rows[row][column] = _VISIBLE_FLOOR_GLYPH
        step_limit = int(self._game.get_step_limit(self._levels)[0])
        status = f"Step {int(self._state.step_count[0]):,} of {step_limit:,}."
        action_help = "left, right: turn   up: forward"
        if self._game.key_door:
            status += f" {_STATUS_BY_KEY_PHASE[int(self._state.key_phase[0])]}"
            action_help += "   space: open the door (DD) with the key (o-)"
        help_text = f"{action_help}   f: fog   r: restart"
        return Scene(rows, (x, y), self._end_message or status, help_text)

    def _restart_episode(self) -> None:
        self._keys = rng.fold(self._keys, key_labels.SESSION_RESTART)
        self._initial_state = self._state = self._game.start(self._levels, self._keys)
        self._end_message = ""

    def _apply_action(self, action: int) -> None:
        step = self._game.step(self._levels, self._state, tf.constant([action]), self._keys)
        self._state = step.state
        if step.solved[0]:
            min_steps = int(self._game.fewest_actions(self._levels, self._initial_state)[0])
            self._end_message = (
                f"Solved on step {int(self._state.step_count[0]):,}, for a return of "
                f"{float(step.reward[0]):.2f}. Minimum step count: {min_steps:,}."
            )
        elif step.terminated[0]:
            self._end_message = "Terminated in lava."
        elif step.truncated[0]:
            self._end_message = "Step limit reached."


class MazeBuilderSession(BuilderSeat):
    """Builds a level with one placement per move, regardless of the env's builder type."""

    def __init__(self, settings: MazeSettings, key: Key) -> None:
        self._builder = create_placement_builder(dataclasses.replace(settings, walls_per_move=1))
        self._keys = key[None]
        self._history = [self._builder.start(self._keys)]  # Every state so far, for undo.
        self._cursor = np.full(2, self._builder.interior_size // 2)  # (x, y) in the interior.
        self._error_message = ""

    def press(self, key: str) -> None:
        key, self._error_message = _ARROW_BY_LETTER.get(key, key), ""
        if key in _ARROW_KEYS:
            cursor = self._cursor + codes.DIRECTION_VECTORS[_ARROW_KEYS.index(key)]
            self._cursor = cursor.clip(0, self._builder.interior_size - 1)
        elif key in _CONFIRM_KEYS:
            self._place_object()
        elif key == "n" and (wall_count := self._remaining_wall_count):
            state = self._history[-1]
            self._history.append(state._replace(move_count=state.move_count + wall_count))
        elif key == "u" and len(self._history) > 1:
            self._history.pop()

    def finished(self) -> Level | None:
        return None if self._remaining_move_types else self._builder.levels(self._history[-1])

    def scene(self) -> Scene:
        levels = self._builder.levels(self._history[-1])
        cells, start, direction, _ = (field.numpy()[0] for field in levels)
        rows = _render_glyphs(cells, tuple(start), direction)
        x, y = self._cursor + 1
        rows[y][x] = Glyph("[]" if rows[y][x] == _CELL_GLYPHS[codes.FLOOR] else "><", "cyan")
        wall_count = self._remaining_wall_count
        next_object = f"a wall ({wall_count} left)" if wall_count else f"the {self._next_move_type}"
        help_text = "arrows: move   space: place   n: no more walls   u: undo"
        return Scene(rows, (x, y), f"Place {next_object}. {self._error_message}".strip(), help_text)

    @property
    def _remaining_move_types(self) -> list[str]:
        return self._builder.move_types[int(self._history[-1].move_count[0]) :]

    @property
    def _next_move_type(self) -> str:
        return self._remaining_move_types[0]

    @property
    def _remaining_wall_count(self) -> int:
        """0 unless the next move places a wall."""
        return self._remaining_move_types.count("walls") if self._next_move_type == "walls" else 0

    def _place_object(self) -> None:
        builder, state = self._builder, self._history[-1]
        cell_index = int(self._cursor[1] * builder.interior_size + self._cursor[0])
        if builder.action_mask(builder.observe(state)).allowed[0, cell_index]:
            keys = rng.fold(self._keys, state.move_count)
            self._history.append(builder.step(state, tf.constant([cell_index]), keys))
        elif self._next_move_type == "key":
            self._error_message = "That cell is occupied, or unreachable before the door and goal."
        elif self._next_move_type in ("goal", "door"):
            self._error_message = "That cell is occupied or unreachable."
        else:
            self._error_message = "That cell is occupied."


def _render_glyphs(
    cells: np.ndarray, position: tuple[int, int], direction: int
) -> list[list[Glyph]]:
    """Converts `cells` [H, W] to glyphs. The agent is omitted if `position` is negative."""
    rows = [[_CELL_GLYPHS[cell] for cell in row] for row in cells.tolist()]
    x, y = position
    if x >= 0:
        rows[y][x] = Glyph(_AGENT_SYMBOLS[direction], "red")
    return rows
