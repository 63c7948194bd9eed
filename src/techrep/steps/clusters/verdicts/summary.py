"""Sum up the verdicts in words and numbers."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from techrep.borders.verdicts import Kind, Verdict
from techrep.errors import first_few
from techrep.io.names import CAVEATS, EMPTY_DROPLETS
from techrep.steps.clusters.inputs.labellings import cell_column
from techrep.steps.clusters.verdicts.judge import Judge
from techrep.steps.clusters.verdicts.tables import Judgement

STRUCTURE = "structure"
CAVEAT = "Robust to technical noise does not mean biologically distinct: batch, cell cycle or stress can be robust too."
BATCH_COLUMNS = ("batch", "matrix")
_WORDS = {
    Kind.NOT_DISTINCT: "not distinct from a neighbour",
    Kind.CONTINUOUS: "continuous with a neighbour",
    Kind.HOLDS_POPULATIONS: "with several populations inside",
}


def count_kinds(clusters: pd.DataFrame) -> dict[str, int]:
    return dict.fromkeys(map(str, Kind), 0) | clusters["kind"].value_counts().to_dict()


def has_real_border(judgement: Judgement) -> bool:
    return bool((judgement.borders["verdict"] != Verdict.NOISE).any())


def structure_in(*judgements: Judgement) -> str:
    """Whether any border or gap is more than noise; or that there is too little to tell."""
    if any(has_real_border(each) or len(each.parts) for each in judgements):
        return STRUCTURE
    clusters = judgements[0].clusters
    judged = clusters["size"][clusters["kind"] != Kind.TOO_LITTLE]
    return str(Kind.NO_STRUCTURE if judged.sum() > clusters["size"].sum() / 2 else Kind.TOO_LITTLE)


def verdict_summary(
    clusters: pd.DataFrame,
    judgements: Mapping[str, Judgement],
    judge: Judge | None,
    user_labellings: Mapping[str, pd.Series],
    structure: str | None = None,
) -> dict[str, Any]:
    """The part of summary.json that every analysis of clusters has. It describes the first clustering.

    `structure` is given where a clusterer has searched the cells.
    """
    name = clusters["clustering"].iloc[0]
    main, judgement = clusters[clusters["clustering"] == name], judgements.get(name)
    are_populations = structure is None and not user_labellings
    structure = structure or structure_in(judgements[name])
    empty = int(judge.observed.uns.get(EMPTY_DROPLETS, 0)) if judge else 0
    notes = [f"The matrix is unfiltered, so {empty:,} empty droplets were left out."] if empty else []
    notes += [*judge.observed.uns.get(CAVEATS, []), *_unused_batches(judge)] if judge else []
    for labels in user_labellings.values():
        if unlabelled := int(labels.isna().sum()):
            notes.append(f"{unlabelled:,} cells have no label in {labels.name!r}, and take no part in its verdicts.")
    for follows, names in main[main["follows"] != ""].groupby("follows", sort=False)["cluster"]:
        notes.append(f"These clusters follow {follows}: {first_few(names, 20)}.")
    summary: dict[str, Any] = {
        "answer": _answer(main, judgement, structure, are_populations),
        "caveat": CAVEAT,
        "verdict": structure,
        "verdicts": count_kinds(main),
        "label_columns": {key: labels.name for key, labels in user_labellings.items()},
        "empty_droplets": empty,
        "notes": notes,
    }
    if judge and judge.cells.n_batches > 1 and judgement and judgement.n_populations == 1:
        notes.append(
            "The batches were shifted onto each other first. If each holds one cell type, as sorted samples do, that "
            "has erased the types: run it again without a batch."
        )
    if judgement:
        summary["borders"] = {str(kind): int((judgement.borders["verdict"] == kind).sum()) for kind in Verdict}
        summary["populations"] = judgement.n_populations
        summary["recommended_labels"] = cell_column(name, "population")
    return summary


def _unused_batches(judge: Judge) -> list[str]:
    """Only the column's name is given, since its values may name patients."""
    obs = judge.observed.obs
    return [
        f"The cells have a column {name!r} that was not named as their batch, so populations may follow it."
        for name in obs
        if judge.batches is None and str(name).casefold() in BATCH_COLUMNS and obs[name].nunique() > 1
    ]


def _answer(clusters: pd.DataFrame, judgement: Judgement | None, structure: str, are_populations: bool) -> str:
    if judgement is None:
        return f"Clusters scored: {len(clusters)}. Verdicts on them need the counts."
    if structure == Kind.TOO_LITTLE:
        return "Too little to judge: there are too few cells, or too few counts in a cell."
    if structure == Kind.NO_STRUCTURE and are_populations:
        return "One population: no gap parts these cells."
    if structure == Kind.NO_STRUCTURE:
        return "No structure: no gap parts these cells, and noise alone can give every border that was drawn."
    counts, n = count_kinds(clusters), judgement.n_populations
    tally = ", ".join(f"{counts[kind]} {_WORDS.get(kind, kind)}" for kind in Kind if counts[kind])
    if are_populations:
        return f"The cells form {n} populations: {tally}."
    sentences = [f"Of {len(clusters)} clusters: {tally}." if len(clusters) > 1 else "All cells have one label."]
    if (merged := clusters["merged"].nunique()) < len(clusters):
        sentences.append(f"Merging across noise leaves {merged}.")
    sentences.append(f"The cells form {n} separate populations." if n > 1 else "The cells form one population.")
    return " ".join(sentences)
