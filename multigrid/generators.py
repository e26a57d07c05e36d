"""Random level generators.

Each maps `keys` [B] and the grid's `size`, which includes the border, to B levels. In shapes, n is
`size - 2`: the height and width of the interior.
"""

import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf
from scipy import sparse

from multigrid import goal_locking, key_labels, paths
from multigrid.codes import ANY_DIRECTION, FLOOR, LAVA, NUM_DIRECTIONS, WALL
from multigrid.level import (
    Level,
    assemble_levels,
    create_cell_mask,
    flatten_grids,
    place_door_and_key,
)
from uedcore import rng
from uedcore.rng import Key
from uedcore.sampling import resample_until

Sampler = Callable[[Key], Level]


def generate_scattered(
    keys: Key,
    size: int,
    obstacle_count: int,
    lava: bool = False,
    distinct: bool = True,
    min_obstacle_count: int | None = None,
) -> Level:
    """Samples a start, a start direction, a goal and obstacles uniformly.

    Args:
        keys: [B].
        size: The grid's height and width, including the border.
        obstacle_count: The number of obstacles in each level.
        lava: Whether the obstacles are lava instead of walls.
        distinct: If False, samples with replacement and drops obstacles on occupied cells.
        min_obstacle_count: If set, each level's count is uniform from this to `obstacle_count`.

    Returns:
        B levels, which may be unsolvable.
    """
    interior_size = size - 2
    cell_count, distinct_count = interior_size**2, 2 + obstacle_count if distinct else 2
    cell_keys = rng.fold(keys, key_labels.SCATTERED_CELLS)
    indices = sample_distinct_integers(cell_keys, cell_count, distinct_count)
    obstacles = indices[:, 2:] if distinct else rng.integers(keys, cell_count, [obstacle_count])
    is_obstacle = _create_obstacle_mask(keys, obstacles, interior_size, min_obstacle_count)
    direction = rng.integers(rng.fold(keys, key_labels.DIRECTION), NUM_DIRECTIONS)
    interior = tf.where(is_obstacle, LAVA if lava else WALL, FLOOR)
    return assemble_levels(interior, indices[:, 0], indices[:, 1], direction)


def generate_scattered_key_door(
    keys: Key, size: int, obstacle_count: int, min_obstacle_count: int | None = None
) -> Level:
    """Samples walls with replacement, then a start, goal, door and key on distinct free cells.

    The arguments are those of `generate_scattered`. The levels may be unsolvable.
    """
    interior_size = size - 2
    cell_count = interior_size**2
    obstacles = rng.integers(keys, cell_count, [obstacle_count])
    walls = _create_obstacle_mask(keys, obstacles, interior_size, min_obstacle_count)
    priorities = rng.uniform(rng.fold(keys, key_labels.SCATTERED_CELLS), [cell_count])
    free_cells = tf.math.top_k(tf.where(flatten_grids(walls), 0.0, priorities), 4).indices
    start, goal, door, key = tf.unstack(free_cells, axis=1)
    direction = rng.integers(rng.fold(keys, key_labels.DIRECTION), NUM_DIRECTIONS)
    interior = place_door_and_key(tf.where(walls, WALL, FLOOR), door, key)
    return assemble_levels(interior, start, goal, direction)


def get_scattered_generator(distinct: bool, key_door: bool) -> Callable[..., Level]:
    """Returns the generator of an env's random levels. `key_door` overrides `distinct`."""
    if key_door:
        return generate_scattered_key_door
    return functools.partial(generate_scattered, distinct=distinct)


@functools.cache
def create_solvable_sampler(size: int, wall_count: int, distinct: bool, key_door: bool) -> Sampler:
    """Creates a sampler of levels with scattered walls that resamples the unsolvable ones."""
    # A partial can be pickled, and a tf.function cannot.
    return functools.partial(_sample_solvable, size, wall_count, distinct, key_door)


def _sample_solvable(
    size: int, wall_count: int, distinct: bool, key_door: bool, keys: Key
) -> Level:
    return _trace_solvable_sampler(size, wall_count, distinct, key_door)(keys)


@functools.cache
def _trace_solvable_sampler(size: int, wall_count: int, distinct: bool, key_door: bool) -> Sampler:
    sampler = functools.partial(
        get_scattered_generator(distinct, key_door), size=size, obstacle_count=wall_count
    )
    is_solvable = functools.partial(paths.is_solvable, key_door=key_door)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int64)], autograph=False)
    def sample_levels(keys: Key) -> Level:
        return resample_until(is_solvable, sampler, sampler(keys), keys)

    return sample_levels


def generate_two_rooms(keys: Key, size: int) -> Level:
    """Generates levels with a central vertical wall that has one gap in each half."""
    x, y = _create_coordinates(size)
    return _sample_start_and_goal(keys, (x == size // 2) & ~_sample_two_gaps(keys, y, size))


def generate_four_rooms(keys: Key, size: int, closes_first_column: bool = False) -> Level:
    """Generates levels with a vertical and a horizontal wall that have one gap in each half.

    With `closes_first_column`, a gap that is sampled in column 1 is dropped, as in social_rl.
    """
    x, y = _create_coordinates(size)
    horizontal_gaps = _sample_two_gaps(rng.fold(keys, key_labels.HORIZONTAL_WALL_GAPS), x, size)
    horizontal_gaps &= x > int(closes_first_column)
    vertical_wall = (x == size // 2) & ~_sample_two_gaps(keys, y, size)
    return _sample_start_and_goal(keys, vertical_wall | ((y == size // 2) & ~horizontal_gaps))


def generate_mini_two_rooms(keys: Key, size: int) -> Level:
    """Generates levels with a central vertical wall that has one gap in its upper half."""
    return _sample_start_and_goal(keys, _sample_wall_with_upper_gap(keys, size))


def generate_mini_four_rooms(keys: Key, size: int) -> Level:
    """Generates levels with a vertical and a horizontal wall.

    The upper segment has one gap. Each of the other three has one with probability 1/2.
    """
    x, y = _create_coordinates(size)
    center = size // 2
    is_candidate = (abs(x - center) + abs(y - center) == 1) & (y >= center)
    gaps = (rng.uniform(rng.fold(keys, key_labels.OPTIONAL_GAPS), x.shape) < 0.5) & is_candidate
    walls = _sample_wall_with_upper_gap(keys, size) | (y == center)
    return _sample_start_and_goal(keys, walls & ~gaps)


def generate_crossing(keys: Key, size: int, line_count: int) -> Level:
    """Generates levels with `line_count` walls that span the grid and have one gap each.

    The gaps lie on a path from the top left corner to the bottom right corner.
    """
    x, y = _create_coordinates(size)
    candidates = np.arange(2, size - 2, 2, dtype=np.int32)
    line_keys = rng.fold(keys, key_labels.CROSSING_LINES)
    indices = sample_distinct_integers(line_keys, 2 * len(candidates), line_count)[:, :, None, None]
    is_vertical = indices < len(candidates)
    line_positions = tf.gather(candidates, indices % len(candidates))
    walls = tf.reduce_any(tf.where(is_vertical, x, y) == line_positions, axis=1)

    def find_next_wall(line_mask: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
        is_ahead = line_mask & (line_positions > position[:, None])
        return tf.reduce_min(tf.where(is_ahead, line_positions, size - 1), axis=1)

    # The lines are in random order, which is reused as the order of the moves right and down.
    left = top = tf.zeros_like(line_positions[:, 0])
    for move_index, moves_right in enumerate(tf.unstack(is_vertical, axis=1)):
        right, bottom = find_next_wall(is_vertical, left), find_next_wall(~is_vertical, top)
        segment_length = tf.where(moves_right, bottom - top, right - left) - 1
        gap_offset = 1 + rng.integers(rng.fold(keys, move_index), segment_length, [1, 1])
        gap_x = tf.where(moves_right, right, left + gap_offset)
        gap_y = tf.where(moves_right, top + gap_offset, bottom)
        walls &= (gap_x != x) | (gap_y != y)
        left, top = tf.where(moves_right, right, left), tf.where(moves_right, top, bottom)
    first_index = tf.zeros_like(keys, tf.int32)
    return _assemble_from_walls(walls, first_index, first_index + x.size - 1, direction=0)


def generate_corridor(keys: Key, size: int) -> Level:
    """Generates levels whose dead ends extend from an outer corridor toward the center row.

    The goal is in the last cell of a random dead end.
    """
    x, y = _create_coordinates(size)
    center = size // 2
    is_inner = (np.minimum(x, y) > 1) & (np.maximum(x, y) < size - 2)
    walls = is_inner & ((x % 2 == 0) | (y == center))
    is_dead_end = is_inner & ~walls & (abs(y - center) == 1)
    goal = rng.choice(keys, tf.constant(is_dead_end.ravel()))
    start = tf.zeros_like(goal) + (center - 1) * (size - 2)
    return _assemble_from_walls(walls, start, goal, direction=0)


def generate_perfect_maze(keys: Key, size: int) -> Level:
    """Generates randomized Kruskal mazes, with the start and the goal in two random corners.

    It runs host-side, so it does not compile under XLA.
    """
    interior_size = size - 2
    weights = rng.uniform(keys, [interior_size, interior_size])
    walls = tf.numpy_function(_compute_kruskal_walls, [weights], tf.bool, stateful=False)
    corners = [0, interior_size - 1, interior_size * (interior_size - 1), interior_size**2 - 1]
    corner_indices = sample_distinct_integers(rng.fold(keys, key_labels.CORNERS), 4, 2)
    start, goal = tf.unstack(tf.gather(corners, corner_indices), axis=1)
    return _assemble_from_walls(tf.ensure_shape(walls, weights.shape), start, goal, direction=0)


def generate_key_perfect_maze(keys: Key, size: int) -> Level:
    """Generates perfect mazes that need the key. See `goal_locking.lock_goal`."""
    levels = generate_perfect_maze(keys, size)
    return goal_locking.lock_goal(levels, rng.fold(keys, key_labels.DOOR))


# `suites.catalog` refers to a generator by its key here, because it must not import TensorFlow.
GENERATOR_REGISTRY: dict[str, Callable[..., Level]] = {
    "scattered": generate_scattered,
    "two_rooms": generate_two_rooms,
    "four_rooms": generate_four_rooms,
    "mini_two_rooms": generate_mini_two_rooms,
    "mini_four_rooms": generate_mini_four_rooms,
    "crossing": generate_crossing,
    "corridor": generate_corridor,
    "perfect_maze": generate_perfect_maze,
    "key_perfect_maze": generate_key_perfect_maze,
}


def sample_distinct_integers(keys: Key, high: int, count: int) -> tf.Tensor:
    """Samples from [0, high) without replacement. Returns int32 [B, count], in random order."""
    return tf.math.top_k(rng.uniform(keys, [high]), count).indices


def _create_obstacle_mask(
    keys: Key, obstacles: tf.Tensor, interior_size: int, min_count: int | None
) -> tf.Tensor:
    """Creates bool [B, n, n] from indices [B, N]. With `min_count`, keeps from that many to N."""
    count = obstacles.shape[1]
    if min_count not in (None, count):
        count_keys = rng.fold(keys, key_labels.OBSTACLE_COUNT)
        dropped_count = rng.integers(count_keys, count - min_count + 1, [1])
        obstacles = tf.where(tf.range(count) < dropped_count, -1, obstacles)
    return tf.reduce_any(create_cell_mask(obstacles, interior_size), axis=1)


def _compute_kruskal_walls(weights: np.ndarray) -> np.ndarray:
    """Computes the walls, bool [B, n, n], around the minimum spanning tree of `weights` [B, n, n].

    The cells at even coordinates are the nodes. An edge has the weight of the cell that it crosses.
    """
    indices = np.arange(weights[0].size).reshape(weights[0].shape)
    nodes = indices[::2, ::2]
    sources = np.concatenate([nodes[:, :-1], nodes[:-1]], axis=None)
    targets = np.concatenate([nodes[:, 1:], nodes[1:]], axis=None)
    walls = np.ones(weights.shape, bool)
    for level_walls, level_weights in zip(walls, weights, strict=True):
        edge_weights = level_weights.flat[(sources + targets) // 2]
        graph = sparse.coo_array((edge_weights, (sources, targets)), [indices.size] * 2)
        tree = sparse.csgraph.minimum_spanning_tree(graph).tocoo()
        level_walls.flat[nodes] = level_walls.flat[(tree.row + tree.col) // 2] = False
    return walls


def _create_coordinates(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Creates the x and y coordinates, int32 [n, n], of the interior cells."""
    y, x = np.indices((size - 2, size - 2), np.int32) + 1
    return x, y


def _sample_gap(keys: Key, coordinate: np.ndarray, low: int, high: int) -> tf.Tensor:
    """Returns bool [B, n, n]: whether `coordinate` equals a uniform sample from [low, high]."""
    return low + rng.integers(keys, high - low + 1, [1, 1]) == coordinate


def _sample_two_gaps(keys: Key, coordinate: np.ndarray, size: int) -> tf.Tensor:
    center = size // 2
    first = _sample_gap(rng.fold(keys, key_labels.FIRST_GAP), coordinate, 1, center - 1)
    second = _sample_gap(rng.fold(keys, key_labels.SECOND_GAP), coordinate, center + 1, size - 2)
    return first | second


def _sample_wall_with_upper_gap(keys: Key, size: int) -> tf.Tensor:
    x, y = _create_coordinates(size)
    return (x == size // 2) & ~_sample_gap(keys, y, 1, size // 2 - 1)


def _sample_start_and_goal(keys: Key, walls: tf.Tensor) -> Level:
    """Returns levels with `walls`, bool [B, n, n], and a uniformly random start and goal."""
    start = rng.choice(rng.fold(keys, key_labels.START), ~flatten_grids(walls))
    is_occupied = walls | create_cell_mask(start, walls.shape[1])
    goal = rng.choice(rng.fold(keys, key_labels.GOAL), ~flatten_grids(is_occupied))
    return _assemble_from_walls(walls, start, goal, ANY_DIRECTION)


def _assemble_from_walls(
    walls: tf.Tensor, start: tf.Tensor, goal: tf.Tensor, direction: int
) -> Level:
    return assemble_levels(tf.where(walls, WALL, FLOOR), start, goal, direction)
