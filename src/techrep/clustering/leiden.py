"""Leiden communities of a nearest-neighbour graph."""

import random
from collections.abc import Sequence
from functools import partial

import igraph
import numpy as np
from scipy.sparse import coo_array

from techrep.clustering.coarsening import through_groups
from techrep.clustering.components import COMPONENT_OPTIONS, components
from techrep.clustering.graph import jaccard_edges, neighbour_graph
from techrep.clustering.neighbours import nearest_neighbours
from techrep.clustering.parameters import ClusterSettings
from techrep.clustering.registry import Clustered, Clusterer

ITERATIONS = 2
SORTING_COMPONENTS = 12
# Past this many cells, igraph is given small groups of cells in place of single ones.
MAX_UNGROUPED_CELLS = 2_500


def leiden(points: np.ndarray, n_neighbours: int, resolutions: Sequence[float], rng: np.random.Generator) -> np.ndarray:
    """One row of labels for each resolution, all from one graph."""
    # With like cells side by side in memory, a large graph is a third faster to walk.
    order = np.lexsort(points[:, :SORTING_COMPONENTS].T[::-1] > 0)
    neighbours = nearest_neighbours(points.take(order, axis=0), n_neighbours, rng)
    return communities_of(neighbours, resolutions, int(rng.integers(2**63)))[:, np.argsort(order)]


def communities_of(neighbours: np.ndarray, resolutions: Sequence[float], seed: int) -> np.ndarray:
    """Each resolution is seeded anew, so that its labels do not depend on which others were asked for."""
    if len(neighbours) <= MAX_UNGROUPED_CELLS:
        cells = _as_igraph(len(neighbours), *jaccard_edges(neighbours))
        labels = [_communities(*cells, None, resolution, seed) for resolution in resolutions]
    else:
        graph = neighbour_graph(neighbours)
        labels = [
            through_groups(graph, resolution, partial(_of_groups, resolution, seed), np.random.default_rng(seed))
            for resolution in resolutions
        ]
    return np.array(labels, np.int32)


def _of_groups(resolution: float, seed: int, between: coo_array, strengths: np.ndarray) -> np.ndarray:
    once = between.row < between.col
    groups = _as_igraph(len(strengths), between.row[once], between.col[once], between.data[once])
    return _communities(*groups, strengths.tolist(), resolution, seed)


def _as_igraph(
    n_nodes: int, first: np.ndarray, second: np.ndarray, weights: np.ndarray
) -> tuple[igraph.Graph, list[float]]:
    # igraph reads an iterator several times faster than an array.
    return igraph.Graph(n_nodes, zip(first.data, second.data, strict=True)), weights.tolist()


def _communities(
    graph: igraph.Graph, weights: list[float], strengths: list[float] | None, resolution: float, seed: int
) -> np.ndarray:
    igraph.set_random_number_generator(random.Random(seed))
    try:
        found = graph.community_leiden(
            "modularity", weights, resolution, n_iterations=ITERATIONS, node_weights=strengths
        )
    finally:
        igraph.set_random_number_generator(random)
    return np.array(found.membership)


def _from_components(points: np.ndarray, settings: ClusterSettings, rng: np.random.Generator) -> np.ndarray:
    return leiden(points, settings.neighbours, settings.resolution, rng)


CLUSTERER = Clusterer(
    title="Leiden",
    options=("resolution", "neighbours", "in_full", *COMPONENT_OPTIONS),
    cluster=lambda task: Clustered(_from_components(components(task), task.settings, task.rng)),
    bytes_per_cell=1_500,
    from_components=_from_components,
    details=lambda used: (
        f" (Traag et al. 2019) on a graph of {used['neighbours']} nearest neighbours with Jaccard weights, at "
        f"resolution {used['resolution']:g}"
    ),
)
