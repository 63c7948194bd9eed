"""The genes whose difference between clusters holds across replicates."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from techrep.consensus.markers import REST, compare_clusters
from techrep.errors import InputError, first_few, option
from techrep.io.cells.features import gene_symbols
from techrep.io.cells.labels import ORIGINAL
from techrep.io.fields import plain_text
from techrep.runtime.progress import track
from techrep.runtime.resources import require_memory
from techrep.runtime.workers import count_workers, each_replicate
from techrep.steps.clusters.dataset import recorded_totals
from techrep.steps.clusters.judge import Judge, named_batches
from techrep.steps.clusters.labellings import user_labellings
from techrep.steps.clusters.settings import MarkerSettings
from techrep.steps.clusters.simulate import BYTES_PER_COUNT, Simulator
from techrep.steps.settings import Computing

SIGNIFICANT_BELOW = 0.05
HOLDS_IN = 0.9
MIN_CELLS = 3
Pairs = list[tuple[int, int]]


def find_markers(
    simulator: Simulator,
    obs: pd.DataFrame,
    column: str,
    between: Sequence[object] | None,
    settings: MarkerSettings,
    computing: Computing,
) -> pd.DataFrame:
    """A row for each comparison and gene, those that hold first. `obs` has the simulator's cells."""
    labels, var = user_labellings(obs, [column])[ORIGINAL], simulator.observed.var
    names = labels.cat.categories
    members = [np.flatnonzero(labels.cat.codes == cluster) for cluster in range(len(names))]
    if between is not None and settings.against:
        raise InputError(f"Give either {option('between')} or {option('against')}, not both.")
    pairs = _all_pairs(simulator, labels, settings, computing) if between is None else [_named_pair(labels, between)]
    if len(replicates := settings.with_observed) < 2:
        raise InputError("Markers need at least one simulated replicate.")
    require_memory(12 * len(replicates) * len(pairs) * len(var), f"Comparing {len(pairs):,} clusters")
    workers = count_workers(computing.threads, BYTES_PER_COUNT * simulator.observed.X.nnz, "Simulating a replicate")
    compare = partial(_compare, simulator, members, pairs, computing.seed)
    observed_changes, observed_adjusted = compare_clusters(
        simulator.observed.X, members, pairs, recorded_totals(simulator.observed)
    )
    results = each_replicate(compare, replicates[1:], workers)
    by_number = dict(track(results, total=len(replicates) - 1, description="Comparing"))
    found = [by_number[number] for number in replicates[1:]]
    support = np.mean(
        [significant & (np.sign(changes) == np.sign(observed_changes)) for changes, significant in found], 0
    )
    low, median, high = np.quantile([changes for changes, _ in found], [0.025, 0.5, 0.975], axis=0)

    tables = []
    for at, (first, second) in enumerate(pairs):
        table = pd.DataFrame(
            {
                "gene": var.index,
                "log2_fold_change": observed_changes[at],
                "p_adjusted": observed_adjusted[at],
                "replicate_log2_fold_change": median[at],
                "replicate_low": low[at],
                "replicate_high": high[at],
                "support": support[at],
                "holds": (observed_adjusted[at] < SIGNIFICANT_BELOW) & (support[at] >= HOLDS_IN),
                "symbol": gene_symbols(var),
                "cluster": names[first],
                "against": "rest" if second == REST else names[second],
            }
        )
        table = table.sort_values(["holds", "support", "p_adjusted"], ascending=[False, False, True])
        # Among all clusters' markers, a reader looks first for what marks each one.
        tables.append(
            table if between is not None else table.sort_values("log2_fold_change", key=lambda c: c <= 0, kind="stable")
        )
    return pd.concat(tables, ignore_index=True)


def _named_pair(labels: pd.Series, between: Sequence[object]) -> tuple[int, int]:
    if isinstance(between, str) or not isinstance(between, Iterable):
        raise InputError(f"{option('between')} must be two clusters, such as ('B', 'NK'), not {between!r}.")
    pair, sizes = [plain_text(str(name)) for name in between], labels.value_counts()
    if len(pair) != 2 or pair[0] == pair[1]:
        raise InputError(f"Name two different clusters, not {first_few(pair)}.")
    for name in pair:
        if sizes.get(name, 0) < MIN_CELLS:
            raise InputError(
                f"The cluster {name!r} has {sizes.get(name, 0)} cells in {labels.name!r}, and {MIN_CELLS} are needed. "
                f"The clusters are {first_few(labels.cat.categories, 30)}."
            )
    first, second = labels.cat.categories.get_indexer(pair)
    return first, second


def _all_pairs(simulator: Simulator, labels: pd.Series, settings: MarkerSettings, computing: Computing) -> Pairs:
    large = np.flatnonzero(labels.value_counts(sort=False) >= MIN_CELLS).tolist()
    if len(large) < 2:
        raise InputError(f"The column {labels.name!r} needs two clusters of {MIN_CELLS} cells or more.")
    if settings.against != "neighbour":
        return [(cluster, REST) for cluster in large]
    observed, model = simulator.observed, simulator.model
    judge = Judge(observed, model, named_batches(observed.obs, None, model), computing.threads)
    neighbours = labels.cat.categories.get_indexer(judge(labels).clusters["neighbour"])
    return [(cluster, neighbours[cluster] if neighbours[cluster] in large else REST) for cluster in large]


def _compare(
    simulator: Simulator, members: list[np.ndarray], pairs: Pairs, seed: int, replicate: int
) -> tuple[np.ndarray, np.ndarray]:
    changes, adjusted = compare_clusters(
        simulator.counts(replicate, seed), members, pairs, recorded_totals(simulator.observed)
    )
    return changes.astype(np.float32), adjusted < SIGNIFICANT_BELOW
