"""The consensus tree, and the score of each of its cuts."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from techrep.consensus.metrics import score_cluster
from techrep.consensus.table import LabelTable, agreement, by_first_appearance, by_size, first_members

# No cut has more clusters than this.
MAX_K = 300
# The tree is exact up to this many distinct label profiles.
MAX_LEAVES = 5_000
# Past that, its leaves are this many groups of like cells, whose centres are drawn in this many rounds.
GROUPS, GROUPING_ROUNDS = 3_000, 6


@dataclass(frozen=True)
class Tree:
    """The top of the tree. Cut k comes from cut k + 1 by moving the cells of absorbed[k - 1] into kept[k - 1]."""

    finest: np.ndarray  # each cell's cluster in the finest cut
    kept: np.ndarray
    absorbed: np.ndarray
    similarity: np.ndarray  # the consensus at which each of those pairs joins
    order: np.ndarray  # the cells, as the whole tree lays them out
    exact: bool

    @property
    def max_k(self) -> int:
        return len(self.kept) + 1

    def owners(self, k: int) -> np.ndarray:
        """For each cluster of the finest cut, a number shared by those that cut k joins."""
        owners = np.arange(self.max_k)
        for kept, absorbed in zip(self.kept[k - 1 :][::-1], self.absorbed[k - 1 :][::-1], strict=True):
            owners[owners == absorbed] = kept
        return owners

    def cut(self, k: int) -> np.ndarray:
        return by_size(self.owners(k)[self.finest])


def default_max_k(n_cells: int) -> int:
    """A tenth of the cells, as in the paper; small data sets still get a few cuts to choose from."""
    return min(max(n_cells // 10, min(n_cells // 2, 3), 1), MAX_K)


def build_tree(table: LabelTable, max_k: int, rng: np.random.Generator, *, complete: bool = False) -> Tree:
    """Average or complete linkage on 1 - C. Ties go by the order of the cells, which the caller fixes."""
    leaves = table.profiles
    exact = leaves.max() < MAX_LEAVES
    if not exact:
        leaves = _group_like_cells(table, rng)
    if leaves.max() + 1 < max_k:
        # Cut k has exactly k clusters, so some identical cells must stand alone.
        spare = np.setdiff1d(np.arange(table.n_cells), first_members(leaves))[: max_k - leaves.max() - 1]
        leaves = leaves.copy()
        leaves[spare] = leaves.max() + 1 + np.arange(len(spare))
    sizes = np.bincount(leaves).astype(np.float64)
    sums = _between_identical(table, leaves) if exact else table.between(leaves)
    if complete:
        sums /= np.outer(sizes, sizes)
        sizes = np.ones(len(sizes))
    kept, absorbed, similarity = _link(sums, sizes, complete)
    by_height = np.argsort(-similarity, kind="stable")
    kept, absorbed, similarity = kept[by_height], absorbed[by_height], similarity[by_height]

    members = {leaf: [leaf] for leaf in range(len(sizes))}
    below = len(sizes) - max_k
    owner = np.zeros(len(sizes), np.int64)
    for step in range(len(sizes)):
        if step == below:
            for cluster, held in enumerate(members.values()):
                owner[held] = cluster
        if step < len(kept):
            members[kept[step]] += members.pop(absorbed[step])
    (laid_out,) = members.values()
    order = np.argsort(np.argsort(laid_out)[leaves], kind="stable")
    top = (owner[kept[below:]][::-1], owner[absorbed[below:]][::-1], similarity[below:][::-1] / table.n_replicates)
    return Tree(owner[leaves], *top, order, bool(exact))


def score_cuts(table: LabelTable, tree: Tree, *, weighted: bool = False) -> np.ndarray:
    """The mean cluster score of each cut, from k = 1. Each merge changes one cluster, so only that one is scored."""
    attraction = table.attraction(tree.finest)
    clusters = tree.finest.astype(np.int16)
    sizes = np.bincount(clusters)
    scores = np.array([np.subtract(*score_cluster(table, row, clusters == at)) for at, row in enumerate(attraction)])
    means = np.empty(tree.max_k)
    for k in range(tree.max_k, 0, -1):
        if k < tree.max_k:
            kept, absorbed = tree.kept[k - 1], tree.absorbed[k - 1]
            clusters[clusters == absorbed] = kept
            attraction[kept] += attraction[absorbed]
            sizes[kept], sizes[absorbed] = sizes[kept] + sizes[absorbed], 0
            scores[kept] = np.subtract(*score_cluster(table, attraction[kept], clusters == kept))
        means[k - 1] = np.average(scores, weights=sizes if weighted else sizes > 0)
    return means


def _between_identical(table: LabelTable, groups: np.ndarray) -> np.ndarray:
    """`table.between`, several times faster, for groups whose cells have the same labels."""
    sizes, codes = np.bincount(groups).astype(float), np.ascontiguousarray(table.codes[:, first_members(groups)])
    sums, shared = np.empty((len(sizes), len(sizes))), np.empty(len(sizes), np.int16)
    for row, size, labels in zip(sums, sizes, np.ascontiguousarray(codes.T), strict=True):
        agreement(labels, codes, shared)
        np.multiply(shared, size * sizes, out=row)
    return sums


def _group_like_cells(table: LabelTable, rng: np.random.Generator) -> np.ndarray:
    """Give each cell to the most alike of a few thousand. Later ones are drawn where none is near, as in k-means++."""
    distinct = first_members(table.profiles)
    cells = np.ascontiguousarray(table.codes[:, distinct].T)
    nearest, likeness = np.zeros(len(cells), np.int64), np.full(len(cells), -1, np.int16)
    weights = np.bincount(table.profiles).astype(np.float64)
    for _ in range(GROUPING_ROUNDS):
        chances = weights * (table.n_replicates + 0.01 - likeness) ** 2
        centres = rng.choice(len(cells), GROUPS // GROUPING_ROUNDS, replace=False, p=chances / chances.sum())
        _assign(cells, np.ascontiguousarray(cells[centres].T), centres, nearest, likeness)
    return by_first_appearance(nearest[table.profiles])


@njit(cache=True, nogil=True)
def _assign(
    cells: np.ndarray, centres: np.ndarray, names: np.ndarray, nearest: np.ndarray, likeness: np.ndarray
) -> None:
    shared = np.empty(len(names), np.int16)
    for cell, labels in enumerate(cells):
        agreement(labels, centres, shared)
        best = shared.argmax()
        if shared[best] > likeness[cell]:
            nearest[cell], likeness[cell] = names[best], shared[best]


@njit(cache=True, nogil=True, error_model="numpy")
def _link(sums: np.ndarray, sizes: np.ndarray, complete: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Agglomerate by nearest-neighbour chains. SciPy's linkage cannot weigh leaves, nor keep ties exact.

    `sums` holds the agreements summed over the pairs of two clusters, and is overwritten.
    """
    n = len(sizes)
    kept, absorbed, similarity = np.empty(n - 1, np.int64), np.empty(n - 1, np.int64), np.empty(n - 1)
    alive, chain, length = np.arange(n), np.empty(n, np.int64), 0
    for step in range(n - 1):
        if length == 0:
            chain[0], length = alive[0], 1
        while True:
            tip = chain[length - 1]
            previous = chain[length - 2] if length > 1 else -1
            best, best_mean = previous, sums[tip, previous] / (sizes[tip] * sizes[previous]) if length > 1 else -1.0
            for other in alive:
                mean = sums[tip, other] / (sizes[tip] * sizes[other])
                if mean > best_mean and other != tip:
                    best, best_mean = other, mean
            if best == previous:
                break
            chain[length] = best
            length += 1
        length -= 2
        first, second = min(tip, best), max(tip, best)
        kept[step], absorbed[step], similarity[step] = first, second, best_mean
        alive = alive[alive != second]
        for other in alive:
            joined = (
                min(sums[first, other], sums[second, other]) if complete else sums[first, other] + sums[second, other]
            )
            sums[first, other] = sums[other, first] = joined
        if not complete:
            sizes[first] += sizes[second]
    return kept, absorbed, similarity
