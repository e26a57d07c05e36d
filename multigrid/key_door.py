"""The key and the door of the key-door maze, with the rules of DEGen (Mead et al., 2025).

A level has at most one of each. An episode does not modify its level: its key phase determines what
the two cells currently contain.
"""

import numpy as np
import tensorflow as tf

from multigrid.codes import DOOR, FLOOR, FORWARD, KEY, OPEN_DOOR, TOGGLE

# An episode's key phase only increases, as the key is never dropped and the door never closes.
NO_KEY, KEY_HELD, DOOR_OPENED = range(3)
NUM_KEY_PHASES = 3


def apply_key_phase(cells: tf.Tensor, key_phase: tf.Tensor) -> tf.Tensor:
    """Removes a held key from `cells` [B, ...], and opens an opened door. `key_phase` is [B]."""
    key_phase = key_phase[(..., *[None] * (len(cells.shape) - 1))]
    cells = tf.where((cells == KEY) & (key_phase != NO_KEY), FLOOR, cells)
    return tf.where((cells == DOOR) & (key_phase == DOOR_OPENED), OPEN_DOOR, cells)


def advance_key_phase(key_phase: tf.Tensor, front_cell: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
    """Computes the key phase after `action`. All are [B], and `front_cell` is the level's cell."""
    takes_key = (key_phase == NO_KEY) & (front_cell == KEY) & (action == FORWARD)
    opens_door = (key_phase == KEY_HELD) & (front_cell == DOOR) & (action == TOGGLE)
    return key_phase + tf.cast(takes_key | opens_door, tf.int32)


def is_locked_door(image: tf.Tensor) -> tf.Tensor:
    """Returns bool [...] for the observed cells `image`, uint8 [..., 3]."""
    return (image[..., 0] == DOOR) & (image[..., 2] != 0)


def contains_key_or_door(cells: tf.Tensor | np.ndarray) -> bool:
    """Returns, host-side, whether `cells` of any shape require the key-door rules."""
    return bool(np.isin(cells, [KEY, DOOR]).any())
