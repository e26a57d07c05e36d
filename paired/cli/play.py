"""Usage: paired play [LEVEL]
       paired play --build [--output=F.txt]

Controls the agent from the keyboard, on a level file, a named env or, by default, a random level.
With --build, you first construct the level with the adversary's actions.
"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags

from paired.cli import domain_flags, parsing
from paired.core import key_labels
from uedcore.errors import UserError

if TYPE_CHECKING:
    from uedcore.domain import Domain
    from uedcore.nests import Nest
    from uedcore.rng import Key


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_bool("build", False, "Construct the level first.", flag_values=values)
    flags.DEFINE_string("output", None, "A .txt file to save the level in.", flag_values=values)
    domain_flags.define_flags(values)


def run_command(values: flags.FlagValues, paths: list[str]) -> None:
    output: Path | None = values.output and parsing.validate_output_path(values.output, ".txt")
    selection = domain_flags.parse_selection(values, paths)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UserError("play requires a terminal as stdin and stdout. For an image, use render.")
    domain, entries = selection.load_entries()
    from paired.rendering import sampling, terminal
    from uedcore import rng
    from uedcore.domain import require_capability

    key = rng.key(values.seed, key_labels.ROLLOUT)
    if values.build:
        title, game, levels = "your level", domain.game, _run_builder_session(domain, key)
        if levels is None:
            print("The level is incomplete, so it was not saved.")
            return
    else:
        if len(entries) > 1:
            raise UserError(
                f"{selection.levels_name} has {len(entries)} levels. "
                f"Specify one, such as {entries[0].name}."
            )
        [(entry, keys)] = sampling.select_entries(entries, 1, values.seed)
        title, game, levels = entry.name, entry.game, entry.to_show(keys)
    if output:
        parsing.write_output(output, domain.to_text(levels)[0].encode())
    session = require_capability(
        domain.player_seat(game, levels, key), domain, "player_seat", "play"
    )
    terminal.run_session(session, f"Playing {title}")
    print(session.scene().status)


def _run_builder_session(domain: Domain, key: Key) -> Nest | None:
    """Returns a batch of one level, or None if the user quits before it is complete."""
    from paired.rendering import terminal
    from uedcore.domain import require_capability

    session = require_capability(domain.builder_seat(key), domain, "builder_seat", "play --build")
    terminal.run_session(
        session, "Building a level", is_finished=lambda: session.finished() is not None
    )
    return session.finished()
