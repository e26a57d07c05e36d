"""The maze's dynamics, features and rendering."""

import numpy as np
import pytest
import tensorflow as tf
from gym_minigrid import minigrid

import multigrid
from multigrid.codes import HIDDEN, LAVA, WALL
from multigrid.game import MazeGame
from tests.helpers.mazes import (
    compile_function,
    convert_to_numpy,
    create_keys,
    create_level_batch,
    run_game,
    sample_cluttered_levels,
)
from uedcore import nests, rng

BEHIND_WALL = ".G.\n###\nL^."


class MiniGridOracle(minigrid.MiniGridEnv):
    """gym-minigrid's reference implementation, on a `Level`."""

    def __init__(self, level, game):
        self.level = convert_to_numpy(level)
        height, width = level.cells.shape
        super().__init__(
            mission_space=minigrid.MissionSpace(lambda: ""),
            width=width,
            height=height,
            max_steps=game.max_steps,
            see_through_walls=game.see_through_walls,
            agent_view_size=game.view_size,
        )

    def _gen_grid(self, width, height):
        self.grid = minigrid.Grid(width, height)
        for (y, x), cell in np.ndenumerate(self.level.cells):
            object_type = {2: minigrid.Wall, 8: minigrid.Goal, 9: minigrid.Lava}.get(cell)
            self.grid.set(x, y, object_type and object_type())
        self.agent_pos, self.agent_dir = self.level.start, int(self.level.direction)


def get_first_observation(game, text):
    levels = create_level_batch(text)
    return game.observe(levels, game.start(levels, create_keys(1)))


@pytest.mark.parametrize("see_through_walls", [True, False])
@pytest.mark.parametrize(("view_size", "height", "width"), [(3, 5, 6), (5, 9, 7), (9, 11, 14)])
def test_random_rollouts_match_gym_minigrid(view_size, height, width, see_through_walls):
    generator = np.random.default_rng(view_size)
    game = MazeGame(max_steps=40, view_size=view_size, see_through_walls=see_through_walls)
    levels = sample_cluttered_levels(generator, 80, height, width)
    actions = generator.choice([0, 1, 2, 2, 2, 2, 2, 3, 4, 5, 6], (game.max_steps, 80))
    observations, steps = run_game(game, levels, actions)
    assert steps.solved.any() and steps.truncated.any() and (steps.terminated > steps.solved).any()

    for row in range(80):
        oracle = MiniGridOracle(nests.take(levels, row), game)
        expected, _ = oracle.reset()
        for t, action in enumerate(actions[:, row]):
            assert np.array_equal(observations["image"][t, row], expected["image"]), (row, t)
            assert observations["direction"][t, row] == expected["direction"]
            expected, reward, terminated, truncated, _ = oracle.step(action)
            assert steps.reward[t, row] == pytest.approx(reward, abs=1e-6)
            assert steps.terminated[t, row] == terminated
            # gym-minigrid sets both flags when an episode terminates on its last step.
            assert steps.truncated[t, row] == (truncated and not terminated)
            if terminated or truncated:
                break


def test_images_match_gym_minigrid():
    game = MazeGame(see_through_walls=False)
    levels = sample_cluttered_levels(np.random.default_rng(0), 6, 9, 11)
    highlighted_images = game.draw(levels, game.start(levels, create_keys(6)))
    plain_images = multigrid.maze("Adversarial").draw(levels)
    for row in range(6):
        oracle = MiniGridOracle(nests.take(levels, row), game)
        oracle.reset()
        np.testing.assert_array_equal(highlighted_images[row], oracle.get_frame())
        np.testing.assert_array_equal(plain_images[row], oracle.get_frame(highlight=False))


def test_start_direction_is_sampled_only_if_unspecified():
    directions = MazeGame().start(create_level_batch("S.G", 1000), create_keys(1000)).direction
    assert np.bincount(directions).tolist() == pytest.approx([250] * 4, abs=50)
    assert set(
        MazeGame().start(create_level_batch("<.G", 50), create_keys(50)).direction.numpy()
    ) == {2}


def test_level_step_limit_overrides_game_step_limit():
    levels = create_level_batch(">.G", 3)._replace(max_steps=tf.constant([0, 2, 1]))
    _, steps = run_game(MazeGame(max_steps=10), levels, [[2, 2, 2]] * 2)
    assert steps.reward[1, :2].tolist() == pytest.approx([0.82, 0.1])
    assert steps.truncated[0].tolist() == [False, False, True]


def test_lava_observed_as_wall_terminates_and_does_not_occlude():
    game = MazeGame(see_through_walls=False, lava_looks_like_wall=True)
    observations, steps = run_game(game, create_level_batch(".G.\nLLL\n.^."), [[2]])
    assert observations["image"][0, 0, 2, 2:].tolist() == [[8, 1, 0], [2, 5, 0], [1, 0, 0]]
    assert steps.terminated.item() and not steps.solved.item()


def test_planes_encode_wall_goal_and_lava():
    features = convert_to_numpy(MazeGame().features(get_first_observation(MazeGame(), BEHIND_WALL)))
    assert features.image[0, 2, 2:].tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 0]]
    assert features.image[0, 1, 4].tolist() == [0, 0, 1]
    assert features.category.tolist() == [[0, 0, 0, 1]]


@pytest.mark.parametrize(
    ("hidden_plane", "expected_planes"), [(False, [1, 0, 0]), (True, [0, 0, 0, 1])]
)
def test_hidden_cell_is_encoded_as_wall_without_hidden_plane(hidden_plane, expected_planes):
    game = MazeGame(see_through_walls=False, hidden_plane=hidden_plane)
    observation = get_first_observation(game, BEHIND_WALL)
    assert observation["image"][0, 2, 2, 0] == HIDDEN
    assert game.features(observation).image[0, 2, 2].numpy().tolist() == expected_planes


def test_codes_are_divided_by_ten():
    game = MazeGame(encoding="codes")
    image = game.features(get_first_observation(game, BEHIND_WALL)).image.numpy()
    np.testing.assert_allclose(image[0, [2, 1], [3, 4]], [[WALL / 10, 0.5, 0], [LAVA / 10, 0, 0]])


def test_action_mask_excludes_no_ops():
    observation = get_first_observation(MazeGame(), BEHIND_WALL)
    assert MazeGame().action_mask(observation).allowed.numpy().tolist() == [[1, 1, 1, 0, 0, 0, 0]]
    assert MazeGame(mask_no_ops=False).action_mask(observation) is None


@pytest.mark.parametrize("encoding", ["planes", "codes"])
@pytest.mark.parametrize("name", ["MiniAdversarial", "MiniReparameterizedAdversarial"])
def test_features_and_masks_accept_unknown_batch_size(name, encoding):
    domain = multigrid.maze(name, encoding=encoding)
    for task in (domain.game, domain.builder):
        spec = {
            k: tf.TensorSpec([None, *s.shape], s.dtype) for k, s in task.observation_spec.items()
        }
        compute_inputs = tf.function(
            lambda x, t=task: (t.features(x), t.action_mask(x)), autograph=False
        )
        outputs = tf.nest.flatten(compute_inputs.get_concrete_function(spec).structured_outputs)
        shapes = [output.shape for output in outputs if output is not None]
        assert all(shape[0] is None and shape[1:].is_fully_defined() for shape in shapes)


def test_eager_and_compiled_results_match():
    domain = multigrid.maze("MiniAdversarial", goal_noise=0.3, see_through_walls=False)
    builder, game = domain.builder, domain.game

    def build_and_step(keys):
        def apply_move(move_index, state):
            allowed = builder.action_mask(builder.observe(state)).allowed
            action = rng.choice(rng.split(rng.fold(keys, move_index), 2), allowed[:, None])
            return move_index + 1, builder.step(state, action, rng.fold(keys, move_index))

        _, state = tf.while_loop(
            lambda n, _: n < builder.num_moves, apply_move, (0, builder.start(keys))
        )
        levels = nests.where(keys > 0, builder.levels(state), domain.sample_levels(keys))
        step = game.step(levels, game.start(levels, keys), rng.integers(keys, 3), keys)
        return (
            levels,
            step,
            game.features(game.observe(levels, step.state)).image,
            game.fewest_actions(levels, step.state),
            builder.features(builder.observe(state)).image,
            domain.metrics(levels, step.solved) | builder.metrics(state),
        )

    results = (
        tf.nest.flatten(convert_to_numpy(f(create_keys(32))))
        for f in (build_and_step, compile_function(build_and_step))
    )
    for eager_result, compiled_result in zip(*results, strict=True):
        np.testing.assert_allclose(eager_result, compiled_result, rtol=1e-6)
