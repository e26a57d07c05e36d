"""Level mutation, as in ACCEL (Parker-Holder et al., 2022)."""

import numpy as np
import tensorflow as tf

from multigrid import key_labels
from multigrid.codes import DOOR, FLOOR, GOAL, KEY, WALL
from multigrid.level import Level, compute_editable_mask, flatten_grids
from uedcore import rng
from uedcore.rng import Key

_NO_OP_PROBABILITY = 1 / 3
_KEY_DOOR_OBJECTS = np.array([GOAL, DOOR, KEY])


def mutate_levels(levels: Level, keys: Key, move_probability: float, key_door: bool) -> Level:
    """Applies one mutation to each level: a move, a no-op, or a wall/floor toggle of one cell.

    Args:
        levels: A batch of B levels.
        keys: [B].
        move_probability: The probability of moving an object to a random floor cell. A no-op has
            probability 1/3, or `1 - move_probability` if that is less.
        key_door: If True, the object is the goal, the door or the key, with equal probability, and
            moving one that the level lacks is a no-op. If False, it is the goal.

    Returns:
        The B mutated levels.
    """
    _, height, width = levels.cells.shape
    cells, indices = flatten_grids(levels.cells), tf.range(height * width)
    type_sample = rng.uniform(rng.fold(keys, key_labels.MUTATION_TYPE))[:, None]
    is_move, is_no_op = type_sample < move_probability, type_sample > 1 - _NO_OP_PROBABILITY

    moved_object, can_receive, can_toggle = GOAL, cells == FLOOR, cells != GOAL
    if key_door:
        object_keys = rng.fold(keys, key_labels.MOVED_OBJECT)
        object_index = rng.integers(object_keys, len(_KEY_DOOR_OBJECTS), [1])
        moved_object = tf.gather(_KEY_DOOR_OBJECTS, object_index)
        can_receive &= tf.reduce_any(cells == moved_object, axis=1, keepdims=True)
        can_toggle &= (cells != DOOR) & (cells != KEY)

    is_allowed = compute_editable_mask(levels) & tf.where(is_move, can_receive, can_toggle)
    is_selected = is_allowed & (indices == rng.choice(keys, is_allowed)[:, None])
    toggled_cells = tf.where(is_selected, tf.where(cells == FLOOR, WALL, FLOOR), cells)
    is_vacated = (cells == moved_object) & tf.reduce_any(is_selected, axis=1, keepdims=True)
    moved_cells = tf.where(is_selected, moved_object, tf.where(is_vacated, FLOOR, cells))
    mutated_cells = tf.where(is_move, moved_cells, tf.where(is_no_op, cells, toggled_cells))
    return levels._replace(cells=tf.reshape(mutated_cells, (-1, height, width)))
