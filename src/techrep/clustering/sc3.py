"""SC3 (Kiselev et al. 2017): the consensus of k-means runs on the eigenvectors of three distance matrices."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import linalg, sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from techrep.clustering.components import cell_scale
from techrep.clustering.correlation import correlation_distances, unit_rows
from techrep.clustering.hartigan import kmeans
from techrep.clustering.parameters import Sc3Parameters
from techrep.clustering.profiles import check_input, scale_cells
from techrep.clustering.registry import Clustered, Clusterer, Task
from techrep.errors import InputError

MAX_DIMENSION_CHOICES = 15
TRACY_WIDOM_QUANTILE = 3.273  # p = 0.001


@dataclass(frozen=True)
class _Spectra:
    """The six bases, how many of their columns to use, and the seed from which each k takes its own stream."""

    bases: list[np.ndarray]
    dimensions: np.ndarray
    seed: int


def cluster(
    counts: sparse.csr_array,
    parameters: Sc3Parameters,
    *,
    k: int | None,
    scale: np.ndarray | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """Label every cell. With k=None, k is the Tracy-Widom estimate."""
    training = training_sample(counts.shape[0], parameters, rng)
    check_input(counts, len(training), k, "SC3")
    expression = log_expression(counts, parameters, scale)
    values = expression[training].toarray()
    k = k or estimate_k(values)
    if k == 1:
        return np.zeros(counts.shape[0], np.int32)
    found = _cut(_consensus_distances(_spectra(values, parameters, rng), k, parameters.starts), k)
    if len(training) == counts.shape[0]:
        return found
    labels = predict_labels(values, found, expression)
    labels[training] = found
    return labels


def silhouettes(
    counts: sparse.csr_array,
    parameters: Sc3Parameters,
    *,
    ks: Iterable[int],
    scale: np.ndarray | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """The mean silhouette width of the clustering that `cluster` gives for each k from the same `rng`.

    It is 0 for one cluster, and for clusters of one cell. Clear types can reach 1 at several k; the largest is theirs.
    """
    from sklearn.metrics import silhouette_score

    ks = list(ks)
    training = training_sample(counts.shape[0], parameters, rng)
    for k in ks:
        check_input(counts, len(training), k, "SC3")
    spectra = _spectra(log_expression(counts, parameters, scale)[training].toarray(), parameters, rng)
    widths = np.zeros(len(ks))
    for index, k in enumerate(ks):
        if 1 < k < len(training):
            distances = _consensus_distances(spectra, k, parameters.starts)
            widths[index] = silhouette_score(distances, _cut(distances, k), metric="precomputed")
    return widths


def training_sample(n_cells: int, parameters: Sc3Parameters, rng: np.random.Generator) -> np.ndarray:
    """The cells that are clustered directly. This is the first use of `rng`, so the same seed shows them."""
    if n_cells <= parameters.training_cells:
        return np.arange(n_cells)
    return np.sort(rng.choice(n_cells, parameters.training_cells, replace=False))


def log_expression(counts: sparse.csr_array, parameters: Sc3Parameters, scale: np.ndarray | None) -> sparse.csr_array:
    """log2(1 + normalised counts) of the genes that pass the filter."""
    n_cells, n_genes = counts.shape
    zeros = (n_cells - np.bincount(counts.indices[counts.data > 0], minlength=n_genes)) / n_cells
    kept = (zeros > parameters.min_zeros) & (zeros < parameters.max_zeros) if parameters.gene_filter else zeros < 1
    if kept.sum() < 2:
        wanted = f"are zero in between {parameters.min_zeros:.0%} and {parameters.max_zeros:.0%} of the cells"
        wanted, advice = (wanted, " Turn off its gene_filter.") if parameters.gene_filter else ("have counts", "")
        raise InputError(f"SC3 needs at least 2 genes that {wanted}, and found {kept.sum()}.{advice}")
    expression = scale_cells(counts, scale)[:, kept]
    expression.data = np.log2(expression.data + 1)
    return expression


def estimate_k(values: np.ndarray) -> int:
    """How many eigenvalues of the standardised cells stand above those of noise; at least 1."""
    n_cells, n_genes = values.shape
    units = unit_rows(values)
    gram = units @ units.T if n_cells < n_genes else units.T @ units
    root_genes, root_cells = math.sqrt(n_genes - 1), math.sqrt(n_cells)
    edge = root_genes + root_cells
    threshold = edge**2 + TRACY_WIDOM_QUANTILE * edge * (1 / root_genes + 1 / root_cells) ** (1 / 3)
    return max(1, int((linalg.eigvalsh(gram) * (n_genes - 1) > threshold).sum()))


def bases(values: np.ndarray, size: int) -> list[np.ndarray]:
    """The first `size` PCA and Laplacian vectors of the Euclidean, Pearson and Spearman distances."""
    from scipy.stats import rankdata

    found = []
    for measure in (_euclidean, correlation_distances, lambda rows: correlation_distances(rankdata(rows, axis=1))):
        distances = measure(values)
        # The distances are symmetric, so their rows serve as their columns.
        standardised = unit_rows(distances)
        found.append(_leading_vectors(standardised @ standardised.T, size))
        affinities = np.exp(distances / -(distances.max() or 1.0), out=standardised)
        roots = np.sqrt(affinities.sum(axis=1))
        affinities /= roots
        affinities /= roots[:, None]
        found.append(_leading_vectors(affinities, size))
    return found


def _leading_vectors(symmetric: np.ndarray, size: int) -> np.ndarray:
    last = len(symmetric) - 1
    return linalg.eigh(symmetric.T, subset_by_index=(last + 1 - size, last), overwrite_a=True)[1][:, ::-1]


def _euclidean(values: np.ndarray) -> np.ndarray:
    return _distances_from_products(values @ values.T)


def _distances_from_products(products: np.ndarray) -> np.ndarray:
    squares = products.diagonal().copy()
    products *= -2
    products += squares[:, None] + squares
    return np.sqrt(np.maximum(products, 0, out=products), out=products)


def _spectra(values: np.ndarray, parameters: Sc3Parameters, rng: np.random.Generator) -> _Spectra:
    # Where the original's range starts at 0, start at 2: a Laplacian's first vector says nothing about groups.
    fewest = math.floor(parameters.min_dimensions * len(values)) or 2
    most = max(fewest, math.ceil(parameters.max_dimensions * len(values)))
    dimensions = rng.permutation(np.arange(fewest, most + 1))[:MAX_DIMENSION_CHOICES]
    return _Spectra(bases(values, dimensions.max()), dimensions, int(rng.integers(2**63)))


def _consensus_distances(spectra: _Spectra, k: int, starts: int) -> np.ndarray:
    """Euclidean distances between the rows of the consensus matrix."""
    rng = np.random.default_rng([spectra.seed, k])
    runs = [kmeans(basis[:, :size], k, starts, rng) for basis in spectra.bases for size in spectra.dimensions]
    # The consensus is members @ members.T / runs. Whole numbers keep its square exact, so ties stay ties.
    members = np.hstack([np.eye(k)[labels] for labels in runs])
    if members.shape[1] < len(members):
        products = members @ (members.T @ members) @ members.T
    else:
        together = members @ members.T
        products = together @ together.T
    return _distances_from_products(products) / len(runs)


def _cut(distances: np.ndarray, k: int) -> np.ndarray:
    tree = hierarchy.complete(squareform(distances, checks=False))
    # Ranks in place of heights give exactly k groups even where merges tie.
    tree[:, 2] = np.arange(len(tree))
    return hierarchy.fcluster(tree, len(tree) - k + 0.5, criterion="distance").astype(np.int32) - 1


def predict_labels(values: np.ndarray, labels: np.ndarray, expression: sparse.csr_array) -> np.ndarray:
    """Train a linear SVM on standardised `values` for each pair of clusters, and let them vote on `expression`."""
    from sklearn.svm import SVC

    means = values.mean(axis=0)
    spreads = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0, ddof=1), np.inf)
    standardised = (values - means) / spreads
    kernel = standardised @ standardised.T
    votes = np.zeros((expression.shape[0], labels.max() + 1), np.int32)
    for first, second in combinations(range(votes.shape[1]), 2):
        cells = np.flatnonzero((labels == first) | (labels == second))
        machine = SVC(kernel="precomputed", C=1.0).fit(kernel[np.ix_(cells, cells)], labels[cells] == second)
        # One weight for each gene: the other cells then stay sparse, and need no kernel.
        weights = machine.dual_coef_[0] @ standardised[cells[machine.support_]] / spreads
        prefers_second = expression @ weights - means @ weights + machine.intercept_[0] > 0
        votes[:, first] += ~prefers_second
        votes[:, second] += prefers_second
    return votes.argmax(axis=1).astype(np.int32)


def _cluster_task(task: Task) -> Clustered:
    parameters, n_cells = task.settings.sc3, task.counts.shape[0]
    remark = (
        f"SC3 clusters a random {parameters.training_cells:,} of the {n_cells:,} cells, drawn anew for each replicate, "
        "and labels the rest by SVM. A rare type can be missing from a draw."
    )
    labels = cluster(task.counts, parameters, k=task.settings.k, scale=cell_scale(task), rng=task.rng)
    return Clustered(labels, remark if n_cells > parameters.training_cells else None)


def _silhouettes_of_task(task: Task) -> np.ndarray:
    parameters = task.settings.sc3
    most = min(task.settings.max_k or 2, task.counts.shape[0] - 1, parameters.training_cells - 1)
    return silhouettes(task.counts, parameters, ks=range(2, most + 1), scale=cell_scale(task), rng=task.rng)


CLUSTERER = Clusterer(
    title="SC3",
    options=("k", "max_k", "normalise", "sc3"),
    cluster=_cluster_task,
    source="Kiselev et al. 2017",
    max_cells=200_000,
    bytes_per_pair=48,
    paired_cells=lambda settings: settings.sc3.training_cells,
    silhouettes=_silhouettes_of_task,
)
