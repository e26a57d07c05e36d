"""Runs a policy's episodes on held-out levels."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from paired.agents import rollout_loop
from paired.agents.rollout_loop import EnvironmentFunctions, PolicyProtocol
from paired.core import key_labels
from paired.core.compilation import CompilationCache, get_config
from paired.core.sharding import run_concurrently
from uedcore import nests, rng
from uedcore.domain import Game, HeldOut
from uedcore.nests import Nest
from uedcore.rng import Key

_MAX_BATCH_SIZE = 256
_MIN_THREAD_BATCH_SIZE = 32  # Batches are split among threads down to this size.
_MAX_PENDING_LEVELS = 4096  # Bounds memory use, unless one suite entry has more levels.

# A game, and the shapes of a level's leaves without the batch axis. Equal keys can be batched.
type _BatchKey = tuple[Game, tuple[tuple[int, ...], ...]]


class EpisodeResults(NamedTuple):
    """The results of N episodes. Fields are float [N]."""

    solved: np.ndarray
    returns: np.ndarray
    lengths: np.ndarray
    fewest_actions: np.ndarray  # inf on an unsolvable level, NaN if it was not computed.

    @property
    def spl(self) -> np.ndarray:
        """Success weighted by path length: solved * fewest / taken (Anderson et al., 2018)."""
        efficiency = np.minimum(self.fewest_actions / self.lengths, 1)
        return self.solved * efficiency


class Scorer:
    """Runs one policy's episodes in compiled batches."""

    def __init__(
        self,
        policy: PolicyProtocol,
        cache: CompilationCache,
        weights: Sequence[tf.Variable] = (),
        *,
        with_fewest_actions: bool = False,
    ) -> None:
        """Creates a scorer.

        Args:
            policy: The policy to run.
            cache: Compiles the episode loop.
            weights: The variables of `policy`, to which a shared trace is rebound.
            with_fewest_actions: Whether to call `Game.fewest_actions`, which SPL requires.
        """
        self._policy, self._cache, self._weights = policy, cache, weights
        self._with_fewest_actions = with_fewest_actions
        self._batch_functions: dict[_BatchKey, tuple[int, Callable]] = {}

    def score_suite(
        self, suite: Sequence[HeldOut], episode_count: int, key: Key
    ) -> dict[str, EpisodeResults]:
        """Runs `episode_count` episodes on each entry of `suite`.

        Args:
            suite: The entries to sample levels from.
            episode_count: Episodes per entry.
            key: int64 []. It is folded with each entry's name, so an entry's results do not
                depend on the rest of the suite.

        Returns:
            Results with fields [episode_count], by entry name.
        """
        results: dict[str, EpisodeResults] = {}
        pending: dict[_BatchKey, dict[str, tuple[Nest, Key]]] = {}

        def flush_group(batch_key: _BatchKey) -> None:
            group = pending.pop(batch_key)
            episodes = self.run_episodes(batch_key[0], *nests.concat(list(group.values())))
            entry_fields = zip(*(np.split(field, len(group)) for field in episodes), strict=True)
            results.update(zip(group, map(EpisodeResults._make, entry_fields), strict=True))

        for entry in suite:
            keys = rng.split(rng.fold(key, entry.name), episode_count)
            levels = entry.sample(rng.fold(keys, key_labels.EPISODE_LEVEL))
            batch_key = _make_batch_key(entry.game, levels)
            pending.setdefault(batch_key, {})[entry.name] = levels, keys
            if len(pending[batch_key]) * episode_count >= _MAX_PENDING_LEVELS:
                flush_group(batch_key)
        for batch_key in list(pending):
            flush_group(batch_key)
        return {entry.name: results[entry.name] for entry in suite}

    def run_episodes(self, game: Game, levels: Nest, keys: Key) -> EpisodeResults:
        """Runs one episode on each of `levels` [N, ...], with `keys` [N]."""
        episode_count = len(keys)
        batch_size, batch_function = self._get_batch_function(game, levels, episode_count)
        batch_count = math.ceil(episode_count / batch_size)
        # The last batch is padded with copies of the last level.
        indices = np.minimum(np.arange(batch_count * batch_size), episode_count - 1)
        indices = indices.reshape(batch_count, batch_size)

        def run_batch(batch_index: int) -> EpisodeResults:
            with game.in_use():
                return batch_function(*nests.take((levels, keys), indices[batch_index]))

        batches = run_concurrently(
            {index: functools.partial(run_batch, index) for index in range(batch_count)},
            self._cache.device,
        )
        padded_results = nests.concat(list(batches.values()))
        return EpisodeResults(*(field.numpy()[:episode_count] for field in padded_results))

    def get_compilation_config(self) -> tuple[object, ...]:
        return get_config(self._policy), self._with_fewest_actions

    def _get_batch_function(
        self, game: Game, levels: Nest, episode_count: int
    ) -> tuple[int, Callable]:
        """Returns a batch size for `episode_count`, and the compiled function for that size."""
        thread_count = min(episode_count // _MIN_THREAD_BATCH_SIZE, self._cache.device.num_threads)
        batch_count = max(math.ceil(episode_count / _MAX_BATCH_SIZE), thread_count)
        batch_size = math.ceil(episode_count / batch_count)
        batch_key = _make_batch_key(game, levels)
        cached = self._batch_functions.get(batch_key)
        # Compiling again costs more than it saves, unless the batch size more than doubles.
        if cached is None or 2 * cached[0] < batch_size:
            function = self._cache.compile_function(
                functools.partial(self._run_batch, game), self._weights, jit_compile=not game.hosted
            )
            self._batch_functions[batch_key] = batch_size, function
        return self._batch_functions[batch_key]

    def _run_batch(self, game: Game, levels: Nest, keys: Key) -> EpisodeResults:
        start_state, statistics = rollout_loop.run_one_episode(
            self._policy, EnvironmentFunctions.from_game(game, levels), keys
        )
        fewest_actions = None
        if self._with_fewest_actions:
            fewest_actions = game.fewest_actions(levels, start_state)
        if fewest_actions is None:
            fewest_actions = tf.fill(keys.shape, np.nan)
        return EpisodeResults(
            statistics.solved_rate, statistics.mean_return, statistics.mean_length, fewest_actions
        )


def _make_batch_key(game: Game, levels: Nest) -> _BatchKey:
    return game, tuple(tuple(leaf.shape[1:]) for leaf in tf.nest.flatten(levels))
