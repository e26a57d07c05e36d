"""Builds the learning and curriculum figures from metrics.jsonl."""

import re

from paired.evaluation.intervals import RATE_BOUNDS, UNBOUNDED
from paired.reporting.curves import compute_curve
from paired.reporting.figures import SECONDS_TAG, STEPS_TAG, LineChart, Series
from paired.reporting.methods import Method
from paired.settings.agent_settings import Role


def build_learning_figures(methods: list[Method], has_success: bool) -> list[LineChart]:
    """Plots the protagonist's solved rate and return, on `tune` and on the training levels."""
    titles = {"SolvedRate": "Solved"} if has_success else {}
    charts = []
    for metric, title in (titles | {"AverageReturn": "Return"}).items():
        for tag, suffix, x_tag in [
            (f"Tune/{metric}", "on the tune suite", STEPS_TAG),
            (f"Tune/{metric}", "on the tune suite, by time", SECONDS_TAG),
            (f"Metrics/{Role.PROTAGONIST}_{metric}", "on the training levels", STEPS_TAG),
        ]:
            is_rate = metric == "SolvedRate"
            charts.append(_build_chart(methods, tag, f"{title} {suffix}", x_tag, is_rate=is_rate))
    return [chart for chart in charts if chart.series]


def build_curriculum_figures(methods: list[Method]) -> list[LineChart]:
    """Plots level metrics, regret, the adversary's entropy and the level buffer's metrics."""
    level_titles: dict[str, str] = {}
    for method in methods:
        level_titles |= method.runs[0].domain.metric_titles()
    buffer_titles = {"Fill": "Fraction of capacity used", "MeanScore": "Mean score", **level_titles}
    titles_by_tag = {
        **{f"Metrics/{name}": title for name, title in level_titles.items()},
        "Adversary/Regret": "Regret",
        "Adversary/EntropyShare": "Adversary's entropy (1 is uniform)",
        **{f"Buffer/{name}": f"Buffer: {title}" for name, title in buffer_titles.items()},
    }
    charts = (_build_chart(methods, tag, title) for tag, title in titles_by_tag.items())
    return [chart for chart in charts if chart.series]


def _build_chart(
    methods: list[Method], tag: str, title: str, x_tag: str = STEPS_TAG, *, is_rate: bool = False
) -> LineChart:
    reference_tag = f"Adversary/{tag.removeprefix('Metrics/')}_random"
    series = []
    for method in methods:
        if curve := compute_curve(method.logs, tag, x_tag, RATE_BOUNDS if is_rate else UNBOUNDED):
            rows = (row for log in method.logs for row in log if reference_tag in row)
            reference_value = next((row[reference_tag] for row in rows), None)
            series.append(Series(method.name, method.color, curve, reference_value))
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", tag).lower()
    return LineChart(f"{name} by {x_tag}", title, x_tag, series, is_rate)
