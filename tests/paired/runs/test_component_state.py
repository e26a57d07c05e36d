"""The variables of a user's score or editor are stored in the checkpoint."""

import pytest
import tensorflow as tf
import tf_keras as keras

import paired
from tests.helpers import kills, trainers

SETTINGS = trainers.FEEDFORWARD | {
    "domain_randomization": True,
    "buffer_size": 8,
    "buffer_min_fill": 0.0,
    "replay_probability": 1.0,
    "num_edits": 1,
    "lr_schedule": "constant",
}


class CountingScore:
    """Creates its layer's weights in its first call."""

    def __init__(self, width=1):
        self.call_count = tf.Variable(0.0, trainable=False)
        self.layer = keras.layers.Dense(width, kernel_initializer="ones")

    def __call__(self, inputs):
        scores = self.layer(inputs.players[0].values)[:, 0] + self.call_count.assign_add(1.0)
        self.layer.bias.assign_add(tf.ones_like(self.layer.bias))
        return scores


def make_editor():
    edit_count = tf.Variable(0)

    def edit_levels(levels, keys):
        edit_count.assign_add(1)
        return levels

    return edit_levels, edit_count


def train_and_read_variables(root, num_train_steps, width=1, **overrides):
    score, (editor, edit_count) = CountingScore(width), make_editor()
    settings = SETTINGS | {"buffer_score": score, "level_editor": editor} | overrides
    paired.train_eval(root, **settings, num_train_steps=num_train_steps)
    return float(score.call_count), float(score.layer.bias[0]), int(edit_count)


@pytest.mark.slow
def test_resumed_run_continues_from_the_stored_variables(tmp_path):
    # Iteration 1 scores new levels. Each later one scores a replay, edits it and scores that.
    assert train_and_read_variables(tmp_path / "uninterrupted", 4) == (7, 7, 3)
    assert train_and_read_variables(tmp_path / "resumed", 2) == (3, 3, 1)
    assert train_and_read_variables(tmp_path / "resumed", 4) == (7, 7, 3)
    expected, actual = (
        kills.read_run_state(tmp_path / name) for name in ("uninterrupted", "resumed")
    )
    assert actual["checkpoint"] == expected["checkpoint"]


@pytest.mark.slow
def test_debug_mode_stores_variables_and_rejects_other_shapes(tmp_path):
    assert train_and_read_variables(tmp_path, 1, debug=True) == (1, 1, 0)
    assert train_and_read_variables(tmp_path, 2, debug=True) == (3, 3, 1)
    with pytest.raises(paired.UserError, match=r"buffer_score.*float32\[8, 1\].*float32\[8, 2\]"):
        train_and_read_variables(tmp_path, 3, width=2, debug=True)
    assert paired.export_buffer(tmp_path, tmp_path / "levels out") > 0


@pytest.mark.slow
def test_logging_a_buffer_score_leaves_its_state_unchanged(tmp_path):
    score = CountingScore()
    settings = SETTINGS | {"buffer_score": score, "logged_scores": (score,), "log_interval": 1}
    paired.train_eval(tmp_path, **settings, num_train_steps=3)
    assert float(score.call_count) == 5


def test_untraceable_score_reports_that_its_variables_are_not_stored(capsys):
    def compute_on_host(inputs):
        return tf.constant(inputs.players[0].outcome.mean_return.numpy())

    trainer = trainers.create_trainer(SETTINGS, buffer_score=compute_on_host, debug=True)
    trainers.run_iterations(trainer, 2)
    assert capsys.readouterr().err.count("checkpoints omit any tf.Variable") == 1
