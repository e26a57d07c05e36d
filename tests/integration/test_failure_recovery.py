"""A run recovers from signals, corrupt files, write errors and concurrent launches."""

import errno
import json
import os
import resource
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import paired
from paired import cli
from paired.runs import retention
from paired.runs.run_directory import RunDirectory
from paired.settings.agent_settings import Role
from tests.helpers import kills, trainers
from tests.helpers.slider import Slider

SETTINGS = trainers.TINY | {"domain": Slider, "domain_randomization": True}
SETTINGS |= {"num_train_steps": 6, "train_checkpoint_interval": 2, "log_interval": 1}
RESUME_SETTINGS = {"quiet": True}
LOCK_HOLDER_SCRIPT = """
import filelock, sys
lock = filelock.FileLock(sys.argv[1])
lock.acquire(); print(); input()
"""


@pytest.fixture(scope="module")
def finished_run(tmp_path_factory):
    root = tmp_path_factory.mktemp("finished")
    paired.train_eval(root, **SETTINGS)
    return root


@pytest.fixture
def copied_run(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "a cöpy")


def call_at_iteration(target_iteration, action):
    """Returns an `iteration_callback` that calls `action` after one iteration."""
    return lambda result, iteration: iteration == target_iteration and action(result)


def list_checkpoints(root):
    return sorted(path.name for path in root.rglob("ckpt-*.index"))


def assert_resumed_state_matches(finished_run, root):
    paired.train_eval(root, **RESUME_SETTINGS)
    expected, actual = kills.read_run_state(finished_run), kills.read_run_state(root)
    for key in ("checkpoint", "metrics", "events"):
        assert actual[key] == expected[key], key


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_saves_after_iteration_and_prints_resume_command(
    finished_run, tmp_path, signal_number
):
    handler = signal.getsignal(signal_number)
    send_signal = call_at_iteration(3, lambda _: signal.raise_signal(signal_number))
    with pytest.raises(
        KeyboardInterrupt, match=r"after iteration 3\. .* --root_dir="
    ) as interruption:
        paired.train_eval(tmp_path, **SETTINGS, iteration_callback=send_signal)
    assert interruption.value.signal_number == signal_number
    assert signal.getsignal(signal_number) is handler
    assert "ckpt-3.index" in list_checkpoints(tmp_path)
    assert list(RunDirectory(tmp_path).list_exports(Role.PROTAGONIST, 0)) == [3]
    assert_resumed_state_matches(finished_run, tmp_path)


@pytest.mark.parametrize("corruption", ["truncated data", "flipped bit", "empty index", "no data"])
def test_corrupt_checkpoint_is_reported_and_previous_is_restored(
    finished_run, copied_run, corruption, capsys
):
    index, data = (next(copied_run.rglob(f"ckpt-6.{suffix}*")) for suffix in ("index", "data"))
    contents = bytearray(data.read_bytes())
    contents[len(contents) // 2] ^= corruption == "flipped bit"
    data.write_bytes(contents[:100] if corruption == "truncated data" else contents)
    if corruption == "empty index":
        index.write_bytes(b"")
    if corruption == "no data":
        data.unlink()
    assert_resumed_state_matches(finished_run, copied_run)
    assert "ckpt-6 is corrupt" in capsys.readouterr().err


def test_run_without_readable_checkpoint_is_not_restarted(copied_run):
    before = (copied_run / "metrics.jsonl").read_text()
    for path in copied_run.rglob("ckpt-*.data*"):
        path.unlink()
    with pytest.raises(paired.UserError, match="no checkpoint that can be read"):
        paired.train_eval(copied_run, **RESUME_SETTINGS)
    shutil.rmtree(RunDirectory(copied_run).checkpoint_directory)
    with pytest.raises(paired.UserError, match="results but no checkpoint"):
        paired.train_eval(copied_run, **RESUME_SETTINGS)
    assert (copied_run / "metrics.jsonl").read_text() == before


def test_write_error_leaves_last_checkpoint_intact(finished_run, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    # Logs still fit in this, and a checkpoint does not.
    limit_file_size = call_at_iteration(
        3, lambda _: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    )
    try:
        with pytest.raises(paired.TrainingError, match=r"Cannot write to .*: File too large"):
            paired.train_eval(tmp_path, **SETTINGS, iteration_callback=limit_file_size)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list_checkpoints(tmp_path) == ["ckpt-0.index", "ckpt-2.index"]
    assert_resumed_state_matches(finished_run, tmp_path)


def test_unwritable_directory_is_reported(tmp_path, monkeypatch):
    def raise_permission_error(*_, **__):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))

    monkeypatch.setattr(Path, "mkdir", raise_permission_error)  # Permissions do not stop root.
    with pytest.raises(paired.TrainingError, match="run: Permission denied"):
        paired.train_eval(tmp_path / "run", **SETTINGS)


def test_lock_blocks_only_while_its_holder_is_alive(finished_run, copied_run):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-uc", LOCK_HOLDER_SCRIPT, copied_run / ".lock"]
    with subprocess.Popen(command, **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(paired.UserError, match="Another process is training"):
            paired.train_eval(copied_run, **RESUME_SETTINGS)
        holder.kill()
    assert_resumed_state_matches(finished_run, copied_run)


def test_training_acquires_the_lock(tmp_path):
    def launch_second_trainer(_):
        with pytest.raises(paired.UserError, match="Another process is training"):
            paired.train_eval(tmp_path, **RESUME_SETTINGS)
        raise StopIteration

    with pytest.raises(StopIteration):
        paired.train_eval(
            tmp_path, **SETTINGS, iteration_callback=call_at_iteration(1, launch_second_trainer)
        )


def test_changed_settings_error_includes_valid_fork_command(copied_run, tmp_path):
    with pytest.raises(
        paired.UserError, match=r"protagonist_learning_rate is 0\.003, not 1e-09"
    ) as error:
        paired.train_eval(copied_run, learning_rate=1e-9, log_interval=5)
    command = str(error.value).partition("fork it: paired ")[2]
    command = command.replace("NEW", str(tmp_path / "fork"))
    cli.main(shlex.split(command.replace("YOUR_CHANGES", "--learning_rate=1e-9 --debug")))
    old, new = (
        next(iter(kills.read_run_state(root)["exports"].values()))
        for root in (copied_run, tmp_path / "fork")
    )
    names = [name for name in old if name.startswith("weights")]
    names.sort(key=lambda name: int(name.split("/")[1]))
    for name in names[:-3]:  # The last three are the returns' running statistics, which change.
        np.testing.assert_allclose(
            *(np.frombuffer(weights[name], "f") for weights in (old, new)), atol=1e-6
        )


@pytest.mark.parametrize("value", [np.nan, 1e7])
def test_diverged_weights_are_never_saved(tmp_path, value):
    def corrupt_value_bias(result):
        value_bias = next(iter(result.outcomes)).agent.model.network.value_head[-1].bias
        value_bias.assign(tf.fill(value_bias.shape, value))

    with pytest.raises(paired.TrainingError, match="protagonist diverged in iteration 2"):
        paired.train_eval(
            tmp_path,
            **SETTINGS,
            policy_checkpoint_interval=2,
            iteration_callback=call_at_iteration(1, corrupt_value_bias),
        )
    assert not RunDirectory(tmp_path).export_directory.exists()
    assert list_checkpoints(tmp_path) == ["ckpt-0.index"]


def test_retention_limits_exports_and_checkpoints(tmp_path):
    paired.train_eval(tmp_path, **SETTINGS, policy_checkpoint_interval=2, max_exports=2)
    assert list(RunDirectory(tmp_path).list_exports(Role.PROTAGONIST, 0)) == [4, 6]
    assert list_checkpoints(tmp_path) == [f"ckpt-{iteration}.index" for iteration in (2, 4, 6)]
    retained = []
    for iteration in range(1, 1001):
        retained = sorted(retention.select_evenly_spaced([*retained, iteration], 10))
    assert (len(retained), retained[-1]) == (10, 1000)
    assert np.diff([0, *retained]).max() <= 200


def edit_manifest(root, edit):
    manifest = json.loads((root / "run.json").read_text())
    edit(manifest)
    (root / "run.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("component", "message"),
    [
        ("this:x", "Add --import=this"),
        ("builtins:print", "not marked with @gin.register"),
        ("tf_agents.utils.common:soft_variables_update", "not marked with @gin.register"),
    ],
)
def test_opening_run_imports_nothing_and_calls_only_registered_components(
    copied_run, component, message
):
    edit_manifest(
        copied_run, lambda run: run["settings"].update(domain={"part": component, "arguments": {}})
    )
    for open_run in (paired.train_eval, paired.evaluate, paired.load_actor):
        with pytest.raises(paired.UserError, match=message):
            open_run(copied_run)
    assert "this" not in sys.modules


def test_later_run_format_is_rejected(copied_run):
    edit_manifest(copied_run, lambda run: run.update(format_version=99))
    with pytest.raises(paired.UserError, match="format 99"):
        paired.train_eval(copied_run)


@pytest.mark.parametrize("name", ["num_parallel_envs", "buffer_size"])
def test_run_exceeding_memory_limit_is_rejected(tmp_path, name):
    with pytest.raises(paired.UserError, match=f"GiB of memory.* Lower {name}"):
        paired.train_eval(tmp_path / "run", **SETTINGS | {name: 2**44})
    assert not list(tmp_path.iterdir())


def test_tilde_expands_to_home_directory(finished_run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copytree(finished_run, tmp_path / "my runs")
    (tmp_path / "more.gin").write_bytes(b"\xef\xbb\xbftrain_eval.num_train_steps = 7\r\n")
    cli.main(["train", "--root_dir=~/my runs", "--gin_file=~/more.gin", "--debug"])
    assert "ckpt-7.index" in list_checkpoints(tmp_path / "my runs")


def test_profile_writes_a_trace(tmp_path):
    paired.train_eval(tmp_path, **SETTINGS, profile=True)
    (trace,) = tmp_path.glob("profile/plugins/profile/*/*.xplane.pb")
    assert b"MatMul" in trace.read_bytes()


def test_path_with_brackets_resumes_and_evaluates(finished_run, tmp_path):
    root = shutil.copytree(finished_run, tmp_path / "lr=[1,2]")
    paired.train_eval(root, num_train_steps=7, **RESUME_SETTINGS)
    assert {score.iteration for score in paired.evaluate(root, episodes=1)} == {7}


def test_omitting_immutable_setting_is_rejected(copied_run):
    overrides = {name: value for name, value in SETTINGS.items() if name != "rollout_length"}
    with pytest.raises(paired.UserError, match="protagonist_rollout_length is 8, not 256"):
        paired.train_eval(copied_run, **overrides)


def test_closed_stdout_does_not_stop_training(tmp_path, monkeypatch):
    def raise_broken_pipe():
        raise BrokenPipeError

    with monkeypatch.context() as patch:
        patch.setattr(sys.stdout, "flush", raise_broken_pipe)
        paired.train_eval(tmp_path, **SETTINGS | {"quiet": False})
    assert "ckpt-6.index" in list_checkpoints(tmp_path)


@pytest.mark.parametrize("log_interval", [1, 100])
def test_lowering_num_train_steps_writes_final_outputs(tmp_path, log_interval):
    def abort_run(_):
        raise StopIteration

    settings = SETTINGS | {"log_interval": log_interval, "policy_checkpoint_interval": 3}
    with pytest.raises(StopIteration):
        paired.train_eval(tmp_path, **settings, iteration_callback=call_at_iteration(4, abort_run))
    paired.train_eval(tmp_path, num_train_steps=2, **RESUME_SETTINGS)
    run = RunDirectory(tmp_path)
    assert list(run.list_exports(Role.PROTAGONIST, 0)) == [2]
    assert len(list(run.get_levels_directory(2).iterdir())) == 32
    assert [row["iteration"] for row in kills.read_run_state(tmp_path)["metrics"]].count(2) == 1


def test_run_resumes_with_bom_and_crlf_text_files(finished_run, copied_run):
    for name in ("run.json", "metrics.jsonl"):
        text = (copied_run / name).read_text() + "\n"
        (copied_run / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert_resumed_state_matches(finished_run, copied_run)


def test_failed_buffer_export_does_not_block_the_retry(tmp_path):
    run, output = tmp_path / "run", tmp_path / "output"
    paired.train_eval(run, **SETTINGS | {"num_train_steps": 1}, buffer_size=8)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50, limits[1]))  # Levels fit, scores.csv does not.
    try:
        with pytest.raises(OSError, match=r"output/scores\.csv"):
            paired.export_buffer(run, output)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    count = paired.export_buffer(run, output)
    assert len(list(output.iterdir())) == count + 1 > 1

    def interrupt_at_last_file(source, target):
        if target == retry_output / "scores.csv":
            raise KeyboardInterrupt
        source.replace(target)

    retry_output = tmp_path / "interrupted"
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("paired.core.atomic_files.publish_path", interrupt_at_last_file)
        paired.export_buffer(run, retry_output)
    assert paired.export_buffer(run, retry_output, top=1) == 1
    assert sorted(path.name for path in retry_output.iterdir()) == ["0.txt", "scores.csv"]
