"""Counts on their way in, as every format's reader returns them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse


@dataclass(frozen=True)
class SourceCounts:
    """Cells x features from one source. Names may repeat, and the values are not yet checked."""

    source: str
    values: sparse.csr_matrix
    obs: pd.DataFrame
    var: pd.DataFrame
    notes: tuple[str, ...] = ()
    borrowed: bool = False  # the values belong to the caller, and must not be changed in place

    def noting(self, note: str) -> "SourceCounts":
        return replace(self, notes=(*self.notes, note))

    def with_cells(self, which: np.ndarray) -> "SourceCounts":
        return replace(self, values=self.values[which], obs=self.obs.iloc[which], borrowed=False)

    def with_features(self, which: np.ndarray) -> "SourceCounts":
        values = self.values[:, which]
        values.sort_indices()
        return replace(self, values=values, var=self.var.iloc[which], borrowed=False)


def named(names: object, **columns: object) -> pd.DataFrame:
    """An obs or var table."""
    return pd.DataFrame(columns, index=pd.Index(names, dtype=object))
