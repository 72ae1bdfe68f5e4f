"""The memory that a container or a cluster grants, and what transformers may fetch."""

from types import SimpleNamespace

import pytest

from numlens.core import memory

GIB, IN_USE = 2**30, 2**20


@pytest.fixture
def large_machine(monkeypatch, tmp_path):
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: SimpleNamespace(available=500 * GIB))
    monkeypatch.setattr(memory.psutil.Process, "memory_info", lambda self: SimpleNamespace(rss=IN_USE))
    for name in ("SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_CPUS_ON_NODE"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/", {"memory.max": 4 * GIB}),
        ("0::/slurm/job_7/step_0", {"slurm/job_7/step_0/memory.max": "max", "slurm/job_7/memory.max": 4 * GIB}),
        ("4:memory:/docker/not-mounted-here", {"memory/memory.limit_in_bytes": 4 * GIB}),
        (
            "5:cpu,cpuacct:/\n4:memory:/slurm/job_7",
            {"memory/memory.limit_in_bytes": 2**63 - 4096, "memory/slurm/job_7/memory.limit_in_bytes": 4 * GIB},
        ),
    ],
)
def test_a_control_group_limits_memory(large_machine, membership, limits):
    assert memory.available() == 500 * GIB
    memory._MEMBERSHIP.write_text(membership + "\n")
    for path, limit in limits.items():
        (memory._CGROUPS / path).parent.mkdir(parents=True, exist_ok=True)
        (memory._CGROUPS / path).write_text(f"{limit}\n")
    assert memory.available() == 4 * GIB - IN_USE


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"SLURM_MEM_PER_NODE": "4096"}, 4 * GIB - IN_USE),
        ({"SLURM_MEM_PER_CPU": "1024", "SLURM_CPUS_ON_NODE": "4"}, 4 * GIB - IN_USE),
        ({"SLURM_MEM_PER_NODE": "0"}, 500 * GIB),
    ],
)
def test_slurm_limits_memory(large_machine, monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert memory.available() == expected


def test_transformers_fetches_no_kernels_from_the_hub():
    from transformers.integrations import hub_kernels

    assert hub_kernels._TRANSFORMERS_USE_HUB_KERNELS == "NO"
