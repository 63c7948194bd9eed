"""Cells with a known answer, and ways to label them, for the benchmarks of borders."""

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from sklearn.cluster import AgglomerativeClustering, KMeans

import techrep
from benchmarks.clusters.common import CACHE, CELLS, real
from techrep.clustering.components import components
from techrep.clustering.leiden import leiden
from techrep.clustering.parameters import ClusterSettings
from techrep.clustering.registry import Task
from techrep.io.cells.spikes import find_spikes
from techrep.steps.clusters.borders import Judgement, judge_labels

CLUSTERERS = ("leiden", "k-means", "ward", "first component", "outliers")
SHAPES = ("mixture", "line", "branch", "cycle", "waves")


def genes_of(name: str) -> AnnData:
    if not (path := CACHE / f"genes_{name}.h5ad").exists():
        adata = techrep.read_counts(h5ad) if (h5ad := CELLS / name / "counts.h5ad").exists() else real(name)
        CACHE.mkdir(exist_ok=True)
        adata[:, ~find_spikes(adata.var)[0]].copy().write_h5ad(path)
    return anndata.read_h5ad(path)


def as_labels(values: object) -> pd.Categorical:
    text = pd.Series(np.asarray(values, object))
    return pd.Categorical(text.astype(str).where(text.notna() & (text != "NA")))


def judge(adata: AnnData, labels: object, batches: object = None) -> Judgement:
    return judge_labels(adata, as_labels(labels), batches=None if batches is None else as_labels(batches), threads=1)


def embedded(adata: AnnData, seed: int = 0, integrate: object = None) -> np.ndarray:
    groups = None if integrate is None else pd.factorize(integrate)[0][None]
    return components(Task(sparse.csr_array(adata.X), ClusterSettings(), groups, np.random.default_rng(seed)))


def leiden_labels(points: np.ndarray, *resolutions: float, seed: int = 0) -> np.ndarray:
    return leiden(points, min(15, len(points) // 3), resolutions, np.random.default_rng(seed))


def over_clustered(points: np.ndarray, clusterer: str, rng: np.random.Generator) -> np.ndarray:
    k = int(rng.integers(2, min(9, len(points) // 5)))
    if clusterer == "leiden":
        return leiden_labels(points, rng.uniform(1.2, 2.5))[0]
    if clusterer == "ward" and len(points) <= 5_000:
        return AgglomerativeClustering(k).fit_predict(points)
    if clusterer == "first component":
        return pd.qcut(points[:, 0], k, labels=False)
    if clusterer == "outliers":
        # The cell that lies furthest out on a component, with its nearest neighbours, becomes a small cluster.
        labels = np.zeros(len(points), int)
        for number in range(1, k):
            distances = np.linalg.norm(points - points[np.abs(points[:, number - 1]).argmax()], axis=1)
            labels[np.argsort(distances)[: rng.integers(1, max(min(20, len(points) // 10), 2))]] = number
        return labels
    return KMeans(k, n_init=1, random_state=0).fit_predict(points)


def from_counts(counts: object) -> AnnData:
    return AnnData(sparse.csr_matrix(counts, dtype=np.int32))


def thinned(adata: AnnData, share: float | np.ndarray, rng: np.random.Generator) -> tuple[AnnData, AnnData]:
    """Each molecule goes to the first copy with this chance, which may differ by cell, or else to the second."""
    taken, left = adata.copy(), adata.copy()
    taken.X.data[:] = rng.binomial(
        adata.X.data, np.repeat(np.broadcast_to(share, adata.n_obs), np.diff(adata.X.indptr))
    )
    left.X.data -= taken.X.data
    for part in (taken, left):
        part.X.eliminate_zeros()
    return taken, left


def blood_profiles() -> np.ndarray:
    """The 3,000 most abundant genes' shares in T cells, monocytes, B cells and NK cells."""
    adata = genes_of("pbmc3k")
    sums = np.vstack(
        [adata[adata.obs["label"] == name].X.sum(axis=0) for name in ("Naive CD4 T", "CD14+ Mono", "B", "NK")]
    )
    sums = np.asarray(sums)[:, np.argsort(-np.asarray(sums).sum(axis=0))[:3_000]] + 0.5
    return sums / sums.sum(axis=1, keepdims=True)


def continuum(
    profiles: np.ndarray, shape: str, n: int, depth: float, rng: np.random.Generator
) -> tuple[AnnData, np.ndarray]:
    """Cells spread evenly along a path, and how far along it each is."""
    time, logs, n_genes = rng.random(n), np.log(profiles), profiles.shape[1]
    if shape == "mixture":
        levels = np.outer(1 - time, profiles[0]) + np.outer(time, profiles[1])
    elif shape == "line":
        levels = np.exp(np.outer(1 - time, logs[0]) + np.outer(time, logs[1]))
    elif shape == "branch":
        arm, out = np.divmod(3 * time, 1)
        levels = np.exp((1 - out[:, None]) * logs[0] + out[:, None] * logs[1 + arm.astype(int)])
    elif shape == "cycle":
        phases, swings = rng.random(n_genes), rng.random(n_genes) < 0.15
        levels = profiles[0] * np.exp(swings * np.cos(2 * np.pi * (time[:, None] - phases)))
    else:
        peaks, rises = rng.uniform(-0.2, 1.2, n_genes), rng.random(n_genes) < 0.2
        levels = profiles[0] * (1 + 5 * rises * np.exp(-((time[:, None] - peaks) ** 2) / 0.05))
    levels *= depth * rng.lognormal(0, 0.35, (n, 1)) / levels.sum(axis=1, keepdims=True)
    return from_counts(rng.poisson(levels * rng.gamma(10, 0.1, levels.shape))), time
