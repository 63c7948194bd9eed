"""The calibrated noise model: infer each count's true level, then measure it again.

The prior of a level has the mean that the cell's group and its offset there give, and a biological variance of
variability * (bursts * mean + spread * mean**2). The posterior mean moves from there towards the observed count, by the
biological share of the total variance. With Poisson noise this is exactly the gamma-Poisson posterior.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from techrep.kernels.dispersion import gene_spread
from techrep.kernels.lowrank import thinning
from techrep.noise.amplification import AMPLIFIED_FANO, reads_per_molecule
from techrep.noise.chances import weigh_by_counts
from techrep.noise.groups import Groups, fit_groups
from techrep.noise.profiles import fit_profiles, prior_reach
from techrep.noise.structure import Structure, fit_structure
from techrep.noise.technical import TechnicalNoise, terms_of_batches

# Spike-ins join after lysis and miss some noise. Wells of the same RNA differ by about 10% at any count, so
# overdispersion that all abundant genes share counts as technical, up to that much.
MAX_SHARED_OVERDISPERSION = 0.01
# A gene is abundant from this mean count.
ABUNDANT_COUNT = 20
# An offset moves a level from its group's by at most this share, so a gene that is off in a group stays off.
MAX_SHIFT = 0.95
# Most genes move far less. A limit of this many of their own SDs spares the sampler many visits to zeros.
SHIFT_SDS = 4
# Before their counts are seen, cells' biological variances differ by about this share.
VARIABILITY_SD = 0.5
# No cell keeps less than this share of the usual biological variance.
LEAST_VARIABILITY = 0.1
# The genes' variances and the cells' amplification depend on each other, and are fitted in turn.
AMPLIFICATION_ROUNDS = 2
# A dense block of this many values stays in the processor's cache.
_BLOCK_VALUES = 2**19
_Block = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class CalibratedNoise:
    structure: Structure
    technical: tuple[TechnicalNoise, ...]  # by batch
    shared_overdispersion: float  # the least technical overdispersion that a gene gets
    bursts: np.ndarray
    spread: np.ndarray
    depth_correction: np.ndarray  # keeps each cell's expected total at its observed one
    groups: Groups
    profiles: np.ndarray  # groups x genes: the share of a cell's depth
    shift_limits: np.ndarray  # by gene: the share by which an offset can move its level
    variability: np.ndarray  # each cell's factor on the biological variance
    amplification: np.ndarray  # each cell's reads per molecule; 1 for UMIs

    def technical_terms(self, batches: np.ndarray) -> np.ndarray:
        """Each cell's Fano factor and overdispersion. Within a batch, the first follows the cell's amplification."""
        terms, depth = terms_of_batches(self.technical, self.shared_overdispersion)[batches], self.structure.depth
        usual = np.bincount(batches, depth * self.amplification)[batches] / np.bincount(batches, depth)[batches]
        terms[:, 0] = np.maximum(terms[:, 0] * self.amplification / usual, 1)
        return terms


def fit_calibrated(
    counts: csr_array,
    technical: Sequence[TechnicalNoise],
    batches: np.ndarray,
    rng: np.random.Generator,
    *,
    sampling_only: bool,
) -> CalibratedNoise:
    """Fit the prior to `counts`, whose cell i has the technical noise technical[batches[i]]."""
    n_cells, n_genes = counts.shape
    fano = np.array([noise.fano for noise in technical], np.float32)[batches]
    structure, readout = fit_structure(counts, fano, rng)
    groups = weigh_by_counts(counts, structure, fit_groups(structure, readout, rng), fano)
    shared = 0.0 if sampling_only else _shared_overdispersion(counts, structure, fano.mean())
    profiles = fit_profiles(counts, structure, groups, fano)
    drawn, offsets = groups.draw(structure, rng)
    limits, slopes = _shift_limits(structure, offsets), structure.slopes
    amplified = fano >= AMPLIFIED_FANO
    none, ones = np.zeros(n_genes, np.float32), np.ones(n_cells, np.float32)
    noise = CalibratedNoise(
        structure=structure,
        technical=tuple(technical),
        shared_overdispersion=shared,
        bursts=none,
        spread=none,
        depth_correction=ones,
        groups=groups,
        profiles=profiles,
        shift_limits=limits,
        variability=ones,
        amplification=np.where(amplified, fano / 2, ones),
    )

    def blocks(terms: np.ndarray, step: int = 1) -> Iterator[tuple[slice, _Block]]:
        """Observed, expected and average counts, dense, and the technical terms, for a few cells at a time."""
        height = max(_BLOCK_VALUES // max(n_genes, 1), 1)
        for first in range(0, n_cells, height * step):
            cells = slice(first, first + height)
            expected, average = offsets[cells] @ slopes.T, profiles[drawn[cells]]
            _to_counts(expected, average, limits, structure.depth[cells])
            yield cells, (counts[cells].toarray(), expected, average, terms[cells])

    # Each component takes up a share of the noise, as a regressor would.
    inflation = n_cells / max(n_cells - 1 - structure.positions.shape[1], 1)
    for _ in range(AMPLIFICATION_ROUNDS if amplified.any() else 1):
        terms, moments = noise.technical_terms(batches), np.zeros((5, n_genes))
        for _, block in blocks(terms, thinning(n_cells)):
            _add_moments(*block, inflation, moments)
        bursts, spread = _nonnegative_fit(*moments)
        correction, variability, amplification = ones.copy(), ones.copy(), np.array(noise.amplification)
        for cells, block in blocks(terms):
            # In reads, the amplification is what differs between cells.
            variability[cells] = np.where(amplified[cells], 1, _variability(*block, bursts, spread, inflation))
            correction[cells] = _to_posterior(*block, bursts, spread, variability[cells])
            if amplified[cells].any():
                _match_amplification(*block, correction[cells], amplification[cells])
        noise = replace(noise, bursts=bursts, spread=spread, depth_correction=correction)
        noise = replace(noise, variability=variability, amplification=amplification)
    return noise


@njit(inline="always")
def shifted(level: float, along_slopes: float, limit: float) -> float:
    """A cell's level, from its group's and from its offset times the gene's slopes."""
    return level + np.minimum(np.maximum(along_slopes * np.sqrt(level), -limit * level), limit * level)


@njit(inline="always")
def weight_of_count(
    count: float, expected: float, average: float, biological: float, fano: float, overdispersion: float
) -> float:
    """The biological share of a count's variance. An outlier is taken as real, the more so the further out it is.

    `biological` is the prior's variance over its mean.
    """
    reach = prior_reach(expected, average, fano)
    explained = reach / max(count - expected, reach)
    return max(biological / (biological + fano + overdispersion * expected), np.float32(1) - explained * explained)


@njit(inline="always")
def variance_ratio(mean: float, weight: float, fano: float, overdispersion: float) -> np.float32:
    """A new count's variance over its mean. Uncertainty of the level adds `weight` times the technical variance."""
    return (np.float32(1) + weight) * (fano + overdispersion * mean)


def _shift_limits(structure: Structure, offsets: np.ndarray) -> np.ndarray:
    variances = (structure.loadings @ (offsets.T @ offsets / len(offsets)) * structure.loadings).sum(axis=1)
    return np.minimum(SHIFT_SDS * np.sqrt(np.maximum(variances, 0)), MAX_SHIFT).astype(np.float32)


def _shared_overdispersion(counts: csr_array, structure: Structure, fano: float) -> float:
    means = structure.share * structure.depth.mean()
    abundant = means >= ABUNDANT_COUNT
    if not abundant.any():
        return 0.0
    excess = (gene_spread(counts, structure.depth).dispersion[abundant] - fano) / means[abundant]
    return float(np.clip(np.median(excess), 0, MAX_SHARED_OVERDISPERSION))


@njit(cache=True, nogil=True, fastmath=True)
def _to_counts(shifts: np.ndarray, levels: np.ndarray, limits: np.ndarray, depth: np.ndarray) -> None:
    for cell, total in enumerate(depth):
        shift, level = shifts[cell], levels[cell]
        for gene in range(len(level)):
            shift[gene] = total * shifted(level[gene], shift[gene], limits[gene])
            level[gene] *= total


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _add_moments(
    observed: np.ndarray,
    expected: np.ndarray,
    averages: np.ndarray,
    terms: np.ndarray,
    inflation: float,
    moments: np.ndarray,
) -> None:
    """The normal equations for regressing each gene's squared residuals, less technical variance, on m and m**2."""
    m2, m3, m4, excess_by_m, excess_by_m2 = moments[0], moments[1], moments[2], moments[3], moments[4]
    for cell in range(len(terms)):
        counts, means, centres = observed[cell], expected[cell], averages[cell]
        fano, overdispersion = terms[cell, 0], terms[cell, 1]
        for gene in range(len(means)):
            m, average = np.float64(means[gene]), centres[gene]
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


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _variability(
    observed: np.ndarray,
    expected: np.ndarray,
    averages: np.ndarray,
    terms: np.ndarray,
    bursts: np.ndarray,
    spread: np.ndarray,
    inflation: float,
) -> np.ndarray:
    """Each cell's biological variance over that of most cells. It stays near 1 where few counts show it."""
    factors, one, two = np.empty(len(terms), np.float32), np.float32(1), np.float32(2)
    for cell in range(len(terms)):
        counts, means, centres = observed[cell], expected[cell], averages[cell]
        fano, overdispersion = terms[cell, 0], terms[cell, 1]
        score = information = np.float32(0)
        for gene in range(len(bursts)):
            m = means[gene]
            residual = min(np.float32(counts[gene]) - m, prior_reach(m, centres[gene], fano))
            biological = bursts[gene] + spread[gene] * m
            ratio = biological + fano + overdispersion * m
            # The biological variance, over the variance of a squared residual.
            weight = biological / (ratio * (one + two * m * ratio))
            score += weight * (np.float32(inflation) * residual * residual - m * ratio)
            information += weight * biological * m
        factors[cell] = np.maximum(1 + score / (information + VARIABILITY_SD**-2), LEAST_VARIABILITY)
    return factors


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _to_posterior(
    observed: np.ndarray,
    expected: np.ndarray,
    averages: np.ndarray,
    terms: np.ndarray,
    bursts: np.ndarray,
    spread: np.ndarray,
    variability: np.ndarray,
) -> np.ndarray:
    """Overwrite `expected` with the posterior means, and `averages` with the counts' weights in those.

    Returns the factors on the means that keep each cell's total.
    """
    correction = np.empty(len(terms), np.float32)
    for cell in range(len(terms)):
        counts, means, centres = observed[cell], expected[cell], averages[cell]
        fano, overdispersion, own_variability = terms[cell, 0], terms[cell, 1], variability[cell]
        depth = total = np.float32(0)
        for gene in range(len(bursts)):
            count, m = np.float32(counts[gene]), means[gene]
            biological = own_variability * (bursts[gene] + spread[gene] * m)
            weight = weight_of_count(count, m, centres[gene], biological, fano, overdispersion)
            posterior = m + weight * (count - m)
            means[gene], centres[gene] = posterior, weight
            depth += count
            total += posterior
        correction[cell] = depth / total if depth > 0 and total > 0 else 1
    return correction


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _match_amplification(
    observed: np.ndarray,
    posterior: np.ndarray,
    weights: np.ndarray,
    terms: np.ndarray,
    correction: np.ndarray,
    amplification: np.ndarray,
) -> None:
    """Set each amplified cell's reads per molecule so that it keeps its number of detected genes."""
    for cell in np.flatnonzero(amplification > 1):
        means, excess = posterior[cell] * correction[cell], weights[cell]
        fano, overdispersion = terms[cell, 0], terms[cell, 1]
        for gene in range(len(means)):
            excess[gene] = variance_ratio(means[gene], excess[gene], fano, overdispersion) - fano
        amplification[cell] = reads_per_molecule(means, excess, np.count_nonzero(observed[cell]), amplification[cell])
