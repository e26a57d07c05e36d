"""The input and output types of an evaluation."""

import dataclasses
import os
from collections.abc import Sequence
from typing import NamedTuple

from uedcore.errors import UserError

_MAX_EPISODES = 100_000


@dataclasses.dataclass(frozen=True)
class EvaluationRequest:
    """What to evaluate. Without `suites`, `levels` and `worst_case`, the default suite is used."""

    suites: Sequence[str] = ()
    levels: Sequence[str] = ()  # Level files, or directories of level files.
    episodes: int = 100  # Per level.
    checkpoint: int | str = "latest"  # "latest", "all" or an iteration.
    greedy: bool = False
    seed: int = 0
    baselines: bool = False
    worst_case: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.episodes <= _MAX_EPISODES:
            raise UserError(f"episodes must be from 1 to {_MAX_EPISODES:,}, not {self.episodes}.")
        for name in ("suites", "levels"):  # Each also accepts a single value.
            value = getattr(self, name)
            values = [value] if isinstance(value, str | os.PathLike) else value
            object.__setattr__(self, name, tuple(dict.fromkeys(map(str, values))))


class Score(NamedTuple):
    """The result of one policy on one level. The field names are the CSV's columns."""

    run: str
    level: str
    episodes: int
    solved_rate: float
    mean_return: float
    spl: float
    solvable: float  # The fraction of episodes whose level has a solution.
    suite: str
    method: str
    iteration: int | None  # None for a baseline.
    member: int


class Evaluation(NamedTuple):
    scores: list[Score]
    has_success: bool  # A domain defines success, or an episode was solved.
