"""Preparation that the published clusterers share."""

import numpy as np
from scipy import sparse

from techrep.errors import InputError
from techrep.kernels.sparse import cell_totals


def scale_cells(counts: sparse.csr_array, scale: np.ndarray | None) -> sparse.csr_array:
    """Multiply each cell by its factor, or with None bring it to the median total. Empty cells stay empty."""
    if scale is None:
        totals = cell_totals(counts)
        scale = np.median(totals[totals > 0]) / np.maximum(totals, 1)
    values = counts.data * np.repeat(np.asarray(scale, np.float64), np.diff(counts.indptr))
    return sparse.csr_array((values, counts.indices, counts.indptr), shape=counts.shape)


def check_input(counts: sparse.csr_array, n_cells: int, k: int | None, method: str) -> None:
    """Refuse counts from which `method` cannot put `n_cells` cells into k clusters."""
    if not counts.data.any():
        raise InputError(f"{method} has nothing to cluster: every count is zero.")
    if n_cells < 2:
        raise InputError(f"{method} needs at least 2 cells, and has {n_cells}.")
    if k is not None and not 1 <= k <= n_cells:
        raise InputError(f"{method} cannot make {k} clusters from {n_cells:,} cells.")
