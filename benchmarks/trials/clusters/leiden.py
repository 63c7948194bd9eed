"""The peer: scanpy's Leiden clusters, by its tutorial's steps, at several resolutions."""

import warnings

import numpy as np
import xxhash
from anndata import AnnData
from scipy.sparse import csr_array, csr_matrix

from benchmarks.clusters.common import CACHE

RESOLUTIONS = (0.05, 0.1, 0.2, 0.3, 0.5, 0.8, 1, 1.5, 2)


def scanpy_leiden(counts: csr_array, batches: np.ndarray | None = None) -> dict[float, np.ndarray]:
    """Batches are integrated with Harmony. Labels are kept on disk, so that an ablation does not pay for them."""
    parts = counts.indptr, counts.indices, counts.data, [] if batches is None else batches
    path = CACHE / "leiden" / f"{xxhash.xxh3_128_hexdigest(np.concatenate(parts).astype(np.int64))}.npy"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with warnings.catch_warnings(action="ignore"):
            np.save(path, _cluster(counts, batches))
    return dict(zip(RESOLUTIONS, np.load(path), strict=True))


def _cluster(counts: csr_array, batches: np.ndarray | None) -> np.ndarray:
    import harmonypy
    import scanpy

    adata = AnnData(csr_matrix(counts, dtype=np.float32))
    scanpy.pp.filter_genes(adata, min_cells=3)
    scanpy.pp.normalize_total(adata)
    scanpy.pp.log1p(adata)
    scanpy.pp.highly_variable_genes(adata, n_top_genes=2_000)
    scanpy.pp.pca(adata)
    if batches is not None:
        adata.obs["batch"] = batches.astype(str)
        adata.obsm["X_pca"] = harmonypy.run_harmony(adata.obsm["X_pca"], adata.obs, "batch", verbose=False).Z_corr
    scanpy.pp.neighbors(adata, use_rep="X_pca", transformer="sklearn")
    labels = []
    for resolution in RESOLUTIONS:
        scanpy.tl.leiden(adata, resolution=resolution, flavor="igraph", n_iterations=2)
        labels.append(adata.obs["leiden"].cat.codes.to_numpy(np.int16))
    return np.array(labels)
