"""The suites, and the scripted baselines' results on them."""

import numpy as np
import pytest
import tensorflow as tf

import multigrid
from multigrid import paths
from multigrid.baselines import RandomWalker, WallFollower
from multigrid.suites import catalog, loading
from tests.helpers.mazes import compile_function, create_keys, create_level_batch
from uedcore import nests, rng
from uedcore.errors import UserError

DOMAIN = multigrid.maze("Adversarial")
WALL_FOLLOWERS = [WallFollower(left_handed=True), WallFollower(left_handed=False)]


def sample_entries(entries, count=1):
    return nests.concat([entry.sample(create_keys(count)) for entry in entries])


def get_compilation_keys(entries):
    return {(entry.game, tuple(sample_entries([entry]).cells.shape)) for entry in entries}


def run_baseline(baseline, levels, game=DOMAIN.game):
    """Returns bool [B]: whether `baseline` solves each level in one episode."""
    keys = create_keys(len(levels.cells))

    def step_episodes(step_index, state, baseline_state, running, solved):
        action, baseline_state = baseline.act(
            game.observe(levels, state), baseline_state, rng.fold(keys, step_index)
        )
        step = game.step(levels, state, action, keys)
        is_running = running & ~step.terminated & ~step.truncated
        return (
            step_index + 1,
            step.state,
            baseline_state,
            is_running,
            solved | (running & step.solved),
        )

    running = tf.ones_like(keys, tf.bool)
    initial_state = (0, game.start(levels, keys), baseline.initial_state(keys), running, ~running)
    run_loop = compile_function(
        lambda: tf.while_loop(
            lambda *loop_state: tf.reduce_any(loop_state[3]), step_episodes, initial_state
        )
    )
    return run_loop()[-1].numpy()


@pytest.mark.parametrize(
    ("name", "entry_count", "max_compilation_count"),
    [
        ("tune", 6, 1),
        ("accel12", 12, 2),
        ("jaxued8", 8, 1),
        ("loops", 12, 1),
        ("perfect_mazes", 3, 3),
        ("val", 7, 2),
        ("test", 7, 2),
        ("mini_val", 5, 2),
        ("mini_test", 3, 1),
    ],
)
def test_suite_needs_few_compilations(name, entry_count, max_compilation_count):
    suite = DOMAIN.suite(name)
    assert len({entry.name for entry in suite}) == entry_count
    assert len(get_compilation_keys(suite)) <= max_compilation_count


def test_catalog_sizes_match_fixed_mazes():
    for name, env in catalog.HELD_OUT_ENVS.items():
        if env.generator is None:
            assert loading.create_env_sampler(name, env)(create_keys(1)).cells.shape == (
                1,
                env.size,
                env.size,
            )


def test_env_id_selects_single_entry_suite():
    assert [entry.name for entry in DOMAIN.suite("MultiGrid-Maze2-v0")] == ["Maze2"]


def test_suites_use_published_rules():
    def get_suite_rules(name):
        samples = ((entry, sample_entries([entry])) for entry in DOMAIN.suite(name))
        return {
            entry.name: (
                int(levels.max_steps[0]),
                int(levels.direction[0]),
                entry.game.see_through_walls,
            )
            for entry, levels in samples
        }

    accel, jaxued, val = (
        get_suite_rules("accel12"),
        get_suite_rules("jaxued8"),
        get_suite_rules("val"),
    )
    assert accel.pop("FourRooms") == (100, -1, False)
    assert accel.pop("SimpleCrossing") == (484, 0, False)
    assert accel.pop("LargeCorridor") == accel.pop("PerfectMazeMedium") == (882, 0, True)
    assert set(accel.values()) == {(450, 0, True)}
    assert jaxued.pop("LabyrinthFlipped") == (250, 2, True)
    assert set(jaxued.values()) == {(250, 0, True)}
    assert val["TwoRooms-Minigrid"] == (100, -1, False)
    assert val["Cluttered40-Minigrid"] == (250, -1, False)
    assert val["Maze2"] == (450, -1, True)


@pytest.mark.parametrize("see_through_walls", [True, False])
def test_held_out_games_keep_training_feature_shape(see_through_walls):
    domain = multigrid.maze("Adversarial", view_size=7, see_through_walls=see_through_walls)
    assert {entry.game for entry in domain.suite("tune")} == {domain.game}
    levels = create_level_batch(">.G")
    for game in {entry.game for entry in domain.suite("test") + domain.suite("WallsAreLava")}:
        features = game.features(game.observe(levels, game.start(levels, create_keys(1))))
        assert features.image.shape == (1, 7, 7, 3 if see_through_walls else 4)


@pytest.mark.parametrize(("name", "maze"), [("Mini", "MiniMaze"), ("Medium", "MediumMaze")])
def test_small_domain_tune_suite_uses_training_size(name, maze):
    domain = multigrid.maze(f"{name}Adversarial")
    assert [entry.name for entry in domain.suite("tune")] == [maze, "Random"]
    assert get_compilation_keys(domain.suite("tune")) == {
        (domain.game, (1, *[domain.settings.size] * 2))
    }


def test_unknown_suite_error_suggests_nearest_name():
    with pytest.raises(UserError, match="nearest is 'accel12'"):
        DOMAIN.suite("accel")


def test_directory_of_mixed_sizes_is_padded_to_few_shapes(tmp_path):
    (tmp_path / "long").mkdir()
    for width in range(1, 61):
        (tmp_path / "long" / f"{width:02}.txt").write_text(f">{'.' * width}G")
    (tmp_path / "notes.md").write_text("Not a level.")
    suite = DOMAIN.load_suite(tmp_path)
    assert [entry.name for entry in suite[:2]] == ["long/01", "long/02"]
    assert len(suite) == 60 and len(get_compilation_keys(suite)) == 3
    assert sample_entries(suite[:1]).max_steps == 2 * 3 * 5
    assert [entry.name for entry in DOMAIN.load_suite(tmp_path / "long" / "07.txt")] == ["07"]


def test_directory_without_levels_is_rejected(tmp_path):
    with pytest.raises(UserError, match="contains no level files"):
        DOMAIN.load_suite(tmp_path)


@pytest.mark.parametrize("follower", WALL_FOLLOWERS)
def test_wall_follower_solves_no_loop_maze(follower):
    entries = DOMAIN.suite("loops") + DOMAIN.suite("Moat") + DOMAIN.suite("Courtyard")
    levels = nests.concat([entry.sample(create_keys(4)).pad_grid(21, 21) for entry in entries])
    assert len({cells.tobytes() for cells in levels.cells.numpy()}) == 14
    assert paths.is_solvable(levels, key_door=False).numpy().all()
    # The limit exceeds the length of any trajectory without a cycle.
    levels = levels._replace(direction=tf.range(56) % 4, max_steps=tf.fill([56], 21 * 21 * 16))
    assert not run_baseline(follower, levels).any()


@pytest.mark.parametrize("follower", WALL_FOLLOWERS)
def test_wall_follower_solves_perfect_mazes_and_six_of_jaxued8(follower):
    perfect_mazes = sample_entries(DOMAIN.suite("PerfectMazeMedium"), 50)
    solved = run_baseline(
        follower,
        nests.concat([sample_entries(DOMAIN.suite("jaxued8")).pad_grid(21, 21), perfect_mazes]),
    )
    assert solved.tolist() == [False] * 2 + [True] * 56


def test_wall_follower_avoids_lava():
    assert run_baseline(WallFollower(), create_level_batch(">.L.G\n.....")).all()


def test_random_walker_samples_three_actions_uniformly():
    action, _ = RandomWalker().act({}, (), create_keys(3000))
    assert np.bincount(action).tolist() == pytest.approx([1000] * 3, abs=100)
    assert run_baseline(RandomWalker(), create_level_batch(">.G", 100)).mean() > 0.95


def test_load_levels_and_load_suite_read_same_files(tmp_path):
    (tmp_path / ".ipynb_checkpoints").mkdir()
    (tmp_path / ".ipynb_checkpoints" / "a-checkpoint.txt").write_text("G.<")
    (tmp_path / "README.txt").write_text("Two corridors.")
    (tmp_path / "a.txt").write_text(">.G")
    (tmp_path / "b\udce9.csv").write_text(">;.;G")
    assert [entry.name for entry in DOMAIN.load_suite(tmp_path)] == ["a", r"b\xe9"]
    first, second = DOMAIN.to_text(DOMAIN.load_levels(tmp_path))
    assert first == second and "#>.G#" in first
