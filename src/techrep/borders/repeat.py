"""What a second measurement of the same cells would do to a border."""

import numpy as np
from scipy.special import ndtr

# The prior is fitted to this many cells of each side, on a grid of this many points, in this many rounds of EM.
FITTED_CELLS, PRIOR_POINTS, PRIOR_ROUNDS = 1_000, 30, 50
# A label from sorting says where a cell truly lies (1). One from clustering these counts only repeats them (0).
# The counts cannot tell which it is, and most labels are nearer the second.
LABEL_WEIGHT = 0.4
# This bounds the memory.
_CELLS_AT_ONCE = 50_000


def crossing_chances(places: np.ndarray, variances: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each cell's chance that a second measurement falls on the side of the border where its label is not.

    The true places have a smooth prior, which is fitted to the measured ones with their technical `variances`.
    """
    sides = [np.flatnonzero(second == side) for side in (False, True)]
    samples = [side[:: len(side) // FITTED_CELLS + 1] for side in sides]
    fitted = np.concatenate(samples)
    # A rare side is fitted with all its cells, and still counts for no more than its share.
    weights = np.concatenate(
        [np.full(len(few), len(side) / len(few)) for side, few in zip(sides, samples, strict=True)]
    )
    border = _best_border(places[fitted], second[fitted], weights)
    ends = [np.quantile(places[side], [0.002, 0.998]) for side in sides]
    points = np.linspace(np.min(ends), np.max(ends), PRIOR_POINTS)
    width = max((points[1] - points[0]) ** 2 / 4, 1e-12)

    def likelihoods(chosen: slice | np.ndarray) -> np.ndarray:
        exponents = (places[chosen, None] - points) ** 2 / (2 * (variances[chosen, None] + width))
        return np.exp(np.maximum(exponents.min(axis=1, keepdims=True) - exponents, -60))

    seen = likelihoods(fitted)
    pooled = _prior(seen, weights)
    own = np.array([_prior(seen[rows], weights[rows]) for rows in (~second[fitted], second[fitted])])
    above = []
    for first in range(0, len(places), _CELLS_AT_ONCE):
        chosen = slice(first, first + _CELLS_AT_ONCE)
        unlabelled, labelled = likelihoods(chosen) * np.array(np.broadcast_arrays(pooled, own[second[chosen] * 1]))
        posterior = (1 - LABEL_WEIGHT) * _shares(unlabelled) + LABEL_WEIGHT * _shares(labelled)
        shrinkage = width / (width + variances[chosen, None])
        means = points + shrinkage * (places[chosen, None] - points)
        tails = ndtr((means - border) / np.sqrt((1 + shrinkage) * variances[chosen, None] + 1e-18))
        above.append((posterior * tails).sum(axis=1))
    return np.where(second, 1 - np.concatenate(above), np.concatenate(above)).clip(0, 1)


def _shares(rows: np.ndarray) -> np.ndarray:
    return rows / rows.sum(axis=1, keepdims=True)


def _prior(likelihoods: np.ndarray, weights: np.ndarray) -> np.ndarray:
    prior, weights = np.ones(likelihoods.shape[1]), weights / weights.sum()
    for _ in range(PRIOR_ROUNDS):
        prior = prior * (weights / (likelihoods @ prior) @ likelihoods) + 1e-12
    return prior


def _best_border(places: np.ndarray, second: np.ndarray, weights: np.ndarray) -> float:
    """The place between the sides' medians that leaves the fewest cells on the wrong side."""
    start, end = np.median(places[~second]), np.median(places[second])
    candidates = np.linspace(start, end, 41)
    wrong = ndtr((candidates[:, None] - places) * np.where(second, 1, -1) / max(abs(end - start) / 10, 1e-9))
    return float(candidates[(wrong @ weights).argmin()])
