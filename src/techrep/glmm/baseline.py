"""Which circRNAs stayed put, when many move one way.

Counts alone cannot tell a fall of most circRNAs from a rise of the rest. Each reading is a peak in the distribution
of the true changes.
"""

from dataclasses import dataclass

import numpy as np

from techrep.glmm.inference import mixture_weights
from techrep.glmm.measurements import Measurements

_MIN_READS, _MIN_ROWS, _MOST_ROWS = 3.0, 50, 3000
_CHANGES = np.arange(-60, 61) * 0.05
_PRIOR_DF = 4
_EM_ROUNDS = 60
_PEAK_WIDTH, _CLEAR_CHANGE = 0.2, 0.4
_SMALLEST_PEAK, _RIVAL_PEAK = 0.04, 0.21
_MOST_AGAINST = 0.1
_SLACK = 0.15


@dataclass(frozen=True)
class Reading:
    """That the circRNAs with this apparent change, on the natural log scale, did not change."""

    change: float
    share: float
    """Of all circRNAs, about this share has that change."""
    below: float
    above: float
    """The shares that then clearly fell, and rose."""

    @property
    def is_one_way(self) -> bool:
        return min(self.below, self.above) < _MOST_AGAINST and max(self.below, self.above) > 2 * _MOST_AGAINST


def readings(data: Measurements, design: np.ndarray, difference: np.ndarray, groups: np.ndarray) -> list[Reading]:
    """The peaks among well-counted circRNAs of one difference, the highest first."""
    shallowest = (groups @ data.depth.mean(axis=1) / groups.sum(axis=1)).min()
    rows = np.argsort(-data.base_mean, kind="stable")[:_MOST_ROWS]
    data = data.take(rows[data.base_mean[rows] * shallowest >= _MIN_READS])
    if len(data.counts) < _MIN_ROWS:
        return []
    added = data.reported.sum(axis=1, keepdims=True) / 2
    expected = data.tool_means @ data.depth.T + added
    levels = np.log((data.counts.sum(axis=2) + added) / expected)
    n_samples, n_fixed = design.shape
    coefficients = levels @ design / n_samples
    squares = ((levels - coefficients @ design.T) ** 2).sum(axis=1)
    typical = np.median(squares) / (n_samples - n_fixed) + 1e-4
    variance = (squares + _PRIOR_DF * typical) / (n_samples - n_fixed + _PRIOR_DF) * (difference @ difference)
    estimate = np.clip(coefficients @ difference, _CHANGES[0], _CHANGES[-1])
    likelihood = np.exp(-0.5 * (estimate[:, None] - _CHANGES) ** 2 / (variance[:, None] / n_samples + 0.05**2))
    mass = mixture_weights(likelihood, np.ones((len(estimate), 1)), np.zeros(len(_CHANGES)), _EM_ROUNDS)[0]

    apart = _CHANGES - _CHANGES[:, None]
    nearness = np.exp(-0.5 * (apart / _PEAK_WIDTH) ** 2)
    height = nearness @ mass
    peaks: list[int] = []
    for at in np.argsort(-height)[: np.count_nonzero(height >= _SMALLEST_PEAK)]:
        if all(height[min(at, other) : max(at, other) + 1].min() < 0.75 * height[at] for other in peaks):
            peaks.append(at)
    return [
        Reading(
            float(np.average(_CHANGES, weights=nearness[at] * mass)),
            float(height[at]),
            float(mass[apart[at] < -_CLEAR_CHANGE].sum()),
            float(mass[apart[at] > _CLEAR_CHANGE].sum()),
        )
        for at in peaks
    ]


def plausible(found: list[Reading], unchanged: tuple[float, float] | None) -> list[Reading]:
    """The readings that are left. `unchanged` is the interval in which outside totals put no change, if known."""
    candidates = found[:1] + [reading for reading in found[1:] if reading.is_one_way]
    if unchanged is not None:
        agreeing = [reading for reading in candidates if unchanged[0] - _SLACK < reading.change < unchanged[1] + _SLACK]
        candidates = agreeing or candidates
    return candidates[:1] + [reading for reading in candidates[1:] if reading.share >= _RIVAL_PEAK]
