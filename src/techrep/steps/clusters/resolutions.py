"""Compare the resolutions, and recommend one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from techrep.consensus.verdicts import NO_STRUCTURE, NOT_DISTINCT
from techrep.io.cells.labels import ORIGINAL
from techrep.steps.clusters.scoring import Scored
from techrep.steps.clusters.summary import count_kinds

AGREEMENT = "agreement_with_labels"


def compare_resolutions(scored: Sequence[Scored], user_labels: pd.Series | None) -> pd.DataFrame:
    """Recommends the one nearest to the user's labels; else the finest with no noise border; else the coarsest."""
    table = pd.DataFrame([_describe(one, user_labels) for one in scored])
    best = table[AGREEMENT].argmax() if AGREEMENT in table else np.flatnonzero(table["supported"]).max(initial=0)
    return table.assign(recommended=table.index == best)


def adjusted_rand_index(first: pd.Series, second: pd.Series) -> float:
    """Over the cells that both label. scikit-learn's would cost `aggregate` a second of imports."""
    joint = pd.crosstab(first, second).to_numpy(float)
    both, rows, columns, every = ((n * (n - 1) / 2).sum() for n in (joint, joint.sum(1), joint.sum(0), joint.sum()))
    chance = rows * columns / max(every, 1)
    return float((both - chance) / ((rows + columns) / 2 - chance)) if rows + columns > 2 * chance else 1.0


def _describe(scored: Scored, user_labels: pd.Series | None) -> dict[str, Any]:
    main = scored.clusters[scored.clusters["clustering"] == scored.clusters["clustering"].iloc[0]]
    counts = count_kinds(main)
    row = {
        "resolution": scored.labels.resolution,
        "clusters": len(main),
        **{kind.replace(" ", "_"): count for kind, count in counts.items() if kind != NO_STRUCTURE},
        "score": main["score"].mean(),
        "consensus_k": scored.k,
        "supported": not counts[NOT_DISTINCT],
    }
    if user_labels is not None and ORIGINAL in scored.labels.table:
        row[AGREEMENT] = adjusted_rand_index(user_labels, scored.labels.table[ORIGINAL])
    return row
