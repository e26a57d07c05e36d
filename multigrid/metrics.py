"""Level metrics."""

import numpy as np
import tensorflow as tf

from multigrid import key_labels, paths
from multigrid.codes import FLOOR, GOAL, WALL
from multigrid.level import Level, compute_editable_mask, flatten_grids
from uedcore import rng


def compute_level_metrics(levels: Level, solved: tf.Tensor, key_door: bool) -> dict[str, tf.Tensor]:
    """Computes the metrics of B levels.

    Args:
        levels: A batch of B levels.
        solved: bool [B]: whether the protagonist solved each level.
        key_door: Whether the key-door rules apply, which adds `NeedsKey`.

    Returns:
        float32 [B] by TensorBoard tag. NaN where a metric does not apply.
    """
    width = levels.cells.shape[2]
    is_goal = tf.cast(flatten_grids(levels.cells) == GOAL, tf.int32)
    goal_index = tf.argmax(is_goal, 1, output_type=tf.int32)
    goal = tf.stack([goal_index % width, goal_index // width], axis=1)
    walls = tf.cast(flatten_grids(levels.cells[:, 1:-1, 1:-1]) == WALL, tf.float32)
    length = compute_solution_length(levels, key_door)
    is_solvable = length < _get_unsolvable_length(levels, key_door)
    reshuffled_length = paths.compute_path_length(reshuffle_walls(levels), key_door)
    metrics = {
        "DistanceToGoal": tf.reduce_sum(tf.abs(goal - levels.start), axis=1),
        "NumBlocks": tf.reduce_sum(walls, axis=1),
        "DeliberatePlacement": -tf.ones_like(length),  # `MazeBuilder.metrics` overrides this.
        "GoalX": goal[:, 0],
        "GoalY": goal[:, 1],
        "IsPassable": is_solvable,
        "ShortestPathLength": length,
        "ShortestPassablePathLength": tf.where(is_solvable, length, 0.0),
        "SolvedPathLength": tf.where(solved, length, 0.0),
        "SolvablePathLength": tf.where(is_solvable, length, np.nan),
        "ReshuffledPathLength": tf.where(
            reshuffled_length == paths.UNREACHABLE, np.nan, tf.cast(reshuffled_length, tf.float32)
        ),
        "Variety": _compute_mean_hamming_distance(walls),
    }
    if key_door:
        metrics["NeedsKey"] = is_solvable & ~paths.is_solvable_without_key(levels)
    return {name: tf.cast(value, tf.float32) for name, value in metrics.items()}


def compute_solution_length(levels: Level, key_door: bool) -> tf.Tensor:
    """Computes the shortest path's length, excluding turns.

    Returns:
        float32 [B]. For an unsolvable level, the number of interior cells (twice that with
        `key_door`) plus 1.
    """
    length = paths.compute_path_length(levels, key_door)
    length = tf.where(length == paths.UNREACHABLE, _get_unsolvable_length(levels, key_door), length)
    return tf.cast(length, tf.float32)


def reshuffle_walls(levels: Level) -> Level:
    """Moves each level's walls to uniformly random cells, and keeps everything else.

    The result is the control for the effect of an adversary's wall placement. Each level's key is
    a hash of its cells, so the result is deterministic.
    """
    cells = flatten_grids(levels.cells)
    is_movable = compute_editable_mask(levels) & ((cells == WALL) | (cells == FLOOR))
    is_wall = is_movable & (cells == WALL)
    cell_keys = rng.split(rng.key(key_labels.WALL_RESHUFFLE), cells.shape[1])
    keys = tf.reduce_sum(tf.cast(cells, tf.int64) * cell_keys, axis=1)
    ranks = tf.argsort(tf.argsort(tf.where(is_movable, rng.uniform(keys, cells.shape[1:]), 1.0)))
    is_new_wall = ranks < tf.math.count_nonzero(is_wall, axis=1, keepdims=True, dtype=tf.int32)
    shuffled_cells = tf.where(is_movable, tf.where(is_new_wall, WALL, FLOOR), cells)
    return levels._replace(cells=tf.reshape(shuffled_cells, [-1, *levels.cells.shape[1:]]))


def _get_unsolvable_length(levels: Level, key_door: bool) -> int:
    """Returns a length above that of any shortest path."""
    _, height, width = levels.cells.shape
    max_visit_count = 2 if key_door else 1  # A path may visit a cell before and after the key.
    return max_visit_count * (height - 2) * (width - 2) + 1


def _compute_mean_hamming_distance(walls: tf.Tensor) -> tf.Tensor:
    """Computes the mean Hamming distance [B] from each row of `walls` [B, N] to the other rows."""
    level_count = tf.cast(tf.shape(walls)[0], tf.float32)
    wall_counts = tf.reduce_sum(walls, axis=0)
    difference_counts = tf.where(walls > 0, level_count - wall_counts, wall_counts)
    return tf.reduce_sum(difference_counts, axis=1) / (level_count - 1)
