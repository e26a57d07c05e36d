"""The scorer and the worst-case search, on scripted policies with known scores."""

import dataclasses
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
import tensorflow as tf

import multigrid
from multigrid.codes import FLOOR, FORWARD, GOAL, TURN_LEFT, TURN_RIGHT
from multigrid.suites import catalog
from paired.core.compilation import CompilationCache, TraceStore, use_trace_store
from paired.core.device import DeviceConfig
from paired.evaluation import worst_case
from paired.evaluation.policies import ScriptedPolicy
from paired.evaluation.scoring import EpisodeResults, Scorer
from tests.helpers.slider import Slider
from uedcore import nests, rng
from uedcore.domain import HeldOut

MAZE, SLIDER = multigrid.maze("MultiGrid-Adversarial-v0"), Slider("")
KEY = rng.key(0)
FIXED_MAZES = [
    name
    for name, env in catalog.HELD_OUT_ENVS.items()
    if env.generator is None and not env.key_door
]
NO_OP = 6


class StatelessBaseline(NamedTuple):
    """A baseline that is a function of the observation."""

    select_action: Callable  # Maps observations and keys to actions.

    def initial_state(self, keys):
        return ()

    def act(self, observation, state, keys):
        return self.select_action(observation, keys), state


def create_scorer(baseline, game=MAZE.game, cache=None) -> Scorer:
    policy = ScriptedPolicy(baseline, game.action_spec)
    return Scorer(policy, cache or CompilationCache(), with_fewest_actions=True)


@dataclasses.dataclass(frozen=True)
class FullyObservedMaze(multigrid.MazeGame):
    """The observation is the entire grid and the agent's state."""

    def observe(self, levels, state):
        return levels.cells, state


def compute_optimal_actions(cells):
    """Returns [H, W, 4]: an optimal action per pose, by breadth-first search from the goal."""
    actions = np.full((*cells.shape, 4), NO_OP, np.int32)
    queue = [(*np.argwhere(cells == GOAL)[0], direction) for direction in range(4)]
    for y, x, direction in queue:
        dy, dx = [(0, 1), (1, 0), (0, -1), (-1, 0)][direction]
        predecessors = {
            FORWARD: (y - dy, x - dx, direction),
            TURN_LEFT: (y, x, (direction + 1) % 4),
            TURN_RIGHT: (y, x, (direction - 1) % 4),
        }
        for action, pose in predecessors.items():
            if cells[pose[:2]] == FLOOR and actions[pose] == NO_OP:
                actions[pose] = action
                queue.append(pose)
    return actions


@pytest.fixture(scope="module")
def fixed_mazes():
    def make_fully_observed(entry):
        return HeldOut(
            entry.name, FullyObservedMaze(), lambda keys: entry.sample(keys).pad_grid(21, 21)
        )

    return [make_fully_observed(*MAZE.suite(name)) for name in FIXED_MAZES]


def test_optimal_policy_scores_1_on_every_fixed_maze(fixed_mazes):
    all_cells = np.concatenate([entry.sample(KEY[None]).cells for entry in fixed_mazes])
    action_table = np.stack([compute_optimal_actions(cells) for cells in all_cells])

    def select_optimal_action(observation, keys):
        cells, state = observation
        maze_index = tf.argmax(tf.reduce_all(cells[:, None] == all_cells, (2, 3)), 1, tf.int32)
        x, y = tf.unstack(state.position, axis=1)
        return tf.gather_nd(action_table, tf.stack([maze_index, y, x, state.direction], axis=1))

    results = create_scorer(StatelessBaseline(select_optimal_action)).score_suite(
        fixed_mazes, 12, KEY
    )
    assert list(results) == FIXED_MAZES
    for name, episodes in results.items():
        assert episodes.solved.tolist() == episodes.spl.tolist() == [1] * 12, name
        np.testing.assert_array_equal(episodes.lengths, episodes.fewest_actions)
        max_steps = catalog.HELD_OUT_ENVS[name].max_steps
        np.testing.assert_allclose(
            episodes.returns, 1 - 0.9 * episodes.lengths / max_steps, rtol=1e-6
        )


def test_no_op_policy_scores_0_at_step_limit(fixed_mazes):
    baseline = StatelessBaseline(lambda _, keys: tf.fill(keys.shape, NO_OP))
    for name, episodes in create_scorer(baseline).score_suite(fixed_mazes, 2, KEY).items():
        assert not np.any([episodes.solved, episodes.returns, episodes.spl]), name
        assert set(episodes.lengths) == {catalog.HELD_OUT_ENVS[name].max_steps}


def test_spl_matches_worked_values():
    solved, lengths, fewest_actions = np.array([[1, 1, 0, 0], [4, 16, 2, 9], [4, 4, 4, np.inf]])
    assert EpisodeResults(solved, solved, lengths, fewest_actions).spl.tolist() == [1, 0.25, 0, 0]


def test_generated_levels_vary_by_episode_and_ignore_other_entries():
    scorer, suite = create_scorer(multigrid.RandomWalker()), MAZE.suite("mini_test")
    in_suite = scorer.score_suite(suite, 40, KEY)[suite[1].name]
    [in_isolation] = scorer.score_suite(suite[1:2], 40, KEY).values()
    np.testing.assert_array_equal(in_isolation, in_suite)
    assert (
        len(set(in_isolation.fewest_actions)) > 4
    )  # One level has at most 4 values, one per direction.


def test_200_levels_of_mixed_sizes_need_at_most_3_traces(tmp_path):
    sizes = list(itertools.product(range(1, 41, 4), range(2, 62, 3)))
    for height, width in sizes:
        rows = [">" + "." * (width - 2) + "G", *["." * width] * (height - 1)]
        (tmp_path / f"{height}x{width}.txt").write_text("\n".join(rows))
    with use_trace_store(TraceStore()):  # Excludes the traces of other tests.
        cache = CompilationCache(DeviceConfig(num_threads=2))
    scorer = create_scorer(
        StatelessBaseline(lambda _, keys: tf.fill(keys.shape, FORWARD)), cache=cache
    )
    results = scorer.score_suite(MAZE.load_suite(tmp_path), 2, KEY)
    assert len(results) == 200
    assert len(cache.store) <= 3
    for height, width in sizes:
        assert results[f"{height}x{width}"].lengths.tolist() == [width - 1] * 2


def test_batch_size_grows_after_small_first_call():
    batch_sizes = set()

    def move_right(observation, keys):
        batch_sizes.add(keys.shape[0])
        return tf.ones_like(observation[:, 1:])

    scorer = create_scorer(StatelessBaseline(move_right), SLIDER.game)
    for count in (2, 500, 3, 512):
        episodes = scorer.run_episodes(SLIDER.game, tf.fill([count], 0.5), rng.split(KEY, count))
        assert episodes.lengths.tolist() == [2] * count
    assert batch_sizes == {2, 250}


def test_worst_levels_are_ranked_first_and_saved(tmp_path):
    def move_with_limited_left_speed(observation, keys):
        return tf.maximum(observation[:, 1:], -0.1)  # It solves targets above -0.9.

    worst_levels = worst_case.find_worst_levels(
        SLIDER, create_scorer(StatelessBaseline(move_with_limited_left_speed), SLIDER.game), KEY
    )
    assert [len(episodes.solved) for episodes in worst_levels.episodes.values()] == [1_000, 10_000]
    assert worst_levels.episodes["worst 1%"].solved.mean() == 0
    assert worst_levels.episodes["worst 10%"].solved.mean() == pytest.approx(0.5, abs=0.07)
    worst_levels.save_levels(tmp_path)
    targets = [float(path.read_text()) for path in tmp_path.glob("*.txt")]
    assert len(targets) == 100
    assert max(targets) <= -0.9


def test_worst_case_score_has_no_selection_bias():
    class ConstantLevelSlider(Slider):
        def sample_levels(self, keys):
            return nests.repeat(tf.constant(0.25), len(keys))

    def sample_binary_action(observation, keys):
        return 0.25 * tf.cast(rng.integers(keys, 2, [1]), tf.float32)

    domain = ConstantLevelSlider("", max_steps=1)
    worst_levels = worst_case.find_worst_levels(
        domain, create_scorer(StatelessBaseline(sample_binary_action), domain.game), KEY
    )
    # On the ranking episodes, these levels score about 0.09.
    assert worst_levels.episodes["worst 1%"].solved.mean() == pytest.approx(0.5, abs=0.06)
