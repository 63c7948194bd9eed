"""From counts to principal components: normalise, pick variable genes, take logarithms, standardise, project."""

from collections.abc import Callable

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from techrep.kernels.dispersion import gene_spread, most_variable
from techrep.kernels.lowrank import CentredMatrix, principal_components, sampled_cells
from techrep.kernels.sparse import Rows, cell_totals, compiled_parts, gene_sums, select_genes, some_rows, unsigned

MIN_DETECTING_CELLS = 3
CLIP = 10.0
SUBSPACE_ITERATIONS = 4
# In a sample the noise comes closer to the weak components, which then take longer to emerge.
ITERATIONS_IN_A_SAMPLE, SHIFT_IN_A_SAMPLE = 6, 0.5
DEPTH_KNOTS = 8
MOST_SHARE_OF_DEPTH = 0.001
_CELLS_FOR_SHARES = 500
_NORMAL_ABOVE = 20
_CELLS_AT_ONCE = 1_000


def adjusted_cpm_scale(counts: csr_array) -> np.ndarray:
    """Counts per million, times the cell's number of detected genes over the median (Severson et al. 2018)."""
    detected = np.diff(counts.indptr)
    return 1e6 / np.maximum(cell_totals(counts), 1) * detected / max(np.median(detected), 1)


def variable_genes(counts: csr_array, scale: np.ndarray, n_genes: int) -> np.ndarray:
    """The genes with the clearest variance beyond molecule sampling."""
    spread = gene_spread(counts, 1 / np.maximum(scale, 1e-12))
    eligible = (spread.detected >= MIN_DETECTING_CELLS) & (spread.dispersion > 1e-6)
    return most_variable(spread, eligible, len(scale), n_genes)


def steady_weights(counts: csr_array) -> np.ndarray:
    """Weights for a cell's total, which are lower for the most abundant genes.

    Their chance variation would otherwise move the share of every other gene up or down together, which looks like
    a gradient through any population.
    """
    totals = gene_sums(counts[:: max(counts.shape[0] // _CELLS_FOR_SHARES, 1)])[1]
    most = max(MOST_SHARE_OF_DEPTH * totals.sum(), np.median(totals[totals > 0]) if totals.any() else 1)
    return most / np.maximum(totals, most)


def depth_effect(depth: np.ndarray, gene_totals: np.ndarray) -> tuple[Callable[[np.ndarray], np.ndarray], np.ndarray]:
    """The log-normalised values that a depth would give in one uniform population, as its factors and the genes'.

    The logarithm of a small count is biased, and more so in shallow cells. Left in, that bias splits any population by
    depth, in every replicate alike. This takes it out, and no real difference between cells enters it.
    """
    knots = np.geomspace(depth.min(), depth.max() * 1.001, DEPTH_KNOTS)

    def at_knots(depths: np.ndarray) -> np.ndarray:
        return np.column_stack([np.interp(np.log(depths), np.log(knots), corner) for corner in np.eye(DEPTH_KNOTS)])

    usual = at_knots(depth).mean(axis=0)
    genes = _mean_log(np.outer(gene_totals / depth.sum(), knots), np.median(depth) / knots)
    return lambda depths: at_knots(depths) - usual, genes


def embed(
    rows: Rows,
    scale: np.ndarray | None,
    rng: np.random.Generator,
    *,
    n_genes: int,
    n_components: int,
    centre_depth: bool,
    depth: np.ndarray | None = None,
) -> np.ndarray:
    """Each cell's principal components. Without `scale`, cells are scaled to the median total.

    In large data a sample of the cells gives the genes and the components, and the others are projected a few at a
    time.
    """
    n_cells, centre_depth = rows.shape[0], centre_depth and scale is None
    fitted = sampled_cells(n_cells, rng)
    others = np.setdiff1d(np.arange(n_cells), fitted, assume_unique=True)
    sample = some_rows(rows, fitted)
    weights = steady_weights(sample) if centre_depth else np.ones(rows.shape[1])

    def depth_of(counts: csr_array, cells: np.ndarray) -> np.ndarray:
        return np.maximum(cell_totals(counts, weights), 1) if depth is None else depth[cells]

    def scale_of(depths: np.ndarray, cells: np.ndarray) -> np.ndarray:
        return median / depths if scale is None else scale[cells]

    depths = depth_of(sample, fitted)
    median = np.median(depths)
    genes = variable_genes(sample, scale_of(depths, fitted), n_genes)
    if not len(genes):
        return np.zeros((n_cells, 1), np.float32)
    values, gene_totals = _log_normalised(sample, scale_of(depths, fitted), genes)
    del sample
    _, means, squares = gene_sums(values) / len(fitted)
    inverse_sd = np.maximum(squares - means**2, 1e-12) ** -0.5
    ceiling = means * inverse_sd + CLIP
    sums = _standardise(unsigned(values.indices), values.data, inverse_sd, ceiling)
    depth_factors, by_depth = depth_effect(depths, gene_totals)
    gene_factors = np.column_stack([sums / len(fitted), by_depth * inverse_sd[:, None] * centre_depth])

    def centred(values: csr_array, depths: np.ndarray) -> CentredMatrix:
        cell_factors = np.column_stack([np.ones(len(depths)), depth_factors(depths)])
        return CentredMatrix(values, cell_factors.astype(np.float32), gene_factors.astype(np.float32))

    iterations, shift = (ITERATIONS_IN_A_SAMPLE, SHIFT_IN_A_SAMPLE) if len(others) else (SUBSPACE_ITERATIONS, 0.0)
    found = principal_components(centred(values, depths), n_components, rng, iterations=iterations, shift=shift)
    points = np.empty((n_cells, found.scores.shape[1]), np.float32)
    points[fitted] = found.scores
    for first in range(0, len(others), _CELLS_AT_ONCE):
        counts = rows[cells := others[first : first + _CELLS_AT_ONCE]]
        depths = depth_of(counts, cells)
        values = _log_normalised(counts, scale_of(depths, cells), genes)[0]
        _standardise(unsigned(values.indices), values.data, inverse_sd, ceiling)
        points[cells] = centred(values, depths).times(found.directions)
    return points


def _log_normalised(counts: csr_array, scale: np.ndarray, genes: np.ndarray) -> tuple[csr_array, np.ndarray]:
    """log(1 + counts * scale) of the chosen genes, as float32, and those genes' total counts."""
    matrix = select_genes(counts, genes)
    values, totals = _one_plus_scaled(*compiled_parts(matrix), scale, len(genes))
    matrix.data = np.log(values, out=values)
    return matrix, totals


@njit(cache=True, fastmath=True)
def _mean_log(means: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """E log(1 + scale * X) for Poisson X, with one scale for each column of means."""
    result = np.empty_like(means)
    for column, scale in enumerate(scales):
        logs = np.log1p(scale * np.arange(4 * _NORMAL_ABOVE))
        for row, mean in enumerate(means[:, column]):
            if mean > _NORMAL_ABOVE:
                result[row, column] = np.log1p(scale * mean) - mean / 2 * (scale / (1 + scale * mean)) ** 2
                continue
            mass, total = np.exp(-mean), 0.0
            for count in range(1, int(3 * mean) + 10):
                mass *= mean / count
                total += mass * logs[count]
            result[row, column] = total
    return result


@njit(cache=True)
def _one_plus_scaled(
    starts: np.ndarray, genes: np.ndarray, counts: np.ndarray, scale: np.ndarray, n_genes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Overwrite the counts with float32 values, and return those and each gene's total count."""
    values, totals = counts.view(np.float32), np.zeros(n_genes, np.int64)
    for cell in range(len(scale)):
        factor = np.float32(scale[cell])
        for entry in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
            count = counts[entry]
            totals[genes[entry]] += count
            values[entry] = np.float32(1) + np.float32(count) * factor
    return values, totals


@njit(cache=True)
def _standardise(genes: np.ndarray, values: np.ndarray, inverse_sd: np.ndarray, ceiling: np.ndarray) -> np.ndarray:
    """Scale and clip in place, and return each gene's new sum."""
    sums = np.zeros(len(ceiling))
    for entry, gene in enumerate(genes):
        values[entry] = min(values[entry] * inverse_sd[gene], ceiling[gene])
        sums[gene] += values[entry]
    return sums
