"""The trainer's source does not refer to any specific domain."""

import re

from tests.helpers.paths import ROOT

PACKAGE = ROOT / "paired"
MAZE_TERMS = r"maze|multigrid|minigrid|labyrinth|lava|goal|walls|wall.?follow|accel12|jaxued8"
PENDULUM_TERMS = r"pendulum|swingup|torque"
# "wall" and "grid" are not listed because of wall-clock time and chart grids.
DOMAIN_TERMS = f"{MAZE_TERMS}|{PENDULUM_TERMS}"


def test_domain_terms_occur_only_in_domains_and_default_settings():
    matches = []
    for path in PACKAGE.rglob("*"):
        name = path.relative_to(PACKAGE).as_posix()
        is_exempt = name.startswith("domains/") or name == "settings/run_settings.py"
        if is_exempt or path.suffix not in (".py", ".html", ".css"):
            continue
        # Stored runs refer to the pendulum by a former module name.
        pattern = MAZE_TERMS if name == "runs/migrations.py" else DOMAIN_TERMS
        lines = path.read_text(encoding="utf-8").splitlines()
        matches += [f"{name}: {line}" for line in lines if re.search(pattern, line, re.IGNORECASE)]
    assert matches == []
