"""scanpy's standard clustering, as a clusterer for techrep.

As a function:  techrep.robustness(adata, method=cluster)
As a program:   techrep run COUNTS --outdir DIR --command 'python scanpy_clusterer.py {matrix} {labels}'
"""

import sys

import pandas as pd
import scanpy as sc


def cluster(adata: sc.AnnData) -> pd.Series:
    """From raw counts to one label for each cell."""
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=min(2000, adata.n_vars))
    adata = adata[:, adata.var["highly_variable"]].copy()
    sc.pp.scale(adata, max_value=10)
    sc.pp.pca(adata, n_comps=30)
    sc.pp.neighbors(adata, n_neighbors=15)
    sc.tl.leiden(adata, flavor="igraph", n_iterations=2, directed=False)
    return adata.obs["leiden"]


if __name__ == "__main__":
    matrix, labels = sys.argv[1:]
    counts = pd.read_csv(matrix, sep="\t", index_col=0).T
    # scanpy changes the matrix in place, and pandas 3 lends its own only for reading.
    adata = sc.AnnData(counts.to_numpy("float32", copy=True), obs=counts[[]])
    cluster(adata).to_csv(labels, sep="\t", index_label="cell")
