"""Batched episodes with next-step autoreset."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from multigrid import key_labels
from multigrid.game import MazeGame
from multigrid.generators import Sampler
from multigrid.level import Level
from uedcore import nests, rng
from uedcore.domain import Step
from uedcore.rng import Key


class Episodes(NamedTuple):
    """B levels and the latest step on each. Before the first action, its reward and flags are 0."""

    levels: Level
    latest_step: Step

    @property
    def is_done(self) -> tf.Tensor:
        """bool [B]: whether each episode is terminated or truncated."""
        return self.latest_step.terminated | self.latest_step.truncated


def start_episodes(game: MazeGame, sample_levels: Sampler, keys: Key) -> Episodes:
    """Starts one episode, on a newly sampled level, for each of `keys` [B]."""
    levels = sample_levels(rng.fold(keys, key_labels.EPISODE_LEVEL))
    state = game.start(levels, rng.fold(keys, key_labels.EPISODE_START))
    all_false = tf.zeros(keys.shape, tf.bool)
    return Episodes(levels, Step(state, tf.zeros(keys.shape), all_false, all_false, all_false))


def step_episodes(
    game: MazeGame, episodes: Episodes, action: tf.Tensor, get_new_episodes: Callable[[], Episodes]
) -> Episodes:
    """Applies one action to each running episode, and replaces each episode that is done.

    Args:
        game: The dynamics.
        episodes: B episodes.
        action: int32 [B]. It is ignored where an episode is done.
        get_new_episodes: Returns B replacements. It runs only if an episode is done.
    """
    step = game.step(episodes.levels, episodes.latest_step.state, action, None)
    next_episodes = episodes._replace(latest_step=step)
    return tf.cond(
        tf.reduce_any(episodes.is_done),
        lambda: nests.where(episodes.is_done, get_new_episodes(), next_episodes),
        lambda: next_episodes,
    )
