"""Cytocipher or SCCAF, in their own environment. Writes the CPU seconds, then each cell's merged label."""

import sys
import time
from pathlib import Path

import matplotlib
import pandas as pd
import scanpy as sc
from scipy.io import mmread


def cytocipher(adata: sc.AnnData) -> pd.Series:
    import cytocipher as cc

    try:
        cc.tl.merge_clusters(adata, "clusters", squash_exception=True, verbose=False)
    except ValueError as error:
        # It stops where no cluster has a marker, which is counted as merging them all.
        if "empty sequence" not in str(error):
            raise
        return pd.Series("all", adata.obs_names)
    return adata.obs["clusters_merged"]


def sccaf(adata: sc.AnnData) -> pd.Series:
    from SCCAF import SCCAF_optimize_all

    adata.obs["L1_Round0"] = adata.obs["clusters"]
    SCCAF_optimize_all(ad=adata, use="pca", plot=False)
    return adata.obs["L1_result"]


def main(peer: str, folder: str, answer: str) -> None:
    matplotlib.use("agg")
    adata = sc.AnnData(mmread(Path(folder, "counts.mtx")).tocsr().astype("float32"))
    adata.obs["clusters"] = pd.Categorical(Path(folder, "clusters.txt").read_text().split())
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=2_000)
    sc.pp.pca(adata)
    # The first call compiles.
    for _ in range(2):
        start = time.process_time()
        merged = {"cytocipher": cytocipher, "sccaf": sccaf}[peer](adata.copy())
    Path(answer).write_text("\n".join(map(str, [time.process_time() - start, *merged])))


if __name__ == "__main__":
    main(*sys.argv[1:])
