"""Build hook that vendors the unmodified TF-Agents package into the wheel.

TF-Agents 0.19, its last release, pins versions of pygame and typing-extensions that do not
install on Python 3.14, and a package cannot override the pins of its dependencies.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

VENDOR_DIRECTORY = "_paired_vendor"


def install_requirements(requirements_file: Path, target_directory: Path) -> None:
    """Installs hash-checked wheels, without their dependencies, into `target_directory`.

    Uses the installer that runs the build, so that its index configuration applies.

    Raises:
        subprocess.CalledProcessError: A download failed or a hash does not match.
    """
    if uv_path := os.environ.get("UV"):  # uv sets this for its subprocesses.
        command = [uv_path, "pip", "install", "--python", sys.executable, "--link-mode=copy"]
    else:
        command = [sys.executable, "-m", "pip", "install", "--no-user", "--no-compile"]
    command += ["--no-deps", "--require-hashes", "--only-binary=:all:"]
    command += ["--target", str(target_directory), "-r", str(requirements_file)]
    subprocess.run(command, check=True)


class VendorHook(BuildHookInterface):
    """Adds TF-Agents, its license and a `.pth` file to standard and editable wheels."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._staging_directory = tempfile.TemporaryDirectory()
        staging_path = Path(self._staging_directory.name)
        install_requirements(Path(self.root, "requirements", "vendored.txt"), staging_path)

        # A .pth entry follows site-packages in sys.path, so an installed TF-Agents takes priority.
        pth_file = staging_path / f"{VENDOR_DIRECTORY}.pth"
        pth_file.write_text(f"{VENDOR_DIRECTORY}\n", encoding="utf-8")
        # The rest of dist-info is omitted: `pip check` would report its pins.
        [license_file] = staging_path.glob("tf_agents-*.dist-info/LICENSE")
        build_data["force_include"] |= {
            str(staging_path / "tf_agents"): f"{VENDOR_DIRECTORY}/tf_agents",
            str(license_file): f"{VENDOR_DIRECTORY}/LICENSE",
            str(pth_file): pth_file.name,
        }

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._staging_directory.cleanup()
