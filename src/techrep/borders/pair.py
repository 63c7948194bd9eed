"""A sample of two clusters' cells, with the counts of the genes that vary most among them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from techrep.borders.cells import Cells
from techrep.borders.components import GENES
from techrep.borders.variation import Variation, find_variation
from techrep.kernels.sparse import cell_totals, select_genes

# One side gives at most this many times the other's cells, or else this many. A large neighbour would otherwise decide
# which genes are variable.
MAX_RATIO, MIN_SAMPLE = 4, 60
# A gene must have a count in this share of the cells, since rarer ones are far from normal.
MIN_DETECTING_SHARE = 0.02


@dataclass(frozen=True)
class Pair:
    sides: tuple[np.ndarray, np.ndarray]  # all cells that take part
    within_batches: bool
    sample: np.ndarray
    second: np.ndarray  # whether each sampled cell is of the second side
    batches: np.ndarray
    depth: np.ndarray
    size: np.ndarray  # the depth, less swayed by a few abundant genes
    mitochondrial: np.ndarray  # each cell's share of such counts
    counts: np.ndarray  # dense
    variation: Variation


def sample_pair(cells: Cells, first: np.ndarray, second: np.ndarray, *, within_batches: bool, most: int) -> Pair:
    """Up to `most` cells of each side. Within batches, only those that hold cells of both sides take part."""
    chosen = first, second
    if within_batches:
        shared = np.intersect1d(cells.batches[first], cells.batches[second])
        first, second = (side[np.isin(cells.batches[side], shared)] for side in (first, second))
        chosen = _matched(cells, first, second), _matched(cells, second, first)
    most = min(most, max(MAX_RATIO * min(map(len, chosen)), MIN_SAMPLE))
    sample = np.concatenate([side[:most] for side in chosen])
    counts, depth = cells.of(sample), cells.depth[sample]
    variation = find_variation(counts, depth, GENES, MIN_DETECTING_SHARE)
    return Pair(
        sides=(first, second),
        within_batches=within_batches,
        sample=sample,
        second=np.arange(len(sample)) >= len(chosen[0][:most]),
        batches=cells.batches[sample] * within_batches,
        depth=depth.astype(np.float32),
        size=variation.sizes(counts).astype(np.float32),
        mitochondrial=cell_totals(counts, cells.mitochondrial) / depth,
        counts=select_genes(counts, variation.genes).astype(np.float32).toarray(),
        variation=variation,
    )


def _matched(cells: Cells, side: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Of each batch, no more cells than the other side's give something to compare with."""
    batches = cells.batches[side]
    allowed = np.bincount(cells.batches[other]) * max(MAX_RATIO, MIN_SAMPLE / len(other))
    return side[pd.Series(batches).groupby(batches).cumcount().to_numpy() < allowed[batches]]
