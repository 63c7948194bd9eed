"""Populations that are too rare for a random sample to show.

The cells that fit their population worst are searched by themselves. A clump among those may be only the tip of a
continuum, so its whole neighbourhood is searched again, with no cell left out.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numba import njit
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from techrep.borders.border import WIDE, judge_distinctness, labelled_neck, measure_shape
from techrep.borders.cells import Cells, Map, centres_of
from techrep.borders.layout import lay_out
from techrep.borders.neck import Neck
from techrep.borders.search import SEARCHED_CELLS, Parts, search
from techrep.kernels.dispersion import gene_spread
from techrep.kernels.sparse import compiled_parts

# This share of a population is searched, and at least this many cells. A commoner type is in the random sample.
OUTLYING_SHARE, FEWEST_OUTLYING = 0.005, 2_000
# Deep cells can show more misfit, so each of this many bands of depth gives as many outliers.
DEPTH_BANDS = 5
# A gene adds to a cell's misfit what its squared deviance residual exceeds this by: two standard errors, squared.
USUAL_DEVIANCE = 4.0
# The logarithms of counts below this are looked up.
_SMALL_COUNTS = 256


@dataclass(frozen=True)
class RarePopulation:
    members: np.ndarray
    neck: Neck  # between it and the common cells nearest to it


def rare_populations(cells: Cells, members: np.ndarray, each: Map) -> list[RarePopulation]:
    """Those among cells in whose first SEARCHED_CELLS no gap was found."""
    if len(members) <= SEARCHED_CELLS:
        return []
    n_cells = int(min(max(OUTLYING_SHARE * len(members), FEWEST_OUTLYING), SEARCHED_CELLS))
    if not (clumps := search(cells, _outliers(cells, members, n_cells, each))):
        return []
    found: list[RarePopulation] = []
    taken = np.zeros(len(cells.depth), bool)
    # A neighbourhood's own components can lose the direction in which the clump stood out.
    search_again = partial(search, cells, fitted=clumps.components)
    for clump, parts in enumerate(each(search_again, _neighbourhoods(cells, members, clumps, each))):
        if not parts or not (of_clump := np.isin(parts.sample, clumps.sample[clumps.of_sample == clump])).any():
            continue
        # The largest part may go on beyond the neighbourhood, as a path does.
        own, common = np.bincount(parts.of_sample[of_clump]).argmax(), np.bincount(parts.of_sample).argmax()
        rare = parts.sample[parts.of_sample == own]
        if own != common and taken[rare].mean() < 0.5:
            found.append(RarePopulation(members=rare[~taken[rare]], neck=parts.neck(int(own), int(common))))
            taken[rare] = True
    return found


def true_homes(cells: Cells, groups: list[np.ndarray], rare: list[int], each: Map) -> dict[int, int]:
    """The larger group that each `rare` one belongs to, if any. The `groups` are in order of size, the largest first.

    Among millions of cells, some share a few odd counts by chance, and some were put on the wrong side of a gap.
    """
    layout = lay_out(cells, groups)

    def home(group: int) -> int | None:
        for other in layout.touched(group, list(range(group))):
            if not _stands_apart(cells, groups[group], groups[other]):
                return other
        return None

    return {group: found for group, found in zip(rare, each(home, rare), strict=True) if found is not None}


def _stands_apart(cells: Cells, rare: np.ndarray, common: np.ndarray) -> bool:
    if not judge_distinctness(cells, rare, common).real:
        return False
    shape = measure_shape(cells, rare, common)
    return shape.separation.value > WIDE or labelled_neck(cells, rare, common, shape).is_gap


def _outliers(cells: Cells, members: np.ndarray, n_cells: int, each: Map) -> np.ndarray:
    sample = members[:SEARCHED_CELLS]
    spread = gene_spread(cells.sample(sample), cells.depth[sample])
    # Half a count stands in for a gene that the sample lacks.
    shares, dispersion = (spread.totals + 0.5) / cells.depth[sample].sum(), np.maximum(spread.dispersion, 1)

    def misfit(counts: csr_array, depth: np.ndarray) -> np.ndarray:
        return _misfits(*compiled_parts(counts), depth, shares, dispersion)

    misfits = cells.measure(misfit, members, each)
    bands = np.array_split(np.argsort(cells.depth[members], kind="stable"), DEPTH_BANDS)
    worst = [band[np.argsort(-misfits[band], kind="stable")[: n_cells // DEPTH_BANDS]] for band in bands]
    return members[np.sort(np.concatenate(worst))]


@njit(cache=True, nogil=True, error_model="numpy")
def _misfits(
    starts: np.ndarray,
    genes: np.ndarray,
    counts: np.ndarray,
    depths: np.ndarray,
    shares: np.ndarray,
    dispersion: np.ndarray,
) -> np.ndarray:
    """Each cell's quasi-Poisson deviance, in the genes of which it has far too many counts."""
    misfits, log_shares, log_counts = np.zeros(len(depths)), np.log(shares), np.log(np.arange(_SMALL_COUNTS))
    for cell, depth in enumerate(depths):
        log_depth, total = np.log(depth), 0.0
        for entry in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
            gene, count = genes[entry], np.uint32(counts[entry])
            log_ratio = (log_counts[count] if count < _SMALL_COUNTS else np.log(count)) - log_depth - log_shares[gene]
            deviance = 2 * (count * log_ratio - count + depth * shares[gene]) / dispersion[gene]
            total += max(deviance - USUAL_DEVIANCE, 0) * (log_ratio > 0)
        misfits[cell] = total
    return misfits


def _neighbourhoods(cells: Cells, members: np.ndarray, clumps: Parts, each: Map) -> list[np.ndarray]:
    """For each clump, the members that lie nearest to its centre: twice as many as there are outliers.

    A type that is too rare for the random sample is then the smaller part of them.
    """
    centres = centres_of(clumps.components.points, clumps.of_sample)
    n_cells = min(2 * len(clumps.sample), SEARCHED_CELLS)

    def distances(counts: csr_array, _: np.ndarray) -> np.ndarray:
        return cdist(centres, clumps.components.project(counts)).astype(np.float32)

    nearest = np.zeros((len(centres), 0), np.int64)
    for at, found in cells.by_block(distances, members, each):
        # A distance's bits above a cell's number sort as the distances do, and leave no ties.
        keys = np.hstack([nearest, found.view(np.int32).astype(np.int64) << 32 | members[at]])
        nearest = np.partition(keys, min(n_cells, keys.shape[1] - 1), axis=1)[:, :n_cells]
    return list(np.sort(nearest & 0xFFFFFFFF, axis=1))
