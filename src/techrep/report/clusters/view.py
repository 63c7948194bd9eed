"""The clusters as the report shows them: each with one name and one colour throughout."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from techrep.report.charts import Scale
from techrep.report.clusters.cell_map import CellMap, map_cells
from techrep.report.colours import BAD_TO_GOOD, PALE, palette
from techrep.report.layout import stratified_sample
from techrep.steps.clusters.display import colours_of
from techrep.steps.clusters.labellings import CONSENSUS, cell_column
from techrep.steps.clusters.result import Check, Robustness

MAP_CELLS = 5_000
# At or under this score, a cell clusters with its closest outsiders at least as often as with its own cluster.
UNCERTAIN_UP_TO = 0.0
# Without replicates, a cell is uncertain at or under this chance of keeping its label.
UNCERTAIN_CHANCE = 0.75


@dataclass(frozen=True)
class ShownClusters:
    """`table` is this clustering's part of clusters.tsv, with the columns name, colour and uncertain added.

    `codes` gives each cell's row in it, or -1 for an unlabelled cell; `scores` each cell's score in the replicates.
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
class Certainty:
    """How firmly each cell belongs to its cluster. `rule` ends the sentence "Uncertain cells have ..."."""

    values: np.ndarray
    scale: Scale
    uncertain_up_to: float
    rule: str

    @property
    def is_uncertain(self) -> np.ndarray:
        return self.values <= self.uncertain_up_to


@dataclass(frozen=True)
class View:
    """`judged` is the main clustering. It also stands in for the `consensus` where there is no other."""

    result: Check
    judged: ShownClusters
    consensus: ShownClusters

    @cached_property
    def cells(self) -> np.ndarray:
        return self.result.cell_scores["cell"].to_numpy(object)

    @property
    def clusterings(self) -> list[ShownClusters]:
        return [self.judged] if self.judged is self.consensus else [self.judged, self.consensus]

    @cached_property
    def certainty(self) -> Certainty:
        if isinstance(self.result, Robustness):
            rule = "a score of 0 or less: in the replicates, they are with outsiders as often as with their cluster"
            return Certainty(self.judged.scores, Scale("Cell score", -1, 1, BAD_TO_GOOD), UNCERTAIN_UP_TO, rule)
        rule = f"at most a {UNCERTAIN_CHANCE:.0%} chance of keeping their label in a second measurement"
        chances = self.result.cell_scores["keep_chance"].to_numpy(float)
        return Certainty(chances, Scale("Chance of keeping its label", 0, 1, BAD_TO_GOOD), UNCERTAIN_CHANCE, rule)

    @cached_property
    def least_certain_first(self) -> np.ndarray:
        return self._by_name[np.argsort(self.certainty.values[self._by_name], kind="stable")]

    @cached_property
    def _by_name(self) -> np.ndarray:
        return np.argsort(self.cells, kind="stable")

    @cached_property
    def map(self) -> CellMap:
        rows = self.sample(MAP_CELLS)
        return map_cells(self.result, rows, self.judged.codes[rows])

    def sample(self, size: int) -> np.ndarray:
        """Rows of the cell table. They are drawn by name, so that the order of the input does not matter."""
        return self._by_name[stratified_sample(self.judged.codes[self._by_name], size, np.random.default_rng(0))]

    def sampling_note(self, rows: np.ndarray) -> str:
        if len(rows) == len(self.cells):
            return ""
        return f"Shown is a sample of {len(rows):,} of the {len(self.cells):,} cells that favours small clusters."


def view_of(result: Check) -> View:
    judged = shown_clusters(result, result.main_clustering)
    if judged.name == CONSENSUS or CONSENSUS not in result.cell_scores:
        return View(result, judged, judged)
    prefix = "C"
    while judged.table["name"].str.fullmatch(rf"{prefix}\d+").any():
        prefix += "C"
    consensus = shown_clusters(result, CONSENSUS, prefix)
    consensus.table["colour"] = _inherited_colours(shared_cells(judged, consensus), judged.table["colour"].to_numpy())
    return View(result, judged, consensus)


def shared_cells(first: ShownClusters, second: ShownClusters) -> np.ndarray:
    """How many cells each cluster of the first has in each of the second."""
    both, shape = (first.codes >= 0) & (second.codes >= 0), (len(first.table), len(second.table))
    return np.bincount(first.codes[both] * shape[1] + second.codes[both], minlength=np.prod(shape)).reshape(shape)


def shown_clusters(result: Check, name: str, prefix: str = "") -> ShownClusters:
    table = result.clusters[result.clusters["clustering"] == name].reset_index(drop=True)
    codes = pd.Categorical(result.cell_scores[name]).set_categories(table["cluster"]).codes.astype(np.int64)
    scores = np.asarray(result.cell_scores.get(cell_column(name, "score"), np.full(len(codes), np.nan)), float)
    own_colours = colours_of(result.observed, result.summary["label_columns"].get(name))
    table = table.assign(
        name=prefix + table["cluster"].astype(str),
        colour=table["cluster"].map(own_colours) if own_colours else palette(len(table)),
        uncertain=np.bincount(codes[scores <= UNCERTAIN_UP_TO], minlength=len(table)),
    )
    return ShownClusters(name, table, codes, scores)


def _inherited_colours(shared: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """A consensus cluster has the colour of the original one whose main heir it is, or else a new colour."""
    n_original, n_consensus = shared.shape
    source = shared.argmax(axis=0)
    inherits = shared.argmax(axis=1)[source] == np.arange(n_consensus)
    return np.where(inherits, colours[source], palette(n_original + n_consensus)[n_original - 1 + np.cumsum(~inherits)])
