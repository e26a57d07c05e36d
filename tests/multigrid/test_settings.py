"""`multigrid.maze` and its validation."""

import subprocess
import sys
from pathlib import Path

import gin
import pytest

import multigrid
from uedcore.errors import UserError


@pytest.mark.parametrize(
    ("name", "size", "wall_count", "max_steps", "move_count", "goal_noise", "first_move"),
    [
        ("Adversarial", 15, 50, 250, 6, 0, "start"),
        ("NoisyAdversarial", 15, 50, 250, 6, 0.3, "start"),
        ("GoalLastAdversarial", 15, 50, 250, 6, 0, "walls"),
        ("MediumAdversarial", 10, 30, 200, 6, 0, "start"),
        ("MiniAdversarial", 6, 7, 50, 6, 0, "start"),
        ("MiniGoalLastAdversarial", 6, 7, 50, 6, 0, "walls"),
        ("ReparameterizedAdversarial", 15, 50, 250, 169, 0, "start"),
        ("MiniReparameterizedAdversarial", 6, 7, 50, 16, 0, "start"),
    ],
)
def test_env_default_settings(
    name, size, wall_count, max_steps, move_count, goal_noise, first_move
):
    domain = multigrid.maze(f"MultiGrid-{name}-v0")
    settings = domain.settings
    assert (settings.size, settings.n_clutter, settings.random_walls) == (
        size,
        wall_count,
        wall_count,
    )
    assert (domain.game.max_steps, domain.builder.num_moves) == (max_steps, move_count)
    assert settings.goal_noise == goal_noise and settings.order.startswith(first_move)


def test_gin_binds_settings():
    try:
        gin.parse_config("maze.size = 9\nmultigrid.maze.n_clutter = 12")
        settings = gin.get_configurable("multigrid.maze")("MultiGrid-Adversarial-v0").settings
    finally:
        gin.clear_config()
    assert (settings.size, settings.n_clutter, settings.walls_per_move) == (9, 12, 3)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("MultiGrid-Adversary-v0", {}, "nearest is 'MultiGrid-Adversarial-v0'"),
        ("MultiGrid-Adversarial-v1", {}, "nearest is 'MultiGrid-Adversarial-v0'"),
        ("MultiGrid-Maze-v0", {}, "held-out env"),
        ("Adversarial", {"size": 3}, "maze.size must be an integer from 4 to 201"),
        ("Adversarial", {"size": "15"}, "maze.size must be an integer"),
        ("Adversarial", {"size": 7}, "maze.n_clutter .* 0 to 23, not 50: a grid of size 7"),
        ("Adversarial", {"n_clutter": "many"}, "maze.n_clutter must be an integer"),
        ("Adversarial", {"n_clutter": -1}, "maze.n_clutter .* 0 to 167"),
        ("Adversarial", {"random_walls": 168}, "maze.random_walls .* 0 to 167"),
        ("Adversarial", {"min_random_walls": 51}, "maze.min_random_walls .* 0 to 50"),
        ("Adversarial", {"initial_walls": 118}, "maze.initial_walls .* 0 to 117.* 50 more walls"),
        ("ReparameterizedAdversarial", {"initial_walls": 1}, "initial_walls=1 does not apply"),
        ("Adversarial", {"walls_per_move": 51}, "maze.walls_per_move .* 1 to 50"),
        ("Adversarial", {"max_steps": True}, "maze.max_steps must be an integer"),
        ("Adversarial", {"view_size": 4}, "maze.view_size must be odd"),
        ("Adversarial", {"goal_noise": float("nan")}, "maze.goal_noise must be a number"),
        ("Adversarial", {"mask_moves": "False"}, "maze.mask_moves must be True or False"),
        ("Adversarial", {"order": "goal_start_wall"}, "nearest is 'goal_start_walls'"),
        ("Adversarial", {"encoding": "plane"}, "nearest is 'planes'"),
        ("Adversarial", {"noise_size": 8}, "maze.noise_size=8 requires"),
        (
            "ReparameterizedAdversarial",
            {"order": "goal_start_walls"},
            "maze.order='goal_start_walls' does not apply",
        ),
        ("ReparameterizedAdversarial", {"walls_per_move": 2}, "walls_per_move=2 does not apply"),
        ("ReparameterizedAdversarial", {"goal_noise": 0.1}, "goal_noise=0.1 does not apply"),
    ],
)
def test_invalid_setting_raises_single_line_error(name, settings, message):
    with pytest.raises(UserError, match=message) as error:
        multigrid.maze(name, **settings)
    assert "\n" not in str(error.value)


def test_import_and_validation_do_not_load_tensorflow():
    script = """
import sys, gymnasium, multigrid
gymnasium.spec("MultiGrid-Maze-v0")
try:
    multigrid.maze("Adversarial", encoding="words")
except ValueError:
    print("tensorflow" in sys.modules)
"""
    root = Path(multigrid.__file__).parents[1]
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=root, capture_output=True, text=True
    )
    assert (result.stdout, result.stderr) == ("False\n", "")
