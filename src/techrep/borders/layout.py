"""A rough map of all clusters, which says whose borders to test. No verdict on a border rests on it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from techrep.borders.cells import Cells, centred
from techrep.borders.variation import find_variation
from techrep.kernels.dispersion import gene_spread
from techrep.kernels.lowrank import CentredMatrix, principal_components
from techrep.kernels.sparse import select_genes

CELLS = 20_000
CELLS_EACH = (12, 200)
GENES = 2_000
COMPONENTS = 38
# A cluster's neighbours are those that lie nearest to this share of its cells, or more.
NEIGHBOUR_SHARE = 0.15
BATCH_ROUNDS = 10


@dataclass(frozen=True)
class Layout:
    points: list[np.ndarray]  # of each cluster's first cells
    centres: np.ndarray

    def distances(self, clusters: list[int], others: list[int]) -> np.ndarray:
        return cdist(self.centres[clusters], self.centres[others])

    def homes(self, cluster: int, others: list[int]) -> np.ndarray:
        """For each of the cluster's cells, the nearest of the `others`."""
        return np.array(others)[cdist(self.points[cluster], self.centres[others]).argmin(axis=1)]

    def neighbours(self, clusters: list[int]) -> list[tuple[int, int]]:
        """Pairs that touch, and those that it takes to connect all the `clusters`."""
        if len(clusters) < 2:
            return []
        # A distance of zero would be read as no link.
        links = minimum_spanning_tree(self.distances(clusters, clusters) + 1).nonzero()
        pairs = [(clusters[one], clusters[other]) for one, other in zip(*links, strict=True)]
        for cluster in clusters:
            homes = self.homes(cluster, [other for other in clusters if other != cluster])
            pairs += [
                (cluster, int(home)) for home in np.flatnonzero(np.bincount(homes) >= NEIGHBOUR_SHARE * len(homes))
            ]
        return sorted({(min(pair), max(pair)) for pair in pairs})


def lay_out(cells: Cells, members: list[np.ndarray]) -> Layout:
    """Principal components of a sample in which rare clusters weigh almost as much as common ones."""
    samples = [each[: np.clip(CELLS // len(members), *CELLS_EACH)] for each in members]
    sample, sizes = np.concatenate(samples), [len(each) for each in samples]
    points = _components(cells.of(sample), cells.depth[sample])
    if cells.n_batches > 1:
        clusters, batches = np.repeat(np.arange(len(members)), sizes), cells.batches[sample]
        for _ in range(BATCH_ROUNDS):
            within = centred(points, clusters)
            points -= within - centred(within, batches)
    by_cluster = np.split(points, np.cumsum(sizes)[:-1])
    return Layout(by_cluster, np.array([np.median(each, axis=0) for each in by_cluster]))


def _components(counts: csr_array, depth: np.ndarray) -> np.ndarray:
    variation = find_variation(gene_spread(counts, depth), depth, GENES)
    if not len(variation.genes):
        return np.zeros((len(depth), 1))
    counts = select_genes(counts, variation.genes)
    genes = counts.indices
    levels = variation.levels(counts.data, np.repeat(depth, np.diff(counts.indptr)), genes)
    means, squares = (np.bincount(genes, each, counts.shape[1]) / len(depth) for each in (levels, levels**2))
    scale = np.sqrt(variation.worth / np.maximum(squares - means**2, 1e-6 * squares))
    scaled = csr_array(((levels * scale[genes]).astype(np.float32), genes, counts.indptr), counts.shape)
    matrix = CentredMatrix(scaled, np.ones((len(depth), 1), np.float32), (means * scale).astype(np.float32)[:, None])
    scores, strengths, _ = principal_components(matrix, COMPONENTS, np.random.default_rng(0), iterations=4)
    # The weakest component stands for noise.
    return scores * np.sqrt(1 - (strengths[-1] / np.maximum(strengths, 1e-9)) ** 2)
