"""Technical variance, as spike-ins show it: fano * mean + overdispersion * mean**2, given the cell's depth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# A spike-in is usable from this mean count, and the fit needs this many. Both were set by judgement.
MIN_MEAN_COUNT, MIN_SPIKES = 0.5, 5
# The fit's errors are reported apart for spike-ins below and above this mean count.
WELL_MEASURED = 5.0
# Two parameters are few enough to search on a grid, and leaving a spike-in out is then one subtraction.
_FANOS = np.geomspace(1, 1e5, 400)
_OVERDISPERSIONS = np.append(0, np.geomspace(1e-5, 3, 100))
# Spike-ins scatter about the curve by this much, in log variance, however many cells there are.
_SCATTER = 0.15
# A cell is wild if its median spike-in is this many standard deviations off.
WILD_SDS = 5
# This share of a normal distribution lies within one standard deviation.
ONE_SD_QUANTILE = 0.68


@dataclass(frozen=True)
class TechnicalNoise:
    """The default is molecule sampling alone."""

    fano: float = 1.0
    overdispersion: float = 0.0


@dataclass(frozen=True)
class SpikeVariance:
    """The fit, and for each spike-in its variance beside the one predicted with that spike-in held out."""

    noise: TechnicalNoise
    means: np.ndarray
    observed: np.ndarray
    held_out: np.ndarray

    def median_error(self, *, strong: bool) -> float:
        chosen = (self.observed > 0) & ((self.means >= WELL_MEASURED) == strong)
        return float(np.median(np.abs(self.held_out[chosen] / self.observed[chosen] - 1))) if chosen.any() else np.nan


def terms_of_batches(technical: Sequence[TechnicalNoise], least_overdispersion: float) -> np.ndarray:
    """A row for each batch: its Fano factor and its overdispersion."""
    return np.array([(noise.fano, max(noise.overdispersion, least_overdispersion)) for noise in technical], np.float32)


def usable_spikes(spikes: np.ndarray) -> np.ndarray:
    return (spikes.mean(axis=0) >= MIN_MEAN_COUNT) & (spikes.std(axis=0) > 0)


def wild_cells(spikes: np.ndarray) -> np.ndarray:
    """The cells that lie far off in most strong spike-ins at once.

    One wild count does this, through its cell's total. The fit withstands a stray spike-in, but not a stray cell.
    """
    totals = spikes.sum(axis=1, keepdims=True)
    shares = (spikes / totals).mean(axis=0)
    strong = np.argsort(-shares, kind="stable")[: max(usable_spikes(spikes).sum() // 4, MIN_SPIKES)]
    squares = (spikes[:, strong] - totals * shares[strong]) ** 2 / totals
    ordinary = np.maximum(np.quantile(squares, ONE_SD_QUANTILE, axis=0), shares[strong] + 1e-12)
    return np.median(squares / ordinary, axis=1) > WILD_SDS**2


def fit_technical(spikes: np.ndarray) -> SpikeVariance:
    """Fit to a cells x spike-ins matrix. No amounts are needed: each spike-in's share of the total stands in."""
    totals = spikes.sum(axis=1)
    shares = spikes.sum(axis=0) / totals.sum()
    observed = ((spikes - np.outer(totals, shares)) ** 2).sum(axis=0) / (len(spikes) - 1)
    # A count is part of its own cell's total, which hides some of its variance and adds some of the others'.
    linear = totals.mean() * shares * (1 - shares)
    quadratic = (totals**2).mean() * shares**2 * (1 - 2 * shares + shares @ shares)

    used = np.flatnonzero(usable_spikes(spikes) & (observed > 0))
    predicted = _FANOS[:, None, None] * linear[used] + _OVERDISPERSIONS[:, None] * quadratic[used]
    molecules = totals.sum() * shares[used] * linear[used] / observed[used]
    weights = 1 / np.sqrt(_SCATTER**2 + 2 / len(spikes) + 1 / molecules)
    losses = (np.abs(np.log(predicted / observed[used])) * weights).reshape(-1, len(used))
    total_loss = losses.sum(axis=1)
    fano, overdispersion = np.unravel_index(total_loss.argmin(), predicted.shape[:2])
    noise = TechnicalNoise(float(_FANOS[fano]), float(_OVERDISPERSIONS[overdispersion]))

    held_out = noise.fano * linear + noise.overdispersion * quadratic
    held_out[used] = predicted.reshape(losses.shape)[(total_loss[:, None] - losses).argmin(axis=0), range(len(used))]
    return SpikeVariance(noise, spikes.mean(axis=0), observed, held_out)
