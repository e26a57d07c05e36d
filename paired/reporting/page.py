"""Assembles a report's contents, and writes them as HTML and as separate figure files."""

import base64
import itertools
import re
from pathlib import Path
from typing import NamedTuple

import jinja2
from tqdm import tqdm

from paired.core import atomic_files
from paired.core.csv_files import format_csv
from paired.evaluation.scores import EvaluationRequest
from paired.reporting.figures import METHOD_COLORS, Figure, LineChart, render_figure
from paired.reporting.media import MethodMedia, render_media
from paired.reporting.methods import Method
from paired.reporting.metric_figures import build_curriculum_figures, build_learning_figures
from paired.reporting.suite_results import SuiteResults, build_suite_results, evaluate_methods
from paired.runs.run import Run

_MAX_FILE_NAME_BYTES = 100


class ReportContents(NamedTuple):
    """The variables of templates/report.html."""

    methods: list[Method]
    request: EvaluationRequest
    domain_names: list[str]
    unscored_runs: list[Run]
    suite_results: list[SuiteResults]
    learning_figures: list[LineChart]
    curriculum_figures: list[LineChart]
    media: list[MethodMedia]

    @property
    def figures(self) -> list[Figure]:
        score_figures = [figure for results in self.suite_results for figure in results.figures]
        return [*score_figures, *self.learning_figures, *self.curriculum_figures]


def build_contents(
    runs_by_method: dict[str, list[Run]], request: EvaluationRequest
) -> ReportContents:
    """Evaluates the runs, reads their metrics, and renders their levels and episodes."""
    colors = itertools.cycle(METHOD_COLORS)
    methods = [Method.from_runs(name, next(colors), runs) for name, runs in runs_by_method.items()]
    scores, has_success = evaluate_methods(methods, request)
    return ReportContents(
        methods,
        request,
        [run.settings.domain_name for method in methods for run in method.runs],
        [run for method in methods for run in method.runs if run not in method.exported_runs],
        build_suite_results(methods, scores, has_success),
        build_learning_figures(methods, has_success),
        build_curriculum_figures(methods),
        [render_media(method, request, has_success) for method in methods],
    )


def render_html(contents: ReportContents) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        encode_data_uri=_encode_data_uri,
        render_svg=lambda figure: render_figure(figure, "svg", standalone=False),
        format_count=lambda count: tqdm.format_sizeof(count) if count >= 1000 else f"{count:.0f}",
        format_duration=tqdm.format_interval,
    )
    return environment.get_template("report.html").render(contents._asdict())


def save_figures(contents: ReportContents, directory: Path, file_format: str) -> None:
    """Writes each figure to `directory`, and its data to a CSV file with the same stem."""
    used_stems: set[str] = set()
    for figure in contents.figures:
        stem = re.sub(r"\W+", "_", figure.name).strip("_")
        stem = stem.encode()[:_MAX_FILE_NAME_BYTES].decode(errors="ignore")
        while stem.lower() in used_stems:
            stem += "_"
        used_stems.add(stem.lower())
        image = render_figure(figure, file_format, standalone=True)
        atomic_files.write_file(directory / f"{stem}.{file_format}", image)
        header, *rows = figure.iterate_csv_rows()
        atomic_files.write_file(directory / f"{stem}.csv", format_csv(header, rows))


def _encode_data_uri(data: bytes, mime_subtype: str) -> str:
    return f"data:image/{mime_subtype};base64,{base64.b64encode(data).decode()}"
