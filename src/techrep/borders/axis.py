"""The direction that best tells two clusters apart, and each cell's place on it, found without that cell.

A place is a sum over the cell's counts, so that every cell's is cheap, and its technical variance has a closed form.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, lapack

from techrep.borders.cells import Cells, centred, indicators
from techrep.borders.pair import Pair
from techrep.borders.variation import Variation, row_of_each
from techrep.kernels.sparse import select_genes

# In units of the largest eigenvalue of noise. A weaker ridge bends a curved gradient into a step.
RIDGE = 2.0
_ROWS_AT_ONCE = 2_000


class Places(NamedTuple):
    """A place's technical variance is fano * by_fano + overdispersion * by_overdispersion."""

    place: np.ndarray
    by_fano: np.ndarray
    by_overdispersion: np.ndarray


@dataclass(frozen=True)
class Axis:
    variation: Variation
    weights: np.ndarray
    sample: np.ndarray  # the cells that it was fitted to, in rising order
    own_pull: np.ndarray  # how far each of those moves itself, by being in the fit

    def places(self, cells: Cells, chosen: np.ndarray) -> Places:
        blocks = np.array_split(chosen, -(-len(chosen) // _ROWS_AT_ONCE))
        place, *variances = np.hstack([self._sums(cells, block) for block in blocks])
        at = np.minimum(np.searchsorted(self.sample, chosen), len(self.sample) - 1)
        return Places(place - np.where(self.sample[at] == chosen, self.own_pull[at], 0), *variances)

    def _sums(self, cells: Cells, chosen: np.ndarray) -> np.ndarray:
        counts, depth = select_genes(cells.of(chosen), self.variation.genes), cells.depth[chosen]
        genes, rows, values = counts.indices, row_of_each(counts), counts.data.astype(np.float32)
        depths, weights = depth.astype(np.float32)[rows], self.weights[genes]
        bend = self.variation.bend(depths, genes)
        # What the last molecule added.
        slopes = weights * bend / (bend + values - np.float32(0.5)) / depths
        parts = weights * self.variation.levels(values, depths, genes), slopes * values
        place, pull, linear, square = (
            np.bincount(rows, part, len(chosen)) for part in (*parts, slopes * parts[1], parts[1] ** 2)
        )
        return np.array([place, np.maximum(linear - pull**2 / depth, 0), square])


def scaled_levels(pair: Pair) -> tuple[np.ndarray, np.ndarray]:
    """The sample's levels about their batch's mean, each gene scaled to its worth, and those scales."""
    levels = centred(pair.variation.levels(pair.counts, pair.depth[:, None]), pair.batches)
    variance = np.einsum("ij,ij->j", levels, levels) / len(levels)
    scale = np.sqrt(pair.variation.worth / np.maximum(variance, 1e-18)) * (variance > 1e-18)
    return levels * scale, scale


def ridge_for(pair: Pair) -> float:
    n_cells, n_genes = pair.counts.shape
    return RIDGE * max(float(pair.variation.worth.sum()), 1) * (1 + (n_cells / max(n_genes, 1)) ** 0.5) ** 2


def fit_axis(pair: Pair, levels: np.ndarray, scale: np.ndarray) -> Axis:
    """Ridge regression of the side on the levels, within batches. Leaving a cell out has a closed form."""
    ridge = ridge_for(pair)
    kernel = levels @ levels.T
    kernel[np.diag_indices_from(kernel)] += ridge
    root = lapack.strtri(cholesky(kernel.T, overwrite_a=True, check_finite=False), overwrite_c=True)[0]
    dual = root @ (root.T @ centred(pair.second.astype(np.float32), pair.batches))
    inverse = ridge * np.einsum("ij,ij->i", root, root)
    member = indicators(pair.batches)
    own_pull = (1 - inverse) * ridge * dual / np.maximum(inverse - member @ (1 / member.sum(axis=0)), 1e-4)
    order = np.argsort(pair.sample)
    return Axis(pair.variation, (dual @ levels) * scale, pair.sample[order], own_pull[order])


def without_batches(places: np.ndarray, second: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """Places less each batch's offset. A batch that holds more of one side is not moved for that."""
    side = centred(second.astype(np.float64), batches)
    step = side @ places / max(side @ side, 1e-12)
    return centred(places - step * second, batches) + step * second
