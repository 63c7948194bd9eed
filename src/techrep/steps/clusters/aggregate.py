"""Score the label tables of all resolutions."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from anndata import AnnData
from threadpoolctl import threadpool_limits

from techrep.errors import InputError, first_few
from techrep.io.cells.labels import Labels, as_labels
from techrep.kernels.sparse import cell_totals
from techrep.noise.model import NoiseModel
from techrep.runtime.resources import available_threads
from techrep.steps.clusters.dataset import labels_of
from techrep.steps.clusters.result import Robustness
from techrep.steps.clusters.scoring import (
    Covariates,
    check_cluster_count,
    check_size,
    require_matrix_memory,
    score_labels,
)
from techrep.steps.clusters.settings import AggregateSettings
from techrep.steps.clusters.simulate import model_record
from techrep.steps.clusters.summary import describe_resolution, recommend, summarise

BATCH_COLUMNS = ("batch", "matrix")


def aggregate(
    tables: Sequence[Labels],
    settings: AggregateSettings,
    *,
    model: NoiseModel | None = None,
    observed: AnnData | None = None,
    obs: pd.DataFrame | None = None,
    threads: int | None = None,
) -> Robustness:
    """`tables` are one for each resolution, coarsest first; `observed` and `obs` have their cells."""
    record, cells = tables[0].record, tables[0].table.index
    if model is not None:
        if record.get("model", model_record(model)["model"]) != model_record(model)["model"]:
            raise InputError("The label tables were made with another model than the one given.")
        if len(unshared := cells.symmetric_difference(model.kept_cells)):
            raise InputError(
                f"The label tables and the model disagree on the cells: only one has {first_few(unshared)}."
            )
    obs = obs if obs is not None else pd.DataFrame(index=cells) if observed is None else observed.obs
    check_scorable(obs, len(tables[0].replicates), settings)
    user_labels = _user_labels(obs, settings)
    depth = None if observed is None else pd.Series(cell_totals(observed.X), index=observed.obs_names)
    covariates = Covariates(depth, _batch(obs, model, record))
    with threadpool_limits(available_threads(threads)):
        scored = tuple(score_labels(labels, settings, covariates, user_labels) for labels in tables)

    resolutions = pd.DataFrame([describe_resolution(result, user_labels) for result in scored])
    best = recommend(resolutions)
    resolutions["recommended"] = resolutions.index == best
    summary = summarise(scored[best], resolutions, settings, model)
    return Robustness(summary, scored[best], scored, resolutions, model, observed)


def check_scorable(obs: pd.DataFrame, n_replicates: int, settings: AggregateSettings, k: int | None = None) -> None:
    """Refuse what can be seen to fail without any replicate's labels."""
    check_size(len(obs), n_replicates)
    if settings.export_consensus:
        require_matrix_memory(len(obs), n_replicates)
    if (labels := _user_labels(obs, settings)) is not None:
        check_cluster_count(labels.nunique(), f"The column {settings.labels!r}")
    elif k:
        check_cluster_count(k, "The clustering")


def _user_labels(obs: pd.DataFrame, settings: AggregateSettings) -> pd.Series | None:
    return labels_of(obs, settings.labels, "labels") if settings.labels else None


def _batch(obs: pd.DataFrame, model: NoiseModel | None, record: dict[str, Any]) -> pd.Series | None:
    """The batches that were named, or else an annotation that looks like them, or else the spike-ins' groups."""
    if model is not None and model.settings["batch"]:
        return pd.Series(pd.Categorical.from_codes(model.batches, model.batch_names), index=model.kept_cells)
    columns = {str(name).casefold(): name for name in obs.columns}
    for name in (*(record.get("settings", {}).get("integrate") or "").split(","), *BATCH_COLUMNS):
        if name.casefold() in columns:
            return pd.Series(as_labels(obs[columns[name.casefold()]]), index=obs.index)
    if model is not None and model.spike_groups is not None:
        names = ["of spike-in group 1", "of spike-in group 2"]
        return pd.Series(pd.Categorical.from_codes(model.spike_groups, names), index=model.kept_cells)
    return None
