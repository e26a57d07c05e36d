"""Resolution of the settings of a resumed or forked run."""

import functools
import json
import shlex
import shutil

import pytest

import paired
from paired import cli
from paired.core import threads
from paired.runs import resolution
from paired.runs.run_directory import RunDirectory
from paired.settings import names
from paired.settings.run_settings import Settings
from paired.training import trainer
from tests.helpers import (
    custom_components,  # noqa: F401  Registers components.
    trainers,
)
from tests.paired.settings.helpers import resolve_new_run


def store_run(root, **overrides):
    run = RunDirectory(root)
    run.write_settings(resolution.resolve_settings(run, overrides).settings, 0)
    return run


@pytest.fixture
def launch_train(monkeypatch):
    """Returns a function from `train` flags to the trainer's settings and config sources."""

    def abort_launch(run, settings, domain, config_sources):
        raise StopIteration(settings, config_sources)

    def launch_command(*flags):
        with pytest.raises(StopIteration) as exception:
            cli.main(["train", *flags])
        return exception.value.args

    monkeypatch.setattr(trainer, "Trainer", abort_launch)
    return launch_command


def test_stored_thread_count_applies_unless_overridden(tmp_path, launch_train, monkeypatch):
    counts, stored_count = [], Settings.num_threads + 1
    monkeypatch.setattr(threads, "set_thread_count", lambda count: counts.append(count) or [])
    run = store_run(tmp_path / "run", **paired.read_gin("mini"), num_threads=stored_count)
    launch_train(f"--root_dir={run.root}")
    assert launch_train(f"--root_dir={run.root}", "--gin_file=mini")[1] == ["preset mini"]
    launch_train(f"--root_dir={tmp_path / 'fork'}", f"--fork_from={run.root}")
    launch_train(f"--root_dir={run.root}", "--num_threads=1")
    assert counts == [stored_count] * 3 + [1]


@pytest.mark.parametrize("preset", ["paired", "demo"])
def test_preset_of_default_values_does_not_resume_another_method(tmp_path, preset):
    run = store_run(tmp_path, **paired.read_gin("dr"))
    with pytest.raises(paired.UserError, match="domain_randomization is True, not False"):
        resolution.resolve_settings(run, paired.read_gin(preset))


def test_printed_fork_command_overrides_run_json_and_reads_no_gin_file(tmp_path, launch_train):
    overrides = paired.read_gin("mini", "best", params=["train_eval.network = @FeedforwardNetwork"])
    run = store_run(tmp_path / "their run", **overrides)
    (run.root / "train/operative_config-0.gin").write_text("import no_such_module")
    with pytest.raises(
        paired.UserError, match=r"add --import=tests\.helpers\.custom_components if you trust"
    ) as error:
        resolution.resolve_settings(run, {"random_seed": 1})
    command = str(error.value).partition("fork it: paired train ")[2]
    assert "--import" not in command
    changes = "--random_seed=1 --gin_param=maze.view_size=7 --gin_param=FeedforwardNetwork.width=3"
    command = command.replace("YOUR_CHANGES", changes).replace("NEW", str(tmp_path / "fork"))
    settings, _ = launch_train(*shlex.split(command))
    expected = resolution.get_immutable_values(run.read_settings())
    expected |= {"random_seed": 1, "domain.view_size": 7, "protagonist_network.width": 3}
    assert resolution.get_immutable_values(settings) == expected

    RunDirectory(tmp_path / "fork").write_settings(settings, 0)
    resumed_settings, _ = launch_train(*shlex.split(command))
    assert names.flatten_settings(resumed_settings) == names.flatten_settings(settings)


def test_fork_in_python_keeps_the_domain_arguments_that_it_does_not_bind(tmp_path):
    parent = resolution.read_parent_settings(store_run(tmp_path, **paired.read_gin("oracle")).root)
    overrides = paired.read_gin(params=["maze.view_size = 7"])
    domain = resolve_new_run(overrides, parent).settings.domain
    assert domain.arguments == parent.domain.arguments | {"view_size": 7}
    assert domain.arguments["n_clutter"] == 60


def test_fork_of_a_format_1_run_keeps_its_optimizer(tmp_path, launch_train):
    run = store_run(tmp_path / "run")
    stored = json.loads(run.manifest_path.read_text())["settings"]
    stored = {
        name: value
        for name, value in stored.items()
        if not name.endswith(("optimizer", "entropy_gap"))
    }
    run.manifest_path.write_text(json.dumps({"format_version": 1, "settings": stored}))
    settings, _ = launch_train(f"--root_dir={tmp_path / 'fork'}", f"--fork_from={run.root}")
    assert (settings.protagonist.optimizer, settings.adversary.entropy_gap) == ("adam", None)


def test_argument_that_only_one_launch_binds_is_a_difference(tmp_path):
    def compute_score(inputs, **weights):
        return inputs.regret

    run = store_run(tmp_path, adversary_score=functools.partial(compute_score, first=1))
    with pytest.raises(paired.UserError, match=r"second is unset, not 1; .*first is 1, not unset"):
        resolution.resolve_settings(
            run, {"adversary_score": functools.partial(compute_score, second=1)}
        )


def test_moved_init_from_resumes_but_other_weights_do_not(tmp_path):
    for name, checksum in (("old/teacher", b"1"), ("other/teacher", b"2")):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "variables.index").write_bytes(checksum)
    run = store_run(tmp_path / "run", init_from=tmp_path / "old/teacher")
    moved = shutil.copytree(tmp_path / "old", tmp_path / "new") / "teacher"
    resolution.resolve_settings(run, {"init_from": moved})
    with pytest.raises(paired.UserError, match="init_from is"):
        resolution.resolve_settings(run, {"init_from": tmp_path / "other/teacher"})
    shutil.rmtree(tmp_path / "old")
    settings = resolution.resolve_settings(run, {"init_from": moved}).settings
    assert settings.antagonist.init_from == str(moved)
    with pytest.raises(paired.UserError, match="init_from is"):
        resolution.resolve_settings(run, {"init_from": tmp_path / "new/student"})


def test_moved_level_files_resolve_to_the_new_path(tmp_path, monkeypatch):
    overrides = {"level_files": "levels", "num_epochs": 2}
    (tmp_path / "old/levels").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "old")
    stored = store_run(tmp_path / "old/run", **overrides).read_settings()
    project = (tmp_path / "old").rename(tmp_path / "new")
    run = RunDirectory(project / "run")
    expected = names.flatten_settings(stored) | {"level_files": str(project / "levels")}
    for settings in (overrides, {"level_files": "levels"}):
        assert (
            names.flatten_settings(resolution.resolve_settings(run, settings).settings) == expected
        )
    with pytest.raises(paired.UserError, match="pass the new path with --level_files"):
        resolution.resolve_settings(run, {})
    with pytest.raises(paired.UserError, match="not None"):
        resolution.resolve_settings(run, {"level_files": None})


@pytest.mark.slow
def test_moved_project_resumes_and_stores_the_new_path(tmp_path):
    (tmp_path / "old/levels").mkdir(parents=True)
    (tmp_path / "old/levels/a.txt").write_text("######\n#>..G#\n" + "#....#\n" * 3 + "######\n")
    overrides = trainers.FEEDFORWARD | {
        "level_files": tmp_path / "old/levels",
        "num_train_steps": 1,
    }
    paired.train_eval(tmp_path / "old/run", **overrides)
    project = (tmp_path / "old").rename(tmp_path / "new")
    paired.train_eval(project / "run", level_files=project / "levels", num_train_steps=2)
    run = RunDirectory(project / "run")
    assert run.list_checkpoint_iterations()[0] == 2
    assert run.read_settings().level_files == str(project / "levels")
