"""The key-door maze's dynamics, features, rendering, edits, memory, baselines and sessions."""

import numpy as np
import pytest
import tensorflow as tf
from gym_minigrid import minigrid

import multigrid
import paired
from multigrid import Level, MazeGame
from multigrid.codes import DOOR, FLOOR, GOAL, KEY, WALL
from tests.helpers import key_door as reference
from tests.helpers.key_door import FORWARD, LEFT, RIGHT, TOGGLE
from tests.helpers.mazes import compile_function, create_keys, create_level_batch, run_game
from tests.multigrid.test_game import MiniGridOracle
from tests.multigrid.test_interactive import press_keys
from tests.multigrid.test_visitation_memory import compute_memory_planes
from uedcore import nests, rng
from uedcore.errors import UserError

DOMAIN = multigrid.maze("MultiGrid-MiniKeyAdversarial-v0")
GAME = DOMAIN.game
CORRIDOR = ">KDG"
SOLUTION = [FORWARD, TOGGLE, FORWARD, FORWARD]


class KeyDoorOracle(MiniGridOracle):
    """gym-minigrid with its own key and door. A forward move picks up a key that is in front."""

    def _gen_grid(self, width, height):
        super()._gen_grid(width, height)
        for y, x in np.argwhere(self.level.cells == KEY):
            self.grid.set(x, y, minigrid.Key("yellow"))
        for y, x in np.argwhere(self.level.cells == DOOR):
            self.grid.set(x, y, minigrid.Door("yellow", is_locked=True))

    def step(self, action):
        front_object = self.grid.get(*self.front_pos)
        if action == FORWARD and isinstance(front_object, minigrid.Key):
            super().step(self.actions.pickup)
            self.step_count -= 1
        if action == TOGGLE and getattr(front_object, "is_open", False):
            action = self.actions.done  # MiniGrid would close the door.
        return super().step(action)


def list_states(text, actions):
    levels, keys = create_level_batch(text), create_keys(1)
    states = [GAME.start(levels, keys)]
    for action in actions:
        states.append(GAME.step(levels, states[-1], tf.constant([action]), keys).state)
    return levels, states


@pytest.mark.parametrize("see_through_walls", [True, False])
def test_random_rollouts_match_gym_minigrid(see_through_walls):
    generator, level_count = np.random.default_rng(0), 100
    game = MazeGame(max_steps=60, see_through_walls=see_through_walls, key_door=True)
    levels = reference.sample_key_levels(generator, level_count, 5, 6)
    actions = generator.choice([LEFT, RIGHT, FORWARD, FORWARD, TOGGLE], (60, level_count))
    observations, steps = run_game(game, levels, actions)
    open_door_count = 0
    for row in range(level_count):
        oracle = KeyDoorOracle(nests.take(levels, row), game)
        expected, _ = oracle.reset()
        for t, action in enumerate(actions[:, row]):
            expected["image"][2, -1] = FLOOR, 0, 0  # MiniGrid shows the held key in this cell.
            assert np.array_equal(observations["image"][t, row], expected["image"]), (row, t)
            assert observations["has_key"][t, row] == (oracle.carrying is not None)
            open_door_count += (expected["image"] == (DOOR, 4, 0)).all(-1).sum()
            expected, reward, terminated, _, _ = oracle.step(action)
            assert steps.reward[t, row] == pytest.approx(reward, abs=1e-6)
            assert steps.terminated[t, row] == terminated
            if terminated:
                break
    assert open_door_count > 20


def test_pickup_drop_and_done_are_no_ops():
    _, states = list_states(CORRIDOR, [3, FORWARD, 4, 3, 6, FORWARD])
    assert [int(state.key_phase[0]) for state in states] == [0, 0, 1, 1, 1, 1, 1]
    assert states[-1].position.numpy().tolist() == [[2, 1]]


def test_features_show_key_locked_door_and_held_key():
    levels, states = list_states(CORRIDOR, SOLUTION[:2])
    features = [GAME.features(GAME.observe(levels, state)) for state in states]
    counts = [x.image.numpy()[0, 2].sum(0).tolist() for x in features]  # The column in front.
    assert counts == [[1, 1, 0, 1, 1], [2, 1, 0, 0, 1], [2, 1, 0, 0, 0]]
    assert [x.vector.numpy().item() for x in features] == [0, 1, 1]
    allowed = GAME.action_mask(GAME.observe(levels, states[0])).allowed
    assert np.flatnonzero(allowed).tolist() == [LEFT, RIGHT, FORWARD, TOGGLE]


def test_rendering_follows_key_phase():
    levels, states = list_states(CORRIDOR, [FORWARD, TOGGLE, LEFT, LEFT, FORWARD, LEFT, LEFT])

    def is_rendered(state, x, cell_object):
        expected = minigrid.Grid.render_tile(cell_object, None, True, 32).astype(np.uint8)
        return np.array_equal(GAME.draw(levels, state)[0, 32:64, 32 * x : 32 * x + 32], expected)

    assert is_rendered(states[0], 2, minigrid.Key("yellow"))
    assert is_rendered(states[1], 3, minigrid.Door("yellow", is_locked=True))
    assert is_rendered(states[-1], 3, minigrid.Door("yellow", is_open=True))
    assert is_rendered(states[-1], 2, None)


def test_edits_move_each_object_and_overwrite_none():
    levels = create_level_batch(">K.\n#D.\n..G", 3000)
    before = levels.cells.numpy()
    after = compile_function(DOMAIN.edit)(levels, create_keys(3000))
    for code in (GOAL, DOOR, KEY):
        is_object = after.cells.numpy() == code
        assert (is_object.sum((1, 2)) == 1).all()
        assert (is_object & (before != code)).sum() / 3000 == pytest.approx(1 / 9, abs=0.025)
    assert ((after.cells.numpy() == WALL) != (before == WALL)).sum() == pytest.approx(1000, 0.1)


def test_edits_add_no_key_or_door():
    edited = DOMAIN.edit(create_level_batch(">..\n..G", 200), create_keys(200))
    assert set(edited.cells.numpy().ravel()) == {FLOOR, WALL, GOAL}


@pytest.mark.parametrize(("text", "new_cell_count"), [(">D.G\n.K..", 1), (">KD.G", 4)])
def test_memory_moves_only_through_open_door(text, new_cell_count):
    actions = np.array([FORWARD, FORWARD, TOGGLE, FORWARD, FORWARD, LEFT])[:, None]
    planes = compute_memory_planes(GAME, create_level_batch(text), [actions])
    assert np.sum(GAME.memory().is_new(planes)) == new_cell_count


@pytest.mark.parametrize("name", DOMAIN.baselines())
@pytest.mark.parametrize(
    ("text", "is_solvable"), [("K.>..\n##D##\nG....", True), (">DG\n.#K", False)]
)
def test_baselines_open_door_only_with_key(name, text, is_solvable):
    baseline, levels, keys = DOMAIN.baselines()[name], create_level_batch(text, 8), create_keys(8)

    @compile_function
    def apply_policy(state, policy_state, keys):
        action, policy_state = baseline.act(GAME.observe(levels, state), policy_state, keys)
        return action, GAME.step(levels, state, action, keys), policy_state, rng.fold(keys, 0)

    state, policy_state = GAME.start(levels, keys), baseline.initial_state(keys)
    toggle_counts, solved = np.zeros(8), np.zeros(8, bool)
    for _ in range(600):
        action, step, policy_state, keys = apply_policy(state, policy_state, keys)
        state, solved = step.state, solved | step.solved.numpy()
        toggle_counts += action.numpy() == TOGGLE
    assert (solved.any(), toggle_counts.max()) == (is_solvable, is_solvable)


def test_solver_session_toggles_with_space():
    session = DOMAIN.player_seat(GAME, create_level_batch(CORRIDOR), rng.key(0))
    assert "space: open the door" in session.scene().help
    assert [glyph.text for glyph in session.scene().rows[1][2:4]] == ["o-", "DD"]
    assert press_keys(session, " ") == "Step 1 of 60. No key."
    assert press_keys(session, "ww") == "Step 3 of 60. Key held."
    assert press_keys(session, " ") == "Step 4 of 60. Door open."
    assert session.scene().rows[1][3].text == "||"
    assert press_keys(session, "ww").endswith("Minimum step count: 4.")


def test_builder_session_places_door_and_key():
    session = DOMAIN.builder_seat(rng.key(0))
    assert press_keys(session, "wwaa nd ") == "Place the door."
    assert press_keys(session, "sa ") == "Place the key."
    assert press_keys(session, "ud ") == "Place the key."
    assert press_keys(session, " ").startswith("Place the key. That cell is occupied")
    session.press("a")
    session.press(" ")
    level = nests.take(session.finished(), 0)._replace(direction=0)
    assert level.to_text().split()[1:3] == ["#>G...#", "#KD...#"]


@pytest.mark.parametrize("row", [">KDG", ">K.G", ">.DG"])
def test_text_round_trips(row):
    assert Level.from_text(row.lower()).to_text().split()[1] == f"#{row}#"


@pytest.mark.parametrize(("symbol", "name"), [("K", "key"), ("D", "door")])
def test_second_key_or_door_is_rejected(symbol, name):
    message = f"line 2, column 1: a second {name}; the first is at line 1, column 2"
    with pytest.raises(UserError, match=message):
        Level.from_text(f">{symbol}G\n{symbol}..")


@pytest.mark.slow
def test_domain_passes_protocol_checks():
    paired.check_domain(DOMAIN)
