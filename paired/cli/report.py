"""Usage: paired report RUN... --output=F.html [--figures=DIR] [--suite=NAME]...

Writes one self-contained page about runs, or all runs in a directory: scores, learning curves,
curriculum metrics and animations. Runs whose settings differ only in their seed form one method.
"""

from typing import Any

from absl import flags

from paired.cli import evaluation_flags, parsing
from paired.core.output import escape_for_stdout
from paired.reporting.entry import FIGURE_FORMATS, report


def define_flags(values: flags.FlagValues) -> None:
    kwargs: dict[str, Any] = {"flag_values": values}
    flags.DEFINE_string("output", "report.html", "The .html file to write.", **kwargs)
    flags.DEFINE_string("figures", None, "A directory for each figure and its CSV.", **kwargs)
    flags.DEFINE_enum("figure_format", "svg", FIGURE_FORMATS, "The format of --figures.", **kwargs)
    evaluation_flags.define_flags(values)


def run_command(values: flags.FlagValues, paths: list[str]) -> None:
    output = parsing.validate_output_path(values.output, ".html")
    options = evaluation_flags.get_options(values)
    report(paths, output, figures=values.figures, figure_format=values.figure_format, **options)
    suffix = f", and its figures in {values.figures}" if values.figures else ""
    print(escape_for_stdout(f"Wrote {output}{suffix}"))
