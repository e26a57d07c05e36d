"""One member of a population: its agent, replay buffer, reward rule, metrics and saved state."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from paired.agents import rewards, rollout
from paired.agents.ppo import PPOAgent, UpdateStats
from paired.agents.replay_buffer import RolloutBuffer
from paired.agents.rewards import RewardRule
from paired.agents.rollout import CollectedRollout, Rollout, RolloutSummary
from paired.agents.rollout_loop import EnvironmentFunctions
from paired.core import key_labels
from paired.core.compilation import CompilationCache
from paired.core.iteration import IterationContext
from paired.core.sharding import map_shards
from paired.networks.model import Model, ModelInputs
from paired.settings.agent_settings import AgentSettings, Role
from uedcore import nests, rng
from uedcore.domain import Builder, Game, Task
from uedcore.nests import Nest
from uedcore.rng import Key

_ROLLOUT_COPIES = 2  # One time-major and one batch-major.
_STATE_COPIES_PER_STEP = 5  # For the backward pass: a recurrent cell's gates and their gradients.


class GeneratedLevels(NamedTuple):
    """The result of an adversary's rollout on B levels."""

    levels: Nest
    states: Nest  # [B, num_moves, ...]: the builder's state after each move.
    final_state: Nest  # [B, ...]: the last of `states`.
    metrics: dict[str, tf.Tensor]  # float32 [B] each.
    rollout: Rollout  # The moves, which the adversary trains on.


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainOptions:
    """The run-level values that a train package's compiled functions depend on."""

    batch_size: int
    concurrent_agent_count: int = 1  # Agents that share the device's threads.
    debug_summaries: bool = False
    summarize_grads_and_vars: bool = False


class AgentTrainPackage:
    """An agent, with the compiled functions that collect its rollouts and update it.

    A solver calls `collect_rollout` and an adversary `generate_levels`. The driver adds the
    rollout to `replay_buffer`, and then calls `update_agent`.
    """

    def __init__(
        self,
        role: Role,
        member: int,
        task: Task,
        settings: AgentSettings,
        reward_rule: RewardRule,
        cache: CompilationCache,
        options: TrainOptions,
        seed: int,
    ) -> None:
        """Initializes the weights from `seed`, `role` and the population index `member`."""
        if isinstance(task, Game) and settings.bootstrap_time_limit is None:
            should_bootstrap = not task.time_limit_is_final
            settings = dataclasses.replace(settings, bootstrap_time_limit=should_bootstrap)
        self.role, self.member, self.settings = role, member, settings
        self.task: Any = task  # A `Game` for a solver, and a `Builder` for an adversary.
        self._reward_rule, self._options = reward_rule, options
        is_adversary = isinstance(task, Builder)
        self.rollout_length = (
            task.num_moves if isinstance(task, Builder) else settings.rollout_length
        )

        def count_shards(row_count: int) -> int:
            if is_adversary:
                return 1
            return cache.device.count_shards(row_count, options.concurrent_agent_count)

        self._shard_count = count_shards(options.batch_size)
        self.agent = PPOAgent(
            Model(task, settings, rng.derive_seed(seed, role, member)),
            settings,
            debug_summaries=options.debug_summaries,
            summarize_grads_and_vars=options.summarize_grads_and_vars,
            count_shards=count_shards,
        )
        self.replay_buffer = RolloutBuffer(rollout.make_rollout_spec(self.agent.collect_policy))

        optimizer = self.agent.optimizer
        compile_method: Callable[..., Callable] = functools.partial(
            cache.compile_function,
            variables=[*self.weights, *optimizer.variables, optimizer.learning_rate],
        )
        self._compiled_rollout = compile_method(self._run_solver, jit_compile=False)
        self._compiled_generation = compile_method(self._run_adversary)
        self._compiled_update = compile_method(self._apply_update, jit_compile=False)
        self.compute_teacher_logits = compile_method(self._compute_logits)
        self.add_penalty = compile_method(self._add_penalty)

    def __str__(self) -> str:
        return self.role.label + (f" {self.member}" if self.settings.population_size > 1 else "")

    @functools.cached_property
    def weights(self) -> list[tf.Variable]:
        return self.agent.model.weights

    @property
    def tag_prefix(self) -> str:
        """The prefix of this member's TensorBoard tags."""
        return f"{self.role}_{self.member}" if self.settings.population_size > 1 else self.role

    def collect_rollout(
        self, levels: Nest, context: IterationContext, length: int | None = None
    ) -> tuple[Rollout, RolloutSummary]:
        """Runs the policy for `length` steps, by default `rollout_length`, on each of B levels."""
        key = context.make_key(self.role, self.member, key_labels.ROLLOUT)
        with self.task.in_use():
            experience, summary = self._compiled_rollout(levels, key, length or self.rollout_length)
        gae_parameters = self.settings.discount_factor, self.settings.gae_lambda
        return experience, summary._replace(gae_parameters=gae_parameters)

    def generate_levels(self, context: IterationContext) -> GeneratedLevels:
        """Runs the adversary's policy on the builder, for a batch of levels."""
        key = context.make_key(self.role, self.member, key_labels.GENERATION)
        return self._compiled_generation(key)

    def should_distill(self, teacher: AgentTrainPackage, context: IterationContext) -> bool:
        """Returns whether this iteration's update has a cloning loss toward `teacher`."""
        settings = self.settings
        is_due = settings.cloning_weight > 0 and context.iteration % settings.cloning_interval == 0
        return is_due and {self.role, teacher.role} == {Role.PROTAGONIST, Role.ANTAGONIST}

    def update_agent(self, level_rewards: tf.Tensor, context: IterationContext) -> UpdateStats:
        """Runs one PPO update on the rollout in `replay_buffer`, and empties the buffer.

        Args:
            level_rewards: float32 [B], which the reward rule adds to the rollout's rewards.
            context: Supplies the shuffling key and the learning-rate schedule's progress.
        """
        key = context.make_key(self.role, self.member, key_labels.UPDATE)
        experience = self.replay_buffer.pop_rollout()
        return self._compiled_update(experience, level_rewards, key, tf.constant(context.progress))

    def compute_metrics(self, stats: UpdateStats) -> dict[str, float]:
        """Returns the scalars of one update, by TensorBoard tag."""
        means = stats.steps
        losses = {
            "policy_gradient_loss": float(means.policy_gradient_loss),
            "value_estimation_loss": float(means.value_estimation_loss),
            "entropy_regularization_loss": float(means.entropy_regularization_loss),
        }
        if cloning_loss := float(means.cloning_loss):
            losses["cloning_loss"] = cloning_loss
        if self.settings.prior_kl_weight:
            losses["prior_kl_loss"] = float(means.prior_kl_loss)
        scalars = {
            **{f"Losses/{name}": loss for name, loss in losses.items()},
            "Losses/total_abs_loss": sum(map(abs, losses.values())),
            "LearningRate/learning_rate": stats.learning_rate,
            "Update/kl": means.kl,
            "Update/clip_fraction": means.clip_fraction,
            "Update/explained_variance": stats.explained_variance,
            "Update/gradient_norm": means.gradient_norm,
            "Update/entropy": means.entropy,
            "Update/entropy_share": self.compute_entropy_fraction(stats),
        }
        return {f"{self.tag_prefix}/{tag}": float(value) for tag, value in scalars.items()}

    def compute_entropy_fraction(self, stats: UpdateStats) -> float:
        """Returns the policy's entropy over its maximum.

        A density's entropy depends on its units. For continuous actions, the result is the width
        of a uniform distribution of equal entropy, over the width of the action's bounds.
        """
        means, spec = stats.steps, self.agent.action_spec
        if spec.dtype.is_floating:
            return float(tf.exp((means.entropy - means.max_entropy) / spec.shape[0]))
        return float(tf.math.divide_no_nan(means.entropy, means.max_entropy))

    def get_checkpoint_state(self) -> dict[str, list[tf.Variable]]:
        """Returns plain lists, so that the stored format does not depend on any class."""
        return {"weights": list(self.weights), "optimizer": list(self.agent.optimizer.variables)}

    def get_compilation_config(self) -> tuple[Any, ...]:
        return self.agent.model.get_compilation_config(), self._reward_rule, self._options

    def estimate_memory(self) -> int:
        """Returns a lower bound on the bytes that one rollout and its update need."""
        agent = self.agent
        transition = _ROLLOUT_COPIES * nests.count_bytes(agent.collect_data_spec)
        state = _STATE_COPIES_PER_STEP * nests.count_bytes(agent.model.network.state_spec)
        per_level = self.rollout_length * (transition + state // self.settings.num_minibatches)
        per_level += nests.count_bytes(agent.policy.policy_state_spec)
        return self._options.batch_size * per_level

    def _run_policy(self, env: EnvironmentFunctions, keys: Key, length: int) -> CollectedRollout:
        return rollout.collect_rollout(self.agent.collect_policy, env, keys, length, self.settings)

    def _run_solver(self, levels: Nest, key: Key, length: int) -> tuple[Rollout, RolloutSummary]:
        def run_shard(levels: Nest, keys: Key) -> CollectedRollout:
            env = EnvironmentFunctions.from_game(self.task, levels, self.settings.episode_length)
            return self._run_policy(env, keys, length)

        keys = rng.split(key, self._options.batch_size)
        if self.task.hosted:
            experience, statistics, _ = run_shard(levels, keys)
        else:
            shards = map_shards(run_shard, self._shard_count, levels, keys)
            experience, statistics, _ = nests.concat(shards)
        summary = RolloutSummary.from_rollout(experience, statistics)
        if (memory := self.agent.model.memory) and self.settings.novelty_bonus:
            trajectory = experience.trajectory
            is_new = memory.is_new(experience.inputs.memory_planes)
            bonus = self.settings.novelty_bonus * rewards.compute_novelty_bonus(trajectory, is_new)
            experience, summary = experience.add_rewards(bonus), summary._replace(shaping=bonus)
        return experience, summary

    def _run_adversary(self, key: Key) -> GeneratedLevels:
        keys = rng.split(key, self._options.batch_size)
        env = EnvironmentFunctions.from_builder(self.task)
        experience, _, states = self._run_policy(env, keys, self.rollout_length)
        final_state = tf.nest.map_structure(lambda history: history[:, -1], states)
        levels, metrics = self.task.levels(final_state), self.task.metrics(final_state)
        return GeneratedLevels(levels, states, final_state, metrics, experience)

    def _apply_update(
        self, experience: Rollout, level_rewards: tf.Tensor, key: Key, progress: tf.Tensor
    ) -> UpdateStats:
        step_rewards = self._reward_rule(level_rewards, experience.trajectory.is_last())
        return self.agent.train(
            experience.add_rewards(step_rewards), key=key, progress=progress
        ).extra

    def _compute_logits(self, inputs: ModelInputs) -> tf.Tensor:
        """Returns this policy's distribution parameters [B, T, P] on another agent's inputs."""
        model = self.agent.model
        state = model.network.get_initial_state(self._options.batch_size)
        return model.compute_prediction(inputs, state).distribution.get_parameters()

    def _add_penalty(self, shaping: Nest, level_rewards: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        """Adds the reward rule's result for `level_rewards` [B] to `shaping`, [B, T] or ()."""
        return sum(tf.nest.flatten(shaping), self._reward_rule(level_rewards, ends))
