"""How far the tools agree: in the circRNAs that they find, in their counts, and in rank."""

from collections.abc import Sequence
from itertools import combinations, combinations_with_replacement

import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.sparse.csgraph import connected_components

from techrep.glmm.chunks import spread_over
from techrep.runtime.threads import thread_pool

# Two tools count as one if this share of their counts is equal, of at least so many.
NEAR_IDENTICAL, _MIN_COMPARED = 0.95, 20
# The paper's set of uncorrelated circRNAs has no larger correlation than this, and at most so many members.
MAX_CORRELATION, MAX_UNCORRELATED = 0.25, 500
# The correlations are taken from at most so many circRNAs and samples.
_CANDIDATES, _SAMPLES = 3000, 100
_QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}


def found_by(counts: Sequence[sparse.csr_array]) -> np.ndarray:
    """circRNAs x tools, from matrices that have the same rows and no stored zeros."""
    return np.column_stack([np.diff(matrix.indptr) > 0 for matrix in counts])


def tool_overlap(counts: Sequence[sparse.csr_array], tools: Sequence[str], threads: int = 1) -> pd.DataFrame:
    """One row for each pair of tools."""
    found = found_by(counts).T

    def compare(pair: tuple[int, int]) -> tuple:
        t, u = pair
        both = found[t] & found[u]
        compared = np.diff((counts[t] + counts[u]).indptr)[both].sum()
        identical = 1 - np.diff((counts[t] != counts[u]).indptr)[both].sum() / compared if compared else np.nan
        is_copy = identical >= NEAR_IDENTICAL and (compared >= _MIN_COMPARED or (found[t] == found[u]).all())
        return tools[t], tools[u], found[t].sum(), found[u].sum(), both.sum(), identical, bool(is_copy)

    with thread_pool(threads) as pool:
        rows = list(pool.map(compare, combinations(range(len(tools)), 2)))
    return pd.DataFrame(
        rows, columns=["tool_a", "tool_b", "found_a", "found_b", "found_both", "identical", "near_identical"]
    )


def distinct_tools(overlap: pd.DataFrame, tools: Sequence[str]) -> list[list[int]]:
    """The tools' positions, with near-identical ones in one group."""
    links = np.zeros((len(tools), len(tools)))
    links[np.triu_indices(len(tools), 1)] = overlap["near_identical"]
    n_groups, group = connected_components(links, directed=False)
    return [np.flatnonzero(group == at).tolist() for at in range(n_groups)]


def rank_correlations(counts: np.ndarray, tools: Sequence[str], rng: np.random.Generator) -> pd.DataFrame:
    """Quantiles of Spearman's correlation between the columns of circRNAs x samples x tools, for each pair of tools.

    They are given over all circRNAs and, as in the paper, over circRNAs that are not correlated with each other.
    """
    counts = counts[spread_over(counts.sum(axis=(1, 2)), _CANDIDATES)]
    counts = counts[:, spread_over(np.arange(counts.shape[1]), _SAMPLES)]
    n_samples, n_tools = counts.shape[1:]
    columns = counts.reshape(len(counts), -1)
    same, upper = np.eye(n_samples, dtype=bool), np.triu(np.ones((n_samples, n_samples), dtype=bool), 1)
    rows = []
    for name, chosen in (("all", columns), ("uncorrelated", columns[_uncorrelated(columns, rng)])):
        ranks = _unit_ranks(chosen.T)
        correlation = (ranks @ ranks.T).reshape(n_samples, n_tools, n_samples, n_tools)
        for t, u in combinations_with_replacement(range(n_tools), 2):
            for kind, pairs in (
                {"within_tool": upper} if t == u else {"between_tools": ~same, "same_sample": same}
            ).items():
                values = correlation[:, t, :, u][pairs]
                if (values := values[~np.isnan(values)]).size:
                    quantiles = np.quantile(values, list(_QUANTILES.values()))
                    rows.append((name, len(chosen), kind, tools[t], tools[u], values.size, *quantiles))
    return pd.DataFrame(rows, columns=["circrnas", "n_circrnas", "kind", "tool_a", "tool_b", "pairs", *_QUANTILES])


def _unit_ranks(rows: np.ndarray) -> np.ndarray:
    """Ranks within each row, scaled so that products are correlations. NaN for a constant row."""
    ranks = stats.rankdata(rows, axis=1) - (rows.shape[1] + 1) / 2
    length = np.linalg.norm(ranks, axis=1, keepdims=True)
    return ranks / np.where(length > 0, length, np.nan)


def _uncorrelated(counts: np.ndarray, rng: np.random.Generator) -> list[int]:
    """Go through the circRNAs in random order, and take each that is correlated with none that was taken."""
    ranks, taken, chosen = _unit_ranks(counts), np.zeros((MAX_UNCORRELATED, counts.shape[1])), list[int]()
    for row in rng.permutation(len(counts)):
        if len(chosen) < MAX_UNCORRELATED and not (taken[: len(chosen)] @ ranks[row] > MAX_CORRELATION).any():
            taken[len(chosen)] = ranks[row]
            chosen.append(row)
    return chosen
