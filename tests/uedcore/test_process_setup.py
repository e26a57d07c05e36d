"""The effect of `import uedcore` on a new process."""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers.paths import ROOT


def run_python(source, directory=ROOT, **variables):
    """Runs `source` after `import uedcore`, without the variables that this process has set."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    return subprocess.run(
        [sys.executable, "-c", f"import uedcore\n{source}"],
        cwd=directory,
        env=environment | {"PYTHONPATH": str(ROOT)} | variables,
        capture_output=True,
        text=True,
        check=True,
    )


def test_setup_imports_no_large_library():
    module_names = run_python("import sys; print(*sys.modules)").stdout.split()
    assert {"tensorflow", "tf_agents", "gym", "matplotlib"}.isdisjoint(module_names)


def test_cpu_allocator_limit_covers_the_address_space():
    result = run_python(
        "import tensorflow as tf; tf.zeros(4) + 1",
        TF_CPP_MIN_LOG_LEVEL="0",
        TF_CPP_VMODULE="process_state=2",
    )
    limit_mb = re.search(r"Using BFCAllocator with memory limit of (\d+) MB", result.stderr)[1]
    assert int(limit_mb) * 2**20 == 2**57


def test_explicit_allocator_limit_is_kept():
    source = "import os; print(os.environ['TF_CPU_BFC_MEM_LIMIT_IN_MB'])"
    assert run_python(source, TF_CPU_BFC_MEM_LIMIT_IN_MB="512").stdout == "512\n"


@pytest.mark.parametrize("module_name", ["gym", "gym_minigrid"])
def test_importing_gym_prints_nothing_and_registers_its_plugins(module_name):
    result = run_python(f"import {module_name}, gym; print(gym.spec('MiniGrid-Unlock-v0').name)")
    assert (result.stdout, result.stderr) == ("MiniGrid-Unlock\n", "")


def test_compiling_tf_agents_prints_nothing_but_other_code_still_warns(tmp_path):
    installed_directory = Path(importlib.util.find_spec("tf_agents").origin).parent
    # An empty package avoids the import of TensorFlow.
    (tmp_path / "tf_agents").mkdir()
    (tmp_path / "tf_agents" / "__init__.py").touch()
    (tmp_path / "user_module.py").write_text("print is ()\n")
    source = f"""
import pathlib, tf_agents, user_module
for path in pathlib.Path({str(installed_directory)!r}).rglob("*.py"):
    compile(path.read_bytes(), path, "exec")
"""
    stderr = run_python(source, tmp_path).stderr
    assert re.findall(r"(\w+\.py):\d+: (\w+)", stderr) == [("user_module.py", "SyntaxWarning")]
