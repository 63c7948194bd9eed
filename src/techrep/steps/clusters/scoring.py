"""From one label table to the tables of scores, cuts and verdicts."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from techrep.consensus import verdicts
from techrep.consensus.confounding import followed_batch, followed_depth
from techrep.consensus.metrics import cell_promiscuity_is_exact, score_clustering
from techrep.consensus.null import coin_flip_null
from techrep.consensus.table import UNLABELLED, LabelTable
from techrep.consensus.tree import build_tree, default_max_k, score_cuts
from techrep.errors import InputError
from techrep.io.cells.labels import ORIGINAL, Labels
from techrep.noise.randomness import Purpose, stream
from techrep.runtime.resources import require_memory
from techrep.steps.clusters.settings import MAX_REPLICATES, AggregateSettings

CUTS_WRITTEN = 30
MAX_CLUSTERS = 2_000
_BYTES_PER_CONSENSUS = 8
_METRICS = ("stability", "promiscuity", "score")


@dataclass(frozen=True)
class Covariates:
    """Technical facts about the cells, by name, that a cluster might follow."""

    depth: pd.Series | None = None
    batch: pd.Series | None = None


@dataclass(frozen=True)
class Scored:
    """The result for one resolution. docs/outputs.md describes each table."""

    labels: Labels
    k: int  # of the consensus
    chosen_by: str
    offered: dict[str, int]  # supported cuts: coarse, medium and fine; 1 where there is none
    cell_scores: pd.DataFrame
    clusters: pd.DataFrame
    mixing: pd.DataFrame
    k_scores: pd.DataFrame
    cuts: pd.DataFrame
    order: np.ndarray  # rows of the label table, as the tree lays them out
    approximations: tuple[str, ...]

    @property
    def has_structure(self) -> bool:
        return self.offered["fine"] > 1

    @cached_property
    def table(self) -> LabelTable:
        return _label_table(self.labels, np.arange(len(self.order)))

    def consensus_matrix(self, cells: np.ndarray | None = None) -> np.ndarray:
        """The share of replicates in which two cells cluster together, for these rows of the label table or all."""
        table = self.table if cells is None else LabelTable(np.ascontiguousarray(self.table.codes[:, cells]))
        require_matrix_memory(table.n_cells, table.n_labels)
        matrix = table.attraction(np.arange(table.n_cells)).astype(np.float32)
        return np.divide(matrix, table.n_replicates, out=matrix)


def score_labels(
    labels: Labels, settings: AggregateSettings, covariates: Covariates, user_labels: pd.Series | None
) -> Scored:
    """`user_labels` are the user's labels, which then take the place of the original clustering."""
    cells = labels.table.index
    # Work in order of name, so that no tie and no random draw depends on the order of the rows.
    by_name = np.argsort(cells.to_numpy(object), kind="stable")
    back = np.argsort(by_name)
    table = _label_table(labels, by_name)
    rng = stream(0, Purpose.AGGREGATE)

    tree = build_tree(table, default_max_k(len(cells)), rng, complete=settings.linkage == "complete")
    scores = score_cuts(table, tree, weighted=settings.weighted)
    offered = verdicts.supported_cuts(table, tree)
    chosen_by = settings.choose or (
        "distinct" if labels.record.get("model", {}).get("noise") == "calibrated" else "score"
    )
    k = offered["fine"] if chosen_by == "distinct" else int(np.argmax(scores >= scores.max() - 1e-12)) + 1
    written = sorted({*range(1, min(CUTS_WRITTEN, tree.max_k) + 1), k, *offered.values()})
    cuts = {f"k{at}": (tree.cut(at) + 1).astype(np.int16)[back] for at in written}

    clusterings = {"consensus": pd.Categorical(cuts[f"k{k}"].astype(str))}
    if (original := labels.table.get(ORIGINAL) if user_labels is None else user_labels.reindex(cells)) is not None:
        clusterings = {ORIGINAL: pd.Categorical(original)} | clusterings
    cell_scores = pd.DataFrame({"cell": cells, **clusterings})
    rows, pairs = [], []
    approximations = [] if tree.exact else ["tree over groups of like cells"]
    for name, named in clusterings.items():
        clusters, names = _numbered(named[by_name], name)
        of_clusters, of_cells = score_clustering(table, clusters, rng)
        for metric in _METRICS:
            cell_scores[metric if name == ORIGINAL else f"{name}_{metric}"] = getattr(of_cells, metric)[back]
        frame = pd.DataFrame({"clustering": name, "cluster": names, "size": verdicts.cluster_sizes(clusters)})
        frame = frame.assign(**{metric: getattr(of_clusters, metric) for metric in _METRICS})
        between = table.between(clusters)
        frame = _with_verdicts(frame, between, clusters, covariates, cells[by_name])
        rows.append(frame.join(_null_columns(frame["size"], table, rng)))
        pairs.append(_pairs(frame, between, table.n_replicates))
        if not cell_promiscuity_is_exact(table, clusters):
            approximations.append("cell promiscuity from a sample of the other cells")

    return Scored(
        labels,
        k,
        chosen_by,
        offered,
        cell_scores,
        pd.concat(rows, ignore_index=True),
        pd.concat(pairs, ignore_index=True),
        pd.DataFrame({"k": np.arange(1, tree.max_k + 1), "score": scores}),
        pd.DataFrame({"cell": cells, **cuts}),
        by_name[tree.order],
        tuple(dict.fromkeys(approximations)),
    )


def check_size(n_cells: int, n_replicates: int) -> None:
    if n_cells < 2 or n_replicates < 2:
        raise InputError(f"A consensus needs 2 cells and 2 replicates or more, not {n_cells} and {n_replicates}.")
    if n_replicates > MAX_REPLICATES or n_cells * n_replicates >= 2**31:
        raise InputError(f"{n_cells:,} cells x {n_replicates:,} replicates is past the limit of 2 billion labels.")
    need = n_cells * (12 * n_replicates + 4 * default_max_k(n_cells) + 500)
    require_memory(need, f"The consensus of {n_cells:,} cells and {n_replicates:,} replicates")


def check_cluster_count(count: int, what: str) -> None:
    if not 0 < count <= MAX_CLUSTERS:
        raise InputError(f"{what} has {count:,} clusters; from 1 to {MAX_CLUSTERS:,} can be scored.")


def require_matrix_memory(n_cells: int, n_labels: int) -> None:
    require_memory(_BYTES_PER_CONSENSUS * n_cells * (n_cells + n_labels), "The dense consensus matrix")


def _label_table(labels: Labels, rows: np.ndarray) -> LabelTable:
    codes = np.array([labels.table[name].cat.codes.to_numpy()[rows] for name in labels.replicates])
    for name, labelled in zip(labels.replicates, (codes != UNLABELLED).any(axis=1), strict=True):
        if not labelled:
            raise InputError(f"The replicate {name!r} labels no cell.")
    return LabelTable(codes)


def _numbered(named: pd.Categorical, clustering: str) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's cluster number, and the clusters' names, in which 2 comes before 10."""
    names = sorted(
        named.remove_unused_categories().categories,
        key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(12), name), name),
    )
    check_cluster_count(len(names), f"The {clustering} clustering")
    return named.set_categories(names).codes.astype(np.int64), np.array(names, object)


def _with_verdicts(
    frame: pd.DataFrame, between: np.ndarray, clusters: np.ndarray, covariates: Covariates, cells: pd.Index
) -> pd.DataFrame:
    found = verdicts.neighbours(verdicts.mixing(between), frame["size"].to_numpy())
    neighbour = np.append(frame["cluster"].to_numpy(), "")[found.nearest]
    facts = zip(found.mixing, frame["stability"], frame["promiscuity"], frame["size"], neighbour, strict=True)
    verdict = [verdicts.verdict(*fact) for fact in facts]
    if (frame["size"] >= min(verdicts.MIN_CLUSTER_CELLS, frame["size"].max())).sum() == 1:
        verdict[frame["size"].argmax()] = verdicts.NO_STRUCTURE

    depth = None if covariates.depth is None else covariates.depth.reindex(cells).to_numpy()
    batches = None if covariates.batch is None else pd.Categorical(covariates.batch.reindex(cells))
    follows = []
    for cluster, (nearest, mixed) in enumerate(zip(found.nearest, found.mixing, strict=True)):
        inside = clusters == cluster
        # Against the rest, and against a neighbour close enough to be the same cell type.
        comparisons = [~inside, *([clusters == nearest] if mixed >= verdicts.SEPARATE_BELOW else [])]
        causes = []
        for others in comparisons:
            if batches is not None and (batch := followed_batch(batches.codes, inside, others)) is not None:
                causes.append(f"batch {batches.categories[batch]}")
            if depth is not None and (side := followed_depth(depth, inside, others)):
                causes.append(f"{side} depth")
        follows.append("; ".join(dict.fromkeys(causes)))
    return frame.assign(verdict=verdict, neighbour=neighbour, mixing=found.mixing, follows=follows)


def _null_columns(sizes: pd.Series, table: LabelTable, rng: np.random.Generator) -> pd.DataFrame:
    by_size = {}
    for size in sorted(set(sizes)):
        cluster, cell = coin_flip_null(size, table.n_cells, table.n_replicates, rng)
        by_size[size] = {f"null_{metric}": getattr(cluster, metric).mean() for metric in _METRICS} | {
            "null_score_95": np.quantile(cluster.score, 0.95),
            "null_cell_score_95": np.quantile(cell.score, 0.95),
        }
    return pd.DataFrame([by_size[size] for size in sizes])


def _pairs(frame: pd.DataFrame, between: np.ndarray, n_replicates: int) -> pd.DataFrame:
    """The pairs of clusters that ever trade cells."""
    first, second = np.nonzero(np.triu(between, k=1))
    names, sizes = frame["cluster"].to_numpy(), frame["size"].to_numpy(float)
    return pd.DataFrame(
        {
            "clustering": frame["clustering"].iloc[0],
            "cluster": names[first],
            "other": names[second],
            "consensus": between[first, second] / (sizes[first] * sizes[second] * n_replicates),
            "mixing": verdicts.mixing(between)[first, second],
        }
    )
