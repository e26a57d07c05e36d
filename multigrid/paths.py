"""Shortest paths, by breadth-first search on a batch of grids.

A search of a level stores its nodes in a bit mask, int16 [H, W, B]. Bit `4 * key phase + direction`
of a cell is set once an agent can be there in that state. A plain maze uses only the first phase.
The batch axis is last during a search, because XLA then vectorizes the shifts on a CPU.
"""

from collections.abc import Callable

import tensorflow as tf

from multigrid.codes import ANY_DIRECTION, DIRECTION_VECTORS, DOOR, FLOOR, GOAL, KEY, NUM_DIRECTIONS
from multigrid.key_door import DOOR_OPENED, KEY_HELD, NO_KEY, NUM_KEY_PHASES
from multigrid.level import Level

UNREACHABLE = -1
_ALL_DIRECTION_BITS = 2**NUM_DIRECTIONS - 1
_ALL_BITS = 2 ** (NUM_DIRECTIONS * NUM_KEY_PHASES) - 1


def compute_distances(is_walkable: tf.Tensor, is_source: tf.Tensor) -> tf.Tensor:
    """Computes each cell's distance from the source cell, excluding turns.

    Args:
        is_walkable: bool [B, H, W].
        is_source: bool [B, H, W].

    Returns:
        int32 [B, H, W]. `UNREACHABLE` where there is no path.
    """
    is_walkable, is_source = _move_batch_last(is_walkable), _move_batch_last(is_source)
    distances = _search_breadth_first(
        is_source, lambda reached: _find_neighbors(reached) & is_walkable, lambda reached: reached
    )
    return tf.transpose(distances, (2, 0, 1))


def compute_path_length(levels: Level, key_door: bool) -> tf.Tensor:
    """Computes the number of forward moves from the start to the goal.

    Args:
        levels: A batch of B levels.
        key_door: Whether the key-door rules apply. The path may then include a detour to the key.

    Returns:
        int32 [B]. `UNREACHABLE` where there is no path.
    """
    cells = _move_batch_last(levels.cells)
    is_goal = cells == GOAL
    enter_cells = _create_entry_rule(cells, door_phase=KEY_HELD if key_door else None)
    return _search_breadth_first(
        _convert_to_bits(_create_position_mask(levels, levels.start), _get_phase_bits(NO_KEY)),
        lambda reached: enter_cells(_find_neighbors(reached)),
        lambda reached: _is_goal_reached(reached, is_goal),
    )


def is_solvable(levels: Level, key_door: bool) -> tf.Tensor:
    """Returns bool [B]: whether an agent can reach the goal, given enough steps."""
    return compute_path_length(levels, key_door) != UNREACHABLE


def is_solvable_without_key(levels: Level) -> tf.Tensor:
    """Returns bool [B]: whether an agent can reach the goal while the door stays locked."""
    cells = tf.where(levels.cells == KEY, FLOOR, levels.cells)
    return is_solvable(levels._replace(cells=cells), key_door=False)


def compute_min_steps(
    levels: Level, position: tf.Tensor, direction: tf.Tensor, key_phase: tf.Tensor | None
) -> tf.Tensor:
    """Computes the minimum number of actions, including turns and a toggle, that reach the goal.

    Args:
        levels: A batch of B levels.
        position: int32 [B, 2]: the initial (x, y).
        direction: int32 [B]. `ANY_DIRECTION` takes the minimum over all directions.
        key_phase: int32 [B]: the initial key phase. None without the key-door rules.

    Returns:
        int32 [B]. `UNREACHABLE` where there is no path.
    """
    cells = _move_batch_last(levels.cells)
    is_goal, vectors = cells == GOAL, DIRECTION_VECTORS.tolist()
    direction_bits = tf.where(
        direction == ANY_DIRECTION,
        _ALL_DIRECTION_BITS,
        tf.bitwise.left_shift(1, tf.maximum(direction, 0)),
    )
    if key_phase is not None:
        direction_bits = tf.bitwise.left_shift(direction_bits, NUM_DIRECTIONS * key_phase)
        is_door = cells == DOOR
        toggle_bits = sum(
            _convert_to_bits(
                _shift_mask(is_door, -dx, -dy),
                _get_phase_bits(KEY_HELD) & _get_direction_bits(index),
            )
            for index, (dx, dy) in enumerate(vectors)
        )
    enter_cells = _create_entry_rule(cells, door_phase=None if key_phase is None else DOOR_OPENED)

    def expand_poses(poses: tf.Tensor) -> tf.Tensor:
        moved = sum(
            _shift_mask(poses, dx, dy) & _get_direction_bits(index)
            for index, (dx, dy) in enumerate(vectors)
        )
        successors = enter_cells(moved) | _turn_poses(poses)
        return successors if key_phase is None else successors | _advance_phase(poses & toggle_bits)

    source = _convert_to_bits(_create_position_mask(levels, position), direction_bits)
    return _search_breadth_first(
        source, expand_poses, lambda poses: _is_goal_reached(poses, is_goal)
    )


def _search_breadth_first(
    is_source: tf.Tensor,
    find_successors: Callable[[tf.Tensor], tf.Tensor],
    is_target_reached: Callable[[tf.Tensor], tf.Tensor],
) -> tf.Tensor:
    """Computes the search depth at which each target is reached.

    Args:
        is_source: A mask of the initial nodes.
        find_successors: Maps a mask of nodes to the mask of their successors.
        is_target_reached: Maps a mask of nodes to one bool for each target.

    Returns:
        int32, with one entry for each target. `UNREACHABLE` where the search does not reach it.
    """

    def expand_frontier(
        reached: tf.Tensor, depth: tf.Tensor, _: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        is_pending, frontier = ~is_target_reached(reached), find_successors(reached) & ~reached
        is_active = tf.reduce_any(tf.cast(frontier, tf.bool)) & tf.reduce_any(is_pending)
        return reached | frontier, depth + tf.cast(is_pending, tf.int32), is_active

    loop_state = (is_source, tf.zeros_like(is_target_reached(is_source), tf.int32), True)
    reached, depth, _ = tf.while_loop(
        lambda _, __, is_active: is_active, expand_frontier, loop_state
    )
    return tf.where(is_target_reached(reached), depth, UNREACHABLE)


def _create_entry_rule(
    cells: tf.Tensor, door_phase: int | None
) -> Callable[[tf.Tensor], tf.Tensor]:
    """Creates a function from a bit mask of attempted moves to the nodes that they reach.

    Args:
        cells: uint8 [H, W, B].
        door_phase: The key phase in which the door is walkable. None without the key-door rules.
    """
    is_walkable = (cells == FLOOR) | (cells == GOAL)
    if door_phase is None:
        walkable_bits = _convert_to_bits(is_walkable, _ALL_BITS)
        return lambda bits: bits & walkable_bits
    is_key = cells == KEY
    door_bits = _convert_to_bits(cells == DOOR, _get_phase_bits(door_phase))
    walkable_bits = _convert_to_bits(is_walkable | is_key, _ALL_BITS) | door_bits
    key_bits = _convert_to_bits(is_key, _get_phase_bits(NO_KEY))
    # The search also continues without the key, which shortens no path.
    return lambda bits: (bits & walkable_bits) | _advance_phase(bits & key_bits)


def _get_phase_bits(key_phase: int) -> int:
    return _ALL_DIRECTION_BITS << (NUM_DIRECTIONS * key_phase)


def _get_direction_bits(direction: int) -> int:
    return sum(1 << (NUM_DIRECTIONS * phase + direction) for phase in range(NUM_KEY_PHASES))


def _convert_to_bits(mask: tf.Tensor, bits: tf.Tensor | int) -> tf.Tensor:
    """Returns a bit mask that is `bits` where the bool `mask` is true, and 0 elsewhere."""
    return tf.cast(mask, tf.int16) * tf.cast(bits, tf.int16)


def _advance_phase(bits: tf.Tensor) -> tf.Tensor:
    return tf.bitwise.left_shift(bits, NUM_DIRECTIONS)


def _turn_poses(bits: tf.Tensor) -> tf.Tensor:
    """Returns the poses after one turn: each phase's four bits, rotated both ways."""
    first, last = _get_direction_bits(0), _get_direction_bits(3)
    turned_right = tf.bitwise.left_shift(bits & ~last, 1) | tf.bitwise.right_shift(bits & last, 3)
    turned_left = tf.bitwise.right_shift(bits & ~first, 1) | tf.bitwise.left_shift(bits & first, 3)
    return turned_right | turned_left


def _is_goal_reached(bits: tf.Tensor, is_goal: tf.Tensor) -> tf.Tensor:
    return tf.reduce_any((bits != 0) & is_goal, axis=(0, 1))


def _create_position_mask(levels: Level, position: tf.Tensor) -> tf.Tensor:
    """Creates bool [H, W, B], true at `position` [B, 2]."""
    _, height, width = levels.cells.shape
    x, y = tf.unstack(position, axis=-1)
    return (x == tf.range(width)[:, None]) & (y == tf.range(height)[:, None, None])


def _move_batch_last(grids: tf.Tensor) -> tf.Tensor:
    return tf.transpose(grids, (1, 2, 0))


def _find_neighbors(mask: tf.Tensor) -> tf.Tensor:
    right, down, left, up = (_shift_mask(mask, dx, dy) for dx, dy in DIRECTION_VECTORS.tolist())
    return right | down | left | up


def _shift_mask(mask: tf.Tensor, dx: int, dy: int) -> tf.Tensor:
    """Translates `mask` [H, W, B] by (dx, dy), and fills with zeros."""
    height, width, _ = mask.shape
    padded_mask = tf.pad(mask, [(1, 1), (1, 1), (0, 0)])
    return padded_mask[1 - dy : 1 - dy + height, 1 - dx : 1 - dx + width]
