"""Usage: paired evaluate RUN... [--suite=NAME]... [--levels=FILE_OR_DIR]... [--output=F.csv]

Evaluates the protagonists of runs, or of all runs in a directory. Runs whose settings differ only
in their seed form one method. The run `pretrained` is included in the package.
"""

from pathlib import Path

from absl import flags

from paired.cli import evaluation_flags, parsing
from paired.core.output import escape_for_stdout
from paired.evaluation.entry import run_evaluation


def define_flags(values: flags.FlagValues) -> None:
    evaluation_flags.define_flags(values)
    flags.DEFINE_string("output", None, "A .csv or a .tex file to write.", flag_values=values)


def run_command(values: flags.FlagValues, paths: list[str]) -> None:
    output: Path | None = values.output and parsing.validate_output_path(
        values.output, ".csv", ".tex"
    )
    scores, has_success = run_evaluation(paths, **evaluation_flags.get_options(values))
    from paired.evaluation import score_formats  # Imports SciPy, which is too slow for --help.

    print(score_formats.format_scores(scores, has_success))
    if output:
        score_formats.write_scores(scores, output, has_success)
        print(escape_for_stdout(f"\nWrote {output}"))
