"""Each cluster's marker genes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd

from techrep.borders.border import judge_distinctness
from techrep.borders.cells import Cells
from techrep.borders.joining import Group
from techrep.borders.markers import Comparison, GeneSums, compare_groups
from techrep.borders.verdicts import Kind
from techrep.io.cells.features import gene_symbols
from techrep.io.cells.labels import ORIGINAL
from techrep.steps.clusters.inputs.labellings import cell_column
from techrep.steps.clusters.verdicts.judge import Judge
from techrep.steps.clusters.verdicts.tables import Judgement

MIN_CELLS = 3
LISTED_GENES = 100
COLUMNS = ["cluster", "gene", "symbol", "log2_fold_change", "share_in", "share_out", "p_adjusted"]


@dataclass(frozen=True)
class Contrasts:
    """Compares the genes of clusters. `None` as the other cluster stands for all the others."""

    cells: Cells
    codes: np.ndarray  # each cell's cluster, or -1
    merged: np.ndarray  # each cluster's group, within which the clusters differ by noise alone

    @classmethod
    def of(cls, cells: Cells, labels: pd.Series, verdicts: pd.DataFrame | None) -> "Contrasts":
        """`verdicts` has a row for each label. Populations need none, since they all differ beyond noise."""
        codes = np.where(cells.depth > 0, labels.cat.codes.to_numpy()[cells.rows], -1)
        if verdicts is None:
            return cls(cells, codes, np.arange(len(labels.cat.categories)))
        judged = cls(cells, codes, pd.factorize(verdicts["merged"])[0])
        merged, neighbours = judged.merged.copy(), labels.cat.categories.get_indexer(verdicts["neighbour"])
        # A label that has no border was not merged, but is not yet known to differ either.
        for cluster in np.flatnonzero(verdicts["kind"].isin([Kind.TOO_LITTLE, Kind.MIXED]) & (judged.sizes > 0)):
            home = int(neighbours[cluster] if neighbours[cluster] >= 0 else judged.sizes.argmax())
            sides = np.flatnonzero(codes == cluster), judged._cells_of(judged._merged_with(home))
            if home != cluster and not judge_distinctness(cells, *sides).real:
                merged[cluster] = judged.merged[home]
        return cls(cells, codes, merged)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.merged))

    @property
    def large(self) -> list[int]:
        return np.flatnonzero(self.sizes >= MIN_CELLS).tolist()

    def compare(self, cluster: int, other: int | None) -> Comparison:
        """A split of noise has genes that seem to differ. So a gene must also mark the cluster's merged group."""
        found = self._as_labelled((cluster,), None if other is None else (other,))
        group, others = self._merged_with(cluster), None if other is None else self._merged_with(other)
        if other in group or self.sizes[list(group)].sum() == self.sizes.sum():
            return found.limited_by(None)
        if len(group) == 1 and (others is None or len(others) == 1):
            return found
        return found.limited_by(self._as_merged(group, others))

    @cached_property
    def _as_merged(self) -> Callable[[Group, Group | None], Comparison]:
        return cache(self._as_labelled)

    def _as_labelled(self, own: Group, others: Group | None) -> Comparison:
        sums = GeneSums.of(self.cells, self._cells_of(own))
        if others is not None:
            return compare_groups(sums, GeneSums.of(self.cells, self._cells_of(others)))
        total, all_rates = self._totals
        return compare_groups(sums, total - sums, all_rates)

    @cached_property
    def _totals(self) -> tuple[GeneSums, np.ndarray]:
        """The sums of all clusters, and the sum of their rates."""
        total, rates = GeneSums.of(self.cells, self._cells_of(())), np.zeros(self.cells.counts.shape[1])
        for cluster in np.flatnonzero(self.sizes).tolist():
            total += (sums := GeneSums.of(self.cells, self._cells_of((cluster,))))
            rates += sums.rates() if self.sizes[cluster] >= MIN_CELLS else 0
        return total, rates

    def _merged_with(self, cluster: int) -> Group:
        return tuple(np.flatnonzero(self.merged == self.merged[cluster]).tolist())

    def _cells_of(self, clusters: Group) -> np.ndarray:
        return np.flatnonzero(np.isin(self.codes, clusters))


@dataclass(frozen=True)
class Markers:
    column: str  # of cell_scores.tsv: the clusters that the genes mark
    table: pd.DataFrame  # COLUMNS, and the `score` and `p_value` that scanpy's plots ask for


def find_markers(judge: Judge, labels: pd.Series | None, judgements: Mapping[str, Judgement]) -> Markers:
    """Those of the user's labels, or else of the populations."""
    (clustering, judgement), names = next(iter(judgements.items())), judge.observed.obs_names
    named = judgement.cell_scores["population"] if labels is None else labels.reindex(names)
    named = named.cat.remove_unused_categories()
    contrasts = Contrasts.of(judge.cells, named, None if labels is None else judgement.clusters)
    genes = gene_names(judge.observed.var)

    def best_genes(cluster: int) -> pd.DataFrame:
        found = contrasts.compare(cluster, None)
        best = found.ranking()[:LISTED_GENES]
        return gene_table(genes, named.cat.categories[cluster], found, best[found.log2_fold_change[best] > 0])

    with judge.threads_map() as each:
        tables = list(each(best_genes, contrasts.large if np.count_nonzero(contrasts.sizes) > 1 else ()))
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=[*COLUMNS, "score", "p_value"])
    return Markers(column=cell_column(clustering, "population") if labels is None else ORIGINAL, table=table)


def gene_names(var: pd.DataFrame) -> dict[str, np.ndarray]:
    return {"gene": var.index.to_numpy(object), "symbol": gene_symbols(var).to_numpy(object)}


def gene_table(genes: dict[str, np.ndarray], cluster: str, found: Comparison, rows: np.ndarray) -> pd.DataFrame:
    figures = {name: values for name, values in found._asdict().items() if name != "z"}
    return pd.DataFrame({"cluster": cluster} | {name: values[rows] for name, values in (genes | figures).items()})
