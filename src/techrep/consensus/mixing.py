"""The mixing of two clusters in the replicates, and the cuts of the tree that it supports.

Mixing is the consensus between two clusters, over the geometric mean of that within each.
It is 0 for clusters that never trade cells, and near 1 for two parts of one population. Unlike stability, it does not
fall when the clusterer chops a large, uniform cell type into pieces at random.
"""

import numpy as np

from techrep.consensus.table import LabelTable
from techrep.consensus.tree import Tree

# Splits of single populations, real or generated, mix by over 0.4 (benchmarks/clusters/structure.py).
DISTINCT_BELOW = 0.25
# The levels rise in steps of about two. In deep data all mixing is low, and wider steps skip the main types.
CUT_LEVELS = (0.01, 0.025, 0.05, 0.1, DISTINCT_BELOW)
# Fewer cells than this are strays, which neither make a split nor spoil one.
MIN_CLUSTER_CELLS = 5


def mixing_of(between: np.ndarray) -> np.ndarray:
    """From summed agreements between clusters, each pair's mixing, with 0 on the diagonal."""
    lengths = np.sqrt(np.maximum(between.diagonal(), 1))
    return between / np.outer(lengths, lengths) * (1 - np.eye(len(between)))


def most_mixed(mixed: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cluster, the one that it mixes with most (-1 if none), and how much.

    A few stray cells say nothing against a cluster. They are the neighbour only of strays that join no cluster.
    """
    stray = sizes < MIN_CLUSTER_CELLS
    has_cluster = ~stray | (mixed[:, ~stray].max(axis=1, initial=0) >= DISTINCT_BELOW)
    counted = np.where(has_cluster[:, None] & stray, 0, mixed)
    return np.where(counted.any(axis=1), counted.argmax(axis=1), -1), counted.max(axis=1)


def supported_cuts(table: LabelTable, tree: Tree) -> list[int]:
    """In rising order, the finest cut whose clusters all mix by less than each level, where there is one."""
    between, sizes = table.between(tree.finest), np.bincount(tree.finest)
    worst = np.zeros(tree.max_k + 1)
    for k in range(tree.max_k, 1, -1):
        large = np.flatnonzero(sizes >= MIN_CLUSTER_CELLS)
        worst[k] = mixing_of(between[np.ix_(large, large)]).max(initial=0)
        kept, absorbed = tree.kept[k - 2], tree.absorbed[k - 2]
        if min(sizes[kept], sizes[absorbed]) < MIN_CLUSTER_CELLS:
            worst[k] = np.inf
        between[kept] += between[absorbed]
        between[:, kept] += between[:, absorbed]
        sizes[kept], sizes[absorbed] = sizes[kept] + sizes[absorbed], 0
    return sorted({int(np.flatnonzero(worst < level).max()) for level in CUT_LEVELS} - {1})
