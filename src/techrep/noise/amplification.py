"""Read counts: few molecules, each amplified into a very uneven number of reads.

The molecules decide which counts are zero, and the amplification most of the variance. One negative binomial cannot
match both, so a replicate draws the molecules first, and then gives each one read or more.
"""

import numpy as np
from numba import njit

from techrep.kernels.blocks import Matrix
from techrep.kernels.dispersion import gene_spread
from techrep.kernels.simd import exp, log
from techrep.kernels.sparse import cell_totals
from techrep.noise.technical import TechnicalNoise

# From this Fano factor on, counts are taken as amplified.
AMPLIFIED_FANO = 3.0
# At 1, the variance of a molecule's further reads would be undefined.
LEAST_READS_PER_MOLECULE = 1.1
# Genes that this share of the cells miss have a few molecules at most, and little variance but the technical.
FEW_MOLECULES = (0.1, 0.8)
# At least this many genes give the estimate, in pools of this many. Both were set by judgement.
LEAST_GENES, POOLED_GENES = 50, 5
# A cell's amplification is found in at most this many steps. After one this short, the error is about its square.
_NEWTON_STEPS, _LAST_STEP = 5, 0.05


def noise_of_reads(counts: Matrix) -> TechnicalNoise:
    """The technical noise that genes with few molecules show. Their bursts count as noise too."""
    spread = gene_spread(counts, np.maximum(cell_totals(counts), 1))
    low, high = FEW_MOLECULES
    distance = np.where(spread.detected > 0, np.abs(1 - spread.detected / counts.shape[0] - (low + high) / 2), np.inf)
    wanted = min(max((distance <= (high - low) / 2).sum(), LEAST_GENES), np.isfinite(distance).sum())
    dispersions = spread.dispersion[np.argsort(distance, kind="stable")[:wanted]]
    if not len(dispersions):
        return TechnicalNoise()
    # One gene's variance is skewed, so the median of single genes lies too low. Markers would raise the mean of all.
    pools = np.array_split(dispersions, max(len(dispersions) // POOLED_GENES, 1))
    return TechnicalNoise(max(float(np.median([pool.mean() for pool in pools])), 1.0))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def reads_per_molecule(means: np.ndarray, excess: np.ndarray, detected: int, start: float) -> float:
    """The amplification at which one cell's replicates detect as many genes as the cell does.

    `excess` is each count's ratio of variance to mean, beyond what sampling and amplifying the molecules give.
    """
    reads, one = np.float32(start), np.float32(1)
    for _ in range(_NEWTON_STEPS):
        expected = slope = np.float32(0)
        for gene in range(len(means)):
            beyond = np.maximum(excess[gene], reads * np.float32(1e-3))
            missed = exp(-means[gene] * log(one + beyond / reads) / beyond)
            expected += one - missed
            slope += missed * means[gene] / (reads + beyond)
        step = np.log(max(float(expected), 1e-3) / max(detected, 1)) * expected / max(float(slope), 1e-3)
        reads = np.float32(max(reads * np.exp(min(max(step, -1.0), 1.0)), LEAST_READS_PER_MOLECULE))
        if abs(step) < _LAST_STEP:
            break
    return float(reads)
