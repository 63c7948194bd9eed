"""The clusters as the report shows them: each with one name and one colour throughout."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from techrep.io.cells.labels import ORIGINAL
from techrep.report.colours import PALE, palette
from techrep.steps.clusters.scoring import Scored

CONSENSUS = "consensus"
NOT_DISTINCT = "not distinct"
# At or under this score, a cell clusters with its closest outsiders at least as often as with its own cluster.
UNCERTAIN_UP_TO = 0.0


@dataclass(frozen=True)
class ShownClusters:
    """`table` is this clustering's part of clusters.tsv, with the columns name, colour, kind and uncertain added.

    `codes` gives each cell's row in it, or -1 for an unlabelled cell; `scores` each cell's score.
    """

    name: str
    table: pd.DataFrame
    codes: np.ndarray
    scores: np.ndarray

    def of_cells(self, column: str, rows: np.ndarray) -> np.ndarray:
        """The name or colour of these cells' clusters."""
        return np.append(self.table[column].to_numpy(object), PALE if column == "colour" else "none")[self.codes[rows]]

    def largest(self, count: int) -> pd.DataFrame:
        return self.table.nlargest(count, "size").sort_index()


@dataclass(frozen=True)
class View:
    """`judged` is the original clustering, or the consensus where there is none."""

    scored: Scored
    judged: ShownClusters
    consensus: ShownClusters

    @property
    def cells(self) -> np.ndarray:
        return self.scored.labels.table.index.to_numpy(object)

    @property
    def clusterings(self) -> list[ShownClusters]:
        return [self.judged] if self.judged is self.consensus else [self.judged, self.consensus]


def view_of(scored: Scored) -> View:
    if ORIGINAL not in scored.cell_scores:
        only = _clustering(scored, CONSENSUS, "")
        return View(scored, only, only)
    original, consensus = _clustering(scored, ORIGINAL, ""), _clustering(scored, CONSENSUS, "C")
    consensus.table["colour"] = _inherited_colours(shared_cells(original, consensus))
    return View(scored, original, consensus)


def shared_cells(first: ShownClusters, second: ShownClusters) -> np.ndarray:
    """How many cells each cluster of the first has in each of the second."""
    both, shape = (first.codes >= 0) & (second.codes >= 0), (len(first.table), len(second.table))
    return np.bincount(first.codes[both] * shape[1] + second.codes[both], minlength=np.prod(shape)).reshape(shape)


def _clustering(scored: Scored, name: str, prefix: str) -> ShownClusters:
    table = scored.clusters[scored.clusters["clustering"] == name].reset_index(drop=True)
    codes = pd.Categorical(scored.cell_scores[name]).set_categories(table["cluster"]).codes.astype(np.int64)
    scores = scored.cell_scores["score" if name == ORIGINAL else f"{name}_score"].to_numpy(float)
    table = table.assign(
        name=prefix + table["cluster"].astype(str),
        colour=palette(len(table)),
        kind=table["verdict"].mask(table["verdict"].str.startswith(NOT_DISTINCT), NOT_DISTINCT),
        uncertain=np.bincount(codes[scores <= UNCERTAIN_UP_TO], minlength=len(table)),
    )
    return ShownClusters(name, table, codes, scores)


def _inherited_colours(shared: np.ndarray) -> np.ndarray:
    """A consensus cluster has the colour of the original one whose main heir it is, or else a new colour."""
    n_original, n_consensus = shared.shape
    source = shared.argmax(axis=0)
    inherits = shared.argmax(axis=1)[source] == np.arange(n_consensus)
    return palette(n_original + n_consensus)[np.where(inherits, source, n_original - 1 + np.cumsum(~inherits))]
