"""Search a sample of cells for gaps: cut it into small pieces, and join those until gaps part all that are left."""

import heapq
import math
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np
import xxhash
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from techrep.borders.batches import aligned, is_left_by_shift
from techrep.borders.border import judge_distinctness
from techrep.borders.cells import Cells, centres_of
from techrep.borders.components import Components, fit_components
from techrep.borders.neck import FEWEST_CELLS, Neck, neck_between
from techrep.clustering.coarsening import small_groups
from techrep.clustering.graph import neighbour_graph
from techrep.clustering.neighbours import nearest_among, nearest_neighbours
from techrep.kernels.blocks import by_cell
from techrep.kernels.sparse import membership_of

# One search takes at most this many cells, and then about a second.
SEARCHED_CELLS = 20_000
# The pieces are communities in a graph of this many neighbours.
NEIGHBOURS = 10
# The resolution of the pieces rises by one for this many cells.
CELLS_PER_PIECE = 150
# No gap is found between groups that share more of the smaller one's edges, so these are not tested.
TIED = 0.1


@dataclass(frozen=True)
class Necks:
    """The necks between groups of these points, each measured once."""

    points: np.ndarray
    _measured: dict[frozenset[bytes], Neck] = field(default_factory=dict)

    def between(self, one: np.ndarray, other: np.ndarray) -> Neck:
        key = frozenset(xxhash.xxh3_128_digest(rows.astype(np.int32).tobytes()) for rows in (one, other))
        if key not in self._measured:
            self._measured[key] = neck_between(self.points, one, other)
        return self._measured[key]


@dataclass(frozen=True)
class Parts:
    """The two or more parts of a sample that gaps separate."""

    sample: np.ndarray
    of_sample: np.ndarray
    pieces: np.ndarray  # the small groups that the parts were joined from
    components: Components
    necks: Necks

    def neck(self, one: int, other: int) -> Neck:
        return self.necks.between(*(np.flatnonzero(self.of_sample == part) for part in (one, other)))


def search(cells: Cells, sample: np.ndarray, fitted: Components | None = None) -> Parts | None:
    """None if no gap is found. The components are the sample's own, unless others are `fitted`."""
    if len(sample) < 2 * FEWEST_CELLS:
        return None
    if fitted:
        components = replace(fitted, points=by_cell(fitted.project, cells.sample(sample)))
    else:
        components = fit_components(cells.sample(sample), cells.depth[sample])
    points = aligned(components.points, cells.batches[sample])
    graph = neighbour_graph(nearest_neighbours(points, NEIGHBOURS + 1, np.random.default_rng(0)))
    pieces = small_groups(graph, max(len(sample) / CELLS_PER_PIECE, 2), np.arange(len(sample)))
    necks = Necks(points)
    part_of = _without_artefacts(cells, sample, points, components.points, _join(necks, graph, pieces))
    if not part_of.any():
        return None
    return Parts(sample=sample, of_sample=part_of, pieces=pieces, components=components, necks=necks)


def _join(necks: Necks, graph: csr_array, pieces: np.ndarray) -> np.ndarray:
    """Join the two groups that share most of their edges, unless a gap parts them, until gaps part all.

    Both groups' edges count. By the smaller one's alone, a large group would eat its way across a gap, piece by piece.
    """
    membership, centres = membership_of(pieces), centres_of(necks.points, pieces)
    members = {piece: membership.indices[slice(*membership.indptr[piece : piece + 2])] for piece in range(len(centres))}
    edges = coo_array(_connected(membership @ graph @ membership.T, centres))
    # The square roots of the groups' volumes, which are the sums of their edges.
    roots, ties = np.sqrt(edges.sum(axis=1, dtype=float)).tolist(), {piece: dict[int, float]() for piece in members}
    for one, other, weight in zip(edges.row.tolist(), edges.col.tolist(), edges.data.tolist(), strict=True):
        if one != other:
            ties[one][other] = weight

    def queue_strongest(group: int) -> None:
        """A tie belongs to the side that grew last. A growing group then outdates each neighbour's entry only once."""
        turn, strongest, partner = turns[group], 0.0, -1
        for other, weight in ties[group].items():
            if weight > strongest * roots[other] and turns[other] < turn and (group, other) not in held:
                strongest, partner = weight / roots[other], other
        if partner >= 0:
            heapq.heappush(queue, (-strongest / roots[group], group, partner, turn))

    def is_gap(one: int, other: int) -> bool:
        is_loose = ties[one][other] < TIED * min(roots[one], roots[other]) ** 2
        is_large = min(len(members[one]), len(members[other])) >= FEWEST_CELLS
        return is_loose and is_large and necks.between(members[one], members[other]).is_gap

    queue: list[tuple[float, int, int, int]] = []
    turns, clock, n_before = list(members), count(len(members)), 0
    while n_before != len(members):
        # A gap waits for the next round, when its sides have grown.
        n_before, held = len(members), set[tuple[int, int]]()
        for group in members:
            queue_strongest(group)
        while queue:
            _, one, other, turn = heapq.heappop(queue)
            if turns[one] != turn:
                continue
            if turns[other] < turn and is_gap(one, other):
                held |= {(one, other), (other, one)}
            elif turns[other] < turn:
                one, gone = sorted((one, other), key=lambda group: (-len(members[group]), group))
                members[one] = np.sort(np.concatenate([members[one], members.pop(gone)]))
                roots[one], turns[one], turns[gone] = math.hypot(roots[one], roots[gone]), next(clock), next(clock)
                for third, weight in ties.pop(gone).items():
                    del ties[third][gone]
                    if third != one:
                        ties[one][third] = ties[third][one] = ties[one].get(third, 0) + weight
            queue_strongest(one)
    joined = np.empty(len(pieces), int)
    for number, rows in enumerate(members.values()):
        joined[rows] = number
    return joined


def _connected(edges: csr_array, centres: np.ndarray) -> csr_array:
    """Pieces that share no edge with the others get a faint one, so that they are still tested against the nearest."""
    while (found := connected_components(edges, directed=False))[0] > 1:
        is_inside = found[1] == np.bincount(found[1]).argmin()
        inside, outside = np.flatnonzero(is_inside), np.flatnonzero(~is_inside)
        nearest = outside[nearest_among(centres[inside], centres[outside], 1)[:, 0]]
        at = np.linalg.norm(centres[inside] - centres[nearest], axis=1).argmin()
        ends = [inside[at], nearest[at]]
        edges = edges + csr_array(([1e-6, 1e-6], (ends, ends[::-1])), edges.shape)
    return edges


def _without_artefacts(
    cells: Cells, sample: np.ndarray, points: np.ndarray, unaligned: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """Join each group to the nearest if noise or the batch is all that parts them.

    In shallow cells, one count can make a clump.
    """
    groups = groups.copy()
    for group in np.argsort(np.bincount(groups), kind="stable")[:-1]:
        own, others = groups == group, groups != group
        nearest = np.bincount(groups[others][nearest_among(points[own], points[others], 1)[:, 0]]).argmax()
        is_real = judge_distinctness(cells, sample[own], sample[groups == nearest]).real
        if not is_real or is_left_by_shift(unaligned, cells.batches[sample], groups, (group, int(nearest))):
            groups[own] = nearest
    return np.unique(groups, return_inverse=True)[1]
