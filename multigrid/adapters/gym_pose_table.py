"""A lookup table of a game's observations and transitions. It is faster than a compiled call.

A pose is an interior cell of one grid, a direction and, with the key-door rules, a key phase. Its
index is row-major over (grid, key phase, row, column, direction). The table is computed one page of
poses at a time, on first access.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from multigrid.adapters.gym_base import ArrayDict
from multigrid.codes import NUM_ACTIONS, NUM_DIRECTIONS
from multigrid.game import MazeGame, MazeState
from multigrid.key_door import NUM_KEY_PHASES
from multigrid.level import Level, compute_position

_PAGE_IMAGE_BYTES = 2**17
_MAX_PAGES = 256


class StepOutcome(NamedTuple):
    """The reward and the flags of one step."""

    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    solved: bool = False


class _Page(NamedTuple):
    """The table's entries for P poses and A actions."""

    observations: ArrayDict  # uint8 [P, ...]
    transitions: np.ndarray  # int32 [P, A]: 2 * (next pose - pose) + terminated.


class _PoseIndexer(NamedTuple):
    """Converts between states and pose indices in one grid."""

    height: int
    width: int
    key_door: bool

    @property
    def poses_per_phase(self) -> int:
        return (self.height - 2) * (self.width - 2) * NUM_DIRECTIONS

    @property
    def pose_count(self) -> int:
        return self.poses_per_phase * (NUM_KEY_PHASES if self.key_door else 1)

    def encode_poses(self, state: MazeState) -> Any:
        """Returns the pose indices [B], as an array or a tensor like the fields of `state`."""
        x, y = state.position[:, 0] - 1, state.position[:, 1] - 1
        poses = (y * (self.width - 2) + x) * NUM_DIRECTIONS + state.direction
        return poses + state.key_phase * self.poses_per_phase if self.key_door else poses

    def decode_poses(self, poses: tf.Tensor, step_count: tf.Tensor) -> MazeState:
        key_phase = ()
        if self.key_door:
            key_phase, poses = poses // self.poses_per_phase, poses % self.poses_per_phase
        position = compute_position(poses // NUM_DIRECTIONS, self.width - 2)
        return MazeState(position, poses % NUM_DIRECTIONS, step_count, key_phase)


class PoseTable:
    """Tabulates `game` on the grids `cells`, uint8 [B, H, W], in bounded memory."""

    def __init__(self, game: MazeGame, cells: np.ndarray) -> None:
        self.cells = cells
        self._game = game
        self._indexer = _PoseIndexer(cells.shape[1], cells.shape[2], game.key_door)
        # A page contains several entire grids, or one of several equal chunks of a grid.
        page_capacity = _PAGE_IMAGE_BYTES // (3 * game.view_size**2)
        pose_count = self._indexer.pose_count
        chunks_per_grid = math.ceil(pose_count / page_capacity)
        self._grids_per_page = max(1, page_capacity // pose_count)
        self._chunk_size = math.ceil(pose_count / chunks_per_grid)
        self._grid_stride = self._chunk_size * chunks_per_grid
        self._page_size = self._chunk_size * self._grids_per_page
        self._pages: dict[int, _Page] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_pages": {}}  # A copy recomputes its pages on first access.

    def encode_poses(self, state: MazeState) -> list[int]:
        """Returns the pose indices of `state`. Row i is in grid i, or in the only grid."""
        grid_offsets = np.arange(len(self.cells)) * self._grid_stride
        return (grid_offsets + self._indexer.encode_poses(state)).tolist()

    def decode_pose(self, pose: int) -> MazeState:
        """Returns the state at `pose` as a batch of one, with `step_count` 0."""
        return self._indexer.decode_poses(tf.constant([pose % self._grid_stride]), tf.constant([0]))

    def get_observation(self, pose: int) -> ArrayDict:
        """Returns copies of the arrays, which the caller may modify."""
        page, row = self._locate_pose(pose)
        return {name: values[row].copy() for name, values in page.observations.items()}

    def get_transition(self, pose: int, action: int) -> tuple[int, int]:
        """Returns the next pose, and 1 if the action terminates the episode or else 0."""
        page, row = self._locate_pose(pose)
        pose_delta, terminates = divmod(page.transitions.item(row, action), 2)
        return pose + pose_delta, terminates

    def compute_outcome(
        self, pose: int, action: int, step_count: int, step_limit: int
    ) -> StepOutcome:
        """Computes a step's outcome with the game. It depends on time, so it is not tabulated.

        Args:
            pose: The table index of the grid, position and direction before the step.
            action: The agent's action.
            step_count: The number of steps that the episode has already taken.
            step_limit: The episode's maximum number of steps.
        """
        grid_index, pose = divmod(pose, self._grid_stride)
        cells = tf.constant(self.cells[grid_index : grid_index + 1])
        inputs = tf.constant(np.array([pose, action, step_count, step_limit], np.int32))
        outputs = _compile_outcome(self._game, self._indexer)(cells, inputs)
        reward, *flags = outputs.numpy().tolist()
        return StepOutcome(reward, *map(bool, flags))

    def _locate_pose(self, pose: int) -> tuple[_Page, int]:
        """Returns the page and the row of `pose`. A full cache evicts its oldest page."""
        page_index, row = divmod(pose, self._page_size)
        if page_index not in self._pages:
            if len(self._pages) == _MAX_PAGES:
                del self._pages[next(iter(self._pages))]
            self._pages[page_index] = self._compute_page(page_index)
        return self._pages[page_index], row

    def _compute_page(self, page_index: int) -> _Page:
        first_grid, first_pose = divmod(page_index * self._page_size, self._grid_stride)
        grid_indices = range(first_grid, first_grid + self._grids_per_page)
        cells = self.cells.take(grid_indices, axis=0, mode="clip")
        function = _compile_page(self._game, self._indexer, self._grids_per_page, self._chunk_size)
        *values, transitions = map(
            np.asarray, function(tf.constant(cells), tf.constant(first_pose))
        )
        return _Page(dict(zip(self._game.observation_spec, values, strict=True)), transitions)


@functools.cache
def _compile_page(
    game: MazeGame, indexer: _PoseIndexer, grid_count: int, chunk_size: int
) -> Callable:
    """Compiles a function from cells [grid_count, H, W] and a first pose to a page's fields."""

    def compute_page(cells: tf.Tensor, first_pose: tf.Tensor) -> list[tf.Tensor]:
        chunk_poses = tf.minimum(first_pose + tf.range(chunk_size), indexer.pose_count - 1)
        poses = tf.tile(chunk_poses, [grid_count])
        zeros = tf.zeros_like(poses)
        state = indexer.decode_poses(poses, zeros)
        levels = Level(tf.repeat(cells, chunk_size, axis=0), state.position, state.direction, zeros)
        steps = [game.step(levels, state, zeros + action, None) for action in range(NUM_ACTIONS)]
        transitions = [
            2 * (indexer.encode_poses(step.state) - poses) + tf.cast(step.terminated, tf.int32)
            for step in steps
        ]
        observation = game.observe(levels, state)
        return [*map(observation.get, game.observation_spec), tf.stack(transitions, axis=1)]

    return _compile_for_shapes(compute_page, (grid_count, indexer.height, indexer.width), ())


@functools.cache
def _compile_outcome(game: MazeGame, indexer: _PoseIndexer) -> Callable:
    """Compiles a function from cells [1, H, W] and int32 [4] to a `StepOutcome` as float32 [4]."""

    def compute_outcome(cells: tf.Tensor, inputs: tf.Tensor) -> tf.Tensor:
        pose, action, step_count, step_limit = tf.split(inputs, 4)
        state = indexer.decode_poses(pose, step_count)
        levels = Level(cells, state.position, state.direction, step_limit)
        _, *outputs = game.step(levels, state, action, None)
        return tf.concat([tf.cast(output, tf.float32) for output in outputs], axis=0)

    return _compile_for_shapes(compute_outcome, (1, indexer.height, indexer.width), (4,))


def _compile_for_shapes(
    function: Callable, cells_shape: tuple[int, ...], inputs_shape: tuple[int, ...]
) -> Callable:
    """Compiles a function of two tensors. Inputs are packed, as each argument adds overhead."""
    return tf.function(function, jit_compile=True, autograph=False).get_concrete_function(
        tf.TensorSpec(cells_shape, tf.uint8), tf.TensorSpec(inputs_shape, tf.int32)
    )
