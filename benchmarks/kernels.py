"""Each hand-written kernel beside the library call that it replaces: CPU time on one thread, and the result's quality.

    python -m benchmarks.kernels [PART ...]

It needs the packages faiss-cpu and kmedoids.
"""

import time

import faiss
import kmedoids
import numpy as np
from scipy.sparse import csr_array
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.manifold import trustworthiness
from sklearn.svm import SVR
from threadpoolctl import threadpool_limits

import techrep
from benchmarks.clusters.common import CELLS, real
from benchmarks.measuring import named_parts, show
from techrep.clustering import hartigan, leiden, pam, sc3, svr
from techrep.clustering.components import components
from techrep.clustering.correlation import correlation_distances
from techrep.clustering.neighbours import nearest_neighbours
from techrep.clustering.parameters import ClusterSettings, Sc3Parameters
from techrep.clustering.registry import Task
from techrep.kernels.lowrank import CentredMatrix, principal_components
from techrep.kernels.sparse import cell_totals, gene_sums, select_genes
from techrep.report.layout import neighbour_map

ROWS = []


def rng():
    return np.random.default_rng(0)


def compare(job, library, ours, theirs, measure="", quality=None):
    """The lesser of two timings of each, so that neither pays for compiling. Without `quality` they must agree."""
    seconds, results = [], []
    for action in (ours, theirs):
        times = []
        for _ in range(2):
            start = time.process_time()
            result = action()
            times.append(time.process_time() - start)
        seconds.append(min(times))
        results.append(result)
    row = {"job": job, "library": library, "ours, s": seconds[0], "theirs, s": seconds[1]}
    if quality:
        told = f"{measure}: {quality(results[0]):.4g} against {quality(results[1]):.4g}"
    else:
        difference = abs(results[0] - results[1]).max()
        told = f"differs by up to {difference:.1g}" if difference else "the same"
    ROWS.append(row | {"times faster": seconds[1] / seconds[0], "result, ours first": told})


def pool():
    return csr_array(techrep.read_counts(CELLS / "zheng_pool10k" / "counts.h5ad").X)


def sums():
    counts = pool()
    genes = np.arange(0, counts.shape[1], 5)

    def by_gene():
        return np.array([np.bincount(counts.indices, weights) for weights in (None, counts.data, counts.data**2.0)])

    compare("Cell totals", "SciPy", lambda: cell_totals(counts), lambda: counts.sum(axis=1))
    compare("Gene sums", "NumPy", lambda: gene_sums(counts), by_gene)
    compare("Selecting genes", "SciPy", lambda: select_genes(counts, genes), lambda: counts[:, genes])


def pca():
    counts = pool()
    logs = counts[:, np.sort(np.argsort(-counts.sum(axis=0))[:2_000])].astype(np.float32).log1p()
    centred = CentredMatrix(logs, np.ones((logs.shape[0], 1), np.float32), logs.mean(axis=0)[:, None])
    compare(
        "30 components",
        "scikit-learn",
        lambda: principal_components(centred, 30, rng(), iterations=4)[0],
        lambda: PCA(30, random_state=0).fit_transform(logs),
        "variance kept",
        lambda scores: scores.var(axis=0).sum(),
    )


def graph():
    points = components(Task(pool(), ClusterSettings(), None, rng()))

    def by_faiss(index):
        index.train(points)
        index.add(points)
        return index.search(points, 15)[1]

    exact, listed = by_faiss(faiss.IndexFlatL2(30)), faiss.index_factory(30, f"IVF{len(points) // 250},Flat")
    listed.nprobe = 8
    compare(
        "15 neighbours",
        "faiss",
        lambda: nearest_neighbours(points, 15, rng()),
        lambda: by_faiss(faiss.clone_index(listed)),
        "share found",
        lambda found: (found[:, :, None] == exact[:, None]).any(axis=2).mean(),
    )
    edges = leiden.jaccard_edges(exact.astype(np.int32))
    cells, weights = leiden._as_igraph(len(points), *edges)
    compare(
        "Leiden through groups",
        "igraph",
        lambda: leiden.communities_of(exact.astype(np.int32), [1.0], 0)[0],
        lambda: leiden._communities(*leiden._as_igraph(len(points), *edges), None, 1.0, 0),
        "modularity",
        lambda labels: cells.modularity(labels, weights),
    )


def layout():
    from umap import UMAP

    points = components(Task(csr_array(real("pbmc3k").X), ClusterSettings(), None, rng()))
    compare(
        "The report's map",
        "umap-learn",
        lambda: neighbour_map(points, rng()),
        lambda: UMAP(n_neighbors=10, n_epochs=60, n_jobs=1).fit_transform(points),
        "trustworthiness",
        lambda positions: trustworthiness(points, positions, n_neighbors=15),
    )


def published():
    counts = csr_array(real("zeisel2015").X)[::3]
    points = sc3.bases(sc3.log_expression(counts, Sc3Parameters(), None).toarray(), 55)[3]
    compare(
        "k-means, 50 starts",
        "scikit-learn",
        lambda: hartigan.kmeans(points, 7, 50, rng()),
        lambda: KMeans(7, n_init=50, random_state=0).fit_predict(points),
        "sum of squares",
        lambda labels: sum(((points[labels == at] - points[labels == at].mean(axis=0)) ** 2).sum() for at in range(7)),
    )
    distances = correlation_distances(counts.toarray())
    compare(
        "k-medoids",
        "kmedoids",
        lambda: pam.partition(distances, pam.build(distances, 12)),
        lambda: kmedoids.fastpam1(distances, 12, init="build").labels,
        "distance to the medoids",
        lambda labels: sum(distances[labels == at][:, labels == at].sum(axis=0).min() for at in range(12)),
    )
    dense = real("pbmc3k").X[:1_000].toarray()
    dense = dense[:, dense.any(axis=0)]
    x, y = np.log2(dense.mean(axis=0)), np.log2(dense.std(axis=0) / dense.mean(axis=0))
    compare(
        "Support vector regression",
        "scikit-learn",
        lambda: svr.fitted_values(x, y, gamma=0.06, epsilon=0.1),
        lambda: SVR(gamma=0.06, epsilon=0.1).fit(x[:, None], y).predict(x[:, None]),
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        for part in named_parts(sums, pca, graph, layout, published):
            part()
    show("Kernels beside libraries", ROWS)
