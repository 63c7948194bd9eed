"""Score label tables, pick a resolution, and sum up."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from threadpoolctl import threadpool_limits

from techrep.consensus import verdicts
from techrep.errors import InputError, first_few
from techrep.io.cells.labels import ORIGINAL, Labels, as_labels
from techrep.kernels.sparse import cell_totals
from techrep.noise.model import NoiseModel
from techrep.runtime.provenance import versions
from techrep.runtime.resources import available_threads
from techrep.steps.clusters.cluster import LIBRARIES
from techrep.steps.clusters.dataset import annotation
from techrep.steps.clusters.scoring import Covariates, Scored, score_labels
from techrep.steps.clusters.settings import AggregateSettings
from techrep.steps.clusters.simulate import model_record

# Below this adjusted Rand index with our clustering of the observed matrix, the user's labels are another clustering.
REPRODUCED_ABOVE = 0.7
BATCH_COLUMNS = ("batch", "matrix")
CAVEAT = "Robust to technical noise does not mean biologically distinct: batch, cell cycle or stress can be robust too."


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
    own = None
    if settings.labels:
        own = pd.Series(as_labels(annotation(obs, settings.labels, "--labels")), index=obs.index)
    depth = None if observed is None else pd.Series(cell_totals(observed.X), index=observed.obs_names)
    covariates = Covariates(depth, _batch(obs, model, record))
    with threadpool_limits(available_threads(threads)):
        scored = tuple(score_labels(labels, settings, covariates, own) for labels in tables)

    resolutions = pd.DataFrame([_describe(result, own) for result in scored])
    best = _recommend(resolutions)
    resolutions["recommended"] = resolutions.index == best
    summary = _summary(scored[best], resolutions, settings, model)
    return Robustness(summary, scored[best], scored, resolutions, model, observed)


def adjusted_rand_index(first: pd.Series, second: pd.Series) -> float:
    """Over the cells that both label. scikit-learn's would cost `aggregate` a second of imports."""
    joint = pd.crosstab(first, second).to_numpy(float)
    both, rows, columns, every = ((n * (n - 1) / 2).sum() for n in (joint, joint.sum(1), joint.sum(0), joint.sum()))
    chance = rows * columns / max(every, 1)
    return float((both - chance) / ((rows + columns) / 2 - chance)) if rows + columns > 2 * chance else 1.0


def _batch(obs: pd.DataFrame, model: NoiseModel | None, record: dict[str, Any]) -> pd.Series | None:
    """The batches that were named, or else an annotation that looks like them, or else the spike-ins' groups."""
    if model is not None and model.settings["batch"]:
        return pd.Series(pd.Categorical.from_codes(model.batches, model.batch_names), index=model.kept_cells)
    columns = {str(name).casefold(): name for name in obs.columns}
    for name in (record.get("settings", {}).get("integrate") or "", *BATCH_COLUMNS):
        if name.casefold() in columns:
            return pd.Series(as_labels(obs[columns[name.casefold()]]), index=obs.index)
    if model is not None and model.spike_groups is not None:
        names = ["of spike-in group 1", "of spike-in group 2"]
        return pd.Series(pd.Categorical.from_codes(model.spike_groups, names), index=model.kept_cells)
    return None


def _describe(scored: Scored, own: pd.Series | None) -> dict[str, Any]:
    judged = _judged(scored)
    counted = judged[judged["size"] >= verdicts.MIN_CLUSTER_CELLS]
    not_distinct = int((counted["mixing"] >= verdicts.DISTINCT_BELOW).sum())
    row = {
        "resolution": scored.labels.resolution,
        "clusters": len(judged),
        "robust": int((judged["verdict"] == verdicts.ROBUST).sum()),
        "weak": int((judged["verdict"] == verdicts.WEAK).sum()),
        "not_distinct": int((judged["mixing"] >= verdicts.DISTINCT_BELOW).sum()),
        "score": judged["score"].mean(),
        "consensus_k": scored.k,
        "supported": not not_distinct,
    }
    if own is not None and ORIGINAL in scored.labels.table:
        row["agreement_with_labels"] = adjusted_rand_index(own, scored.labels.table[ORIGINAL])
    return row


def _judged(scored: Scored) -> pd.DataFrame:
    """The original clusters, or the consensus ones where there are none."""
    return scored.clusters[scored.clusters["clustering"] == scored.clusters["clustering"].iloc[0]]


def _recommend(resolutions: pd.DataFrame) -> int:
    """The resolution nearest to the user's labels; else the finest with only distinct clusters; else the coarsest."""
    if "agreement_with_labels" in resolutions:
        return int(resolutions["agreement_with_labels"].argmax())
    return int(np.flatnonzero(resolutions["supported"]).max(initial=0))


def _summary(
    best: Scored, resolutions: pd.DataFrame, settings: AggregateSettings, model: NoiseModel | None
) -> dict[str, Any]:
    record, judged = best.labels.record, _judged(best)
    chosen = resolutions[resolutions["recommended"]].iloc[0]
    notes = list(model.summary["notes"]) if model else []
    if (agreement := chosen.get("agreement_with_labels", 1.0)) < REPRODUCED_ABOVE:
        notes.append(
            f"The clusterer does not reproduce the labels in {settings.labels!r} even on the observed counts (adjusted "
            f"Rand index {agreement:.2f}), so low scores may come from the method and not from noise. Try other "
            "resolutions, or give your own clusterer."
        )
    if len(resolutions) > 1 and not settings.labels and not resolutions["supported"].any():
        notes.append("At every resolution some clusters are not distinct. The coarsest is shown; try lower ones.")
    for follows, clusters in judged[judged["follows"] != ""].groupby("follows", sort=False)["cluster"]:
        notes.append(f"These clusters follow {follows}: {first_few(clusters, 20)}.")
    answer = "No structure: no split of these cells survives technical noise."
    if best.has_structure:
        answer = (
            f"Of {chosen['clusters']} clusters: {chosen['robust']} robust, {chosen['weak']} weak, "
            f"{chosen['not_distinct']} not distinct from a neighbour. The consensus has {best.k}."
        )
    return {
        "analysis": "robustness",
        "answer": answer,
        "caveat": CAVEAT,
        "verdict": "structure" if best.has_structure else verdicts.NO_STRUCTURE,
        "k": best.k,
        "k_chosen_by": best.chosen_by,
        "offered_cuts": sorted({k for k in best.offered.values() if k > 1}),
        "resolution": best.labels.resolution,
        "cells": len(best.order),
        "replicates": len(best.labels.replicates),
        "notes": notes,
        "approximations": list(best.approximations),
        "noise": record.get("model", {}).get("noise"),
        "fit": {key: value for key, value in model.summary.items() if key != "notes"} if model else None,
        "settings": {
            "fit": model.settings if model else None,
            "cluster": record.get("settings"),
            "aggregate": asdict(settings),
        },
        "seed": record.get("seed"),
        "input_checksum": record.get("input_checksum"),
        "model_checksum": record.get("model", {}).get("checksum"),
        "versions": record.get("versions") or versions(LIBRARIES),
    }
