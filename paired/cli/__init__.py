"""The `paired` command. It prints help and reports flag errors before importing TensorFlow."""

import importlib
import signal
import sys
from collections.abc import Sequence

from paired.cli import parsing
from uedcore.errors import TrainingError, UserError, unknown

COMMANDS = {
    "train": "Train a run, or resume one.",
    "sweep": "Train presets over seeds and values, and compare them.",
    "evaluate": "Evaluate runs on held-out levels.",
    "report": "Write an HTML report on runs.",
    "render": "Render levels, or animate an agent or an adversary.",
    "play": "Solve or build a level interactively.",
    "export_buffer": "Write a run's level buffer as level files.",
}


def main(argv: Sequence[str] | None = None) -> None:
    """Runs a command. Exits with 2 for invalid input, 1 for a failure, or 128 + a signal number."""
    name, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    try:
        if name in parsing.HELP_FLAGS:
            print(_format_usage())
        elif name in COMMANDS:
            parsing.run_command(importlib.import_module(f"paired.cli.{name}"), arguments)
        else:
            raise unknown("command", name, COMMANDS)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else error
        print(f"paired: {cause}", file=sys.stderr)
        sys.exit(1)
    except (UserError, TrainingError) as error:
        print(f"paired: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UserError) else 1)
    except KeyboardInterrupt as interrupt:
        print(f"paired: {str(interrupt) or 'Interrupted.'}", file=sys.stderr)
        sys.exit(128 + getattr(interrupt, "signal_number", signal.SIGINT))


def _format_usage() -> str:
    commands = "\n".join(f"  {name:<15}{summary}" for name, summary in COMMANDS.items())
    return f"Usage: paired COMMAND [flags]\n\n{commands}\n\nFor its flags: paired COMMAND --help"
