"""Process-wide settings that must precede the import of TensorFlow and TF-Agents."""

import os
import sys
import warnings

import gym_notices.notices

_VECTOR_WIDTH_FLAG = "xla_cpu_prefer_vector_width"
_ALLOCATOR_LIMIT_MB = 2**37  # 2**57 bytes, the largest virtual address space of x86-64.


def configure_tensorflow() -> None:
    """Sets TensorFlow's environment variables. Only the Keras version overrides the user's."""
    os.environ["TF_USE_LEGACY_KERAS"] = "1"  # TF-Agents does not run on Keras 3.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # Unused by XLA, and prints a banner.
    # This allocator reuses buffers between compiled calls. It grows on demand, by default to 64 GB.
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "1")
    os.environ.setdefault("TF_CPU_BFC_MEM_LIMIT_IN_MB", str(_ALLOCATOR_LIMIT_MB))
    xla_flags = os.environ.get("XLA_FLAGS", "")
    if _VECTOR_WIDTH_FLAG not in xla_flags:  # XLA's default is 256 bits, even with AVX-512.
        os.environ["XLA_FLAGS"] = f"--{_VECTOR_WIDTH_FLAG}=512 {xla_flags}".strip()


def suppress_import_warnings() -> None:
    """Suppresses the known messages from importing TF-Agents and Gym, without importing them."""
    gym_notices.notices.notices.clear()  # Gym, which TF-Agents imports, prints these to stderr.
    sys.meta_path.insert(0, _WarningFilterHook())


class _WarningFilterHook:
    """An import hook that finds no module, and adds each warning filter just before it is needed.

    A filter added earlier would be shadowed by the one that Gym prepends when it is imported.
    """

    def find_spec(self, module_name: str, path: object, target: object = None) -> None:
        if module_name == "tf_agents":  # Warns when it is compiled, which uv defers to import.
            warnings.filterwarnings(
                "ignore", "\"is( not)?\" with 'tuple' literal", SyntaxWarning, r".*\btf_agents\b"
            )
        elif module_name == "gym.envs":  # Loads gym-minigrid as a plugin.
            warnings.filterwarnings(
                "ignore", "The package name gym_minigrid has been deprecated", DeprecationWarning
            )
