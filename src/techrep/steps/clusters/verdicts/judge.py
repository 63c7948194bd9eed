"""Populations and verdicts from the counts of one data set, for `check`, `run` and `aggregate` alike."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import pandas as pd
from anndata import AnnData

from techrep.borders.cells import Cells, Map
from techrep.borders.measure import measure_border
from techrep.borders.populations import Populations, find_populations
from techrep.borders.survey import survey_labels
from techrep.errors import InputError
from techrep.io.cells.features import gene_symbols
from techrep.io.gene_sets import GeneNames, gene_sets
from techrep.io.names import TOTAL_COLUMN
from techrep.kernels.blocks import Matrix, as_matrix
from techrep.kernels.sparse import cell_totals
from techrep.noise.amplification import noise_of_reads
from techrep.noise.checks import CELLS_FOR_UNITS, guess_units
from techrep.noise.model import NoiseModel
from techrep.runtime.resources import available_threads
from techrep.runtime.threads import single_threaded_libraries, thread_pool
from techrep.steps.clusters.inputs.dataset import batches_of
from techrep.steps.clusters.inputs.filters import mitochondrial_genes
from techrep.steps.clusters.verdicts.label_tree import label_tree
from techrep.steps.clusters.verdicts.survey_tables import BorderTables
from techrep.steps.clusters.verdicts.tables import Judgement


@dataclass
class Judge:
    """`observed` holds raw counts of genes. Populations are sought, and borders tested, within the `batches`.

    `model` gives the technical noise of a second measurement, and changes no verdict.
    """

    observed: AnnData
    model: NoiseModel | None = None
    batches: pd.Series | None = None
    threads: int | None = None
    _judged: dict[tuple, Judgement] = field(default_factory=dict)

    def __call__(self, labels: pd.Series) -> Judgement:
        named = pd.Categorical(labels.reindex(self.observed.obs_names)).remove_unused_categories()
        # The user's labels, and often the consensus, are the same at every resolution.
        if (key := (named.codes.tobytes(), *named.categories)) not in self._judged:
            self._judged[key] = self._judge(named)
        return self._judged[key]

    @cached_property
    def populations(self) -> pd.Series:
        """Those that the counts show without any labels, numbered from the largest."""
        numbers = self._populations.of_cells[np.argsort(self.cells.rows)]
        names = [str(number + 1) for number in range(numbers.max() + 1)]
        return pd.Series(pd.Categorical.from_codes(numbers, names), self.observed.obs_names)

    @contextmanager
    def using(self, threads: int) -> Iterator[None]:
        """For a while, leave the other cores to other work."""
        usual, self.threads = self.threads, threads
        try:
            yield
        finally:
            self.threads = usual

    @contextmanager
    def threads_map(self) -> Iterator[Map]:
        with single_threaded_libraries(), thread_pool(available_threads(self.threads)) as pool:
            yield pool.map

    @cached_property
    def _batch_labels(self) -> pd.Categorical:
        """Cells of no known batch form one of their own."""
        if self.batches is None:
            return pd.Categorical.from_codes(np.zeros(self.observed.n_obs, np.int8), [""])
        named = self.batches.reindex(self.observed.obs_names).astype(object)
        return pd.Categorical(named.astype(str).where(named.notna(), "unknown"))

    @cached_property
    def cells(self) -> Cells:
        observed, counts = self.observed, as_matrix(self.observed.X)
        mitochondrial = np.isin(np.arange(observed.n_vars), mitochondrial_genes(observed.var))
        return Cells.shuffled(
            counts, depth_of(counts, observed.obs), self._batch_labels.codes.astype(int), mitochondrial
        )

    @cached_property
    def _populations(self) -> Populations:
        with self.threads_map() as each:
            return find_populations(self.cells, each)

    @cached_property
    def _technical_noise(self) -> np.ndarray:
        """Each cell's Fano factor and overdispersion: the model's, or else those of sampling molecules or reads."""
        cells, model = self.cells, self.model
        if model is not None and model.calibrated is not None:
            fitted = pd.DataFrame(model.calibrated.technical_terms(model.batches)[:, :2], model.kept_cells)
            return fitted.reindex(self.observed.obs_names).fillna(fitted.mean()).to_numpy()[cells.rows]
        fano = 1.0
        if len(sample := np.flatnonzero(cells.depth > 0)[:CELLS_FOR_UNITS]) > 1:
            counts = cells.of(sample)
            fano = 1.0 if guess_units(counts)[0] == "umi" else noise_of_reads(counts).fano
        return np.broadcast_to([fano, 0.0], (len(cells.rows), 2))

    @cached_property
    def _symbols(self) -> pd.Index:
        return gene_symbols(self.observed.var)

    @cached_property
    def _gene_sets(self) -> dict[str, np.ndarray]:
        known = GeneNames(self.observed.var_names, self._symbols)
        return {name: known.mask(genes) for name, genes in gene_sets().items()}

    def _judge(self, labels: pd.Categorical) -> Judgement:
        if not len(labels.categories):
            raise InputError("No cell has a label.")
        cells, populations = self.cells, self._populations
        # Clusters are numbered as the shuffle meets them, so that no tie is broken by their names.
        taking_part = np.flatnonzero((labels.codes[cells.rows] >= 0) & (cells.depth > 0))
        numbers, codes = pd.factorize(labels.codes[cells.rows[taking_part]])
        members = np.split(taking_part[np.argsort(numbers, kind="stable")], np.cumsum(np.bincount(numbers)))[:-1]
        with self.threads_map() as each:
            survey = survey_labels(cells, populations, members, each)
            measure = partial(measure_border, survey.tests, technical=self._technical_noise, gene_sets=self._gene_sets)
            tables = BorderTables(
                survey=survey,
                measured=dict(zip(survey.borders, each(measure, survey.borders), strict=True)),
                labels=labels,
                codes=codes,
                cell_names=self.observed.obs_names,
                batch_names=self._batch_labels.categories.to_numpy(object),
                symbols=self._symbols,
            )
            parts = tables.parts(each)
        tree, newick = label_tree(tables)
        return Judgement(
            clusters=tables.clusters(),
            borders=tables.borders(),
            parts=parts,
            cell_scores=tables.cell_scores(),
            tree=tree,
            newick=newick,
            axes=tables.axes(),
            batch_shares=tables.batch_shares(),
        )


def depth_of(counts: Matrix, obs: pd.DataFrame) -> np.ndarray:
    """Each cell's total, over all genes if only some are left and the input recorded it."""
    depth = cell_totals(counts)
    return np.fmax(obs[TOTAL_COLUMN].to_numpy(float), depth) * (depth > 0) if TOTAL_COLUMN in obs else depth


def named_batches(
    obs: pd.DataFrame, columns: str | None, model: NoiseModel | None, integrated: Sequence[str] = ()
) -> pd.Series | None:
    """The cells' columns that were asked for; else the model's batches; else those that the clusterer corrected for."""
    if model and (fitted := model.settings["batch"]) and columns in (None, fitted) and columns not in obs:
        return pd.Series(pd.Categorical.from_codes(model.batches, model.batch_names), model.kept_cells)
    if not (columns or integrated):
        return None
    numbers, names = batches_of(obs, [columns], "batch") if columns else batches_of(obs, integrated, "integrate")
    return pd.Series(pd.Categorical.from_codes(numbers, names), obs.index)
