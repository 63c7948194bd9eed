"""The genes whose difference between two clusters holds across replicates."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from techrep.consensus.markers import compare_clusters
from techrep.errors import InputError, first_few, option
from techrep.io.cells.labels import as_labels
from techrep.io.fields import plain_text
from techrep.runtime.progress import track
from techrep.runtime.workers import count_workers, each_replicate
from techrep.steps.clusters.simulate import BYTES_PER_COUNT, Simulator

SIGNIFICANT_BELOW = 0.05
HOLDS_IN = 0.9
MIN_CELLS = 3


def find_markers(
    simulator: Simulator,
    labels: pd.Series,
    between: Sequence[object],
    replicates: Sequence[int],
    seed: int,
    threads: int | None,
) -> pd.DataFrame:
    """One row for each gene, those that hold first. `labels` are in the order of the simulator's cells."""
    if isinstance(between, str) or not isinstance(between, Iterable):
        raise InputError(f"{option('between')} must be two clusters, such as ('B', 'NK'), not {between!r}.")
    named, pair = as_labels(labels), [plain_text(str(name)) for name in between]
    if len(pair) != 2 or pair[0] == pair[1]:
        raise InputError(f"Name two different clusters, not {first_few(pair)}.")
    rows = [np.flatnonzero(named == name) for name in pair]
    for name, members in zip(pair, rows, strict=True):
        if len(members) < MIN_CELLS:
            raise InputError(
                f"The cluster {name!r} has {len(members)} cells in {labels.name!r}, and {MIN_CELLS} are needed. "
                f"The clusters are {first_few(named.categories, 30)}."
            )
    replicates = sorted({0, *replicates})
    if len(replicates) < 2:
        raise InputError("Markers need at least one simulated replicate.")
    workers = count_workers(threads, BYTES_PER_COUNT * simulator.observed.X.nnz, "Simulating a replicate")
    results = each_replicate(partial(_compare, simulator, rows, seed), replicates, workers)
    found = dict(track(results, total=len(replicates), description="Comparing"))
    changes, adjusted = np.array([found[number] for number in replicates]).transpose(1, 0, 2)
    agrees = (adjusted < SIGNIFICANT_BELOW) & (np.sign(changes) == np.sign(changes[0]))
    low, median, high = np.quantile(changes[1:], [0.025, 0.5, 0.975], axis=0)
    table = pd.DataFrame(
        {
            "gene": simulator.observed.var_names,
            "log2_fold_change": changes[0],
            "p_adjusted": adjusted[0],
            "replicate_log2_fold_change": median,
            "replicate_low": low,
            "replicate_high": high,
            "support": agrees[1:].mean(axis=0),
        }
    )
    table["holds"] = agrees[0] & (table["support"] >= HOLDS_IN)
    return table.sort_values(["holds", "support", "p_adjusted"], ascending=[False, False, True], ignore_index=True)


def _compare(simulator: Simulator, rows: list[np.ndarray], seed: int, replicate: int) -> tuple[np.ndarray, np.ndarray]:
    return compare_clusters(simulator.counts(replicate, seed), *rows)
