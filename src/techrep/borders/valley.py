"""Are there few cells between two clusters?"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtr

# An even spread of cells, cut in two. No density with a single peak gives more.
EVEN_SEPARATION = np.sqrt(12)
# The same for an even spread around a circle.
CYCLE_SEPARATION = 4 / np.sqrt(np.pi**2 / 2 - 4)
# Stray cells beyond these quantiles of their side are pulled in.
TAIL = 0.025
OUTER = 0.2
VOID_HEIGHT = 0.1
VOID_ERRORS = 3
COMPONENTS = 12
# The window that follows the crest is widened until it holds this many cells at the peaks, and this share.
CREST_CELLS = 10
CREST_SHARE = 0.02
# Places are scaled so that the sides' medians are 0 and 1.
_GRID = np.linspace(-0.25, 1.25, 61)
_BETWEEN = (_GRID >= 0) & (_GRID <= 1)


class Separation(NamedTuple):
    """The distance between the sides' means, in standard deviations within a side."""

    value: float
    error: float
    beyond_cycle: float  # in standard errors


class Valley(NamedTuple):
    height: float  # the lowest density between the sides, over the lower peak
    error: float
    p_value: float  # against an even gradient


def measure_separation(places: np.ndarray, second: np.ndarray) -> Separation:
    sides = [
        np.clip(side, *np.quantile(side, [TAIL, 1 - TAIL], method="nearest"))
        for side in (places[~second], places[second])
    ]
    variances, n = np.array([side.var(ddof=1) for side in sides]) + 1e-12, np.bincount(second)
    value = max(sides[1].mean() - sides[0].mean(), 0) / np.sqrt(variances.mean())
    of_means = (variances / n).sum() / variances.mean()
    of_spread = (variances**2 / (n - 1)).sum() / variances.sum() ** 2 / 2
    beyond = np.log(max(value, 1e-9) / CYCLE_SEPARATION) / np.sqrt(of_means / CYCLE_SEPARATION**2 + of_spread)
    return Separation(value, np.sqrt(of_means + value**2 * of_spread), beyond)


def between_medians(places: np.ndarray, second: np.ndarray) -> np.ndarray:
    start, end = np.median(places[~second]), np.median(places[second])
    return (places - start) / max(end - start, 1e-9)


def measure_valley(places: np.ndarray, second: np.ndarray, sizes: np.ndarray, separation: Separation) -> Valley:
    """The valley in the density along the axis. The places are of samples from clusters of these `sizes`."""
    if np.median(places[second]) <= np.median(places[~second]):
        return Valley(1.0, 0.0, 1.0)
    height, error, dip = _dip(between_medians(places, second), second, sizes)
    return Valley(height, error, min(2 * ndtr(-max(dip, separation.beyond_cycle)), 1.0))


def hides_a_void(places: np.ndarray, second: np.ndarray, sizes: np.ndarray) -> bool:
    """Whether almost no cell lies somewhere within a side, as in a label of which half is its neighbour's cells."""
    start, end = np.quantile(places[~second], OUTER), np.quantile(places[second], 1 - OUTER)
    height, _, dip = _dip((places - start) / max(end - start, 1e-9), second, sizes)
    return height < VOID_HEIGHT and dip > VOID_ERRORS


def _dip(places: np.ndarray, second: np.ndarray, sizes: np.ndarray) -> tuple[float, float, float]:
    """The valley's height between 0 and 1, its standard error, and its depth in standard errors."""
    weights, bandwidth = _weights(second, sizes)
    kernels = np.exp(-np.minimum(((_GRID[:, None] - places) / bandwidth) ** 2 / 2, 40)) * weights
    density, variance = kernels.sum(axis=1), (kernels**2).sum(axis=1)
    low, peak = _lowest(density)
    height = density[low] / density[peak]
    error = np.sqrt(variance[low] + height**2 * variance[peak]) / density[peak]
    return height, error, (density[peak] - density[low]) / np.sqrt(variance[peak] + variance[low])


def crest_height(places: np.ndarray, second: np.ndarray, sizes: np.ndarray, levels: np.ndarray) -> float:
    """The valley's height along the densest path from one side to the other.

    A curved gradient piles up at both ends of any straight axis, and so has a valley there, but none on this path.
    """
    places, scores = between_medians(places, second), _leading_scores(levels)
    chord = scores[second].mean(axis=0) - scores[~second].mean(axis=0)
    length = max(float(np.linalg.norm(chord)), 1e-6)
    weights, bandwidth = _weights(second, sizes)
    centres = np.union1d(np.arange(0, len(places), len(places) // 200 + 1), np.flatnonzero(abs(places - 0.5) < 0.3))
    in_space = cdist(scores[centres], scores, "sqeuclidean").astype(np.float32) / length**2
    on_axis = ((places[centres, None] - places) ** 2).astype(np.float32)
    enough = CREST_CELLS + CREST_SHARE * np.bincount(second).min()
    for width in bandwidth * 1.25 ** np.arange(-3, 14):
        # Where noise makes the window wide, the axis keeps it narrow from side to side.
        exponents = in_space / float(width**2) + on_axis * float(max(bandwidth**-2 - width**-2, 0))
        density = np.exp(-np.minimum(exponents / 2, 40)) @ weights
        if min(density[second[centres] == side].max(initial=0) for side in (False, True)) >= enough:
            break
    crest = np.where(abs(_GRID[:, None] - places[centres]) < bandwidth, density, 1e-9).max(axis=1)
    low, peak = _lowest(crest)
    return float(crest[low] / crest[peak])


def _weights(second: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, float]:
    """How many cells each sampled one stands for, and the bandwidth for so many."""
    n = np.bincount(second)
    weights = sizes / n
    return (weights / weights.min())[second.astype(int)], max(0.25 * n.min() ** -0.2, 0.08)


def _lowest(density: np.ndarray) -> tuple[int, int]:
    """Where the density is lowest beside the lower of the peaks to either side, and where that peak is."""
    peaks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    low = int(np.argmin(np.where(_BETWEEN, density / peaks, np.inf)))
    return low, int(np.argmax(density == peaks[low]))


def _leading_scores(levels: np.ndarray) -> np.ndarray:
    """Scores on the leading components, each less the variance of the last, which stands for noise."""
    basis = np.random.default_rng(0).standard_normal((len(levels), COMPONENTS), np.float32)
    for _ in range(4):
        basis = np.linalg.qr(levels @ (levels.T @ basis))[0]
    projected = basis.T @ levels
    energies, rotation = np.linalg.eigh(projected @ projected.T)
    return basis @ rotation * np.sqrt(energies - energies[0])
