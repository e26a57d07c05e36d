"""Writes a run's logs. Logging has no effect on training."""

import time
from collections.abc import Callable
from typing import NamedTuple

from paired.core import atomic_files
from paired.curricula.base import Curriculum
from paired.curricula.batches import LevelBatch
from paired.driver import IterationResult
from paired.metrics.console import Console
from paired.metrics.counters import TrainingCounters
from paired.metrics.events import OTHER_AXIS_PREFIX, EventWriter
from paired.metrics.level_images import render_level_images
from paired.metrics.scalars import IterationMetrics, Scalars
from paired.metrics.throughput import ThroughputMeter
from paired.runs.metrics_file import append_metrics, rewind_metrics
from paired.runs.run_directory import RunDirectory, write_levels
from paired.settings.run_settings import Settings
from uedcore.domain import Domain
from uedcore.nests import Nest


class EvaluationResult(NamedTuple):
    """The logged results of periodic evaluation."""

    scalars: Scalars
    batch: LevelBatch  # The main batch of an iteration that no agent trained on.
    saved_levels: Nest  # The curriculum's unfiltered levels, to write as level files.


class MetricSources(NamedTuple):
    """The objects that a `MetricsLogger` reads from."""

    domain: Domain
    curriculum: Curriculum
    iteration_metrics: IterationMetrics
    evaluate_agents: Callable[[int], EvaluationResult]  # From the iteration.


class MetricsLogger:
    """Writes TensorBoard events, metrics.jsonl, level files and the console, each when due."""

    def __init__(
        self,
        settings: Settings,
        sources: MetricSources,
        run: RunDirectory,
        console: Console,
        last_iteration: int,
    ) -> None:
        """Opens the run's logs, and discards their entries after `last_iteration`."""
        self._settings, self._sources, self._run, self._console = settings, sources, run, console
        rewind_metrics(run.metrics_path, last_iteration)
        self._train_writer = EventWriter(run.train_directory, last_iteration)
        self._eval_writer = EventWriter(run.eval_directory, last_iteration)
        self._flush_time = time.monotonic()
        self._throughput = ThroughputMeter()

    def log_iteration(self, counters: TrainingCounters, result: IterationResult | None) -> None:
        """Logs a completed iteration. `result` is None if this launch did not run it."""
        settings, iteration = self._settings, counters.iteration
        if result:
            self._throughput.add_iteration(counters, result)
            self._console.advance_progress(counters)
        if time.monotonic() - self._flush_time >= settings.summaries_flush_secs:
            self._train_writer.flush_events()
            self._eval_writer.flush_events()
            self._flush_time = time.monotonic()
        eval_due = iteration % settings.eval_interval == 0 or iteration == settings.num_train_steps
        row_due = eval_due or iteration % settings.log_interval == 0
        events_due = eval_due or iteration % settings.summary_interval == 0
        if not (row_due or events_due):
            return
        scalars = counters.to_scalars() | self._sources.curriculum.compute_metrics(iteration)
        if result:
            scalars |= self._sources.iteration_metrics.compute_scalars(result)
            scalars |= self._throughput.read_scalars(counters)
        if events_due:
            self._write_train_events(counters, scalars, result)
        if eval_due:
            scalars |= self.log_evaluation(counters)
        if row_due:
            append_metrics(self._run.metrics_path, counters.to_columns() | scalars)
            self._console.report_progress(counters, scalars)

    def log_evaluation(self, counters: TrainingCounters) -> Scalars:
        """Evaluates the agents, and returns the scalars under their names in metrics.jsonl."""
        sources, iteration = self._sources, counters.iteration
        scalars, batch, saved_levels = sources.evaluate_agents(iteration)
        self._eval_writer.write_scalars(counters.to_scalars() | scalars, iteration)
        write_levels(
            self._run.get_levels_directory(iteration), sources.domain.to_text(saved_levels)
        )
        for tag, images, columns in render_level_images(sources.domain, sources.curriculum, batch):
            if images is not None:
                self._train_writer.write_images(tag, images, columns, iteration)
        if self._settings.eval_metrics_callback:
            self._settings.eval_metrics_callback(dict(scalars), iteration)
        return {tag if tag.startswith("Tune/") else f"eval/{tag}": v for tag, v in scalars.items()}

    def sync_logs(self) -> None:
        """Flushes the logs to the disk, so that they cover the next checkpoint's iteration."""
        self._train_writer.sync_events()
        self._eval_writer.sync_events()
        atomic_files.sync_path(self._run.metrics_path)

    def close(self) -> None:
        self._console.close_bar()
        self._train_writer.close()
        self._eval_writer.close()

    def _write_train_events(
        self, counters: TrainingCounters, scalars: Scalars, result: IterationResult | None
    ) -> None:
        writer = self._train_writer
        writer.write_scalars(scalars, counters.iteration)
        metrics = {
            tag.removeprefix("Metrics"): v for tag, v in scalars.items() if "Metrics/" in tag
        }
        axes = {"EnvironmentSteps": counters.env_steps, "NumberOfEpisodes": counters.episode_count}
        for axis, step in axes.items():
            prefix = OTHER_AXIS_PREFIX + axis
            writer.write_scalars({prefix + suffix: v for suffix, v in metrics.items()}, step)
        for agent, stats in result.updates.items() if result else ():
            for name, values in stats.histograms.items():
                writer.write_histogram(f"{agent.tag_prefix}/{name}", values, counters.iteration)
