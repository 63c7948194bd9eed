"""Numba keys its cache by processor. Compiling for a family lets the image's cache serve all the nodes of a cluster."""

import os
from pathlib import Path

X86_64_V3 = {"avx2", "bmi2", "fma", "movbe"}

if "NUMBA_CPU_NAME" not in os.environ:
    modern = X86_64_V3.issubset(Path("/proc/cpuinfo").read_text().split())
    os.environ.update(NUMBA_CPU_NAME="x86-64-v3" if modern else "generic", NUMBA_CPU_FEATURES="")
