"""The test of circular against linear reads: the abundance test, with each sample's linear reads as its offset.

CIRI2 gives linear reads only where it found the circRNA. Dropping the other samples would keep a circRNA's high counts
and lose its low ones. So every sample stays, and an unknown host level is predicted from the design and the samples in
which it is known. Nothing is borrowed from other circRNAs, or between groups: a group with no known level has no test.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from techrep.glmm.baseline import find_baseline, size_factors, sizes_against_totals
from techrep.glmm.chunks import Columns, map_chunks
from techrep.glmm.design import Design
from techrep.glmm.measurements import MIN_READS, Measurements
from techrep.glmm.moderated import Centre, fit_model, moderated_tests
from techrep.glmm.normalise import refine_sizes
from techrep.glmm.pooling import Pooled, effective_reads

# This pseudo-count keeps the logarithm of a linear count finite.
_ADDED_READS = 0.5
# This ridge keeps a host's fit defined. A variance so many times that of a complete row comes from the ridge alone.
_RIDGE, _UNDETERMINED = 1e-7, 1e4
# The library sizes come from this many of the circRNAs with most known linear counts, in this many rounds.
_ROWS_FOR_SIZES, _ROUNDS = 300, 10
# A circRNA is not tested if a group is less likely than this to have a known host level: its bias would be too large.
_LEAST_CHANCE = 0.8
# Each linear count's pseudo-count is multiplied by this.
Padding = np.ndarray | float


@dataclass(frozen=True)
class HostFit:
    """Arrays of circRNAs x samples, or x contrasts."""

    reads: np.ndarray
    """Linear reads, seen or predicted."""
    excess: np.ndarray
    """How many times less is known of the sample's host level than if no count were unknown."""
    change: np.ndarray
    """The host's log fold change. NaN for a test of any difference."""
    is_determined: np.ndarray
    dispersion: float


@dataclass(frozen=True)
class Ratios:
    """circRNAs x contrasts, on the natural log scale. NaN where there is no estimate or no test."""

    host_change: np.ndarray
    estimate: np.ndarray
    p_value: np.ndarray
    null_se: np.ndarray


def linear_sizes(linear: np.ndarray, design: Design, totals: np.ndarray | None = None) -> tuple[np.ndarray, bool]:
    """Each sample's library size, from linear reads with NaN for unknown, and whether no contrast has a rival peak.

    The sizes centre each contrast on the typical host. Totals choose among the peaks, and move none.
    """
    known = ~np.isnan(linear)
    n_known = known.sum(axis=1) * (np.nansum(linear, axis=1) > 0)
    chosen = n_known >= max(np.sort(n_known)[-_ROWS_FOR_SIZES:][0], 1)
    linear, known = np.nan_to_num(linear[chosen]), known[chosen]
    sizes = np.ones(linear.shape[1])
    for _ in range(_ROUNDS):
        levels = linear.sum(axis=1) / (known @ sizes)
        sizes = (linear.sum(axis=0) + _ADDED_READS) / (levels @ known + _ADDED_READS)
    expected, start, x = np.outer(levels, sizes), sizes[:, None], design.matrix
    # An unknown count takes the value that the design gives it, which in turn depends on the sizes.
    for _ in range(1 if known.all() else _ROUNDS):
        filled = np.where(known, linear, expected)
        sizes = refine_sizes(filled[:, :, None] + 1e-6, start)[:, 0]
        levels = np.log((filled + _ADDED_READS) / sizes)
        coefficients = levels @ x / len(x)
        expected = np.maximum(np.exp(coefficients @ x.T) * sizes - _ADDED_READS, 0)

    spread = ((levels - coefficients @ x.T) ** 2).sum(axis=1) / design.residual_df
    variance, model = (spread + np.median(spread)) / 2 / len(x), sizes_against_totals(sizes, totals, design)
    baselines = [
        find_baseline(coefficients @ c.differences.T, variance * (c.differences[0] ** 2).sum(), c, design, model, 0.0)
        for c in design.contrasts
    ]
    return sizes * size_factors(baselines, design), all(baseline.rival is None for baseline in baselines)


def fit_hosts(linear: np.ndarray, sizes: np.ndarray, design: Design, threads: int, padding: Padding = 1.0) -> HostFit:
    """Least squares on the logarithms of the known counts. `linear` and `sizes` are circRNAs x samples."""
    x, padded = design.matrix, linear + _ADDED_READS * padding
    n_samples, n_fixed = x.shape

    def fit(rows: np.ndarray) -> Columns:
        known = ~np.isnan(linear[rows])
        levels = np.where(known, np.log(padded[rows] / sizes[rows]), 0.0)
        patterns, pattern = np.unique(known, axis=0, return_inverse=True)
        inverse = np.linalg.inv((x.T * patterns[:, None]) @ x + _RIDGE * np.eye(n_fixed))
        coefficients = np.einsum("gpq,gq->gp", inverse[pattern], levels @ x)
        fitted = coefficients @ x.T

        def excess(directions: np.ndarray) -> np.ndarray:
            variances = ((directions @ inverse) * directions).sum(axis=2)
            return (variances * n_samples / (directions**2).sum(axis=1))[pattern]

        reads = np.where(known, padded[rows], np.exp(fitted) * sizes[rows])
        df = known.sum(axis=1) - n_fixed
        spread = (known * ((levels - fitted) ** 2)).sum(axis=1) / np.where(df > 0, df, np.nan)
        return {
            "reads": reads,
            "excess": excess(x),
            "change": coefficients @ design.weights.T,
            "is_determined": np.column_stack([excess(c.weights).max(axis=1) < _UNDETERMINED for c in design.contrasts]),
            "dispersion": spread - (1 / reads).mean(axis=1),
        }

    found = map_chunks(fit, np.arange(len(linear)), threads)
    spreads = found.pop("dispersion")
    dispersion = max(float(np.nanmedian(spreads)), 0.0) if np.isfinite(spreads).any() else 0.1
    found["is_determined"] &= np.nansum(linear, axis=1, keepdims=True) > 0
    found["change"][~found["is_determined"] | [not contrast.is_signed for contrast in design.contrasts]] = np.nan
    return HostFit(**found, dispersion=dispersion)


def ratio_tests(
    data: Measurements,
    linear: np.ndarray,
    sizes: np.ndarray,
    tested: np.ndarray,
    design: Design,
    threads: int,
    threshold: float,
    centres: Sequence[Centre],
    padding: Padding = 1.0,
) -> Ratios:
    """`linear` and its library `sizes` are circRNAs x samples. `tested` says which circRNAs x contrasts are wanted.

    `centres` are those of the abundance test, so that the ratio's change is the circRNA's less the host's.
    """
    host = fit_hosts(linear, sizes, design, threads, padding)
    found = Ratios(host.change, *np.full((3, *tested.shape), np.nan))
    wanted = tested & host.is_determined
    if not len(rows := np.flatnonzero(wanted.any(axis=1))):
        return found
    is_usable, excess = host.excess[rows] < _UNDETERMINED, host.excess[rows]
    exposure = np.where(is_usable, host.reads[rows] / sizes[rows], np.nan)
    exposure = np.nan_to_num(exposure / np.nanmean(exposure, axis=1, keepdims=True), nan=1.0)
    chance = _chance_of_a_test(data, np.isnan(linear), rows, exposure, design)
    exposure = exposure / np.maximum(chance, _LEAST_CHANCE)
    pooled = effective_reads(replace(data.take(rows), exposure=exposure), design, threads)
    expected = pooled.expected

    # The linear reads are counts too. Their noise, and that of a predicted level, lowers each circular read's weight.
    ratio = ((expected * is_usable).sum(axis=1) / (host.reads[rows] * is_usable).sum(axis=1))[:, None]
    weight = is_usable / (1 + ratio * excess + expected * host.dispersion * (excess - 1))
    pooled, members = replace(pooled, reads=pooled.reads * weight, expected=expected * weight), design.members
    wanted = wanted[rows] & (pooled.reads @ members.T >= MIN_READS) & ~((chance < _LEAST_CHANCE) @ members.T)
    if (enough := wanted.any(axis=1)).any():
        model = fit_model(pooled.take(enough), design, threads)
        tests = moderated_tests(model, threads, "Fitting ratios", threshold, centres=centres, intervals=False)
        valid = wanted[enough] & np.isfinite(tests.p_value)
        for name in ("estimate", "p_value", "null_se"):
            getattr(found, name)[rows[enough]] = np.where(valid, getattr(tests, name), np.nan)
    return found


def host_p_values(linear: np.ndarray, sizes: np.ndarray, design: Design, threads: int) -> np.ndarray:
    """circRNAs x contrasts: the abundance test of the known linear reads."""
    reads, sizes = np.nan_to_num(linear), sizes * ~np.isnan(linear)
    expected = sizes * reads.sum(axis=1, keepdims=True) / sizes.sum(axis=1, keepdims=True)
    model = fit_model(Pooled.of_counts(reads, expected), design, threads)
    return moderated_tests(model, threads, intervals=False).p_value


def _chance_of_a_test(
    data: Measurements, unknown: np.ndarray, rows: np.ndarray, exposure: np.ndarray, design: Design
) -> np.ndarray:
    """Rows x samples: the chance that some sample of the same group has a known host level, if the ratio is constant.

    Where linear reads are known only with circular ones, a group that has a test has more of them than its share, by
    the inverse of this. How fast the unknown counts thin out with the circRNA's level is learned from all circRNAs.
    """
    chance = np.ones(exposure.shape)
    if not unknown.any():
        return chance
    level = data.base_mean[:, None] * data.depth.mean(axis=1)
    bins = np.array_split(np.argsort(level, axis=None), round(np.cbrt(level.size)))
    curve = np.array([(level.flat[at].mean(), unknown.flat[at].mean()) for at in bins])
    missed = np.interp(level[rows] * exposure, *curve.T)
    for group in (group for contrast in design.contrasts for group in contrast.groups):
        chance[:, group] = np.minimum(chance[:, group], 1 - missed[:, group].prod(axis=1, keepdims=True))
    return chance
