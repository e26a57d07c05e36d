"""Only user modules import from the working directory, and none from a run directory."""

import os
import subprocess
import sys

import pytest

from tests.helpers.paths import ROOT

MARKER_SOURCE = "open('executed', 'a').write(__name__)"
SHADOWED_MODULES = [
    "pandas",
    "numpy",
    "gin",
    "gym_notices",
    "pathlib",
    "json",
    "difflib",
    "optional",
]
LAUNCHERS = {
    "module": ["-m", "paired"],
    "safe module": ["-P", "-m", "paired"],
    "console script": ["-P", "-c", "from paired.cli import main; main()"],
}


def run_python(directory, *arguments):
    """Runs Python with `paired` and a library that has an optional dependency on its path."""
    site = directory.parent / "site"
    site.mkdir(exist_ok=True)
    (site / "library.py").write_text("try:\n import optional\nexcept ImportError:\n pass")
    environment = os.environ | {"PYTHONPATH": f"{ROOT}{os.pathsep}{site}"}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)


@pytest.fixture
def project(tmp_path):
    directory = tmp_path / "project"
    (directory / "runs/external").mkdir(parents=True)
    for name in ("run.json", "metrics.jsonl"):
        (directory / "runs/external" / name).write_text("{}")
    for name in SHADOWED_MODULES:
        (directory / f"{name}.py").write_text(MARKER_SOURCE)
        (directory / f"runs/external/{name}.py").write_text(MARKER_SOURCE)
    yield directory
    assert not list(directory.rglob("executed"))


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_named_module_imports_its_siblings_but_libraries_do_not(project, launcher):
    (project / "user_module.py").write_text("import library, sibling\nsibling.load_lazily()")
    (project / "sibling.py").write_text(
        "import importlib\ndef load_lazily():\n importlib.import_module('nested.lazy')"
    )
    (project / "nested").mkdir()
    (project / "nested/lazy.py").write_text("print('loaded')")
    result = run_python(project, *LAUNCHERS[launcher], "train", "--import=user_module")
    assert result.stdout == "loaded\n"
    assert result.stderr.startswith("paired: root_dir is required")


@pytest.mark.parametrize(
    "command",
    [
        ["-m", "paired", "train"],
        [ROOT / "train_adversarial_env.py"],
        ["-c", "import paired.cli, library; paired.cli.main(['train'])"],
    ],
)
def test_nothing_is_imported_from_a_working_directory_inside_a_run(project, command):
    result = run_python(project / "runs/external", *command)
    assert result.stderr.startswith("paired: root_dir is required")


@pytest.mark.parametrize(
    ("directory", "module"), [(".", "runs.external.optional"), ("runs/external", "optional")]
)
def test_named_module_inside_a_run_directory_is_rejected(project, directory, module):
    result = run_python(project / directory, "-m", "paired", "train", f"--import={module}")
    assert result.returncode == 2
    assert "is inside the run directory" in result.stderr


def test_named_library_does_not_import_from_the_working_directory(project):
    result = run_python(project, "-m", "paired", "train", "--import=library")
    assert result.stderr.startswith("paired: root_dir is required")


def test_spawned_worker_finds_the_named_module(project):
    (project / "user_module.py").write_text("def run_worker():\n import library, sibling")
    (project / "sibling.py").write_text("print('loaded')")
    script = (
        "import multiprocessing, paired.core.imports; "
        "paired.core.imports.import_module('user_module'); import user_module; "
        "multiprocessing.get_context('spawn').Process(target=user_module.run_worker).start()"
    )
    result = run_python(project, "-P", "-c", script)
    assert (result.stdout, result.stderr) == ("loaded\n", "")
