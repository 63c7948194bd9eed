"""The label table, in the form that the consensus is computed from.

With H the indicator matrix of cells against every replicate's clusters, the consensus is C = H Hᵀ / R. Sums over
blocks of C are therefore products of label counts, and C itself is never needed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

UNLABELLED = -1


@dataclass(frozen=True)
class LabelTable:
    """`codes` is replicates x cells: each replicate's clusters numbered from 0, and UNLABELLED for no cluster."""

    codes: np.ndarray

    @property
    def n_replicates(self) -> int:
        return self.codes.shape[0]

    @property
    def n_cells(self) -> int:
        return self.codes.shape[1]

    @cached_property
    def _first_columns(self) -> np.ndarray:
        return np.append(0, np.cumsum(self.codes.max(axis=1).astype(np.int64) + 1))

    @property
    def n_labels(self) -> int:
        return int(self._first_columns[-1])

    def label_counts(self, groups: np.ndarray) -> np.ndarray:
        """Hᵀ G for the indicator matrix G of `groups`: how many of each group's cells carry each label."""
        counts = np.zeros((self.n_labels, groups.max() + 1), np.int32)
        _count(self.codes, self._first_columns, groups, counts)
        return counts

    def attraction(self, groups: np.ndarray) -> np.ndarray:
        """R C G, transposed: for each group and cell, how often the cell shares a cluster with the group's cells."""
        return _attraction(self.codes, self._first_columns, self.label_counts(groups))

    def between(self, groups: np.ndarray) -> np.ndarray:
        """R Gᵀ C G: how often the cells of two groups share a cluster. A cell counts as a pair with itself."""
        counts = self.label_counts(groups).astype(np.float64)
        return counts.T @ counts

    @cached_property
    def times_labelled(self) -> np.ndarray:
        """R times the diagonal of C."""
        return (self.codes != UNLABELLED).sum(axis=0)

    @cached_property
    def profiles(self) -> np.ndarray:
        """A number for each cell, equal for cells that have the same label in every replicate, by first appearance."""
        rows = np.ascontiguousarray(self.codes.T)
        return by_first_appearance(rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel())


def by_first_appearance(values: np.ndarray) -> np.ndarray:
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def by_size(labels: np.ndarray) -> np.ndarray:
    """Number clusters from 0, largest first. Unlabelled cells stay so."""
    labelled = labels != UNLABELLED
    numbers = by_first_appearance(labels[labelled])
    renumbered = np.full(len(labels), UNLABELLED, np.int32)
    renumbered[labelled] = np.argsort(np.argsort(-np.bincount(numbers), kind="stable"))[numbers]
    return renumbered


def first_members(groups: np.ndarray) -> np.ndarray:
    return np.unique(groups, return_index=True)[1]


@njit(cache=True, nogil=True)
def agreement(labels: np.ndarray, others: np.ndarray, shared: np.ndarray) -> None:
    """Fill `shared` with the number of replicates in which one cell and each of the others share a cluster."""
    shared[:] = 0
    for replicate, label in enumerate(labels):
        if label != UNLABELLED:
            row = others[replicate]
            for other in range(len(row)):
                shared[other] += row[other] == label


@njit(cache=True, nogil=True)
def _count(codes: np.ndarray, first_columns: np.ndarray, groups: np.ndarray, counts: np.ndarray) -> None:
    for replicate, labels in enumerate(codes):
        for cell, group in enumerate(groups):
            if labels[cell] != UNLABELLED and group != UNLABELLED:
                counts[first_columns[replicate] + labels[cell], group] += 1


@njit(cache=True, nogil=True)
def _attraction(codes: np.ndarray, first_columns: np.ndarray, counts: np.ndarray) -> np.ndarray:
    n_cells, n_groups = codes.shape[1], counts.shape[1]
    attraction = np.empty((n_groups, n_cells), np.int32)
    # A few cells at a time, so that both their labels and the transposed result are read along cache lines.
    for first in range(0, n_cells, 64):
        sums = np.zeros((min(64, n_cells - first), n_groups), np.int32)
        for replicate in range(len(codes)):
            for cell in range(len(sums)):
                label = codes[replicate, first + cell]
                if label != UNLABELLED:
                    total, added = sums[cell], counts[first_columns[replicate] + label]
                    for group in range(n_groups):
                        total[group] += added[group]
        # Assigning a slice would take two seconds to compile.
        for group in range(n_groups):
            for cell in range(len(sums)):
                attraction[group, first + cell] = sums[cell, group]
    return attraction
