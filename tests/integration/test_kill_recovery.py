"""A run that is killed with SIGKILL resumes exactly."""

import pytest

from paired import cli
from tests.helpers import kills

FLAGS = """--gin_file=mini --num_train_steps=24 --num_parallel_envs=8 --num_eval_episodes=2
    --train_checkpoint_interval=5 --log_interval=2 --summary_interval=3 --eval_interval=12
    --nowrite_report --population_size=2 --adversary_population_size=2 --buffer_size=32
    --num_edits=2 --buffer_score=exact_regret --replay_probability=0.5 --core=none"""


@pytest.mark.slow
def test_killed_and_resumed_run_matches_uninterrupted_run(tmp_path):
    flags = FLAGS.split()
    uninterrupted, killed = tmp_path / "uninterrupted", tmp_path / "killed"
    cli.main(["train", f"--root_dir={uninterrupted}", *flags])
    assert kills.launch_training(killed, flags, "after:9:0.001")
    assert kills.launch_training(killed, flags, "save:15")
    cli.main(["train", f"--root_dir={killed}"])  # Reads the settings from run.json.
    expected, actual = kills.read_run_state(uninterrupted), kills.read_run_state(killed)
    assert all(expected.values())
    for key in expected:
        assert actual[key] == expected[key], key
