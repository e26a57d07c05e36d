"""Student's and Welch's intervals: worked values, SciPy's values and simulated error rates."""

import numpy as np
import pytest
import scipy.stats

from paired.evaluation import statistics
from paired.evaluation.intervals import (
    RATE_BOUNDS,
    estimate_difference,
    estimate_interquartile_mean,
    estimate_mean,
)
from paired.evaluation.scores import Score

RUN_MEANS = np.array([0.7, 0.8, 0.9])


def test_intervals_match_worked_values():
    # Student's t is 4.303 at 2 degrees of freedom, and 2.776 at 4.
    assert estimate_mean(RUN_MEANS) == pytest.approx((0.8, 0.5516, 1.0484), abs=1e-4)
    assert estimate_difference(RUN_MEANS, RUN_MEANS - 0.3) == pytest.approx(
        (0.3, 0.0733, 0.5267), abs=1e-4
    )


@pytest.mark.parametrize("run_counts", [(2, 2), (2, 7), (5, 3), (10, 10)])
def test_intervals_match_scipy(run_counts):
    generator = np.random.default_rng(0)
    first, second = generator.normal(5, 1, run_counts[0]), generator.normal(0, 3, run_counts[1])
    student = scipy.stats.ttest_1samp(first, 0).confidence_interval()
    welch = scipy.stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert estimate_mean(first) == pytest.approx((first.mean(), *student))
    assert estimate_difference(first, second) == pytest.approx(
        (first.mean() - second.mean(), *welch)
    )


def test_intervals_of_rates_are_clipped_to_possible_values():
    assert estimate_mean(RUN_MEANS, RATE_BOUNDS) == pytest.approx((0.8, 0.5516, 1), abs=1e-4)
    estimate = estimate_difference(np.array([0.2, 1.0]), np.array([0.0, 0.6]), RATE_BOUNDS)
    assert estimate == pytest.approx((0.3, -1, 1))


@pytest.mark.parametrize("values", [[0.5], [1.0, 1.0], [0.3, 0.1 + 0.2], [0.0, 0.0], [1, np.inf]])
def test_no_interval_without_a_variance_estimate(values):
    values = np.array(values)
    assert estimate_mean(values) == (values.mean(), None, None)
    assert estimate_interquartile_mean(values[:, None]) == (values.mean(), None, None)
    assert estimate_difference(values, np.zeros(3)) == (values.mean(), None, None)


def test_difference_from_constant_runs_uses_the_other_variance():
    assert estimate_difference(RUN_MEANS, np.zeros(5)) == pytest.approx(estimate_mean(RUN_MEANS))
    assert estimate_difference(RUN_MEANS, np.zeros(1)) == (pytest.approx(0.8), None, None)


def simulate_false_positive_rate(run_count, trial_count):
    """Returns the fraction of trials in which two identical methods' interval excludes 0."""
    generator = np.random.default_rng(run_count)
    false_positive_count = 0
    for _ in range(trial_count):
        run_effects = generator.normal(0.5, 0.1, (2, run_count, 1))
        rates = run_effects + generator.normal(0, 0.03, (2, run_count, 2))
        scores = [
            Score(f"{method}/{run}", str(level), 100, rate, 0, 0, 1, "suite", str(method), 1, 0)
            for (method, run, level), rate in np.ndenumerate(rates)
        ]
        results = statistics.aggregate_scores(scores)["suite"]
        _, low, high = statistics.compare_methods(*results.values())
        false_positive_count += not low <= 0 <= high
    return false_positive_count / trial_count


@pytest.mark.parametrize("run_count", [2, 3, 5, 10])
def test_identical_methods_differ_in_about_5_percent_of_trials(run_count):
    minimum = 0.0 if run_count == 2 else 0.03  # Welch's interval is conservative with two runs.
    assert minimum <= simulate_false_positive_rate(run_count, 4000) <= 0.07


@pytest.mark.parametrize("run_count", [2, 3, 5, 10])
def test_interquartile_mean_interval_covers_the_true_value(run_count):
    generator = np.random.default_rng(run_count)
    run_effects = generator.normal(size=(1000, run_count, 1))
    trials = run_effects + generator.normal(size=(1000, run_count, 12))
    estimates = map(estimate_interquartile_mean, trials)
    assert 0.93 <= np.mean([low <= 0 <= high for _, low, high in estimates]) <= 0.99
