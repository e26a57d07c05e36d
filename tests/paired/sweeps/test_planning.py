"""Tests of sweeps that need no running Ray instance."""

import os
import shlex
import signal
import socket
import sys
from pathlib import Path

import pytest

import paired
from paired import cli
from paired.settings.curriculum_specs import list_roles
from paired.sweeps import tasks
from paired.sweeps.axes import AxisValue
from paired.sweeps.directory_names import format_preset_directory, format_values_directory
from paired.sweeps.planning import Grid, plan_sweep
from paired.sweeps.tasks import TaskContext, TaskStatus
from uedcore.cpus import count_available_cores


@pytest.fixture
def ray_unavailable(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--preset=dr --preset=minni", "The nearest is 'mini'"),
        ("--preset=dr --preset=dr", "--preset contains dr twice"),
        ("--seeds=0,00", "--seeds contains 0 twice"),
        ("--seeds=0-2", "non-negative integers"),
        ("--seeds=", "non-negative integers"),
        ("--vary=learning_rat=[1]", "The nearest is 'learning_rate'"),
        ("--vary=maze.sise=[9]", "The nearest is 'maze.size'"),
        ("--vary=learning_rate=[1e-3,-1]", "learning_rate=-1/seed_0: learning_rate must be above"),
        ("--vary=learning_rate=[1e-3,0.001]", "0.001 twice"),
        ("--vary=learning_rate=0.1", "a name and a list"),
        ("--vary=learning_rate=[]", "no values"),
        ("--vary=learning_rate=[1,", "not a list"),
        ("--vary=learning_rate=[1]+[2]", "not a list"),
        ("--vary=core=[gru]", "Strings need quotes"),
        ("--vary=adv_lstm_size=[1] --vary=adversary_lstm_size=[2]", "adversary_lstm_size twice"),
        ("--vary=random_seed=[1,2]", "--seeds sets random_seed"),
        ("--gin_param=train_eval.num_threads=2", "--cpus_per_run sets num_threads"),
        ("--preset=dr --vary=flexible_protagonist=[False,True]", "Choose one"),
        ("--cpus_per_run=0", "--cpus_per_run must be"),
        ("--gpus_per_run=nan", "--gpus_per_run must be"),
        ("--root_dir=", "root_dir is required"),
        ("--root_dir=/dev/null/runs", "/dev/null is a file"),
        ("stray", "Unexpected argument 'stray'"),
        ("", "A sweep needs Ray"),
    ],
)
def test_invalid_flags_print_one_line_and_write_nothing(
    argument, message, tmp_path, capsys, ray_unavailable
):
    with pytest.raises(SystemExit) as exit_info:
        cli.main(["sweep", f"--root_dir={tmp_path / 'runs'}", *argument.split()])
    output = capsys.readouterr()
    assert exit_info.value.code == 2
    assert message in output.err
    assert (output.err.count("\n"), output.out) == (1, "")
    assert not list(tmp_path.iterdir())


def test_address_without_cluster_is_rejected_immediately(tmp_path):
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        with pytest.raises(paired.UserError, match="Cannot join the Ray cluster"):
            paired.sweep(tmp_path, ray_address=f"127.0.0.1:{unlistening_socket.getsockname()[1]}")


def test_dry_run_commands_reproduce_settings(tmp_path, capsys, monkeypatch, ray_unavailable):
    root = tmp_path / "it's $HOME"
    flags = ["--preset=dr", "--preset=minimax", "--gin_file=mini", "--seeds=3,4"]
    flags += ["--vary=core=['gru', 'lstm']", "--gin_param=train_eval.core = 'none'"]
    cli.main(["sweep", f"--root_dir={root}", *flags, "--cpus_per_run=3", "--dry_run"])
    settings_by_root = {}
    monkeypatch.setattr(
        "paired.cli.train.train_eval",
        lambda root_dir, **settings: settings_by_root.update({root_dir: settings}),
    )
    for line in capsys.readouterr().out.splitlines():
        cli.main(shlex.split(line)[1:])
    assert len(settings_by_root) == 8
    settings = settings_by_root[f"{root}/minimax/core=gru/seed_4"]
    assert (settings["core"], settings["random_seed"], settings["num_threads"]) == ("gru", 4, 3)
    assert (settings["unconstrained_adversary"], settings["num_train_steps"]) == (True, 500)
    assert not root.exists()


def test_vary_accepts_components_arguments_and_macros(tmp_path):
    vary = ["domain=[@maze]", "maze.n_clutter=[7]", "%WIDTHS=[(8, 4)]"]
    grid = Grid(vary=vary, gin_params="train_eval.actor_fc_layers = %WIDTHS")
    (job,) = plan_sweep(tmp_path, grid).jobs
    settings = job.resolve_settings().settings
    assert settings.domain.arguments["n_clutter"] == 7
    assert settings.protagonist.actor_fc_layers == (8, 4)


def test_directory_names_are_safe_and_unique():
    values = [1, "1", 1.0, True, "true", "True", None, "none", "a", "A", "a b", "a/b", "a_b", ""]
    values += ["../..", "[1]*", "é", "\n\0", (1, 2), "1,2", [1, 2], "x" * 500, "x" * 501, "a,x=b"]
    names = [format_values_directory([AxisValue("x", value)]) for value in values]
    names += [format_values_directory([AxisValue("x", "a"), AxisValue("x", "b")])]
    names += map(format_preset_directory, ["dr", "standard/dr", "a/dr.gin", "b/dr.gin", "...gin"])
    assert len({name.lower() for name in names}) == len(names)
    for name in names:
        assert shlex.quote(name) == name
        assert len(name) < 120 and "/" not in name and name[0] not in ".-"


def test_run_directory_is_stable_when_grid_grows(tmp_path):
    small = Grid(vary=["num_epochs=[2]", "learning_rate=[0.001]"])
    large = Grid(["dr", "paired"], [1, 0], ["learning_rate=[1, 1e-3]", "num_epochs=[1, 2]"])
    name = "paired/learning_rate=0.001,num_epochs=2/seed_0"
    assert [job.name for job in plan_sweep(tmp_path, small).jobs] == [name]
    assert name in [job.name for job in plan_sweep(tmp_path, large).jobs]


def test_duplicate_settings_add_no_run(tmp_path):
    plan = plan_sweep(tmp_path, Grid(["dr", "paired"], vary="adversary_num_epochs=[2, 3]"))
    assert [job.group.split("/")[0] for job in plan.jobs] == ["dr", "paired", "paired"]
    assert any("dr/adversary_num_epochs=3 is skipped" in warning for warning in plan.warnings)


def test_run_is_unfinished_until_all_outputs_exist(tmp_path):
    def create_plan(iteration_count, *params, **grid_options):
        params = [
            f"train_eval.{param}" for param in (f"num_train_steps={iteration_count}", *params)
        ]
        return plan_sweep(tmp_path, Grid("dr", gin_params=params, **grid_options))

    (job,) = create_plan(9).jobs
    run, settings = job.directory, job.resolve_settings().settings
    run.write_settings(settings, 0)
    index_file = run.checkpoint_directory / "ckpt-9.index"
    for output in (
        index_file,
        run.get_levels_directory(9),
        run.get_export_path(list_roles(settings)[0], 0, 9),
        run.report_path,
    ):
        assert create_plan(9).unfinished_jobs
        output.mkdir(parents=True)
    assert not create_plan(9).unfinished_jobs
    assert create_plan(10).unfinished_jobs
    assert (
        "started with num_threads=1 and resumes with 2"
        in create_plan(10, cpus_per_run=2).warnings[0]
    )
    with pytest.raises(paired.UserError, match="already completed 9 iterations"):
        create_plan(8)
    with pytest.raises(paired.UserError, match="contains a run with other settings"):
        create_plan(9, "num_epochs=7")
    with pytest.raises(paired.UserError, match="is a run"):
        plan_sweep(run.root, Grid())


def test_resumed_sweep_keeps_thread_counts(tmp_path):
    for seed, cpus in ((0, 3), (1, 2)):
        (job,) = plan_sweep(tmp_path, Grid("dr", [seed], cpus_per_run=cpus)).jobs
        job.directory.write_settings(job.resolve_settings().settings, 0)
    plan = plan_sweep(tmp_path, Grid("dr", range(3)))
    assert ([job.num_threads for job in plan.jobs], plan.warnings) == ([3, 2, 3], [])


def test_new_run_rejects_edited_gin_file(tmp_path):
    gin_file = tmp_path / "method.gin"
    gin_file.write_text("train_eval.num_epochs = 2")
    (job,) = plan_sweep(tmp_path / "runs", Grid(gin_file)).jobs
    gin_file.write_text("train_eval.num_epochs = 2  # A comment changes nothing.")
    job.check_settings_unchanged()
    gin_file.write_text("train_eval.num_epochs = 3")
    with pytest.raises(paired.UserError, match=r"have changed .* edit to .*method\.gin"):
        job.check_settings_unchanged()


def test_report_includes_only_finished_runs(tmp_path, monkeypatch):
    report_calls = []
    monkeypatch.setattr("paired.reporting.entry.report", lambda *args: report_calls.append(args))
    monkeypatch.setattr(
        "paired.sweeps.scheduling.execute_plan", lambda plan, *_: {plan.jobs[0]: "It diverged."}
    )
    with pytest.raises(
        paired.TrainingError, match=r"1 of 3 runs failed\.\s+dr/seed_0: It diverged"
    ):
        paired.sweep(tmp_path, presets="dr", seeds=range(3))
    assert report_calls == [
        ([tmp_path / "dr/seed_1", tmp_path / "dr/seed_2"], tmp_path / "report.html")
    ]


def test_settings_check_reports_trainer_construction_error(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))  # The check modifies the environment.
    monkeypatch.setattr(sys, "path", list(sys.path))
    grid = Grid(
        ["mini"],
        vary="num_minibatches=[2, 3]",
        gin_files="dr",
        cpus_per_run=count_available_cores(),
    )
    context = TaskContext(tmp_path, Path.cwd(), gpus_per_run=0)
    message = tasks.find_settings_error(plan_sweep(tmp_path, grid).jobs, context)
    assert message.startswith("mini/num_minibatches=3/seed_0: num_minibatches=3 must divide")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("return_code", "output", "expected_status", "expected_cause"),
    [
        (1, "Iteration 2\npaired: The loss is nan.\n", TaskStatus.FAILED, "The loss is nan."),
        (
            1,
            "Traceback (most...\n  File x\n    f()\nOops: bad\nmore\n",
            TaskStatus.FAILED,
            "Oops: bad",
        ),
        (3, "", TaskStatus.FAILED, "The trainer exited with status 3."),
        (-signal.SIGSEGV, "", TaskStatus.FAILED, "The trainer crashed: Segmentation fault."),
        (143, "paired: Stopped and saved", TaskStatus.LOST, "The trainer received SIGTERM."),
    ],
)
def test_only_external_signals_count_as_lost(return_code, output, expected_status, expected_cause):
    assert tasks.classify_exit(return_code, output) == (expected_status, expected_cause)
