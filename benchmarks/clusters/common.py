"""Data for the robustness benchmarks."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from numba import njit
from scipy.sparse import csr_matrix

import techrep
from benchmarks.measuring import DATA
from techrep.generate import generate_cells
from techrep.io.cells.annotations import annotate_cells
from techrep.io.cells.spikes import find_spikes, read_spike_amounts
from techrep.noise.negative_binomial import BATCH, draw_counts
from techrep.noise.randomness import new_key, random_bits

CELLS = DATA / "cells"
CACHE = Path(tempfile.gettempdir()) / "techrep-benchmarks"
ATLAS_CELLS = 100_000
DISPERSION = 0.1
RARE_CELLS = 500


def real(name: str) -> AnnData:
    if (CELLS / name / "counts.h5ad").exists():
        return techrep.read_counts(CELLS / name / "counts.h5ad")
    adata = techrep.read_counts(CELLS / name / "counts.tsv.gz")
    adata.obs = annotate_cells(adata.obs, CELLS / name / "cells.tsv")
    return adata


def genes_of(name: str) -> AnnData:
    """A real set without its spike-ins."""
    if not (path := CACHE / f"genes_{name}.h5ad").exists():
        adata = real(name)
        CACHE.mkdir(exist_ok=True)
        adata[:, ~find_spikes(adata.var)[0]].copy().write_h5ad(path)
    return anndata.read_h5ad(path)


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
    scratch = path.with_suffix(".partial.h5ad")
    if n_cells > ATLAS_CELLS:
        _write_more_cells(anndata.read_h5ad(atlas(ATLAS_CELLS)), n_cells, scratch)
        return scratch.rename(path)
    if n_cells < ATLAS_CELLS:
        adata = anndata.read_h5ad(atlas(ATLAS_CELLS))[:n_cells].copy()
    else:
        adata = generate_cells(
            (np.array([25, 18, 14, 10, 9, 8, 6, 4, 3, 1.5, 1, 0.5]) * n_cells / 100).astype(int),
            genes=15_000,
            depth=2_000,
            dispersion=DISPERSION,
            marker_share=0.02,
            parents=[None, 0, None, 2, None, 4, None, None, 7, None, None, None],
            fold_change=[5, 2.5, 5, 2.5, 5, 2.5, 5, 5, 2.5, 5, 5, 6],
        )
    adata.write_h5ad(scratch)
    return scratch.rename(path)


def _write_more_cells(model: AnnData, n_cells: int, path: Path) -> None:
    """New cells with the model's types and depths. `generate_cells` would need too much time and memory."""
    rng, types, depths = np.random.default_rng(0), model.obs["type"].array, model.X.sum(axis=1).A1
    sums = np.vstack([model.X[types == name].sum(axis=0).A1 for name in types.categories])
    shares, like = sums / sums.sum(axis=1, keepdims=True), rng.integers(model.n_obs, size=n_cells)

    def counts(cells: np.ndarray) -> csr_matrix:
        means = (shares[types.codes[cells]] * depths[cells, None]).astype(np.float32)
        return csr_matrix(_negative_binomial(means.ravel(), new_key(rng)).reshape(means.shape))

    _write_blocks(path, types[like], model.var, map(counts, np.array_split(like, n_cells // 500)))


def shallow_atlas(n_cells: int) -> Path:
    """An h5ad of cells with about 240 non-zero counts each. It has eight common types, and `rare` with 500 cells.

    Each type raises its own fiftieth of the genes tenfold.
    """
    path = CACHE / f"shallow_{n_cells}.h5ad"
    if path.exists():
        return path
    # The two seeds before this one were in view while the search for rare types was designed.
    rng, n_genes, shares = np.random.default_rng(n_cells + 2), 15_000, np.array([30, 22, 16, 12, 9, 6, 4, 1]) / 100
    profiles = rng.lognormal(0, 1.5, n_genes) * 10.0 ** (rng.random((len(shares) + 1, n_genes)) < 0.02)
    # Each type's molecules are drawn from a pool of its genes.
    pools = np.array([rng.choice(n_genes, 2**20, p=profile / profile.sum()) for profile in profiles], np.int16)
    codes = rng.choice(len(shares), n_cells, p=shares)
    codes[rng.choice(n_cells, RARE_CELLS, replace=False)] = len(shares)

    def counts(types: np.ndarray) -> csr_matrix:
        depths = (250 * 4 ** rng.uniform(-0.5, 0.5, len(types))).astype(int)
        genes = pools[np.repeat(types, depths), rng.integers(pools.shape[1], size=depths.sum())]
        molecules = csr_matrix((np.ones(len(genes), np.float32), genes, np.cumsum([0, *depths])), (len(types), n_genes))
        # Turning it twice sorts it sooner than sorting does.
        molecules = molecules.tocsc().tocsr()
        molecules.sum_duplicates()
        return molecules

    names = [*(f"type_{number + 1}" for number in range(len(shares))), "rare"]
    var = pd.DataFrame(index=[f"gene_{number + 1}" for number in range(n_genes)])
    CACHE.mkdir(exist_ok=True)
    blocks = map(counts, np.array_split(codes, n_cells // 2_000))
    _write_blocks(scratch := path.with_suffix(".partial.h5ad"), pd.Categorical.from_codes(codes, names), var, blocks)
    return scratch.rename(path)


def _write_blocks(path: Path, types: pd.Categorical, var: pd.DataFrame, blocks: Iterator[csr_matrix]) -> None:
    obs = pd.DataFrame({"type": types}, [f"cell_{cell + 1}" for cell in range(len(types))])
    AnnData(obs=obs, var=var).write_h5ad(path)
    with h5py.File(path, "a") as file:
        anndata.io.write_elem(file, "X", next(blocks), dataset_kwargs={"chunks": (2**18,), "indptr_dtype": "int64"})
        matrix = anndata.io.sparse_dataset(file["X"], should_cache_indptr=False)
        for block in blocks:
            matrix.append(block)


@njit
def _negative_binomial(means, key):
    counts, always = np.empty(len(means), np.int32), np.full(BATCH, np.inf, np.float32)
    for first in range(0, len(means), BATCH):
        some = means[first : first + BATCH]
        ratios = np.float32(1) + np.float32(DISPERSION) * some
        draw_counts(some, ratios, always, counts[first : first + BATCH], random_bits(key, first))
    return counts
