"""The Makefile's interpreter selection, and the built wheel."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.helpers.paths import ROOT

INTERPRETER = Path(sys.executable).resolve()
RUN_INTERPRETER = f'exec "{INTERPRETER}" "$@"'
# Overrides the reported ABI version, and then executes the source after `-c`.
RUN_WITH_VERSION = (
    f'exec "{INTERPRETER}" -c "import sysconfig; '
    "sysconfig.get_config_vars()['LDVERSION'] = '{}'; $2\""
)


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def run_make(tmp_path):
    """Dry-runs make in `tmp_path`, with `first`, `second dir` and no real Python on PATH."""
    for name in ("Makefile", ".python-version", "pyproject.toml", "hatch_build.py"):
        shutil.copy(ROOT / name, tmp_path)
    shutil.copytree(ROOT / "requirements", tmp_path / "requirements")
    (tmp_path / "tools").mkdir()
    for name in ("make", "cat", "cksum"):
        (tmp_path / "tools" / name).symlink_to(shutil.which(name))
    write_script(tmp_path / "first/python3", RUN_WITH_VERSION.format("3.15"))
    search_path = ":".join(str(tmp_path / name) for name in ("first", "second dir", "tools"))
    return lambda *arguments: subprocess.run(
        ["make", "--dry-run", *arguments],
        cwd=tmp_path,
        env={"PATH": search_path},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(
    "scripts",
    [
        {"second dir/python3.14": RUN_INTERPRETER},
        {"second dir/python3": RUN_INTERPRETER},
        {
            "first/python3.14": "echo not found >&2; exit 127",
            "second dir/python3.14": RUN_INTERPRETER,
        },
        {"first/python3.14": f'[ "$PYENV_VERSION" = 3.14 ] && {RUN_INTERPRETER}'},
        {".venv/bin/python3": RUN_WITH_VERSION.format("3.11"), "first/python3.14": RUN_INTERPRETER},
        {".venv/bin/python3": RUN_INTERPRETER},
    ],
    ids=["versioned", "unversioned", "failing_shim", "inactive_pyenv", "stale_venv", "venv"],
)
def test_make_finds_the_supported_python(scripts, run_make, tmp_path):
    for name, body in scripts.items():
        write_script(tmp_path / name, body)
    result = run_make("demo")
    assert (result.returncode, result.stderr) == (0, "")
    assert f'"{INTERPRETER}" -m venv --clear .venv' in result.stdout


def test_make_installs_python_with_uv_only_when_a_target_needs_it(run_make, tmp_path):
    write_script(
        tmp_path / "first/uv",
        f'case $2 in install) : >installed;; find) [ -e installed ] && echo "{INTERPRETER}";; esac',
    )
    assert run_make("help").returncode == 0
    assert not (tmp_path / "installed").exists()
    assert f'"{INTERPRETER}" -m venv --clear .venv' in run_make("test").stdout


@pytest.mark.parametrize("version", ["3.13", "3.15", "3.14t"])
@pytest.mark.parametrize(
    ("arguments", "expected_hint"),
    [([], "install uv"), (["PYTHON=python3.14"], "another PYTHON")],
)
def test_make_rejects_other_pythons_in_one_line(
    version, arguments, expected_hint, run_make, tmp_path
):
    write_script(tmp_path / "first/python3.14", RUN_WITH_VERSION.format(version))
    result = run_make("demo", *arguments)
    [message] = result.stderr.splitlines()
    assert result.returncode == 2
    assert "needs Python 3.14" in message and expected_hint in message


def build_wheel(source_directory, output_directory):
    """Builds an sdist, and a wheel from it. Needs the package index or uv's cache."""
    options = ["--python", sys.executable, "--out-dir", output_directory]
    command = [sys.executable, "-m", "uv", "build", *options, source_directory]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def unpacked_wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    result = build_wheel(ROOT, directory)
    assert result.returncode == 0, result.stderr
    [wheel_path] = directory.glob("*.whl")
    with zipfile.ZipFile(wheel_path) as archive:
        archive.extractall(directory / "site-packages")
    return directory / "site-packages"


@pytest.mark.slow
def test_wheel_has_presets_and_tf_agents_without_its_pins(unpacked_wheel):
    vendor_directory = unpacked_wheel / "_paired_vendor"
    assert (unpacked_wheel / "paired/configs/mini.gin").is_file()
    assert {path.name for path in vendor_directory.iterdir()} == {"LICENSE", "tf_agents"}
    assert "Apache License" in (vendor_directory / "LICENSE").read_text()
    assert not list(unpacked_wheel.rglob("*.pyc"))
    [metadata_file] = unpacked_wheel.rglob("METADATA")
    assert "Requires-Dist: tf-agents" not in metadata_file.read_text()
    assert "TF-Agents" in (metadata_file.parent / "licenses/NOTICE").read_text()


@pytest.mark.slow
def test_installed_tf_agents_takes_priority_over_vendored_copy(unpacked_wheel, tmp_path):
    site_directory = shutil.copytree(unpacked_wheel, tmp_path / "site-packages")

    def find_tf_agents():
        source = (
            "import importlib.util, site, sys; site.addsitedir(sys.argv[1]); "
            "print(importlib.util.find_spec('tf_agents').origin, end='')"
        )
        command = [sys.executable, "-I", "-S", "-c", source, site_directory]
        return Path(subprocess.check_output(command, text=True)).parent

    assert find_tf_agents() == site_directory / "_paired_vendor/tf_agents"
    (site_directory / "tf_agents").mkdir()
    (site_directory / "tf_agents/__init__.py").touch()
    assert find_tf_agents() == site_directory / "tf_agents"


@pytest.mark.slow
def test_build_fails_when_the_vendored_wheel_has_another_hash(tmp_path):
    for name in ("pyproject.toml", "hatch_build.py", "README.md", "LICENSE", "NOTICE"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "requirements").mkdir()
    requirement = f"tf-agents==0.19.0 --hash=sha256:{'0' * 64}\n"
    (tmp_path / "requirements/vendored.txt").write_text(requirement)
    result = build_wheel(tmp_path, tmp_path / "dist")
    assert result.returncode != 0
    assert "Hash mismatch" in result.stderr
    assert not list(tmp_path.rglob("*.whl"))
