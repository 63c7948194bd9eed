"""Tools that report no count below a floor, as CIRI2 and MapSplice report no 1. Shallow libraries lose most by it."""

import numpy as np

from techrep.glmm.measurements import Measurements

# A tool's smallest count is its floor if it is at most the first number, and occurs as often as the second.
HIGHEST_FLOOR, _MIN_COUNTS_AT_FLOOR = 10, 20
# This dispersion serves for every circRNA where little depends on it, as the share of reads under a floor does.
TYPICAL_DISPERSION = 0.1
# The true means behind a tool's reported total are found in this many steps.
_NEWTON_STEPS = 4
_TINY = 1e-300


def find_floors(counts: np.ndarray) -> np.ndarray | None:
    """Each tool's smallest count, if that is too common to be the smallest by chance. None if all are 1."""
    floors = np.ones(counts.shape[2], dtype=int)
    for tool, table in enumerate(counts.transpose(2, 0, 1)):
        least = next((count for count in range(1, HIGHEST_FLOOR + 1) if (table == count).any()), 1)
        if np.count_nonzero(table == least) >= _MIN_COUNTS_AT_FLOOR:
            floors[tool] = least
    return floors if floors.max() > 1 else None


def reported_moments(means: np.ndarray, floors: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean of the reported count, its derivative in the log of the true mean, and its sampling variance.

    The last axis of `means` is the tools. Without a floor, all three equal the true mean.
    """
    if floors is None:
        return means, means, means
    reported, slope, variance, alpha = np.copy(means), np.copy(means), np.copy(means), TYPICAL_DISPERSION
    for tool in np.flatnonzero(floors > 1):
        # Smaller means would be lost to rounding, and hold no reads to speak of.
        mean = np.maximum(means[..., tool], 10 ** (-8 / floors[tool]))
        damping = 1 / (1 + alpha * mean)
        probability, first, second = damping ** (1 / alpha), mean.copy(), mean / damping + mean**2
        for count in range(1, floors[tool]):
            probability = probability * (1 + alpha * (count - 1)) * mean * damping / count
            first -= count * probability
            second -= count**2 * probability
        is_found, response = means[..., tool] > 0, (second - mean * first) * damping
        reported[..., tool], slope[..., tool] = first * is_found, response * is_found
        variance[..., tool] = (second - first**2 - alpha * response**2) * is_found
    return reported, slope, variance


def matching_factor(seen: np.ndarray, expected: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """Newton's factor on true means that moves a reported total from `expected` to `seen`. Exact without a floor."""
    return (seen / np.maximum(expected, _TINY)) ** ((expected + _TINY) / (slope + _TINY))


def working_counts(data: Measurements) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Counts, their means if nothing changed, and the derivative of those in the log of the true mean.

    Under a floor all three are rescaled, so that a count's sampling variance still equals its mean.
    """
    expected = data.tool_means[:, None] * data.depth
    if data.exposure is not None:
        expected *= data.exposure[:, :, None]
        expected *= (data.totals / np.maximum(expected.sum(axis=1), _TINY))[:, None]
    if data.floors is None:
        return data.counts, expected, expected
    for _ in range(_NEWTON_STEPS):
        reported, slope, _ = reported_moments(expected, data.floors)
        expected = expected * matching_factor(data.totals, reported.sum(axis=1), slope.sum(axis=1))[:, None]
    reported, slope, variance = reported_moments(expected, data.floors)
    weight = reported / np.maximum(variance, _TINY)
    return weight * data.counts, weight * reported, weight * slope
