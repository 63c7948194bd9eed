"""Each cell's nearest cells: exact in small data, and from the nearest few of many k-means lists in large data."""

import faiss
import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros

from techrep.kernels.simd import LANES, lanes_below

MAX_EXACT_CELLS = 8_000
CELLS_PER_LIST = 250
LISTS_SEARCHED = 8
# A block of distances this size stays in the processor's cache.
_BLOCK_VALUES = 2**16
_FAR = np.float32(1e30)
_NO_NEIGHBOUR = np.int64(_FAR.view(np.int32)) << 32 | 0xFFFFFFFF


def nearest_neighbours(points: np.ndarray, n_neighbours: int, rng: np.random.Generator) -> np.ndarray:
    """For each point, its nearest points by Euclidean distance, itself included; -1 where too few were found.

    Each list meets all the points that search it in a few matrix products, which is faster than faiss's own search.
    """
    points = np.ascontiguousarray(points, np.float32)
    # A key is a squared distance's bits above a point's number, so that keys sort as the distances do.
    keys = np.full((len(points), min(n_neighbours, len(points))), _NO_NEIGHBOUR)
    # A row of `asking` times one of `listed` is their squared distance.
    squares, ones = (points**2).sum(axis=1), np.ones(len(points), np.float32)
    asking, listed = np.column_stack([points, squares, ones]), np.column_stack([-2 * points, ones, squares])
    for askers, members in _searches(points, rng):
        # Whole vectors of columns. The spare ones are further than any point.
        columns = np.zeros((listed.shape[1], len(members) + -len(members) % LANES), np.float32)
        columns[-1] = 2 * _FAR
        columns[:, : len(members)] = listed[members].T
        height = max(_BLOCK_VALUES // max(len(members), 1), 64)
        for first in range(0, len(askers), height):
            rows = askers[first : first + height]
            _keep_nearest(asking[rows] @ columns, rows, members, keys)
    return keys.astype(np.int32)


def _searches(points: np.ndarray, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
    """Pairs of the points that search a list, and its members. Every point searches its own list first."""
    if len(points) <= MAX_EXACT_CELLS:
        return [(np.arange(len(points)),) * 2]
    n_lists, seed = len(points) // CELLS_PER_LIST, int(rng.integers(2**31))
    kmeans = faiss.Kmeans(points.shape[1], n_lists, niter=5, max_points_per_centroid=40, seed=seed)
    kmeans.train(points)
    nearest = kmeans.index.search(points, LISTS_SEARCHED)[1]

    def by_list(lists: np.ndarray) -> list[np.ndarray]:
        flat = lists.ravel().astype(np.min_scalar_type(n_lists))
        borders = np.cumsum(np.bincount(flat, minlength=n_lists))[:-1]
        return np.split(np.argsort(flat, kind="stable") // lists.shape[1], borders)

    members = by_list(nearest[:, :1])
    return [*zip(members, members, strict=True), *zip(by_list(nearest[:, 1:]), members, strict=True)]


@njit(cache=True)
def _keep_nearest(block: np.ndarray, askers: np.ndarray, members: np.ndarray, keys: np.ndarray) -> None:
    """Insert the members that are nearer than an asker's furthest neighbour so far, keeping its keys in order."""
    width, last = np.uint64(keys.shape[1]), keys.shape[1] - 1
    for row, asker in enumerate(askers):
        for first in range(0, len(members), LANES):
            furthest = np.int32(keys[asker, last] >> 32).view(np.float32)
            nearer = lanes_below(block, row * block.shape[1] + first, furthest)
            while nearer:
                column = np.uint64(first + trailing_zeros(nearer))
                nearer &= nearer - 1
                key = np.maximum(np.int64(np.float32(block[row, column]).view(np.int32)), 0) << 32 | members[column]
                # Without a branch: where the key goes cannot be predicted.
                before = 0
                for place in range(width):
                    held = keys[asker, place]
                    keys[asker, place], before = min(held, max(before, key)), held
