"""The maze's implementation of the `Domain` protocol."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from multigrid import baselines, generators, metrics, mutation, paths, rendering
from multigrid.builders.base import MazeBuilder
from multigrid.builders.factory import create_placement_builder
from multigrid.builders.scanning import ScanningBuilder
from multigrid.game import MazeGame
from multigrid.interactive import MazeBuilderSession, MazeSolverSession
from multigrid.level import Level, format_levels
from multigrid.maze_settings import MazeSettings
from multigrid.suites import loading, published
from uedcore.domain import Baseline, Domain, Game, HeldOut, Published
from uedcore.rng import Key


class MazeDomain(Domain):
    """The domain of an adversarial maze env. `multigrid.maze` creates one by name."""

    game: MazeGame
    builder: MazeBuilder
    watched_metrics: tuple[str, ...] = (
        "SolvablePathLength",
        "ReshuffledPathLength",
        "Variety",
        "NumBlocks",
        "IsPassable",
    )

    def __init__(self, settings: MazeSettings) -> None:
        self.settings = settings
        self.default_suite = "accel12" if settings.size >= 10 else "mini_test"
        if settings.key_door:
            self.default_suite = "keys"
            self.watched_metrics = ("NeedsKey", *self.watched_metrics)
        self.game = MazeGame(
            max_steps=settings.max_steps,
            view_size=settings.view_size,
            see_through_walls=settings.see_through_walls,
            encoding=settings.encoding,
            hidden_plane=not settings.see_through_walls,
            mask_no_ops=settings.mask_no_ops,
            key_door=settings.key_door,
        )
        create_builder = ScanningBuilder if settings.cell_by_cell else create_placement_builder
        self.builder = create_builder(settings)

    def get_compilation_config(self) -> MazeSettings:
        return self.settings

    def sample_levels(self, keys: Key) -> Level:
        settings = self.settings
        generate = generators.get_scattered_generator(settings.distinct_walls, settings.key_door)
        return generate(
            keys, settings.size, settings.random_walls, min_obstacle_count=settings.min_random_walls
        )

    def to_text(self, levels: Level) -> list[str]:
        return format_levels(levels)

    def suite(self, name: str) -> list[HeldOut]:
        """Returns the suite `name`. The name of a held-out env selects a suite of one entry."""
        return loading.load_named_suite(name, self.game, self.settings)

    def load_suite(self, path: str | Path) -> list[HeldOut]:
        """Loads a level file, or the level files under a directory, as a suite."""
        return loading.load_file_suite(Path(path), self.game)

    def load_levels(self, path: str | Path) -> Level:
        return loading.load_level_batch(Path(path), self.settings.size, self.game)

    def stress_test(self) -> HeldOut:
        """Returns solvable random levels with the density of 60 wall samples on a 15x15 grid."""
        size = self.settings.size
        wall_count = round(60 * ((size - 2) / 13) ** 2)
        sampler = generators.create_solvable_sampler(size, wall_count, False, self.game.key_door)
        return HeldOut("random", self.game, sampler)

    def baselines(self) -> dict[str, Baseline]:
        return {
            "Random walker": baselines.RandomWalker(),
            "Wall-follower": baselines.WallFollower(),
        }

    def published(self, suite: str) -> Published | None:
        if self.settings.key_door:
            return None
        return published.get_published_results(suite, self.settings.size)

    def metric_titles(self) -> dict[str, str]:
        key_titles = {"NeedsKey": "Fraction of levels that need the key"}
        return (key_titles if self.settings.key_door else {}) | {
            "SolvablePathLength": "Shortest path on solvable levels",
            "ReshuffledPathLength": "Shortest path with the walls reshuffled",
            "NumBlocks": "Walls",
            "IsPassable": "Fraction of levels that are solvable",
            "Variety": "Cells in which two levels differ",
        }

    def edit(self, levels: Level, keys: Key) -> Level:
        settings = self.settings
        return mutation.mutate_levels(levels, keys, settings.goal_edit_share, settings.key_door)

    def best_return(self, levels: Level) -> tf.Tensor:
        return self.game.compute_optimal_return(levels)

    def metrics(self, levels: Level, solved: tf.Tensor) -> dict[str, tf.Tensor]:
        return metrics.compute_level_metrics(levels, solved, self.settings.key_door)

    def solvable(self, levels: Level) -> tf.Tensor:
        return paths.is_solvable(levels, self.settings.key_door)

    def solution_length(self, levels: Level) -> tf.Tensor:
        return metrics.compute_solution_length(levels, self.settings.key_door)

    def draw(self, levels: Level) -> np.ndarray:
        return rendering.render_grids(levels.cells, levels.start, levels.direction)

    def player_seat(self, game: Game, levels: Level, key: Key) -> MazeSolverSession:
        assert isinstance(game, MazeGame)
        return MazeSolverSession(game, levels, key)

    def builder_seat(self, key: Key) -> MazeBuilderSession:
        return MazeBuilderSession(self.settings, key)
