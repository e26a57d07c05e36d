"""Held-out levels. They do not depend on the training ranges, so all runs are comparable."""

import itertools

from paired.domains.pendulum.physics import Physics
from uedcore.errors import unknown

_DEFAULT = Physics()


def _name_by_values(levels: list[Physics]) -> dict[str, Physics]:
    return {"m{:g}-l{:g}-g{:g}-t{:g}".format(*level): level for level in levels}


_GRID = itertools.product((0.6, 1.4), (0.6, 1.4), (6.0, 14.0), (1.2, 2.8))
_BEYOND = [
    _DEFAULT._replace(**{name: factor * default})
    for name, default in _DEFAULT._asdict().items()
    for factor in (0.3, 2)
]
SUITES = {
    "tune": {
        "Light": Physics(0.75, 0.8, 8.0, 2.4),
        "Heavy": Physics(1.25, 1.0, 12.0, 2.2),
        "Long": Physics(1.0, 1.3, 9.0, 2.0),
        "Short": Physics(1.1, 0.7, 11.0, 1.8),
        "Weak": Physics(1.0, 1.1, 10.0, 1.4),
    },
    "grid": _name_by_values([Physics(*values) for values in _GRID]),
    "beyond": _name_by_values(_BEYOND),
    "gymnasium": {"Pendulum-v1": _DEFAULT},
}


def get_levels(name: str) -> dict[str, Physics]:
    """Returns the levels of the suite `name`, or the single held-out level `name`."""
    levels = {level_name: level for suite in SUITES.values() for level_name, level in suite.items()}
    if name in SUITES:
        return SUITES[name]
    if name in levels:
        return {name: levels[name]}
    raise unknown("suite", name, [*SUITES, *levels])
