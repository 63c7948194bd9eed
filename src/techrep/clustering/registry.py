"""The built-in clusterers behind one interface: raw counts in, one row of labels for each resolution out."""

from importlib import import_module

import numpy as np
from scipy.sparse import csr_array

from techrep.clustering import partitions
from techrep.clustering.embedding import adjusted_cpm_scale, embed
from techrep.errors import InputError
from techrep.steps.clusters.settings import ClusterSettings, default_variable_genes

PUBLISHED = ("raceid2", "backspin", "sc3")
_BYTES_PER_COUNT = 16
_BYTES_PER_CELL = 4_000
# Of the methods that hold cells x cells matrices.
_BYTES_PER_PAIR = {"hierarchical": 8, "raceid2": 24, "backspin": 24, "sc3": 48}


def prepare(settings: ClusterSettings, n_cells: int, n_counts: int) -> float:
    """Refuse a size that the method cannot handle, load its libraries, and return the bytes that one call needs.

    Libraries that load later would miss the limit of one thread.
    """
    name = settings.name
    most = getattr(settings, name).max_cells if name in PUBLISHED else partitions.MAX_HIERARCHICAL_CELLS
    if name in _BYTES_PER_PAIR and n_cells > most:
        raise InputError(f"{name} is workable up to {most:,} cells, and there are {n_cells:,}. Use --method leiden.")
    if (settings.k or 0) > n_cells:
        raise InputError(f"--k is {settings.k}, and there are only {n_cells} cells.")
    import_module("sklearn.cluster" if name in ("kmeans", "hierarchical") else f"techrep.clustering.{name}")
    if settings.integrate:
        import_module("harmonypy")
    paired = min(n_cells, settings.sc3.training_cells) if name == "sc3" else n_cells
    return _BYTES_PER_COUNT * n_counts + _BYTES_PER_CELL * n_cells + _BYTES_PER_PAIR.get(name, 0) * paired**2


def cell_scale(counts: csr_array, settings: ClusterSettings) -> np.ndarray | None:
    """The factors that normalise each cell, or None for the method's own normalisation."""
    return adjusted_cpm_scale(counts) if settings.normalise == "adjusted-cpm" else None


def components(
    counts: csr_array, settings: ClusterSettings, groups: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """Each cell's principal components, corrected by Harmony for `groups` if those are given."""
    points = embed(
        counts,
        cell_scale(counts, settings),
        rng,
        n_genes=settings.variable_genes or default_variable_genes(counts.shape[0]),
        n_components=settings.components,
        centre_depth=settings.centre_depth,
    )
    if groups is None or not np.ptp(groups):
        return points
    from harmonypy import run_harmony

    clusters = int(np.clip(round(len(points) / 30), 2, 100))
    seed = int(rng.integers(2**31))
    return run_harmony(
        points, {"group": groups.astype(str)}, "group", nclust=clusters, verbose=False, random_state=seed, ncores=1
    ).Z_corr


def cluster_counts(
    counts: csr_array, settings: ClusterSettings, groups: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    name = settings.name
    if name in PUBLISHED:
        method = import_module(f"techrep.clustering.{name}")
        return method.cluster(
            counts, getattr(settings, name), k=settings.k, scale=cell_scale(counts, settings), rng=rng
        )[None]
    points = components(counts, settings, groups, rng)
    if name == "leiden":
        from techrep.clustering.leiden import leiden

        return leiden(points, settings.neighbours, settings.resolution, rng)
    return getattr(partitions, name)(points, settings.k, settings.max_k, rng)[None]


def remark(counts: csr_array, settings: ClusterSettings, rng: np.random.Generator) -> str | None:
    """What the labels of this matrix do not show about how the method reached them."""
    if settings.name == "sc3":
        return settings.sc3.sampling_note(counts.shape[0])
    if settings.name != "raceid2":
        return None
    from techrep.clustering.raceid2 import analyse

    found = analyse(counts, settings.raceid2, k=settings.k, scale=cell_scale(counts, settings), rng=rng)
    return (
        f"RaceID2 has k = {found.k} in the observed matrix, and {len(found.outlier_clusters)} more clusters from its "
        f"{found.outliers.sum()} outlier cells."
    )
