"""The adversarial envs, and the factory that validates their settings before TensorFlow loads.

Stored runs refer to the factory as `multigrid.settings:maze`, so that name must not change.
"""

from __future__ import annotations  # So that `inspect.signature` needs no TensorFlow import.

import math
from typing import TYPE_CHECKING, Literal, NamedTuple

import gin

from multigrid.maze_settings import DEFAULT_NOISE_SIZE, MazeSettings, validate_wall_count
from multigrid.suites import catalog
from uedcore.errors import UserError, unknown

if TYPE_CHECKING:
    from multigrid.domain import MazeDomain

_DEFAULT_WALL_MOVE_COUNT = 4


class AdversarialEnv(NamedTuple):
    """The default settings and the builder type of an adversarial env."""

    size: int
    n_clutter: int
    max_steps: int
    goal_noise: float = 0.0
    goal_last: bool = False
    cell_by_cell: bool = False
    key_door: bool = False


_STANDARD_ENV = AdversarialEnv(size=15, n_clutter=50, max_steps=250)
_MINI_ENV = AdversarialEnv(size=6, n_clutter=7, max_steps=50)
ADVERSARIAL_ENVS = {
    "Adversarial": _STANDARD_ENV,
    "NoisyAdversarial": _STANDARD_ENV._replace(goal_noise=0.3),
    "GoalLastAdversarial": _STANDARD_ENV._replace(goal_last=True),
    "ReparameterizedAdversarial": _STANDARD_ENV._replace(cell_by_cell=True),
    "MediumAdversarial": AdversarialEnv(size=10, n_clutter=30, max_steps=200),
    "MiniAdversarial": _MINI_ENV,
    "MiniGoalLastAdversarial": _MINI_ENV._replace(goal_last=True),
    "MiniReparameterizedAdversarial": _MINI_ENV._replace(cell_by_cell=True),
    "KeyAdversarial": _STANDARD_ENV._replace(n_clutter=60, key_door=True),
    "MiniKeyAdversarial": AdversarialEnv(size=7, n_clutter=8, max_steps=60, key_door=True),
}


@gin.register(module="multigrid")
def maze(
    env_name: str,
    *,
    size: int | None = None,
    n_clutter: int | None = None,
    max_steps: int | None = None,
    view_size: int = 5,
    see_through_walls: bool = True,
    goal_noise: float | None = None,
    order: str | None = None,
    walls_per_move: int | None = None,
    mask_moves: bool = True,
    mask_no_ops: bool = True,
    encoding: str = "planes",
    noise_size: int = DEFAULT_NOISE_SIZE,
    shows_border: bool = True,
    initial_walls: int = 0,
    random_walls: int | Literal["original"] | None = None,
    min_random_walls: int | None = None,
    distinct_walls: bool = True,
    goal_edit_share: float = 1 / 3,
) -> MazeDomain:
    """Creates the domain of an adversarial env. An argument that is None takes the env's default.

    Args:
        env_name: The env's id, such as "MultiGrid-Adversarial-v0".
        size: The grid's height and width, including the border.
        n_clutter: The number of wall positions that the adversary samples.
        max_steps: A solver's step limit, which also scales its reward.
        view_size: The height and width of a solver's view. It must be odd.
        see_through_walls: If False, walls occlude the cells behind them.
        goal_noise: The probability that the goal is moved to a random empty cell.
        order: The order of the adversary's moves: one of `ORDERS`, or "original" for social_rl's.
        walls_per_move: Wall samples from one distribution. By default `n_clutter / 4`, rounded up.
        mask_moves: Masks occupied cells, and unreachable cells for objects after the walls.
        mask_no_ops: Masks the solver actions that have no effect.
        encoding: The network input: one-hot "planes", or MiniGrid's scaled "codes".
        noise_size: The length of the adversary's random input, with encoding="codes".
        shows_border: If False, crops the border from the adversary's input, with encoding="codes".
        initial_walls: The number of random walls that are added before the adversary's first move.
        random_walls: Walls in a random level. By default `n_clutter`; "original" is half of that.
        min_random_walls: If set, the wall count is uniform from this to `random_walls`.
        distinct_walls: If False, a random level's walls are sampled with replacement, as they
            always are in a key-door env.
        goal_edit_share: The probability that a mutation moves the goal, the door or the key.

    Raises:
        UserError: A value is out of range, or does not apply to this env.
    """
    env = get_adversarial_env(env_name)
    if order == "original":
        order = None if env.cell_by_cell or env.goal_last else "goal_start_walls"
    if env.goal_last and order == "goal_start_walls":
        raise UserError(
            f"maze.order={order!r} contradicts {env_name}, which places the walls first."
        )
    if env.cell_by_cell:
        _reject_placement_settings(env_name, order, walls_per_move, goal_noise, initial_walls)
    size = env.size if size is None else size
    n_clutter = env.n_clutter if n_clutter is None else n_clutter
    validate_wall_count("maze.n_clutter", n_clutter, size, env.key_door)
    if random_walls is None or random_walls == "original":
        random_walls = n_clutter // 2 if random_walls else n_clutter
    if walls_per_move is None:
        walls_per_move = (
            1 if env.cell_by_cell else max(math.ceil(n_clutter / _DEFAULT_WALL_MOVE_COUNT), 1)
        )
    if order is None:
        order = "walls_goal_start" if env.goal_last else "start_walls_goal"
    settings = MazeSettings(
        size=size,
        n_clutter=n_clutter,
        max_steps=env.max_steps if max_steps is None else max_steps,
        view_size=view_size,
        see_through_walls=see_through_walls,
        goal_noise=env.goal_noise if goal_noise is None else goal_noise,
        order=order,
        walls_per_move=walls_per_move,
        mask_moves=mask_moves,
        mask_no_ops=mask_no_ops,
        encoding=encoding,
        noise_size=noise_size,
        shows_border=shows_border,
        initial_walls=initial_walls,
        random_walls=random_walls,
        min_random_walls=random_walls if min_random_walls is None else min_random_walls,
        distinct_walls=distinct_walls,
        goal_edit_share=goal_edit_share,
        cell_by_cell=env.cell_by_cell,
        key_door=env.key_door,
    )
    from multigrid.domain import MazeDomain  # Deferred, so that errors precede TensorFlow's import.

    return MazeDomain(settings)


def get_adversarial_env(env_name: str) -> AdversarialEnv:
    """Returns the env with an id such as "MultiGrid-Adversarial-v0", or a name: "Adversarial".

    Raises:
        UserError: `env_name` is unknown, or is a held-out env.
    """
    name = catalog.parse_env_name(str(env_name))
    if name in catalog.HELD_OUT_ENVS:
        raise UserError(
            f"env_name={env_name!r} is a held-out env, which has no adversary. "
            f"Train on an adversarial env, such as {catalog.format_env_id('Adversarial')!r}."
        )
    if name not in ADVERSARIAL_ENVS:
        raise unknown("env", str(env_name), map(catalog.format_env_id, ADVERSARIAL_ENVS))
    return ADVERSARIAL_ENVS[name]


def _reject_placement_settings(
    env_name: str,
    order: str | None,
    walls_per_move: int | None,
    goal_noise: float | None,
    initial_walls: int,
) -> None:
    for name, value, valid_values in (
        ("order", order, [None]),
        ("walls_per_move", walls_per_move, [None, 1]),
        ("goal_noise", goal_noise, [None, 0]),
        ("initial_walls", initial_walls, [0]),
    ):
        if value not in valid_values:
            raise UserError(
                f"maze.{name}={value!r} does not apply to the cell-by-cell env {env_name}."
            )
