"""From one label table to the consensus, and the tables of scores, cuts and verdicts."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
import pandas as pd

from techrep.borders.verdicts import Kind, Verdict
from techrep.clustering.parameters import METHODS
from techrep.consensus.mixing import supported_cuts
from techrep.consensus.table import UNLABELLED, LabelTable
from techrep.consensus.tree import Tree, build_tree, default_max_k, score_cuts
from techrep.errors import InputError
from techrep.io.cells.labels import IN_FULL, ORIGINAL, Labels, replicate_number
from techrep.noise.randomness import Purpose, stream
from techrep.runtime.resources import require_memory
from techrep.runtime.threads import side_by_side
from techrep.steps.clusters.inputs.labellings import CONSENSUS, cell_column, for_display
from techrep.steps.clusters.scores.stability import ClusterScores, score_clusters
from techrep.steps.clusters.settings import MAX_REPLICATES, AggregateSettings
from techrep.steps.clusters.verdicts.judge import Judge
from techrep.steps.clusters.verdicts.summary import STRUCTURE, has_real_border, structure_in
from techrep.steps.clusters.verdicts.tables import Judgement, cell_columns, stacked

Result = TypeVar("Result")

CUTS_WRITTEN = 30
_BYTES_PER_CONSENSUS = 8
# If noise should have moved this many cells in all replicates together, a clusterer that moved none ignores the counts.
_EXPECTED_MOVES = 20


@dataclass(frozen=True)
class Scored:
    """The result for one resolution. docs/outputs.md describes each table."""

    labels: Labels
    k: int  # of the consensus
    chosen_by: str
    offered: list[int]  # the supported cuts, coarsest first
    cell_scores: pd.DataFrame
    clusters: pd.DataFrame
    mixing: pd.DataFrame
    k_scores: pd.DataFrame
    cuts: pd.DataFrame
    judgements: dict[str, Judgement]  # by clustering, if there are counts
    structure: str  # the `verdict` of summary.json
    is_frozen: bool  # the clusterer seems not to have looked at the replicates
    order: np.ndarray  # rows of the label table, as the tree lays them out
    approximations: tuple[str, ...]

    @property
    def too_many_neighbours(self) -> int | None:
        return _too_many_neighbours(self.labels)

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
    labels: Labels,
    settings: AggregateSettings,
    user_labellings: Mapping[str, pd.Series],
    judge: Judge | None,
) -> Scored:
    """Without a `judge`, there are no verdicts."""
    cells = labels.table.index
    # Work in order of name, so that no tie and no random draw depends on the order of the rows.
    by_name = np.argsort(cells.to_numpy(object), kind="stable")
    back = np.argsort(by_name)
    table = _label_table(labels, by_name)
    rng = stream(0, Purpose.AGGREGATE)
    clusterings = original_clusterings(labels, user_labellings)

    def while_judging(work: Callable[[], Result], labellings: list[pd.Series]) -> Result:
        """The scores have work for one core. The judge remembers its verdicts."""
        return side_by_side(work, lambda: list(map(judge, labellings)), judge.threads)[0] if judge else work()

    def consensus(k: int) -> pd.Series:
        return for_display(pd.Series((tree.cut(k) + 1)[back].astype(str), cells, "category"), "The consensus")

    def score(named: pd.Series) -> ClusterScores:
        return score_clusters(table, named.array[by_name], rng)

    grow = partial(build_tree, table, default_max_k(len(cells)), rng, complete=settings.linkage == "complete")
    tree = while_judging(grow, list(clusterings.values()))
    offered = supported_cuts(table, tree)
    finest = [consensus(k) for k in offered[-1:]]
    scores, scored = while_judging(
        lambda: (
            score_cuts(table, tree, weighted=settings.weighted),
            {name: score(named) for name, named in clusterings.items()},
        ),
        finest,
    )
    # Few replicates, or a clusterer that ignores them, can agree on a split that is all noise.
    if judge and finest and _is_all_noise(judge(finest[0])):
        offered = []
    is_calibrated = labels.record.get("model", {}).get("noise") == "calibrated"
    chosen_by = settings.choose or ("distinct" if is_calibrated else "score")
    k = max(offered, default=1) if chosen_by == "distinct" else int(np.argmax(scores >= scores.max() - 1e-12)) + 1
    written = sorted({*range(1, min(CUTS_WRITTEN, tree.max_k) + 1), k, *offered})
    cuts = {f"k{at}": (tree.cut(at) + 1).astype(np.int16)[back] for at in written}

    clusterings[CONSENSUS] = consensus(k)
    scored[CONSENSUS] = score(clusterings[CONSENSUS])
    judgements = {name: judge(named) for name, named in clusterings.items()} if judge else {}

    tables = {
        name: one.with_verdicts(judgements[name].clusters) if judge else one.clusters for name, one in scored.items()
    }
    clusters = stacked(tables)
    structure = structure_in(*judgements.values()) if judge else str(Kind.COUNTS_NEEDED)
    if offered and structure == Kind.NO_STRUCTURE:
        structure = STRUCTURE
    if structure == Kind.NO_STRUCTURE and _too_many_neighbours(labels) and not user_labellings:
        structure = str(Kind.TOO_LITTLE)
        clusters.loc[clusters["kind"] == Kind.NO_STRUCTURE, ["verdict", "kind"]] = structure

    cell_scores = pd.DataFrame({"cell": cells, **{name: named.array for name, named in clusterings.items()}})
    for name, one in scored.items():
        cell_scores[[cell_column(name, metric) for metric in one.cells]] = one.cells.to_numpy()[back]
    return Scored(
        labels=labels,
        k=k,
        chosen_by=chosen_by,
        offered=offered,
        cell_scores=cell_scores.join(cell_columns(judgements, cells)),
        clusters=clusters,
        mixing=stacked({name: one.pairs for name, one in scored.items()}),
        k_scores=pd.DataFrame({"k": np.arange(1, tree.max_k + 1), "score": scores}),
        cuts=pd.DataFrame({"cell": cells, **cuts}),
        judgements=judgements,
        structure=structure,
        is_frozen=_is_frozen(labels, table, judgements.get(CONSENSUS)),
        order=by_name[tree.order],
        approximations=_approximations(labels, tree, scored.values()),
    )


def original_clusterings(labels: Labels, user_labellings: Mapping[str, pd.Series]) -> dict[str, pd.Series]:
    """The user's labels take the place of the clustering of the observed matrix."""
    if not user_labellings and ORIGINAL in labels.table:
        return {ORIGINAL: for_display(labels.table[ORIGINAL], "The original clustering")}
    return {name: given.reindex(labels.table.index) for name, given in user_labellings.items()}


def _approximations(labels: Labels, tree: Tree, scored: Iterable[ClusterScores]) -> tuple[str, ...]:
    used = [] if tree.exact else ["tree over groups of like cells"]
    in_full = labels.record.get(IN_FULL, np.inf)
    if any((replicate_number(name) or 0) > in_full for name in labels.replicates):
        used.append(f"replicates after the first {in_full} by draws in the principal components of those")
    if not all(one.is_exact for one in scored):
        used.append("cell promiscuity from a sample of the other cells")
    return tuple(used)


def _is_all_noise(judgement: Judgement) -> bool:
    return not has_real_border(judgement) and structure_in(judgement) != Kind.TOO_LITTLE


def _is_frozen(labels: Labels, table: LabelTable, consensus: Judgement | None) -> bool:
    """Whether a clusterer that is not ours never moved a cell, where noise may well have."""
    if labels.record.get("settings", {}).get("method") in METHODS:
        return False
    first = pd.factorize(table.codes[0])[0]
    if not first.any() or any(not np.array_equal(pd.factorize(row)[0], first) for row in table.codes[1:]):
        return False
    if consensus is None or len(consensus.clusters) <= first.max():
        return True
    if (consensus.borders["verdict"] == Verdict.NOISE).any():
        return True
    return (1 - consensus.cell_scores["keep_chance"]).sum() * table.n_replicates >= _EXPECTED_MOVES


def _too_many_neighbours(labels: Labels) -> int | None:
    """The size of the clusterer's neighbourhoods, if the cells cannot fill two of them."""
    neighbours = labels.record.get("settings", {}).get("neighbours") or 0
    return neighbours if len(labels.table) < 2 * neighbours else None


def check_size(n_cells: int, n_replicates: int) -> None:
    if n_cells < 2 or n_replicates < 2:
        raise InputError(f"A consensus needs 2 cells and 2 replicates or more, not {n_cells} and {n_replicates}.")
    if n_replicates > MAX_REPLICATES or n_cells * n_replicates >= 2**31:
        raise InputError(f"{n_cells:,} cells x {n_replicates:,} replicates is past the limit of 2 billion labels.")
    need = n_cells * (12 * n_replicates + 4 * default_max_k(n_cells) + 500)
    require_memory(need, f"The consensus of {n_cells:,} cells and {n_replicates:,} replicates")


def require_matrix_memory(n_cells: int, n_labels: int) -> None:
    require_memory(_BYTES_PER_CONSENSUS * n_cells * (n_cells + n_labels), "The dense consensus matrix")


def _label_table(labels: Labels, rows: np.ndarray) -> LabelTable:
    codes = np.array([labels.table[name].cat.codes.to_numpy()[rows] for name in labels.replicates])
    for name, labelled in zip(labels.replicates, (codes != UNLABELLED).any(axis=1), strict=True):
        if not labelled:
            raise InputError(f"The replicate {name!r} labels no cell.")
    return LabelTable(codes)
