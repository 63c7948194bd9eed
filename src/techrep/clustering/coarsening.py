"""Communities of a large graph, found among small groups of its cells and then settled cell by cell."""

from collections.abc import Callable

import numpy as np
from numba import njit
from scipy.sparse import coo_array, csr_array

from techrep.kernels.blocks import from_parts
from techrep.kernels.simd import LANES, prefetch
from techrep.kernels.sparse import compiled_parts, membership_of, unsigned

# The groups are communities at a resolution this many times finer, so that they seldom straddle a real border.
GROUP_RESOLUTION = 30
# Past this many groups, they are grouped in their turn.
MOST_GROUPS = 2_500
# A cell's edges are loaded this many turns before they are needed.
_AHEAD = 4


def through_groups(
    graph: csr_array,
    resolution: float,
    communities: Callable[[coo_array, np.ndarray], np.ndarray],
    rng: np.random.Generator,
) -> np.ndarray:
    """`graph` is symmetric. `communities` labels the groups, from the weights between them and their strengths."""
    strengths = graph.sum(axis=1, dtype=np.float64)
    penalty, order = resolution / strengths.sum(), rng.permutation(len(strengths))
    groups = _small_groups(graph, strengths, GROUP_RESOLUTION * resolution, order)
    member_starts, members, _ = compiled_parts(membership_of(groups))
    columns, sums = np.empty(graph.nnz, np.int32), np.empty(graph.nnz, np.float32)
    starts = _sum_ties(*compiled_parts(graph), unsigned(groups), member_starts, members, columns, sums)
    between = from_parts(starts, columns, sums, len(starts) - 1)
    if MOST_GROUPS < between.shape[0] <= len(groups) / 2:
        of_groups = through_groups(between, resolution, communities, rng)
    else:
        of_groups = communities(between.tocoo(), np.bincount(groups, strengths))
    labels = of_groups[groups].astype(np.uint32)
    _move_cells(*compiled_parts(graph), strengths, penalty, order, labels)
    return labels


def small_groups(graph: csr_array, resolution: float, order: np.ndarray) -> np.ndarray:
    """The communities that single cells form as they move, in this order. No community is joined to another."""
    return _small_groups(graph, graph.sum(axis=1, dtype=np.float64), resolution, order)


def _small_groups(graph: csr_array, strengths: np.ndarray, resolution: float, order: np.ndarray) -> np.ndarray:
    moved = np.arange(graph.shape[0], dtype=np.uint32)
    _move_cells(*compiled_parts(graph), strengths, resolution / strengths.sum(), order, moved)
    return np.cumsum(np.bincount(moved) > 0, dtype=np.int32).take(moved) - 1


@njit(inline="always")
def _load_edges(others: np.ndarray, weights: np.ndarray, first: int) -> None:
    for edge in (first, first + LANES):
        prefetch(others, edge)
        prefetch(weights, edge)


@njit(cache=True, nogil=True)
def _sum_ties(
    starts: np.ndarray,
    others: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray,
    member_starts: np.ndarray,
    members: np.ndarray,
    columns: np.ndarray,
    sums: np.ndarray,
) -> np.ndarray:
    """Fill `columns` and `sums` with the weights between the groups, and return where each group's row starts."""
    row_starts, at = np.zeros(len(member_starts), np.int64), 0
    ties, met = np.zeros(len(member_starts), np.float32), np.empty(len(member_starts), np.uint32)
    for group in range(len(member_starts) - 1):
        n_met = np.uint64(0)
        for turn in range(member_starts[group], member_starts[group + 1]):
            _load_edges(others, weights, starts[members[min(turn + _AHEAD, len(members) - 1)]])
            for edge in range(np.uint64(starts[members[turn]]), np.uint64(starts[members[turn] + 1])):
                met[n_met] = other = groups[others[edge]]
                n_met += np.uint64(ties[other] == 0)
                ties[other] += weights[edge]
        for other in met[:n_met][::-1]:
            columns[at], sums[at], ties[other] = other, ties[other], 0
            at += 1
        row_starts[group + 1] = at
    return row_starts


@njit(cache=True, nogil=True)
def _move_cells(
    starts: np.ndarray,
    others: np.ndarray,
    weights: np.ndarray,
    strengths: np.ndarray,
    penalty: float,
    order: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Leiden's local moving: each cell joins the community that gains the most modularity, until none would move."""
    totals, ties = np.zeros(len(labels)), np.zeros(len(labels))
    for cell, label in enumerate(labels):
        totals[label] += strengths[cell]
    waiting, near = np.ones(len(labels), np.bool_), np.empty(len(others), np.uint32)
    while waiting.any():
        for turn, cell in enumerate(order):
            _load_edges(others, weights, starts[order[min(turn + _AHEAD, len(order) - 1)]])
            if not waiting[cell]:
                continue
            waiting[cell], own, pull = False, labels[cell], penalty * strengths[cell]
            first, degree = np.uint64(starts[cell]), np.uint64(starts[cell + 1] - starts[cell])
            for at in range(degree):
                other = others[first + at]
                near[at] = label = labels[other]
                # The weight within a group goes wherever the group does.
                ties[label] += weights[first + at] * (other != cell)
            totals[own] -= strengths[cell]
            # The margin keeps rounding from moving a cell to and fro.
            best, most = own, ties[own] - pull * totals[own] + 1e-9
            for label in near[:degree]:
                gain, ties[label] = ties[label] - pull * totals[label], 0
                if gain > most:
                    best, most = label, gain
            totals[best] += strengths[cell]
            if best != own:
                labels[cell] = best
                for at in range(degree):
                    waiting[others[first + at]] |= near[at] != best
