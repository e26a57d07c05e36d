"""CPU and memory limits, on mock cgroup trees."""

import os

import proclimits
import psutil
import pytest

from paired.training.memory import get_memory_limit
from uedcore.cpus import count_available_cores

GIB = 2**30
CPU_COUNT = 64


def format_v1_files(cpus, memory):
    return {
        "cpu.cfs_quota_us": int(cpus * 100_000) if cpus else -1,
        "cpu.cfs_period_us": 100_000,
        "memory.limit_in_bytes": memory or 2**63 - 4096,
        "memory.usage_in_bytes": 0,
        "memory.stat": "total_inactive_file 0",
    }


def format_v2_files(cpus, memory):
    return {
        "cgroup.controllers": "cpu memory",
        "cpu.max": f"{int(cpus * 100_000) if cpus else 'max'} 100000",
        "memory.max": memory or "max",
        "memory.current": 0,
        "memory.stat": "inactive_file 0",
    }


@pytest.fixture(params=[1, 2], ids=["v1", "v2"])
def create_cgroups(request, tmp_path, monkeypatch):
    """Yields a function that mocks cgroups from (cpus, memory) limits, ordered root to leaf."""

    def create_hierarchy(limits):
        mount_point, is_v1 = tmp_path / "cgroup", request.param == 1
        for depth, limit in enumerate(limits):
            directory = mount_point.joinpath(*["child"] * depth)
            directory.mkdir()
            for name, value in (format_v1_files if is_v1 else format_v2_files)(*limit).items():
                (directory / name).write_text(f"{value}\n")
        cgroup_path = "/" + "/".join(["child"] * (len(limits) - 1))
        file_system = "cgroup cgroup rw,cpu,memory" if is_v1 else "cgroup2 cgroup2 rw"
        system_files = {
            "_PROC_SELF_CGROUP": f"1:cpu,memory:{cgroup_path}" if is_v1 else f"0::{cgroup_path}",
            "_PROC_SELF_MOUNTINFO": f"36 27 0:32 / {mount_point} rw - {file_system}",
            "_PROC_MEMINFO": f"MemTotal: {256 * GIB // 1024} kB",
            "_SYS_CPU_ONLINE": f"0-{CPU_COUNT - 1}",
        }
        for name, contents in system_files.items():
            (tmp_path / name).write_text(f"{contents}\n")
            monkeypatch.setattr(f"proclimits._cgroup.{name}", tmp_path / name)
        monkeypatch.setattr(os, "process_cpu_count", lambda: CPU_COUNT)
        proclimits.clear_cache()

    yield create_hierarchy
    proclimits.clear_cache()


@pytest.mark.parametrize(
    ("limits", "expected_cpus", "expected_memory"),
    [
        pytest.param([(4, 8 * GIB)], 4, 8 * GIB, id="container"),
        pytest.param([(0.25, GIB // 2)], 1, GIB // 2, id="fraction"),
        pytest.param([(None, None), (2.5, GIB)], 3, GIB, id="leaf cgroup"),
        pytest.param([(None, None), (6, 2 * GIB), (None, None)], 6, 2 * GIB, id="ancestor"),
        pytest.param([(8, 2 * GIB), (3, 4 * GIB), (5, 3 * GIB)], 3, 2 * GIB, id="lowest"),
        pytest.param([(None, None)] * 2, CPU_COUNT, psutil.virtual_memory().total, id="unlimited"),
    ],
)
def test_lowest_limit_applies(create_cgroups, limits, expected_cpus, expected_memory):
    create_cgroups(limits)
    assert (count_available_cores(), get_memory_limit()) == (expected_cpus, expected_memory)


def test_affinity_mask_below_quota_applies(create_cgroups, monkeypatch):
    create_cgroups([(4, None)])
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)
    assert count_available_cores() == 2
