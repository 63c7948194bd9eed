"""Do a few genes part two clusters so well that no sorting of one population could?

Scaled to a variance of 1, such genes count for no more than any other. So each is also fitted as negative binomial
counts, with one mean and with a mean for each side. The labels and the genes were chosen with these counts, so the
log-likelihood that two means gain must exceed the cost of stating both choices: a minimum description length.
"""

import numpy as np
from scipy.special import gammaln, xlogy

from techrep.borders.cells import indicators
from techrep.borders.pair import Pair

# This many genes are fitted, a number set by judgement.
CANDIDATES = 10
# Larger samples are left to the variance along the border, which gains from every cell.
_MOST_CELLS = 1_000
_SHAPES = np.geomspace(0.05, 100, 12)[:, None, None]


def strong_genes_p_value(pair: Pair, strength: np.ndarray) -> float:
    """`strength` ranks the pair's genes by how much they differ between the sides."""
    if len(pair.sample) > _MOST_CELLS:
        return 1.0
    molecules = pair.counts[:, np.argsort(-strength, kind="stable")[:CANDIDATES]] / np.float64(pair.variation.fano)
    groups = pair.batches, 2 * pair.batches + pair.second
    # Most counts are one of a few values.
    values, places = np.unique(molecules, return_inverse=True)
    of_shapes = (gammaln(values + _SHAPES[:, 0]) - gammaln(_SHAPES[:, 0]))[:, places].sum(axis=1)
    without, with_sides = ((of_shapes + _of_means(molecules, pair.size, each)).max(axis=0) for each in groups)
    n_means = len(np.unique(groups[1])) - len(np.unique(groups[0]))
    gains = with_sides - without - np.log(len(strength)) - n_means * np.log(len(molecules)) / 2
    shares = np.array([len(side) for side in pair.sides]) / sum(map(len, pair.sides))
    cost_of_labels = -np.bincount(pair.second) @ np.log(shares)
    return float(np.exp(min(cost_of_labels - np.maximum(gains, 0).sum(), 0)))


def _of_means(molecules: np.ndarray, size: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Shapes x genes: the terms of the log-likelihood that depend on the means, of which each group has its own."""
    member = indicators(groups)
    means = (member * size[:, None]) @ (member.T @ molecules / (size @ member)[:, None])
    terms = _SHAPES * np.log(_SHAPES) - (molecules + _SHAPES) * np.log(means + _SHAPES)
    return terms.sum(axis=1) + xlogy(molecules, means).sum(axis=0)
