"""Means, intervals and differences, and the tables that show them."""

import numpy as np
import pytest
import scipy.stats

from paired.evaluation import score_formats, statistics, tables
from paired.evaluation.scores import Score

SCORE = Score("run", "level", 10, 0.5, 0.25, 0.125, 1.0, "suite", "A", 100, 0)
FIVE_RUNS = np.random.default_rng(1).random((5, 4)) ** 2


def create_scores(method, solved_rates, **fields):
    """Creates scores from `solved_rates` [runs, levels], with return = rate / 2, SPL = rate / 4."""
    return [
        SCORE._replace(
            run=f"{method}{run}", level=f"level {level}", method=method, **fields
        )._replace(solved_rate=rate, mean_return=rate / 2, spl=rate / 4)
        for (run, level), rate in np.ndenumerate(solved_rates)
    ]


def create_result(solved_rates):
    return statistics.aggregate_scores(create_scores("A", solved_rates))["suite"]["A"]


def test_mean_and_iqm_match_worked_values():
    result = create_result([[0.0, 0.1, 0.2, 1.0], [0.0, 0.3, 0.4, 1.0]])
    # Student's t is 12.706 at 1 degree of freedom. The standard errors are 0.025 and 0.05.
    assert result.estimate_mean("mean_return") == pytest.approx(
        (0.1875, -0.13016, 0.50516), abs=1e-4
    )
    assert result.estimate_iqm("mean_return") == pytest.approx((0.125, -0.51031, 0.76031), abs=1e-4)
    assert result.estimate_mean() == pytest.approx((0.375, 0, 1))
    assert result.estimate_mean("spl") == pytest.approx((0.09375, 0, 0.25258), abs=1e-4)
    assert result.estimate_iqm() == pytest.approx((0.25, 0, 1))


def test_terminal_and_latex_show_student_and_welch_intervals_over_runs(tmp_path):
    three_runs = np.random.default_rng(2).random((3, 4))
    first, second = (rates.mean(axis=1) / 2 for rates in (FIVE_RUNS, three_runs))
    student = scipy.stats.ttest_1samp(first, 0).confidence_interval()
    welch = scipy.stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    scores = create_scores("A", FIVE_RUNS) + create_scores("B", three_runs)
    score_formats.write_scores(scores, tmp_path / "s.tex")
    for text in (score_formats.format_scores(scores), (tmp_path / "s.tex").read_text()):
        assert f"{first.mean():.2f} [{student.low:.2f}, {student.high:.2f}]" in text
        assert f"{first.mean() - second.mean():+.2f} [{welch.low:+.2f}, {welch.high:+.2f}]" in text


def test_single_run_has_note_instead_of_interval(tmp_path):
    single_run = create_result([[0.25, 0.75]])
    assert single_run.estimate_mean() == single_run.estimate_iqm() == (0.5, None, None)
    assert statistics.compare_methods(create_result(FIVE_RUNS), single_run).low is None
    scores = create_scores("A", FIVE_RUNS) + create_scores(
        "Baseline", FIVE_RUNS[:1], iteration=None
    )
    assert tables.build_footnotes(scores) == []
    scores += create_scores("B", FIVE_RUNS[:1])
    score_formats.write_scores(scores, tmp_path / "s.tex")
    for text in (score_formats.format_scores(scores), (tmp_path / "s.tex").read_text()):
        assert "One run, so no interval over seeds: B." in text


def test_equal_runs_have_note_instead_of_interval():
    text = score_formats.format_scores(
        create_scores("A", [[1.0], [1.0]]) + create_scores("B", [[0.0], [0.0]])
    )
    assert "+1.00" in text
    assert "[" not in text
    assert text.endswith("A value that does not vary between runs has no interval.")


def test_population_is_averaged_into_one_run():
    members = create_scores("A", [[0.0, 0.5]]) + create_scores("A", [[1.0, 1.0]], member=1)
    result = statistics.aggregate_scores(members)["suite"]["A"]
    assert result.values["solved_rate"].tolist() == [[0.5, 0.75]]


def test_tables_of_two_methods():
    scores = create_scores("A", [[0.4, 0.8], [0.8, 1.2]]) + create_scores("B", [[0, 0], [0.4, 0.4]])
    levels, methods, differences = tables.build_tables(scores)
    assert levels.rows[0] == ["level 0", "0.60 / 0.30 / 0.15", "0.20 / 0.10 / 0.05"]
    assert methods.rows[0][:4] == ["A", "2", "100", "0.80 [0.00, 1.00]"]
    assert [row[:3] for row in differences.rows] == [["A", "B", "+0.60 [-0.62, +1.00]"]]


def test_tables_without_spl_show_iqm_of_returns():
    scores = [score._replace(spl=np.nan) for score in create_scores("A", [[-802, -4, -2, 0]])]
    levels, methods = tables.build_tables(scores)
    assert levels.rows[1] == ["level 1", "-4.00 / -2.00"]
    assert (methods.header[-1], methods.rows[0][-2:]) == ("return, IQM", ["-101", "-1.50"])


def test_methods_with_different_levels_are_not_compared():
    scores = create_scores("A", np.zeros((2, 2))) + create_scores("B", np.zeros((2, 3)))
    assert "differences" not in score_formats.format_scores(scores)


def test_many_methods_are_split_over_tables_and_compared_with_the_first():
    scores = [score for name in "ABCDE" for score in create_scores(name, np.zeros((2, 2)))]
    first, second, _, differences = tables.build_tables(scores)
    assert (first.header[1:], second.header[1:]) == (list("ABC"), list("DE"))
    assert ["".join(row[:2]) for row in differences.rows] == ["AB", "AC", "AD", "AE"]


def test_tables_without_success_show_returns_only():
    scores = create_scores("A", FIVE_RUNS) + create_scores("B", FIVE_RUNS)
    levels, methods, differences = tables.build_tables(scores, has_success=False)
    assert levels.title == "suite: return by level"
    assert methods.header[3:] == ["return", "return, IQM"]
    assert differences.header[2:] == ["return"]
