"""The maze's dynamics, rewards and observations."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tf_agents.specs import BoundedTensorSpec

from multigrid import codes, key_door, paths, rendering, view
from multigrid.codes import DOOR, FLOOR, GOAL, HIDDEN, KEY, LAVA, NUM_DIRECTIONS, WALL
from multigrid.level import Level, gather_cells
from multigrid.visitation_memory import VisitationMemory
from uedcore import rng
from uedcore.domain import ActionMask, Features, Game, Step
from uedcore.rng import Key

Observation = dict[str, tf.Tensor]  # A dict, as Gymnasium and exported policies expect.


class MazeState(NamedTuple):
    """The state of B episodes. Fields are int32."""

    position: tf.Tensor  # [B, 2]: the agent's (x, y).
    direction: tf.Tensor  # [B]
    step_count: tf.Tensor  # [B]
    key_phase: tf.Tensor = ()  # [B]: see `multigrid.key_door`. () without the key-door rules.


@dataclasses.dataclass(frozen=True)
class MazeGame(Game):
    """Reaching the goal has a reward of 1 - 0.9 * steps / max_steps. Lava ends the episode.

    With `key_door`, an agent takes the key by moving onto it, and opens the door by toggling it
    while it holds the key. Without `key_door`, levels must contain neither.
    """

    time_limit_is_final = True  # The reward depends on the fraction of the limit that remains.

    max_steps: int = 250  # Applies to levels whose `max_steps` is 0.
    view_size: int = 5
    see_through_walls: bool = True
    lava_looks_like_wall: bool = False
    encoding: str = "planes"
    hidden_plane: bool = False  # If False, the planes encode a hidden cell as a wall.
    mask_no_ops: bool = True
    key_door: bool = False

    @functools.cached_property
    def observation_spec(self) -> dict[str, tf.TensorSpec]:
        specs = {
            "image": tf.TensorSpec((self.view_size, self.view_size, 3), tf.uint8, "image"),
            "direction": tf.TensorSpec((1,), tf.uint8, "direction"),
        }
        if self.key_door:
            specs["has_key"] = tf.TensorSpec((1,), tf.uint8, "has_key")
        return specs

    @functools.cached_property
    def action_spec(self) -> tf.TensorSpec:
        return BoundedTensorSpec((), tf.int32, 0, codes.NUM_ACTIONS - 1, "action")

    def start(self, levels: Level, keys: Key) -> MazeState:
        is_random = levels.direction == codes.ANY_DIRECTION
        direction = tf.where(is_random, rng.integers(keys, NUM_DIRECTIONS), levels.direction)
        zeros = tf.zeros_like(direction)
        key_phase = zeros + key_door.NO_KEY if self.key_door else ()
        return MazeState(levels.start, direction, zeros, key_phase)

    def step(self, levels: Level, state: MazeState, action: tf.Tensor, keys: Key) -> Step:
        front_position = state.position + tf.gather(codes.DIRECTION_VECTORS, state.direction)
        front_cell = gather_cells(levels.cells, front_position[:, 0], front_position[:, 1])
        moves_forward = (action == codes.FORWARD) & (front_cell != WALL)
        key_phase = state.key_phase
        if self.key_door:
            moves_forward &= key_door.apply_key_phase(front_cell, key_phase) != DOOR
            key_phase = key_door.advance_key_phase(key_phase, front_cell, action)
        turn = tf.where(action == codes.TURN_LEFT, 3, tf.cast(action == codes.TURN_RIGHT, tf.int32))
        next_state = MazeState(
            position=tf.where(moves_forward[:, None], front_position, state.position),
            direction=(state.direction + turn) % NUM_DIRECTIONS,
            step_count=state.step_count + 1,
            key_phase=key_phase,
        )
        solved = moves_forward & (front_cell == GOAL)
        terminated = solved | (moves_forward & (front_cell == LAVA))
        return Step(
            state=next_state,
            reward=tf.where(solved, self._compute_goal_reward(levels, next_state.step_count), 0.0),
            terminated=terminated,
            truncated=(next_state.step_count >= self.get_step_limit(levels)) & ~terminated,
            solved=solved,
        )

    def observe(self, levels: Level, state: MazeState) -> Observation:
        """Computes each agent's observation.

        Returns:
            image: uint8 [B, V, V, 3], indexed as `multigrid.view` describes.
            direction: uint8 [B, 1].
            has_key: uint8 [B, 1], 0 or 1. Only with `key_door`.
        """
        view_cells = self._compute_view_cells(levels, state)
        observation = {
            "image": tf.gather(codes.CELL_CHANNELS, tf.cast(view_cells, tf.int32)),
            "direction": tf.cast(state.direction[:, None], tf.uint8),
        }
        if self.key_door:
            observation["has_key"] = tf.cast(state.key_phase[:, None] != key_door.NO_KEY, tf.uint8)
        return observation

    def features(self, observation: Observation) -> Features:
        direction = tf.one_hot(tf.cast(observation["direction"][:, 0], tf.int32), NUM_DIRECTIONS)
        has_key = tf.cast(observation["has_key"], tf.float32) if self.key_door else None
        if self.encoding == "codes":
            return Features(scale_codes(observation["image"]), direction, has_key)
        cells = observation["image"][..., :1]
        if self.hidden_plane:
            planes = cells == np.array([WALL, GOAL, LAVA, HIDDEN])
        else:
            planes = tf.where(cells == HIDDEN, WALL, cells) == np.array([WALL, GOAL, LAVA])
        if self.key_door:
            is_locked = key_door.is_locked_door(observation["image"])
            planes = tf.concat([planes, cells == KEY, is_locked[..., None]], axis=-1)
        return Features(tf.cast(planes, tf.float32), direction, has_key)

    def action_mask(self, observation: Observation) -> ActionMask | None:
        if not self.mask_no_ops:
            return None
        all_rows = tf.ones_like(observation["direction"], tf.bool)
        return ActionMask(all_rows & np.isin(range(codes.NUM_ACTIONS), self.effective_actions))

    @property
    def effective_actions(self) -> tuple[int, ...]:
        """The actions that are not always no-ops."""
        moves = (codes.TURN_LEFT, codes.TURN_RIGHT, codes.FORWARD)
        return (*moves, codes.TOGGLE) if self.key_door else moves

    def memory(self) -> VisitationMemory:
        return VisitationMemory(self.view_size, self.key_door)

    def fewest_actions(self, levels: Level, state: MazeState) -> tf.Tensor:
        key_phase = state.key_phase if self.key_door else None
        step_count = paths.compute_min_steps(levels, state.position, state.direction, key_phase)
        return tf.where(step_count == paths.UNREACHABLE, np.inf, tf.cast(step_count, tf.float32))

    def draw(self, levels: Level, state: MazeState) -> np.ndarray:
        """Renders the levels, and highlights the cells that each agent observes."""
        is_visible = self.compute_visibility_mask(levels, state)
        cells = self.compute_current_cells(levels, state)
        return rendering.render_grids(cells, state.position, state.direction, is_visible)

    def compute_current_cells(self, levels: Level, state: MazeState) -> tf.Tensor:
        """Computes uint8 [B, H, W]: the grids without a held key, and with an opened door open."""
        if not self.key_door:
            return levels.cells
        return key_door.apply_key_phase(levels.cells, state.key_phase)

    def compute_optimal_return(self, levels: Level) -> tf.Tensor:
        """Computes the return of an optimal policy that observes the entire level.

        Returns:
            float32 [B]. Where the start direction is random, the maximum over the directions.
        """
        key_phase = tf.zeros_like(levels.direction) + key_door.NO_KEY if self.key_door else None
        step_count = paths.compute_min_steps(levels, levels.start, levels.direction, key_phase)
        is_solved = (step_count != paths.UNREACHABLE) & (step_count <= self.get_step_limit(levels))
        return tf.where(is_solved, self._compute_goal_reward(levels, step_count), 0.0)

    def compute_visibility_mask(self, levels: Level, state: MazeState) -> np.ndarray:
        """Computes, host-side, the grid cells that each agent observes, as bool [B, H, W]."""
        level_count, height, width = levels.cells.shape
        coordinates = view.compute_coordinates(state.position, state.direction, self.view_size)
        x, y = map(np.asarray, coordinates)
        is_visible = np.asarray(self._compute_view_cells(levels, state)) != HIDDEN
        is_visible &= (x >= 0) & (x < width) & (y >= 0) & (y < height)
        mask = np.zeros((level_count, height, width), bool)
        mask[is_visible.nonzero()[0], y[is_visible], x[is_visible]] = True
        return mask

    def get_step_limit(self, levels: Level) -> tf.Tensor:
        """Returns the maximum episode length on each level, as int32 [B]."""
        return tf.where(levels.max_steps > 0, levels.max_steps, self.max_steps)

    def _compute_goal_reward(self, levels: Level, step_count: tf.Tensor) -> tf.Tensor:
        """Computes the reward, float32 [B], for reaching the goal in `step_count` [B] steps."""
        step_limit = self.get_step_limit(levels)
        return 1 - 0.9 * (tf.cast(step_count, tf.float32) / tf.cast(step_limit, tf.float32))

    def _compute_view_cells(self, levels: Level, state: MazeState) -> tf.Tensor:
        """Computes the type of each cell in the view, as uint8 [B, V, V]."""
        _, height, width = levels.cells.shape
        x, y = view.compute_coordinates(state.position, state.direction, self.view_size)
        # Clamping to the border makes every cell outside the grid a wall.
        x, y = tf.clip_by_value(x, 0, width - 1), tf.clip_by_value(y, 0, height - 1)
        is_agent = view.create_agent_mask(self.view_size)
        cells = tf.where(is_agent, FLOOR, gather_cells(levels.cells, x, y))
        if self.key_door:
            cells = key_door.apply_key_phase(cells, state.key_phase)
        if not self.see_through_walls:
            is_opaque = (cells == WALL) | (cells == DOOR) if self.key_door else cells == WALL
            cells = tf.where(view.compute_visibility(is_opaque), cells, HIDDEN)
        return tf.where(cells == LAVA, WALL, cells) if self.lava_looks_like_wall else cells


def scale_codes(image: tf.Tensor) -> tf.Tensor:
    """Converts an image of cell codes to float32 in [0, 1]."""
    return tf.cast(image, tf.float32) / 10
