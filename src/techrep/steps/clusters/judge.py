"""Verdicts from the counts on any labelling of one data set's cells, for `check`, `run` and `aggregate` alike."""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from anndata import AnnData
from threadpoolctl import threadpool_limits

from techrep.consensus.confounding import followed_batch
from techrep.consensus.verdicts import ROBUST
from techrep.io.cells.labels import as_labels
from techrep.noise.model import NoiseModel
from techrep.runtime.resources import available_threads
from techrep.steps.clusters.borders import Judgement, judge_labels
from techrep.steps.clusters.dataset import groups_of
from techrep.steps.clusters.labellings import cell_column

BATCH_COLUMNS = ("batch", "matrix")


@dataclass(frozen=True)
class Judge:
    """`batches` were named by the user, and borders are tested within them."""

    observed: AnnData
    model: NoiseModel | None
    batches: pd.Series | None
    threads: int | None
    _judged: dict[tuple, Judgement] = field(default_factory=dict)

    def __call__(self, labels: pd.Series) -> Judgement:
        cells = self.observed.obs_names
        named = pd.Categorical(labels.reindex(cells))
        # The user's labels, and often the consensus, are the same at every resolution.
        if (key := (named.codes.tobytes(), *named.categories)) not in self._judged:
            batches = None if self.batches is None else pd.Categorical(self.batches.reindex(cells))
            self._judged[key] = judge_labels(
                self.observed, named, batches=batches, model=self.model, threads=self.threads
            )
        return self._judged[key]

    @contextmanager
    def meanwhile(self, labellings: Iterable[pd.Series]) -> Iterator[None]:
        """Judge these ahead, beside work that leaves a core idle and does not call the judge."""
        # The judge sets this limit for the whole process, which must not happen during another thread's product.
        with threadpool_limits(1), ThreadPoolExecutor(1) as pool:
            judged = pool.map(self, labellings if available_threads(self.threads) > 1 else ())
            yield
            list(judged)


def named_batches(obs: pd.DataFrame, column: str | None, model: NoiseModel | None) -> pd.Series | None:
    """The cells' column that was asked for, or else the batches that the model was fitted with."""
    if (
        model is not None
        and model.settings["batch"]
        and column in (None, model.settings["batch"])
        and column not in obs
    ):
        return pd.Series(pd.Categorical.from_codes(model.batches, model.batch_names), model.kept_cells)
    return pd.Series(pd.Categorical.from_codes(*groups_of(obs, column, "batch")), obs.index) if column else None


def likely_batches(obs: pd.DataFrame, model: NoiseModel | None, integrated: str | None = None) -> pd.Series | None:
    """An annotation that looks like batches, or else the spike-ins' groups. These decide no verdict."""
    columns = {str(name).casefold(): name for name in obs.columns}
    for name in (integrated or "").casefold().split(","):
        if name in columns:
            return pd.Series(as_labels(obs[columns[name]]), obs.index)
    for name in BATCH_COLUMNS:
        if name in columns:
            # Nobody asked for this column, and its values may name patients, so a report gets only their numbers.
            numbers, values = pd.factorize(as_labels(obs[columns[name]]))
            names = [f"no. {number} of the column {columns[name]!r}" for number in range(1, len(values) + 1)]
            return pd.Series(pd.Categorical.from_codes(numbers, names), obs.index)
    if model is not None and model.spike_groups is not None:
        names = ["of spike-in group 1", "of spike-in group 2"]
        return pd.Series(pd.Categorical.from_codes(model.spike_groups, names), model.kept_cells)
    return None


def with_followed_batches(clusters: pd.DataFrame, labels: pd.Series, batches: pd.Series | None) -> pd.DataFrame:
    """Add to `follows` the batch that holds a cluster, but not its neighbour or the other cells."""
    if batches is None:
        return clusters
    of_cell, codes = pd.Categorical(batches.reindex(labels.index)), labels.cat.codes.to_numpy()
    neighbours = labels.cat.categories.get_indexer(clusters["neighbour"])
    follows = clusters["follows"].tolist()
    for cluster, neighbour in enumerate(neighbours):
        inside = codes == cluster
        # A neighbour across a gap is another type, whose batches say nothing about this one.
        is_kin = neighbour >= 0 and clusters["verdict"].iloc[cluster] != ROBUST
        found = (
            followed_batch(of_cell.codes, inside, others)
            for others in ([~inside, codes == neighbour] if is_kin else [~inside])
        )
        if (
            "batch" not in follows[cluster]
            and (batch := next((at for at in found if at is not None), None)) is not None
        ):
            follows[cluster] = "; ".join(filter(None, [f"batch {of_cell.categories[batch]}", follows[cluster]]))
    return clusters.assign(follows=follows)


def stacked(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """One table for all labellings, with the column `clustering` first."""
    named = [table.assign(clustering=name)[["clustering", *table.columns]] for name, table in tables.items()]
    return pd.concat([table for table in named if len(table)] or named[:1], ignore_index=True)


def cell_columns(judgements: Mapping[str, Judgement], cells: pd.Index) -> pd.DataFrame:
    """What the judgements say of each of these cells, in their order."""
    columns: dict[str, object] = {}
    for name, judgement in judgements.items():
        of_cells = judgement.cell_scores.set_index("cell").reindex(cells)
        columns |= {cell_column(name, column): values.array for column, values in of_cells.items()}
    return pd.DataFrame(columns, np.arange(len(cells)))
