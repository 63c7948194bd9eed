"""The Python interface to the robustness analysis."""

from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array

from techrep.clustering.parameters import BackSpinParameters, RaceId2Parameters, Sc3Parameters
from techrep.errors import InputError
from techrep.io.cells.model import load_model
from techrep.noise.model import NoiseModel
from techrep.steps.clusters.aggregate import Robustness
from techrep.steps.clusters.dataset import annotation, as_dataset, content_checksum
from techrep.steps.clusters.fit import KnownNoise, fit_model
from techrep.steps.clusters.results import annotate
from techrep.steps.clusters.run import run_analysis
from techrep.steps.clusters.settings import (
    DEFAULT_REPLICATES,
    MAX_REPLICATES,
    AggregateSettings,
    ClusterSettings,
    FitSettings,
    parse_replicates,
    settings_from,
)
from techrep.steps.clusters.simulate import Simulator


class _Prepared(NamedTuple):
    key: tuple[Any, ...]
    obs: pd.DataFrame
    var: pd.DataFrame
    simulator: Simulator


# Checking a matrix and tabulating its sampler cost as much as a replicate, so a loop of calls does both once.
# Only the last model is remembered, since a simulator holds a whole matrix.
_prepared: dict[NoiseModel, _Prepared] = {}


def fit(
    adata: AnnData,
    *,
    noise: str = FitSettings.noise,
    spikes: pd.Series | None = None,
    capture_rate: float | None = None,
    spike_column: str | None = None,
    units: str | None = None,
    noise_from: NoiseModel | Path | str | None = None,
    batch: str | None = None,
    sd_inflate: float = FitSettings.sd_inflate,
    dropout_inflate: float = FitSettings.dropout_inflate,
    min_counts: int | None = None,
    min_genes: int = FitSettings.min_genes,
    max_mito: float | None = None,
    keep: Sequence[str] | str = (),
    layer: str | None = None,
    round: bool = False,
) -> NoiseModel:
    """Learn the technical noise of an experiment.

    Parameters
    ----------
    adata
        Raw counts, cells x genes, with any spike-ins among the genes. It is not changed.
    noise
        "calibrated" (ours), "bearscc" (Severson et al. 2018) or "genes" (that paper's gene sampling).
    spikes
        Molecules per cell, by spike-in id. "bearscc" needs this or `capture_rate`; see `techrep.ercc_amounts`.
    spike_column
        A column of `var` that marks spike-ins without an ERCC id.
    units
        "umi" or "reads". It matters only without spike-ins, and is then told from the counts if not given.
    noise_from
        A model, or its file, whose technical noise to borrow.
    batch
        A column of `obs`. Each batch gets its own technical noise.
    sd_inflate, dropout_inflate
        Widen the "bearscc" model.
    min_counts, min_genes, max_mito, keep
        Cell filters. `keep` holds rules such as "quality=good".
    layer, round
        Take the counts from a layer ("raw" for `.raw`); accept fractional counts.
    """
    settings = settings_from(FitSettings, locals())
    return fit_model(as_dataset(adata, layer, round), settings, _known_noise(spikes, noise_from))


def simulate(
    model: NoiseModel,
    adata: AnnData,
    *,
    replicate: int = 1,
    seed: int = 0,
    layer: str | None = None,
    round: bool = False,
) -> AnnData:
    """Draw one technical replicate of the matrix that `model` was fitted to.

    The result has the cells that passed the filters and the genes, without spike-ins. It depends only on the model,
    `replicate` and `seed`. Replicate 0 is the observed matrix.
    """
    _check_number("replicate", replicate, MAX_REPLICATES)
    _check_number("seed", seed)
    if not isinstance(adata, AnnData) or layer is not None or getattr(adata.X, "format", None) != "csr":
        return Simulator(model, as_dataset(adata, layer, round).observed(model)).annotated(replicate, seed)
    key = content_checksum(csr_array(adata.X), adata.obs_names, adata.var_names), adata.X.dtype, round
    last = _prepared.get(model)
    if last is None or last.key != key or not (last.obs.equals(adata.obs) and last.var.equals(adata.var)):
        simulator = Simulator(model, as_dataset(adata, layer, round).observed(model))
        _prepared.clear()
        last = _prepared[model] = _Prepared(key, adata.obs.copy(), adata.var.copy(), simulator)
    return last.simulator.annotated(replicate, seed)


def robustness(
    adata: AnnData,
    *,
    replicates: int | str | Iterable[int] = DEFAULT_REPLICATES,
    seed: int = 0,
    threads: int | None = None,
    noise: str = FitSettings.noise,
    spikes: pd.Series | None = None,
    capture_rate: float | None = None,
    spike_column: str | None = None,
    units: str | None = None,
    noise_from: NoiseModel | Path | str | None = None,
    batch: str | None = None,
    sd_inflate: float = FitSettings.sd_inflate,
    dropout_inflate: float = FitSettings.dropout_inflate,
    min_counts: int | None = None,
    min_genes: int = FitSettings.min_genes,
    max_mito: float | None = None,
    keep: Sequence[str] | str = (),
    layer: str | None = None,
    round: bool = False,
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
    integrate: str | None = None,
    raceid2: RaceId2Parameters | None = None,
    backspin: BackSpinParameters | None = None,
    sc3: Sc3Parameters | None = None,
    labels: str | None = None,
    linkage: str = AggregateSettings.linkage,
    weighted: bool = AggregateSettings.weighted,
    choose: str | None = None,
    outdir: Path | str | None = None,
    overwrite: bool = False,
) -> Robustness:
    """Score clusters against simulated technical replicates (after Severson et al. 2018).

    Returns the tables and the summary, and adds `obs["techrep_*"]` and `uns["techrep"]` to `adata`. The options from
    `noise` to `round` are those of `fit`; the others are those of `techrep run`, which gives the same result.

    Parameters
    ----------
    method
        A built-in clusterer, or a function that takes an AnnData of raw counts and returns a label for each cell.
    resolution
        Of Leiden. With several, the finest that the data supports is recommended.
    integrate
        A column of `obs` that Harmony corrects for in every replicate.
    labels
        A column of `obs` with your own clusters, to be scored in place of ours.
    outdir
        Also write what `techrep run` writes, the report included.
    """
    options = dict(locals())
    _check_number("seed", seed)
    result = run_analysis(
        as_dataset(adata, layer, round),
        _known_noise(spikes, noise_from),
        settings_from(FitSettings, options),
        settings_from(ClusterSettings, options),
        settings_from(AggregateSettings, options),
        replicates=parse_replicates(replicates),
        seed=int(seed),
        threads=threads,
        outdir=None if outdir is None else Path(outdir),
        overwrite=overwrite,
    )
    annotate(adata, result)
    return result


def markers(
    model: NoiseModel,
    adata: AnnData,
    *,
    between: Sequence[object],
    labels: str = "techrep_original",
    replicates: int | str | Iterable[int] = DEFAULT_REPLICATES,
    seed: int = 0,
    threads: int | None = None,
    layer: str | None = None,
    round: bool = False,
) -> pd.DataFrame:
    """The genes whose difference between two clusters of `obs[labels]` holds across replicates.

    A gene `holds` if it differs significantly in the observed counts, and in the same direction in 90% of replicates.
    """
    from techrep.steps.clusters.markers import find_markers

    _check_number("seed", seed)
    observed = as_dataset(adata, layer, round).observed(model)
    clusters = annotation(observed.obs, labels, "labels")
    return find_markers(Simulator(model, observed), clusters, between, parse_replicates(replicates), seed, threads)


def _known_noise(spikes: pd.Series | None, noise_from: NoiseModel | Path | str | None) -> KnownNoise:
    return KnownNoise(spikes, load_model(noise_from) if isinstance(noise_from, Path | str) else noise_from)


def _check_number(name: str, value: int, most: float = float("inf")) -> None:
    if not isinstance(value, Integral) or not 0 <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from 0 to {most:,}, not {value!r}.")
