"""The noise model of Severson et al. (2018), fitted to spike-ins."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from techrep.errors import InputError, option

# A line through fewer spike-ins has no residual.
MIN_SPIKES = 3
# Each of these mixtures is compared with a spike-in's histogram, which has this many bins up to this quantile.
ALPHAS = np.linspace(0, 1, 201)
ALPHA_BINS, ALPHA_QUANTILE = 10, 0.9999
# The drop-out line is fitted from this many molecules on, and must reach zero by this many.
MIN_DROPOUT_MOLECULES, MAX_DROPOUT_MOLECULES = 0.5, 10_000_000


@dataclass(frozen=True)
class Line:
    """intercept + slope * log2(x)"""

    slope: float
    intercept: float

    @classmethod
    def through(cls, x: np.ndarray, y: np.ndarray) -> "Line":
        slope, intercept = np.polyfit(np.log2(x), y, 1)
        return cls(float(slope), float(intercept))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.intercept + self.slope * np.log2(x)


@dataclass(frozen=True)
class BearsccNoise:
    """The mixture Z(c) and the drop-out model, for one batch of cells."""

    log2_sd: Line  # of the mean count
    max_residual: float
    alpha: Line  # the negative binomial's share of the mixture, of the mean count
    dropout: Line  # the share of zeros, of the molecules
    log2_count: Line  # of the molecules
    k: int  # the most molecules that can drop out; 0 means no drop-out model

    def variance(self, counts: np.ndarray) -> np.ndarray:
        return 4.0 ** self.log2_sd(counts)

    def mixing(self, counts: np.ndarray) -> np.ndarray:
        return np.clip(self.alpha(counts), 0, 1)

    def dropout_given_molecules(self) -> np.ndarray:
        """Pr(X = 0 | Y = y) for y from 0 to k."""
        return np.append(1.0, np.minimum(self.dropout(np.arange(1, self.k + 1)), 1))

    def counts_of_molecules(self) -> np.ndarray:
        """The count that y molecules give, for y from 0 to k."""
        return np.append(0.0, 2.0 ** self.log2_count(np.arange(1, self.k + 1)))

    def injection(self, counts: np.ndarray) -> np.ndarray:
        """The chance that each observed, non-zero count drops out."""
        expected = self.counts_of_molecules()
        molecules = np.minimum(np.searchsorted(expected, counts), self.k)
        return np.where(counts <= np.rint(expected[-1]), self.dropout_given_molecules()[molecules], 0)

    def present_given_zero(self, zero_share: np.ndarray) -> np.ndarray:
        """Pr(Y > 0 | X = 0) for each gene, by equations 1 to 5. Given Y > 0, y follows the drop-out curve."""
        if not self.k:
            return np.zeros_like(zero_share)
        mean_dropout = self.dropout_given_molecules()[1:].mean()
        absent = np.maximum(zero_share - mean_dropout, 0) / max(1 - mean_dropout, 1e-12)
        dropped = (1 - absent) * mean_dropout
        return dropped / (absent + dropped)


def fit_bearscc(
    spikes: np.ndarray, molecules: np.ndarray, *, sd_inflate: float = 0.0, dropout_inflate: float = 1.0
) -> BearsccNoise:
    """Fit to a cells x spike-ins matrix. `molecules` is each spike-in's amount in a cell."""
    usable = (spikes.std(axis=0) > 0) & (molecules > 0)
    spikes, molecules = spikes[:, usable], molecules[usable]
    means = spikes.mean(axis=0)
    if min(len(np.unique(means)), len(np.unique(molecules))) < MIN_SPIKES:
        raise InputError(
            f"only {usable.sum()} spike-ins have both a known amount and counts that vary. "
            f"The paper's model needs {MIN_SPIKES} or more, of different amounts."
        )
    log2_sds = np.log2(spikes.std(axis=0, ddof=1))
    line = Line.through(means, log2_sds)
    max_residual = float((log2_sds - line(means)).max())
    log2_sd = Line(line.slope, line.intercept + sd_inflate * max_residual)

    amounts, of_amount = np.unique(molecules, return_inverse=True)
    log2_count = Line.through(amounts, np.log2(np.bincount(of_amount, means) / np.bincount(of_amount)))
    if log2_count.slope <= 0:
        raise InputError("the spike-in counts do not rise with their stated amounts. Check the amounts and their ids.")
    alpha = Line.through(means, np.array([best_alpha(column, log2_sd) for column in spikes.T]))
    dropout, k = _fit_dropout((spikes == 0).mean(axis=0), molecules, dropout_inflate)
    return BearsccNoise(log2_sd, max_residual, alpha, dropout, log2_count, k)


def best_alpha(counts: np.ndarray, log2_sd: Line) -> float:
    """The mixture whose histogram is nearest to one spike-in's, in total absolute difference."""
    mean = np.ceil(counts.mean())
    variance = 4.0 ** log2_sd(mean)
    top = max(upper_quantile(mean, variance, ALPHA_QUANTILE), counts.max())
    edges = np.unique(np.ceil(np.linspace(0, top + 1, ALPHA_BINS + 1)))
    observed = np.histogram(counts, edges)[0] / len(counts)
    poisson, wide = (np.diff(cumulative(edges[1:] - 1, mean, spread), prepend=0) for spread in (mean, variance))
    errors = np.abs(observed - poisson - np.outer(ALPHAS, wide - poisson)).sum(axis=1)
    return float(ALPHAS[np.argmax(errors <= errors.min() + 1e-12)])


def cumulative(counts: np.ndarray, mean: float, variance: float) -> np.ndarray:
    """The negative binomial's distribution function; the Poisson's where the variance does not exceed the mean."""
    if variance <= mean * (1 + 1e-9):
        return special.pdtr(counts, mean)
    return special.betainc(mean**2 / (variance - mean), counts + 1, mean / variance)


def upper_quantile(mean: float, variance: float, level: float) -> float:
    if variance <= mean * (1 + 1e-9):
        return float(np.ceil(special.pdtrik(level, mean)))
    return float(np.ceil(special.nbdtrik(level, mean**2 / (variance - mean), mean / variance)))


def _fit_dropout(zero_share: np.ndarray, molecules: np.ndarray, inflate: float) -> tuple[Line, int]:
    used = (zero_share > 0) & (molecules >= MIN_DROPOUT_MOLECULES)
    if len(np.unique(molecules[used])) < 2:
        return Line(0.0, 0.0), 0
    fitted = Line.through(molecules[used], zero_share[used])
    line = Line(fitted.slope / inflate, fitted.intercept)
    if line.intercept <= 0:
        return line, 0
    if line.intercept + line.slope * np.log2(MAX_DROPOUT_MOLECULES) > 0:
        raise InputError(
            f"the spike-ins' drop-out line is still above zero at {MAX_DROPOUT_MOLECULES:,} molecules. Check their "
            f"amounts, remove failed cells with {option('min_counts')}, lower {option('dropout_inflate')}, or use "
            f"{option('noise', 'calibrated')}."
        )
    return line, int(np.ceil(2 ** (-line.intercept / line.slope))) - 1
