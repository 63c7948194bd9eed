"""The result of a cluster analysis."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from anndata import AnnData

from techrep.noise.model import NoiseModel
from techrep.steps.clusters.scoring import Scored


@dataclass(frozen=True, repr=False)
class Robustness:
    """The result of an analysis. The tables are those of the recommended resolution."""

    summary: dict[str, Any]  # as in summary.json
    best: Scored
    by_resolution: tuple[Scored, ...]
    resolutions: pd.DataFrame
    model: NoiseModel | None
    observed: AnnData | None  # the clustered cells' genes, if the counts were given

    @property
    def k(self) -> int:
        return self.best.k

    @property
    def clusters(self) -> pd.DataFrame:
        return self.best.clusters

    @property
    def cell_scores(self) -> pd.DataFrame:
        return self.best.cell_scores

    @property
    def k_scores(self) -> pd.DataFrame:
        return self.best.k_scores

    @property
    def cuts(self) -> pd.DataFrame:
        return self.best.cuts

    @cached_property
    def labels(self) -> pd.DataFrame:
        return self.best.labels.table.reset_index()

    def __repr__(self) -> str:
        return f"Robustness: {self.summary['answer']}"
