"""The verdict on the border between two groups of cells."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
from scipy.special import ndtri

from techrep.borders.axis import Axis, fit_axis, scaled_levels, without_batches
from techrep.borders.cells import Cells
from techrep.borders.covariates import (
    DEPTH_CHANGE,
    LEANS,
    TELLS_SIDE,
    Damaged,
    batch_overlap,
    chance_to_tell,
    damaged_side,
    relative_change,
)
from techrep.borders.difference import measure_difference
from techrep.borders.pair import Pair, sample_pair
from techrep.borders.valley import (
    CYCLE_SEPARATION,
    EVEN_SEPARATION,
    Separation,
    Valley,
    crest_height,
    hides_a_void,
    measure_separation,
    measure_valley,
)

REAL_BELOW = 0.01
GAP_BELOW = 0.01
GAP_HEIGHT = 0.5
SURE_HEIGHT = 0.1
# The crest is a maximum over places, which reads a little high.
GAP_CREST = 0.55
MIN_CREST_CELLS = 20
MAX_CREST_RATIO = 12
NO_SIGN_OF_GAP = 0.1
FEW_CELLS = 10
# With this many cells on the smaller side, a valley is taken as it looks.
MANY_CELLS = 100
# Two normal distributions that lie this many standard deviations apart have a valley of GAP_HEIGHT.
GAP_SEPARATION = 3.3
# Twice that of a straight gradient.
WIDE_SEPARATION = 7
# More cells than were fitted show how far a large cluster's tail reaches.
PLACED_CELLS = 2_000

# Batches explain a difference if this share is left within them, and depth if it can predict this share.
LEFT_BY_BATCHES = 0.3
PREDICTED_BY_DEPTH = 0.7


class Verdict(StrEnum):
    """From the weakest to the strongest."""

    NOISE = "noise"
    GRADIENT = "gradient"
    UNCLEAR = "unclear"
    GAP = "gap"


@dataclass(frozen=True)
class Reality:
    """Whether two groups differ beyond noise."""

    real: bool
    p_value: float
    distance: float
    within_batches: bool
    follows_batch: bool
    follows_depth: bool
    damaged: Damaged | None


@dataclass(frozen=True)
class Shape:
    """How the cells of two groups lie between them."""

    verdict: Verdict
    separation: Separation
    p_value: float  # 1 unless the valley is deep enough for a gap
    cells_needed: float  # on the smaller side, to settle an unclear border
    axis: Axis


def judge_reality(cells: Cells, first: np.ndarray, second: np.ndarray) -> Reality:
    within, follows_batch = batch_overlap(cells, first, second)
    pair = sample_pair(cells, first, second, within_batches=within)
    found = measure_difference(pair)
    real, p_value = found.p_value < REAL_BELOW, found.p_value
    if within and not real and not follows_batch:
        pooled = measure_difference(sample_pair(cells, first, second, within_batches=False))
        follows_batch = pooled.p_value < REAL_BELOW and found.distance < LEFT_BY_BATCHES * pooled.distance

    damaged = damaged_side(cells, pair) if real else None
    follows_depth = False
    if not damaged and found.p_value_at_equal_depth >= REAL_BELOW:
        if real and found.most_by_depth >= PREDICTED_BY_DEPTH and relative_change(cells, pair) < DEPTH_CHANGE:
            p_value = found.p_value_at_equal_depth
        follows_depth = p_value >= REAL_BELOW and chance_to_tell(pair.depth, pair.second) >= (
            LEANS if real else TELLS_SIDE
        )
    return Reality(p_value < REAL_BELOW, p_value, found.distance, within, follows_batch, follows_depth, damaged)


def judge_shape(cells: Cells, first: np.ndarray, second: np.ndarray, reality: Reality) -> Shape:
    shape = _shape(cells, sample_pair(cells, first, second, within_batches=reality.within_batches))
    if reality.follows_batch and not (reality.within_batches and shape.verdict == Verdict.GAP):
        # No test can tell a batch's effect from a cell type that only this batch has.
        return replace(shape, verdict=Verdict.UNCLEAR, p_value=np.nan, cells_needed=np.nan)
    # Damage is a matter of degree, however few cells are caught half way.
    return replace(shape, verdict=Verdict.GRADIENT, p_value=np.nan) if reality.damaged else shape


def _shape(cells: Cells, pair: Pair) -> Shape:
    levels, scale = scaled_levels(pair)
    axis = fit_axis(pair, levels, scale)
    sides = [
        np.union1d(side[:PLACED_CELLS], pair.sample[pair.second == is_second])
        for is_second, side in enumerate(pair.sides)
    ]
    placed, second = np.concatenate(sides), np.repeat([False, True], [len(side) for side in sides])
    places = without_batches(axis.places(cells, placed).place, second, cells.batches[placed] * pair.within_batches)
    if min(map(len, sides)) < 2:
        return Shape(Verdict.UNCLEAR, Separation(np.nan, np.nan, 0.0), 1.0, np.nan, axis)

    sizes = np.array([len(side) for side in pair.sides])
    separation = measure_separation(places, second)
    valley = measure_valley(places, second, sizes, separation)
    crest = 0.0
    if valley.height < GAP_HEIGHT and sizes.min() >= MIN_CREST_CELLS and sizes.max() <= MAX_CREST_RATIO * sizes.min():
        order = np.argsort(placed)
        sampled = order[np.searchsorted(placed, pair.sample, sorter=order)]
        crest = crest_height(places[sampled], pair.second, sizes, levels)
    # Beside a rare type's low peak, a few doublets or impurities of a large neighbour can fill any valley.
    wide = FEW_CELLS <= sizes.min() < MANY_CELLS and separation.value >= WIDE_SEPARATION
    p_value = valley.p_value if (wide or valley.height < GAP_HEIGHT) and crest < GAP_CREST else 1.0
    verdict = Verdict.GAP if p_value < GAP_BELOW else _without_gap(separation, valley, crest, sizes.min())
    if verdict == Verdict.GRADIENT and hides_a_void(places, second, sizes):
        return Shape(Verdict.UNCLEAR, separation, p_value, np.nan, axis)
    return Shape(verdict, separation, p_value, _cells_needed(valley, sizes.min()), axis)


def _without_gap(separation: Separation, valley: Valley, crest: float, fewest: int) -> Verdict:
    if separation.value + separation.error < GAP_SEPARATION or crest >= GAP_CREST:
        return Verdict.GRADIENT
    precise = valley.error < SURE_HEIGHT or valley.height - 2 * valley.error >= GAP_HEIGHT
    sure = fewest >= MANY_CELLS or (fewest >= MIN_CREST_CELLS and precise)
    close = separation.value < (CYCLE_SEPARATION if fewest >= FEW_CELLS else EVEN_SEPARATION)
    if (sure and valley.height >= GAP_HEIGHT) or (close and valley.p_value >= NO_SIGN_OF_GAP):
        return Verdict.GRADIENT
    return Verdict.UNCLEAR


def _cells_needed(valley: Valley, fewest: int) -> float:
    """If the valley stays as it looks now, and its error shrinks with the root of the number of cells."""
    if valley.height < GAP_HEIGHT:
        growth = (ndtri(GAP_BELOW / 2) / ndtri(min(valley.p_value, 0.9) / 2)) ** 2
    else:
        growth = min((valley.error / max((valley.height - GAP_HEIGHT) / 2, SURE_HEIGHT)) ** 2, MANY_CELLS / fewest)
    return max(np.ceil(fewest * max(growth, 1.25) / 10) * 10, MIN_CREST_CELLS)
