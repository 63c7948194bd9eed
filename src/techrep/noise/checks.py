"""What the counts say about themselves: their units, and whether the spike-ins fall into groups of cells."""

import numpy as np
from scipy.sparse import csr_array

from techrep.clustering.components import components
from techrep.clustering.neighbours import nearest_neighbours
from techrep.clustering.parameters import ClusterSettings
from techrep.clustering.registry import Task
from techrep.kernels.dispersion import gene_spread
from techrep.kernels.sparse import cell_totals, select_genes
from techrep.noise.technical import usable_spikes

# Weakly expressed genes vary little beyond the Poisson in molecules; in reads, amplification multiplies their variance.
# They are those with a mean in this range, or else this many with a mean nearest to 1.
WEAK_MEANS, MIN_WEAK_GENES = (0.25, 2.5), 20
# Their variance over their mean is under the first number in UMIs, and over the second in reads.
UMI_BELOW, READS_ABOVE = 3.0, 5.0
# This many cells are enough to tell the units, which limits the work.
CELLS_FOR_UNITS = 2_000
# Splitting a normal distribution in two explains 0.64 of its variance, and a uniform one 0.75.
SPLIT_EXPLAINS = 0.8
# The smaller group has at least this many cells, and this share of them.
MIN_GROUP_CELLS, MIN_GROUP_SHARE = 10, 0.1


def guess_units(counts: csr_array) -> tuple[str | None, float]:
    """ "umi", "reads" or None for unclear, and the median variance over mean of weak genes, which decides."""
    spread = gene_spread(counts, np.maximum(cell_totals(counts), 1))
    means = spread.totals / counts.shape[0]
    weak = np.flatnonzero((means >= WEAK_MEANS[0]) & (means <= WEAK_MEANS[1]))
    if len(weak) < MIN_WEAK_GENES:
        seen = np.flatnonzero(means > 0)
        weak = seen[np.argsort(np.abs(np.log(means[seen])), kind="stable")[:MIN_WEAK_GENES]]
    dispersion = float(np.median(spread.dispersion[weak]))
    if dispersion >= UMI_BELOW:
        # Cell types add variance too, and to every gene if the user kept only the variable ones.
        dispersion *= _share_between_like_cells(counts, weak)
    return "umi" if dispersion < UMI_BELOW else "reads" if dispersion > READS_ABOVE else None, dispersion


def _share_between_like_cells(counts: csr_array, weak: np.ndarray) -> float:
    """The weak genes' variance between nearest neighbours, over that between random cells.

    Half of them are measured. They do not help to choose the neighbour, which would then share the cell's noise.
    """
    rng = np.random.default_rng(0)
    genes = rng.permutation(weak)[::2]
    sample = counts[rng.permutation(np.flatnonzero(np.diff(counts.indptr)))[:CELLS_FOR_UNITS]]
    others = select_genes(sample, np.delete(np.arange(sample.shape[1]), genes))
    nearest = nearest_neighbours(components(Task(others, ClusterSettings(), None, rng)), 2, rng)[:, -1]
    own, depth = sample[:, genes], cell_totals(sample)

    def dispersion_between(partners: np.ndarray) -> float:
        balance = np.sqrt(depth[partners] / depth)[:, None]
        steps = own * balance - own[partners] / balance
        return float(np.median(steps.power(2).sum(axis=0) / np.maximum((own + own[partners]).sum(axis=0), 1)))

    like, random = dispersion_between(nearest), dispersion_between(rng.permutation(nearest))
    return like / random if like < random else 1.0


def spike_groups(spikes: np.ndarray) -> np.ndarray | None:
    """Two groups of cells, as a mask, if the spike-ins' total or composition has two clear modes."""
    spikes = spikes[:, usable_spikes(spikes)]
    smallest = max(MIN_GROUP_CELLS, int(MIN_GROUP_SHARE * len(spikes)))
    if len(spikes) < 2 * smallest or spikes.shape[1] < 3:
        return None
    totals = np.maximum(spikes.sum(axis=1), 1)
    expected = np.outer(totals, spikes.sum(axis=0) / totals.sum())
    residuals = (spikes - expected) / np.sqrt(expected)
    residuals /= np.maximum(residuals.std(axis=0), 1e-12)
    axes = np.linalg.eigh(residuals.T @ residuals)[1][:, -2:]
    splits = [_best_split(values, smallest) for values in (np.log(totals), *(residuals @ axes).T)]
    explained, groups = max(splits, key=lambda split: split[0])
    # A small sample can look split by chance.
    return groups if explained > SPLIT_EXPLAINS + 0.15 / np.sqrt(len(spikes)) else None


def _best_split(values: np.ndarray, smallest: int) -> tuple[float, np.ndarray]:
    """The threshold that explains most of the variance, with a few outliers pulled in first."""
    ordered = np.sort(np.clip(values, *np.quantile(values, [0.02, 0.98])))
    centred = ordered - ordered.mean()
    below = np.arange(smallest, len(values) - smallest + 1)
    between = np.cumsum(centred)[below - 1] ** 2 * len(values) / (below * (len(values) - below))
    return between.max() / max(centred @ centred, 1e-12), values >= ordered[below[between.argmax()]]
