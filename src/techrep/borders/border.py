"""The verdict on the border between two groups of cells."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from techrep.borders.axis import Axis, fit_axis, scaled_levels, without_batches
from techrep.borders.cells import Cells
from techrep.borders.difference import measure_difference
from techrep.borders.pair import Pair, sample_pair
from techrep.borders.valley import Separation, Valley, crest_height, measure_separation, measure_valley

REAL_BELOW = 0.01
GAP_BELOW = 0.01
GAP_HEIGHT = 0.5
SURE_HEIGHT = 0.1
# The crest is a maximum over places, which reads a little high.
GAP_CREST = 0.55
MIN_CREST_CELLS = 20
MAX_CREST_RATIO = 12
# Two normal distributions that lie this many standard deviations apart have a valley of GAP_HEIGHT.
GAP_SEPARATION = 3.3
# More cells than were fitted show how far a large cluster's tail reaches.
PLACED_CELLS = 2_000

# Comparisons within batches are counted as n * m / (n + m), for n and m cells of the two sides in a batch.
ENOUGH_COMPARISONS = 15
ENOUGH_COMPARISON_SHARE = 0.3
BATCH_TELLS_SIDE = 0.9
DEPTH_TELLS_SIDE = 0.9
DEPTH_LEANS = 0.7
# A covariate explains a difference if no more than this share of it is left.
LEFT_UNEXPLAINED = 0.3
# Cells grow as they mature, so depth also predicts large differences. It causes only small ones.
DEPTH_CHANGE = 0.08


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


@dataclass(frozen=True)
class Shape:
    """How the cells of two groups lie between them."""

    verdict: Verdict
    separation: Separation
    height: float
    p_value: float
    axis: Axis


def judge_reality(cells: Cells, first: np.ndarray, second: np.ndarray) -> Reality:
    held = np.array([np.bincount(cells.batches[side], minlength=cells.n_batches) for side in (first, second)])
    comparisons = (held.prod(axis=0) / np.maximum(held.sum(axis=0), 1)).sum()
    share = comparisons * (1 / len(first) + 1 / len(second))
    within = held.any(axis=0).sum() > 1 and (comparisons >= ENOUGH_COMPARISONS or share >= ENOUGH_COMPARISON_SHARE)
    told = (held / held.sum(axis=1, keepdims=True)).max(axis=0).sum() / 2
    follows_batch = share < ENOUGH_COMPARISON_SHARE and (told >= BATCH_TELLS_SIDE or not within)

    pair = sample_pair(cells, first, second, within_batches=bool(within))
    found = measure_difference(pair)
    p_value = found.p_value
    if within and p_value >= REAL_BELOW and not follows_batch:
        pooled = measure_difference(sample_pair(cells, first, second, within_batches=False))
        follows_batch = pooled.p_value < REAL_BELOW and found.distance < LEFT_UNEXPLAINED * pooled.distance

    deeper = chance_deeper(pair.depth[pair.second], pair.depth[~pair.second])
    follows_depth = found.p_value_at_equal_depth >= REAL_BELOW and found.change < DEPTH_CHANGE
    follows_depth &= p_value >= REAL_BELOW or found.most_by_depth >= LEFT_UNEXPLAINED
    if follows_depth:
        follows_depth = max(deeper, 1 - deeper) >= (DEPTH_LEANS if p_value < REAL_BELOW else DEPTH_TELLS_SIDE)
        p_value = max(p_value, found.p_value_at_equal_depth)
    return Reality(p_value < REAL_BELOW, p_value, found.distance, bool(within), bool(follows_batch), follows_depth)


def chance_deeper(depths: np.ndarray, others: np.ndarray) -> float:
    """The chance that one of `depths` is greater than one of `others`, with ties counted as half."""
    others = np.sort(others)
    below = np.searchsorted(others, depths, "left") + np.searchsorted(others, depths, "right")
    return float(below.mean() / (2 * len(others)))


def judge_shape(cells: Cells, first: np.ndarray, second: np.ndarray, reality: Reality) -> Shape:
    shape = _shape(cells, sample_pair(cells, first, second, within_batches=reality.within_batches))
    if reality.follows_batch and not (reality.within_batches and shape.verdict == Verdict.GAP):
        # No test can tell a batch's effect from a cell type that only this batch has.
        return replace(shape, verdict=Verdict.UNCLEAR)
    return shape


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
        return Shape(Verdict.UNCLEAR, Separation(np.nan, np.nan, 0.0), 0.0, 1.0, axis)

    sizes = np.array([len(side) for side in pair.sides])
    separation = measure_separation(places, second)
    valley = measure_valley(places, second, sizes, separation)
    crest = 0.0
    if valley.height < GAP_HEIGHT and sizes.min() >= MIN_CREST_CELLS and sizes.max() <= MAX_CREST_RATIO * sizes.min():
        order = np.argsort(placed)
        sampled = order[np.searchsorted(placed, pair.sample, sorter=order)]
        crest = crest_height(places[sampled], pair.second, sizes, levels)
    verdict = _verdict(separation, valley, crest, sizes.min())
    return Shape(verdict, separation, max(valley.height, crest), valley.p_value, axis)


def _verdict(separation: Separation, valley: Valley, crest: float, fewest: int) -> Verdict:
    if valley.height < GAP_HEIGHT and crest < GAP_CREST and valley.p_value < GAP_BELOW:
        return Verdict.GAP
    if separation.value + separation.error < GAP_SEPARATION or crest >= GAP_CREST:
        return Verdict.GRADIENT
    # A few cells can seem to fill a valley. They are believed if the sides lie no further apart than in a gradient.
    sure = fewest >= MIN_CREST_CELLS and (valley.error < SURE_HEIGHT or valley.height - valley.error >= GAP_HEIGHT)
    return Verdict.GRADIENT if valley.height >= GAP_HEIGHT and (sure or separation.beyond_even < 1) else Verdict.UNCLEAR
