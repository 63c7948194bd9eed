"""Sum up the verdicts in words and numbers."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from anndata import AnnData

from techrep.borders.border import Verdict
from techrep.consensus.verdicts import CONTINUOUS, KINDS, MIXED, NO_STRUCTURE, NOT_DISTINCT, ROBUST, TOO_LITTLE, WEAK
from techrep.errors import first_few
from techrep.io.names import CAVEATS, EMPTY_DROPLETS
from techrep.steps.clusters.borders import Judgement

STRUCTURE = "structure"
CAVEAT = "Robust to technical noise does not mean biologically distinct: batch, cell cycle or stress can be robust too."
_WORDS = {NOT_DISTINCT: "not distinct from a neighbour", CONTINUOUS: "continuous with a neighbour"}


def kinds_of(clusters: pd.DataFrame) -> pd.Series:
    """Each cluster's verdict, without the neighbour's name."""
    return clusters["verdict"].str.extract(f"^({'|'.join(KINDS)})", expand=False)


def count_kinds(clusters: pd.DataFrame) -> dict[str, int]:
    return dict.fromkeys(KINDS, 0) | kinds_of(clusters).value_counts().to_dict()


def structure_in(*judgements: Judgement) -> str:
    """Whether any border is more than noise; or that there is too little to tell."""
    if any((judgement.borders["verdict"] != Verdict.NOISE).any() for judgement in judgements):
        return STRUCTURE
    clusters = judgements[0].clusters
    judged = clusters["size"][kinds_of(clusters) != TOO_LITTLE]
    return NO_STRUCTURE if judged.sum() > clusters["size"].sum() / 2 else TOO_LITTLE


def verdict_summary(
    clusters: pd.DataFrame,
    judgements: Mapping[str, Judgement],
    observed: AnnData | None,
    user_labellings: Mapping[str, pd.Series],
    structure: str | None = None,
) -> dict[str, Any]:
    """The part of summary.json that every analysis of clusters has. It describes the first clustering.

    `structure` is given where a clusterer has searched the cells. Otherwise only the labels were tried.
    """
    name = clusters["clustering"].iloc[0]
    main, judgement = clusters[clusters["clustering"] == name], judgements.get(name)
    is_clustered, structure = structure is not None, structure or structure_in(judgements[name])
    empty = 0 if observed is None else int(observed.uns.get(EMPTY_DROPLETS, 0))
    notes = [f"The matrix is unfiltered, so {empty:,} empty droplets were left out."] if empty else []
    notes += [] if observed is None else observed.uns.get(CAVEATS, [])
    for labels in user_labellings.values():
        if unlabelled := int(labels.isna().sum()):
            notes.append(f"{unlabelled:,} cells have no label in {labels.name!r}, and take no part in its verdicts.")
    for follows, names in main[main["follows"] != ""].groupby("follows", sort=False)["cluster"]:
        notes.append(f"These clusters follow {follows}: {first_few(names, 20)}.")
    summary: dict[str, Any] = {
        "answer": _answer(main, structure, is_clustered),
        "caveat": CAVEAT,
        "verdict": structure,
        "verdicts": count_kinds(main),
        "label_columns": {key: labels.name for key, labels in user_labellings.items()},
        "empty_droplets": empty,
        "notes": notes,
    }
    if judgement:
        summary["borders"] = {str(kind): int((judgement.borders["verdict"] == kind).sum()) for kind in Verdict}
        summary["recommended_labels"] = "merged" if summary["borders"][Verdict.NOISE] else name
    return summary


def _answer(clusters: pd.DataFrame, structure: str, is_clustered: bool) -> str:
    if structure == TOO_LITTLE:
        return "Too little to judge: there are too few cells, or too few counts in a cell."
    if structure == NO_STRUCTURE and not is_clustered:
        return "No structure in these labels: noise alone can give every border between them."
    if structure == NO_STRUCTURE:
        return "No structure: no split of these cells survives technical noise."
    counts = count_kinds(clusters)
    said = [kind for kind in KINDS if counts[kind] or kind in (ROBUST, WEAK, NOT_DISTINCT)]
    answer = f"Of {len(clusters)} clusters: {', '.join(f'{counts[kind]} {_WORDS.get(kind, kind)}' for kind in said)}."
    judged = clusters[~kinds_of(clusters).isin([MIXED, TOO_LITTLE])]
    if "merged" in judged and judged["population"].nunique() < len(judged):
        merged, populations = judged["merged"].nunique(), judged["population"].nunique()
        answer += f" Merging across noise leaves {merged}." * (merged < len(judged))
        answer += f" They form {populations} separate population{'s' * (populations > 1)}." * (populations < merged)
    return answer
