"""End-to-end sweeps on loopback. benchmarks/sweeps.py runs larger ones."""

import contextlib
import ipaddress
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import uv

from paired.settings.gin_writer import format_gin_file
from paired.sweeps.cluster import LOOPBACK_ENVIRONMENT
from tests.helpers import kills
from tests.helpers.paths import ROOT
from tests.helpers.sweeps import PAIRED_COMMAND, create_ray_environment, read_attempts, wait_until
from tests.helpers.trainers import FEEDFORWARD

SETTINGS = FEEDFORWARD | {"num_train_steps": 20, "train_checkpoint_interval": 5, "log_interval": 2}
FAILURE_INJECTION_MODULE = """
import os, pathlib, signal, sys, time
import gin

if "--random_seed=1" in sys.argv:
    raise ArithmeticError("injected for seed 1")
if "--random_seed=2" in sys.argv:
    os.kill(os.getpid(), signal.SIGKILL)

@gin.register
def pause_training(_, iteration):
    if (pause_file := pathlib.Path(f"pause_at_{iteration}")).exists():
        pause_file.write_text(str(os.getpid()))
        while pause_file.exists():
            time.sleep(0.05)
"""
FLAGS = ["--preset=dr", "--gin_file=tiny.gin", "--import=failure_injection"]
FLAGS += ["--gin_param=train_eval.iteration_callback=@pause_training"]
DESCRIBE_WORKER_SCRIPT = """
import json, sys, ray
from paired.sweeps import cluster

def describe_worker():
    return sys.path, ray.get_runtime_context().runtime_env

with cluster.connect_to_ray(None):
    print(json.dumps(ray.get(ray.remote(describe_worker).remote())))
"""
HEAD_NODE_SCRIPT = """
import json, sys
from ray.scripts.scripts import cli
from paired.sweeps.cluster import LOCAL_NODE_OPTIONS, restrict_to_loopback

with restrict_to_loopback():
    cli([
        "start", "--head", f"--port={sys.argv[1]}", "--block", "--num-cpus=0",
        "--include-dashboard=false", f"--ray-client-server-port={sys.argv[2]}",
        "--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0",
        f"--resources={json.dumps(LOCAL_NODE_OPTIONS['resources'])}",
        f"--object-store-memory={LOCAL_NODE_OPTIONS['object_store_memory']}",
    ])
"""
# `ray start --address` does not run in loopback mode, so this creates the Node as that does.
SECOND_NODE_SCRIPT = """
import signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams
from paired.sweeps.cluster import LOCAL_NODE_OPTIONS, restrict_to_loopback

with restrict_to_loopback():
    address = f"127.0.0.1:{sys.argv[1]}"
    parameters = RayParams(
        gcs_address=address, num_cpus=1, node_manager_port=0, dashboard_agent_listen_port=0,
        **LOCAL_NODE_OPTIONS,
    )
    print("Ray runtime started:", Node(parameters).node_id, flush=True)
    signal.pause()
"""


@pytest.fixture
def launch_sweep(tmp_path, monkeypatch):
    """Yields a function that starts `paired sweep` in a new session, beside a user's files."""
    (tmp_path / "tiny.gin").write_text(format_gin_file(SETTINGS))
    (tmp_path / "failure_injection.py").write_text(FAILURE_INJECTION_MODULE)
    for library in ("pandas", "scipy", "tensorflow"):  # No process may import these from here.
        (tmp_path / f"{library}.py").write_text("import os; os._exit(99)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    processes = []

    def start_process(*flags, env=None, **options):
        options |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [*PAIRED_COMMAND, "sweep", *FLAGS, *flags]
        env = env or os.environ | ray_environment
        processes.append(subprocess.Popen(command, env=env, start_new_session=True, **options))
        return processes[-1]

    with create_ray_environment() as ray_environment:
        yield start_process
        for sweep in processes:
            sweep.kill()


@pytest.mark.slow
def test_sweep_recovers_from_lost_worker_interrupt_and_failed_runs(launch_sweep):
    """The scenarios share one run, because each trainer takes seconds to start."""
    run = Path("runs/dr/seed_0")
    first_pause_file, second_pause_file = Path("pause_at_7"), Path("pause_at_12")
    first_pause_file.touch()
    second_pause_file.touch()
    sweep = launch_sweep("--root_dir=runs")

    trainer = psutil.Process(int(wait_until(first_pause_file.read_text, sweep)))
    _assert_loopback_only(psutil.Process(sweep.pid))
    os.kill(read_attempts(run)[0].worker_pid, signal.SIGKILL)
    wait_until(lambda: _has_exited(trainer), sweep, timeout_seconds=10)
    first_pause_file.unlink()

    wait_until(second_pause_file.read_text, sweep)
    os.killpg(sweep.pid, signal.SIGINT)
    wait_until(lambda: "Stopping" in Path(f"{run}.log").read_text(), sweep)
    second_pause_file.unlink()
    output, errors = sweep.communicate(timeout=100)
    assert "The worker was lost (WorkerCrashedError). Resuming from iteration 5." in output
    assert errors == "paired: Stopped and saved. To resume, run the same command again.\n"
    assert sweep.returncode == 130
    assert (run / "train/checkpoints/ckpt-12.index").exists()

    sweep = launch_sweep("--root_dir=runs", "--seeds=1,2,0", "--noreport")
    _, errors = sweep.communicate(timeout=200)
    summary, *causes = errors.splitlines()
    exception_cause, signal_cause = sorted(causes)
    assert (sweep.returncode, summary) == (1, "paired: 2 of 3 runs failed.")
    assert "dr/seed_1: ArithmeticError: injected for seed 1" in exception_cause
    assert "dr/seed_2: The trainer received SIGKILL. 3 attempts were lost" in signal_cause
    assert [len(read_attempts(run.with_name(f"seed_{seed}"))) for seed in range(3)] == [3, 1, 3]

    repeated_sweep = launch_sweep("--root_dir=runs", "--noreport")
    assert repeated_sweep.communicate(timeout=100) == ("Runs: 1, of which finished: 1.\n", "")

    command, _ = launch_sweep("--root_dir=reference", "--dry_run").communicate()
    subprocess.run([*PAIRED_COMMAND, *shlex.split(command)[1:]], check=True)
    expected, actual = kills.read_run_state(Path("reference/dr/seed_0")), kills.read_run_state(run)
    del actual["exports"][Path("policy_saved_model/agent/0/policy_000000012")]  # From Ctrl-C.
    assert all(expected.values())
    assert actual == expected


def test_node_without_access_to_root_dir_is_rejected(launch_sweep, tmp_path):
    descriptor = os.open(tmp_path, os.O_RDONLY)  # Its path exists only in the sweep's process.
    sweep = launch_sweep(f"--root_dir=/proc/self/fd/{descriptor}/runs", pass_fds=[descriptor])
    os.close(descriptor)
    _, errors = sweep.communicate(timeout=100)
    assert (sweep.returncode, errors.count("\n")) == (2, 1)
    assert "cannot access root_dir='/proc/self/fd" in errors
    assert not Path("runs").exists()


def test_workers_are_isolated_under_uv_run_with_long_tmpdir(tmp_path):
    temp_directory = tmp_path / ("long" * 40)
    temp_directory.mkdir()
    (tmp_path / "driver.py").write_text(DESCRIBE_WORKER_SCRIPT)
    env = _create_node_environment(temp_directory) | {"TMPDIR": str(temp_directory)}
    uv_run = [uv.find_uv_bin(), "run", "--offline", "--no-project", f"--python={sys.executable}"]
    output = subprocess.check_output([*uv_run, "driver.py"], cwd=tmp_path, env=env, timeout=200)
    worker_path, runtime_env = json.loads(output)
    assert not {"", str(tmp_path)} & set(worker_path)
    assert not runtime_env


@pytest.mark.slow
def test_nodes_with_separate_home_directories_share_head_token(launch_sweep, tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as first_server,
        socket.create_server(("127.0.0.1", 0)) as second_server,
    ):
        ports = [str(server.getsockname()[1]) for server in (first_server, second_server)]
    with contextlib.ExitStack() as stack:
        shared_env = {"RAY_TMPDIR": stack.enter_context(create_ray_environment())["RAY_TMPDIR"]}
        head_env, second_env = (
            _create_node_environment(tmp_path / home) | shared_env for home in ("head", "second")
        )
        token_command = [Path(sys.executable).with_name("ray"), "get-auth-token", "--generate"]
        token = {"RAY_AUTH_TOKEN": subprocess.check_output(token_command, env=head_env, text=True)}
        head, _ = stack.enter_context(_start_node(HEAD_NODE_SCRIPT, ports, head_env))
        second, log = stack.enter_context(
            _start_node(SECOND_NODE_SCRIPT, ports, second_env | token)
        )
        for node in (head, second):
            _assert_loopback_only(psutil.Process(node.pid))

        flags = ["--root_dir=runs", f"--ray_address=127.0.0.1:{ports[0]}", "--noreport"]
        for invalid_token in ({}, {"RAY_AUTH_TOKEN": "0" * 64}):
            sweep = launch_sweep(*flags, env=second_env | invalid_token)
            _, errors = sweep.communicate(timeout=100)
            assert sweep.returncode == 2
            assert re.search(r"^paired: Cannot join .* `ray get-auth-token`", errors, re.MULTILINE)
        sweep = launch_sweep(*flags, env=head_env)
        output, errors = sweep.communicate(timeout=300)
    assert (sweep.returncode, errors) == (0, "")
    assert "dr/seed_0 finished." in output
    assert f"started: {read_attempts(Path('runs/dr/seed_0'))[0].node_id}" in log


def _create_node_environment(home):
    home.mkdir(exist_ok=True)
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    return inherited | LOOPBACK_ENVIRONMENT | {"HOME": str(home), "PYTHONPATH": str(ROOT)}


@contextlib.contextmanager
def _start_node(script, ports, env):
    """Yields the node's process and its output, once it has started."""
    log = Path(env["HOME"], "node.log")
    command = [sys.executable, "-P", "-u", "-c", script, *ports]
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=env, stdout=output, start_new_session=True) as node,
    ):
        try:
            wait_until(lambda: "Ray runtime started" in log.read_text(), node)
            yield node, log.read_text()
        finally:
            node.terminate()


def _has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _assert_loopback_only(parent):
    connections, arguments = [], []
    for process in (parent, *parent.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            connections += process.net_connections()
            arguments += process.cmdline()
    addresses = [address for entry in connections for address in (entry.laddr, entry.raddr)]
    hosts = {ipaddress.ip_address(address.ip) for address in addresses if address}
    assert hosts
    assert all((getattr(host, "ipv4_mapped", None) or host).is_loopback for host in hosts)
    # The dashboard would query cloud metadata servers.
    assert not any(argument.endswith("dashboard.py") for argument in arguments)
