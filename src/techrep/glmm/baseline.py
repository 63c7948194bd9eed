"""Which circRNAs stayed put, when many move one way.

Counts alone cannot tell a fall of most circRNAs from a rise of the rest. Each reading is a peak in the distribution
of the true changes.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from techrep.glmm.inference import mixture_weights
from techrep.glmm.measurements import Measurements

_MIN_READS, _MIN_ROWS, _MOST_ROWS = 2.0, 50, 3000
_CHANGES = np.arange(-60, 61) * 0.05
_PRIOR_DF = 4
_EM_ROUNDS = 150
_PEAK_WIDTH, _CLEAR_CHANGE = 0.16, 0.4
_SMALLEST_PEAK, _RIVAL_PEAK = 0.04, 0.21
_MOST_AGAINST = 0.1
_SLACK = 0.15
_SYMMETRIC_SDS = np.r_[0.02, np.geomspace(0.1, 2.0, 20)]
_LEAST_LOG_LIKELIHOOD_GAIN = 6.0
_SHOULDER, _SHOULDER_DISTANCE, _MOST_BEYOND_SHOULDER = 0.1, 0.55, 0.03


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


def change_shares(
    data: Measurements, design: np.ndarray, difference: np.ndarray, groups: np.ndarray
) -> np.ndarray | None:
    """The distribution of one difference's true values among well-counted circRNAs.

    None if there are too few of those, or if one symmetric peak fits as well: a free fit is lumpy by chance.
    """
    shallowest = (groups @ data.depth.mean(axis=1) / groups.sum(axis=1)).min()
    rows = np.argsort(-data.base_mean, kind="stable")[:_MOST_ROWS]
    data = data.take(rows[data.base_mean[rows] * shallowest >= _MIN_READS])
    if len(data.counts) < _MIN_ROWS:
        return None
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
    shares, free_fit = _fit_mixture(likelihood)
    symmetric_fit = -np.inf
    for centre in np.median(estimate) + np.linspace(-0.15, 0.15, 7):
        normals = special.softmax(-0.5 * ((_CHANGES[:, None] - centre) / _SYMMETRIC_SDS) ** 2, axis=0)
        # EM is slow to reach a single component.
        best_single = np.log(likelihood @ normals + 1e-300).sum(axis=0).max()
        symmetric_fit = max(symmetric_fit, best_single, _fit_mixture(likelihood @ normals)[1])
    return shares if free_fit - symmetric_fit > _LEAST_LOG_LIKELIHOOD_GAIN else None


def _fit_mixture(likelihood: np.ndarray) -> tuple[np.ndarray, float]:
    weights = mixture_weights(likelihood, np.ones((len(likelihood), 1)), np.zeros(likelihood.shape[1]), _EM_ROUNDS)[0]
    return weights, float(np.log(likelihood @ weights).sum())


def readings(shares: np.ndarray, unchanged: tuple[float, float] | None = None) -> list[Reading]:
    """The plausible readings. `unchanged` is the interval in which outside totals put a circRNA that stayed."""
    apart = _CHANGES - _CHANGES[:, None]
    nearness = np.exp(-0.5 * (apart / _PEAK_WIDTH) ** 2)
    height = nearness @ shares

    def reading(at: int) -> Reading:
        return Reading(
            float(np.average(_CHANGES, weights=nearness[at] * shares)),
            float(height[at]),
            float(shares[apart[at] < -_CLEAR_CHANGE].sum()),
            float(shares[apart[at] > _CLEAR_CHANGE].sum()),
        )

    peaks: list[int] = []
    for at in np.argsort(-height)[: max(1, np.count_nonzero(height >= _SMALLEST_PEAK))]:
        if all(height[min(at, other) : max(at, other) + 1].min() < 0.8 * height[at] for other in peaks):
            peaks.append(at)
    highest, *others = map(reading, peaks)
    found = [highest, *(other for other in others if other.is_one_way)]
    if unchanged is not None:
        agreeing = [each for each in found if unchanged[0] - _SLACK < each.change < unchanged[1] + _SLACK]
        # Beside a broad fall, the circRNAs that stayed are a shoulder and no peak.
        edge = reading(int(np.abs(_CHANGES - np.mean(unchanged)).argmin()))
        is_shoulder = (
            min(edge.below, edge.above) < _MOST_BEYOND_SHOULDER
            and edge.share > _SHOULDER
            and abs(edge.change - highest.change) > _SHOULDER_DISTANCE
        )
        found = agreeing or ([edge] if is_shoulder else found)
    # A peak with as many changes on either side yields only to a rival of its own size.
    first = found[0]
    is_central = min(first.below, first.above) > 0.6 * max(first.below, first.above)
    least = max(_RIVAL_PEAK, 0.75 * first.share * is_central)
    return [first, *(each for each in found[1:] if each.share >= least)]
