"""The interactive solver and builder sessions."""

import multigrid
from uedcore import nests, rng


def create_solver_session(text, **settings):
    domain = multigrid.maze("Adversarial", **settings)
    levels = nests.repeat(multigrid.Level.from_text(text), 1)
    return domain.player_seat(domain.game, levels, rng.key(0))


def press_keys(session, keys):
    """Presses each of `keys`, and returns the status line."""
    for key in keys:
        session.press(key)
    return session.scene().status


def test_interactive_session_reward_matches_environment():
    session = create_solver_session(">.\n#G", max_steps=10)
    assert press_keys(session, ["up", "x", "down"]) == "Step 1 of 10."
    solved_status = "Solved on step 5, for a return of 0.55. Minimum step count: 3."
    assert press_keys(session, "aaaw") == press_keys(session, "ww") == solved_status
    assert press_keys(session, "r") == "Step 0 of 10."
    assert press_keys(session, "d" * 10) == "Step limit reached."
    assert press_keys(create_solver_session(">LG"), "w") == "Terminated in lava."


def test_fog_hides_cells_outside_view():
    session = create_solver_session("G>.")
    assert session.scene().rows[1][1].text == "GG"
    session.press("f")
    assert [glyph.text for glyph in session.scene().rows[1]] == ["  ", "  ", "=>", "::", "##"]


def test_builder_session_enforces_wall_count_and_mask():
    session = multigrid.maze("MiniAdversarial", n_clutter=2).builder_seat(rng.key(0))
    assert press_keys(session, "wwwaaa ") == "Place a wall (2 left)."
    assert press_keys(session, " ") == "Place a wall (2 left). That cell is occupied."
    assert press_keys(session, "d as ") == "Place the goal."
    assert press_keys(session, "un") == "Place the goal."
    assert session.finished() is None
    session.press(" ")
    level = nests.take(session.finished(), 0)._replace(direction=0)
    assert level.to_text().split()[1:3] == ["#>#..#", "#G...#"]


def test_unreachable_goal_is_rejected():
    session = multigrid.maze("MiniAdversarial", n_clutter=3).builder_seat(rng.key(0))
    assert press_keys(session, "wwaa dd as a dd ").endswith("That cell is occupied or unreachable.")
