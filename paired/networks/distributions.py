"""Action distributions that sample from explicit keys.

`...` stands for the outer axes, [B] or [B, T]. Log-probabilities, entropies and divergences have
that shape.
"""

import math
from typing import NamedTuple

import tensorflow as tf

from uedcore import rng
from uedcore.rng import Key

_MASKED_LOGIT = -1e9  # Finite, so that p * log(p) is 0 for a masked action.


class Categorical(NamedTuple):
    """A masked softmax. An action is one sample, of shape (), or D independent ones, (D,)."""

    log_probabilities: tf.Tensor  # [..., N]
    allowed_count: tf.Tensor  # float32 [...]
    sample_count: tf.Tensor  # int32 [...]: the number of leading samples that an action uses.
    action_shape: tuple[int, ...]

    @classmethod
    def from_masked_logits(
        cls,
        logits: tf.Tensor,
        allowed: tf.Tensor,
        sample_count: tf.Tensor,
        action_shape: tuple[int, ...],
    ) -> Categorical:
        """Normalizes `logits` [..., N] over the actions where `allowed` [..., N] is true."""
        log_probabilities = tf.nn.log_softmax(tf.where(allowed, logits, _MASKED_LOGIT))
        allowed_count = tf.reduce_sum(tf.cast(allowed, tf.float32), axis=-1)
        return cls(log_probabilities, allowed_count, sample_count, action_shape)

    def sample_action(self, keys: Key) -> tf.Tensor:
        if not self.action_shape:
            return rng.choice(keys, tf.exp(self.log_probabilities))
        keys = rng.split(keys, self.action_shape[0])
        return rng.choice(keys, tf.exp(self.log_probabilities[..., None, :]))

    def compute_mode(self) -> tf.Tensor:
        """Returns the most probable action, or for shape (D,) the D most probable allowed ones."""
        if not self.action_shape:
            return tf.argmax(self.log_probabilities, axis=-1, output_type=tf.int32)
        top_k = tf.math.top_k(self.log_probabilities, self.action_shape[0])
        return tf.where(top_k.values > _MASKED_LOGIT / 2, top_k.indices, top_k.indices[..., :1])

    def compute_log_prob(self, action: tf.Tensor) -> tf.Tensor:
        """Sums the log-probabilities of the first `sample_count` samples in `action`."""
        samples = action if self.action_shape else action[..., None]
        indices = tf.where(tf.range(samples.shape[-1]) < self.sample_count[..., None], samples, -1)
        # Multiplies by counts, because the gradient of a gather is a slow scatter.
        counts = tf.reduce_sum(tf.one_hot(indices, self.log_probabilities.shape[-1]), axis=-2)
        return tf.reduce_sum(counts * self.log_probabilities, axis=-1)

    def compute_entropy(self) -> tf.Tensor:
        """Computes the entropy of one sample."""
        return -tf.reduce_sum(tf.exp(self.log_probabilities) * self.log_probabilities, axis=-1)

    def compute_max_entropy(self) -> tf.Tensor:
        return tf.math.log(self.allowed_count)

    def compute_prior_kl(self) -> tf.Tensor:
        """Computes KL(self || uniform over the allowed actions), summed over the samples."""
        kl_per_sample = self.compute_max_entropy() - self.compute_entropy()
        return tf.cast(self.sample_count, tf.float32) * kl_per_sample

    def get_parameters(self) -> tf.Tensor:
        """Returns the normalized logits [..., N]."""
        return self.log_probabilities

    def compute_kl_from(self, parameters: tf.Tensor) -> tf.Tensor:
        """Computes KL(other || self) for one sample, where `parameters` define `other`."""
        return tf.reduce_sum(tf.exp(parameters) * (parameters - self.log_probabilities), axis=-1)


class Gaussian(NamedTuple):
    """A diagonal normal over actions [..., K]. The rollout loop clips samples to their bounds."""

    mean: tf.Tensor  # [..., K]
    log_std: tf.Tensor  # [K]
    log_range: tf.Tensor  # [K]: log(maximum - minimum) of the action's bounds.
    midpoint: tf.Tensor  # [K]: the center of those bounds.

    @property
    def sample_count(self) -> tf.Tensor:
        return tf.ones_like(self.mean[..., 0], tf.int32)

    def sample_action(self, keys: Key) -> tf.Tensor:
        return self.mean + tf.exp(self.log_std) * rng.normal(keys, self.mean.shape[-1:])

    def compute_mode(self) -> tf.Tensor:
        return self.mean

    def compute_log_prob(self, action: tf.Tensor) -> tf.Tensor:
        z_score = (action - self.mean) * tf.exp(-self.log_std)
        log_densities = -0.5 * z_score**2 - self.log_std - 0.5 * math.log(2 * math.pi)
        return tf.reduce_sum(log_densities, axis=-1)

    def compute_entropy(self) -> tf.Tensor:
        return self._sum_and_broadcast(self.log_std + 0.5 * math.log(2 * math.pi * math.e))

    def compute_max_entropy(self) -> tf.Tensor:
        """Computes the entropy of the uniform distribution over the action's bounds."""
        return self._sum_and_broadcast(self.log_range)

    def compute_prior_kl(self) -> tf.Tensor:
        """Computes KL(self || the normal with the mean and variance of uniform actions)."""
        prior = self._replace(mean=self.midpoint, log_std=self.log_range - math.log(12) / 2)
        return prior.compute_kl_from(self.get_parameters())

    def get_parameters(self) -> tf.Tensor:
        """Returns [..., 2K]: the means, then the log standard deviations."""
        return tf.concat([self.mean, self.log_std + tf.zeros_like(self.mean)], axis=-1)

    def compute_kl_from(self, parameters: tf.Tensor) -> tf.Tensor:
        """Computes KL(other || self), where `parameters` define `other`."""
        mean, log_std = tf.split(parameters, 2, axis=-1)
        second_moment = (tf.exp(2 * log_std) + (mean - self.mean) ** 2) * tf.exp(-2 * self.log_std)
        return tf.reduce_sum(self.log_std - log_std + (second_moment - 1) / 2, axis=-1)

    def _sum_and_broadcast(self, per_dimension: tf.Tensor) -> tf.Tensor:
        """Sums `per_dimension` [K], and broadcasts the result to the outer axes."""
        return tf.reduce_sum(per_dimension) + tf.zeros_like(self.mean[..., 0])


type Distribution = Categorical | Gaussian
