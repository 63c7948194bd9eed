"""A rough map of all clusters, which says whose borders to test. No verdict on a border rests on it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from techrep.borders.cells import Cells, centred
from techrep.borders.components import fit_components

# The map has about this many cells, and each cluster gives a number within this range. Both limit the work.
CELLS, CELLS_EACH = 20_000, (12, 200)
# A cluster's neighbours are those that lie nearest to this share of its cells, or more. It was tuned on the trials.
NEIGHBOUR_SHARE = 0.15
# The means of the clusters and of the batches are fitted in turn, this many times.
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

    def touched(self, cluster: int, others: list[int]) -> list[int]:
        """Those of the `others` that lie nearest to a fair share of the cluster's cells, the one with most first."""
        votes = np.bincount(self.homes(cluster, others))
        order = np.argsort(-votes, kind="stable")
        return order[votes[order] >= NEIGHBOUR_SHARE * votes.sum()].tolist()

    def neighbours(self, clusters: list[int], populations: list[int]) -> list[tuple[int, int]]:
        """Pairs that touch, and those that it takes to connect the `clusters` of each population, and then all."""
        if len(clusters) < 2:
            return []
        # A distance of zero would be read as no link.
        distances = self.distances(clusters, clusters) + 1
        links = minimum_spanning_tree(
            distances + distances.max() * np.not_equal.outer(populations, populations)
        ).nonzero()
        pairs = [(clusters[one], clusters[other]) for one, other in zip(*links, strict=True)]
        for cluster in clusters:
            pairs += [(cluster, other) for other in self.touched(cluster, [one for one in clusters if one != cluster])]
        return sorted({(min(pair), max(pair)) for pair in pairs})


def lay_out(cells: Cells, members: list[np.ndarray]) -> Layout:
    """Principal components of a sample in which rare clusters weigh almost as much as common ones."""
    samples = [each[: np.clip(CELLS // len(members), *CELLS_EACH)] for each in members]
    sample, sizes = np.concatenate(samples), [len(each) for each in samples]
    points = fit_components(cells.sample(sample), cells.depth[sample]).points
    if cells.n_batches > 1:
        clusters, batches = np.repeat(np.arange(len(members)), sizes), cells.batches[sample]
        for _ in range(BATCH_ROUNDS):
            within = centred(points, clusters)
            points -= within - centred(within, batches)
    by_cluster = np.split(points, np.cumsum(sizes)[:-1])
    return Layout(by_cluster, np.array([np.median(each, axis=0) for each in by_cluster]))
