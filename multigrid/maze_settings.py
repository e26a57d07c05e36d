"""The validated settings of a maze domain."""

import dataclasses

from multigrid.codes import MAX_GRID_SIZE
from uedcore import validation
from uedcore.errors import UserError

ORDERS = ("start_walls_goal", "goal_start_walls", "walls_goal_start")
KEY_DOOR_ORDER = "start_walls_goal"
ENCODINGS = ("planes", "codes")
DEFAULT_NOISE_SIZE = 50


@dataclasses.dataclass(frozen=True)
class MazeSettings:
    """The arguments of `maze`, with all defaults resolved and all values validated."""

    size: int
    n_clutter: int
    max_steps: int
    view_size: int
    see_through_walls: bool
    goal_noise: float
    order: str
    walls_per_move: int
    mask_moves: bool
    mask_no_ops: bool
    encoding: str
    noise_size: int
    shows_border: bool
    initial_walls: int
    random_walls: int
    min_random_walls: int
    distinct_walls: bool
    goal_edit_share: float
    cell_by_cell: bool
    key_door: bool

    def __post_init__(self) -> None:
        validate_wall_count("maze.n_clutter", self.n_clutter, self.size, self.key_door)
        validate_wall_count("maze.random_walls", self.random_walls, self.size, self.key_door)
        validation.validate_integer(
            "maze.min_random_walls", self.min_random_walls, 0, self.random_walls
        )
        validate_wall_count(
            "maze.initial_walls", self.initial_walls, self.size, self.key_door, self.n_clutter
        )
        validation.validate_integer(
            "maze.walls_per_move", self.walls_per_move, 1, max(self.n_clutter, 1)
        )
        validation.validate_integer("maze.noise_size", self.noise_size, 0, 10_000)
        validation.validate_step_limit("maze.max_steps", self.max_steps)
        validation.validate_view_size("maze.view_size", self.view_size)
        validation.validate_probability("maze.goal_noise", self.goal_noise)
        validation.validate_probability("maze.goal_edit_share", self.goal_edit_share)
        validation.validate_choice("maze.order", self.order, ORDERS)
        if self.key_door and (self.order != KEY_DOOR_ORDER or self.cell_by_cell):
            raise UserError(
                f"A key-door env supports only maze.order={KEY_DOOR_ORDER!r}, which the door and "
                f"the key follow, not {'cell by cell' if self.cell_by_cell else repr(self.order)}."
            )
        validation.validate_choice("maze.encoding", self.encoding, ENCODINGS)
        for name in (
            "see_through_walls",
            "mask_moves",
            "mask_no_ops",
            "shows_border",
            "distinct_walls",
        ):
            validation.validate_boolean(f"maze.{name}", getattr(self, name))
        if self.encoding == "planes" and self.noise_size not in (0, DEFAULT_NOISE_SIZE):
            raise UserError(
                f"maze.noise_size={self.noise_size} requires maze.encoding='codes'. "
                "The encoding 'planes' has no noise input."
            )


def validate_wall_count(
    name: str, wall_count: int, size: int, key_door: bool, reserved_count: int = 0
) -> None:
    """Checks that `wall_count` walls fit on the grid.

    Args:
        name: The setting to name in the error message.
        wall_count: The value of that setting.
        size: The grid's height and width, including the border.
        key_door: Whether a door and a key need cells too.
        reserved_count: The number of walls that another setting adds.

    Raises:
        UserError: `size` or `wall_count` is out of range.
    """
    validation.validate_integer("maze.size", size, 4, MAX_GRID_SIZE)
    objects = "the start, the goal, the door and the key" if key_door else "the start and the goal"
    reason = f"a grid of size {size} must reserve cells for {objects}"
    reason += f", and for {reserved_count} more walls" if reserved_count else ""
    max_count = (size - 2) ** 2 - (4 if key_door else 2) - reserved_count
    validation.validate_integer(name, wall_count, 0, max_count, reason)
