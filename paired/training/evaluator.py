"""A run's periodic evaluation. It has no effect on training."""

import collections
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from paired.agents.train_package import AgentTrainPackage
from paired.core import key_labels
from paired.core.compilation import CompilationCache
from paired.core.iteration import IterationContext
from paired.curricula.factory import CurriculumFactory
from paired.driver import AdversarialDriver
from paired.evaluation.scoring import Scorer
from paired.metrics.logger import EvaluationResult
from paired.metrics.scalars import IterationMetrics, Scalars
from paired.settings.run_settings import Settings
from uedcore import nests
from uedcore.domain import Domain

_SAVED_LEVEL_COUNT = 32


class Evaluator:
    """Scores the protagonists on `tune`, and runs an iteration that updates nothing."""

    def __init__(
        self,
        settings: Settings,
        domain: Domain,
        protagonists: Sequence[AgentTrainPackage],
        driver: AdversarialDriver,
        iteration_metrics: IterationMetrics,
        curriculum_factory: CurriculumFactory,
        cache: CompilationCache,
    ) -> None:
        self._settings, self._driver, self._iteration_metrics = settings, driver, iteration_metrics
        self._component_state = curriculum_factory.component_state
        self._unchecked_components = list(curriculum_factory.deferred_components)
        self._suite = domain.suite("tune")
        self._scorers = {
            member: Scorer(member.agent.policy, cache, member.weights) for member in protagonists
        }
        self._cached_results: dict[int, EvaluationResult] = {}

    def evaluate_agents(self, iteration: int) -> EvaluationResult:
        """Returns the evaluation after `iteration` iterations. The latest one is cached."""
        if iteration not in self._cached_results:
            context = IterationContext(self._settings.random_seed, iteration, evaluating=True)
            with self._component_state.preserve_values():
                self._cached_results = {iteration: self._run_evaluation(context)}
        return self._cached_results[iteration]

    def clear_cache(self) -> None:
        self._cached_results = {}

    def _run_evaluation(self, context: IterationContext) -> EvaluationResult:
        with ThreadPoolExecutor(1) as executor:  # So that both sets of functions compile at once.
            tune_scalars = executor.submit(self._score_tune_suite, context)
            result = self._driver.run_iteration(context)
            scalars = self._iteration_metrics.compute_scalars(result)
            while self._unchecked_components:
                self._unchecked_components.pop(0).check_component(result.batch_results[0], context)
        batches = [result.batch_results[0].batch]
        while sum(nests.size(batch.unfiltered) for batch in batches) < _SAVED_LEVEL_COUNT:
            batch_context = context.derive_context(len(batches))
            batches.append(self._driver.curriculum.sample_batches(batch_context)[0])
        levels = nests.concat([batch.unfiltered for batch in batches])
        scalars |= tune_scalars.result()
        return EvaluationResult(scalars, batches[0], nests.first(levels, _SAVED_LEVEL_COUNT))

    def _score_tune_suite(self, context: IterationContext) -> Scalars:
        key, samples = context.make_key(key_labels.TUNE_EVALUATION), collections.defaultdict(list)
        for member, scorer in self._scorers.items():
            results = scorer.score_suite(self._suite, self._settings.num_eval_episodes, key)
            for name, episodes in results.items():
                for suffix in ("", f"/{name}"):
                    samples[f"SolvedRate{suffix}"].append(episodes.solved.mean())
                    samples[f"AverageReturn{suffix}"].append(episodes.returns.mean())
                if len(self._scorers) > 1:
                    samples[f"{member.tag_prefix}_SolvedRate"].append(episodes.solved.mean())
        return {f"Tune/{tag}": float(np.mean(values)) for tag, values in samples.items()}
