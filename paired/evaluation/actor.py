"""A stateful, unbatched interface to a policy, for Gymnasium envs."""

from typing import Any

import numpy as np
import tensorflow as tf
from tf_agents.trajectories import StepType, TimeStep
from tf_agents.utils import nest_utils

from paired.agents.policy import Policy
from paired.core import key_labels
from uedcore import rng
from uedcore.errors import UserError
from uedcore.nests import Nest


class Actor:
    """Acts in one env, and stores the recurrent state and the previous action between steps."""

    def __init__(self, policy: Policy, seed: int | None) -> None:
        self._specs = policy.time_step_spec.observation
        if seed is None:
            seed = int(np.random.default_rng().integers(2**62))
        initial_state = policy.initial_state(rng.key(seed, key_labels.ACTOR)[None])

        def compute_action(
            step_type: tf.Tensor, flat_observation: list[tf.Tensor], flat_state: list[tf.Tensor]
        ) -> Nest:
            batched_leaves = [leaf[None] for leaf in flat_observation]
            observation = tf.nest.pack_sequence_as(self._specs, batched_leaves)
            time_step = TimeStep(step_type[None], tf.zeros(1), tf.ones(1), observation)
            step = policy.action(time_step, tf.nest.pack_sequence_as(initial_state, flat_state))
            return step.action[0], tf.nest.flatten(step.state)

        self._state = tf.nest.flatten(initial_state)
        leaf_specs = [tf.TensorSpec(s.shape, s.dtype) for s in tf.nest.flatten(self._specs)]
        function = tf.function(compute_action, jit_compile=True, autograph=False)
        self._compute_action = function.get_concrete_function(
            tf.TensorSpec([], tf.int32), leaf_specs, self._state
        )
        self._policy = policy  # A concrete function has only weak references to its variables.
        self._first_step_type = tf.constant(StepType.FIRST)
        self._mid_step_type = tf.constant(StepType.MID)
        self.reset()

    def reset(self) -> None:
        """Starts a new episode. Call it after each `env.reset()`."""
        self._step_type = self._first_step_type

    def select_action(self, observation: Any) -> int | np.ndarray:
        """Returns the action for one observation from `env.reset` or `env.step`.

        Raises:
            UserError: `observation` does not match the policy's observation spec.
        """
        flat_observation = self._flatten_observation(observation)
        action, self._state = self._compute_action(self._step_type, flat_observation, self._state)
        self._step_type = self._mid_step_type
        return int(action) if action.shape.rank == 0 else action.numpy()

    def _flatten_observation(self, observation: Any) -> list[tf.Tensor]:
        try:
            if isinstance(self._specs, dict):
                observation = {name: observation[name] for name in self._specs}
            leaves = nest_utils.flatten_up_to(self._specs, observation)
            arrays = [
                np.asarray(leaf, spec.dtype.as_numpy_dtype).reshape(spec.shape)
                for leaf, spec in zip(leaves, tf.nest.flatten(self._specs), strict=True)
            ]
        except KeyError, TypeError, ValueError, IndexError:
            shapes = tf.nest.map_structure(lambda spec: str(spec.shape), self._specs)
            raise UserError(
                f"observation must have the shapes that the policy was trained on: {shapes}."
            ) from None
        return list(map(tf.constant, arrays))
