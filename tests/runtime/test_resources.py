from types import SimpleNamespace

import pytest

from techrep.errors import InputError
from techrep.runtime import resources

GB = 2**30


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A machine with 64 cores and 500 GB, and the given control groups."""
    for name in (*resources.CORE_VARIABLES, "SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=500 * GB))
    monkeypatch.setattr(resources, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(resources, "OWN_CGROUPS", tmp_path / "own")

    def with_files(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    return with_files


def test_without_limits(machine):
    assert [resources.available_threads(n) for n in (None, 3, 100)] == [64, 3, 64]
    assert resources.available_memory() == 500 * GB


def test_the_limit_of_a_parent_cgroup_binds(machine):
    machine(
        {
            "own": "0::/job/step",
            "job/step/cpu.max": "max 100000",
            "job/step/memory.max": "max",
            "job/cpu.max": "250000 100000",
            "job/memory.max": 8 * GB,
            "job/memory.current": 7 * GB,
            "job/memory.stat": f"anon {2 * GB}\nactive_file {GB}\ninactive_file {4 * GB}",
        }
    )
    assert (resources.available_threads(None), resources.available_memory()) == (3, 6 * GB)
    resources.require_memory(5 * GB, "This")
    with pytest.raises(InputError, match=r"This needs about 7\.5 GB of memory, and this job has 6\.4 GB left"):
        resources.require_memory(7 * GB, "This")


@pytest.mark.parametrize(("quota", "threads"), [(200000, 2), (-1, 64)])
def test_a_container_with_cgroups_version_1(machine, quota, threads):
    machine(
        {
            "own": "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc",
            "cpu,cpuacct/cpu.cfs_quota_us": quota,
            "cpu,cpuacct/cpu.cfs_period_us": 100000,
            "memory/memory.limit_in_bytes": 4 * GB,
            "memory/memory.usage_in_bytes": GB,
        }
    )
    assert (resources.available_threads(None), resources.available_memory()) == (threads, 3 * GB)


def test_a_scheduler_that_does_not_enforce_its_limits(machine, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "4")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "10240")
    assert resources.available_threads(16) == 4
    assert 30 * GB < resources.available_memory() < 40 * GB
