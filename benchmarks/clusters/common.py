"""Data for the robustness benchmarks."""

import tempfile
from pathlib import Path

import anndata
import numpy as np
from anndata import AnnData

import techrep
from benchmarks.measuring import DATA
from techrep.generate import generate_cells
from techrep.io.cells.annotations import annotate_cells
from techrep.io.cells.spikes import read_spike_amounts

CELLS = DATA / "cells"
CACHE = Path(tempfile.gettempdir()) / "techrep-benchmarks"
ATLAS_CELLS = 100_000


def real(name: str) -> AnnData:
    if (CELLS / name / "counts.h5ad").exists():
        return techrep.read_counts(CELLS / name / "counts.h5ad")
    adata = techrep.read_counts(CELLS / name / "counts.tsv.gz")
    adata.obs = annotate_cells(adata.obs, CELLS / name / "cells.tsv")
    return adata


def amounts(name: str) -> dict:
    """The options that give the paper's model its spike-in amounts. Unknown ones are taken as 10% captured."""
    table = CELLS / name / "spikes.tsv"
    return {"spikes": read_spike_amounts(table)} if table.exists() else {"capture_rate": 0.1}


def atlas(n_cells: int) -> Path:
    """An h5ad of generated cells with about 1,500 non-zero counts each: 12 types, four with a close kin, some rare."""
    path = CACHE / f"atlas_{n_cells}.h5ad"
    if path.exists():
        return path
    CACHE.mkdir(exist_ok=True)
    if n_cells < ATLAS_CELLS:
        adata = anndata.read_h5ad(atlas(ATLAS_CELLS))[:n_cells].copy()
    else:
        adata = generate_cells(
            (np.array([25, 18, 14, 10, 9, 8, 6, 4, 3, 1.5, 1, 0.5]) * n_cells / 100).astype(int),
            genes=15_000,
            depth=2_000,
            marker_share=0.02,
            parents=[None, 0, None, 2, None, 4, None, None, 7, None, None, None],
            fold_change=[5, 2.5, 5, 2.5, 5, 2.5, 5, 5, 2.5, 5, 5, 6],
        )
    adata.write_h5ad(scratch := path.with_suffix(".partial.h5ad"))
    return scratch.rename(path)
