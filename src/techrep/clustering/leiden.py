"""Leiden communities of a nearest-neighbour graph."""

import random
from collections.abc import Sequence

import igraph
import numpy as np
from numba import njit

from techrep.clustering.neighbours import nearest_neighbours

ITERATIONS = 2
SORTING_COMPONENTS = 12


def neighbour_graph(neighbours: np.ndarray) -> tuple[igraph.Graph, list[float]]:
    """Join each cell to its neighbours. An edge weighs the Jaccard index of its two cells' neighbourhoods."""
    first, second, weights = _edges(neighbours)
    # igraph reads an iterator several times faster than an array.
    return igraph.Graph(len(neighbours), zip(first.data, second.data, strict=True)), weights.tolist()


def leiden(points: np.ndarray, n_neighbours: int, resolutions: Sequence[float], rng: np.random.Generator) -> np.ndarray:
    """One row of labels for each resolution, all from one graph."""
    # With like cells side by side in memory, Leiden is a third faster on a large graph.
    order = np.lexsort(points[:, :SORTING_COMPONENTS].T[::-1] > 0)
    graph, weights = neighbour_graph(nearest_neighbours(points[order], n_neighbours, rng))
    seed = int(rng.integers(2**63))
    labels = []
    try:
        for resolution in resolutions:
            # Seeded anew, so that a resolution's labels do not depend on which others were asked for.
            igraph.set_random_number_generator(random.Random(seed))
            found = graph.community_leiden("modularity", weights, resolution=resolution, n_iterations=ITERATIONS)
            labels.append(found.membership)
    finally:
        igraph.set_random_number_generator(random)
    return np.array(labels, np.int32)[:, np.argsort(order)]


@njit(cache=True)
def _edges(neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    first, second = np.empty(neighbours.size, np.int32), np.empty(neighbours.size, np.int32)
    weights, at = np.empty(neighbours.size), 0
    # The last place takes the marks of -1.
    near = np.zeros(len(neighbours) + 1, np.bool_)
    for cell, own in enumerate(neighbours):
        near[own] = True
        near[-1] = False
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
        near[own] = False
    return first[:at], second[:at], weights[:at]
