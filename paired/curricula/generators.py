"""Generators: stateless curricula that produce new levels."""

from collections.abc import Sequence
from typing import Any

from paired.agents.train_package import AgentTrainPackage
from paired.core import key_labels
from paired.core.compilation import CompilationCache, get_config
from paired.core.iteration import IterationContext
from paired.core.sharding import map_shards
from paired.curricula.base import Curriculum
from paired.curricula.batches import LevelBatch, Origin
from uedcore import nests, rng
from uedcore.domain import Domain
from uedcore.nests import Nest
from uedcore.rng import Key
from uedcore.sampling import resample_until


class AdversaryGenerator(Curriculum):
    """Levels from one member of the adversary's population, sampled each iteration.

    The levels of `random_generator`, if any, follow them in each batch. They keep the solvers
    trained on what the adversary has stopped generating, and the adversary does not train on them.
    """

    def __init__(
        self, adversaries: Sequence[AgentTrainPackage], random_generator: Curriculum | None
    ) -> None:
        self._adversaries, self._random_generator = adversaries, random_generator

    def sample_batches(self, context: IterationContext) -> list[LevelBatch]:
        adversary = context.sample_option(self._adversaries, key_labels.ADVERSARY_SELECTION)
        generated = adversary.generate_levels(context)
        levels = generated.levels
        batch = LevelBatch(
            Origin.ADVERSARY, levels, levels, adversary=adversary, generated=generated
        )
        if not self._random_generator:
            return [batch]
        (random_batch,) = self._random_generator.sample_batches(context)
        return [batch._replace(levels=nests.concat([levels, random_batch.levels]))]


class RandomGenerator(Curriculum):
    """Domain randomization."""

    def __init__(
        self, domain: Domain, batch_size: int, discard_unsolvable: bool, cache: CompilationCache
    ) -> None:
        self._domain, self._batch_size = domain, batch_size
        self._discard_unsolvable = discard_unsolvable
        self._shard_count = cache.device.count_shards(batch_size)
        self._compiled_sample = cache.compile_function(self._sample_levels, jit_compile=False)

    def sample_batches(self, context: IterationContext) -> list[LevelBatch]:
        levels, unfiltered = self._compiled_sample(context.make_key(key_labels.RANDOM_LEVELS))
        return [LevelBatch(Origin.RANDOM, levels, unfiltered, requires_regret=False)]

    def get_compilation_config(self) -> tuple[Any, ...]:
        return get_config(self._domain), self._batch_size, self._discard_unsolvable

    def _sample_levels(self, key: Key) -> tuple[Nest, Nest]:
        keys = rng.split(key, self._batch_size)
        return nests.concat(map_shards(self._sample_shard, self._shard_count, keys))

    def _sample_shard(self, keys: Key) -> tuple[Nest, Nest]:
        domain = self._domain
        levels = domain.sample_levels(keys)
        if not self._discard_unsolvable or domain.solvable(levels) is None:
            return levels, levels
        return resample_until(domain.solvable, domain.sample_levels, levels, keys), levels


class FileGenerator(Curriculum):
    """Uniform samples, with replacement, from a fixed set of levels."""

    def __init__(self, levels: Nest, batch_size: int, cache: CompilationCache) -> None:
        self._levels, self._batch_size = levels, batch_size
        self._compiled_sample = cache.compile_function(_sample_rows)

    def sample_batches(self, context: IterationContext) -> list[LevelBatch]:
        key = context.make_key(key_labels.FILE_LEVELS)
        levels = self._compiled_sample(self._levels, key, self._batch_size)
        return [LevelBatch(Origin.FILES, levels, levels)]


class MixedGenerator(Curriculum):
    """Samples the batch from `secondary` with `probability`. Evaluation always uses `primary`."""

    def __init__(
        self, primary: Curriculum, secondary: Curriculum, probability: float, key_label: str
    ) -> None:
        self._primary, self._secondary = primary, secondary
        self._probability, self._key_label = probability, key_label

    def sample_batches(self, context: IterationContext) -> list[LevelBatch]:
        if not context.evaluating and context.sample_bernoulli(self._probability, self._key_label):
            return self._secondary.sample_batches(context)
        return self._primary.sample_batches(context)


def _sample_rows(levels: Nest, key: Key, count: int) -> Nest:
    return nests.take(levels, rng.integers(key, nests.size(levels), [count]))
