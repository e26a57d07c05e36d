"""The entry points of reporting. They validate their arguments before TensorFlow is imported."""

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from paired.core import atomic_files
from paired.core.output import write_user_file
from paired.core.paths import expand_user_path
from paired.evaluation.grouping import group_by_method
from paired.evaluation.run_discovery import RunPaths, find_runs
from paired.evaluation.scores import EvaluationRequest
from paired.runs.run import Run
from uedcore.errors import UserError

FIGURE_FORMATS = ("svg", "pdf")


def report(
    runs: RunPaths,
    output: str | os.PathLike,
    *,
    figures: str | os.PathLike | None = None,
    figure_format: str = "svg",
    labels: Sequence[str] = (),
    **options: Any,
) -> Path:
    """Writes one self-contained HTML page about `runs`.

    Args:
        runs: Run directories, or directories that contain runs.
        output: The .html file to write.
        figures: A directory in which to save each figure, with its data as CSV.
        figure_format: "svg" or "pdf", for the files in `figures`.
        labels: A name for each method, in order of first appearance.
        **options: What to evaluate, as for `evaluate`.

    Returns:
        The path of the page.

    Raises:
        UserError: An argument is invalid.
    """
    output_path = expand_user_path(output)
    figure_directory = None if figures is None else expand_user_path(figures)
    if output_path.suffix.lower() != ".html" or output_path.is_dir():
        raise UserError(f"output must be a file ending in .html, not {str(output)!r}.")
    if figure_format not in FIGURE_FORMATS:
        raise UserError(f"figure_format must be svg or pdf, not {figure_format!r}.")
    for path in (figure_directory, *figure_directory.parents) if figure_directory else ():
        if path.is_file():
            raise UserError(f"figures={str(figures)!r} must be a directory, but {path} is a file.")
    runs_by_method = group_by_method(find_runs(runs), labels)
    request = EvaluationRequest(**options)
    from paired.reporting import page

    contents = page.build_contents(runs_by_method, request)
    write_user_file(output_path, page.render_html(contents))
    if figure_directory:
        page.save_figures(contents, figure_directory, figure_format)
    return output_path


def write_training_report(run: Run) -> bool:
    """Writes the run's report.html, evaluated on `tune` only, and returns whether it succeeded."""
    try:
        from paired.reporting import page

        request = EvaluationRequest(suites=["tune"], episodes=run.settings.num_eval_episodes)
        contents = page.build_contents(group_by_method([run]), request)
        atomic_files.write_file(run.directory.report_path, page.render_html(contents))
    except Exception as error:  # The run is complete, and its results must still be returned.
        print(
            f"The run is saved, but its report was not written ({type(error).__name__}: {error}). "
            f"To retry: paired report {shlex.quote(run.name)} --suite=tune",
            file=sys.stderr,
        )
        return False
    return True
