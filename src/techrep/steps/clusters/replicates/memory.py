"""What each step needs for a matrix of a given size, for a pipeline that must ask before the step starts.

docs/benchmarks/speed.md has the measurements.
"""

from typing import Any

from techrep.clustering.parameters import MIN_COUNTS
from techrep.kernels.blocks import MOST_HELD
from techrep.kernels.lowrank import thinning

_PROGRAM_BYTES = 1e9
_MATRIX_BYTES_PER_COUNT = 8
_BYTES_PER_CELL = 4_000
_FIT_BYTES_PER_CELL = 2_000
_BYTES_PER_LABEL = 16


def fit_bytes(cells: int, nonzeros: int) -> float:
    """Beyond the matrix. In large data the fit copies only a sample of the cells."""
    return _MATRIX_BYTES_PER_COUNT * nonzeros / thinning(cells // 2) + _FIT_BYTES_PER_CELL * cells


def task_needs(cells: int, nonzeros: int) -> dict[str, Any]:
    """Bytes, and the counts that some clusterers need of a cell.

    A task with replicates needs `shared` once, and what `plan_tasks` gives for each core. A scoring task needs
    `scoring` once, and `labelling` for each replicate and resolution.
    """
    matrix = _MATRIX_BYTES_PER_COUNT * nonzeros
    # Dropping a cell or a spike-in copies a small matrix. Of a large one, only what is kept is ever loaded.
    shared = _PROGRAM_BYTES + matrix + _MATRIX_BYTES_PER_COUNT * min(nonzeros, MOST_HELD) + _BYTES_PER_CELL * cells
    return {
        "matrix": matrix,
        "shared": int(shared),
        "fit": int(shared + fit_bytes(cells, nonzeros)),
        "scoring": int(shared + _PROGRAM_BYTES),
        "labelling": _BYTES_PER_LABEL * cells,
        "min_counts": MIN_COUNTS,
    }
