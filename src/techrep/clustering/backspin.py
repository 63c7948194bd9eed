"""BackSPIN (Zeisel et al. 2015): sort the cells, cut the order in two, share out the genes, and repeat."""

import math

import numpy as np
from scipy import sparse

from techrep.clustering.components import cell_scale
from techrep.clustering.correlation import unit_rows
from techrep.clustering.parameters import BackSpinParameters
from techrep.clustering.profiles import check_input, scale_cells
from techrep.clustering.registry import Clustered, Clusterer
from techrep.clustering.spin import spin
from techrep.clustering.svr import fitted_values
from techrep.errors import InputError

MIN_GENES_TO_SPLIT = 3
MIN_CELLS_TO_SPLIT = 5
GENES_AT_ONCE = 256


def cluster(
    counts: sparse.csr_array,
    parameters: BackSpinParameters,
    *,
    k: int | None,
    scale: np.ndarray | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """Label every cell. BackSPIN draws no random numbers, and normalises nothing unless `scale` is given."""
    if k is not None:
        raise InputError("BackSPIN takes no k: it finds up to 2^depth clusters. Set its depth instead.")
    check_input(counts, counts.shape[0], k, "BackSPIN")
    values = scale_cells(counts, np.ones(counts.shape[0]) if scale is None else scale)
    if 0 < parameters.genes < values.shape[1]:
        values = values[:, variable_genes(values, parameters.genes)]
    if values.shape[1] < MIN_GENES_TO_SPLIT:
        raise InputError(f"BackSPIN needs at least {MIN_GENES_TO_SPLIT} usable genes, and found {values.shape[1]}.")
    logs = np.log2(values.toarray(order="F") + 1)
    return split_cells(logs - logs.mean(axis=0), parameters)


def variable_genes(values: sparse.csr_array, n_genes: int) -> np.ndarray:
    """The genes whose coefficient of variation is furthest above its trend with the mean, furthest first."""
    n_cells, n_all = values.shape
    with_one, with_two = (np.bincount(values.indices[values.data >= level], minlength=n_all) for level in (1, 2))
    genes = np.flatnonzero((with_one >= math.ceil(0.003 * n_cells)) & (with_two >= math.floor(0.0003 * n_cells)))
    if len(genes) <= n_genes:
        return genes
    # Rare genes often tie, and rounding then ranks them. Dense sums, a few genes at a time, round as the original's do.
    by_gene = values.T.tocsr()
    blocks = (by_gene[genes[start : start + GENES_AT_ONCE]].toarray() for start in range(0, len(genes), GENES_AT_ONCE))
    means, deviations = np.hstack([(block.mean(axis=1), block.std(axis=1, ddof=1)) for block in blocks])
    varies = deviations > 0
    genes, means, deviations = genes[varies], means[varies], deviations[varies]
    if len(genes) <= n_genes:
        return genes
    log_variation = np.log2(deviations / means)
    excess = log_variation - fitted_values(np.log2(means), log_variation, gamma=0.06, epsilon=0.1)
    return genes[np.argsort(excess)[::-1][:n_genes]]


def split_cells(centred: np.ndarray, parameters: BackSpinParameters) -> np.ndarray:
    """Labels from the logged, gene-centred cells x genes matrix, numbered along the final order."""
    leaves = []

    def split(cells: np.ndarray, genes: np.ndarray, level: int) -> None:
        if level == parameters.depth or len(cells) < MIN_CELLS_TO_SPLIT or len(genes) < MIN_GENES_TO_SPLIT:
            leaves.append(cells)
            return
        block = centred[np.ix_(cells, genes)]
        if level == 0:
            order = spin(block, parameters.first_step, parameters.first_iterations)
        else:
            order = spin(block - block.mean(axis=0), parameters.step, parameters.iterations)
        cells, block = cells[order], block[order]
        cut = _best_cut(block, parameters.stop_ratio)
        if cut is None:
            leaves.append(cells)
            return
        goes_first = _genes_of_first_side(block, cut)
        split(cells[:cut], genes[goes_first], level + 1)
        split(cells[cut:], genes[~goes_first], level + 1)

    split(np.arange(centred.shape[0]), np.arange(centred.shape[1]), 0)
    labels = np.empty(len(centred), np.int32)
    for label, cells in enumerate(leaves):
        labels[cells] = label
    return labels


def _best_cut(block: np.ndarray, stop_ratio: float) -> int | None:
    """How many of the ordered cells go to the first side, or None if the block stays whole."""
    units = unit_rows(block)
    # The correlations among a set of cells add up to the squared length of the sum of their unit vectors.
    running = np.cumsum(units, axis=0)
    cuts = np.arange(2, len(units) - 2)
    first = running[cuts - 1]
    within = np.square(first).sum(axis=1) + np.square(running[-1] - first).sum(axis=1)
    if within.max() <= 0:
        return None
    cut = int(cuts[np.argmax(within / (cuts**2 + (len(units) - cuts) ** 2))])
    best_side = max(_mean_correlation(units[:cut]), _mean_correlation(units[cut:]))
    return cut if best_side > stop_ratio * _mean_correlation(units) else None


def _mean_correlation(units: np.ndarray) -> float:
    """The mean of the upper triangle with its diagonal, over the cells that have correlations."""
    n_cells = np.count_nonzero(units.any(axis=1))
    return float((np.square(units.sum(axis=0)).sum() + n_cells) / max(n_cells * (n_cells + 1), 1))


def _genes_of_first_side(block: np.ndarray, cut: int) -> np.ndarray:
    """Turn each side of a gene so that its weight lies outwards, and see on which side its centre falls."""
    goes_first = np.empty(block.shape[1], bool)
    for gene, profile in enumerate(block.T.copy()):
        first = min(profile[:cut], profile[:cut][::-1], key=_centre)
        second = max(profile[cut:], profile[cut:][::-1], key=_centre)
        goes_first[gene] = _centre(np.concatenate([first, second])) <= cut
    if not goes_first.any():
        goes_first[np.argmax(block[:cut].mean(axis=0))] = True
    elif goes_first.all():
        goes_first[np.argmax(block[cut:].mean(axis=0))] = False
    return goes_first


def _centre(profile: np.ndarray) -> float:
    """A gene's mean position over the cells above its minimum, weighted by unlogged expression."""
    raised = profile - profile.min()
    positions = np.flatnonzero(raised)
    weights = 2 ** raised[positions]
    # With whole counts a centre can fall exactly on the cut. In this order the sum rounds as backspinpy's does.
    return float((weights / weights.sum() * positions).sum())


CLUSTERER = Clusterer(
    title="BackSPIN",
    options=("normalise", "backspin"),
    cluster=lambda task: Clustered(
        cluster(task.counts, task.settings.backspin, k=None, scale=cell_scale(task), rng=task.rng)
    ),
    source="Zeisel et al. 2015",
    max_cells=10_000,
    bytes_per_pair=24,
)
