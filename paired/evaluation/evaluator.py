"""Scores runs and baselines on suites, level files and each policy's worst-case levels."""

import functools
import sys
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from paired.core import key_labels
from paired.core.compilation import CompilationCache
from paired.core.device import DeviceConfig
from paired.core.paths import expand_user_path
from paired.evaluation import worst_case
from paired.evaluation.policies import ScriptedPolicy, load_policy
from paired.evaluation.scores import Evaluation, EvaluationRequest, Score
from paired.evaluation.scoring import EpisodeResults, Scorer
from paired.runs.run import Run
from uedcore import level_files, rng
from uedcore.cpus import count_available_cores
from uedcore.domain import Domain, HeldOut, require_capability
from uedcore.errors import UserError


class _Candidate(NamedTuple):
    """A policy to evaluate: one export of one population member, or a baseline."""

    run_name: str
    method_name: str
    iteration: int | None
    member: int
    domain: Domain
    create_scorer: Callable[[CompilationCache], Scorer]  # Lazy, to load one policy at a time.
    worst_levels_directory: Path | None  # None: the levels are not saved.


def score_methods(runs_by_method: dict[str, list[Run]], request: EvaluationRequest) -> Evaluation:
    """Scores each requested policy on the same levels and start states, from `request.seed`."""
    candidates = list(_iterate_exports(runs_by_method, request))
    if request.baselines:
        candidates += _iterate_baselines(runs_by_method)
    domains = dict.fromkeys(candidate.domain for candidate in candidates)
    suites_by_domain = {domain: load_suites(domain, request) for domain in domains}

    cache = CompilationCache(DeviceConfig(count_available_cores()))
    key, scores = rng.key(request.seed, key_labels.EVALUATION), []
    saved_directories: list[Path] = []
    for candidate in tqdm(candidates, "Scoring", unit="policy", leave=False, disable=None, delay=5):
        scorer = candidate.create_scorer(cache)
        results_by_suite = {
            suite_name: scorer.score_suite(entries, request.episodes, key)
            for suite_name, entries in suites_by_domain[candidate.domain].items()
        }
        if request.worst_case:
            worst_levels = worst_case.find_worst_levels(candidate.domain, scorer, key)
            results_by_suite |= {
                name: {name: episodes} for name, episodes in worst_levels.episodes.items()
            }
            directory = candidate.worst_levels_directory
            if directory and _save_worst_levels(worst_levels, directory):
                saved_directories.append(directory)
        scores += [
            _create_score(candidate, suite_name, level_name, episodes)
            for suite_name, results_by_level in results_by_suite.items()
            for level_name, episodes in results_by_level.items()
        ]
    for directory in saved_directories:
        print(f"Saved the worst 1% of levels in {directory}", file=sys.stderr)
    any_solved = any(score.solved_rate > 0 for score in scores)
    return Evaluation(scores, any_solved or any(domain.defines_success() for domain in domains))


def load_suites(domain: Domain, request: EvaluationRequest) -> dict[str, list[HeldOut]]:
    """Loads the named suites and the level files of `request`, by suite name."""
    suite_names = request.suites
    if not (suite_names or request.levels or request.worst_case):
        suite_names = [domain.default_suite]
    suites = {name: domain.suite(name) for name in suite_names}
    for path in request.levels:
        suite = domain.load_suite(expand_user_path(path))
        name = level_files.escape_name(f"./{path}" if path in suite_names else str(path))
        suites[name] = require_capability(suite, domain, "load_suite", "--levels")
    return suites


def _save_worst_levels(worst_levels: worst_case.WorstLevels, directory: Path) -> bool:
    """Returns whether the write succeeded. A failed write must not discard the scores."""
    try:
        worst_levels.save_levels(directory)
    except OSError as error:
        tqdm.write(f"The worst levels were not saved in {directory}: {error.strerror}.", sys.stderr)
        return False
    return True


def _iterate_exports(
    runs_by_method: dict[str, list[Run]], request: EvaluationRequest
) -> Iterator[_Candidate]:
    for method_name, runs in runs_by_method.items():
        # Policies from different iterations are not samples of one distribution.
        iterations = {
            iteration for run in runs for iteration in run.select_iterations(request.checkpoint)
        }
        split_by_iteration = request.checkpoint == "all" or len(iterations) > 1
        for run in runs:
            members = range(run.settings.protagonist.population_size)
            for iteration, member in product(run.select_iterations(request.checkpoint), members):
                directory = run.directory.get_worst_levels_directory(member, iteration)
                yield _Candidate(
                    run.name,
                    f"{method_name} @ {iteration}" if split_by_iteration else method_name,
                    iteration,
                    member,
                    runs[0].domain,
                    functools.partial(_load_scorer, run, iteration, member, request.greedy),
                    None if run.directory.is_pretrained else directory,
                )


def _load_scorer(
    run: Run, iteration: int, member: int, greedy: bool, cache: CompilationCache
) -> Scorer:
    policy = load_policy(run, iteration, member=member, greedy=greedy)
    return Scorer(policy, cache, policy.model.weights, with_fewest_actions=True)


def _iterate_baselines(runs_by_method: dict[str, list[Run]]) -> Iterator[_Candidate]:
    """Yields the baselines of the first run's domain."""
    domain = next(iter(runs_by_method.values()))[0].domain
    if not domain.baselines():
        raise UserError(f"baselines=True, but {type(domain).__name__} has no baselines.")
    for name, baseline in domain.baselines().items():
        if name in runs_by_method:
            raise UserError(f"The label {name!r} is the name of a baseline. Use another label.")
        policy = ScriptedPolicy(baseline, domain.game.action_spec)
        create_scorer = functools.partial(Scorer, policy, with_fewest_actions=True)
        yield _Candidate(name, name, None, 0, domain, create_scorer, None)


def _create_score(
    candidate: _Candidate, suite_name: str, level_name: str, episodes: EpisodeResults
) -> Score:
    has_fewest_actions = not np.isnan(episodes.fewest_actions).any()
    is_solvable = np.isfinite(episodes.fewest_actions)
    return Score(
        run=candidate.run_name,
        level=level_name,
        episodes=len(episodes.solved),
        solved_rate=float(episodes.solved.mean(dtype=float)),
        mean_return=float(episodes.returns.mean(dtype=float)),
        spl=float(episodes.spl.mean(dtype=float)),
        solvable=float(is_solvable.mean()) if has_fewest_actions else np.nan,
        suite=suite_name,
        method=candidate.method_name,
        iteration=candidate.iteration,
        member=candidate.member,
    )
