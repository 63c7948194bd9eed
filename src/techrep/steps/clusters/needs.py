"""What each step needs for a matrix of a given size, for a pipeline that must ask before the step starts.

docs/benchmarks/pipeline.md has the measurements.
"""

from functools import partial
from typing import Any

from techrep.clustering.parameters import METHODS, ClusterSettings
from techrep.clustering.registry import clusterer_named
from techrep.steps.clusters.clustering_job import can_blend, worker_bytes

_PROGRAM_BYTES = 1e9
_WORKER_BYTES = 4e8
_MATRIX_BYTES_PER_COUNT = 8
_BYTES_PER_CELL = 4_000
_BYTES_PER_LABEL = 16
_SECONDS_PER_COUNT = 1e-7
_SECONDS_PER_PAIR = 5e-6


def task_needs(cells: int, genes: int, nonzeros: int) -> dict[str, Any]:
    """Bytes, and seconds of one core for one replicate. Every clusterer is listed, so that the choice can come later.

    A clustering task needs `shared` once and its method's `bytes` for each core, or `bytes_in_parts` if it draws
    calibrated replicates itself. A scoring task needs `scoring` once and `labelling` for each replicate and resolution.
    """
    matrix = _MATRIX_BYTES_PER_COUNT * nonzeros
    # Dropping a cell or a spike-in makes a second matrix.
    shared = _PROGRAM_BYTES + 2 * matrix + _BYTES_PER_CELL * cells
    return {
        "matrix": matrix,
        "shared": int(shared),
        "fit": int(shared + matrix),
        "scoring": int(shared + _PROGRAM_BYTES),
        "labelling": _BYTES_PER_LABEL * cells,
        # The user's own program starts afresh for each replicate, and reads it as text.
        "command_seconds": round(30 + 1e-6 * cells * genes, 3),
        "methods": {method: _method_needs(method, cells, nonzeros) for method in METHODS},
    }


def _method_needs(method: str, cells: int, nonzeros: int) -> dict[str, Any]:
    clusterer = clusterer_named(method)
    working = partial(worker_bytes, clusterer, ClusterSettings(method=method), cells, nonzeros)
    # The published methods compare all pairs of cells many times over.
    pair_seconds = 3 + _SECONDS_PER_PAIR * cells**2 if clusterer.source else 0
    return {
        "bytes": int(_WORKER_BYTES + working(in_parts=False)),
        "bytes_in_parts": int(_WORKER_BYTES + working(in_parts=True)),
        "seconds": round(_SECONDS_PER_COUNT * nonzeros + pair_seconds, 3),
        "can_blend": can_blend(clusterer, cells),
        "min_counts": clusterer.min_counts,
    }
