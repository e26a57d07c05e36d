"""Wraps a `Model` as a TF-Agents policy."""

from typing import Any, NamedTuple

import tensorflow as tf
from tf_agents.policies import TFPolicy
from tf_agents.specs import tensor_spec
from tf_agents.trajectories import PolicyStep, StepType, TimeStep, time_step_spec

from paired.core import key_labels
from paired.networks.model import Model, ModelInputs, Prediction
from uedcore import rng
from uedcore.nests import Nest
from uedcore.rng import Key


class PolicyState(NamedTuple):
    """Fields are [B, ...]. Their names are in the signature of every exported policy.

    The state includes the random key, so an action is a pure function of the policy's inputs.
    """

    network: Nest
    previous_action: tf.Tensor
    key: Key
    memory: Nest = ()


class PolicyInfo(NamedTuple):
    """The values that PPO needs from each step of a rollout. Fields are [B, ...]."""

    log_prob: tf.Tensor
    value: tf.Tensor
    logits: tf.Tensor  # The action distribution's parameters.
    previous_action: tf.Tensor
    memory_planes: Nest = ()  # Stored, so that an update does not recompute them.


class Policy(TFPolicy):
    """Selects actions with a model."""

    def __init__(self, model: Model, *, greedy: bool = False, for_training: bool = False) -> None:
        """Creates a policy that shares the weights of `model`.

        Args:
            model: Computes the action distribution.
            greedy: Whether to select the distribution's mode instead of a sample.
            for_training: Whether to emit `PolicyInfo`. Continuous actions are then not clipped, so
                that each `log_prob` is that of the returned action.
        """
        action_spec = tf.TensorSpec(model.action_spec.shape, model.action_spec.dtype)
        scalar_spec, key_spec = tf.TensorSpec([]), tf.TensorSpec([], tf.int64)
        memory_spec = model.memory.state_spec if model.memory else ()
        info_spec = PolicyInfo(
            scalar_spec, scalar_spec, model.parameters_spec, action_spec, model.memory_planes_spec
        )
        super().__init__(
            time_step_spec(model.observation_spec),
            model.action_spec,
            PolicyState(model.network.state_spec, action_spec, key_spec, memory_spec),
            info_spec if for_training else (),
            clip=not for_training,
            automatic_state_reset=False,  # The model resets its state, and the key must persist.
        )
        self.model = model
        self._greedy, self._for_training = greedy, for_training

    def initial_state(self, keys: Key) -> PolicyState:
        """Creates a zero state, in which `keys` [B] determine all later samples."""
        zeros = tensor_spec.zero_spec_nest(self.policy_state_spec, outer_dims=tf.shape(keys))
        return zeros._replace(key=keys)

    def get_compilation_config(self) -> tuple[Any, ...]:
        return self.model.get_compilation_config(), self._greedy, self._for_training

    def compute_prediction(self, time_step: TimeStep, state: PolicyState) -> Prediction:
        """Computes the action distribution and the value, without sampling."""
        inputs, _ = self._compute_inputs(time_step, state)
        return self.model.compute_prediction(inputs, state.network)

    def _compute_inputs(self, time_step: TimeStep, state: PolicyState) -> tuple[ModelInputs, Nest]:
        """Returns the model's inputs, and the next state of its `Memory`."""
        inputs = ModelInputs(time_step.observation, state.previous_action, time_step.step_type)
        if not self.model.memory:
            return inputs, ()
        is_first = inputs.step_type == StepType.FIRST
        planes, memory_state = self.model.memory.recall(
            state.memory, inputs.observation, inputs.previous_action, is_first
        )
        return inputs._replace(memory_planes=planes), memory_state

    def _get_initial_state(self, batch_size: int | tf.Tensor | None) -> PolicyState:
        # Callers request a state for each episode, so each call must return new keys. The raw op
        # is seeded by the OS. `tf.random.uniform` would store a global seed in an export's graph,
        # which would then return the same keys in every process.
        keys = tf.raw_ops.RandomUniformInt(
            shape=[1 if batch_size is None else batch_size],
            minval=tf.constant(0, tf.int64),
            maxval=tf.constant(tf.int64.max, tf.int64),
        )
        return self.initial_state(keys)

    def _action(self, time_step: TimeStep, policy_state: PolicyState, seed: None) -> PolicyStep:
        if seed is not None:
            raise ValueError(f"seed={seed!r} is not supported. Set policy_state.key instead.")
        inputs, memory_state = self._compute_inputs(time_step, policy_state)
        distribution, value, network_state = self.model.compute_prediction(
            inputs, policy_state.network
        )
        key = policy_state.key
        action = distribution.compute_mode() if self._greedy else distribution.sample_action(key)
        next_key = rng.fold(key, key_labels.NEXT_ACTION)
        next_state = PolicyState(network_state, action, next_key, memory_state)
        if not self._for_training:
            return PolicyStep(action, next_state)
        log_prob, logits = distribution.compute_log_prob(action), distribution.get_parameters()
        info = PolicyInfo(log_prob, value, logits, inputs.previous_action, inputs.memory_planes)
        return PolicyStep(action, next_state, info)

    def _distribution(self, time_step: TimeStep, policy_state: PolicyState) -> PolicyStep:
        # An export that contains a TFP distribution does not load without TFP.
        raise NotImplementedError("distribution() is not supported. Call compute_prediction().")
