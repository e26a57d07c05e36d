"""The tensor representation of a level, and indexing operations on its grid."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from multigrid import text as level_text
from multigrid.codes import ANY_DIRECTION, DOOR, FLOOR, GOAL, KEY, WALL


class Level(NamedTuple):
    """A maze with one goal and a border of walls. With a leading axis B, a batch of mazes.

    A key and a door are cells. Checkpoints depend on the order of the fields.
    """

    cells: tf.Tensor  # uint8 [H, W], indexed [y, x], including the border.
    start: tf.Tensor  # int32 [2]: (x, y).
    direction: tf.Tensor  # int32. With ANY_DIRECTION, each episode samples one.
    max_steps: tf.Tensor  # int32. With 0, the game's `max_steps` applies.

    @classmethod
    def from_text(cls, text: str) -> Level:
        """Parses a single level.

        Raises:
            UserError: `text` is not a valid level. The message has the line and the column.
        """
        return cls._from_layout(level_text.parse_layout(text))

    @classmethod
    def from_file(cls, path: str | Path) -> Level:
        """Reads a single level from a text, CSV or TSV file.

        Raises:
            UserError: The file is unreadable or is not a valid level.
        """
        return cls._from_layout(level_text.read_layout(path))

    @classmethod
    def _from_layout(cls, layout: level_text.Layout) -> Level:
        return cls._make(map(tf.constant, (*layout, 0)))

    def to_text(self) -> str:
        """Formats a single level as the contents of a level file, which omit `max_steps`."""
        cells, (x, y) = np.asarray(self.cells), np.asarray(self.start)
        return level_text.format_layout(level_text.Layout(cells, (x, y), int(self.direction)))

    def pad_grid(self, height: int, width: int) -> Level:
        """Pads the grid with walls on the right and at the bottom, which changes no episode."""
        *batch_shape, grid_height, grid_width = self.cells.shape
        paddings = [(0, 0)] * len(batch_shape) + [
            (0, height - grid_height),
            (0, width - grid_width),
        ]
        return self._replace(cells=tf.pad(self.cells, paddings, constant_values=WALL))


def format_levels(levels: Level) -> list[str]:
    """Returns the text of each level in a batch."""
    return [Level(*row).to_text() for row in zip(*map(np.asarray, levels), strict=True)]


def assemble_levels(
    interior: tf.Tensor,
    start: tf.Tensor,
    goal: tf.Tensor,
    direction: tf.Tensor | int = ANY_DIRECTION,
) -> Level:
    """Assembles B levels with `max_steps` 0.

    Args:
        interior: uint8 [B, n, n]: the cells inside the border.
        start: int32 [B]: a row-major index into `interior`. That cell becomes floor.
        goal: int32 [B]: a row-major index into `interior`. That cell becomes the goal.
        direction: int32 [B] or a scalar: the start direction.
    """
    interior_size = interior.shape[-1]
    interior = tf.where(create_cell_mask(start, interior_size), FLOOR, interior)
    interior = tf.where(create_cell_mask(goal, interior_size), GOAL, interior)
    zeros = tf.zeros_like(start)
    cells, start_position = add_border(interior), compute_position(start, interior_size)
    return Level(cells, start_position, zeros + direction, zeros)


def place_door_and_key(interior: tf.Tensor, door: tf.Tensor, key: tf.Tensor) -> tf.Tensor:
    """Sets two cells of `interior`, uint8 [B, n, n], by row-major index [B]. -1 sets no cell."""
    interior_size = interior.shape[-1]
    interior = tf.where(create_cell_mask(door, interior_size), DOOR, interior)
    return tf.where(create_cell_mask(key, interior_size), KEY, interior)


def add_border(interior: tf.Tensor) -> tf.Tensor:
    """Pads uint8 [B, n, n] with walls to [B, n + 2, n + 2]."""
    return tf.pad(interior, [(0, 0), (1, 1), (1, 1)], constant_values=WALL)


def create_cell_mask(index: tf.Tensor, size: int) -> tf.Tensor:
    """Creates bool [..., size, size], true at the row-major `index` [...]. -1 selects no cell."""
    return index[..., None, None] == tf.reshape(tf.range(size * size), (size, size))


def compute_position(index: tf.Tensor, interior_width: int) -> tf.Tensor:
    """Converts a row-major interior `index` [...] to (x, y) [..., 2] on the bordered grid."""
    return tf.stack([index % interior_width, index // interior_width], axis=-1) + 1


def flatten_grids(grids: tf.Tensor) -> tf.Tensor:
    """Reshapes [B, H, W] to [B, H * W]. B may be unknown."""
    return tf.reshape(grids, (-1, grids.shape[1] * grids.shape[2]))


def gather_cells(cells: tf.Tensor, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    """Gathers the entries of `cells` [B, H, W] at the coordinates `x` and `y`, both [B, ...]."""
    return tf.gather(flatten_grids(cells), y * cells.shape[2] + x, batch_dims=1)


def compute_editable_mask(levels: Level) -> tf.Tensor:
    """Computes bool [B, H * W], true at the interior cells other than the start."""
    _, height, width = levels.cells.shape
    is_interior = np.pad(np.ones((height - 2, width - 2), bool), 1).ravel()
    start_index = levels.start[:, 1] * width + levels.start[:, 0]
    return is_interior & (tf.range(height * width) != start_index[:, None])
