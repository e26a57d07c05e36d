"""Adds a door and a key to perfect mazes, so that each needs the key."""

import tensorflow as tf

from multigrid import paths
from multigrid.codes import GOAL, WALL
from multigrid.level import Level, add_border, create_cell_mask, flatten_grids, place_door_and_key
from uedcore import rng
from uedcore.rng import Key


def lock_goal(levels: Level, keys: Key) -> Level:
    """Places a door on the only path to the goal, and the key as far from that path as possible.

    Args:
        levels: B square perfect mazes, whose nodes are an even number of moves from the start.
        keys: [B]. They select the door, a passage between two nodes in the path's second half.
    """
    interior = levels.cells[:, 1:-1, 1:-1]
    size, is_floor = interior.shape[-1], interior != WALL
    is_start = create_cell_mask((levels.start[:, 1] - 1) * size + levels.start[:, 0] - 1, size)
    start_distance = flatten_grids(paths.compute_distances(is_floor, is_start))
    goal_distance = flatten_grids(paths.compute_distances(is_floor, interior == GOAL))
    path_length = paths.compute_path_length(levels, key_door=False)[:, None]
    detour = start_distance + goal_distance - path_length  # Twice the distance from the path.

    is_passage = start_distance % 2 == 1
    door = rng.choice(keys, (detour == 0) & is_passage & (start_distance > goal_distance))
    locked_distance = paths.compute_distances(is_floor & ~create_cell_mask(door, size), is_start)
    key_scores = tf.where(flatten_grids(locked_distance) > 0, detour, -1)
    key = tf.argmax(key_scores, axis=1, output_type=tf.int32)
    return levels._replace(cells=add_border(place_door_and_key(interior, door, key)))
