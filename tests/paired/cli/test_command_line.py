"""Error messages, startup imports and console output of the `paired` command."""

import os
import re
import subprocess
import sys

import pytest

from paired import cli
from paired.runs import resolution
from paired.runs.run_directory import RunDirectory
from tests.helpers.paths import ROOT


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        (
            "--num_train_step=3",
            "Unknown flag '--num_train_step'. The nearest is '--num_train_steps'",
        ),
        ("--gin_file=minni", "Unknown preset or gin file 'minni'. The nearest is 'mini'"),
        ("--gin_param=train_eval.learning_rat=1", "The nearest is 'learning_rate'"),
        ("--gin_param=train_evl.learning_rate=1", "The nearest is 'train_eval'"),
        ("--gin_param=learning_rate=1", "Write train_eval.learning_rate"),
        ("--gin_param=maze.sise=9", "The nearest is 'maze.size'"),
        ("--gin_param=train_eval.domain=@maez", "The nearest is 'maze'"),
        ("--gin_param=train_eval.core=gru", "Strings need quotes"),
        ("--gin_param=train_eval.lstm_size=(3,", "Syntax error"),
        ("--gin_param=train_eval.num_epochs=%EPOCHS", "EPOCHS"),
        ("--gin_param=PPOAgent.discount_factor=0.9", "Bind train_eval.discount_factor"),
        ("--gin_param=maze.n_clutter=500", "maze.n_clutter"),
        ("--env_name=MultiGrid-Adversarail-v0", "The nearest is 'MultiGrid-Adversarial-v0'"),
        ("--core=gruu", "The nearest is 'gru'"),
        ("--learning_rate=-1", "learning_rate must be above 0"),
        ("--learning_rate=nan", "learning_rate must be a finite number"),
        ("--percent_random_episodes=30", "must be at most 1"),
        ("--num_parallel_envs=2.5", "must be an integer"),
        ("--num_parallel_envs=5", "The nearest divisor is 10"),
        ("--rollout_length=250", "The nearest divisor is 50"),
        ("--conv_kernel=6", "does not fit an image of 5x5"),
        ("--replay_buffer_capacity=3001", "set rollout_length"),
        ("--domain_randomization --flexible_protagonist", "Choose one"),
        ("--domain_randomization --percent_random_episodes=0.1", "conflicts"),
        ("--frozen --adversary_frozen", "nothing to train"),
        ("--init_from=nowhere", "nowhere is missing"),
        ("--import=no_such_module", "Cannot import no_such_module"),
        ("--gin_param=maze.env_name='x'", "Bind train_eval.env_name"),
        ("--gin_param=x/maze.size=7", "No setting names @x/maze"),
        ("--gin_param=train_eval.domain=@maze()", "Remove the parentheses"),
        ("--gin_param=A=%A --gin_param=train_eval.num_epochs=%A", "refers to itself"),
        ("--import=./custom.py", "Expected a module name"),
        ("--gin_file=~nobody_at_all/a.gin", "Unknown preset"),
        ("--nodebug=1", "nodebug"),
        ("stray", "Unexpected argument 'stray'"),
    ],
)
def test_invalid_input_prints_one_line_and_writes_nothing(argument, message, tmp_path, capsys):
    with pytest.raises(SystemExit) as exit_info:
        cli.main(["train", f"--root_dir={tmp_path / 'run'}", *argument.split()])
    output = capsys.readouterr()
    assert exit_info.value.code == 2
    assert message in output.err
    assert (output.err.count("\n"), output.out) == (1, "")
    assert not list(tmp_path.iterdir())


def test_gin_error_names_file_and_line(tmp_path, capsys):
    (tmp_path / "custom.gin").write_text("# Comment.\n\ntrain_eval.num_epochs 3\n")
    with pytest.raises(SystemExit):
        cli.main(["train", "--root_dir=unused", f"--gin_file={tmp_path / 'custom.gin'}"])
    assert "custom.gin, line 3" in capsys.readouterr().err


def test_nonempty_root_dir_is_rejected_and_unchanged(tmp_path, capsys):
    (tmp_path / "thesis.tex").write_text("")
    with pytest.raises(SystemExit):
        cli.main(["train", f"--root_dir={tmp_path}"])
    assert "is not empty" in capsys.readouterr().err
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("argument", ["--help", "--nope", "--gin_file=nope", "--env_name=nope"])
def test_help_and_flag_errors_do_not_load_tensorflow(argument):
    command = [sys.executable, "-X", "importtime", "-m", "paired", "train", "--root_dir=x"]
    result = subprocess.run([*command, argument], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == (0 if argument == "--help" else 2)
    assert "paired.cli" in result.stderr
    assert "tensorflow" not in result.stderr


@pytest.mark.parametrize("argument", ["--help", "--dry_run"])
def test_sweep_help_and_dry_run_import_neither_tensorflow_nor_ray(argument):
    command = [sys.executable, "-X", "importtime", "-m", "paired", "sweep", "--root_dir=x"]
    result = subprocess.run([*command, argument], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0
    assert "--root_dir" in result.stdout
    imported_modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert imported_modules & {"gin", "ray", "tensorflow"} == {"gin"}


@pytest.mark.slow
def test_training_script_prints_only_plain_lines(tmp_path):
    flags = ["--gin_file=mini", "--gin_param=train_eval.num_train_steps=9", "--num_train_steps=60"]
    command = [sys.executable, ROOT / "train_adversarial_env.py", f"--root_dir={tmp_path}", *flags]
    environment = {name: value for name, value in os.environ.items() if name != "XLA_FLAGS"}
    result = subprocess.run(command, capture_output=True, check=True, env=environment)
    assert result.stderr == b""
    lines = result.stdout.decode().split("\n")
    assert lines[0] == (
        "PAIRED on MultiGrid-MiniAdversarial-v0: 60 iterations, 491,520 env steps. "
        "Read preset mini."
    )
    assert lines[1].startswith("Adversary's reward: the published regret")
    pattern = r"Iteration 20/60, \d\d:\d\d left, \S+ steps/s, regret \S+, solved \S+, tune \S+"
    assert re.fullmatch(rf"{pattern}, tune return \S+", lines[3])
    assert float(next(line for line in lines if line.startswith("Random")).split()[1]) > 0.85


@pytest.mark.parametrize(("flags", "expected_count"), [([], "3"), (["--num_threads=5"], "5")])
def test_thread_count_is_set_before_user_modules_are_imported(tmp_path, flags, expected_count):
    run = RunDirectory(tmp_path / "run")
    run.write_settings(resolution.resolve_settings(run, {"num_threads": 3}).settings, 0)
    (tmp_path / "probe.py").write_text("import os\nexit(os.environ['TF_NUM_INTRAOP_THREADS'])")
    command = [
        sys.executable,
        ROOT / "train_adversarial_env.py",
        "--root_dir=run",
        "--import=probe",
    ]
    process = subprocess.run([*command, *flags], cwd=tmp_path, capture_output=True, text=True)
    assert process.stderr.strip() == expected_count
