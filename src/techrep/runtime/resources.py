"""The cores and memory that this job may use, within the limits of its container or scheduler."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

from techrep.errors import InputError, NotEnoughMemoryError

CGROUP_ROOT = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
# Cores granted by Slurm, Grid Engine, LSF, Torque and PBS Pro. Not every site also enforces them.
CORE_VARIABLES = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "NSLOTS", "LSB_DJOB_NUMPROC", "PBS_NUM_PPN", "NCPUS")


def available_threads(requested: int | None = None) -> int:
    """The threads to use: those requested, or all, but never more than the job is allowed."""
    if requested is not None and requested < 1:
        raise InputError(f"The number of threads must be at least 1, not {requested}.")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limits = [cores, requested, *map(_setting, CORE_VARIABLES)]
    for group in _cgroups("cpu"):
        quota = _numbers(group / "cpu.max") or _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        if len(quota) == 2:
            limits.append(math.ceil(quota[0] / quota[1]))
    return min(limit for limit in limits if limit)


def available_memory() -> int:
    """The bytes that this job can still take."""
    process = psutil.Process()
    used = process.memory_info()
    free = [psutil.virtual_memory().available]
    for group in _cgroups("memory"):
        for limit in _numbers(group / "memory.max", group / "memory.limit_in_bytes"):
            taken = sum(_numbers(group / "memory.current", group / "memory.usage_in_bytes"))
            free.append(limit - taken + _file_cache(group))
    cores = _setting("SLURM_CPUS_ON_NODE") or _setting("SLURM_CPUS_PER_TASK") or 1
    if megabytes := _setting("SLURM_MEM_PER_NODE") or _setting("SLURM_MEM_PER_CPU") * cores:
        free.append(megabytes * 2**20 - used.rss)
    if hasattr(process, "rlimit") and (address_space := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free.append(address_space - used.vms)
    return max(min(free), 0)


def require_memory(n_bytes: float, what: str) -> None:
    """Refuse work that cannot fit, before it starts."""
    if n_bytes > (free := available_memory()):
        raise NotEnoughMemoryError(
            f"{what} needs about {size_text(n_bytes)} of memory, and this job has {size_text(free)} left. "
            "Give the job more memory, or less data."
        )


def size_text(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:,.1f} MB"


def _setting(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else 0


def _cgroups(controller: str) -> Iterator[Path]:
    """This process's control groups (version 1 or 2) and those above them, whose limits also bind."""
    for line in _text(OWN_CGROUPS).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            yield from (CGROUP_ROOT / controllers / level for level in (group, *group.parents))


def _numbers(*files: Path) -> list[int]:
    # "No limit" is written as "max" or -1, and so gives no number.
    return [int(word) for file in files for word in _text(file).split() if word.isdecimal()]


def _file_cache(group: Path) -> int:
    """Cached files count as used memory, but the kernel gives them up on demand."""
    counters = dict(line.split() for line in _text(group / "memory.stat").splitlines())
    return sum(int(counters.get(f"total_{name}", counters.get(name, 0))) for name in ("active_file", "inactive_file"))


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8")
    except OSError:
        return ""
