"""Exports after the first reuse its graph."""

import tensorflow as tf
from tensorflow.python.framework import func_graph

from paired.core.compilation import TraceStore, use_trace_store
from paired.runs.exports import export_policies
from paired.runs.run_directory import RunDirectory
from tests.helpers import trainers
from tests.helpers.slider import Slider


def test_second_export_traces_nothing_and_has_its_members_weights(tmp_path, monkeypatch):
    trainer = trainers.create_trainer(trainers.TINY, domain=Slider)
    first, second, _ = trainer.members
    run = RunDirectory(tmp_path)
    export_policies(run, [first], 1, trainer.cache)
    with monkeypatch.context() as patch:
        patch.delattr(func_graph, "func_graph_from_py_func")
        export_policies(run, [second], 2, trainer.cache)

    export_path = str(run.get_export_path(second.role, 0, 2))
    loaded = tf.saved_model.load(export_path)
    assert loaded.get_train_step() == 2
    assert trainers.are_equal(trainers.flatten_weights(loaded), trainers.flatten_weights(second))
    assert not trainers.are_equal(trainers.flatten_weights(loaded), trainers.flatten_weights(first))
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:  # As TensorFlow Serving does.
        tf.compat.v1.saved_model.load(session, ["serve"], export_path)


def test_export_samples_new_keys_despite_global_seed(tmp_path):
    with use_trace_store(TraceStore()):  # So that the graph is traced under the seed.
        trainer = trainers.create_trainer(domain=Slider)
    member, run = trainer.members[0], RunDirectory(tmp_path)
    keys = set()
    try:
        tf.random.set_seed(1)
        export_policies(run, [member], 1, trainer.cache)
        for _ in range(2):
            tf.random.set_seed(1)  # Resets every kernel's state, as a new process does.
            loaded = tf.saved_model.load(str(run.get_export_path(member.role, 0, 1)))
            keys.update(loaded.get_initial_state(3).key.numpy().tolist())
    finally:
        tf.random.set_seed(None)
    assert len(keys) == 6
