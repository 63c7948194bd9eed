"""The structure in a count matrix that stands above noise: a low-rank model of each count's expected value."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from techrep.kernels.dispersion import gene_spread, most_variable
from techrep.kernels.lowrank import CentredMatrix, principal_components
from techrep.kernels.simd import log
from techrep.kernels.sparse import cell_totals, compiled_parts, gene_sums, select_genes

# With three more numbers, a gene's loadings fill the sampler's two vectors.
MAX_RANK = 29
GENES_FOR_COMPONENTS = 3000
MIN_DETECTING_CELLS = 10
BALANCING_ROUNDS = 6
SUBSPACE_ITERATIONS = 10


@dataclass(frozen=True)
class Structure:
    """To first order, the expected count is depth[cell] * share[gene] * (1 + positions[cell] @ loadings[gene]).

    A position is known only to within cell_doubt[cell] * component_doubt, its posterior standard deviation.
    """

    depth: np.ndarray
    share: np.ndarray
    positions: np.ndarray
    loadings: np.ndarray
    cell_doubt: np.ndarray
    component_doubt: np.ndarray

    @property
    def slopes(self) -> np.ndarray:
        """The loadings of a gene's Pearson residual, which carry over to a group in which it has another level."""
        return self.loadings * np.sqrt(self.share)[:, None]

    @property
    def certainty(self) -> np.ndarray:
        """Each component's squared cosine with the truth, in falling order."""
        return 1 - self.component_doubt**2 * len(self.depth)


@dataclass(frozen=True)
class Readout:
    """How the positions were read from the counts: as `residuals` times unit `directions` over the genes."""

    residuals: CentredMatrix
    directions: np.ndarray
    noise: float

    def noise_by_group(self, labels: np.ndarray) -> np.ndarray:
        """For each group, the covariance that its genes' own variation gives the components, over the average.

        A type's markers are noisy where they are on and silent elsewhere, so this differs widely between groups.
        """
        shapes = []
        for group in range(labels.max() + 1):
            part = self.residuals.rows(np.flatnonzero(labels == group))
            size = part.row_factors[:, 0].astype(float)
            cross, squares = gene_sums(part.sparse, size)[1], gene_sums(part.sparse)[2]
            variances = np.maximum(squares - cross**2 / (size @ size), 0) / max(len(size) - 1, 1)
            shapes.append((self.directions.T * variances) @ self.directions / self.noise)
        return np.array(shapes)


def fit_structure(counts: csr_array, fano: np.ndarray, rng: np.random.Generator) -> tuple[Structure, Readout | None]:
    """Keep the components of the standardised residuals that pass the edge of a random matrix's spectrum."""
    n_cells, n_genes = counts.shape
    depth = np.maximum(cell_totals(counts), 1)
    spread = gene_spread(counts, depth)
    share = spread.totals / depth.sum()
    eligible = spread.detected >= min(MIN_DETECTING_CELLS, n_cells / 5)
    chosen = most_variable(spread, eligible, n_cells, GENES_FOR_COMPONENTS)
    if len(chosen) < 2:
        empty = np.zeros((n_cells, 0)), np.zeros((n_genes, 0)), np.zeros(n_cells), np.zeros(0)
        return Structure(*_single(depth, share, *empty)), None

    damped = select_genes(counts, chosen)
    damped.data = _damped(*compiled_parts(damped), depth, share[chosen], fano)
    residuals, cell_scale = _balanced_residuals(damped, depth, gene_sums(damped)[1] / depth.sum())
    scores, singular_values, _ = principal_components(residuals, MAX_RANK, rng, iterations=SUBSPACE_ITERATIONS)
    noise, strength, certainty = separate_from_noise(singular_values, n_cells, len(chosen))
    directions = scores[:, : len(strength)] / singular_values[: len(strength)]

    gene_scale = _gene_scale(counts, depth, share, cell_scale) * eligible
    all_genes = CentredMatrix(counts, *_single(depth[:, None], share[:, None]))
    projections = (
        all_genes.transposed_times((directions * cell_scale[:, None]).astype(np.float32)) * gene_scale[:, None]
    )
    loadings = _shrink(projections, noise, strength)
    kept = strength / singular_values[: len(strength)] * np.linalg.norm(projections[chosen], axis=0)
    loadings *= kept / np.maximum(np.linalg.norm(loadings[chosen], axis=0), 1e-12)

    to_gene = np.divide(1, gene_scale * share, out=np.zeros(n_genes), where=gene_scale > 0)
    to_cell = 1 / (cell_scale * depth)
    structure = Structure(
        *_single(
            depth,
            share,
            directions * np.sqrt(certainty) * to_cell[:, None],
            loadings * to_gene[:, None],
            to_cell,
            np.sqrt((1 - certainty) / n_cells),
        )
    )
    return structure, Readout(
        residuals, residuals.transposed_times(directions.astype(np.float32)) / singular_values[: len(strength)], noise
    )


def separate_from_noise(singular_values: np.ndarray, n: int, g: int) -> tuple[float, np.ndarray, np.ndarray]:
    """Undo what noise does to the spectrum of an n x g matrix of mean square 1 (the spiked covariance model).

    Returns the noise variance and, for each component above the edge, its true singular value and the squared
    cosine between its true and observed directions over the cells. That cosine falls to 0 at the edge, so a
    doubtful component is drawn afresh in each replicate and holds no cluster together.
    """
    energies = singular_values[: min(n, g) // 4] ** 2
    noise, rank = 1.0, 0
    for _ in range(MAX_RANK):
        rank = int((energies > noise * (np.sqrt(n) + np.sqrt(g)) ** 2).sum())
        noise = max((n * g - energies[:rank].sum()) / ((n - rank) * (g - rank)), 1e-6)
    excess = energies[:rank] / noise - n - g
    signal = (excess + np.sqrt(np.maximum(excess**2 - 4 * n * g, 0))) / 2
    signal = np.maximum(signal, np.sqrt(n * g))
    return noise, np.sqrt(signal * noise), np.maximum(signal**2 - n * g, 0) / (signal**2 + n * signal)


def _single(*arrays: np.ndarray) -> list[np.ndarray]:
    return [array.astype(np.float32) for array in arrays]


def _inverse_root(mean_squares: np.ndarray) -> np.ndarray:
    return np.maximum(mean_squares, 1e-12) ** -0.5


def _gene_scale(counts: csr_array, depth: np.ndarray, share: np.ndarray, cell_scale: np.ndarray) -> np.ndarray:
    _, cross, squares = gene_sums(counts, cell_scale**2 * depth, (cell_scale * depth) ** -2)
    return _inverse_root((squares - 2 * share * cross + share**2 * np.sum((cell_scale * depth) ** 2)) / len(depth))


def _balanced_residuals(counts: csr_array, depth: np.ndarray, share: np.ndarray) -> tuple[CentredMatrix, np.ndarray]:
    """Residuals about depth * share, scaled in place until every cell and gene has a mean square of 1.

    Deep cells and noisy genes would otherwise pass the edge on their variance alone.
    """
    cell_scale = depth**-0.5
    for _ in range(BALANCING_ROUNDS):
        weights = _gene_scale(counts, depth, share, cell_scale) ** 2
        squares = _squares_beyond_zero(*compiled_parts(counts), depth, share, weights) + depth**2 * (weights @ share**2)
        cell_scale = _inverse_root(squares / len(share))
    gene_scale = _gene_scale(counts, depth, share, cell_scale)
    _scale(*compiled_parts(counts), cell_scale, gene_scale)
    return CentredMatrix(counts, *_single((cell_scale * depth)[:, None], (gene_scale * share)[:, None])), cell_scale


@njit(cache=True, fastmath=True)
def _squares_beyond_zero(
    starts: np.ndarray, genes: np.ndarray, counts: np.ndarray, depth: np.ndarray, share: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Each cell's weighted sum of squared residuals, less what it would be if all of its counts were zero."""
    sums = np.empty(len(depth))
    for cell, size in enumerate(depth):
        total = 0.0
        for entry in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
            total += weights[genes[entry]] * counts[entry] * (counts[entry] - 2 * size * share[genes[entry]])
        sums[cell] = total
    return sums


@njit(cache=True)
def _scale(
    starts: np.ndarray, genes: np.ndarray, values: np.ndarray, cell_scale: np.ndarray, gene_scale: np.ndarray
) -> None:
    for cell, factor in enumerate(cell_scale):
        for entry in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
            values[entry] *= factor * gene_scale[genes[entry]]


@njit(cache=True, fastmath=True, error_model="numpy")
def _damped(
    starts: np.ndarray, genes: np.ndarray, counts: np.ndarray, depth: np.ndarray, share: np.ndarray, fano: np.ndarray
) -> np.ndarray:
    """Overwrite the counts with float32 values that turn logarithmic above their gene's mean, or above one molecule.

    Bursts in a few cells would otherwise hide weak differences between many. Unlike the logarithm of normalised
    counts, this stays proportional to depth, both in rare genes and in abundant ones.
    """
    values, bends, ratios = counts.view(np.float32), np.empty(len(share), np.float32), np.empty(len(share), np.float32)
    for cell, size in enumerate(depth):
        own = slice(starts[cell], starts[cell + 1])
        own_counts, own_values = counts[own], values[own]
        for entry, gene in enumerate(genes[own]):
            bends[entry], ratios[entry] = fano[cell] + size * share[gene], own_counts[entry]
        for entry in range(len(own_values)):
            own_values[entry] = bends[entry] * log(np.float32(1) + ratios[entry] / bends[entry])
    return values


def _shrink(projections: np.ndarray, noise: float, strength: np.ndarray) -> np.ndarray:
    """Shrink each gene's loadings to the variance that they have beyond noise."""
    energy = np.maximum((projections**2).sum(axis=1) - noise * len(strength), 0)
    signal = np.outer(energy, strength**2 / max(strength @ strength, 1e-12))
    return projections * np.sqrt(signal / (signal + noise))
