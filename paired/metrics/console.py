"""A run's console output: progress, and the final summary."""

import shlex
import sys
from collections.abc import Callable

from tqdm import tqdm

from paired.core.output import escape_for_stdout
from paired.metrics.counters import TrainingCounters
from paired.metrics.scalars import Scalars, has_solved_episode
from paired.runs.run_directory import RunDirectory
from paired.settings.agent_settings import Role

# The tags in the progress line, by label, for a domain with and without a success criterion.
_SUCCESS_TAGS = {
    "regret": "Adversary/Regret",
    "solved": f"Metrics/{Role.PROTAGONIST}_SolvedRate",
    "tune": "Tune/SolvedRate",
    "tune return": "Tune/AverageReturn",
}
_RETURN_TAGS = {
    "return": f"Metrics/{Role.PROTAGONIST}_AverageReturn",
    "tune return": "Tune/AverageReturn",
    "regret": "Adversary/Regret",
}
_BAR_FORMAT = "{percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt}, {remaining} left{postfix}"


class Console:
    """Prints a progress bar if stdout is a terminal, and plain lines otherwise."""

    def __init__(
        self, num_iterations: int, quiet: bool, defines_success: Callable[[], bool]
    ) -> None:
        """Calls `defines_success` for each line, as a Gymnasium env reports it only in `step`."""
        self._defines_success, self._has_success = defines_success, False
        self._num_iterations, self._quiet = num_iterations, quiet
        self._latest_scalars: Scalars = {}
        self._bar: tqdm | None = None

    def print_line(self, line: str = "") -> None:
        try:
            if not self._quiet:
                tqdm.write(escape_for_stdout(line), file=sys.stdout)
                sys.stdout.flush()
        except OSError:  # A closed pipe or terminal must not stop training.
            self._quiet = True

    def advance_progress(self, counters: TrainingCounters) -> None:
        """Advances the bar. It starts after the first iteration, to exclude compilation time."""
        if self._bar is not None:
            self._bar.update()
        elif sys.stdout.isatty() and not self._quiet:
            self._bar = tqdm(
                total=self._num_iterations,
                initial=counters.iteration,
                bar_format=_BAR_FORMAT,
                smoothing=0.02,
                dynamic_ncols=True,
                file=sys.stdout,
            )

    def report_progress(self, counters: TrainingCounters, scalars: Scalars) -> None:
        self._latest_scalars |= scalars
        tags = _SUCCESS_TAGS if self._detect_success(scalars) else _RETURN_TAGS
        latest = self._latest_scalars
        fields = [f"{label} {latest[tag]:.2f}" for label, tag in tags.items() if tag in latest]
        if "env_steps_per_sec" in scalars:
            fields.insert(0, f"{tqdm.format_sizeof(scalars['env_steps_per_sec'])} steps/s")
        if self._bar is not None:
            self._bar.set_postfix_str(", ".join(fields), refresh=False)
        elif "global_steps_per_sec" in scalars:
            seconds = (self._num_iterations - counters.iteration) / scalars["global_steps_per_sec"]
            position = f"Iteration {counters.iteration}/{self._num_iterations}"
            self.print_line(", ".join([position, f"{tqdm.format_interval(seconds)} left", *fields]))

    def close_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def print_summary(
        self, counters: TrainingCounters, results: Scalars, run: RunDirectory
    ) -> None:
        """Prints the table of `tune` scores in `results`, and the paths of the outputs."""
        self.close_bar()
        prefix = "Tune/SolvedRate/"
        names = [tag.removeprefix(prefix) for tag in results if tag.startswith(prefix)]
        rows = [*((name, f"/{name}") for name in names), ("Mean", "")]
        width = max(map(len, [*names, "tune suite"])) + 2
        self.print_line(
            f"\nTrained for {counters.iteration:,} iterations and {counters.env_steps:,} env steps "
            f"in {tqdm.format_interval(counters.seconds)}.\n"
        )
        has_success = self._detect_success(results)
        self.print_line(f"{'tune suite':<{width}}{'solved' * has_success}{'return':>10}")
        for name, suffix in rows:
            solved = f"{results[f'Tune/SolvedRate{suffix}']:6.2f}" if has_success else ""
            self.print_line(
                f"{name:<{width}}{solved} {results[f'Tune/AverageReturn{suffix}']:9.2f}"
            )
        self.print_line(f"\nPolicies     {run.export_directory}")
        self.print_line(f"Metrics      {run.metrics_path}")
        self.print_line(f"Levels       {run.get_levels_directory(counters.iteration)}")
        self.print_line(f"TensorBoard  tensorboard --logdir {shlex.quote(str(run.root))}")

    def print_report_path(self, run: RunDirectory) -> None:
        """Prints the summary's last line. Call this after the report is written."""
        self.print_line(f"Report       {run.report_path}")

    def _detect_success(self, scalars: Scalars) -> bool:
        """Returns whether to print solved rates. Once true, it stays true."""
        self._has_success |= self._defines_success() or has_solved_episode(scalars)
        return self._has_success
