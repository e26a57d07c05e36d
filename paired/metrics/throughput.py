"""Training speed, and the time that each phase of an iteration takes."""

import collections
import dataclasses

from paired.driver import IterationResult
from paired.metrics.counters import TrainingCounters


class ThroughputMeter:
    """Measures rates between reads, excluding a launch's first iteration, which compiles."""

    def __init__(self) -> None:
        self._start: TrainingCounters | None = None
        self._phase_seconds: collections.Counter[str] = collections.Counter()

    def add_iteration(self, counters: TrainingCounters, result: IterationResult) -> None:
        if self._start:
            self._phase_seconds.update(result.phase_seconds)
        else:
            self._start = dataclasses.replace(counters)

    def read_scalars(self, counters: TrainingCounters) -> dict[str, float]:
        """Returns the rates since the last read, by tag, and starts a new interval."""
        start = self._start
        if start is None or start.iteration == counters.iteration:
            return {}
        iterations, seconds = counters.iteration - start.iteration, counters.seconds - start.seconds
        phase_seconds = dict(self._phase_seconds, other=seconds - self._phase_seconds.total())
        self._start, self._phase_seconds = dataclasses.replace(counters), collections.Counter()
        return {
            "global_steps_per_sec": iterations / seconds,
            "env_steps_per_sec": (counters.env_steps - start.env_steps) / seconds,
            **{f"Time/{phase}": total / iterations for phase, total in phase_seconds.items()},
        }
