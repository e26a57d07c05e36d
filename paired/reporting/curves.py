"""Aggregates one tag of several runs' metrics into a mean curve with a confidence band."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from paired.evaluation.intervals import UNBOUNDED, Bounds, estimate_mean

type MetricsLog = Sequence[dict[str, float]]  # One run's rows. Any row may lack any tag.

MAX_POINTS = 200


class Curve(NamedTuple):
    """Statistics over the runs that have data at each `x`. Fields are [N], and name CSV columns."""

    x: np.ndarray
    mean: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    runs: np.ndarray  # The run count.
    low: np.ndarray  # With `high`, the mean's 95% interval. NaN where it is undefined.
    high: np.ndarray


def compute_curve(
    logs: Sequence[MetricsLog], y_tag: str, x_tag: str, bounds: Bounds = UNBOUNDED
) -> Curve | None:
    """Interpolates each run linearly, without extrapolation, and aggregates over runs.

    Args:
        logs: One for each run.
        y_tag: The tag to aggregate.
        x_tag: The tag of the horizontal axis.
        bounds: The range to which the interval is clipped.

    Returns:
        None if no run logged both tags.
    """
    lines = [line for log in logs if (line := _extract_points(log, y_tag, x_tag)).size]
    if not lines:
        return None
    x = np.unique(np.concatenate([line[0] for line in lines]))
    if len(x) > MAX_POINTS:
        endpoints = [line[0, index] for line in lines for index in (0, -1)]
        x = np.union1d(x[:: math.ceil(len(x) / MAX_POINTS)], endpoints)
    values = np.array([np.interp(x, xs, ys, left=np.nan, right=np.nan) for xs, ys in lines])
    estimates = [estimate_mean(column[np.isfinite(column)], bounds) for column in values.T]
    mean, low, high = np.array(estimates, float).T
    lowest, highest = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
    return Curve(x, mean, lowest, highest, np.isfinite(values).sum(axis=0), low, high)


def _extract_points(log: MetricsLog, y_tag: str, x_tag: str) -> np.ndarray:
    """Returns x and y as [2, N]. Adjacent rows are averaged so that N <= `MAX_POINTS`."""
    points = np.array([(row.get(x_tag), row.get(y_tag)) for row in log], float).reshape(-1, 2)
    points = points[np.isfinite(points).all(axis=1)]
    if len(points) > MAX_POINTS:
        points = np.array([chunk.mean(axis=0) for chunk in np.array_split(points, MAX_POINTS)])
    return points.T
