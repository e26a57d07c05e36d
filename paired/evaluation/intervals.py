"""95% confidence intervals over independent runs: Student's, and Welch's for a difference."""

import math
from typing import NamedTuple

import numpy as np
import scipy.stats

type Bounds = tuple[float, float]

UNBOUNDED: Bounds = (-math.inf, math.inf)
RATE_BOUNDS: Bounds = (0.0, 1.0)
_CONFIDENCE = 0.95
_RELATIVE_TOLERANCE = 1e-12  # Smaller differences between runs are rounding error.


class Estimate(NamedTuple):
    """A value with its 95% interval.

    `low` and `high` are None if the variance cannot be estimated: there is one run, all runs have
    the same value, or a value is not finite.
    """

    value: float
    low: float | None = None
    high: float | None = None


def estimate_mean(values: np.ndarray, bounds: Bounds = UNBOUNDED) -> Estimate:
    """Returns the mean of `values` [runs], with Student's interval clipped to `bounds`."""
    variance = _compute_variance(values) / len(values)
    return _build_estimate(values.mean(), variance, len(values) - 1, bounds)


def estimate_difference(
    first: np.ndarray, second: np.ndarray, bounds: Bounds = UNBOUNDED
) -> Estimate:
    """Returns the mean of `first` [runs] minus that of `second` [runs], with Welch's interval.

    Args:
        first: One value for each run of a method.
        second: The same for another method, whose run count may differ.
        bounds: The range of one value. The interval is clipped to the possible differences.
    """
    value = float(first.mean()) - float(second.mean())
    run_counts = np.array([len(first), len(second)])
    variances = np.array([_compute_variance(first), _compute_variance(second)]) / run_counts
    variance = variances.sum()
    if not variance > 0:
        return Estimate(value)
    degrees_of_freedom = 1 / np.sum((variances / variance) ** 2 / (run_counts - 1))
    width = bounds[1] - bounds[0]
    return _build_estimate(value, variance, degrees_of_freedom, (-width, width))


def estimate_interquartile_mean(values: np.ndarray, bounds: Bounds = UNBOUNDED) -> Estimate:
    """Returns the mean of the middle half of `values` [runs, levels] (Agarwal et al., 2021).

    The interval is Student's, with the jackknife's variance. The jackknife omits entire runs,
    because a run's scores on different levels are correlated. Trimming may discard half of the
    runs, so only half count as degrees of freedom.
    """
    run_count = len(values)
    value = scipy.stats.trim_mean(values, 0.25, axis=None)
    if run_count < 2:
        return Estimate(float(value))
    subsets = [np.delete(values, index, axis=0).ravel() for index in range(run_count)]
    replicates = scipy.stats.trim_mean(subsets, 0.25, axis=1)
    variance = _compute_variance(replicates) * (run_count - 1) ** 2 / run_count
    return _build_estimate(value, variance, math.ceil(run_count / 2), bounds)


def _compute_variance(values: np.ndarray) -> float:
    """Returns the sample variance, or NaN if it is undefined."""
    if len(values) < 2 or not np.isfinite(values).all():
        return math.nan
    is_constant = np.ptp(values) <= _RELATIVE_TOLERANCE * np.abs(values).max()
    return 0.0 if is_constant else float(values.var(ddof=1))


def _build_estimate(
    value: float, variance: float, degrees_of_freedom: float, bounds: Bounds
) -> Estimate:
    """Builds an interval from the estimator's `variance`. A variance of 0 gives no interval."""
    if not variance > 0:
        return Estimate(float(value))
    quantile = scipy.stats.t.ppf((1 + _CONFIDENCE) / 2, degrees_of_freedom)
    margin = quantile * math.sqrt(variance)
    low, high = np.clip([value - margin, value + margin], *bounds).tolist()
    return Estimate(float(value), low, high)
