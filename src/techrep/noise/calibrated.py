"""The calibrated noise model: infer each count's true level, then measure it again.

The prior of a level has the mean that `Structure` gives, and a biological variance of bursts * mean +
spread * mean**2. The posterior mean moves from there towards the observed count, by the biological share of the
total variance. With Poisson noise this is exactly the gamma-Poisson posterior.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from techrep.kernels.dispersion import gene_spread
from techrep.noise.structure import FLOOR, Structure, fit_structure
from techrep.noise.technical import TechnicalNoise

# Spike-ins join after lysis and miss some noise. Wells of the same RNA differ by about 10% at any count, so
# overdispersion that all abundant genes share counts as technical, up to that much.
MAX_SHARED_OVERDISPERSION = 0.01
ABUNDANT_COUNT = 20
OUTLIER_SDS = 4
_BLOCK_VALUES = 2**20


@dataclass(frozen=True)
class CalibratedNoise:
    structure: Structure
    technical: tuple[TechnicalNoise, ...]  # by batch
    shared_overdispersion: float  # the least technical overdispersion that a gene gets
    bursts: np.ndarray
    spread: np.ndarray
    depth_correction: np.ndarray  # keeps each cell's expected total at its observed one

    def technical_terms(self, batches: np.ndarray) -> np.ndarray:
        """Each cell's Fano factor and overdispersion."""
        terms = [(noise.fano, max(noise.overdispersion, self.shared_overdispersion)) for noise in self.technical]
        return np.array(terms, np.float32)[batches]


def fit_calibrated(
    counts: csr_array,
    technical: Sequence[TechnicalNoise],
    batches: np.ndarray,
    rng: np.random.Generator,
    *,
    sampling_only: bool,
) -> CalibratedNoise:
    """Fit the prior to `counts`, whose cell i has the technical noise technical[batches[i]]."""
    structure = fit_structure(counts, rng)
    n_cells, n_genes = counts.shape
    fano = np.array([noise.fano for noise in technical])[batches].mean()
    shared = 0.0 if sampling_only else _shared_overdispersion(counts, structure, fano)
    none = np.zeros(n_genes, np.float32)
    noise = CalibratedNoise(structure, tuple(technical), shared, none, none, np.ones(n_cells, np.float32))
    terms = noise.technical_terms(batches)

    moments = np.zeros((5, n_genes))
    # Each component takes up a share of the noise, as a regressor would.
    inflation = n_cells / max(n_cells - 1 - structure.positions.shape[1], 1)
    for cells, observed, expected in _blocks(counts, structure):
        _add_moments(observed, expected, structure.depth[cells], structure.share, terms[cells], inflation, moments)
    bursts, spread = _nonnegative_fit(*moments)

    totals = np.concatenate(
        [
            _posterior_totals(observed, expected, structure.depth[cells], structure.share, terms[cells], bursts, spread)
            for cells, observed, expected in _blocks(counts, structure)
        ]
    )
    correction = np.divide(structure.depth, totals, out=np.ones(n_cells, np.float32), where=totals > 0)
    return replace(noise, bursts=bursts, spread=spread, depth_correction=correction)


@njit(inline="always")
def prior_reach(expected: float, average: float, fano: float) -> float:
    """How far above its expected value a count can lie and still belong to its gene's ordinary spread.

    `average` is what the cell would have without any structure. A few counts far beyond this hold much of a gene's
    variance; let into the prior, they would make all of its other counts too variable, and too often zero.
    """
    level = expected + average
    return np.float32(OUTLIER_SDS) * np.sqrt(level * (fano + level)) + fano + fano


@njit(inline="always")
def trust_in_count(
    count: float, expected: float, average: float, bursts: float, spread: float, fano: float, overdispersion: float
) -> float:
    """The biological share of a count's variance. An outlier is taken as real, the more so the further out it is."""
    biological = bursts + spread * expected
    reach = prior_reach(expected, average, fano)
    explained = reach / max(count - expected, reach)
    return max(biological / (biological + fano + overdispersion * expected), np.float32(1) - explained * explained)


def _shared_overdispersion(counts: csr_array, structure: Structure, fano: float) -> float:
    means = structure.share * structure.depth.mean()
    abundant = means >= ABUNDANT_COUNT
    if not abundant.any():
        return 0.0
    excess = (gene_spread(counts, structure.depth).dispersion[abundant] - fano) / means[abundant]
    return float(np.clip(np.median(excess), 0, MAX_SHARED_OVERDISPERSION))


def _blocks(counts: csr_array, structure: Structure) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Observed and expected counts, dense, for a few cells at a time."""
    height = max(_BLOCK_VALUES // max(counts.shape[1], 1), 1)
    for first in range(0, counts.shape[0], height):
        cells = slice(first, first + height)
        expected = structure.positions[cells] @ structure.loadings.T
        _to_counts(expected, structure.depth[cells], structure.share)
        yield cells, counts[cells].toarray(), expected


@njit(cache=True, fastmath=True)
def _to_counts(deviations: np.ndarray, depth: np.ndarray, share: np.ndarray) -> None:
    for cell in range(len(depth)):
        row, total = deviations[cell], depth[cell]
        for gene in range(len(share)):
            row[gene] = total * share[gene] * max(np.float32(1) + row[gene], np.float32(FLOOR))


@njit(cache=True, fastmath=True, error_model="numpy")
def _add_moments(
    observed: np.ndarray,
    expected: np.ndarray,
    depth: np.ndarray,
    share: np.ndarray,
    terms: np.ndarray,
    inflation: float,
    moments: np.ndarray,
) -> None:
    """The normal equations for regressing each gene's squared residuals, less technical variance, on m and m**2."""
    m2, m3, m4, excess_by_m, excess_by_m2 = moments[0], moments[1], moments[2], moments[3], moments[4]
    for cell in range(len(depth)):
        counts, means, total = observed[cell], expected[cell], depth[cell]
        fano, overdispersion = terms[cell, 0], terms[cell, 1]
        for gene in range(len(share)):
            m, average = np.float64(means[gene]), total * share[gene]
            residual = min(counts[gene] - m, prior_reach(means[gene], average, fano))
            excess = inflation * residual**2 - m * (fano + overdispersion * m)
            # The inverse of a squared residual's variance. The gene's mean keeps it bounded where m is floored.
            level = m + average + 1e-12
            weighted = m / (level * (fano + level))
            m2[gene] += weighted * m
            m3[gene] += weighted * m * m
            m4[gene] += weighted * m * m * m
            excess_by_m[gene] += weighted * excess
            excess_by_m2[gene] += weighted * excess * m


def _nonnegative_fit(
    aa: np.ndarray, ab: np.ndarray, bb: np.ndarray, ay: np.ndarray, by: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Solve each gene's 2 x 2 normal equations with neither coefficient below zero."""
    aa, bb = np.maximum(aa, 1e-100), np.maximum(bb, 1e-100)
    determinant = np.maximum(aa * bb - ab**2, 1e-6 * aa * bb)
    second = np.clip((aa * by - ab * ay) / determinant, 0, np.maximum(by / bb, 0))
    first = np.maximum((ay - ab * second) / aa, 0)
    return first.astype(np.float32), second.astype(np.float32)


@njit(cache=True, fastmath=True, error_model="numpy")
def _posterior_totals(
    observed: np.ndarray,
    expected: np.ndarray,
    depth: np.ndarray,
    share: np.ndarray,
    terms: np.ndarray,
    bursts: np.ndarray,
    spread: np.ndarray,
) -> np.ndarray:
    totals = np.empty(len(terms), np.float32)
    for cell in range(len(terms)):
        counts, means, size, total = observed[cell], expected[cell], depth[cell], np.float32(0)
        fano, overdispersion = terms[cell, 0], terms[cell, 1]
        for gene in range(len(bursts)):
            count, m = np.float32(counts[gene]), means[gene]
            trust = trust_in_count(count, m, size * share[gene], bursts[gene], spread[gene], fano, overdispersion)
            total += m + trust * (count - m)
        totals[cell] = total
    return totals
