import math

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
import tf_keras as keras
from tf_agents.agents.ppo.ppo_clip_agent import PPOClipAgent
from tf_agents.networks.sequential import Sequential
from tf_agents.networks.value_network import ValueNetwork
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import time_step as ts

from paired.agents import losses
from paired.networks.distributions import Categorical


@pytest.mark.parametrize("value_clip", [None, 0.1])
def test_loss_terms_match_tf_agents(value_clip):
    observation_spec, action_spec = tf.TensorSpec([3]), BoundedTensorSpec((), tf.int32, 0, 4)
    # TF-Agents' categorical projection calls int() on an array, which NumPy rejects.
    actor = Sequential([keras.layers.Dense(5), keras.layers.Lambda(tfp.distributions.Categorical)])
    critic = ValueNetwork(observation_spec)
    reference_agent = PPOClipAgent(
        ts.time_step_spec(observation_spec),
        action_spec,
        keras.optimizers.legacy.Adam(),
        actor,
        critic,
        importance_ratio_clipping=0.2,
        entropy_regularization=0.01,
        value_pred_loss_coef=0.5,
        value_clipping=value_clip,
        normalize_observations=False,
    )
    random, shape = np.random.default_rng(0), (6, 9)

    def sample_normal(*inner_shape):
        return tf.constant(random.normal(size=shape + inner_shape), tf.float32)

    time_steps = ts.TimeStep(
        tf.ones(shape, tf.int32), sample_normal(), tf.ones(shape), sample_normal(3)
    )
    logits, advantage, target, old_value = (
        sample_normal(5),
        sample_normal(),
        sample_normal(),
        0.3 * sample_normal(),
    )
    action, ones = tf.constant(random.integers(5, size=shape), tf.int32), tf.ones(shape)
    reference = tfp.distributions.Categorical(logits)
    distribution = Categorical.from_masked_logits(
        logits, tf.ones_like(logits, tf.bool), tf.ones_like(action), action_shape=()
    )
    value, _ = critic(time_steps.observation)
    old_log_prob = reference.log_prob(action) + 0.3 * sample_normal()
    log_ratio = distribution.compute_log_prob(action) - old_log_prob
    assert 0.2 < losses.compute_clip_fraction(log_ratio, 0.2) < 0.8  # Both branches are compared.

    np.testing.assert_allclose(
        [
            losses.compute_policy_loss(log_ratio, advantage, 0.2),
            0.5 * losses.compute_value_loss(value, old_value, target, value_clip),
            losses.compute_entropy_loss(
                distribution.compute_entropy(), distribution.sample_count, 0.01, 123.0
            ),
        ],
        [
            reference_agent.policy_gradient_loss(
                time_steps, action, old_log_prob, advantage, reference, ones
            ),
            reference_agent.value_estimation_loss(time_steps, target, ones, old_value),
            reference_agent.entropy_regularization_loss(time_steps, reference.entropy(), ones),
        ],
        rtol=1e-5,
    )


def test_diagnostics_match_worked_examples():
    log_ratio = tf.math.log([2.0, 1.0])
    assert float(losses.estimate_kl(log_ratio)) == pytest.approx((1 - math.log(2)) / 2)
    assert losses.compute_clip_fraction(log_ratio, 0.2) == 0.5
    target = tf.constant([0.0, 2.0])
    assert losses.compute_explained_variance(tf.constant([0.5, 1.5]), target) == 0.75
    assert losses.compute_explained_variance(target, tf.ones(2)) == 0
    entropy = losses.compute_entropy_loss(tf.constant([2.0, 3.0]), tf.constant([1, 10]), 0.1, 0.03)
    assert float(entropy) == pytest.approx(-(0.1 * 2 + 0.3 * 3) / 2)


def test_entropy_barrier_slope_is_exponential_and_bounded():
    gaps = tf.constant([0.45, 0.7, 0.95, 1.95, 5.0])
    with tf.GradientTape() as tape:
        tape.watch(gaps)
        bonus = losses.compute_entropy_barrier(gaps, 0.7)
    np.testing.assert_allclose(tape.gradient(bonus, gaps), -np.exp([-1, 0, 1, 5, 5]), rtol=1e-5)
