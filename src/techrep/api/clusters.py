"""The Python interface to the cluster analysis."""

import weakref
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array, issparse

from techrep.api.cluster_folders import check_into_folder, run_into_folder
from techrep.clustering.parameters import BackSpinParameters, ClusterSettings, RaceId2Parameters, Sc3Parameters
from techrep.errors import check_type
from techrep.io.cells.options import ReadOptions
from techrep.noise.model import NoiseModel
from techrep.runtime.options import documents, grouped
from techrep.steps.clusters.inputs.dataset import as_dataset, content_checksum
from techrep.steps.clusters.outputs.annotated import annotate
from techrep.steps.clusters.replicates.fit import fit_model, load_known_noise
from techrep.steps.clusters.replicates.simulate import Simulator
from techrep.steps.clusters.result import Check, Robustness
from techrep.steps.clusters.run import plan_analysis
from techrep.steps.clusters.settings import (
    AggregateSettings,
    CellTable,
    CheckSettings,
    FitSettings,
    FittedModel,
    MarkerSettings,
    NoiseSources,
    OneReplicate,
    Replicates,
)
from techrep.steps.settings import Computing, Output, Seeded

_CHECK = (ReadOptions, CellTable, CheckSettings, FittedModel, Computing, Output)
_FIT = (ReadOptions, CellTable, NoiseSources, FitSettings)
_SIMULATE = (ReadOptions, OneReplicate, Seeded)
_ROBUSTNESS = (*_FIT, ClusterSettings, AggregateSettings, Replicates, Computing, Output)
_MARKERS = (ReadOptions, MarkerSettings, Computing)


class _Prepared(NamedTuple):
    key: tuple[Any, ...]
    obs: pd.DataFrame
    var: pd.DataFrame
    simulator: Simulator
    owner: weakref.ref[AnnData]  # whose end forgets this


# Checking a matrix and tabulating its sampler cost as much as a replicate, so a loop of calls does both once.
# A simulator holds a whole matrix, so only the last is remembered, and no longer than the user's own object.
_prepared: dict[NoiseModel, _Prepared] = {}


@documents(*_CHECK)
def check(
    adata: AnnData,
    *,
    labels: Sequence[str] | str = (),
    batch: Sequence[str] | str = (),
    embedding: str | None = None,
    key_added: str = CheckSettings.key_added,
    model: NoiseModel | Path | str | None = None,
    cells: Path | str | None = None,
    layer: str | None = None,
    round: bool = False,
    keep_empty: bool = False,
    ignore_genes: Sequence[str | Path] | str | Path = (),
    seed: int = Seeded.seed,
    threads: int | None = None,
    outdir: Path | str | None = None,
    overwrite: bool = False,
    name: str | None = None,
    origin: str | None = None,
    figures: str | None = None,
) -> Check:
    """Find the populations in the counts, and judge each border between your clusters as noise, a gradient or a gap.

    Parameters
    ----------
    adata
        Cells x genes, with the counts in `X`, a layer or `.raw`. It gains `uns["techrep"]`, and in `obs` the columns
        `techrep_merged`, `techrep_population`, `techrep_verdict` and `techrep_keep_chance`.
    {options}

    Returns
    -------
    The tables `clusters`, `borders`, `markers`, `parts`, `cell_scores` and `tree`, and the `summary`. With `outdir`,
    they are also written there, with the report.

    Examples
    --------
    >>> result = techrep.check(adata, labels="leiden")
    >>> techrep.plot.figure(result, "borders")
    """
    reading, table, *settings = grouped(locals(), *_CHECK, apart=["adata"])
    result = check_into_folder(as_dataset(adata, reading, table.cells), *settings)
    annotate(adata, result)
    return result


@documents(*_FIT)
def fit(
    adata: AnnData,
    *,
    noise: str = FitSettings.noise,
    spikes: pd.Series | Path | str | None = None,
    ercc_mix: int | None = None,
    ercc_dilution: float | None = None,
    ercc_volume_nl: float | None = None,
    capture_rate: float | None = None,
    spike_column: str | None = None,
    units: str | None = None,
    noise_from: NoiseModel | Path | str | None = None,
    batch: Sequence[str] | str = (),
    sd_inflate: float = FitSettings.sd_inflate,
    dropout_inflate: float = FitSettings.dropout_inflate,
    min_counts: int | None = None,
    min_genes: int = FitSettings.min_genes,
    max_mito: float | None = None,
    keep: Sequence[str] | str = (),
    cells: Path | str | None = None,
    layer: str | None = None,
    round: bool = False,
    keep_empty: bool = False,
    ignore_genes: Sequence[str | Path] | str | Path = (),
) -> NoiseModel:
    """Learn the technical noise of an experiment.

    Parameters
    ----------
    adata
        Raw counts, cells x genes, with any spike-ins among the genes. It is not changed.
    {options}

    Returns
    -------
    The noise model. Its `summary` has the checks of the fit. Nothing is written; `save_model` does that.

    Examples
    --------
    >>> model = techrep.fit(adata)
    >>> model.summary["technical_noise"]
    """
    reading, table, sources, settings = grouped(locals(), *_FIT, apart=["adata"])
    return fit_model(as_dataset(adata, reading, table.cells), settings, load_known_noise(sources))


@documents(*_SIMULATE)
def simulate(
    model: NoiseModel,
    adata: AnnData,
    *,
    replicate: int = OneReplicate.replicate,
    seed: int = Seeded.seed,
    layer: str | None = None,
    round: bool = False,
    keep_empty: bool = False,
    ignore_genes: Sequence[str | Path] | str | Path = (),
) -> AnnData:
    """Draw one technical replicate of the matrix that `model` was fitted to.

    Parameters
    ----------
    model
        From `fit`, `load_model` or a result's `model`.
    adata
        The counts that it was fitted to.
    {options}

    Returns
    -------
    The cells that passed the filters and the genes, without spike-ins. They depend only on the model, `replicate` and
    `seed`. Nothing is written.

    Examples
    --------
    >>> model = techrep.fit(adata)
    >>> replicate = techrep.simulate(model, adata, replicate=1)
    """
    reading, which, seeded = grouped(locals(), *_SIMULATE, apart=["model", "adata"])
    _check_model(model)
    if not isinstance(adata, AnnData) or layer is not None or not (issparse(adata.X) and adata.X.format == "csr"):
        return Simulator(model, as_dataset(adata, reading).observed(model)).annotated(which.replicate, seeded.seed)
    key = content_checksum(csr_array(adata.X), adata.obs_names, adata.var_names), adata.X.dtype, reading
    last = _prepared.get(model)
    if last is None or last.key != key or not (last.obs.equals(adata.obs) and last.var.equals(adata.var)):
        simulator = Simulator(model, as_dataset(adata, reading).observed(model))
        _prepared.clear()
        owner = weakref.ref(adata, lambda _: _prepared.clear())
        last = _prepared[model] = _Prepared(key, adata.obs.copy(), adata.var.copy(), simulator, owner)
    return last.simulator.annotated(which.replicate, seeded.seed)


@documents(*_ROBUSTNESS)
def robustness(
    adata: AnnData,
    *,
    replicates: int | str | Iterable[int] = Replicates.replicates,
    seed: int = Seeded.seed,
    threads: int | None = None,
    noise: str = FitSettings.noise,
    spikes: pd.Series | Path | str | None = None,
    ercc_mix: int | None = None,
    ercc_dilution: float | None = None,
    ercc_volume_nl: float | None = None,
    capture_rate: float | None = None,
    spike_column: str | None = None,
    units: str | None = None,
    noise_from: NoiseModel | Path | str | None = None,
    batch: Sequence[str] | str = (),
    sd_inflate: float = FitSettings.sd_inflate,
    dropout_inflate: float = FitSettings.dropout_inflate,
    min_counts: int | None = None,
    min_genes: int = FitSettings.min_genes,
    max_mito: float | None = None,
    keep: Sequence[str] | str = (),
    cells: Path | str | None = None,
    layer: str | None = None,
    round: bool = False,
    keep_empty: bool = False,
    ignore_genes: Sequence[str | Path] | str | Path = (),
    method: str | Callable[[AnnData], Any] = ClusterSettings.method,
    command: str | None = None,
    timeout: float | None = None,
    resolution: float | Sequence[float] = ClusterSettings.resolution,
    k: int | None = None,
    max_k: int | None = None,
    normalise: str = ClusterSettings.normalise,
    centre_depth: bool = ClusterSettings.centre_depth,
    variable_genes: int | None = None,
    components: int = ClusterSettings.components,
    neighbours: int = ClusterSettings.neighbours,
    integrate: Sequence[str] | str = (),
    in_full: int = ClusterSettings.in_full,
    raceid2: RaceId2Parameters | None = None,
    backspin: BackSpinParameters | None = None,
    sc3: Sc3Parameters | None = None,
    labels: Sequence[str] | str = (),
    embedding: str | None = None,
    key_added: str = CheckSettings.key_added,
    linkage: str = AggregateSettings.linkage,
    weighted: bool = AggregateSettings.weighted,
    choose: str | None = None,
    outdir: Path | str | None = None,
    overwrite: bool = False,
    name: str | None = None,
    origin: str | None = None,
    export_consensus: bool = False,
    figures: str | None = None,
) -> Robustness:
    """Score clusters against simulated technical replicates (after Severson et al. 2018), as `techrep run` does.

    Parameters
    ----------
    adata
        Raw counts, cells x genes, with any spike-ins among the genes. It gains `obs["techrep_*"]` and `uns["techrep"]`.
    {options}

    Returns
    -------
    A `Robustness`: all that `check` gives, with each cluster's and each cell's score in the replicates, and the noise
    `model`. With `outdir`, the tables, the summary and the model are also written there, with the report.

    Examples
    --------
    >>> result = techrep.robustness(adata, replicates=20, resolution=[0.5, 1])
    >>> result.clusters[["cluster", "verdict", "score"]]
    """
    reading, table, sources, *settings, output = grouped(locals(), *_ROBUSTNESS, apart=["adata"])
    analysis = plan_analysis(as_dataset(adata, reading, table.cells, sources.files), sources, *settings)
    result = run_into_folder(analysis, output.outdir, output.overwrite) if output.outdir else analysis.run()
    annotate(adata, result)
    return result


@documents(*_MARKERS)
def markers(
    model: NoiseModel,
    adata: AnnData,
    *,
    between: Sequence[object] | None = None,
    against: str | None = None,
    labels: str = "techrep_original",
    batch: Sequence[str] | str = (),
    replicates: int | str | Iterable[int] = Replicates.replicates,
    seed: int = Seeded.seed,
    threads: int | None = None,
    layer: str | None = None,
    round: bool = False,
    keep_empty: bool = False,
    ignore_genes: Sequence[str | Path] | str | Path = (),
) -> pd.DataFrame:
    """The genes whose difference between clusters holds across replicates.

    Parameters
    ----------
    model
        From `fit`, `load_model` or a result's `model`.
    adata
        The counts that it was fitted to.
    between
        Two clusters; fold changes are the first over the second. By default, every cluster gets its markers.
    labels
        The column of `obs` with the clusters.
    {options}

    Returns
    -------
    A row for each comparison and gene. A gene `holds` if it differs significantly in the observed counts, and in the
    same direction in 90% of replicates. Nothing is written.

    Examples
    --------
    >>> model = techrep.fit(adata)
    >>> genes = techrep.markers(model, adata, labels="leiden", between=("0", "1"), replicates=20)
    >>> genes[genes["holds"]]
    """
    reading, chosen, computing = grouped(locals(), *_MARKERS, apart=["model", "adata", "between", "labels"])
    from techrep.steps.clusters.verdicts.marker_support import supported_markers

    _check_model(model)
    observed = as_dataset(adata, reading).observed(model)
    return supported_markers(Simulator(model, observed), observed.obs, labels, between, chosen, computing)


def _check_model(model: object) -> None:
    check_type("model", model, NoiseModel, "a noise model, from fit or load_model")
