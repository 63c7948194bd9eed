"""Principal components of some cells, on their own variable genes."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack

from techrep.borders.variation import Variation, find_variation
from techrep.kernels.blocks import Matrix, blocks
from techrep.kernels.lowrank import CentredMatrix, principal_components
from techrep.kernels.sparse import gene_sums, select_genes

# This many variable genes give this many components. Both were tuned on the trials.
GENES, COMPONENTS = 1_000, 30
# The last component must be noise, so few cells get fewer components.
CELLS_PER_COMPONENT = 4
# The subspace iteration takes this many rounds, which limits the work.
ITERATIONS = 4


@dataclass(frozen=True)
class Components:
    points: np.ndarray  # of the cells that they were fitted to
    variation: Variation
    loadings: np.ndarray  # of each variable gene's level
    offset: np.ndarray

    def project(self, counts: csr_array) -> np.ndarray:
        return _levels(counts, self.variation) @ self.loadings - self.offset


def fit_components(counts: Matrix, depth: np.ndarray) -> Components:
    variation, n_cells = find_variation(counts, depth, GENES), len(depth)
    if not len(variation.genes):
        nothing = np.zeros((n_cells, 1), np.float32)
        return Components(points=nothing, variation=variation, loadings=nothing[:0], offset=nothing[0])
    levels = vstack([_levels(block, variation) for _, block in blocks(counts)], format="csr")
    _, means, squares = gene_sums(levels) / n_cells
    scale = np.sqrt(variation.reliability / np.maximum(squares - means**2, 1e-6 * squares)).astype(np.float32)
    centre = (means * scale).astype(np.float32)
    # The iteration starts from random numbers for the genes, so these are put in an order that their counts give.
    order = np.lexsort((variation.overdispersion, variation.share))
    places = np.argsort(order).astype(np.int32)
    scaled = csr_array((levels.data * scale[levels.indices], places[levels.indices], levels.indptr), levels.shape)
    matrix = CentredMatrix(scaled, np.ones((n_cells, 1), np.float32), centre[order, None])
    rank = int(np.clip(n_cells // CELLS_PER_COMPONENT, 3, COMPONENTS))
    scores, strengths, directions = principal_components(matrix, rank, np.random.default_rng(0), iterations=ITERATIONS)
    # The last component stands for noise, and its variance is taken from each.
    weights = np.sqrt(np.maximum(1 - (strengths[-1] / np.maximum(strengths, 1e-9)) ** 2, 1e-4)).astype(np.float32)
    directions = directions[places] * weights
    return Components(
        points=scores * weights, variation=variation, loadings=directions * scale[:, None], offset=centre @ directions
    )


def _levels(counts: csr_array, variation: Variation) -> csr_array:
    chosen = select_genes(counts, variation.genes)
    sizes = np.repeat(variation.sizes(counts).astype(np.float32), np.diff(chosen.indptr))
    chosen.data = variation.levels(chosen.data.astype(np.float32), sizes, chosen.indices)
    return chosen
