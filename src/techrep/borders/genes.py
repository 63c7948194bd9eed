"""What the genes say of a border: which are higher on each side, and whether a known set of them drives it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from techrep.borders.cells import Cells
from techrep.borders.markers import GeneSums, compare_groups

# The genes are compared in this many cells of each side, which limits the work.
COMPARED_CELLS = 1_000
# The tables name this many genes for each side.
GENES_EACH = 5
# A set drives a border if it has most of the weight of this many leading genes.
LEADING_GENES = 20


class BorderGenes(NamedTuple):
    higher: tuple[np.ndarray, np.ndarray]  # on the first side and on the second, the best first
    gene_set: str


def border_genes(
    cells: Cells, first: np.ndarray, second: np.ndarray, gene_sets: Mapping[str, np.ndarray]
) -> BorderGenes:
    """`gene_sets` are masks over the genes."""
    shared = np.intersect1d(cells.batches[first], cells.batches[second])
    if len(shared):
        first, second = (side[np.isin(cells.batches[side], shared)] for side in (first, second))
    one, other = (GeneSums.of(cells, side[:COMPARED_CELLS]) for side in (first, second))
    # A border that no second batch can confirm still has genes. Its other columns say where it was seen.
    found = compare_groups(one, other) if len(shared) > 1 else compare_groups(one.pooled(), other.pooled())
    ranking = found.ranking()
    ranking = ranking[found.significant[ranking]]
    is_higher = found.log2_fold_change[ranking] > 0
    # By z alone, ribosomal genes would drive most borders: they change little, but are measured best.
    weights = found.z[ranking] ** 2 * np.abs(found.log2_fold_change[ranking])
    leading = np.argsort(-weights, kind="stable")[:LEADING_GENES]
    half = weights[leading].sum() / 2
    driving = (name for name, genes in gene_sets.items() if weights[leading] @ genes[ranking[leading]] > half)
    return BorderGenes(
        higher=(ranking[is_higher][:GENES_EACH], ranking[~is_higher][::-1][:GENES_EACH]), gene_set=next(driving, "")
    )
