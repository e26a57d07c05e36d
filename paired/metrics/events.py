"""TensorBoard event files."""

import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorboard.backend.event_processing.event_file_loader import RawEventFileLoader
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.histogram.summary_v2 import histogram_pb

from paired.core import atomic_files
from paired.core.image_grid import tile_images

OTHER_AXIS_PREFIX = "Metrics_vs_"  # The step of these tags is not the iteration.
_IMAGE_GAP = 4
_FILE_PATTERN = "events.out.tfevents." + "[0-9]" * 6


class EventWriter:
    """Writes one directory's events for one launch of a run.

    A running TensorBoard never rereads a file. So each launch writes a file with a new name, which
    starts by purging every step and then repeats the events up to the checkpoint. Purging only the
    later iterations would also drop the tags that are plotted over env steps or episodes.
    """

    def __init__(self, directory: Path, last_iteration: int) -> None:
        """Keeps the events in `directory` up to `last_iteration`, and discards the rest."""
        old_paths = sorted(directory.glob(_FILE_PATTERN))
        number = int(old_paths[-1].suffix[1:]) + 1 if old_paths else 0
        self._path = directory / f"events.out.tfevents.{number:06d}"
        with atomic_files.reserve_temporary_path(self._path) as temporary_path:
            self._writer = tf.io.TFRecordWriter(str(temporary_path))
            self._write_event(file_version="brain.Event:2")
            for _ in range(2):  # TensorBoard ignores the first START that it reads.
                self._write_event(step=0, session_log=SessionLog(status=SessionLog.START))
            for event in itertools.takewhile(
                lambda event: not _is_after(event, last_iteration), _read_summaries(old_paths)
            ):
                self._writer.write(event.SerializeToString())
            self._writer.flush()
            atomic_files.publish_path(temporary_path, self._path)
        for path in old_paths:
            if path.stat().st_size:  # Not deleted, as that would stall a running TensorBoard.
                atomic_files.write_file(path, b"")

    def write_scalars(self, scalars: Mapping[str, float], step: int) -> None:
        values = [Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items()]
        self._write_event(step=step, summary=Summary(value=values))

    def write_histogram(self, tag: str, values: tf.Tensor, step: int) -> None:
        self._write_event(step=step, summary=histogram_pb(tag, values.numpy()))

    def write_images(self, tag: str, images: np.ndarray, column_count: int, step: int) -> None:
        """Writes uint8 `images` [N, H, W, 3] as one grid."""
        grid = tile_images(images, column_count, _IMAGE_GAP)
        png = tf.io.encode_png(grid, compression=3).numpy()
        image = Summary.Image(height=len(grid), width=grid.shape[1], encoded_image_string=png)
        self._write_event(step=step, summary=Summary(value=[Summary.Value(tag=tag, image=image)]))

    def flush_events(self) -> None:
        self._writer.flush()

    def sync_events(self) -> None:
        """Flushes the events to the disk."""
        self.flush_events()
        atomic_files.sync_path(self._path)

    def close(self) -> None:
        self._writer.close()

    def _write_event(self, **fields: object) -> None:
        self._writer.write(Event(wall_time=time.time(), **fields).SerializeToString())


def _read_summaries(paths: Sequence[Path]) -> Iterator[Event]:
    """Yields the summary events since the last purge, which supersedes all earlier files."""
    purge_indices = (index for index, path in enumerate(paths) if _starts_with_purge(path))
    for path in paths[max(purge_indices, default=0) :]:
        yield from (event for event in _read_events(path) if event.summary.value)


def _starts_with_purge(path: Path) -> bool:
    return any(event.HasField("session_log") for event in itertools.islice(_read_events(path), 2))


def _read_events(path: Path) -> Iterator[Event]:
    """Stops at a truncated record, such as the last one of a killed writer."""
    return map(Event.FromString, RawEventFileLoader(str(path)).Load())


def _is_after(event: Event, iteration: int) -> bool:
    return event.step > iteration and not event.summary.value[0].tag.startswith(OTHER_AXIS_PREFIX)
