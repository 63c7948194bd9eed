"""Compare the resolutions, and recommend one."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from techrep.borders.verdicts import Kind
from techrep.io.cells.labels import ORIGINAL
from techrep.steps.clusters.inputs.labellings import CONSENSUS
from techrep.steps.clusters.scores.consensus import Scored
from techrep.steps.clusters.verdicts.summary import count_kinds

AGREEMENT, WITH_POPULATIONS = "agreement_with_labels", "agreement_with_populations"


def compare_resolutions(
    scored: Sequence[Scored], user_labels: pd.Series | None, populations: pd.Series | None
) -> pd.DataFrame:
    """Recommends the one nearest to the user's labels; else to the populations; else the one that scores best."""
    table = pd.DataFrame([_describe(one, {AGREEMENT: user_labels, WITH_POPULATIONS: populations}) for one in scored])
    return table.assign(recommended=table.index == table[deciding_column(table)].fillna(-1).argmax())


def deciding_column(resolutions: pd.DataFrame) -> str:
    return next(column for column in (AGREEMENT, WITH_POPULATIONS, "score") if column in resolutions)


def adjusted_rand_index(first: pd.Series, second: pd.Series) -> float:
    """Over the cells that both label."""
    from sklearn.metrics import adjusted_rand_score  # `check` has no need of it

    both = pd.concat([first, second], axis=1).dropna()
    return float(adjusted_rand_score(*(pd.factorize(labels)[0] for _, labels in both.items())))


def _describe(scored: Scored, references: dict[str, pd.Series | None]) -> dict[str, Any]:
    main = scored.clusters[scored.clusters["clustering"] == scored.clusters["clustering"].iloc[0]]
    counts = count_kinds(main)
    row = {
        "resolution": scored.labels.resolution,
        "clusters": len(main),
        **{
            kind.replace(" ", "_"): counts[kind] for kind in Kind if kind not in (Kind.NO_STRUCTURE, Kind.COUNTS_NEEDED)
        },
        "score": main["score"].mean(),
        "consensus_k": scored.k,
        "supported": bool(scored.judgements) and not counts[Kind.NOT_DISTINCT],
    }
    found = scored.labels.table.get(ORIGINAL, scored.cell_scores.set_index("cell")[CONSENSUS])
    return row | {name: adjusted_rand_index(each, found) for name, each in references.items() if each is not None}
