"""The one statistic for a gap: how few edges of a neighbour graph cross between two groups of cells.

The cells are put in order from one group to the other, along the graph, and so along any bend. The edges that cross
each place in that order count the cells that lie there.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import betainc

from techrep.clustering.neighbours import nearest_among

# A gap is a neck that is under this share of the sides' width, at this level of significance. Both were tuned on the
# trials, as were the numbers of neighbours and the quantile below.
GAP_WIDTH, GAP_BELOW = 0.7, 0.05
# With fewer cells on a side, the binomial test cannot reach that level.
FEWEST_CELLS = 8
# The smaller side gives at most this many cells, which limits the work.
MOST_CELLS = 1_000
# The larger side gives this many times the smaller one's cells, or this many cells: those that lie nearest.
NEAREST_RATIO, NEAREST_CELLS = 2, 100
# Few neighbours show a neck sharply. But along a thin path, a cut meets only as many cells as each has neighbours.
# So where the sides are under this many cells wide, the neck is measured again with more.
NEIGHBOURS, THIN_BELOW = 15, 30
# There the edges also follow the square of the cells' density, so chance makes deeper necks.
THIN_GAP_WIDTH = 0.6
# There each cell has this share of the smaller side as its neighbours, up to this many.
NEIGHBOUR_SHARE, MOST_NEIGHBOURS = 0.8, 60
# A side's width is this quantile of its cuts. The widest of many cuts along a path is wide by chance.
WIDE = 0.75
# What each step along the graph forgets of a cell's side. It keeps the system of equations regular.
LEAK = 0.01


class Neck(NamedTuple):
    """Both counts are in cells: one that lies on a cut sends half of its edges across."""

    between: float  # at the narrowest place between the sides
    within: float  # at a wide place of the narrower side
    limit: float = GAP_WIDTH

    @property
    def p_value(self) -> float:
        """The binomial test of two counts, against a ratio of `limit`."""
        return float(betainc(self.within, self.between + 1, 1 / (1 + self.limit))) if self.within else 1.0

    @property
    def is_gap(self) -> bool:
        return self.p_value < GAP_BELOW


def facing_cells(points: np.ndarray, one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The smaller side, and the part of the larger that faces it. Thinning one side alone would make a neck."""
    small, large = sorted((one, other), key=lambda side: (len(side), side[0]))
    small, large = small[:MOST_CELLS], large[: len(large) * min(MOST_CELLS, len(small)) // len(small)]
    wanted = max(NEAREST_RATIO * len(small), NEAREST_CELLS)
    if len(large) > wanted:
        steps = points[large] - points[small[nearest_among(points[large], points[small], 1)[:, 0]]]
        large = np.sort(large[np.argsort(np.einsum("ij,ij->i", steps, steps), kind="stable")[:wanted]])
    return small, large


def neck_between(points: np.ndarray, one: np.ndarray, other: np.ndarray) -> Neck:
    """`one` and `other` are rows of `points`, in a random order."""
    small, large = facing_cells(points, one, other)
    return measure_neck(points[np.concatenate([small, large])], len(small))


def measure_neck(points: np.ndarray, n_first: int) -> Neck:
    """The first `n_first` points are one side, and the rest the other."""
    fewest = min(n_first, len(points) - n_first)
    if fewest < FEWEST_CELLS:
        return Neck(between=0.0, within=0.0)
    points = np.ascontiguousarray(points, np.float32)
    if fewest > THIN_BELOW and (neck := _neck(points, n_first, NEIGHBOURS)).within >= THIN_BELOW:
        return neck
    return _neck(points, n_first, int(min(NEIGHBOUR_SHARE * fewest, MOST_NEIGHBOURS)))._replace(limit=THIN_GAP_WIDTH)


def _neck(points: np.ndarray, n_first: int, n_neighbours: int) -> Neck:
    neighbours = nearest_among(points, points, n_neighbours + 1)[:, 1:]
    ranks = np.argsort(np.argsort(_smoothed_side(neighbours, n_first), kind="stable"))
    cells = crossing_edges(ranks, neighbours) * 2 / n_neighbours
    widest = np.minimum(np.maximum.accumulate(cells), np.maximum.accumulate(cells[::-1])[::-1])
    start, end = (int(np.median(side)) for side in (ranks[:n_first], ranks[n_first:]))
    if end <= start:
        return Neck(between=float(cells[start]), within=float(cells[start]))
    at = start + np.argmin((cells[start:end] + 1) / np.maximum(widest[start:end], 1e-9))
    return Neck(
        between=float(cells[at]), within=float(min(np.quantile(side, WIDE) for side in (cells[: at + 1], cells[at:])))
    )


def crossing_edges(ranks: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """After each rank but the last: twice the geometric mean of the edges that cross it forwards and backwards.

    A small group, or the end of a path, must find neighbours somewhere. Only edges in both directions show contact.
    """
    n, others = len(ranks), ranks[neighbours]
    flows = []
    for sign in (1, -1):
        crosses = sign * others > sign * ranks[:, None]
        leaving = np.bincount(ranks, crosses.sum(axis=1), n)
        flows.append(sign * np.cumsum(leaving - np.bincount(others[crosses], minlength=n))[:-1])
    return 2 * np.sqrt(flows[0] * flows[1])


def _smoothed_side(neighbours: np.ndarray, n_first: int) -> np.ndarray:
    """Solve ((1 + LEAK) D - W) x = D y, for the side y, the graph W and its degrees D, in the symmetric form."""
    n, width = neighbours.shape
    degrees = width + np.bincount(neighbours.ravel(), minlength=n)
    side, scale = (np.arange(n) >= n_first).astype(float), degrees**-0.5
    edges = csr_array(
        ((scale[:, None] * scale[neighbours]).ravel(), neighbours.ravel(), np.arange(n + 1) * width), (n, n)
    )
    back = edges.T
    system = LinearOperator((n, n), lambda x: (1 + LEAK) * x - edges @ x - back @ x, dtype=float)
    return scale * cg(system, (side - np.average(side, weights=degrees)) / scale, rtol=1e-3)[0]
