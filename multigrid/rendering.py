"""Rendering of mazes with MiniGrid's tiles."""

import numpy as np
from numpy.typing import ArrayLike

from multigrid.codes import (
    ANY_DIRECTION,
    DOOR,
    GOAL,
    KEY,
    LAVA,
    NUM_CELL_TYPES,
    NUM_DIRECTIONS,
    OPEN_DOOR,
    WALL,
)

_NO_AGENT = NUM_DIRECTIONS
_TILE_ID_SHAPE = (NUM_CELL_TYPES, _NO_AGENT + 1, 2)  # Cell type, agent direction and highlight.


def render_grids(
    cells: ArrayLike, position: ArrayLike, direction: ArrayLike, is_highlighted: ArrayLike = False
) -> np.ndarray:
    """Renders B grids, each with its agent.

    Args:
        cells: [B, H, W].
        position: [B, 2]: each agent's (x, y). An agent outside the grid is omitted.
        direction: [B]. `ANY_DIRECTION` is rendered facing right.
        is_highlighted: bool [B, H, W].

    Returns:
        uint8 RGB [B, H * tile_size, W * tile_size, 3]. Larger grids have smaller tiles.
    """
    cells, position, direction = np.asarray(cells), np.asarray(position), np.asarray(direction)
    grid_count, height, width = cells.shape
    rows, columns = np.indices((height, width))
    is_agent = (position[:, 0, None, None] == columns) & (position[:, 1, None, None] == rows)
    direction = np.where(direction == ANY_DIRECTION, 0, direction)[:, None, None]
    agent_codes = np.where(is_agent, direction, _NO_AGENT)
    highlights = np.asarray(is_highlighted, int)
    tile_ids = np.ravel_multi_index((cells, agent_codes, highlights), _TILE_ID_SHAPE)

    tile_size = int(np.clip(360 // max(height, width), 6, 32))
    unique_ids, atlas_indices = np.unique(tile_ids, return_inverse=True)
    atlas = np.stack([_render_tile(tile_id, tile_size) for tile_id in unique_ids])
    tiles = atlas[atlas_indices].swapaxes(2, 3)
    return tiles.reshape(grid_count, height * tile_size, width * tile_size, 3)


def _render_tile(tile_id: int, tile_size: int) -> np.ndarray:
    """Returns uint8 [tile_size, tile_size, 3]. MiniGrid caches the tiles that it renders."""
    from gym_minigrid import minigrid  # Deferred, because it imports Gym and pyplot.

    cell, agent_code, highlight = map(int, np.unravel_index(tile_id, _TILE_ID_SHAPE))
    objects = {
        WALL: minigrid.Wall(),
        GOAL: minigrid.Goal(),
        LAVA: minigrid.Lava(),
        KEY: minigrid.Key("yellow"),
        DOOR: minigrid.Door("yellow", is_locked=True),
        OPEN_DOOR: minigrid.Door("yellow", is_open=True),
    }
    cell_object = objects.get(np.uint8(cell))
    direction = None if agent_code == _NO_AGENT else agent_code
    tile = minigrid.Grid.render_tile(cell_object, direction, bool(highlight), tile_size)
    return tile.astype(np.uint8)
