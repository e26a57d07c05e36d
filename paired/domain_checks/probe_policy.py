"""Checks the `Task` interface of a game or a builder: specs, features and action masks."""

import numpy as np
import tensorflow as tf

from paired.domain_checks import mismatches
from paired.domain_checks.method_checker import BATCH_SIZE, MethodChecker
from uedcore.domain import ActionMask, Domain, Features, Task
from uedcore.nests import Nest

_FEATURE_SHAPES = {"image": "[B, H, W, C]", "category": "[B, N]", "vector": "[B, K]"}
_CONSTANT_ACTION_ROWS = 6  # These rows repeat one action, to detect episodes with no time limit.


class ProbePolicy:
    """A stub policy that checks each observation as a network input, and selects valid actions."""

    def __init__(
        self, domain: Domain, name: str, task_class: type[Task], checker: MethodChecker
    ) -> None:
        """Checks that the attribute `name` of `domain` is a `task_class` with valid specs."""
        self._name, self._checker, self._log = name, checker, checker.log
        log, task = checker.log, getattr(domain, name, None)
        if not isinstance(task, task_class):
            raise log.record_fatal(
                f"domain.{name} must be an instance of {task_class.__name__}, not {task!r}"
            )
        summary = f"The {name} must be hashable (use a frozen dataclass of hashable values)"
        with log.isolate_checks(), log.record_exceptions(summary):
            hash(task)
        self._observation_spec = getattr(task, "observation_spec", None)
        self._action_spec: tf.TensorSpec = getattr(task, "action_spec", None)
        observation_error = _describe_invalid_observation_spec(self._observation_spec)
        action_error = _describe_invalid_action_spec(self._action_spec)
        log.abort_on_any(
            {
                f"{name}.observation_spec is invalid": observation_error,
                f"{name}.action_spec is invalid": action_error,
            }
        )
        self._compute_features = checker.wrap_method(
            f"{name}.features", task.features, dynamic_batch=True
        )
        self._compute_mask = checker.wrap_method(
            f"{name}.action_mask", task.action_mask, dynamic_batch=True
        )
        self._generator = np.random.default_rng(0)

    def select_action(self, observation: Nest) -> tf.Tensor:
        """Checks `observation`, and returns valid actions [B, ...]."""
        name, log, spec, allowed = self._name, self._log, self._observation_spec, None
        if detail := mismatches.describe_spec_mismatch(observation, spec):
            log.record_violation(f"{name}.observe does not match observation_spec", detail)
        else:
            if detail := mismatches.describe_out_of_bounds(observation, spec):
                log.record_violation(f"{name}.observe exceeds observation_spec's bounds", detail)
            with log.isolate_checks():
                self.check_features("features", self._compute_features(observation))
            with log.isolate_checks():
                allowed = self._check_mask(self._compute_mask(observation))
        if self._action_spec.dtype.is_integer:
            return self._sample_discrete_actions(allowed)
        return self._sample_continuous_actions()

    def check_features(self, method: str, features: Features) -> None:
        """Checks the result of the task's `method`."""
        name, log = f"{self._name}.{method}", self._log
        if not isinstance(features, Features) or all(value is None for value in features):
            raise log.record_fatal(f"{name} must return Features with at least one field set")
        for field, shape in _FEATURE_SHAPES.items():
            value = getattr(features, field)
            summary = f"{name} must return a float32 {shape} {field}"
            if isinstance(value, tf.Tensor):
                if value.dtype != tf.float32 or value.shape.rank != shape.count(",") + 1:
                    actual = f"{value.dtype.name} {value.shape.as_list()}"
                    log.record_violation(summary, f"the value is {actual}")
            elif value is not None:
                log.record_violation(summary, f"the value is a {type(value).__name__}")

    def _check_mask(self, mask: ActionMask | None) -> np.ndarray | None:
        """Checks `mask`, and returns its `allowed` as bool [B, N], or None."""
        name, log, spec = f"{self._name}.action_mask", self._log, self._action_spec
        if mask is None:
            return None
        if not spec.dtype.is_integer:
            raise log.record_fatal(f"{name} must return None, because the actions are continuous")
        if not isinstance(mask, ActionMask):
            raise log.record_fatal(f"{name} must return an ActionMask or None")
        expected_spec = tf.TensorSpec([self._count_actions()], tf.bool)
        self._checker.require_spec(f"{name} has an invalid `allowed`", mask.allowed, expected_spec)
        if mask.draws is not None:
            self._checker.require_vector(f"{name}'s `draws`", mask.draws, tf.int32)
            action_size = spec.shape.num_elements()
            if np.min(mask.draws) < 0 or np.max(mask.draws) > action_size:
                log.record_violation(f"{name}'s `draws` must be from 0 to {action_size}")
        if not np.any(mask.allowed, axis=1).all():
            raise log.record_fatal(f"{name} allows no action in some states")
        return mask.allowed.numpy()

    def _count_actions(self) -> int:
        return int(np.max(self._action_spec.maximum)) + 1

    def _sample_discrete_actions(self, allowed: np.ndarray | None) -> tf.Tensor:
        spec, action_count = self._action_spec, self._count_actions()
        scores = self._generator.random((BATCH_SIZE, spec.shape.num_elements(), action_count))
        for row in range(_CONSTANT_ACTION_ROWS):
            scores[row, :, round(row * (action_count - 1) / (_CONSTANT_ACTION_ROWS - 1))] = 1
        if allowed is not None:
            scores = np.where(allowed[:, None], scores, -1)
        return tf.constant(scores.argmax(axis=-1).reshape(BATCH_SIZE, *spec.shape), tf.int32)

    def _sample_continuous_actions(self) -> tf.Tensor:
        spec = self._action_spec
        fractions = self._generator.random((BATCH_SIZE, *spec.shape))
        fractions[:_CONSTANT_ACTION_ROWS] = np.resize([0, 0.5, 1], _CONSTANT_ACTION_ROWS)[:, None]
        return tf.constant((1 - fractions) * spec.minimum + fractions * spec.maximum, tf.float32)


def _describe_invalid_observation_spec(specs: Nest) -> str:
    leaves = tf.nest.flatten(specs)
    if not (leaves and all(isinstance(spec, tf.TensorSpec) for spec in leaves)):
        return f"expected a tf.TensorSpec or a nest of them, not {specs!r}"
    if not all(spec.shape.is_fully_defined() for spec in leaves):
        return f"expected fully defined shapes without the batch axis, not {specs!r}"
    return ""


def _describe_invalid_action_spec(spec: tf.TensorSpec) -> str:
    if not (isinstance(spec, tf.TensorSpec) and hasattr(spec, "minimum")):
        return f"expected a tf_agents.specs.BoundedTensorSpec, not {spec!r}"
    valid_ranks = {tf.int32: (0, 1), tf.float32: (1,)}.get(spec.dtype, ())
    if not (spec.shape.is_fully_defined() and spec.shape.rank in valid_ranks):
        actual = f"{spec.dtype.name} of shape {spec.shape}"
        return f"expected int32 of shape () or (D,), or float32 of shape (K,), not {actual}"
    bounds = f"{spec.minimum} to {spec.maximum}"
    if spec.dtype.is_integer:
        is_valid = np.all(spec.minimum == 0) and np.ptp(spec.maximum) == 0
        return "" if is_valid else f"expected bounds from 0 to a common maximum, not {bounds}"
    width = spec.maximum - spec.minimum
    is_valid = np.all(np.isfinite(width) & (width > 0))
    return "" if is_valid else f"expected finite bounds with minimum < maximum, not {bounds}"
