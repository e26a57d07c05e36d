"""The Gymnasium vector env."""

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers.vector import RecordEpisodeStatistics

from multigrid import Level, MultiGridEnv, MultiGridVectorEnv
from tests.helpers.mazes import create_level_batch
from uedcore.errors import UserError


@pytest.mark.parametrize("rules", [{}, {"see_through_walls": False, "lava_looks_like_wall": True}])
def test_vector_env_matches_single_envs(rules):
    level, rules = Level.from_text(">.G\nL#."), {"max_steps": 9, "render_mode": "ansi", **rules}
    vector_env = MultiGridVectorEnv(level, 8, **rules)
    sync_env = SyncVectorEnv([lambda: MultiGridEnv(level, **rules)] * 8)
    assert vector_env.observation_space == sync_env.observation_space
    assert vector_env.action_space == sync_env.action_space
    np.testing.assert_equal(vector_env.reset(seed=0), sync_env.reset(seed=0))
    outcomes = set()
    for actions in np.random.default_rng(0).choice([0, 1, 2, 2, 5], (80, 8)):
        result, expected = vector_env.step(actions), sync_env.step(actions)
        np.testing.assert_allclose(result[1], expected[1], atol=1e-6)  # Compiled in other shapes.
        np.testing.assert_equal((result[0], result[2:]), (expected[0], expected[2:]))
        observation, _, terminated, truncated, info = result
        assert observation in vector_env.observation_space
        outcomes |= set(zip(terminated, truncated, info["is_success"], strict=True))
        for array in (*observation.values(), *result[1:4], *info.values()):
            array[:] = 1  # The caller may modify the returned arrays.
    assert len(outcomes) == 4 and vector_env.render() == sync_env.render()


@pytest.mark.parametrize("name", ["Cluttered50-Minigrid", "PerfectMazeMedium", "Adversarial"])
def test_seed_determines_distinct_level_for_each_episode(name):
    envs = gymnasium.make_vec(f"MultiGrid-{name}-v0", num_envs=128, max_steps=1)

    def collect_levels(seed):
        envs.reset(seed=seed)
        level_bytes = []
        for _ in range(7):  # More episodes than one prefetched batch contains.
            level_bytes += [cells.tobytes() for cells in envs.levels.cells.numpy()]
            assert np.logical_or(*envs.step([6] * 128)[2:4]).all()
            assert not np.any(envs.step([2] * 128)[1:4])
        return level_bytes

    first_levels = collect_levels(0)
    assert (
        len({*first_levels, *collect_levels(1)}) == 2 * len(first_levels)
        and collect_levels(0) == first_levels
    )


def test_only_finished_envs_change_level():
    envs = gymnasium.make_vec("MultiGrid-Cluttered-Lava-Minigrid-v0", num_envs=32, max_steps=12)
    envs.reset(seed=0)
    is_done, seen_levels = np.zeros(32, bool), set()
    for actions in np.random.default_rng(0).integers(3, size=(40, 32)):
        previous_cells = envs.levels.cells.numpy()
        _, _, terminated, truncated, _ = envs.step(actions)
        current_cells = envs.levels.cells.numpy()
        np.testing.assert_array_equal((previous_cells != current_cells).any(axis=(1, 2)), is_done)
        for cells in current_cells[is_done]:
            assert cells.tobytes() not in seen_levels
            seen_levels.add(cells.tobytes())
        is_done = terminated | truncated
    assert len(seen_levels) > 3 * 32


def test_every_solver_id_has_vector_entry_point():
    for env_id, spec in gymnasium.registry.items():
        if env_id.startswith("MultiGrid-") and "Builder" not in env_id:
            envs = gymnasium.make_vec(spec, num_envs=3)
            assert isinstance(envs, MultiGridVectorEnv) and envs.num_envs == 3
            assert envs.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP


def test_gymnasium_wrapper_works_across_level_change():
    envs = MultiGridVectorEnv(Level.from_text(">G"), 2, max_steps=9, render_mode="rgb_array")
    envs = RecordEpisodeStatistics(envs)
    envs.reset()
    assert envs.step([2, 0])[4]["episode"]["r"] == pytest.approx([0.9, 0])
    envs.reset(options={"level": Level.from_text(">.G")})
    assert [envs.step([2, 2])[2].all() for _ in range(5)] == [False, True, False, False, True]
    assert [image.shape for image in envs.render()] == [(96, 160, 3)] * 2


def test_invalid_calls_are_rejected():
    with pytest.raises(UserError, match="num_envs"):
        MultiGridVectorEnv(Level.from_text(">G"), 0)
    envs = MultiGridVectorEnv(
        lambda keys: create_level_batch(">G" if len(keys) == 2 else ">.G", len(keys)), 2
    )
    with pytest.raises(gymnasium.error.ResetNeeded):
        envs.step([0, 0])
    with pytest.raises(UserError, match="no option 'levels'"):
        envs.reset(options={"levels": None})
    with pytest.raises(gymnasium.error.ResetNeeded):
        envs.reset(options={"reset_mask": np.array([True, False])})
    envs.reset()
    for actions in ([0, 7], [-1, 0], [0, 2**32]):
        with pytest.raises(UserError, match="integer from 0 to 6"):
            envs.step(actions)
    for actions in (0, [0], [[0], [0]], [0.0, 1.0], [True, False], None):
        with pytest.raises(UserError, match=r"integers of shape \(2,\)"):
            envs.step(actions)
    assert envs.step([2, 2])[2].all()
    with pytest.raises(UserError, match="keep their size"):
        envs.step([2, 2])


def create_vector_and_sync_envs(name, num_envs, **arguments):
    return [
        gymnasium.make_vec(f"MultiGrid-{name}-v0", num_envs, mode, render_mode="ansi", **arguments)
        for mode in ("vector_entry_point", "sync")
    ]


def assert_same_reset(vector_env, sync_env, seed=None, **options):
    np.testing.assert_equal(
        *(env.reset(seed=seed, options=dict(options)) for env in (vector_env, sync_env))
    )
    assert vector_env.render() == sync_env.render()


def assert_same_steps(vector_env, sync_env, step_count):
    """Returns the (terminated, truncated) pairs that occurred."""
    outcomes = set()
    for actions in np.random.default_rng(0).choice([0, 1, 2, 2], (step_count, vector_env.num_envs)):
        result, expected = vector_env.step(actions), sync_env.step(actions)
        np.testing.assert_allclose(result[1], expected[1], atol=1e-6)
        np.testing.assert_equal((result[0], result[2:4]), (expected[0], expected[2:4]))
        outcomes |= set(zip(*result[2:4], strict=True))
    assert vector_env.render() == sync_env.render()
    return outcomes


def test_seeds_and_reset_masks_match_sync_vector_env():
    envs = create_vector_and_sync_envs("MiniCluttered-Lava-Minigrid", 3, max_steps=3)
    assert_same_reset(*envs, seed=[5, 6, 8])
    assert_same_steps(*envs, 150)  # More episodes than one block of keys.
    assert_same_reset(*envs, seed=[7, None, 7])
    assert_same_steps(*envs, 3)  # Some episodes end just before the masked reset.
    assert_same_reset(*envs, reset_mask=np.array([True, False, False]))
    assert_same_steps(*envs, 10)
    assert_same_reset(*envs, seed=[1, 2, 3], reset_mask=np.array([False, True, True]))
    assert_same_steps(*envs, 10)
    level = Level.from_text("S..G\n....\n....\n....")
    assert_same_reset(*envs, level=level, reset_mask=np.array([False, True, False]))
    assert_same_steps(*envs, 40)
    assert_same_reset(*envs)
    assert_same_steps(*envs, 10)


def test_max_episode_steps_matches_time_limit_wrapper():
    envs = create_vector_and_sync_envs(
        "MiniMaze", 4, level=Level.from_text(">.G"), max_episode_steps=2
    )
    assert_same_reset(*envs, seed=0)
    assert assert_same_steps(*envs, 31) == {(False, False), (False, True), (True, True)}
    assert_same_reset(*envs, reset_mask=np.array([True, False, True, False]))
    assert_same_steps(*envs, 10)


@pytest.mark.parametrize(
    ("arguments", "error_type"),
    [
        ({"seed": [1]}, ValueError),
        ({"seed": [1, -1]}, gymnasium.error.Error),
        ({"options": {"reset_mask": [True, False]}}, TypeError),
        ({"options": {"reset_mask": np.ones(2, int)}}, TypeError),
        ({"options": {"reset_mask": np.ones(3, bool)}}, ValueError),
        ({"options": {"reset_mask": np.zeros(2, bool)}}, ValueError),
    ],
)
def test_invalid_reset_arguments_raise_as_in_sync_vector_env(arguments, error_type):
    for envs in create_vector_and_sync_envs("MiniMaze", 2):
        with pytest.raises(error_type):
            envs.reset(**arguments)


def test_masked_reset_rejects_different_level_size():
    envs = MultiGridVectorEnv(Level.from_text(">G"), 2)
    envs.reset()
    with pytest.raises(UserError, match="keep their size"):
        envs.reset(options={"level": Level.from_text(">.G"), "reset_mask": np.array([True, False])})
    assert [envs.step([2, 2])[2].all() for _ in range(3)] == [True, False, True]
