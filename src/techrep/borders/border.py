"""The tests of the border between two groups of labelled cells."""

from dataclasses import dataclass

import numpy as np

from techrep.borders.axis import FITTED_CELLS, Axis, fit_axis, without_batches
from techrep.borders.cells import Cells, centred
from techrep.borders.components import fit_components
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
from techrep.borders.neck import Neck, facing_cells, measure_neck
from techrep.borders.pair import sample_pair
from techrep.borders.separation import Separation, measure_separation

# A difference is real below this p-value, a conventional level.
REAL_BELOW = 0.01
# Most borders are plain with the first number of cells a side. The others are tested again with the second.
TESTED_CELLS = (500, 3_000)
# Batches explain a difference if this share of it is left within them.
LEFT_BY_BATCHES = 0.3
# More cells than were fitted show how far a large cluster's tail reaches.
PLACED_CELLS = 2_000
# Hardly a cell crosses a border whose sides lie this many standard deviations apart.
WIDE = 7


@dataclass(frozen=True)
class Distinctness:
    """Whether two groups differ beyond noise."""

    p_value: float
    distance: float
    within_batches: bool
    follows_batch: bool
    follows_depth: bool
    damaged: Damaged | None

    @property
    def real(self) -> bool:
        return self.p_value < REAL_BELOW


@dataclass(frozen=True)
class Shape:
    """The direction between two groups, and how far apart they lie on it."""

    axis: Axis
    separation: Separation
    within_batches: bool


def judge_distinctness(cells: Cells, first: np.ndarray, second: np.ndarray) -> Distinctness:
    within, follows_batch = batch_overlap(cells, first, second)
    for most in TESTED_CELLS:
        pair = sample_pair(cells, first, second, within_batches=within, most=most)
        found = measure_difference(pair)
        if found.p_value < REAL_BELOW or np.bincount(pair.second).max() < most:
            break
    real, p_value = found.p_value < REAL_BELOW, found.p_value
    if within and not real and not follows_batch:
        pooled = measure_difference(sample_pair(cells, first, second, within_batches=False, most=TESTED_CELLS[0]))
        follows_batch = pooled.p_value < REAL_BELOW and found.distance < LEFT_BY_BATCHES * pooled.distance

    damaged = damaged_side(cells, pair) if real else None
    follows_depth = False
    if not damaged and found.p_value_at_equal_depth >= REAL_BELOW:
        if not real:
            follows_depth = chance_to_tell(pair.depth, pair.second) >= TELLS_SIDE
        elif chance_to_tell(pair.depth, pair.second) >= LEANS and relative_change(cells, pair) < DEPTH_CHANGE:
            follows_depth, p_value = True, found.p_value_at_equal_depth
    return Distinctness(
        p_value=p_value,
        distance=found.distance,
        within_batches=within,
        follows_batch=follows_batch,
        follows_depth=follows_depth,
        damaged=damaged,
    )


def measure_shape(cells: Cells, first: np.ndarray, second: np.ndarray) -> Shape:
    within = batch_overlap(cells, first, second).comparable
    pair = sample_pair(cells, first, second, within_batches=within, most=FITTED_CELLS)
    axis = fit_axis(pair)
    sides = [side[:PLACED_CELLS] for side in pair.sides]
    placed, is_second = np.concatenate(sides), np.repeat([False, True], [len(side) for side in sides])
    places = without_batches(axis.places(cells, placed).place, is_second, cells.batches[placed] * within)
    return Shape(axis=axis, separation=measure_separation(places, is_second), within_batches=within)


def labelled_neck(cells: Cells, first: np.ndarray, second: np.ndarray, shape: Shape) -> Neck:
    """The neck with the axis as one more direction. Labels can show one that is too faint for the components."""
    both, is_second = np.concatenate([first, second]), np.repeat([False, True], [len(first), len(second)])
    batches = cells.batches[both] * shape.within_batches
    places = without_batches(shape.axis.places(cells, both).place, is_second, batches).astype(np.float32)
    small, large = facing_cells(places[:, None], np.flatnonzero(~is_second), np.flatnonzero(is_second))
    rows = np.concatenate([small, large])
    points = fit_components(cells.of(both[rows]), cells.depth[both[rows]]).points
    points, along = centred(points, batches[rows]), centred(places[rows], batches[rows])
    across = points - np.outer(along, along @ points) / max(along @ along, 1e-12)
    return measure_neck(np.column_stack([across, places[rows]]), len(small))
