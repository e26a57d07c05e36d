"""Fixed-length rollouts for training, and their summaries for level scores."""

import math
from typing import NamedTuple

import tensorflow as tf
from tf_agents.trajectories import StepType, Trajectory

from paired.agents import rollout_loop
from paired.agents.advantages import compute_gae
from paired.agents.episode_statistics import EpisodeStatistics
from paired.agents.policy import Policy
from paired.agents.rollout_loop import EnvironmentFunctions, Transition
from paired.networks.model import ModelInputs
from paired.settings.agent_settings import AgentSettings
from uedcore import nests
from uedcore.nests import Nest
from uedcore.rng import Key


class Rollout(NamedTuple):
    """T steps on each of B levels. Every step is a transition: resets do not occupy a step."""

    trajectory: Trajectory  # [B, T, ...]
    bootstrap: tf.Tensor  # [B, T]: the next state's value where a return is truncated, else 0.
    chunk_states: Nest  # [B, C, ...]: the network's state before each of C equal chunks.
    teacher_logits: Nest = ()  # [B, T, P]: the teacher's distribution parameters, or ().

    @property
    def inputs(self) -> ModelInputs:
        trajectory, info = self.trajectory, self.trajectory.policy_info
        return ModelInputs(
            trajectory.observation, info.previous_action, trajectory.step_type, info.memory_planes
        )

    def add_rewards(self, rewards: tf.Tensor) -> Rollout:
        """Returns a copy with `rewards` [B, T] added to the trajectory's."""
        trajectory = self.trajectory
        return self._replace(trajectory=trajectory.replace(reward=trajectory.reward + rewards))

    def compute_advantages(self, discount_factor: float, gae_lambda: float) -> tf.Tensor:
        """Computes the GAE [B, T], before normalization."""
        trajectory = self.trajectory
        rewards, values, ends = (
            trajectory.reward,
            trajectory.policy_info.value,
            trajectory.is_last(),
        )
        return compute_gae(rewards, values, ends, self.bootstrap, discount_factor, gae_lambda)


class RolloutSummary(NamedTuple):
    """One solver's rollout on B levels, as a level score reads it. Tensors are [B, T].

    `values` and `advantages` are computed only if a score reads them.
    """

    rewards: tf.Tensor  # The env's, without `shaping`.
    logits: tf.Tensor  # [B, T, P]: log-probabilities, or a Gaussian's means and log stddevs.
    ends: tf.Tensor  # bool: whether the step ended an episode.
    outcome: EpisodeStatistics
    critic_values: tf.Tensor  # Estimates of the return of `rewards + shaping`.
    bootstrap: tf.Tensor
    shaping: Nest = ()  # A bonus or a penalty that only training adds, or ().
    gae_parameters: tuple[float, ...] = ()  # The discount factor and lambda.

    @classmethod
    def from_rollout(cls, rollout: Rollout, statistics: EpisodeStatistics) -> RolloutSummary:
        trajectory, info = rollout.trajectory, rollout.trajectory.policy_info
        ends = trajectory.is_last()
        return cls(trajectory.reward, info.logits, ends, statistics, info.value, rollout.bootstrap)

    @property
    def values(self) -> tf.Tensor:
        """The critic's values minus the discounted future shaping: comparable with `rewards`."""
        if not tf.is_tensor(self.shaping):
            return self.critic_values
        zeros, (discount_factor, _) = tf.zeros_like(self.shaping), self.gae_parameters
        shaping_return = compute_gae(self.shaping, zeros, self.ends, zeros, discount_factor, 1.0)
        return self.critic_values - shaping_return

    @property
    def advantages(self) -> tf.Tensor:
        """PPO's advantages before normalization. They equal the GAE of `rewards` and `values`."""
        rewards = sum(tf.nest.flatten(self.shaping), self.rewards)
        return compute_gae(
            rewards, self.critic_values, self.ends, self.bootstrap, *self.gae_parameters
        )


class CollectedRollout(NamedTuple):
    rollout: Rollout
    statistics: EpisodeStatistics
    states: Nest  # [B, T, ...]: the state after each step; () in an env that resets automatically.


def make_rollout_spec(policy: Policy) -> Rollout:
    return Rollout(policy.trajectory_spec, tf.TensorSpec([]), policy.policy_state_spec.network)


def collect_rollout(
    policy: Policy, env: EnvironmentFunctions, keys: Key, length: int, settings: AgentSettings
) -> CollectedRollout:
    """Runs `policy` in `env` for `length` steps, and records every transition.

    Args:
        policy: A policy with `for_training=True`.
        env: A batch of B environments.
        keys: [B].
        length: T, the number of steps in each row.
        settings: Supplies `chunk_length` and `bootstrap_time_limit`.
    """
    chunk_length = min(settings.chunk_length or length, length)
    initial = rollout_loop.initialize_loop(policy, env, keys)

    def record_transition(arrays: tuple[Rollout, Nest], transition: Transition) -> Nest:
        (rollout_arrays, state_arrays), step, time = arrays, transition.step, transition.before.time
        ended = step.terminated | step.truncated
        is_nonterminal = ~step.terminated if settings.bootstrap_time_limit else ~ended
        bootstrap = tf.zeros(ended.shape)
        if env.auto_resets:
            needs_bootstrap = is_nonterminal & (ended | (time == length - 1))
            bootstrap = _compute_next_value(policy, env, transition, needs_bootstrap)
        trajectory = Trajectory(
            step_type=transition.time_step.step_type,
            observation=transition.time_step.observation,
            action=transition.policy_step.action,
            policy_info=transition.policy_step.info,
            next_step_type=tf.where(ended, StepType.LAST, StepType.MID),
            reward=step.reward,
            discount=tf.cast(is_nonterminal, tf.float32),
        )
        # With ceiling division, the last write to each index is from that chunk's first step.
        chunk_index = (time + chunk_length - 1) // chunk_length
        network_state = transition.before.policy_state.network
        rollout_arrays = Rollout(
            nests.write_tensor_arrays(rollout_arrays.trajectory, time, trajectory),
            nests.write_tensor_arrays(rollout_arrays.bootstrap, time, bootstrap),
            nests.write_tensor_arrays(rollout_arrays.chunk_states, chunk_index, network_state),
        )
        if not env.auto_resets:
            state_arrays = nests.write_tensor_arrays(state_arrays, time, step.state)
        return rollout_arrays, state_arrays

    spec, chunk_count = make_rollout_spec(policy), math.ceil(length / chunk_length)
    arrays = (
        Rollout(
            nests.create_tensor_arrays(spec.trajectory, length),
            nests.create_tensor_arrays(spec.bootstrap, length),
            nests.create_tensor_arrays(spec.chunk_states, chunk_count + 1),
        ),
        () if env.auto_resets else nests.create_tensor_arrays(initial.state, length),
    )
    final, arrays = rollout_loop.run_loop(
        policy, env, keys, initial, arrays, record_transition, lambda state: state.time < length
    )
    rollout, states = nests.swap_batch_and_time(
        tf.nest.map_structure(lambda array: array.stack(), arrays)
    )
    chunk_states = tf.nest.map_structure(lambda leaf: leaf[:, :chunk_count], rollout.chunk_states)
    return CollectedRollout(
        rollout._replace(chunk_states=chunk_states),
        final.episode_accumulator.compute_statistics(),
        states,
    )


def _compute_next_value(
    policy: Policy, env: EnvironmentFunctions, transition: Transition, mask: tf.Tensor
) -> tf.Tensor:
    """Computes the value [B] of the state before any reset where `mask` is true, else 0."""

    def compute_value() -> tf.Tensor:
        time_step = env.make_time_step(transition.step.state, tf.zeros_like(mask))
        prediction = policy.compute_prediction(time_step, transition.after.policy_state)
        return tf.where(mask, prediction.value, 0.0)

    return tf.cond(tf.reduce_any(mask), compute_value, lambda: tf.zeros(mask.shape))
