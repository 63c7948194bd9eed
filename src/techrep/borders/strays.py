"""Labels of a few cells. No test has the power to keep those, so that a test's silence is no reason to merge them."""

import numpy as np

from techrep.borders.cells import Cells
from techrep.borders.variation import row_of_each

COMPARED_CELLS = 200
# A stray is foreign at this multiple of the squared distance within which most of the cluster's own cells lie.
FOREIGN = 3.0
MOST = 0.95


def is_foreign(cells: Cells, strays: np.ndarray, cluster: np.ndarray) -> bool:
    """Whether the strays lie far further from the cluster's profile than its own cells do."""
    chosen = np.concatenate([strays, cluster[:COMPARED_CELLS]])
    counts, depth = cells.of(chosen), cells.depth[chosen]
    profile = counts[len(strays) :].sum(axis=0) / depth[len(strays) :].sum()
    weights = 1 / (profile + 1 / np.median(depth))
    rows, genes = row_of_each(counts), counts.indices
    shares = counts.data / depth[rows]
    # Less its Poisson part, the distance is the same for shallow and deep cells.
    terms = weights[genes] * shares * (shares - 1 / depth[rows] - 2 * profile[genes])
    distances = np.bincount(rows, terms) + weights @ profile**2
    # The profile's own sampling error draws it towards the cells that made it, and away from the strays.
    distances += (
        np.where(np.arange(len(chosen)) < len(strays), -1, 1) * (weights @ profile) / depth[len(strays) :].sum()
    )
    doubt = np.sqrt(2 * ((weights * profile) ** 2).sum()) / depth[: len(strays)]
    limit = FOREIGN * (max(np.quantile(distances[len(strays) :], MOST), 0) + doubt)
    return bool(np.median(distances[: len(strays)] - limit) > 0)
