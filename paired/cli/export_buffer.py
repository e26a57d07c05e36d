"""Usage: paired export_buffer RUN --output=DIR [--top=N]

Writes the levels in a run's buffer as level files, by descending score, and their scores to
scores.csv.
"""

from absl import flags

from paired.runs.buffer_export import export_buffer
from uedcore.errors import UserError


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("output", None, "A new or empty directory.", flag_values=values)
    flags.DEFINE_integer("top", None, "Maximum number of levels.", flag_values=values)
    flags.DEFINE_string(
        "role", "protagonist", "The buffer's role, with separate_buffers.", flag_values=values
    )


def run_command(values: flags.FlagValues, paths: list[str]) -> None:
    if len(paths) != 1 or not values.output:
        raise UserError("Expected one run and --output: paired export_buffer RUN --output=DIR.")
    level_count = export_buffer(paths[0], values.output, top=values.top, role=values.role)
    print(f"Wrote {level_count:,} levels to {values.output}")
