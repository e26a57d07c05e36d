"""Starts a local Ray instance that is restricted to loopback, or joins an existing cluster."""

import contextlib
import logging
import os
import signal
import socket
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import ray
from ray._common.utils import get_default_ray_temp_dir
from ray._private import node, ray_constants
from ray.job_config import JobConfig

from uedcore.cpus import count_available_cores
from uedcore.errors import UserError

LOOPBACK_ENVIRONMENT = {
    # Despite its name, this binds Ray to loopback and disables address discovery on every system.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}
LOCAL_NODE_OPTIONS: dict[str, Any] = {
    "include_dashboard": False,
    "resources": {"TPU": 0},  # Ray would query a metadata server for each detected TPU.
    "object_store_memory": 80 * 2**20,  # Close to Ray's minimum. Results go to disk.
}
_CONNECT_TIMEOUT_SECONDS = 10
# A Unix socket's path has at most 103 bytes on macOS, and Ray appends up to 64 to its directory's.
_MAX_TEMP_DIRECTORY_BYTES = 39


class _IsolatedJobConfig(JobConfig):
    """Omits the driver's working and script directories, which Ray puts on workers' `sys.path`."""

    def _serialize(self) -> str:
        self._py_driver_sys_path.clear()
        return super()._serialize()


@contextlib.contextmanager
def restrict_to_loopback() -> Iterator[None]:
    """Makes nodes that start in the block listen only on loopback and contact no other host."""
    with (
        mock.patch.dict(os.environ, LOOPBACK_ENVIRONMENT),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),  # Read at import time.
        # With the dashboard and usage reports disabled, Ray still starts this server, which
        # queries the metadata addresses of three cloud providers. No option prevents that.
        mock.patch.object(node.Node, "start_api_server"),
    ):
        yield


@contextlib.contextmanager
def connect_to_ray(address: str | None) -> Iterator[None]:
    """Connects to Ray for the duration of the block. An existing connection is reused and kept.

    Args:
        address: A cluster's HOST:PORT, "auto", or None to start a local instance.

    Raises:
        UserError: `address` is invalid or unreachable, or is set although Ray is connected.
    """
    if ray.is_initialized():
        if address:
            raise UserError(
                f"ray_address={address!r} is set, but this process is already connected to Ray. "
                "Omit ray_address."
            )
        yield
        return
    options: dict[str, Any] = {
        "logging_level": logging.ERROR,
        "log_to_driver": False,
        "job_config": _IsolatedJobConfig(),
    }
    with contextlib.ExitStack() as stack:
        # Under `uv run`, Ray would upload the working directory and build an environment from it.
        stack.enter_context(
            mock.patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False)
        )
        if threading.current_thread() is threading.main_thread():  # Ray replaces this handler.
            stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        if not address:
            stack.enter_context(restrict_to_loopback())
            options["_temp_dir"] = stack.enter_context(_select_temp_directory())
        stack.callback(ray.shutdown)
        if address:
            _join_cluster(address, options)
        else:
            _start_local_instance(options)
        yield


def _select_temp_directory() -> contextlib.AbstractContextManager[str]:
    """Selects Ray's default directory, or a temporary one if its socket paths would be invalid."""
    default_directory = get_default_ray_temp_dir()
    is_short = len(os.fsencode(default_directory)) <= _MAX_TEMP_DIRECTORY_BYTES
    if is_short and Path(default_directory).is_absolute():
        return contextlib.nullcontext(default_directory)
    return tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp", ignore_cleanup_errors=True)


def _start_local_instance(options: dict[str, Any]) -> None:
    # Ray's processes inherit the signal mask, so they survive a SIGHUP while the runs are saved.
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})
    try:
        # Ray's default CPU count ignores the affinity mask and nested cgroups.
        ray.init("local", num_cpus=count_available_cores(), **LOCAL_NODE_OPTIONS, **options)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _join_cluster(address: str, options: dict[str, Any]) -> None:
    host, _, port = address.rpartition(":")
    is_host_port = host and "/" not in host and port.isdecimal() and int(port) < 2**16
    if not (is_host_port or address == "auto"):
        raise UserError(f"--ray_address must be the head's HOST:PORT, or auto, not {address!r}.")
    try:
        if is_host_port:  # Ray itself would retry for many minutes.
            socket.create_connection(
                (host.strip("[]"), int(port)), _CONNECT_TIMEOUT_SECONDS
            ).close()
        ray.init(address, **options)
    except (OSError, RuntimeError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise UserError(f"Cannot join the Ray cluster at {address}: {cause}") from None
