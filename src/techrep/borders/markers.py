"""The one test of genes between two groups of cells: for markers, for borders and in replicates.

It is a quasi-Poisson likelihood ratio within batches. A gene must pass it after the widening that a clusterer can
cause, and pass again with the batches as the replicates.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.special import entr, ndtr, stdtr, xlogy
from scipy.stats import false_discovery_control

from techrep.borders.cells import Cells
from techrep.borders.components import GENES
from techrep.kernels.sparse import compiled_parts

# A gene is significant below this false discovery rate, the conventional one.
SIGNIFICANT_BELOW = 0.05
# Smaller p-values would be written as zero.
SMALLEST_P = 1e-300
# A gene's spread between batches is drawn towards the mean of all genes, with these degrees of freedom. Two or three
# batches often agree by chance.
PRIOR_FREEDOM = 4


@dataclass(frozen=True)
class GeneSums:
    """What the test needs of a group of cells. The sums of groups can be added and taken apart."""

    n_cells: int
    depth: np.ndarray  # by batch
    counts: np.ndarray  # batches x genes
    detected: np.ndarray  # in how many cells
    squares: np.ndarray  # of the counts, each over its cell's depth

    @classmethod
    def of(cls, cells: Cells, chosen: np.ndarray) -> "GeneSums":
        batches, depth = cells.batches[chosen], cells.depth[chosen]
        counts, sums = np.zeros((cells.n_batches, cells.counts.shape[1])), np.zeros((cells.counts.shape[1], 2))
        for part, matrix, rows in cells.in_parts(chosen):
            _add_sums(*compiled_parts(matrix), rows, batches[part], depth[part], counts, sums)
        return cls(len(chosen), np.bincount(batches, depth, cells.n_batches), counts, *sums.T)

    def __add__(self, other: "GeneSums") -> "GeneSums":
        return GeneSums(**{name: own + vars(other)[name] for name, own in vars(self).items()})

    def __sub__(self, other: "GeneSums") -> "GeneSums":
        return GeneSums(**{name: own - vars(other)[name] for name, own in vars(self).items()})

    def pooled(self) -> "GeneSums":
        return replace(self, depth=self.depth.sum(keepdims=True), counts=self.counts.sum(axis=0, keepdims=True))

    def rates(self) -> np.ndarray:
        return self.counts.sum(axis=0) / self.depth.sum()

    def dispersion(self) -> np.ndarray:
        """Pearson's: each gene's variance about a fixed share of the depth, as a multiple of the Poisson's."""
        totals = self.counts.sum(axis=0)
        return (self.squares * self.depth.sum() / np.maximum(totals, 1) - totals) / max(self.n_cells - 1, 1)


@njit(cache=True, nogil=True)
def _add_sums(
    starts: np.ndarray,
    genes: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    batches: np.ndarray,
    depths: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
) -> None:
    for at, row in enumerate(rows):
        of_batch, weight = counts[batches[at]], 1 / depths[at]
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            gene, value = genes[entry], np.float64(values[entry])
            of_batch[gene] += value
            sums[gene, 0] += 1
            sums[gene, 1] += value * value * weight


class Comparison(NamedTuple):
    """Of every gene, in the first group against the second."""

    log2_fold_change: np.ndarray
    share_in: np.ndarray  # of the cells, those that show the gene
    share_out: np.ndarray
    p_adjusted: np.ndarray
    score: np.ndarray  # from 1, for a gene in every cell of the first group and in no other, to -1
    p_value: np.ndarray
    z: np.ndarray

    @property
    def significant(self) -> np.ndarray:
        return self.p_adjusted < SIGNIFICANT_BELOW

    def ranking(self) -> np.ndarray:
        """The genes that name the first group best come first, and those that name the second best last."""
        return np.lexsort((-self.score, -np.sign(self.score) * (1 + self.significant)))

    def limited_by(self, other: "Comparison | None") -> "Comparison":
        """No gene is surer than the other comparison says. Without one, none is significant."""
        if other is None:
            return self._replace(p_value=np.ones(len(self.z)), p_adjusted=np.ones(len(self.z)))
        agrees = np.sign(self.z) == np.sign(other.z)
        return self._replace(
            p_value=np.where(agrees, np.maximum(self.p_value, other.p_value), 1),
            p_adjusted=np.where(agrees, np.maximum(self.p_adjusted, other.p_adjusted), 1),
        )


def compare_groups(own: GeneSums, others: GeneSums, all_rates: np.ndarray | None = None) -> Comparison:
    """`all_rates` is the sum of every cluster's rates, if `others` are several clusters."""
    shared, n_batches = (own.depth > 0) & (others.depth > 0), np.count_nonzero(own.depth + others.depth)
    if not shared.any():
        # No test can tell the groups from their batches, but their genes can still be described.
        return compare_groups(own.pooled(), others.pooled(), all_rates).limited_by(None)
    counts, depths = np.array([own.counts[shared], others.counts[shared]]), np.array([own.depth, others.depth])
    depths = depths[:, shared, None]
    # Mantel and Haenszel's weights give both groups the same mix of batches.
    weights = depths.prod(axis=0) / depths.sum(axis=0)
    rates = (counts * (weights / depths)).sum(axis=1) / weights.sum() + 1 / depths.sum(axis=1).min()
    expected = counts.sum(axis=0) * (depths / depths.sum(axis=0))
    dispersion = np.maximum(np.maximum(own.dispersion(), others.dispersion()), 1)
    z = _signed_root(counts.sum(axis=1), expected.sum(axis=1), dispersion)

    p_values = 2 * ndtr(-np.abs(z) / selection_factor(own.n_cells, others.n_cells))
    if n_batches > 1:
        hopeful = p_values < SIGNIFICANT_BELOW
        by_batch = _signed_root(counts[..., hopeful], expected[..., hopeful], dispersion[hopeful]) * np.sign(z[hopeful])
        p_values[hopeful] = np.maximum(p_values[hopeful], across_batches(by_batch, weights))
    adjusted, seen = np.ones(len(z)), own.detected + others.detected > 0
    adjusted[seen] = false_discovery_control(p_values[seen])

    changes, shares = np.log2(rates[0] / rates[1]), (own.detected / own.n_cells, others.detected / others.n_cells)
    # Each cluster counts alike here. Among all other cells, a small one that shares the gene would go unseen.
    all_rates = own.rates() + others.rates() if all_rates is None else np.maximum(all_rates, own.rates())
    specificity = own.rates() / np.maximum(all_rates, 1e-300)
    return Comparison(
        log2_fold_change=changes,
        share_in=shares[0],
        share_out=shares[1],
        p_adjusted=np.maximum(adjusted, SMALLEST_P),
        score=np.where(changes > 0, shares[0] * specificity**2, -shares[1] * (1 - specificity) ** 2),
        p_value=p_values,
        z=z,
    )


def _signed_root(counts: np.ndarray, expected: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
    """Of the deviance. Unlike a t statistic, it is near normal for a few cells with large or rare counts."""
    deviance = 2 * xlogy(counts, counts / np.maximum(expected, 1e-300)).sum(axis=0)
    return np.sign(counts[0] - expected[0]) * np.sqrt(np.maximum(deviance, 0) / dispersion)


def selection_factor(n_first: int, n_second: int) -> float:
    """How far sorting these cells by GENES genes of noise can widen those genes' z values.

    Together they have a length of sqrt(GENES). The best of N sortings adds at most sqrt(2 log N) to that, and no
    direction among n cells adds more than sqrt(n).
    """
    n = n_first + n_second
    return 1 + np.sqrt(n * min(2 * entr(np.array([n_first, n_second]) / n).sum(), 1) / GENES)


def across_batches(z: np.ndarray, information: np.ndarray) -> np.ndarray:
    """The p-values of a random-effects meta-analysis of batches x genes. One batch alone shows nothing.

    `z` is positive where a batch agrees with them all.
    """
    if not (freedom := len(z) - 1) or not z.size:
        return np.ones(z.shape[1])
    effects, total = z / np.sqrt(information), information.sum()
    cochran = (information * (effects - (information * effects).sum(axis=0) / total) ** 2).sum(axis=0)
    cochran = np.maximum((freedom * cochran + PRIOR_FREEDOM * cochran.mean()) / (freedom + PRIOR_FREEDOM), freedom)
    # DerSimonian and Laird's variance between batches.
    weights = 1 / (1 / information + (cochran - freedom) / (total - (information**2).sum() / total))
    t = (weights * effects).sum(axis=0) / np.sqrt(weights.sum(axis=0))
    # Satterthwaite's degrees of freedom: only the variance between batches is uncertain.
    between = np.maximum(1 - freedom / cochran, 1e-3)
    return np.minimum(2 * stdtr((freedom + PRIOR_FREEDOM) / between**2, -t), 1)
