"""metrics.jsonl and TensorBoard's files are rewound by iteration."""

import json
import math

import pytest
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator

from paired.metrics.events import EventWriter
from paired.runs.metrics_file import append_metrics, read_metrics, rewind_metrics

ROWS = [{"iteration": index, "loss": index / 4} for index in range(5)]
OTHER_AXIS_TAG = "Metrics_vs_EnvironmentSteps/loss"


@pytest.fixture
def metrics_path(tmp_path):
    for row in ROWS:
        append_metrics(tmp_path / "metrics.jsonl", row)
    return tmp_path / "metrics.jsonl"


@pytest.mark.parametrize(
    ("edit", "row_count"),
    [
        (lambda data: data[:-10], 4),
        (lambda data: data[:-1], 5),
        (lambda data: data.replace(b"\n", b"\r\n"), 5),
        (lambda data: data.replace(b"\n", b"\n\n"), 5),
        (lambda data: data.decode().encode("utf-8-sig"), 5),
        (lambda data: data.decode().encode("utf-16"), 5),
        (lambda data: data + bytes(64), 5),
        (lambda data: b"[1]\n" + data, 5),
    ],
)
def test_rewind_retains_every_complete_row(metrics_path, edit, row_count):
    metrics_path.write_bytes(edit(metrics_path.read_bytes()))
    rewind_metrics(metrics_path, 4)
    append_metrics(metrics_path, {"iteration": 5})
    rows = [json.loads(line) for line in metrics_path.read_text().splitlines()]
    assert rows == [*ROWS[:row_count], {"iteration": 5}]
    rewind_metrics(metrics_path, 2)
    assert read_metrics(metrics_path) == ROWS[:3]


def test_non_finite_metrics_are_valid_json(tmp_path):
    path = tmp_path / "metrics.jsonl"
    append_metrics(path, {"iteration": 0, "a": math.nan, "b": -math.inf, "c": 1.5})
    assert path.read_text() == '{"iteration": 0, "a": null, "b": null, "c": 1.5}\n'
    assert math.isnan(read_metrics(path)[0]["a"])


def write_launch(directory, last_iteration, iterations, value):
    writer = EventWriter(directory, last_iteration)
    for iteration in iterations:
        writer.write_scalars({"loss": value}, iteration)
        writer.write_scalars({OTHER_AXIS_TAG: value}, 100 * iteration)
    writer.close()


def read_points(reader, tag):
    reader.Reload()
    if isinstance(reader, event_accumulator.EventAccumulator):
        return [(event.step, event.value) for event in reader.Scalars(tag)]
    return [(event.step, event.tensor_proto.float_val[0]) for event in reader.Tensors(tag)]


@pytest.mark.parametrize("module", [event_accumulator, plugin_event_accumulator])
def test_running_tensorboard_drops_discarded_steps_and_shows_new_ones(tmp_path, module):
    write_launch(tmp_path, -1, range(4), 1.0)
    running = module.EventAccumulator(str(tmp_path))
    running.Reload()
    write_launch(tmp_path, 1, range(2, 6), 2.0)
    running.Reload()
    write_launch(tmp_path, 1, [], 0.0)  # Discards all of the previous launch.
    write_launch(tmp_path, 1, [2], 3.0)
    for reader in (running, module.EventAccumulator(str(tmp_path), purge_orphaned_data=False)):
        assert read_points(reader, "loss") == [(0, 1), (1, 1), (2, 3)]
        assert read_points(reader, OTHER_AXIS_TAG) == [(0, 1), (100, 1), (200, 3)]
    assert len(list(tmp_path.iterdir())) == 4


def test_event_rewind_tolerates_truncated_record_and_interruption(tmp_path):
    write_launch(tmp_path, -1, range(3), 1.0)
    (first_path,) = tmp_path.iterdir()
    first_path.write_bytes(truncated := first_path.read_bytes()[:-5])
    write_launch(tmp_path, 2, [3], 2.0)
    first_path.write_bytes(truncated)  # As if the second launch had not emptied it.
    write_launch(tmp_path, 3, [], 0.0)
    reader = event_accumulator.EventAccumulator(str(tmp_path))
    assert read_points(reader, "loss") == [(0, 1), (1, 1), (2, 1), (3, 2)]
