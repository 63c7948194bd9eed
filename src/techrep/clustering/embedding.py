"""From counts to principal components: normalise, pick variable genes, take logarithms, standardise, project."""

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from techrep.kernels.dispersion import gene_spread, most_variable
from techrep.kernels.lowrank import CentredMatrix, principal_components
from techrep.kernels.sparse import cell_totals, compiled_parts, gene_sums, select_genes, unsigned

MIN_DETECTING_CELLS = 3
CLIP = 10.0
SUBSPACE_ITERATIONS = 4
# In large data, the early iterations take a sample of the cells.
LEAST_SAMPLED_CELLS = 10_000
MOST_THINNING = 4
DEPTH_KNOTS = 8
MOST_SHARE_OF_DEPTH = 0.001
_CELLS_FOR_SHARES = 500
_NORMAL_ABOVE = 20


def adjusted_cpm_scale(counts: csr_array) -> np.ndarray:
    """Counts per million, times the cell's number of detected genes over the median (Severson et al. 2018)."""
    detected = np.diff(counts.indptr)
    return 1e6 / np.maximum(cell_totals(counts), 1) * detected / max(np.median(detected), 1)


def variable_genes(counts: csr_array, scale: np.ndarray, n_genes: int) -> np.ndarray:
    """The genes with the clearest variance beyond molecule sampling."""
    spread = gene_spread(counts, 1 / np.maximum(scale, 1e-12))
    eligible = (spread.detected >= MIN_DETECTING_CELLS) & (spread.dispersion > 1e-6)
    return most_variable(spread, eligible, len(scale), n_genes)


def steady_depth(counts: csr_array) -> np.ndarray:
    """Each cell's total, with the most abundant genes weighted down.

    Their chance variation would otherwise move the share of every other gene up or down together, which looks like
    a gradient through any population.
    """
    totals = gene_sums(counts[:: max(counts.shape[0] // _CELLS_FOR_SHARES, 1)])[1]
    most = max(MOST_SHARE_OF_DEPTH * totals.sum(), np.median(totals[totals > 0]) if totals.any() else 1)
    return np.maximum(_weighted_totals(*compiled_parts(counts), most / np.maximum(totals, most)), 1)


def depth_effect(depth: np.ndarray, gene_totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log-normalised values that each depth would give in one uniform population, as cell and gene factors.

    The logarithm of a small count is biased, and more so in shallow cells. Left in, that bias splits any population by
    depth, in every replicate alike. This takes it out, and no real difference between cells enters it.
    """
    knots = np.geomspace(depth.min(), depth.max() * 1.001, DEPTH_KNOTS)
    cells = np.column_stack([np.interp(np.log(depth), np.log(knots), corner) for corner in np.eye(DEPTH_KNOTS)])
    genes = _mean_log(np.outer(gene_totals / depth.sum(), knots), np.median(depth) / knots)
    return cells - cells.mean(axis=0), genes


def embed(
    counts: csr_array,
    scale: np.ndarray | None,
    rng: np.random.Generator,
    *,
    n_genes: int,
    n_components: int,
    centre_depth: bool,
    depth: np.ndarray | None = None,
) -> np.ndarray:
    """Each cell's principal components. Without `scale`, cells are scaled to the median total."""
    centre_depth = centre_depth and scale is None
    if depth is None:
        depth = steady_depth(counts) if centre_depth else np.maximum(cell_totals(counts), 1)
    scale = np.median(depth) / depth if scale is None else scale
    genes = variable_genes(counts, scale, n_genes)
    if not len(genes):
        return np.zeros((len(depth), 1), np.float32)
    values, gene_totals = _log_normalised(counts, scale, genes)
    _, means, squares = gene_sums(values) / len(depth)
    inverse_sd = np.maximum(squares - means**2, 1e-12) ** -0.5
    sums = _standardise(unsigned(values.indices), values.data, inverse_sd, means * inverse_sd + CLIP)
    cell_factors, gene_factors = np.ones((len(depth), 1)), sums[:, None] / len(depth)
    if centre_depth:
        cells, by_depth = depth_effect(depth, gene_totals)
        cell_factors = np.hstack([cell_factors, cells])
        gene_factors = np.hstack([gene_factors, by_depth * inverse_sd[:, None]])
    centred = CentredMatrix(values, cell_factors.astype(np.float32), gene_factors.astype(np.float32))
    thinning = min(len(depth) // LEAST_SAMPLED_CELLS, MOST_THINNING)
    return principal_components(centred, n_components, rng, iterations=SUBSPACE_ITERATIONS, thinning=thinning)[0]


def _log_normalised(counts: csr_array, scale: np.ndarray, genes: np.ndarray) -> tuple[csr_array, np.ndarray]:
    """log(1 + counts * scale) of the chosen genes, as float32, and those genes' total counts."""
    matrix = select_genes(counts, genes)
    values, totals = _one_plus_scaled(*compiled_parts(matrix), scale, len(genes))
    matrix.data = np.log(values, out=values)
    return matrix, totals


@njit(cache=True, fastmath=True)
def _weighted_totals(starts: np.ndarray, genes: np.ndarray, counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    totals = np.empty(len(starts) - 1)
    for cell in range(len(totals)):
        total = 0.0
        for entry in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
            total += counts[entry] * weights[genes[entry]]
        totals[cell] = total
    return totals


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
