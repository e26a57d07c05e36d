"""The training loop."""

import contextlib
import dataclasses
import errno
import hashlib
import os
import shlex
import time
from collections.abc import Callable, Iterator, Sequence

import tensorflow as tf

from paired.core.compilation import CompilationCache
from paired.core.interruption import Interrupted, defer_signals
from paired.core.iteration import IterationContext
from paired.curricula.factory import CurriculumFactory
from paired.driver import RolloutError
from paired.metrics.console import Console
from paired.metrics.counters import TrainingCounters
from paired.metrics.logger import MetricsLogger, MetricSources
from paired.metrics.scalars import Scalars
from paired.runs import exports, migrations, retention
from paired.runs.checkpoints import CheckpointManager, Progress
from paired.runs.metrics_file import read_metrics
from paired.runs.run_directory import RunDirectory, list_user_modules
from paired.settings.agent_settings import Role
from paired.settings.components import ComponentSpec
from paired.settings.run_settings import Settings
from paired.training import factory, memory, schedule
from paired.training.evaluator import Evaluator
from paired.training.start_line import format_start_line
from uedcore.domain import Domain
from uedcore.errors import TrainingError, UserError

_PROFILED_ITERATIONS = range(3, 6)  # Of a launch, so that compilation is over.
# TensorFlow reports these only in its messages.
_DISK_ERROR_MESSAGES = [
    os.strerror(code)
    for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.ENOTDIR)
]


class Trainer:
    """The constructor rejects invalid input. Only `run_training` writes to the run directory."""

    _checkpoints: CheckpointManager
    _logger: MetricsLogger

    def __init__(
        self,
        run: RunDirectory,
        settings: Settings,
        domain: Domain,
        config_sources: Sequence[str] = (),
    ) -> None:
        """`config_sources` names the presets and gin files that were read, for the start line."""
        self._run, self._settings, self._config_sources = run, settings, config_sources
        self._is_new = not run.exists()
        self._counters, self._schedule_progress = TrainingCounters(), 0.0
        cache = CompilationCache(factory.create_device_config(settings))
        self.domain, self.cache = domain, cache
        self.console = Console(settings.num_train_steps, settings.quiet, domain.defines_success)
        self.populations = factory.create_populations(settings, domain, cache)
        memory.check_memory(settings, domain, self.populations)
        self.members = [member for population in self.populations.values() for member in population]

        curriculum_factory = CurriculumFactory(settings, domain, cache)
        self._component_state = curriculum_factory.component_state
        file_levels = curriculum_factory.load_file_levels()
        level_texts = [] if file_levels is None else domain.to_text(file_levels)
        self._files_digest = hashlib.sha256("".join(level_texts).encode()).hexdigest()
        adversaries = self.populations.get(Role.ADVERSARY, [])
        curriculum = curriculum_factory.create_curriculum(adversaries, file_levels)
        self.driver = factory.create_driver(
            settings, domain, self.populations, curriculum, curriculum_factory, cache
        )
        self.metrics = factory.create_iteration_metrics(
            settings, domain, curriculum, curriculum_factory
        )
        protagonists = self.populations[Role.PROTAGONIST]
        self._evaluator = Evaluator(
            settings, domain, protagonists, self.driver, self.metrics, curriculum_factory, cache
        )
        self._initial_weights_digest = None
        if not run.list_checkpoint_iterations():
            self._initial_weights_digest = exports.load_initial_weights(self.members)

    def run_training(self, launch_time: float) -> Scalars:
        """Trains up to `num_train_steps`, and returns the last evaluation's scalars.

        Args:
            launch_time: The `time.monotonic()` from which this launch's seconds are counted.
        """
        settings, run = self._settings, self._run
        if self._is_new:
            self.console.print_line(format_start_line(settings, 0, self._config_sources))
            self._evaluator.evaluate_agents(0)  # Rejects invalid components before any write.
        self._checkpoints = CheckpointManager(
            run, self.members, self.driver.get_checkpoint_state(), self._find_component_variables()
        )
        with (
            _translate_disk_errors(run),
            run.hold_lock(self._is_new) as check_lock,
            defer_signals() as signals,
        ):
            self._open_run()
            start_time = launch_time - self._counters.seconds
            with contextlib.closing(self._logger):
                self._log_boundary_iteration(start_time)
                self._run_iterations(start_time, signals, check_lock)
                self._write_missing_outputs()
            iteration = self._counters.iteration
            retention.apply_retention(run, iteration, settings.max_exports, finished=True)
        scalars = self._evaluator.evaluate_agents(iteration).scalars
        self.console.print_summary(self._counters, scalars, run)
        return dict(scalars)

    def _run_iterations(
        self, start_time: float, signals: list[int], check_lock: Callable[[], None]
    ) -> None:
        settings, counters = self._settings, self._counters
        with contextlib.ExitStack() as profiler:
            for launch_iteration in range(settings.num_train_steps - counters.iteration):
                if signals:
                    self._save_before_stopping()
                    raise Interrupted(self._format_resume_message(), signals[0])
                if settings.profile and launch_iteration == _PROFILED_ITERATIONS.start:
                    profile = tf.profiler.experimental.Profile(str(self._run.profile_directory))
                    profiler.enter_context(profile)
                if launch_iteration == _PROFILED_ITERATIONS.stop:
                    profiler.close()

                progress = schedule.compute_progress(
                    counters.iteration, settings.num_train_steps, self._schedule_progress
                )
                context = IterationContext(settings.random_seed, counters.iteration, progress)
                try:
                    result = self.driver.run_iteration(context)
                except RolloutError:
                    self._save_before_stopping()
                    raise
                check_lock()
                counters.add_iteration(result)
                counters.seconds, self._schedule_progress = time.monotonic() - start_time, progress
                self._logger.log_iteration(counters, result)
                if settings.iteration_callback:
                    settings.iteration_callback(result, counters.iteration)
                self._save_if_due()

    def _find_component_variables(self) -> dict[str, list[tf.Variable]]:
        """Returns the variables of the user's scores and editor, by setting name."""
        settings = self._settings
        values = {
            "adversary_score": settings.adversary_score,
            "buffer_score": settings.buffer_score,
            "level_editor": settings.level_editor,
            **{f"logged_scores_{i}": score for i, score in enumerate(settings.logged_scores)},
        }
        if not self._is_new and any(isinstance(value, ComponentSpec) for value in values.values()):
            self._evaluator.evaluate_agents(0)  # A component's first call may create variables.
            self._evaluator.clear_cache()
        variables = self._component_state.variables
        return {name: variables[value] for name, value in values.items() if variables.get(value)}

    def _open_run(self) -> None:
        """Restores the newest checkpoint, if there is one, and rewinds the logs to it."""
        settings, run = self._settings, self._run
        has_checkpoint = bool(run.list_checkpoint_iterations())
        if has_checkpoint:
            self._restore_checkpoint()
        elif run.has_training_output():
            raise UserError(
                f"{run.root} has results but no checkpoint to resume from. Use a new root_dir."
            )
        iteration = self._counters.iteration
        run.remove_temporary_files()
        run.write_settings(settings, iteration, self._files_digest, self._initial_weights_digest)
        if not self._is_new:
            ramp_length = schedule.count_ramp_iterations(
                iteration, settings.num_train_steps, self._schedule_progress
            )
            line = format_start_line(settings, iteration, self._config_sources, ramp_length)
            self.console.print_line(line)
        sources = MetricSources(
            self.domain, self.driver.curriculum, self.metrics, self._evaluator.evaluate_agents
        )
        last_iteration = iteration if has_checkpoint else -1
        self._logger = MetricsLogger(settings, sources, run, self.console, last_iteration)

    def _restore_checkpoint(self) -> None:
        settings, run = self._settings, self._run
        progress = self._checkpoints.restore_latest()
        self._counters = TrainingCounters(**progress.counters)
        iteration = self._counters.iteration
        if progress.files_digest != self._files_digest:
            raise UserError(f"level_files={settings.level_files} has changed since the run began.")
        if iteration > settings.num_train_steps:
            raise UserError(
                f"{run.root} has already completed {iteration} iterations, "
                f"more than num_train_steps={settings.num_train_steps}."
            )
        if progress.schedule_progress is not None:
            self._schedule_progress = progress.schedule_progress
            return
        self._schedule_progress = migrations.infer_schedule_progress(iteration, run.read_settings())
        self._write_checkpoint()  # Before run.json loses the previous num_train_steps.

    def _log_boundary_iteration(self, start_time: float) -> None:
        """Logs the first or the last iteration, if it is the current one and has no row."""
        counters = self._counters
        if counters.iteration not in (0, self._settings.num_train_steps):
            return
        rows = read_metrics(self._run.metrics_path)
        if all(row["iteration"] != counters.iteration for row in rows):
            counters.seconds = time.monotonic() - start_time
            self._logger.log_iteration(counters, None)
            self._save_if_due()

    def _write_missing_outputs(self) -> None:
        """Completes a run whose `num_train_steps` was lowered to an existing checkpoint's."""
        if self._run.is_complete(self._settings):
            return
        if not self._run.get_levels_directory(self._counters.iteration).exists():
            self._logger.log_evaluation(self._counters)
        self._save_if_due()

    def _save_if_due(self) -> None:
        """Writes the checkpoint last, so that every output of its iteration precedes it."""
        settings, iteration = self._settings, self._counters.iteration
        is_last = iteration == settings.num_train_steps
        export_due = is_last or (iteration and iteration % settings.policy_checkpoint_interval == 0)
        checkpoint_due = is_last or iteration % settings.train_checkpoint_interval == 0
        if export_due:
            exports.export_policies(self._run, self.members, iteration, self.cache)
        if checkpoint_due:
            self._logger.sync_logs()
            self._write_checkpoint()
        if export_due or checkpoint_due:
            retention.apply_retention(self._run, iteration, settings.max_exports, finished=False)

    def _save_before_stopping(self) -> None:
        """Writes the checkpoint first, as a scheduler may not wait for the exports."""
        if self._counters.iteration % self._settings.train_checkpoint_interval:
            self._logger.sync_logs()
            self._write_checkpoint()
        exports.export_policies(self._run, self.members, self._counters.iteration, self.cache)

    def _write_checkpoint(self) -> None:
        counters = dataclasses.asdict(self._counters)
        progress = Progress(counters, self._files_digest, self._schedule_progress)
        self._checkpoints.save_checkpoint(self._counters.iteration, progress)

    def _format_resume_message(self) -> str:
        flags = [f"--root_dir={self._run.root.absolute()}"]
        flags += [f"--import={module}" for module in list_user_modules(self._settings)]
        return (
            f"Stopped and saved after iteration {self._counters.iteration:,}. To resume, run the "
            f"same command again, or: paired train {shlex.join(flags)}"
        )


@contextlib.contextmanager
def _translate_disk_errors(run: RunDirectory) -> Iterator[None]:
    try:
        yield
    except (OSError, tf.errors.OpError) as error:
        message = error.strerror if isinstance(error, OSError) else error.message
        causes = [cause for cause in _DISK_ERROR_MESSAGES if cause in (message or "")]
        if not causes:
            raise
        raise TrainingError(
            f"Cannot write to {run.root}: {causes[0]}. Any earlier checkpoint is intact. "
            "Fix that, and run the same command again."
        ) from error
