"""The learning rate does not jump when a run is extended."""

import numpy as np
import pytest

import paired
from paired.runs.metrics_file import read_metrics
from paired.training import schedule
from tests.helpers import trainers
from tests.helpers.slider import Slider


def compute_remaining(start, length, progress):
    remaining = []
    for iteration in range(start, length):
        progress = schedule.compute_progress(iteration, length, progress)
        remaining.append(1 - progress)
    return np.array(remaining)


def test_unchanged_run_follows_linear_schedule():
    assert list(compute_remaining(0, 50, 0.0)) == [1 - index / 50 for index in range(50)]
    assert schedule.count_ramp_iterations(20, 50, 19 / 50) == 0
    assert schedule.count_ramp_iterations(0, 50, 0.0) == 0


def test_extended_run_ramps_up_and_joins_the_longer_schedule():
    remaining = compute_remaining(1000, 2000, 999 / 1000)
    # 0.001 * 1.1^64 = 0.446 is below the schedule's 0.4685, and 0.001 * 1.1^65 = 0.490 is above.
    np.testing.assert_allclose(remaining[:64], 0.001 * 1.1 ** np.arange(1, 65))
    np.testing.assert_allclose(remaining[64:], 1 - np.arange(1064, 2000) / 2000)
    assert schedule.count_ramp_iterations(1000, 2000, 999 / 1000) == 65


def test_ramp_is_printed_and_continues_after_resume(tmp_path, capsys):
    def stop_at_12(_, iteration):
        if iteration == 12:
            raise StopIteration

    settings = trainers.FEEDFORWARD | {"domain": Slider, "domain_randomization": True}
    settings |= {"log_interval": 1, "train_checkpoint_interval": 11, "learning_rate": 0.01}
    paired.train_eval(tmp_path, **settings, num_train_steps=10)
    with pytest.raises(StopIteration):
        paired.train_eval(tmp_path, num_train_steps=20, iteration_callback=stop_at_12)
    assert (
        "The learning rate ramps back up to the longer schedule over 7" in capsys.readouterr().out
    )
    paired.train_eval(tmp_path, quiet=True)
    rows = read_metrics(tmp_path / "metrics.jsonl")[10:]
    expected = [*(0.001 * 1.1 ** np.arange(8)), 0.0015, 0.001, 0.0005]
    rates = [row["agent/LearningRate/learning_rate"] for row in rows]
    np.testing.assert_allclose(rates, expected, rtol=1e-4)
