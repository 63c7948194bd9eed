"""The paper's null: scores when every pair of cells shares a cluster by the toss of a coin."""

import numpy as np
from scipy import special

from techrep.consensus.metrics import Scores

# The null's mean and upper quantile come from this many draws.
DRAWS = 100
# Large numbers of heads are binned, to a twelfth of their standard deviation.
_MOST_LEVELS = 200


def coin_flip_null(size: int, n_cells: int, n_replicates: int, rng: np.random.Generator) -> tuple[Scores, Scores]:
    """Draws of the scores of a cluster of this size, and of one of its cells. Sums of tosses are binomial."""
    outside = n_cells - size
    rivals = min(size, outside)

    def draws(pairs_within: int, pairs_per_outsider: int) -> Scores:
        tosses = pairs_within * n_replicates
        stability = rng.binomial(tosses, 0.5, DRAWS) / tosses if tosses else np.ones(DRAWS)
        if not rivals:
            return Scores(stability, np.zeros(DRAWS))
        return Scores(stability, _mean_of_highest(pairs_per_outsider * n_replicates, outside, rivals, rng))

    return draws(size * (size - 1) // 2, size), draws(size - 1, 1)


def _mean_of_highest(tosses: int, count: int, highest: int, rng: np.random.Generator) -> np.ndarray:
    """The mean of the `highest` among `count` shares of heads, from how many land on each number of heads."""
    reach = 4 * np.sqrt(tosses)  # eight standard deviations
    tops = np.unique(np.linspace(max(tosses / 2 - reach, 0), min(tosses / 2 + reach, tosses), _MOST_LEVELS).round())
    chances = np.maximum(np.diff(special.betainc(np.maximum(tosses - tops, 1e-300), tops + 1, 0.5), prepend=0), 0)
    heads = tops - (np.diff(tops, prepend=tops[0] - 1) - 1) / 2
    at_or_above = np.cumsum(rng.multinomial(count, chances / chances.sum(), DRAWS)[:, ::-1], axis=1)
    taken = np.diff(np.minimum(at_or_above, highest), axis=1, prepend=0)
    return taken @ heads[::-1] / (highest * tosses)
