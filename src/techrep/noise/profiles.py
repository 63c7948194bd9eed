"""Each group's expression profile: its cells' pooled counts, with the noise of pooling taken out."""

import numpy as np
from numba import njit
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform

from techrep.kernels.lowrank import thinning
from techrep.kernels.sparse import compiled_parts
from techrep.noise.groups import Groups
from techrep.noise.structure import Structure

# A count is an outlier from this many standard deviations above its expected value.
OUTLIER_SDS = 4
# A group that lies this many standard errors from the linear model is believed, whatever the other groups do.
CLEAR_SES = 3
# The linear model cannot tell a low level from none, so it is followed only down to this share of the gene's mean.
LOWEST_LINEAR = 0.2
# It errs alike in like groups, so it is scaled to the counts of about this many of a group's neighbours.
NEIGHBOURS = 2
# This many molecules are added to both sides of that ratio.
PSEUDO_COUNT = 0.3
# In large data, a sample of the cells sets the limits for outliers, except in groups smaller than this.
LEAST_SAMPLED_GROUP = 200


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
    each profile moves from the one that the linear model and its neighbours predict towards the pooled one, only as far
    as the gene departs from that prediction.
    """
    depth, share, members = structure.depth.astype(float), structure.share.astype(float), groups.membership().T
    is_small = members.sum(axis=1) < LEAST_SAMPLED_GROUP
    sampled = is_small[groups.choices[:, 0]] | (np.arange(len(depth)) % thinning(len(depth)) == 0)
    # The second pass cuts back the counts that the first shows to be outliers: replicates keep those in their cells.
    pooled = np.ones((len(is_small), len(share)))
    for used in (sampled, np.ones_like(sampled)):
        chances = groups.chances * used[:, None]
        sums, squares = _pool(*compiled_parts(counts), groups.choices, chances, structure.depth, fano, pooled)
        pooled_depth = np.maximum(members @ (depth * used), 1e-6)[:, None]
        pooled = sums / pooled_depth
    degrees = max(len(depth) - len(pooled), 1)
    scatter = np.maximum(squares - (pooled * sums).sum(axis=0), 0) / degrees
    excess = np.maximum(scatter / np.maximum(members.sum(axis=1) @ pooled / len(depth), 1e-30) - fano.mean(), 0)

    linear = share * np.maximum(1 + groups.centres @ structure.loadings.T, LOWEST_LINEAR)
    near = _nearness(groups.centres / structure.component_doubt * np.sqrt(structure.certainty))
    pseudo_count = PSEUDO_COUNT * fano.mean()
    linear *= (near @ sums + pseudo_count) / (near @ (pooled_depth * linear) + pseudo_count)
    level = (linear + pooled) / 2
    typical = (pooled * sums).sum(axis=0) / np.maximum(sums.sum(axis=0), 1e-30) + 1e-30
    noise = (fano.mean() + excess * np.minimum(level / typical, 1)) * level / pooled_depth + 1e-30
    squared = (pooled - linear) ** 2
    departure = np.maximum(((squared - noise) * pooled_depth).sum(axis=0) / depth.sum(), 0)
    # A linear model is right to first order: small changes it gets all but exactly, and large ones only roughly.
    change = np.abs(linear - share)
    departure = departure + (change * np.minimum(change / np.maximum(share, 1e-30), 1)) ** 2
    weight = np.maximum(departure / (departure + noise), 1 - CLEAR_SES**2 * noise / np.maximum(squared, 1e-30))
    profiles = linear + weight * (pooled - linear)
    profiles *= sums.sum(axis=0) / np.maximum((profiles * pooled_depth).sum(axis=0), 1e-30)
    return profiles.astype(np.float32)


def _nearness(centres: np.ndarray) -> np.ndarray:
    """For each group, the weights of the others: 1 for its nearest few, and falling quickly beyond them."""
    if len(centres) < 2:
        return np.zeros((1, 1))
    squares = squareform(pdist(centres, "sqeuclidean")) + np.diag(np.full(len(centres), np.inf))
    reach = np.sort(squares, axis=1)[:, [min(NEIGHBOURS, len(centres) - 1) - 1]]
    return np.minimum(np.exp(1.5 * (1 - squares / np.maximum(reach, 1e-30))), 1)


@njit(cache=True, nogil=True, fastmath=True)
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
        least_reach = prior_reach(0.0, 0.0, fano[cell])
        for group, chance in zip(choices[cell], chances[cell]):  # noqa: B905
            if chance < 1e-3:
                break
            for entry in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
                gene, count = genes[entry], np.float64(counts[entry])
                if count > least_reach:
                    average = size * profiles[group, gene]
                    count = min(count, average + prior_reach(average, average, fano[cell]))
                sums[group, gene] += chance * count
                squares[gene] += chance * count * count / size
    return sums, squares
