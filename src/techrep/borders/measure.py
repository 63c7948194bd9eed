"""The figures of one border between two labels: its size, its genes, and what a second measurement would do."""

from dataclasses import dataclass

import numpy as np

from techrep.borders.axis import without_batches
from techrep.borders.genes import separating_genes
from techrep.borders.joining import Link
from techrep.borders.pair import sample_pair
from techrep.borders.repeat import crossing_chances
from techrep.borders.survey import MIN_CELLS, Survey
from techrep.borders.valley import Separation

SHOWN_CELLS = 300


@dataclass(frozen=True)
class Measurement:
    separation: Separation
    genes: tuple[np.ndarray, np.ndarray]  # higher on each side
    cells: np.ndarray
    crossing: np.ndarray  # each of those cells' chance of changing sides
    shown: np.ndarray  # a sample of the cells
    shown_places: np.ndarray  # in standard deviations within a side, from the middle


def measure_border(survey: Survey, link: Link, technical: np.ndarray) -> Measurement | None:
    """`technical` holds each cell's Fano factor and overdispersion. A stray has no spread, and so no figures."""
    if survey.sizes[list(link)].min() < MIN_CELLS:
        return None
    sides, cells = ((link[0],), (link[1],)), survey.cells
    shape = survey.shape(sides)
    members = survey.members[link[0]], survey.members[link[1]]
    pair = sample_pair(cells, *members, within_batches=survey.reality(sides).within_batches)

    both, second = np.concatenate(members), np.repeat([False, True], survey.sizes[list(link)])
    found = shape.axis.places(cells, both)
    places = without_batches(found.place, second, cells.batches[both] * pair.within_batches)
    variances = technical[both, 0] * found.by_fano + technical[both, 1] * found.by_overdispersion
    crossing = crossing_chances(places, variances, second)

    shown = np.concatenate([np.flatnonzero(second == side)[:SHOWN_CELLS] for side in (False, True)])
    middle = (places[second].mean() + places[~second].mean()) / 2
    spread = max(np.sqrt((places[second].var() + places[~second].var()) / 2), 1e-9)
    genes = separating_genes(pair, *technical[pair.sample].mean(axis=0))
    return Measurement(
        shape.separation, genes, both, crossing.astype(np.float32), both[shown], (places[shown] - middle) / spread
    )
