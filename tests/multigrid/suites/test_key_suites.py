"""The suites of the key-door maze, and key levels in a plain maze's domain."""

import math

import numpy as np
import pytest

import multigrid
from multigrid.codes import DOOR, KEY, WALL
from tests.helpers.key_door import FORWARD, LEFT, RIGHT, list_reference_levels, search_actions
from tests.helpers.mazes import create_keys
from uedcore.errors import UserError

DOMAIN = multigrid.maze("MultiGrid-KeyAdversarial-v0")
MINI_DOMAIN = multigrid.maze("MultiGrid-MiniKeyAdversarial-v0")
PLAIN_DOMAIN = multigrid.maze("MultiGrid-Adversarial-v0")


def needs_key(cells, start):
    without_toggle, _ = search_actions(cells, start, (LEFT, RIGHT, FORWARD))
    return search_actions(cells, start)[0] < without_toggle == math.inf


def test_keys_layouts_need_key_and_take_40_to_130_actions():
    action_counts = []
    for entry in DOMAIN.suite(DOMAIN.default_suite):
        levels = entry.sample(create_keys(1))
        [(cells, start)] = list_reference_levels(levels)
        assert (levels.cells.shape[1:], levels.max_steps[0]) == ((15, 15), 250), entry.name
        assert needs_key(cells, start), entry.name
        counts = [search_actions(cells, start._replace(direction=i))[0] for i in range(4)]
        assert 40 <= min(counts) <= max(counts) <= 130, entry.name
        action_counts.append(min(counts))
    assert len(action_counts) >= 14
    assert np.histogram(action_counts, 3, (40, 130))[0].min() >= 3


@pytest.mark.parametrize(("domain", "layout_count"), [(DOMAIN, 12), (MINI_DOMAIN, 1)])
def test_tune_has_other_layouts_and_solvable_random_levels(domain, layout_count):
    *layouts, random_entry = domain.suite("tune")
    samples = [entry.sample(create_keys(1)) for entry in layouts]
    assert [needs_key(*list_reference_levels(x)[0]) for x in samples] == [True] * layout_count
    test_texts = {domain.to_text(x.sample(create_keys(1)))[0] for x in domain.suite("keys")}
    assert test_texts.isdisjoint(domain.to_text(levels)[0] for levels in samples)
    for entry in (random_entry, domain.stress_test()):
        levels = entry.sample(create_keys(50))
        assert np.all(domain.solvable(levels)) and np.sum(levels.cells == DOOR) == 50


def test_large_keys_need_key_from_dead_end():
    for entry, size in zip(DOMAIN.suite("large_keys"), (19, 23), strict=True):
        levels = entry.to_show(create_keys(20))
        assert (levels.cells.shape[1:], levels.max_steps[0]) == ((size, size), 2 * size**2)
        assert np.all(DOMAIN.best_return(levels) > 0.5)
        for cells, start in list_reference_levels(levels):
            [[y, x]] = np.argwhere(np.array(cells) == KEY)
            neighbors = [cells[y][x - 1], cells[y][x + 1], cells[y - 1][x], cells[y + 1][x]]
            assert neighbors.count(WALL) == 3 and needs_key(cells, start)


def test_key_domain_keeps_its_observations_on_plain_levels(tmp_path):
    (tmp_path / "plain.txt").write_text(">.G")
    for entry in (*DOMAIN.suite("accel12"), *DOMAIN.load_suite(tmp_path)):
        assert entry.game.observation_spec == DOMAIN.game.observation_spec
    assert PLAIN_DOMAIN.published("accel12") and DOMAIN.published("accel12") is None


@pytest.mark.parametrize("text", [">KG", ">DG"])
@pytest.mark.parametrize("method", ["load_suite", "load_levels"])
def test_plain_domain_rejects_key_level_files(tmp_path, text, method):
    (tmp_path / "locked.txt").write_text(text)
    getattr(DOMAIN, method)(tmp_path)
    with pytest.raises(UserError, match=r"locked\.txt has a key .*MultiGrid-KeyAdversarial-v0"):
        getattr(PLAIN_DOMAIN, method)(tmp_path)


@pytest.mark.parametrize("name", ["keys", "large_keys", "MultiGrid-KeyMaze-v0"])
def test_plain_domain_rejects_key_suites(name):
    with pytest.raises(UserError, match=f"{name}' has a key .*MultiGrid-KeyAdversarial-v0"):
        PLAIN_DOMAIN.suite(name)
