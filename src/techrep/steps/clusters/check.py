"""Judge the user's clusters from the counts alone, with no clustering."""

from dataclasses import asdict

import pandas as pd

from techrep.errors import InputError, option
from techrep.noise.model import NoiseModel
from techrep.runtime.provenance import versions
from techrep.steps.clusters.dataset import Dataset
from techrep.steps.clusters.display import embedding_of
from techrep.steps.clusters.judge import (
    Judge,
    cell_columns,
    likely_batches,
    named_batches,
    stacked,
    with_followed_batches,
)
from techrep.steps.clusters.keys import check_key
from techrep.steps.clusters.labellings import user_labellings
from techrep.steps.clusters.result import Check
from techrep.steps.clusters.settings import CheckSettings
from techrep.steps.clusters.simulate import model_record
from techrep.steps.clusters.summary import verdict_summary
from techrep.steps.settings import Computing


def check_labels(data: Dataset, settings: CheckSettings, model: NoiseModel | None, computing: Computing) -> Check:
    """`model` gives the noise of a second measurement, and its cell filters apply."""
    if not settings.labels:
        raise InputError(f"Name the column that holds your clusters, with {option('labels')}.")
    observed = data.to_check(model)
    labellings = user_labellings(observed.obs, settings.labels)
    embedding_of(observed, settings.embedding)
    check_key(observed, settings, labellings)
    if lone := [labels.name for labels in labellings.values() if len(labels.cat.categories) < 2]:
        raise InputError(f"The column {lone[0]!r} has one cluster, and so no border to judge.")
    judge = Judge(observed, model, named_batches(observed.obs, settings.batch, model), computing.threads)
    judgements = {name: judge(labels) for name, labels in labellings.items()}

    batches = likely_batches(observed.obs, model) if judge.batches is None else judge.batches
    clusters = stacked(
        {name: with_followed_batches(judgements[name].clusters, labels, batches) for name, labels in labellings.items()}
    )
    named = pd.DataFrame({"cell": observed.obs_names, **{name: labels.array for name, labels in labellings.items()}})
    cell_scores = named.join(cell_columns(judgements, observed.obs_names))
    summary = {
        "analysis": "check",
        **verdict_summary(clusters, judgements, observed, labellings),
        "cells": observed.n_obs,
        "settings": {"check": asdict(settings)},
        "seed": computing.seed,
        "input_checksum": data.checksum,
        "model_checksum": model_record(model)["model"]["checksum"] if model else None,
        "versions": versions(("numpy", "scipy", "numba")),
    }
    return Check(summary, clusters, cell_scores, judgements, settings, model, observed)
