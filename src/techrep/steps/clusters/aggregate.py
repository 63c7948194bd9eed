"""Score the label tables of all resolutions, and sum up."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pandas as pd
from anndata import AnnData

from techrep.borders.verdicts import Kind
from techrep.errors import InputError, first_few
from techrep.io.cells.labels import ORIGINAL, Labels
from techrep.io.cells.model import is_checksum_of
from techrep.noise.model import NoiseModel
from techrep.runtime.provenance import versions
from techrep.runtime.threads import side_by_side, single_threaded_libraries
from techrep.steps.clusters.inputs.dataset import integrated_columns
from techrep.steps.clusters.inputs.display import embedding_of
from techrep.steps.clusters.inputs.labellings import CONSENSUS, check_cluster_count, user_labellings
from techrep.steps.clusters.inputs.result_keys import check_key
from techrep.steps.clusters.replicates.fit_check import check_fit
from techrep.steps.clusters.replicates.label_files import LIBRARIES
from techrep.steps.clusters.replicates.simulate import Simulator
from techrep.steps.clusters.result import Robustness
from techrep.steps.clusters.scores.consensus import (
    Scored,
    check_size,
    original_clusterings,
    require_matrix_memory,
    score_labels,
)
from techrep.steps.clusters.scores.resolutions import AGREEMENT, compare_resolutions
from techrep.steps.clusters.settings import AggregateSettings
from techrep.steps.clusters.verdicts.judge import Judge, named_batches
from techrep.steps.clusters.verdicts.markers import find_markers
from techrep.steps.clusters.verdicts.summary import STRUCTURE, verdict_summary

# Below this adjusted Rand index with our clustering of the observed matrix, the user's labels are another clustering.
REPRODUCED_ABOVE = 0.7


@single_threaded_libraries()
def aggregate(
    tables: Sequence[Labels],
    settings: AggregateSettings,
    *,
    model: NoiseModel | None = None,
    observed: AnnData | None = None,
    obs: pd.DataFrame | None = None,
    threads: int | None = None,
    judge: Judge | None = None,
) -> Robustness:
    """`tables` are one for each resolution, coarsest first; `observed` and `obs` have their cells.

    A `judge` from `judge_for` brings what it has judged already.
    """
    record, cells = tables[0].record, tables[0].table.index
    if model is not None:
        if "model" in record and not is_checksum_of(model, record["model"].get("checksum")):
            raise InputError("The label tables were made with another model than the one given.")
        if len(unshared := cells.symmetric_difference(model.kept_cells)):
            raise InputError(
                f"The label tables and the model disagree on the cells: only one has {first_few(unshared)}."
            )
    obs = obs if obs is not None else pd.DataFrame(index=cells) if observed is None else observed.obs
    labellings = check_scorable(obs, observed, len(tables[0].replicates), settings)
    if observed is not None:
        judge = judge or judge_for(observed, model, record.get("settings", {}), settings, threads)
    else:
        # Only to refuse a column that is not there.
        named_batches(obs, settings.batch_name, model)

    def fit_check_of(clusters: pd.Series | None) -> Callable[[], dict[str, Any] | None]:
        if model is None or observed is None or clusters is None:
            return lambda: None
        # The clusters are put in order now, since two threads must not build one pandas index.
        in_order = clusters.reindex(observed.obs_names)
        return partial(check_fit, Simulator(model, observed), in_order, record.get("seed") or 0)

    # The scores leave a core idle. Clusters that do not depend on them are checked meanwhile.
    known = original_clusterings(tables[0], labellings) if labellings or len(tables) == 1 else {}
    scored, fit_check = side_by_side(
        lambda: tuple(score_labels(labels, settings, labellings, judge) for labels in tables),
        fit_check_of(next(iter(known.values()), None)),
        threads,
    )
    resolutions = compare_resolutions(scored, labellings.get(ORIGINAL), judge.populations if judge else None)
    best = scored[resolutions["recommended"].argmax()]
    summary = verdict_summary(best.clusters, best.judgements, judge, labellings, best.structure)
    if best.structure in (STRUCTURE, Kind.COUNTS_NEEDED):
        summary["answer"] += f" The consensus has {best.k}."
    summary["notes"][:0] = [*(model.summary["notes"] if model else []), *_notes(best, resolutions, labellings)]
    summary = {"analysis": "robustness", **summary, **_provenance(best, settings, model)}
    if not known:
        by_cell = best.cell_scores.set_index("cell")
        fit_check = fit_check_of(by_cell[ORIGINAL if ORIGINAL in by_cell else CONSENSUS])()
    if fit_check:
        summary["fit_check"] = fit_check
        if fit_check["passed"] is False:
            summary["notes"].append(fit_check["verdict"])
    return Robustness(
        summary=summary,
        clusters=best.clusters,
        cell_scores=best.cell_scores,
        judgements=best.judgements,
        marked=find_markers(judge, labellings.get(ORIGINAL), best.judgements) if judge else None,
        settings=settings,
        model=model,
        observed=observed,
        best=best,
        by_resolution=scored,
        resolutions=resolutions,
    )


def judge_for(
    observed: AnnData,
    model: NoiseModel | None,
    clustering: dict[str, Any],
    settings: AggregateSettings,
    threads: int | None,
) -> Judge:
    """`clustering` is the settings that a label table records. It names the columns that were integrated."""
    integrated = integrated_columns(observed.obs, clustering)
    return Judge(observed, model, named_batches(observed.obs, settings.batch_name, model, integrated), threads)


def check_scorable(
    obs: pd.DataFrame, observed: AnnData | None, n_replicates: int, settings: AggregateSettings, k: int | None = None
) -> dict[str, pd.Series]:
    """Refuse what can be seen to fail without any replicate's labels. Returns the user's labels."""
    check_size(len(obs), n_replicates)
    check_cluster_count(k or 1, "The clustering")
    embedding_of(observed, settings.embedding)
    if settings.export_consensus:
        require_matrix_memory(len(obs), n_replicates)
    labellings = user_labellings(obs, settings.labels)
    if observed is not None:
        check_key(observed, settings, labellings)
    return labellings


def _notes(best: Scored, resolutions: pd.DataFrame, labellings: dict[str, pd.Series]) -> list[str]:
    notes = []
    if (agreement := resolutions.get(AGREEMENT, pd.Series(1.0)).max()) < REPRODUCED_ABOVE:
        notes.append(
            f"The clusterer does not reproduce the labels in {labellings[ORIGINAL].name!r} even on the observed counts "
            f"(adjusted Rand index {agreement:.2f}), so low scores may come from the method and not from noise. "
            + ("The verdicts do not depend on it." if best.judgements else "Give the counts to get verdicts.")
        )
    if best.is_frozen:
        notes.append(
            "The clusterer gave the same labels in every replicate, as one does that reads a stored embedding and not "
            "the counts. Its scores and consensus are then no evidence. "
            + (
                "The verdicts come from the counts."
                if best.judgements
                else "Give the counts to get verdicts from them."
            )
        )
    if best.structure == Kind.TOO_LITTLE and (neighbours := best.too_many_neighbours):
        notes.append(f"There are too few cells for a graph of {neighbours} neighbours to split. Try fewer neighbours.")
    return notes


def _provenance(best: Scored, settings: AggregateSettings, model: NoiseModel | None) -> dict[str, Any]:
    record = best.labels.record
    return {
        "k": best.k,
        "k_chosen_by": best.chosen_by,
        "offered_cuts": best.offered,
        "resolution": best.labels.resolution,
        "cells": len(best.order),
        "replicates": len(best.labels.replicates),
        "approximations": list(best.approximations),
        "noise": record.get("model", {}).get("noise"),
        "fit": {key: value for key, value in model.summary.items() if key != "notes"} if model else None,
        "settings": {
            "fit": model.settings if model else None,
            "cluster": record.get("settings"),
            "aggregate": settings.record(),
        },
        "seed": record.get("seed"),
        "input_checksum": record.get("input_checksum"),
        "model_checksum": record.get("model", {}).get("checksum"),
        "versions": record.get("versions") or versions(LIBRARIES),
    }
