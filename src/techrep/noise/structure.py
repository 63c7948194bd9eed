"""The structure in a count matrix that stands above noise: a low-rank model of each count's expected value."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from techrep.kernels.blocks import blocks, subset
from techrep.kernels.dispersion import gene_spread, most_variable
from techrep.kernels.lowrank import CentredMatrix, principal_components, sampled_cells, thinning
from techrep.kernels.simd import damped
from techrep.kernels.sparse import cell_totals, compiled_parts, gene_sums, select_genes, whole

# With three more numbers, a gene's loadings fill the sampler's two vectors.
MAX_RANK = 29
# The components come from this many variable genes, each with a count in at least this many cells.
GENES_FOR_COMPONENTS, MIN_DETECTING_CELLS = 3000, 10
# Cells and genes are scaled in turn this many times. More rounds changed nothing on the split halves.
BALANCING_ROUNDS = 3
# The subspace iteration takes this many rounds, since the weakest components lie close to the noise.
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

    cells: np.ndarray  # the rows of `residuals`: in large data, a sample
    residuals: CentredMatrix
    directions: np.ndarray
    noise: float

    def noise_by_group(self, labels: np.ndarray, n_components: int) -> np.ndarray:
        """For each group, the covariance that its genes' own variation gives the components, over the average.

        A type's markers are noisy where they are on and silent elsewhere, so this differs widely between groups.
        """
        shapes, directions = [], self.directions[:, :n_components].astype(float)
        for group in range(labels.max() + 1):
            part = self.residuals.rows(np.flatnonzero(labels[self.cells] == group))
            size = part.row_factors[:, 0].astype(float)
            _, cross, squares = gene_sums(part.sparse, size, size**-2)
            variances = np.maximum(squares - cross**2 / max(size @ size, 1e-30), 0) / max(len(size) - 1, 1)
            shapes.append((directions.T * variances) @ directions / self.noise)
        return np.array(shapes)


def fit_structure(counts: csr_array, fano: np.ndarray, rng: np.random.Generator) -> tuple[Structure, Readout | None]:
    """Keep the components of the standardised residuals that pass the edge of a random matrix's spectrum.

    In large data a sample of the cells gives the components, and the others are projected a block at a time.
    """
    n_cells, n_genes = counts.shape
    depth = np.maximum(cell_totals(counts), 1)
    spread = gene_spread(counts, depth)
    share = spread.totals / depth.sum()
    # Twice the sample of a replicate's PCA, so that the model has every type that the PCA can find.
    step, least_detected = thinning(n_cells // 2), min(MIN_DETECTING_CELLS, n_cells / 5)
    chosen = most_variable(spread, spread.detected >= least_detected * step, n_cells, GENES_FOR_COMPONENTS)
    if len(chosen) < 2:
        empty = np.zeros((n_cells, 0)), np.zeros((n_genes, 0)), np.zeros(n_cells), np.zeros(0)
        return Structure(*_single(depth, share, *empty)), None

    def damp(selected: csr_array, cells: np.ndarray) -> csr_array:
        selected.data = _damped(*compiled_parts(selected), depth[cells], share[chosen], fano[cells])
        return selected

    fitted, cell_scale = sampled_cells(n_cells, rng, step), np.empty(n_cells)
    sample = damp(whole(select_genes(counts if step == 1 else subset(counts, fitted), chosen)), fitted)
    balance = _Balance.of(sample, depth[fitted])
    residuals, cell_scale[fitted] = balance.residuals(sample, depth[fitted])
    found = principal_components(residuals, MAX_RANK, rng, iterations=SUBSPACE_ITERATIONS)
    noise, strength, certainty = separate_from_noise(found.singular_values, len(fitted), len(chosen))
    observed = found.singular_values[: len(strength)]
    axes = residuals.transposed_times(found.scores[:, : len(strength)]) / observed**2

    scores, others = np.empty((n_cells, len(strength))), np.delete(np.arange(n_cells), fitted)
    scores[fitted] = found.scores[:, : len(strength)]
    # The components lean towards the noise of the cells that gave them, so other cells' scores are shorter.
    stretched = (axes * (1 + len(chosen) * noise / strength**2)).astype(np.float32)
    for rows, block in blocks(select_genes(subset(counts, others), chosen)) if step > 1 else ():
        cells = others[rows]
        of_block, cell_scale[cells] = balance.residuals(damp(block, cells), depth[cells])
        scores[cells] = of_block.times(stretched)
    directions = scores / np.linalg.norm(scores, axis=0)

    # All genes are regressed on the components. Noise inflates those, and that is taken from the loadings.
    all_genes = CentredMatrix(counts, *_single(depth[:, None], share[:, None]))
    loadings = all_genes.transposed_times((directions * cell_scale[:, None]).astype(np.float32)) * strength / observed
    to_gene = np.divide(1, share, out=np.zeros(n_genes), where=spread.detected >= least_detected)
    to_cell = 1 / (cell_scale * depth)
    positions, component_sd = directions * np.sqrt(certainty) * to_cell[:, None], np.sqrt((1 - certainty) / n_cells)
    structure = Structure(*_single(depth, share, positions, loadings * to_gene[:, None], to_cell, component_sd))
    return structure, Readout(fitted, residuals, axes, noise)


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


@dataclass(frozen=True)
class _Balance:
    """Scales under which every cell's and gene's residuals about depth * share have a mean square of 1.

    Deep cells and noisy genes would otherwise pass the edge on their variance alone.
    """

    share: np.ndarray
    gene_scale: np.ndarray
    earlier_gene_scale: np.ndarray  # which sets the cells' scales, so that the genes' are exact for them

    @classmethod
    def of(cls, values: csr_array, depth: np.ndarray) -> "_Balance":
        share = gene_sums(values)[1] / depth.sum()
        scales = [_gene_scale(values, depth, share, depth**-0.5)]
        for _ in range(BALANCING_ROUNDS):
            scales.append(_gene_scale(values, depth, share, _cell_scale(values, depth, share, scales[-1])))
        return cls(share, scales[-1], scales[-2])

    def residuals(self, values: csr_array, depth: np.ndarray) -> tuple[CentredMatrix, np.ndarray]:
        """Scale the values in place. Also returns the cells' scales."""
        cell_scale = _cell_scale(values, depth, self.share, self.earlier_gene_scale)
        _scale(*compiled_parts(values), cell_scale, self.gene_scale)
        factors = _single((cell_scale * depth)[:, None], (self.gene_scale * self.share)[:, None])
        return CentredMatrix(values, *factors), cell_scale


def _gene_scale(values: csr_array, depth: np.ndarray, share: np.ndarray, cell_scale: np.ndarray) -> np.ndarray:
    """It is 0 for a gene that none of these cells has."""
    _, cross, squares = gene_sums(values, cell_scale**2 * depth, (cell_scale * depth) ** -2)
    squares = squares - 2 * share * cross + share**2 * np.sum((cell_scale * depth) ** 2)
    return np.where(share > 0, _inverse_root(squares / len(depth)), 0)


def _cell_scale(values: csr_array, depth: np.ndarray, share: np.ndarray, gene_scale: np.ndarray) -> np.ndarray:
    weights = gene_scale**2
    squares = _squares_beyond_zero(*compiled_parts(values), depth, share, weights) + depth**2 * (weights @ share**2)
    return _inverse_root(squares / len(share))


@njit(cache=True, nogil=True, fastmath=True)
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


@njit(cache=True, nogil=True)
def _scale(
    starts: np.ndarray, genes: np.ndarray, values: np.ndarray, cell_scale: np.ndarray, gene_scale: np.ndarray
) -> None:
    for cell, factor in enumerate(cell_scale):
        for entry in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
            values[entry] *= factor * gene_scale[genes[entry]]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _damped(
    starts: np.ndarray, genes: np.ndarray, counts: np.ndarray, depth: np.ndarray, share: np.ndarray, fano: np.ndarray
) -> np.ndarray:
    """Overwrite the counts with float32 values that turn logarithmic above their gene's mean, or above one molecule.

    Bursts in a few cells would otherwise hide weak differences between many. Unlike the logarithm of normalised
    counts, this stays proportional to depth, both in rare genes and in abundant ones.
    """
    values = counts.view(np.float32)
    knees, gathered = np.empty(len(share), np.float32), np.empty(len(share), np.float32)
    for cell, size in enumerate(depth):
        own = slice(starts[cell], starts[cell + 1])
        own_counts, own_values = counts[own], values[own]
        for entry, gene in enumerate(genes[own]):
            knees[entry], gathered[entry] = fano[cell] + size * share[gene], own_counts[entry]
        for entry in range(len(own_values)):
            own_values[entry] = damped(gathered[entry], knees[entry])
    return values
