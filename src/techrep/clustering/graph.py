"""The graph of nearest neighbours."""

import numpy as np
from numba import njit
from scipy.sparse import csr_array


def neighbour_graph(neighbours: np.ndarray) -> csr_array:
    """Join each cell to its neighbours. An edge weighs the Jaccard index of its two cells' neighbourhoods."""
    # Sorted here, the edges need no slower sorting by SciPy.
    first, second, weights = jaccard_edges(np.sort(neighbours, axis=1))
    starts = np.searchsorted(first, np.arange(len(neighbours) + 1, dtype=np.int32)).astype(np.int32)
    one_way = csr_array((weights.astype(np.float32), second, starts), shape=(len(neighbours),) * 2)
    return one_way + one_way.T


@njit(cache=True, nogil=True)
def jaccard_edges(neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    first, second = np.empty(neighbours.size, np.int32), np.empty(neighbours.size, np.int32)
    weights, at = np.empty(neighbours.size), 0
    # The last place takes the marks of -1.
    near = np.zeros(len(neighbours) + 1, np.bool_)
    for cell, own in enumerate(neighbours):
        for other in own:
            near[other] = other >= 0
        for other in own:
            if other < 0 or other == cell:
                continue
            shared, mutual = 0, False
            for theirs in neighbours[other]:
                shared += near[theirs]
                mutual |= theirs == cell
            if shared and (cell < other or not mutual):
                first[at], second[at], weights[at] = cell, other, shared / (2 * len(own) - shared)
                at += 1
        for other in own:
            near[other] = False
    return first[:at], second[:at], weights[:at]
