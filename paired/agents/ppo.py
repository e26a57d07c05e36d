"""Recurrent PPO as a TF-Agents agent."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf
from tf_agents.agents.tf_agent import LossInfo, TFAgent

from paired.agents import losses
from paired.agents.advantages import normalize_advantages
from paired.agents.optimizers import compute_learning_rate, create_optimizer
from paired.agents.policy import Policy
from paired.agents.rollout import Rollout, make_rollout_spec
from paired.core.compilation import compile_with_xla
from paired.core.sharding import map_shards
from paired.networks.model import Model, ModelInputs
from paired.settings.agent_settings import AgentSettings
from uedcore import nests, rng
from uedcore.nests import Nest
from uedcore.rng import Key

type Gradients = list[tf.Tensor]  # One for each trainable weight.


class Chunks(NamedTuple):
    """N training sequences of L steps. Fields are [N, L, ...]."""

    inputs: ModelInputs
    action: tf.Tensor
    old_log_prob: tf.Tensor
    old_value: tf.Tensor
    advantage: tf.Tensor  # Normalized over the entire rollout.
    value_target: tf.Tensor
    teacher_logits: Nest
    initial_state: Nest  # [N, ...]: the network's state before the first step.


class StepStats(NamedTuple):
    """The scalars of one gradient step, or their means over an update."""

    policy_gradient_loss: tf.Tensor
    value_estimation_loss: tf.Tensor
    entropy_regularization_loss: tf.Tensor
    cloning_loss: tf.Tensor
    prior_kl_loss: tf.Tensor
    entropy: tf.Tensor
    max_entropy: tf.Tensor
    kl: tf.Tensor
    clip_fraction: tf.Tensor
    gradient_norm: tf.Tensor  # Before clipping. It is 0 until the shards' gradients are averaged.


class UpdateStats(NamedTuple):
    """The statistics of one call of `PPOAgent.train`."""

    loss: tf.Tensor
    steps: StepStats  # Means over the gradient steps.
    explained_variance: tf.Tensor
    learning_rate: tf.Tensor
    weight_norm: tf.Tensor  # After the update. XLA ignores assertions, so callers check this.
    histograms: dict[str, tf.Tensor]  # With `debug_summaries` or `summarize_grads_and_vars`.


class PPOAgent(TFAgent):
    """Trains on every step of a `Rollout`, in shuffled minibatches of chunks.

    Call `train(rollout, key=..., progress=...)`. `key` determines the shuffling, and `progress`,
    from 0 to 1, the learning rate. Inside a `tf.function`, each gradient step is compiled with XLA.
    """

    def __init__(
        self,
        model: Model,
        settings: AgentSettings,
        debug_summaries: bool = False,
        summarize_grads_and_vars: bool = False,
        count_shards: Callable[[int], int] = lambda row_count: 1,
    ) -> None:
        """Creates the policies and the optimizer.

        Args:
            model: The model to train.
            settings: The hyperparameters.
            debug_summaries: Whether to return histograms of the training data.
            summarize_grads_and_vars: Whether to return histograms of the gradients and weights.
            count_shards: Maps a minibatch's size to its number of concurrent shards.
        """
        optimizer = create_optimizer(settings)
        policy, collect_policy = Policy(model), Policy(model, for_training=True)
        super().__init__(
            policy.time_step_spec,
            policy.action_spec,
            policy,
            collect_policy,
            train_sequence_length=None,
            training_data_spec=make_rollout_spec(collect_policy),
            debug_summaries=debug_summaries,
            summarize_grads_and_vars=summarize_grads_and_vars,
            train_step_counter=optimizer.iterations,
        )
        self.model, self.optimizer, self.settings = model, optimizer, settings
        self._count_shards = count_shards
        self._trainable_weights = [weight for weight in model.weights if weight.trainable]
        optimizer.build(self._trainable_weights)

    def create_chunks(self, rollout: Rollout) -> Chunks:
        """Computes advantages and value targets [B, T], then splits each row into chunks."""
        settings, info = self.settings, rollout.trajectory.policy_info
        advantage = rollout.compute_advantages(settings.discount_factor, settings.gae_lambda)
        target_advantage = advantage
        if not settings.lambda_returns:
            target_advantage = rollout.compute_advantages(settings.discount_factor, 1.0)
        sequences = Chunks(
            inputs=rollout.inputs,
            action=rollout.trajectory.action,
            old_log_prob=info.log_prob,
            old_value=info.value,
            advantage=normalize_advantages(advantage),
            value_target=info.value + target_advantage,
            teacher_logits=rollout.teacher_logits,
            initial_state=(),
        )
        chunk_length = settings.chunk_length or advantage.shape[1]
        initial_state = nests.reshape_leading(rollout.chunk_states, 2, [-1])
        chunks = nests.reshape_leading(sequences, 2, [-1, chunk_length])
        return chunks._replace(initial_state=initial_state)

    def compute_gradients(self, minibatch: Chunks) -> tuple[Gradients, StepStats]:
        """Computes the gradients of the PPO loss on `minibatch`, without applying them."""
        settings = self.settings
        with tf.GradientTape() as tape:
            distribution, value, _ = self.model.compute_prediction(
                minibatch.inputs, minibatch.initial_state
            )
            log_ratio = distribution.compute_log_prob(minibatch.action) - minibatch.old_log_prob
            entropy = entropy_bonus = distribution.compute_entropy()
            if settings.entropy_gap is not None:
                gap = distribution.compute_max_entropy() - entropy
                entropy_bonus = losses.compute_entropy_barrier(gap, settings.entropy_gap)
            values = value, minibatch.old_value, minibatch.value_target
            if moments := self.model.return_moments:
                values = tuple(unscaled / moments.stddev for unscaled in values)
            value_loss = losses.compute_value_loss(*values, settings.value_clip)
            teacher_kl = 0.0
            if tf.is_tensor(minibatch.teacher_logits):
                teacher_kl = distribution.compute_kl_from(minibatch.teacher_logits)
            prior_kl = distribution.compute_prior_kl() if settings.prior_kl_weight else 0.0
            loss_terms = (
                losses.compute_policy_loss(log_ratio, minibatch.advantage, settings.ratio_clip),
                settings.value_loss_weight * value_loss,
                losses.compute_entropy_loss(
                    entropy_bonus,
                    distribution.sample_count,
                    settings.entropy_regularization,
                    settings.entropy_per_draw,
                ),
                settings.cloning_weight * tf.reduce_mean(teacher_kl),
                settings.prior_kl_weight * tf.reduce_mean(prior_kl),
            )
            loss = tf.add_n(loss_terms)
        gradients = tape.gradient(loss, self._trainable_weights, unconnected_gradients="zero")
        gradients = [tf.convert_to_tensor(gradient) for gradient in gradients]
        return gradients, StepStats(
            *loss_terms,
            entropy=tf.reduce_mean(entropy),
            max_entropy=tf.reduce_mean(distribution.compute_max_entropy()),
            kl=losses.estimate_kl(log_ratio),
            clip_fraction=losses.compute_clip_fraction(log_ratio, settings.ratio_clip),
            gradient_norm=tf.zeros([]),
        )

    def apply_gradients(self, gradients: Gradients) -> tf.Tensor:
        """Clips and applies `gradients`, and returns their global norm before clipping."""
        norm = tf.linalg.global_norm(gradients)
        if self.settings.max_gradient_norm is not None:
            gradients, _ = tf.clip_by_global_norm(gradients, self.settings.max_gradient_norm, norm)
        self.optimizer.apply_gradients(zip(gradients, self._trainable_weights, strict=True))
        return norm

    def _train(self, experience: Rollout, weights: None, key: Key, progress: tf.Tensor) -> LossInfo:
        if weights is not None:
            raise ValueError(f"PPOAgent.train requires weights=None, not {weights!r}.")
        chunks, minibatch_indices = compile_with_xla(self._prepare_update)(
            experience, key, progress
        )
        step_count, minibatch_size = minibatch_indices.shape
        shard_count = self._count_shards(minibatch_size)

        def compute_shard_gradients(indices: tf.Tensor) -> tuple[Gradients, StepStats]:
            is_full_batch = self.settings.num_minibatches == shard_count == 1
            return self.compute_gradients(chunks if is_full_batch else nests.take(chunks, indices))

        def run_gradient_step(step: tf.Tensor, stat_sums: StepStats, _: Gradients) -> Nest:
            results = map_shards(compute_shard_gradients, shard_count, minibatch_indices[step])
            return step + 1, *compile_with_xla(self._apply_shard_gradients)(results, stat_sums)

        # The loop itself is not compiled with XLA: on a CPU, a convolution's gradient is about 30
        # times slower inside an XLA loop.
        zero_stats = StepStats(*[tf.zeros([])] * len(StepStats._fields))
        logged_weights = self._trainable_weights if self.summarize_grads_and_vars else []
        _, stat_sums, last_gradients = tf.while_loop(
            lambda step, *_: step < step_count,
            run_gradient_step,
            (0, zero_stats, [tf.zeros(weight.shape) for weight in logged_weights]),
            parallel_iterations=1,
        )
        if self.settings.normalize_observations:  # After the steps, so that the ratios start at 1.
            compile_with_xla(self.model.update_observation_statistics)(chunks.inputs.observation)
        means = tf.nest.map_structure(lambda total: total / step_count, stat_sums)
        stats = UpdateStats(
            means.policy_gradient_loss
            + means.value_estimation_loss
            + means.entropy_regularization_loss
            + means.cloning_loss
            + means.prior_kl_loss,
            means,
            losses.compute_explained_variance(chunks.old_value, chunks.value_target),
            tf.identity(self.optimizer.learning_rate),
            tf.linalg.global_norm(self._trainable_weights),
            self._collect_histograms(chunks, last_gradients),
        )
        return LossInfo(stats.loss, stats)

    def _prepare_update(
        self, rollout: Rollout, key: Key, progress: tf.Tensor
    ) -> tuple[Chunks, tf.Tensor]:
        """Sets the learning rate, updates the return moments, and samples the minibatches.

        Returns:
            The chunks, and their indices [num_epochs * num_minibatches, minibatch size]. Each epoch
            contains each chunk once.
        """
        settings = self.settings
        self.optimizer.learning_rate = compute_learning_rate(
            settings.learning_rate, settings.lr_schedule, progress
        )
        chunks = self.create_chunks(rollout)
        if self.model.return_moments:
            self.model.return_moments.add_batch(chunks.value_target)
        order = tf.argsort(rng.uniform(key, [settings.num_epochs, chunks.advantage.shape[0]]))
        return chunks, tf.reshape(order, [settings.num_epochs * settings.num_minibatches, -1])

    def _apply_shard_gradients(
        self, shard_results: list[tuple[Gradients, StepStats]], stat_sums: StepStats
    ) -> tuple[StepStats, Gradients]:
        """Applies the shards' mean gradients. Returns the new sums, and the gradients to log."""
        gradients, stats = tf.nest.map_structure(
            lambda *values: sum(values) / len(values), *shard_results
        )
        stats = stats._replace(gradient_norm=self.apply_gradients(gradients))
        stat_sums = tf.nest.map_structure(tf.add, stat_sums, stats)
        return stat_sums, gradients if self.summarize_grads_and_vars else []

    def _collect_histograms(self, chunks: Chunks, gradients: Gradients) -> dict[str, tf.Tensor]:
        """Returns the tensors to log as histograms, by tag."""
        histograms = {}
        if self.debug_summaries:
            histograms["advantages"] = chunks.advantage
            histograms["returns"] = chunks.value_target
            histograms["value_preds"] = chunks.old_value
            histograms["action_log_prob"] = chunks.old_log_prob
        for index, gradient in enumerate(gradients):
            histograms[f"gradients/{index}"] = gradient
            histograms[f"variables/{index}"] = tf.identity(self._trainable_weights[index])
        return histograms
