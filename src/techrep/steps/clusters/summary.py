"""Compare the resolutions, recommend one, and sum up."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from techrep.consensus import verdicts
from techrep.errors import first_few
from techrep.io.cells.labels import ORIGINAL
from techrep.noise.model import NoiseModel
from techrep.runtime.provenance import versions
from techrep.steps.clusters.label_tables import LIBRARIES
from techrep.steps.clusters.scoring import Scored
from techrep.steps.clusters.settings import AggregateSettings

# Below this adjusted Rand index with our clustering of the observed matrix, the user's labels are another clustering.
REPRODUCED_ABOVE = 0.7
CAVEAT = "Robust to technical noise does not mean biologically distinct: batch, cell cycle or stress can be robust too."


def adjusted_rand_index(first: pd.Series, second: pd.Series) -> float:
    """Over the cells that both label. scikit-learn's would cost `aggregate` a second of imports."""
    joint = pd.crosstab(first, second).to_numpy(float)
    both, rows, columns, every = ((n * (n - 1) / 2).sum() for n in (joint, joint.sum(1), joint.sum(0), joint.sum()))
    chance = rows * columns / max(every, 1)
    return float((both - chance) / ((rows + columns) / 2 - chance)) if rows + columns > 2 * chance else 1.0


def describe_resolution(scored: Scored, user_labels: pd.Series | None) -> dict[str, Any]:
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
    if user_labels is not None and ORIGINAL in scored.labels.table:
        row["agreement_with_labels"] = adjusted_rand_index(user_labels, scored.labels.table[ORIGINAL])
    return row


def _judged(scored: Scored) -> pd.DataFrame:
    """The original clusters, or the consensus ones where there are none."""
    return scored.clusters[scored.clusters["clustering"] == scored.clusters["clustering"].iloc[0]]


def recommend(resolutions: pd.DataFrame) -> int:
    """The resolution nearest to the user's labels; else the finest with only distinct clusters; else the coarsest."""
    if "agreement_with_labels" in resolutions:
        return int(resolutions["agreement_with_labels"].argmax())
    return int(np.flatnonzero(resolutions["supported"]).max(initial=0))


def summarise(
    best: Scored, resolutions: pd.DataFrame, settings: AggregateSettings, model: NoiseModel | None
) -> dict[str, Any]:
    record, judged = best.labels.record, _judged(best)
    chosen = resolutions[resolutions["recommended"]].iloc[0]
    notes = list(model.summary["notes"]) if model else []
    if (agreement := chosen.get("agreement_with_labels", 1.0)) < REPRODUCED_ABOVE:
        notes.append(
            f"The clusterer does not reproduce the labels in {settings.labels!r} even on the observed counts (adjusted "
            f"Rand index {agreement:.2f}), so low scores may come from the method and not from noise. Try other "
            "resolutions, or give your user_labels clusterer."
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
