"""The cells to judge, in an order that depends on their names alone, and samples of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array


@dataclass(frozen=True)
class Cells:
    """A cell's number is its place in a shuffle, so the first cells of any sorted group are a random sample of it."""

    counts: csr_array
    rows: np.ndarray  # of `counts`, by number
    depth: np.ndarray
    batches: np.ndarray
    n_batches: int
    mitochondrial: np.ndarray  # a mask over the genes

    @classmethod
    def shuffled(
        cls, counts: csr_array, depth: np.ndarray, batches: np.ndarray, mitochondrial: np.ndarray, names: np.ndarray
    ) -> "Cells":
        """Order the rows by a hash of their names."""
        rows = np.argsort(pd.util.hash_array(names), kind="stable")
        return cls(counts, rows, depth[rows], batches[rows], int(batches.max()) + 1, mitochondrial)

    def of(self, cells: np.ndarray) -> csr_array:
        return self.counts[self.rows[cells]]

    def detected(self, cells: np.ndarray) -> np.ndarray:
        """The number of genes that each cell shows."""
        return self.counts.indptr[self.rows[cells] + 1] - self.counts.indptr[self.rows[cells]]


def indicators(groups: np.ndarray) -> np.ndarray:
    """One column of zeros and ones for each distinct value."""
    return (groups[:, None] == np.unique(groups)).astype(np.float32)


def centred(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Rows less the mean of their group."""
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) == 1:
        return values - values.mean(axis=0)
    averaging = csr_array(((1 / sizes).astype(values.dtype)[group], (group, np.arange(len(group)))))
    return values - (averaging @ values)[group]
