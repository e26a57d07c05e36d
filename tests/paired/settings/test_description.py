"""The statement of the adversary's objective, in the start line and the report."""

import pytest

import paired
from paired.settings.description import describe_adversary
from paired.training.start_line import format_start_line
from tests.paired.settings.helpers import resolve_new_run


@pytest.mark.parametrize(
    ("preset", "reward", "departures"),
    [
        ("keys/paired", "max(best(antagonist), 0.9 x optimal return)", "4 of 64 levels are random"),
        ("keys/frozen", "is frozen", ": 4 of 64 levels are random."),
        ("paired", "the published regret", ": an entropy barrier; regret is clipped at 0."),
        ("published", "the published regret", ": an entropy barrier."),
        ("standard/paired", "the published regret", None),
        ("original/adversarial_env_regret", "the published regret", None),
        ("original/unconstrained_adversary", "reward: -mean(protagonist)", None),
        ("best", "the score exact_regret", "30% of batches are random"),
    ],
)
def test_start_line_names_reward_and_departures(preset, reward, departures):
    settings = resolve_new_run(paired.read_gin(preset)).settings
    _, reward_line, departures_line = format_start_line(settings, 0).splitlines()
    assert reward in reward_line
    assert departures in departures_line if departures else "Unlike" not in departures_line
    assert "docs/curricula.md" in departures_line


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"optimistic_return": "learned"}, "0.9 x best return on similar levels"),
        ({"flexible_protagonist": True}, "best(either solver) - mean(protagonist)"),
        ({"path_length_weight": 0.1}, "plus 0.1 x path length"),
    ],
)
def test_description_follows_the_settings(overrides, expected):
    assert expected in describe_adversary(resolve_new_run(overrides).settings)[0]


def test_method_without_adversary_has_no_description():
    assert describe_adversary(resolve_new_run({"domain_randomization": True}).settings) == []
