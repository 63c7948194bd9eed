"""The direction that best tells two clusters apart, and each cell's place on it, found without that cell.

A place is a sum over the cell's counts, so that every cell's is cheap, and its technical variance has a closed form.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.linalg import cholesky, lapack

from techrep.borders.cells import Cells, centred, indicators
from techrep.borders.pair import Pair
from techrep.borders.variation import Variation, pseudo_count_of
from techrep.kernels import simd
from techrep.kernels.sparse import compiled_parts, places_among

# The axis is fitted to this many cells of each side, which limits the work.
FITTED_CELLS = 500
# The ridge penalty is this multiple of the largest eigenvalue that noise gives, by the law of Marchenko and Pastur.
RIDGE = 2.0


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
        columns = places_among(self.variation.genes, cells.counts.shape[1])
        of_genes = columns, self.weights.astype(float), self.variation.share, self.variation.fano
        sums = np.empty((3, len(chosen)))
        for part, counts, rows in cells.in_parts(chosen):
            sums[:, part] = _sums(*compiled_parts(counts), rows, cells.depth[chosen[part]], *of_genes)
        place, *variances = sums
        at = np.minimum(np.searchsorted(self.sample, chosen), len(self.sample) - 1)
        return Places(place - np.where(self.sample[at] == chosen, self.own_pull[at], 0), *variances)


@njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _sums(
    starts: np.ndarray,
    genes: np.ndarray,
    counts: np.ndarray,
    rows: np.ndarray,
    depths: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    shares: np.ndarray,
    fano: float,
) -> np.ndarray:
    """The fields of `Places` for these rows. `columns` gives each gene's place among the weights, or -1."""
    sums, used = np.empty((3, len(rows))), np.empty(len(columns) + 1, np.uint64)
    # The cell's entries are gathered first, so that the sums run on vectors.
    own_counts, own_weights, own_shares = np.empty((3, len(weights)), np.float32)
    for at, row in enumerate(rows):
        found = np.uint64(0)
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            used[found] = entry
            found += np.uint64(columns[genes[entry]] >= 0)
        for one in range(found):
            column = np.uint32(columns[genes[used[one]]])
            own_counts[one], own_weights[one], own_shares[one] = counts[used[one]], weights[column], shares[column]
        depth, zero = np.float32(depths[at]), np.float32(0)
        place, pull, linear, square = zero, zero, zero, zero
        for one in range(found):
            count, pseudo_count = own_counts[one], np.float32(pseudo_count_of(depth, own_shares[one], fano))
            # The level, as `Variation.levels` has it, and what the last molecule added to it.
            level = simd.damped(count, pseudo_count) / depth
            slope = own_weights[one] * pseudo_count / ((pseudo_count + count - np.float32(0.5)) * depth)
            place += own_weights[one] * level
            pull += slope * count
            linear += slope * slope * count
            square += (slope * count) ** 2
        sums[0, at], sums[1, at], sums[2, at] = place, np.maximum(linear - pull**2 / depth, zero), square
    return sums


def scaled_levels(pair: Pair) -> tuple[np.ndarray, np.ndarray]:
    """The sample's levels about their batch's mean, each gene scaled by its reliability, and those scales."""
    levels = centred(pair.variation.levels(pair.counts, pair.depth[:, None]), pair.batches)
    variance = np.einsum("ij,ij->j", levels, levels) / len(levels)
    scale = np.sqrt(pair.variation.reliability / np.maximum(variance, 1e-18)) * (variance > 1e-18)
    return levels * scale, scale


def ridge_for(pair: Pair) -> float:
    n_cells, n_genes = pair.counts.shape
    return RIDGE * max(float(pair.variation.reliability.sum()), 1) * (1 + (n_cells / max(n_genes, 1)) ** 0.5) ** 2


def fit_axis(pair: Pair) -> Axis:
    """Ridge regression of the side on the levels, within batches. Leaving a cell out has a closed form."""
    (levels, scale), ridge = scaled_levels(pair), ridge_for(pair)
    kernel = levels @ levels.T
    kernel[np.diag_indices_from(kernel)] += ridge
    root = lapack.strtri(cholesky(kernel.T, overwrite_a=True, check_finite=False), overwrite_c=True)[0]
    dual = root @ (root.T @ centred(pair.second.astype(np.float32), pair.batches))
    inverse = ridge * np.einsum("ij,ij->i", root, root)
    member = indicators(pair.batches)
    own_pull = (1 - inverse) * ridge * dual / np.maximum(inverse - member @ (1 / member.sum(axis=0)), 1e-4)
    order = np.argsort(pair.sample)
    # At unit length, places are in the units of the principal components.
    length = max(float(np.linalg.norm(direction := dual @ levels)), 1e-12)
    return Axis(
        variation=pair.variation,
        weights=direction * scale / length,
        sample=pair.sample[order],
        own_pull=own_pull[order] / length,
    )


def without_batches(places: np.ndarray, second: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """Places less each batch's offset. A batch that holds more of one side is not moved for that."""
    side = centred(second.astype(np.float64), batches)
    step = side @ places / max(side @ side, 1e-12)
    return centred(places - step * second, batches) + step * second
