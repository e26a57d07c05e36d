"""The report's chart types. Each renders with Matplotlib, and exports its data as CSV rows."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import matplotlib
import matplotlib.figure
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from paired.evaluation.intervals import Estimate
from paired.reporting.curves import Curve

# The colorblind-safe palette of Okabe and Ito, followed by two colors from Tol's.
METHOD_COLORS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#332288",
    "#882255",
)
BASELINE_COLOR = "#7b8494"
STEPS_TAG, SECONDS_TAG = "env_steps", "seconds"

_PUBLISHED_COLOR = "#c5cbd6"
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A name may contain dollar signs.
    "svg.fonttype": "none",
    "svg.hashsalt": "paired",  # Makes the output deterministic.
    "pdf.fonttype": 42,  # TrueType, which publishers require.
    "font.size": 9,
    "text.color": "#1d2433",
    "axes.labelcolor": "#5b6474",
    "axes.edgecolor": "#c5cbd6",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e9ecf1",
    "xtick.color": "#5b6474",
    "ytick.color": "#5b6474",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "legend.frameon": False,
}


class Series(NamedTuple):
    method: str
    color: str
    curve: Curve
    reference_value: float | None = None  # The same metric on random levels.


class LineChart(NamedTuple):
    """One training curve for each method."""

    name: str
    title: str
    x_tag: str  # STEPS_TAG or SECONDS_TAG
    series: list[Series]
    is_rate: bool = False

    @property
    def size(self) -> tuple[float, float]:
        return 3.9, 2.5

    def iterate_csv_rows(self) -> Iterator[tuple]:
        yield "method", self.x_tag, *Curve._fields[1:], "random_levels"
        for method, _, curve, reference_value in self.series:
            for point in zip(*(field.tolist() for field in curve), strict=True):
                yield method, *point, reference_value

    def create_legend(self) -> list[Line2D]:
        return [
            Line2D([], [], color=series.color, label=_wrap_label(series.method))
            for series in self.series
        ]

    def plot_data(self, axes: Axes) -> None:
        divisor, label = self._select_x_unit()
        for _, color, curve, reference_value in self.series:
            x, has_all_runs = curve.x / divisor, curve.runs == curve.runs.max()
            axes.update_datalim([(x[0], curve.lowest.min()), (x[-1], curve.highest.max())])
            if not has_all_runs.all():
                axes.plot(x, curve.mean, ":", color=color, linewidth=1.2)
            marker = "o" if has_all_runs.sum() == 1 else ""
            axes.plot(x, np.where(has_all_runs, curve.mean, np.nan), color=color, marker=marker)
            if reference_value is not None:
                axes.axhline(reference_value, color=color, linestyle="--", linewidth=0.9, alpha=0.7)
        # Fixes the limits at the runs' range: the band of two runs is 13 times as wide.
        axes.set_ylim(axes.get_ylim())
        for _, color, curve, _ in self.series:
            x = curve.x / divisor
            axes.fill_between(x, curve.low, curve.high, color=color, alpha=0.16, linewidth=0)
        axes.set_xlabel(label)
        axes.set_xlim(left=0)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        if self.x_tag == STEPS_TAG:
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        if self.is_rate:
            axes.set_ylim(-0.02, 1.02)
        axes.ticklabel_format(axis="y", useOffset=False)
        axes.grid(axis="y")

    def _select_x_unit(self) -> tuple[int, str]:
        """Returns the divisor and the label of the horizontal axis."""
        if self.x_tag == STEPS_TAG:
            return 1, "env steps"
        max_seconds = max(series.curve.x[-1] for series in self.series)
        units = (3600, "hours"), (60, "minutes")
        divisor, name = next((u for u in units if max_seconds >= 3 * u[0]), (1, "seconds"))
        return divisor, f"wall time, {name}"


class Bar(NamedTuple):
    method: str
    estimate: Estimate
    color: str = _PUBLISHED_COLOR
    source: str = ""  # The citation, for a published result.


class BarChart(NamedTuple):
    """Each method's solved rate or return on one suite."""

    name: str
    title: str
    bars: list[Bar]
    metric: str = "solved_rate"  # Or "mean_return", which is unbounded.

    @property
    def size(self) -> tuple[float, float]:
        line_count = max(label.count("\n") + 1 for label in self._format_labels())
        return 4.6, 0.55 + len(self.bars) * (0.14 + 0.14 * line_count)

    def iterate_csv_rows(self) -> Iterator[tuple]:
        yield "method", self.metric, "low", "high", "published_in"
        yield from ((bar.method, *bar.estimate, bar.source) for bar in self.bars)

    def create_legend(self) -> list[Line2D]:
        return []

    def plot_data(self, axes: Axes) -> None:
        for row, (_, (value, low, high), color, _) in enumerate(self.bars):
            axes.barh(row, value, height=0.62, color=color)
            if low is not None and high is not None:
                axes.plot([low, high], [row, row], "|-", color="#1d2433", linewidth=1)
            # The label of a negative bar is positioned to the right of 0.
            position = max(value, high or 0, 0), row
            text = f"{value:,.{2 * (abs(value) < 100)}f}"
            axes.annotate(text, position, (5, 0), textcoords="offset points", va="center")
        axes.set_yticks(range(len(self.bars)), self._format_labels())
        axes.set(ylim=(len(self.bars) - 0.5, -0.5), xlabel=self.metric.replace("_", " "))
        if self.metric == "solved_rate":
            axes.set_xlim(0, 1.13)
        else:
            axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.spines["bottom"].set_visible(False)
        axes.grid(axis="x")

    def _format_labels(self) -> list[str]:
        return [_wrap_label(bar.method + ", published" * bool(bar.source), 24) for bar in self.bars]


type Figure = LineChart | BarChart


def render_figure(figure: Figure, file_format: str, *, standalone: bool) -> bytes:
    """Renders `figure` as the contents of an image file.

    Args:
        figure: The chart to render.
        file_format: "svg" or "pdf".
        standalone: Whether to include the title and legend, which the page renders as HTML.
    """
    legend = figure.create_legend() if standalone else []
    width, height = figure.size
    height += 0.25 * standalone + 0.18 * sum(str(e.get_label()).count("\n") + 1 for e in legend)
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # SVG viewers have fallback fonts.
        canvas = matplotlib.figure.Figure((width, height), layout="constrained")
        figure.plot_data(canvas.add_subplot())
        if standalone:
            canvas.suptitle(_wrap_label(figure.title), fontsize=10)
        if legend:
            labels = [str(entry.get_label()) for entry in legend]
            canvas.legend(legend, labels, loc="outside lower left")
        file = io.BytesIO()
        metadata = {"Date" if file_format == "svg" else "CreationDate": None}
        canvas.savefig(file, format=file_format, metadata=metadata)
    return file.getvalue()


def _wrap_label(name: str, width: int = 48) -> str:
    """Wraps `name`, and replaces control characters, which are invalid in SVG."""
    return textwrap.fill("".join(c if c.isprintable() else " " for c in name), width)
