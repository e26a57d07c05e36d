"""Connects a network to a task: maps raw observations to an action distribution and a value."""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tf_agents.specs import tensor_spec
from tf_agents.trajectories import StepType

from paired.core.compilation import get_config
from paired.networks.actor_critic import ActorCritic
from paired.networks.distributions import Categorical, Distribution, Gaussian
from paired.networks.normalizers import RunningMoments
from paired.networks.seeding import seed_initializers
from paired.settings.agent_settings import AgentSettings
from uedcore import nests
from uedcore.domain import ActionMask, Features, Task, require_capability
from uedcore.nests import Nest

_RETURN_WINDOW_SIZE = 20  # In updates. The return distribution changes as the agent learns.


class ModelInputs(NamedTuple):
    """The inputs of one step [B, ...] or of a sequence [B, T, ...]."""

    observation: Nest
    previous_action: tf.Tensor  # Ignored on an episode's first step.
    step_type: tf.Tensor
    memory_planes: Nest = ()  # The output of the task's `Memory`, or () without `spatial_memory`.


class Prediction(NamedTuple):
    distribution: Distribution
    value: tf.Tensor  # [B] or [B, T]
    state: Nest  # The network's state after the last step.


class Model(tf.Module):
    """Contains all of an agent's weights. Rollouts and updates both call `compute_prediction`."""

    def __init__(self, task: Task, settings: AgentSettings, seed: int) -> None:
        super().__init__()
        self.observation_spec, self.action_spec = task.observation_spec, task.action_spec
        self._compute_task_features, self._compute_task_mask = task.features, task.action_mask
        self._use_previous_action = settings.sees_previous_action
        self.memory = None
        if settings.spatial_memory:
            self.memory = require_capability(task.memory(), task, "memory", "spatial_memory")
        # A closure, because `tf.Module` would wrap a tuple attribute for tracking.
        self.get_compilation_config = lambda: (
            get_config(task),
            settings.get_compilation_settings(),
        )
        self.memory_planes_spec = self.memory.recalled_spec if self.memory else ()
        self._is_discrete = self.action_spec.dtype.is_integer
        if self._is_discrete:
            self._num_outputs = int(np.max(self.action_spec.maximum)) + 1
        else:
            self._num_outputs = self.action_spec.shape[0]
            # The network's inputs and outputs scale the action's bounds to [-1, 1].
            self._action_minimum = self.action_spec.minimum
            action_range = self.action_spec.maximum - self._action_minimum
            self._action_scale = np.broadcast_to(action_range / 2, self.action_spec.shape)
            self._log_std = tf.Variable(tf.fill([self._num_outputs], math.log(0.5)), name="log_std")

        step_type_spec = tf.TensorSpec([], tf.int32)
        inputs_spec = ModelInputs(
            self.observation_spec, self.action_spec, step_type_spec, self.memory_planes_spec
        )
        zero_inputs = tensor_spec.zero_spec_nest(inputs_spec, outer_dims=[1])
        self._input_moments = _create_input_moments(
            task.features(zero_inputs.observation), settings
        )
        self.return_moments = (
            RunningMoments(1, _RETURN_WINDOW_SIZE) if settings.normalize_returns else None
        )
        features = self._compute_features(zero_inputs)
        features_spec = tf.nest.map_structure(lambda leaf: tf.TensorSpec(leaf.shape[1:]), features)
        with seed_initializers(seed):
            create_network = settings.network or ActorCritic
            self.network = create_network(features_spec, self._num_outputs, settings)
            # The first call creates the network's variables.
            prediction = self.compute_prediction(zero_inputs, self.network.get_initial_state(1))
        self.parameters_spec = tf.TensorSpec(prediction.distribution.get_parameters().shape[1:])

    @property
    def weights(self) -> list[tf.Variable]:
        """All variables, in the order that checkpoints and exports store."""
        all_moments = filter(None, [*self._input_moments.values(), self.return_moments])
        statistics = [weight for moments in all_moments for weight in moments.weights]
        return self.network.variables + ([] if self._is_discrete else [self._log_std]) + statistics

    def compute_prediction(self, inputs: ModelInputs, state: Nest) -> Prediction:
        """Runs the network on one step or on a sequence.

        Args:
            inputs: [B, ...] or [B, T, ...].
            state: [B, ...]: the network's state, which is reset at each episode's first step.
        """
        outer_shape = [-1, *inputs.step_type.shape[1:]]
        rows = nests.reshape_leading(inputs, len(outer_shape), [-1])
        features = nests.reshape_leading(self._compute_features(rows), 1, outer_shape)
        (outputs, value), state = self.network(features, inputs.step_type, state)
        if self.return_moments:
            value = self.return_moments.denormalize_values(value)
        if not self._is_discrete:
            return Prediction(self._create_gaussian(outputs), value, state)
        allowed, sample_count = nests.reshape_leading(self._compute_mask(rows), 1, outer_shape)
        action_shape = tuple(self.action_spec.shape)
        distribution = Categorical.from_masked_logits(outputs, allowed, sample_count, action_shape)
        return Prediction(distribution, value, state)

    def update_observation_statistics(self, observations: Nest) -> None:
        """Adds `observations` [B, T, ...] to the moments that `normalize_observations` uses."""
        features = self._compute_task_features(nests.reshape_leading(observations, 2, [-1]))
        for field, moments in self._input_moments.items():
            moments.add_batch(getattr(features, field))

    def _compute_features(self, rows: ModelInputs) -> Features:
        """Computes the network's inputs. An absent field is ()."""
        features = self._compute_task_features(rows.observation)
        for field, moments in self._input_moments.items():
            normalized = moments.normalize_values(getattr(features, field))
            features = features._replace(**{field: normalized})
        if self.memory:
            image = tf.concat([features.image, rows.memory_planes], axis=-1)
            features = features._replace(image=image)
        if self._use_previous_action:
            action = self._encode_action(rows.previous_action)
            action = tf.where(rows.step_type[:, None] == StepType.FIRST, 0.0, action)
            vectors = [action] if features.vector is None else [features.vector, action]
            features = features._replace(vector=tf.concat(vectors, axis=-1))
        return features.fill_absent()

    def _encode_action(self, action: tf.Tensor) -> tf.Tensor:
        """Returns float32 [N, num_outputs]: a mean one-hot vector, or values scaled to [-1, 1]."""
        if self._is_discrete:
            one_hot = tf.one_hot(action, self._num_outputs)
            return tf.reduce_mean(one_hot, axis=1) if one_hot.shape.rank == 3 else one_hot
        return tf.clip_by_value((action - self._action_minimum) / self._action_scale - 1, -1.0, 1.0)

    def _compute_mask(self, rows: ModelInputs) -> ActionMask:
        """Computes the task's action mask, and replaces each None with its default."""
        ones = tf.ones_like(rows.step_type)
        mask = self._compute_task_mask(rows.observation)
        if mask is None:
            mask = ActionMask(tf.tile(ones[:, None] > 0, [1, self._num_outputs]))
        allowed, sample_count = mask
        if sample_count is None:
            sample_count = ones * self.action_spec.shape.num_elements()
        return ActionMask(allowed, sample_count)

    def _create_gaussian(self, outputs: tf.Tensor) -> Gaussian:
        scale = self._action_scale
        mean = self._action_minimum + scale * (outputs + 1)
        log_range = tf.constant(np.log(2 * scale))
        midpoint = tf.constant(self._action_minimum + scale)
        return Gaussian(mean, self._log_std + np.log(scale), log_range, midpoint)


def _create_input_moments(features: Features, settings: AgentSettings) -> dict[str, RunningMoments]:
    """Creates moments for each field of `features` that is normalized, by field name."""
    if not settings.normalize_observations:
        return {}
    fields = {"image": features.image, "vector": features.vector}
    return {
        name: RunningMoments(value.shape[-1]) for name, value in fields.items() if value is not None
    }
