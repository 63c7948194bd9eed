"""The figures of one border between two labels: its size, its genes, and what a second measurement would do."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from techrep.borders.axis import without_batches
from techrep.borders.border import WIDE
from techrep.borders.genes import BorderGenes, border_genes
from techrep.borders.joining import Link
from techrep.borders.repeat import crossing_chances
from techrep.borders.separation import Separation
from techrep.borders.survey import MIN_CELLS, Tests

# A border's figure shows this many cells of each side.
SHOWN_CELLS = 300
# A huge cluster can have hundreds of wide borders, so only this many of its cells are placed on each.
PLACED_ACROSS_WIDE = 10_000
# A border holds in a batch whose sides are this share of the common step apart, and this many standard errors.
HOLDING_STEP, HOLDING_ERRORS = 0.5, 2


@dataclass(frozen=True)
class Measurement:
    separation: Separation
    genes: BorderGenes
    batches: tuple[int, int]  # in how many the border holds, and in how many it could be tested
    swap_rate: float
    crossing: list[np.ndarray]  # for each side, its first cells' chances of changing sides
    shown: np.ndarray  # a sample of the cells
    shown_places: np.ndarray  # in standard deviations within a side, from the middle


def measure_border(
    tests: Tests, link: Link, technical: np.ndarray, gene_sets: Mapping[str, np.ndarray]
) -> Measurement | None:
    """`technical` holds each cell's Fano factor and overdispersion. A stray has no spread, and so no figures."""
    if tests.sizes[list(link)].min() < MIN_CELLS:
        return None
    sides, cells = ((link[0],), (link[1],)), tests.cells
    shape = tests.shape(sides)
    members = tests.members[link[0]], tests.members[link[1]]

    placed = [side[: PLACED_ACROSS_WIDE if shape.separation.value > WIDE else None] for side in members]
    both, second = np.concatenate(placed), np.repeat([False, True], [len(side) for side in placed])
    found = shape.axis.places(cells, both)
    places = without_batches(found.place, second, cells.batches[both] * shape.within_batches)
    variances = technical[both, 0] * found.by_fano + technical[both, 1] * found.by_overdispersion
    chances = np.split(crossing_chances(places, variances, second).astype(np.float32), [len(placed[0])])
    swap_rate = np.average([side.mean() for side in chances], weights=tests.sizes[list(link)])

    shown = np.concatenate([np.flatnonzero(second == side)[:SHOWN_CELLS] for side in (False, True)])
    middle = (places[second].mean() + places[~second].mean()) / 2
    spread = max(np.sqrt((places[second].var() + places[~second].var()) / 2), 1e-9)
    return Measurement(
        separation=shape.separation,
        genes=border_genes(cells, *members, gene_sets),
        batches=_holding_batches(places / spread, second, cells.batches[both]),
        swap_rate=float(swap_rate),
        crossing=chances,
        shown=both[shown],
        shown_places=(places[shown] - middle) / spread,
    )


def _holding_batches(places: np.ndarray, second: np.ndarray, batches: np.ndarray) -> tuple[int, int]:
    """`places` are in standard deviations within a side."""
    slots, size = 2 * batches + second, 2 * batches.max() + 2
    counts, sums = (np.bincount(slots, each, size).reshape(-1, 2) for each in (None, places))
    tested = counts.min(axis=1) >= MIN_CELLS
    steps = np.diff(sums[tested] / counts[tested])[:, 0]
    least = HOLDING_ERRORS * np.sqrt((1 / counts[tested]).sum(axis=1))
    common = places[second].mean() - places[~second].mean()
    return int((steps >= np.maximum(least, HOLDING_STEP * common)).sum()), int(tested.sum())
