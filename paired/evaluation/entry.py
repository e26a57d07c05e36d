"""The entry points of evaluation. They validate their arguments before TensorFlow is imported."""

from __future__ import annotations  # So that `inspect.signature` needs no TensorFlow import.

import itertools
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from paired.evaluation.grouping import group_by_method
from paired.evaluation.run_discovery import RunPaths, find_runs
from paired.evaluation.scores import Evaluation, EvaluationRequest, Score
from paired.runs.run import Run
from paired.settings.agent_settings import Role

if TYPE_CHECKING:
    from paired.evaluation.actor import Actor


def evaluate(runs: RunPaths, *, labels: Sequence[str] = (), **options: Any) -> list[Score]:
    """Evaluates the protagonists of `runs`.

    Args:
        runs: Run directories, or directories that contain runs.
        labels: A name for each method, in order of first appearance.
        **options: Fields of `EvaluationRequest`, such as `suites=["tune"]` or `episodes=10`.

    Returns:
        One `Score` for each policy and level.

    Raises:
        UserError: An argument is invalid, or a run lacks the requested export.
    """
    return run_evaluation(runs, labels=labels, **options).scores


def run_evaluation(runs: RunPaths, *, labels: Sequence[str] = (), **options: Any) -> Evaluation:
    """Evaluates like `evaluate`, and also returns whether solved rates are meaningful."""
    runs_by_method = group_by_method(_skip_runs_without_exports(find_runs(runs)), labels)
    request = EvaluationRequest(**options)
    for run in itertools.chain(*runs_by_method.values()):
        run.select_iterations(request.checkpoint)  # Raises if the run has no such export.
    from paired.evaluation.evaluator import score_methods

    return score_methods(runs_by_method, request)


def _skip_runs_without_exports(runs: list[Run]) -> list[Run]:
    """Drops the runs that have no export yet, unless that would drop all of them."""
    kept_runs = [run for run in runs if run.directory.list_exports(Role.PROTAGONIST, 0)] or runs
    for run in runs:
        if run not in kept_runs:
            print(f"Skipping {run.name}: it has not exported a policy yet.", file=sys.stderr)
    return kept_runs


def load_actor(
    run_dir: str | os.PathLike,
    *,
    checkpoint: int | str = "latest",
    member: int = 0,
    greedy: bool = False,
    seed: int | None = None,
) -> Actor:
    """Loads a run's protagonist for use in a Gymnasium env.

    Args:
        run_dir: A run directory, or "pretrained".
        checkpoint: "latest", or the iteration of an export.
        member: The protagonist's index in its population.
        greedy: Whether to take the most probable action instead of sampling.
        seed: Seeds action sampling. None uses entropy from the operating system.

    Returns:
        An object with `reset()` and `select_action(observation)`.

    Raises:
        UserError: `run_dir` is not a run, or has no such export or member.
    """
    run = Run.from_path(run_dir)
    iteration = run.select_iterations(checkpoint)[-1]
    from paired.evaluation.actor import Actor
    from paired.evaluation.policies import load_policy

    return Actor(load_policy(run, iteration, member=member, greedy=greedy), seed)
