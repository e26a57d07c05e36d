"""Creating a model is reproducible, and leaves the caller's global random state unchanged."""

import pickle
import random

import numpy as np
import pytest
import tensorflow as tf
import tf_keras as keras
from tensorflow.python.eager import context
from tf_keras.src import backend

import multigrid
import paired
from paired.networks.seeding import seed_initializers
from tests.helpers import trainers
from tests.helpers.slider import Slider


@pytest.fixture(autouse=True)
def _unseed_generators(monkeypatch):
    monkeypatch.setattr(backend._SEED_GENERATOR, "generator", None, raising=False)
    yield
    tf.random.set_seed(None)


def sample_all_generators():
    return [
        random.random(),
        np.random.random(),
        float(keras.initializers.RandomNormal()([])),
        float(tf.random.normal([])),
        float(tf.random.normal([], seed=1)),
    ]


def get_python_side_state():
    keras_generator = backend._SEED_GENERATOR.generator
    return (
        random.getstate(),
        pickle.dumps(np.random.get_state()),
        keras_generator and keras_generator.getstate(),
        context.global_seed(),
    )


@pytest.mark.parametrize("seed", [0, 7, 2**40 + 7])
def test_seed_initializers_matches_set_random_seed(seed):
    keras.utils.set_random_seed(seed % 2**31)
    expected = sample_all_generators()
    for _ in range(2):
        with seed_initializers(seed):
            assert sample_all_generators() == expected


def test_stateful_initializers_do_not_affect_caller_with_same_seed():
    keras.utils.set_random_seed(7)
    expected = sample_all_generators()
    keras.utils.set_random_seed(7)
    with pytest.raises(ArithmeticError), seed_initializers(7):
        sample_all_generators()
        raise ArithmeticError
    assert sample_all_generators() == expected


def check_maze_domain(_):
    paired.check_domain(multigrid.maze(trainers.TINY["env_name"]), compiled=False)


def train_and_evaluate(root):
    paired.train_eval(root, **trainers.FEEDFORWARD, domain=Slider, num_train_steps=1)
    paired.evaluate(root, episodes=2)


@pytest.mark.parametrize(
    "entry_point",
    [
        pytest.param(lambda _: paired.load_actor("pretrained"), id="load_actor"),
        pytest.param(check_maze_domain, marks=pytest.mark.slow),
        pytest.param(train_and_evaluate, marks=pytest.mark.slow),
    ],
)
def test_entry_points_leave_random_state_unchanged(entry_point, tmp_path):
    before = get_python_side_state()
    entry_point(tmp_path / "unseeded")
    assert get_python_side_state() == before

    def sample_sequence(between_samples):
        keras.utils.set_random_seed(3)
        traced = tf.function(lambda: tf.random.normal([]), autograph=False)
        first = [*sample_all_generators(), float(traced())]
        between_samples(tmp_path / "seeded")
        return [*first, *sample_all_generators(), float(traced())]

    assert sample_sequence(entry_point) == sample_sequence(lambda _: None)
