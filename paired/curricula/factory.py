"""Creates the curriculum that a run's settings describe."""

from collections.abc import Sequence
from typing import Any, Protocol

from paired.agents.train_package import AgentTrainPackage
from paired.core import key_labels
from paired.core.compilation import CompilationCache
from paired.core.component_state import ComponentState
from paired.core.iteration import IterationContext
from paired.curricula import generators
from paired.curricula.base import Curriculum
from paired.curricula.batches import BatchResult
from paired.curricula.level_buffer import LevelBuffer
from paired.curricula.level_metrics import LevelMetrics
from paired.curricula.mutation import LevelMutator
from paired.curricula.plr import PLRCurriculum
from paired.curricula.scores import LevelScorer
from paired.curricula.sfl import SFLCurriculum
from paired.settings.agent_settings import Role
from paired.settings.components import ComponentSpec
from paired.settings.curriculum_specs import BufferedSpec, SFLSpec, get_curriculum_spec
from paired.settings.run_settings import Settings
from uedcore.domain import Domain, require_capability
from uedcore.nests import Nest


class CheckableComponent(Protocol):
    def check_component(self, result: BatchResult, context: IterationContext) -> None: ...


class CurriculumFactory:
    """Creates a curriculum and its scorers, which share one `ComponentState`."""

    def __init__(self, settings: Settings, domain: Domain, cache: CompilationCache) -> None:
        self._settings, self._domain, self._cache = settings, domain, cache
        self._spec = get_curriculum_spec(settings)
        self.component_state = ComponentState(cache.device.eager)
        self.level_metrics = LevelMetrics(domain, cache)
        # The scorer and mutator that training first runs some iterations after it starts.
        self.deferred_components: list[CheckableComponent] = []

    def create_curriculum(
        self, adversaries: Sequence[AgentTrainPackage], file_levels: Nest | None
    ) -> Curriculum:
        """Creates the curriculum.

        Args:
            adversaries: The adversary's population, which may be empty.
            file_levels: The result of `load_file_levels`.
        """
        settings, generator = self._settings, self._create_generator(adversaries, file_levels)
        if not isinstance(self._spec, BufferedSpec):
            return generator
        scorer = self.create_scorer(settings.buffer_score)
        self.deferred_components.append(scorer)
        shared_fields: dict[str, Any] = {
            "generator": generator,
            "level_buffers": self.create_level_buffers(),
            "scorer": scorer,
            "level_metrics": self.level_metrics,
            "batch_size": settings.num_parallel_envs,
        }
        if isinstance(self._spec, SFLSpec):
            return SFLCurriculum(
                **shared_fields,
                replay_fraction=settings.replay_probability,
                refill_interval=settings.scout_interval,
                candidate_count=settings.scout_levels,
                candidate_rollout_length=settings.scout_length,
            )
        mutator = None
        if settings.num_edits:
            mutator = LevelMutator(settings, self._domain, self._cache, self.component_state)
            self.deferred_components.append(mutator)
        return PLRCurriculum(
            **shared_fields,
            mutator=mutator,
            replay_probability=settings.replay_probability,
            min_fill=settings.buffer_min_fill,
            train_on_new_levels=settings.train_on_new_levels,
            parallel=settings.parallel_replay,
        )

    def create_scorer(self, score: str | ComponentSpec) -> LevelScorer:
        return LevelScorer(score, self._domain, self._cache, self.component_state)

    def create_level_buffers(self) -> dict[Role, LevelBuffer]:
        settings, is_sfl = self._settings, isinstance(self._spec, SFLSpec)
        # Without staleness, a buffer keeps exactly the highest-scoring levels.
        staleness_weight = 0.0 if is_sfl else settings.buffer_staleness
        size, temperature = settings.buffer_size, settings.buffer_temperature
        return {
            role: LevelBuffer(
                self._domain, size, temperature, staleness_weight, self._cache, uniform=is_sfl
            )
            for role in self._spec.buffer_roles
        }

    def load_file_levels(self) -> Nest | None:
        """Reads `level_files` as one batch, or returns None if that setting is None."""
        if self._settings.level_files is None:
            return None
        levels = self._domain.load_levels(self._settings.level_files)
        return require_capability(levels, self._domain, "load_levels", "level_files")

    def _create_random_generator(self, level_count: int) -> Curriculum:
        return generators.RandomGenerator(
            self._domain, level_count, self._settings.discard_unsolvable, self._cache
        )

    def _create_generator(
        self, adversaries: Sequence[AgentTrainPackage], file_levels: Nest | None
    ) -> Curriculum:
        settings, batch_size = self._settings, self._settings.num_parallel_envs
        generator = self._create_random_generator(batch_size)
        if adversaries:
            random_count = settings.random_level_count
            random_generator = self._create_random_generator(random_count) if random_count else None
            generator = generators.MixedGenerator(
                generators.AdversaryGenerator(adversaries, random_generator),
                generator,
                settings.percent_random_episodes,
                key_labels.MIX_RANDOM_LEVELS,
            )
        if file_levels is None:
            return generator
        file_generator = generators.FileGenerator(file_levels, batch_size, self._cache)
        if settings.uses_only_level_files:
            return file_generator
        return generators.MixedGenerator(
            generator, file_generator, settings.level_files_share, key_labels.MIX_FILE_LEVELS
        )
