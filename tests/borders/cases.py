"""Small inputs for the tests of single rules."""

import numpy as np
from scipy.sparse import csr_array

from techrep.borders.cells import Cells
from techrep.borders.pair import sample_pair


def cells_from(counts, batches=None, mitochondrial=0):
    """Cells that keep the order of their rows. The first genes are the `mitochondrial` ones."""
    batches = np.zeros(len(counts), int) if batches is None else np.asarray(batches)
    return Cells(
        counts=csr_array(counts.astype(np.int32)),
        rows=np.arange(len(counts)),
        depth=counts.sum(axis=1).astype(float),
        batches=batches,
        n_batches=batches.max() + 1,
        mitochondrial=np.arange(counts.shape[1]) < mitochondrial,
    )


def counts_of_types(sizes, genes=120, fold=4.0, depth=1_000, seed=0):
    """Poisson counts of one type after the other. Each raises a tenth of the genes."""
    rng, types = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    levels = rng.lognormal(0, 1, genes) * fold ** (np.arange(genes) % 10 == types[:, None])
    return rng.poisson(levels / levels.sum(axis=1, keepdims=True) * depth * rng.lognormal(0, 0.3, (len(types), 1)))


def runs(*sizes):
    """Consecutive runs of cells."""
    return np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])


def pair_from(counts, n_first, batches=None):
    sides = runs(n_first, len(counts) - n_first)
    return sample_pair(cells_from(counts, batches), *sides, within_batches=batches is not None, most=len(counts))
