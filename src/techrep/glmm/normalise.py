"""Effective library sizes: the trimmed mean of M-values (Robinson and Oshlack 2010), and its repair for low counts."""

from itertools import repeat

import numpy as np

from techrep.glmm.chunks import largest, spread_over
from techrep.glmm.floors import TYPICAL_DISPERSION, matching_factor, reported_moments
from techrep.runtime.threads import thread_pool

# These are edgeR's shares, trimmed from each end of the log ratios and of the abundances.
LOG_RATIO_TRIM, ABUNDANCE_TRIM = 0.3, 0.05
# The sizes are refined on so many of the most abundant circRNAs. Under a floor that takes so many rounds.
_MOST_ROWS, _ROUNDS = 10_000, 6


def tmm_sizes(counts: np.ndarray, threads: int = 1, most_rows: int | None = None) -> np.ndarray:
    """Samples x tools, from circRNAs x samples x tools: each column's total times its TMM factor.

    With `most_rows`, the factors come from so many circRNAs of all abundances.
    """
    part = counts[spread_over(counts.sum(axis=(1, 2)), most_rows)] if most_rows else counts
    factors = tmm_factors(part.swapaxes(1, 2).reshape(len(part), -1), threads)
    return counts.sum(axis=0) * factors.reshape(counts.shape[2], -1).T


def refine_sizes(counts: np.ndarray, sizes: np.ndarray, floors: np.ndarray | None = None) -> np.ndarray:
    """Set each column's size to what explains its total over the circRNAs, each weighted by its precision.

    TMM sees only circRNAs with a read in both of two columns, so with low counts it overstates shallow libraries.
    Here zeros count too. The sizes are right within a group; `baseline` settles what lies between groups.
    """
    counts = counts[largest(counts.sum(axis=(1, 2)), _MOST_ROWS)]
    totals = counts.sum(axis=1, dtype=float)
    scale = sizes.sum(axis=0)
    rates = totals / scale
    weights = 1 / (1 + TYPICAL_DISPERSION * totals.max(axis=1) / len(sizes))
    seen = np.einsum("g,gst->st", weights, counts)
    for _ in range(1 if floors is None else _ROUNDS):
        by_tool, slope, _ = reported_moments(rates[:, None] * sizes, floors)
        rates *= matching_factor(totals, by_tool.sum(axis=1), slope.sum(axis=1))
        by_tool, slope, _ = reported_moments(rates[:, None] * sizes, floors)
        expected, response = (np.einsum("g,gst->st", weights, values) for values in (by_tool, slope))
        sizes = sizes * np.maximum(matching_factor(seen, expected, response), 1e-3)
    return sizes * scale / sizes.sum(axis=0)


def tmm_factors(counts: np.ndarray, threads: int = 1) -> np.ndarray:
    """One factor for each column, with a geometric mean of 1, as edgeR gives by default."""
    columns = np.ascontiguousarray(counts[counts.any(axis=1)].T)
    sizes = np.maximum(columns.sum(axis=1), 1)
    with thread_pool(threads) as pool:
        quartiles = np.array(list(pool.map(lambda column: np.quantile(np.sort(column), 0.75), columns))) / sizes
        if np.median(quartiles) < 1e-20:
            chosen = np.argmax([np.sqrt(column, dtype=float).sum() for column in columns])
        else:
            chosen = np.argmin(np.abs(quartiles - quartiles.mean()))
        logs = np.array(list(pool.map(_log2_factor, columns, repeat(columns[chosen]))))
    return np.exp2(logs - logs.mean())


def _log2_factor(column: np.ndarray, reference: np.ndarray) -> float:
    size, reference_size, both = column.sum(), reference.sum(), np.flatnonzero((column > 0) & (reference > 0))
    counts, reference = column[both].astype(float), reference[both].astype(float)
    ratio = np.log2((counts / size) / (reference / reference_size))
    if not len(both) or np.abs(ratio).max() < 1e-6:
        return 0.0
    abundance = (np.log2(counts / size) + np.log2(reference / reference_size)) / 2
    variance = (size - counts) / size / counts + (reference_size - reference) / reference_size / reference
    kept = _central(ratio, LOG_RATIO_TRIM) & _central(abundance, ABUNDANCE_TRIM)
    return float(np.average(ratio[kept], weights=1 / variance[kept])) if kept.any() else 0.0


def _central(values: np.ndarray, trim: float) -> np.ndarray:
    """Whether each value's rank, the mean of its ties, is outside the trimmed ends. Sorting is faster than ranking."""
    ordered, n_trimmed = np.sort(values), int(len(values) * trim)
    low, high = ends = ordered[[n_trimmed, -1 - n_trimmed]]
    ranks = (ordered.searchsorted(ends, "left") + ordered.searchsorted(ends, "right") + 1) / 2
    keeps_low, keeps_high = (ranks >= n_trimmed + 1) & (ranks <= len(values) - n_trimmed)
    return (values >= low if keeps_low else values > low) & (values <= high if keeps_high else values < high)
