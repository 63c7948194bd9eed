"""From counts and labels to the verdicts on clusters and on the borders between them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from techrep.borders.cells import Cells
from techrep.borders.measure import measure_border
from techrep.borders.survey import Survey
from techrep.errors import InputError
from techrep.io.cells.features import gene_symbols
from techrep.io.names import TOTAL_COLUMN
from techrep.kernels.sparse import cell_totals
from techrep.noise.checks import guess_units
from techrep.noise.model import NoiseModel
from techrep.runtime.resources import available_threads
from techrep.steps.clusters.border_tables import BorderTables
from techrep.steps.clusters.filters import mitochondrial_genes
from techrep.steps.clusters.label_tree import label_tree

_CELLS_FOR_UNITS = 2_000


@dataclass(frozen=True)
class Judgement:
    """docs/methods-borders.md describes each table."""

    clusters: pd.DataFrame
    borders: pd.DataFrame
    cell_scores: pd.DataFrame
    tree: pd.DataFrame
    newick: str
    axes: dict[tuple[str, str], pd.DataFrame]  # by (a, b): `cell`, `side` and `position`
    batch_shares: pd.DataFrame  # empty without batches


def judge_labels(
    observed: AnnData,
    labels: pd.Categorical,
    *,
    batches: pd.Categorical | None = None,
    model: NoiseModel | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Judgement:
    """Judge every border between the labelled cells of `observed`, which holds raw counts of genes.

    `model` gives the technical noise of a second measurement, and changes no verdict. Cells are sampled by a hash
    of their names, so that the result depends on neither their order nor the `seed`.
    """
    labels = pd.Categorical(labels).remove_unused_categories()
    if not len(labels.categories):
        raise InputError("No cell has a label.")
    cells, batch_names = _shuffled_cells(observed, batches)

    # Clusters are numbered as the shuffle meets them, so that no tie is broken by their names.
    taking_part = np.flatnonzero((labels.codes[cells.rows] >= 0) & (cells.depth > 0))
    numbers, codes = pd.factorize(labels.codes[cells.rows[taking_part]])
    ends = np.cumsum(np.bincount(numbers))
    members = np.split(taking_part[np.argsort(numbers, kind="stable")], ends)[:-1]

    with threadpool_limits(1), ThreadPoolExecutor(available_threads(threads)) as pool:
        survey = Survey(cells, members, pool.map)
        measure = partial(measure_border, survey, technical=_technical_noise(cells, observed.obs_names, model))
        measured = dict(zip(survey.borders, pool.map(measure, survey.borders), strict=True))

    tables = BorderTables(survey, measured, labels, codes, observed.obs_names, batch_names, gene_symbols(observed.var))
    tree, newick = label_tree(tables)
    return Judgement(
        tables.clusters(), tables.borders(), tables.cell_scores(), tree, newick, tables.axes(), tables.batch_shares()
    )


def _shuffled_cells(observed: AnnData, batches: pd.Categorical | None) -> tuple[Cells, np.ndarray]:
    """The cells, and their batches' names by number. Cells of no known batch form one of their own."""
    named = pd.Series("" if batches is None else np.asarray(batches, object), range(observed.n_obs), object)
    numbers, names = pd.factorize(named.astype(str).where(named.notna(), "unknown").to_numpy(), sort=True)
    mitochondrial = np.isin(np.arange(observed.n_vars), mitochondrial_genes(observed.var))
    counts = csr_array(observed.X)
    depth = cell_totals(counts)
    if TOTAL_COLUMN in observed.obs:
        depth = np.fmax(observed.obs[TOTAL_COLUMN].to_numpy(float), depth) * (depth > 0)
    return Cells.shuffled(counts, depth, numbers, mitochondrial, observed.obs_names.to_numpy(object)), names


def _technical_noise(cells: Cells, names: pd.Index, model: NoiseModel | None) -> np.ndarray:
    """Each cell's Fano factor and overdispersion: the model's, or else those of sampling molecules or reads."""
    terms = np.tile([1.0, 0.0], (len(names), 1))
    if model is not None and model.calibrated is not None:
        fitted = pd.DataFrame(model.calibrated.technical_terms(model.batches)[:, :2], model.kept_cells)
        return fitted.reindex(names).fillna(fitted.mean()).to_numpy()[cells.rows]
    if len(sample := np.flatnonzero(cells.depth > 0)[:_CELLS_FOR_UNITS]) > 1:
        units, dispersion = guess_units(cells.of(sample))
        terms[:, 0] = 1.0 if units == "umi" else dispersion
    return terms
