"""A plain-Python reference of the key-door rules, which uses no code of `multigrid`."""

import collections
import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tests.helpers.mazes import sample_cluttered_levels

FLOOR, WALL, DOOR, KEY, GOAL, LAVA = 1, 2, 4, 5, 8, 9
LEFT, RIGHT, FORWARD, TOGGLE = 0, 1, 2, 5
VECTORS = [(1, 0), (0, 1), (-1, 0), (0, -1)]


class ReferenceState(NamedTuple):
    x: int
    y: int
    direction: int
    has_key: bool = False
    is_open: bool = False


def apply_action(cells, state, action):
    x, y = state.x + VECTORS[state.direction][0], state.y + VECTORS[state.direction][1]
    front = cells[y][x]
    if action in (LEFT, RIGHT):
        return state._replace(direction=(state.direction + (1 if action == RIGHT else -1)) % 4)
    if action == TOGGLE and front == DOOR and state.has_key:
        return state._replace(is_open=True)
    if action == FORWARD and front != WALL and (front != DOOR or state.is_open):
        return state._replace(x=x, y=y, has_key=state.has_key or front == KEY)
    return state


def search_actions(cells, start, actions=(LEFT, RIGHT, FORWARD, TOGGLE), free_actions=()):
    """Returns the lowest cost from `start` to the goal and its actions, or (inf, None).

    Each action costs 1, except those in `free_actions`.
    """
    queue, visited = collections.deque([(0, start, ())]), set()
    while queue:
        cost, state, path = queue.popleft()
        if state in visited or cells[state.y][state.x] == LAVA:
            continue
        if cells[state.y][state.x] == GOAL:
            return cost, path
        visited.add(state)
        for action in actions:
            successor = apply_action(cells, state, action)
            if action in free_actions:
                queue.appendleft((cost, successor, (*path, action)))
            else:
                queue.append((cost + 1, successor, (*path, action)))
    return math.inf, None


def list_reference_levels(levels):
    """Returns (cells, start state) for each level. A random start direction becomes 0."""
    cells, starts, directions, _ = (np.asarray(field).tolist() for field in levels)
    return [
        (grid, ReferenceState(*start, max(direction, 0)))
        for grid, start, direction in zip(cells, starts, directions, strict=True)
    ]


def sample_key_levels(generator, level_count, height, width):
    """Samples cluttered levels in which most have a key and a door, and some lack one."""
    levels = sample_cluttered_levels(generator, level_count, height, width)
    cells = levels.cells.numpy()
    for grid, (x, y) in zip(cells, levels.start.numpy(), strict=True):
        candidates = [cell for cell in np.argwhere(grid == FLOOR).tolist() if cell != [y, x]]
        for code, cell in zip((KEY, DOOR), generator.permutation(candidates), strict=False):
            if generator.random() < 0.95:
                grid[*cell] = code
    return levels._replace(cells=tf.constant(cells))
