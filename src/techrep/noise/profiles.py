"""Each group's expression profile: its cells' pooled counts, with the noise of pooling taken out."""

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from techrep.kernels.sparse import compiled_parts
from techrep.noise.groups import Groups
from techrep.noise.structure import Structure

OUTLIER_SDS = 4
# No group's level falls below this share of the gene's mean.
LOWEST_LEVEL = 0.002
# A group that lies this many standard errors from the linear model is believed, whatever the other groups do.
CLEAR_SES = 3
# The linear model's differences between groups are good to about this share of their size.
LINEAR_ERROR = 1.0


@njit(inline="always")
def prior_reach(expected: float, average: float, fano: float) -> float:
    """How far above its expected value a count can lie and still belong to its gene's ordinary spread.

    `average` is what the cell would have at its group's centre. A few counts far beyond this hold much of a gene's
    variance; let into the prior, they would make all of its other counts too variable, and too often zero.
    """
    level = expected + average
    return np.float32(OUTLIER_SDS) * np.sqrt(level * (fano + level)) + fano + fano


def fit_profiles(counts: csr_array, structure: Structure, groups: Groups, fano: np.ndarray) -> np.ndarray:
    """Groups x genes: the share of a cell's depth.

    The noise in a pooled profile would be common to the group's cells in every replicate, like a real difference. So
    each profile moves from the linear model's towards the pooled one only as far as the gene departs from that model.
    """
    depth, share, members = structure.depth.astype(float), structure.share.astype(float), groups.membership().T
    cells = *compiled_parts(counts), groups.choices, groups.chances, structure.depth, fano
    pooled_depth = np.maximum(members @ depth, 1e-6)[:, None]
    # The second pass cuts back the counts that the first shows to be outliers: replicates keep those in their cells.
    pooled = np.ones((len(pooled_depth), len(share)))
    for _ in range(2):
        sums, squares = _pool(*cells, pooled)
        pooled = sums / pooled_depth
    degrees = max(len(depth) - len(pooled), 1)
    scatter = np.maximum(squares - (pooled * sums).sum(axis=0), 0) / degrees
    excess = np.maximum(scatter / np.maximum(members.sum(axis=1) @ pooled / len(depth), 1e-30) - fano.mean(), 0)

    linear = share * np.maximum(1 + groups.centres @ structure.loadings.T, LOWEST_LEVEL)
    level = (linear + pooled) / 2
    typical = (pooled * sums).sum(axis=0) / np.maximum(sums.sum(axis=0), 1e-30) + 1e-30
    noise = (fano.mean() + excess * np.minimum(level / typical, 1)) * level / pooled_depth + 1e-30
    squared = (pooled - linear) ** 2
    departure = np.maximum(((squared - noise) * pooled_depth).sum(axis=0) / depth.sum(), 0)
    departure = departure + (LINEAR_ERROR * (linear - share)) ** 2
    weight = np.maximum(departure / (departure + noise), 1 - CLEAR_SES**2 * noise / np.maximum(squared, 1e-30))
    profiles = np.maximum(linear + weight * (pooled - linear), LOWEST_LEVEL * share)
    profiles *= sums.sum(axis=0) / np.maximum((profiles * pooled_depth).sum(axis=0), 1e-30)
    return profiles.astype(np.float32)


@njit(cache=True, fastmath=True)
def _pool(
    starts: np.ndarray,
    genes: np.ndarray,
    counts: np.ndarray,
    choices: np.ndarray,
    chances: np.ndarray,
    depth: np.ndarray,
    fano: np.ndarray,
    profiles: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's sums of the counts, cut back to the reach of its profile; and each gene's squares over depth."""
    sums, squares = np.zeros_like(profiles), np.zeros(profiles.shape[1])
    for cell, size in enumerate(depth):
        for group, chance in zip(choices[cell], chances[cell]):  # noqa: B905
            if chance < 1e-3:
                break
            for entry in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
                gene = genes[entry]
                average = size * profiles[group, gene]
                count = min(counts[entry], average + prior_reach(average, average, fano[cell]))
                sums[group, gene] += chance * count
                squares[gene] += chance * count * count / size
    return sums, squares
