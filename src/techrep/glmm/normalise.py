"""Effective library sizes: the trimmed mean of M-values (Robinson and Oshlack 2010), and its repair for low counts."""

import numpy as np

from techrep.glmm.floors import matching_factor, reported_moments

LOG_RATIO_TRIM = 0.3
ABUNDANCE_TRIM = 0.05
_ROUNDS = 6
_MOST_ROWS = 10_000
_DISPERSION = 0.1


def tmm_sizes(counts: np.ndarray) -> np.ndarray:
    """Samples x tools, from circRNAs x samples x tools: each column's total times its TMM factor."""
    columns = counts.reshape(len(counts), -1)
    return (columns.sum(axis=0, dtype=float) * tmm_factors(columns)).reshape(counts.shape[1:])


def refine_sizes(counts: np.ndarray, sizes: np.ndarray, floors: np.ndarray | None = None) -> np.ndarray:
    """Set each column's size to what explains its total over the circRNAs, each weighted by its precision.

    TMM sees only circRNAs with a read in both of two columns, so with low counts it overstates shallow libraries.
    Here zeros count too. The sizes are right within a group; `baseline` settles what lies between groups.
    """
    counts = counts[np.sort(np.argsort(-counts.sum(axis=(1, 2)), kind="stable")[:_MOST_ROWS])]
    totals = counts.sum(axis=1, dtype=float)
    scale = sizes.sum(axis=0)
    rates = totals / scale
    weights = 1 / (1 + _DISPERSION * totals.max(axis=1) / len(sizes))
    seen = np.einsum("g,gst->st", weights, counts)
    for _ in range(_ROUNDS):
        by_tool, slope, _ = reported_moments(rates[:, None] * sizes, floors)
        rates *= matching_factor(totals, by_tool.sum(axis=1), slope.sum(axis=1))
        by_tool, slope, _ = reported_moments(rates[:, None] * sizes, floors)
        due, response = (np.einsum("g,gst->st", weights, values) for values in (by_tool, slope))
        sizes = sizes * np.maximum(matching_factor(seen, due, response), 1e-3)
    return sizes * scale / sizes.sum(axis=0)


def tmm_factors(counts: np.ndarray) -> np.ndarray:
    """One factor for each column, with a geometric mean of 1, as edgeR gives by default. No column may be empty."""
    columns = np.ascontiguousarray(counts[counts.any(axis=1)].T)
    sizes = columns.sum(axis=1, dtype=float)
    quartiles = np.array([np.quantile(column, 0.75) for column in columns]) / sizes
    if np.median(quartiles) < 1e-20:
        chosen = np.argmax([np.sqrt(column, dtype=float).sum() for column in columns])
    else:
        chosen = np.argmin(np.abs(quartiles - quartiles.mean()))
    logs = np.array(
        [
            _log2_factor(column, size, columns[chosen], sizes[chosen])
            for column, size in zip(columns, sizes, strict=True)
        ]
    )
    return np.exp2(logs - logs.mean())


def _log2_factor(column: np.ndarray, size: float, reference: np.ndarray, reference_size: float) -> float:
    both = (column > 0) & (reference > 0)
    counts, reference = column[both].astype(float), reference[both].astype(float)
    ratio = np.log2((counts / size) / (reference / reference_size))
    if not both.any() or np.abs(ratio).max() < 1e-6:
        return 0.0
    abundance = (np.log2(counts / size) + np.log2(reference / reference_size)) / 2
    variance = (size - counts) / size / counts + (reference_size - reference) / reference_size / reference
    kept = _central(ratio, LOG_RATIO_TRIM) & _central(abundance, ABUNDANCE_TRIM)
    return float(np.average(ratio[kept], weights=1 / variance[kept])) if kept.any() else 0.0


def _central(values: np.ndarray, trim: float) -> np.ndarray:
    ranks, lowest = average_ranks(values), np.floor(len(values) * trim) + 1
    return (ranks >= lowest) & (ranks <= len(values) + 1 - lowest)


def average_ranks(values: np.ndarray) -> np.ndarray:
    """Ranks from 1, with ties sharing their mean. Importing scipy.stats for this would take most of a short run."""
    _, position, tied = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(tied) - (tied - 1) / 2)[position]
