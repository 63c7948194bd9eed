"""The tools' counts of one sample, pooled by generalised least squares.

The tools count overlapping sets of the same reads, so their counts of a sample differ less than Poisson counts would,
and their sum varies more. Given each tool's effect, a weighted sum holds what they say about the sample. It is scaled
to effective reads: a count whose sampling variance equals its mean.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy import optimize

from techrep.glmm.chunks import LEARNING_ROWS, Columns, map_chunks, spread_over
from techrep.glmm.compiled import kernel
from techrep.glmm.design import Design
from techrep.glmm.floors import working_counts
from techrep.glmm.measurements import Measurements

# The covariance of two tools is learned if both report this many circRNAs.
MIN_SHARED_ROWS = 20
# This share of each tool's variance is taken as its own, so that no tool's weight rests on a tiny difference.
_OWN_VARIANCE = 0.1
# A product of residuals is clipped at this many times its expected size.
_OUTLIER = 5.0
# The weights are found in this many sweeps of coordinate descent.
_SWEEPS = 60
_TINY = 1e-12


@dataclass(frozen=True)
class ToolCovariance:
    """Tools x tools. Two tools with means a and b have covariance `shared * min(a, b) + extra * a * b`."""

    shared: np.ndarray
    extra: np.ndarray


@dataclass(frozen=True)
class Pooled:
    """circRNAs x samples. The sampling variance of `reads` equals their mean."""

    reads: np.ndarray
    expected: np.ndarray
    """That mean without the effects of the design and the sample. Where it is zero the sample is missing."""
    elasticity: np.ndarray
    """For each circRNA, how many times as far its log reads move as its true level does. A floor makes it over 1."""

    @classmethod
    def of_counts(cls, reads: np.ndarray, expected: np.ndarray) -> "Pooled":
        return cls(reads, expected, np.ones(len(reads)))

    def take(self, rows: np.ndarray) -> "Pooled":
        return Pooled(self.reads[rows], self.expected[rows], self.elasticity[rows])


def effective_reads(data: Measurements, design: Design, threads: int = 1) -> Pooled:
    """Samples that no contrast compares are pooled apart, so that their levels set no weight of the others."""
    covariance, compared = learn_covariance(data, design.matrix), design.members.max(axis=0)

    def pool(rows: np.ndarray) -> Columns:
        part = data.take(rows)
        reads, expected, slope = pooled = np.empty((3, *part.counts.shape[:2]))
        for samples in [compared] if compared.all() else [compared, ~compared]:
            working = working_counts(part.of_samples(samples))
            pooled[:, :, samples] = _weighted_sums(*working, covariance)
        return {"reads": reads, "expected": expected, "elasticity": (slope @ compared) / (expected @ compared)}

    return Pooled(**map_chunks(pool, np.arange(len(data.counts)), threads))


def learn_covariance(data: Measurements, design: np.ndarray) -> ToolCovariance:
    """Regress the products of the tools' residuals on their means, over the circRNAs."""
    data = data.take(spread_over(data.base_mean, LEARNING_ROWS))
    n_samples, n_tools = data.sizes.shape
    counts, expected, _ = working_counts(data)
    root = np.sqrt(np.maximum(expected, _TINY))
    basis = np.linalg.qr(design * np.sqrt(data.depth.mean(axis=1))[:, None])[0]
    residuals = (counts - expected) / root
    residuals -= basis @ (basis.T @ residuals)
    products = residuals.transpose(0, 2, 1) @ residuals / (n_samples - design.shape[1])

    shared, extra = np.ones((n_tools, n_tools)), np.zeros((n_tools, n_tools))
    learned = np.zeros((n_tools, n_tools), dtype=bool)
    for t, u in combinations_with_replacement(range(n_tools), 2):
        both = data.reported[:, t] & data.reported[:, u]
        if both.sum() >= MIN_SHARED_ROWS:
            a, b = root[both, :, t], root[both, :, u]
            predictors = np.column_stack([np.minimum(a / b, b / a).mean(axis=1), (a * b).mean(axis=1)])
            fitted = _fit_trend(predictors, products[both, t, u])
            shared[t, u], extra[t, u] = shared[u, t], extra[u, t] = fitted
            learned[t, u] = learned[u, t] = True
    # A tool's counts vary at least as Poisson counts do. Tools that cannot be compared are taken to share all reads.
    np.fill_diagonal(shared, np.maximum(shared.diagonal(), 1.0))
    most_shared, most_extra = (np.sqrt(np.outer(m.diagonal(), m.diagonal())) for m in (shared, extra))
    return ToolCovariance(
        shared=np.where(learned, np.minimum(shared, most_shared), most_shared),
        extra=np.where(learned, np.minimum(extra, most_extra), most_extra),
    )


def _fit_trend(predictors: np.ndarray, response: np.ndarray) -> np.ndarray:
    """Non-negative least squares on two predictors, reweighted by the fitted variance, with outliers clipped."""
    expected = 2 + 0.1 * predictors[:, 1]
    for _ in range(5):
        x, y = predictors / expected[:, None], np.clip(response / expected, -_OUTLIER, _OUTLIER)
        coefficients = optimize.nnls(x, y)[0]
        expected = np.maximum(predictors @ coefficients, 1.0)
    return coefficients


def best_weights(means: np.ndarray, covariance: ToolCovariance) -> np.ndarray:
    """Tools x circRNAs, as `means` is: generalised least squares with no negative weight."""
    sampling = covariance.shared[:, :, None] * np.minimum(means[:, None], means)
    total = sampling + covariance.extra[:, :, None] * means[:, None] * means
    diagonal = np.diag_indices(len(means))
    total[diagonal] += _OWN_VARIANCE * sampling[diagonal] + (means == 0)
    weights = np.zeros(means.shape)
    _coordinate_descent(total, means.copy(), weights)
    return weights


@kernel
def _coordinate_descent(covariance: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> None:
    n_tools, n_rows = weights.shape
    steps = np.empty(n_rows)
    for _ in range(_SWEEPS):
        for t in range(n_tools):
            for row in range(n_rows):
                steps[row] = max(residuals[t, row] / covariance[t, t, row], -weights[t, row])
                weights[t, row] += steps[row]
            for u in range(n_tools):
                for row in range(n_rows):
                    residuals[u, row] -= covariance[t, u, row] * steps[row]


def _weighted_sums(counts: np.ndarray, expected: np.ndarray, slope: np.ndarray, of_tools: ToolCovariance) -> np.ndarray:
    """Each of the three arrays of `working_counts`, summed over the tools and scaled to effective reads."""
    weights = best_weights(expected.mean(axis=1).T.copy(), of_tools).T
    sums = np.array([(values @ weights[:, :, None])[:, :, 0] for values in (counts, expected, slope)])
    variance = np.zeros(expected.shape[:2])
    for t, u in combinations_with_replacement(range(weights.shape[1]), 2):
        factor = (1 if t == u else 2) * of_tools.shared[t, u] * weights[:, t] * weights[:, u]
        variance += factor[:, None] * np.minimum(expected[:, :, t], expected[:, :, u])
    return sums * (sums[1] / np.maximum(variance, _TINY))
