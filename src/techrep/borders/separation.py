"""How far apart two sides lie on an axis. It describes a border, and is no test of a gap."""

from typing import NamedTuple

import numpy as np

# Stray cells beyond these quantiles of their side are pulled in.
TAIL = 0.025


class Separation(NamedTuple):
    """The distance between the sides' means, in standard deviations within a side."""

    value: float
    error: float


def measure_separation(places: np.ndarray, second: np.ndarray) -> Separation:
    sides = [
        np.clip(side, *np.quantile(side, [TAIL, 1 - TAIL], method="nearest"))
        for side in (places[~second], places[second])
    ]
    if min(map(len, sides)) < 2:
        return Separation(np.nan, np.nan)
    variances, n = np.array([side.var(ddof=1) for side in sides]) + 1e-12, np.bincount(second)
    value = max(sides[1].mean() - sides[0].mean(), 0) / np.sqrt(variances.mean())
    of_means = (variances / n).sum() / variances.mean()
    of_spread = (variances**2 / (n - 1)).sum() / variances.sum() ** 2 / 2
    return Separation(value, np.sqrt(of_means + value**2 * of_spread))
