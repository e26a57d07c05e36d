"""Renders the report's images: saved training levels, and animations of the agents."""

import contextlib
import dataclasses
from pathlib import Path
from typing import NamedTuple

import numpy as np

from paired.evaluation.evaluator import load_suites
from paired.evaluation.policies import load_policy
from paired.evaluation.scores import EvaluationRequest
from paired.rendering import encoding, sampling
from paired.reporting.methods import Method
from paired.runs.run import Run
from paired.settings.agent_settings import Role
from uedcore.domain import Domain, require_capability
from uedcore.errors import MissingCapabilityError, UserError

_COLUMN_COUNT, _ROW_COUNT = 6, 3  # The image grid of report.css.
_MAX_FRAMES = 120
_MAX_TEXT_LENGTH = 2000


class LevelSnapshot(NamedTuple):
    """The first levels that were saved at one iteration."""

    iteration: int
    column_count: int
    levels: list[bytes | str]  # A PNG, or the file's text if the domain cannot render it.


class Animation(NamedTuple):
    title: str
    caption: str
    gif: bytes


class MethodMedia(NamedTuple):
    method: Method
    run: Run
    gallery: list[LevelSnapshot]
    animations: list[Animation]


def render_media(method: Method, request: EvaluationRequest, has_success: bool) -> MethodMedia:
    """Renders the method's first run that has an export, regardless of its score.

    If no run has an export, the first run is used, and there are no animations.
    """
    run = (method.exported_runs or method.runs)[0]
    animations = _render_animations(run, request, has_success) if method.exported_runs else []
    return MethodMedia(method, run, _render_gallery(run), animations)


def _render_gallery(run: Run) -> list[LevelSnapshot]:
    directories = run.directory.list_levels_directories()
    files = {iteration: sorted(path.glob("*.txt")) for iteration, path in directories.items()}
    iterations = _subsample_evenly(sorted(filter(files.get, files)), _COLUMN_COUNT)
    column_count = _COLUMN_COUNT // max(len(iterations), 1)
    snapshots = []
    for iteration in iterations:
        paths = files[iteration][: column_count * _ROW_COUNT]
        levels = [_render_level_file(run.domain, path) for path in paths]
        snapshots.append(LevelSnapshot(iteration, column_count, levels))
    return snapshots


def _render_animations(run: Run, request: EvaluationRequest, has_success: bool) -> list[Animation]:
    """Renders one protagonist episode on each of several levels, and one level's generation."""
    suites = load_suites(run.domain, dataclasses.replace(request, worst_case=False))
    iteration = run.select_iterations(request.checkpoint)[-1]
    has_adversary = iteration in run.directory.list_exports(Role.ADVERSARY, 0)
    entries = [entry for suite in suites.values() for entry in suite]
    entries = _subsample_evenly(entries, _COLUMN_COUNT - has_adversary)
    animations = []
    with contextlib.suppress(MissingCapabilityError):
        policy = load_policy(run, iteration, greedy=request.greedy)
        for episode in sampling.record_episodes(policy, entries, len(entries), request.seed):
            gif = encoding.encode_gif([episode], max_frames=_MAX_FRAMES)
            length = f"episode length {episode.step_count:,}"
            caption = episode.describe_outcome() if has_success else length
            animations.append(Animation(episode.name, caption, gif))
    if has_adversary:
        with contextlib.suppress(MissingCapabilityError):
            policy = load_policy(run, iteration, role=Role.ADVERSARY)
            episodes = sampling.record_generations(policy, run.domain, 1, request.seed)
            gif = encoding.encode_gif(episodes, max_frames=_MAX_FRAMES)
            animations.append(Animation("The adversary", "generating a level", gif))
    return animations


def _render_level_file(domain: Domain, path: Path) -> bytes | str:
    try:
        suite = require_capability(domain.load_suite(path), domain, "load_suite", "The gallery")
        return encoding.encode_png(sampling.render_levels(domain, suite, 1, seed=0))
    except UserError:
        return path.read_text(encoding="utf-8", errors="replace")[:_MAX_TEXT_LENGTH]


def _subsample_evenly[T](items: list[T], max_count: int) -> list[T]:
    """Returns at most `max_count` evenly spaced items, including the first and the last."""
    positions = np.linspace(0, len(items) - 1, min(max_count, len(items)))
    return [items[round(position)] for position in positions]
