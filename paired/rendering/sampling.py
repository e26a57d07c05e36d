"""Samples the levels and episodes to render, reproducibly from a seed."""

from collections.abc import Sequence

import numpy as np

from paired.agents.rollout_loop import PolicyProtocol
from paired.core import key_labels
from paired.rendering.recorder import EpisodeRecorder, RecordedEpisode, require_images
from uedcore import rng
from uedcore.domain import Domain, HeldOut
from uedcore.rng import Key


def select_entries(entries: Sequence[HeldOut], count: int, seed: int) -> list[tuple[HeldOut, Key]]:
    """Cycles through `entries`, and returns `count` of them, each with keys [1].

    The keys depend on the entry's name, so one seed selects the same level in a PNG, in a GIF and
    in an interactive session.
    """
    positions = (divmod(position, len(entries)) for position in range(count))
    return [
        (entries[index], rng.key(seed, key_labels.RENDERED_LEVEL, entries[index].name, cycle)[None])
        for cycle, index in positions
    ]


def render_levels(
    domain: Domain, entries: Sequence[HeldOut], count: int, seed: int
) -> list[np.ndarray]:
    """Renders `count` levels of `entries`, each as uint8 [H, W, 3]."""
    return [
        require_images(domain.draw(entry.to_show(keys)), domain)[0]
        for entry, keys in select_entries(entries, count, seed)
    ]


def record_episodes(
    policy: PolicyProtocol, entries: Sequence[HeldOut], count: int, seed: int
) -> list[RecordedEpisode]:
    """Records one episode on each of `count` levels of `entries`."""
    recorder = EpisodeRecorder(policy)
    return [
        recorder.record_episode(entry, keys) for entry, keys in select_entries(entries, count, seed)
    ]


def record_generations(
    policy: PolicyProtocol, domain: Domain, count: int, seed: int
) -> list[RecordedEpisode]:
    """Records an adversary's `policy` as it generates `count` levels."""
    recorder = EpisodeRecorder(policy)
    keys = (rng.key(seed, key_labels.GENERATION, index)[None] for index in range(count))
    return [recorder.record_generation(domain.builder, level_keys) for level_keys in keys]
