"""The geometry and occlusion of an agent's V x V egocentric view.

A view is indexed [i, j], with i from the agent's left to its right and j from far to near. The
agent is at [V // 2, V - 1].
"""

import numpy as np
import tensorflow as tf

from multigrid.codes import DIRECTION_VECTORS


def compute_coordinates(
    position: tf.Tensor, direction: tf.Tensor, view_size: int
) -> tuple[tf.Tensor, ...]:
    """Computes the grid coordinates of the cells in each view.

    Args:
        position: int32 [B, 2]: the agent's (x, y).
        direction: int32 [B].
        view_size: V.

    Returns:
        x and y, both int32 [B, V, V]. They may be outside the grid.
    """
    forward = DIRECTION_VECTORS[:, None, None]
    right = np.roll(forward, -1, axis=0)
    i, j = np.indices((view_size, view_size), np.int32)[..., None]
    offsets = forward * (view_size - 1 - j) + right * (i - view_size // 2)
    return tuple(
        position[:, axis, None, None] + tf.gather(offsets[..., axis], direction) for axis in (0, 1)
    )


def create_agent_mask(view_size: int) -> np.ndarray:
    """Creates bool [V, V], true at the agent's cell."""
    mask = np.zeros((view_size, view_size), bool)
    mask[view_size // 2, view_size - 1] = True
    return mask


def compute_visibility(is_opaque: tf.Tensor) -> tf.Tensor:
    """Computes which cells are not occluded, by MiniGrid's rule.

    Visibility propagates along a row up to the first opaque cell on each side. Each transparent
    cell that it reaches makes its two neighbors, and the three cells in the next row, visible.

    Args:
        is_opaque: bool [B, V, V].

    Returns:
        bool [B, V, V].
    """
    view_size = is_opaque.shape[1]
    # The id is constant along a run of transparent cells.
    segment_ids = tf.cumsum(tf.cast(is_opaque, tf.int32), axis=1)
    is_source = create_agent_mask(view_size)[None, :, -1]
    rows = []
    for j in reversed(range(view_size)):
        is_transparent, row_ids = ~is_opaque[:, :, j], segment_ids[:, :, j]
        is_same_segment = row_ids[:, :, None] == row_ids[:, None, :]
        is_connected = is_same_segment & (is_transparent & is_source)[:, None, :]
        is_reached = is_transparent & tf.reduce_any(is_connected, axis=2)
        padded_row = tf.pad(is_reached, [(0, 0), (1, 1)])
        is_revealed = padded_row[:, :-2] | is_reached | padded_row[:, 2:]
        rows.append(is_revealed | is_source)
        is_source = is_revealed
    return tf.stack(rows[::-1], axis=2)
