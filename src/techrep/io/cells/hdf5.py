"""Counts in HDF5 files (h5ad, loom and Cell Ranger's), and in an AnnData in memory."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from techrep.errors import InputError, TechrepError, first_few
from techrep.io.cells.choice import chosen_counts
from techrep.io.cells.h5ad_elements import (
    declared_bytes,
    is_plain_matrix,
    matrix_shape,
    optional,
    read_element,
    read_frame,
)
from techrep.io.cells.matrices import as_csr, in_memory
from techrep.io.cells.options import ReadOptions
from techrep.io.cells.source_counts import SourceCounts, named
from techrep.io.cells.sources import refuse_other_format
from techrep.io.limits import check_declared_size, check_memory_after
from techrep.io.locks import hdf5_locking
from techrep.io.names import CAVEATS, EMPTY_DROPLETS
from techrep.runtime.progress import log

_LOOM_CELL_IDS = ("CellID", "obs_names", "_index", "cell_id", "cell_names", "barcode", "index")
_LOOM_GENE_IDS = ("Accession", "var_names", "_index", "id", "gene_id", "Gene", "gene_names", "index")


def read_hdf5(path: Path, options: ReadOptions, *, streams: bool) -> SourceCounts:
    """Checked counts. The contents decide the format, and not the name. `streams` is that of `as_csr`."""
    with _open(path) as file:
        refuse_other_format(path, "h5mu" if "mod" in file else "h5seurat" if "assays" in file else "h5")
        matrices = {"X": file.get("X", file.get("matrix")), "raw": file.get("raw/X", file.get("raw.X"))}
        matrices.update(layers.items() if isinstance(layers := file.get("layers"), h5py.Group) else ())
        matrices = {name: node for name, node in matrices.items() if getattr(node, "shape", node) is not None}
        if "obs" in file and "var" in file:
            counts = chosen_counts(matrices, lambda name: _read_h5ad(matrices[name], path, streams), options, path)
            return _with_earlier_drops(counts, file.get("uns"))
        if "row_attrs" in file and "col_attrs" in file:
            return chosen_counts(matrices, lambda name: _read_loom(matrices[name], path), options, path)
        groups = [group for group in file.values() if isinstance(group, h5py.Group) and "indptr" in group]
        if not groups:
            raise InputError(
                f"{path}: this HDF5 file is not h5ad, loom or a Cell Ranger matrix. It has {first_few(file)}."
            )
        if len(groups) > 1:
            raise InputError(
                f"{path}: it holds one matrix for each of the genomes {first_few(file)}. Give the Matrix Market folder "
                "of one, in filtered_gene_bc_matrices."
            )
        return chosen_counts({"X": groups[0]}, lambda _: _read_cell_ranger(groups[0], path), options, path)


def read_whole_h5ad(
    path: Path, *, matrices: bool = True, left: dict[str, Any] | None = None, cells: pd.Index | None = None
) -> AnnData:
    """All of an h5ad, with its names and values as they are. What cannot be read is left out, under a warning.

    Without `matrices` it has only obs, var, obsm and uns, and nothing is logged. Given `left`, the matrices that
    `write_h5ad` can copy from file to file are not read, but entered there. `cells` are its likely names, which
    then take no more memory.
    """
    notes: list[str] = []
    with _open(path) as file:
        if "obs" not in file or "var" not in file:
            raise InputError(f"{path}: this HDF5 file is not h5ad. It has {first_few(file)}.")
        adata = AnnData(obs=read_frame(file["obs"], notes, cells), var=read_frame(file["var"], notes))

        def is_left(name: str, n_columns: int) -> bool:
            if left is None or not is_plain_matrix(file[name], (adata.n_obs, n_columns)):
                return False
            left[name] = path
            return True

        for slot in ("obsm", "uns"):
            _fill(getattr(adata, slot), file, slot, notes)
        if not matrices:
            return adata
        with optional("X", notes):
            adata.X = read_element(file["X"], notes) if "X" in file and not is_left("/X", adata.n_vars) else None
        for slot, n_columns in (("layers", adata.n_vars), ("obsp", adata.n_obs)):
            for name in group if isinstance(group := file.get(slot), h5py.Group) else ():
                with optional(f"{slot}/{name}", notes):
                    if not is_left(f"/{slot}/{name}", n_columns):
                        getattr(adata, slot)[name] = read_element(group[name], notes)
        for slot in ("varm", "varp"):
            _fill(getattr(adata, slot), file, slot, notes)
        for prefix in ("/raw/", "/raw."):
            with optional("raw", notes):
                if f"{prefix}X" in file:
                    raw = AnnData(obs=adata.obs[[]], var=read_frame(file[f"{prefix}var"], notes))
                    stays = prefix == "/raw/" and is_left("/raw/X", raw.n_vars)
                    raw.X = sparse.csr_matrix(raw.shape) if stays else read_element(file[f"{prefix}X"], notes)
                    _fill(raw.varm, file, f"{prefix}varm", notes)
                    adata.raw = raw
    for note in notes:
        log.warning("%s: %s", path, note)
    return adata


def _fill(mapping: Any, file: h5py.File, slot: str, notes: list[str]) -> None:
    with optional(slot, notes):
        members = read_element(file[slot], notes) if slot in file else {}
        for name in members.dtype.names if isinstance(members, np.ndarray) else members:  # records, before anndata 0.7
            with optional(f"{slot}/{name}", notes):
                mapping[name] = members[name]


def from_anndata(adata: AnnData, options: ReadOptions, source: str, *, streams: bool) -> SourceCounts:
    """Checked counts, which may share the AnnData's arrays."""
    matrices = {"X": adata.X, "raw": None if adata.raw is None else adata.raw.X, **adata.layers}
    # From anndata 0.13, X is also the layer None.
    matrices = {name: matrix for name, matrix in matrices.items() if name and matrix is not None}

    def read(name: str) -> SourceCounts:
        var = in_memory(adata.var)
        var = _raw_var(in_memory(adata.raw.var), var) if name == "raw" and name not in adata.layers else var
        values = as_csr(matrices[name], source, streams=streams)
        return SourceCounts(source, values, in_memory(adata.obs).copy(), var.copy(), borrowed=True)

    return _with_earlier_drops(chosen_counts(matrices, read, options, source), adata.uns)


def _with_earlier_drops(counts: SourceCounts, uns: Any) -> SourceCounts:
    """What an earlier reading dropped still belongs in the account."""
    with suppress(KeyError, TypeError, ValueError):
        counts = replace(counts, empty_droplets=int(np.asarray(uns[EMPTY_DROPLETS])))
    with suppress(KeyError, TypeError):
        earlier = read_element(uns[CAVEATS], []) if isinstance(uns, h5py.Group) else uns[CAVEATS]
        counts = replace(counts, caveats=(*map(str, earlier), *counts.caveats))
    return counts


def _raw_var(raw: pd.DataFrame, var: pd.DataFrame) -> pd.DataFrame:
    """The genes of .raw, with the marks and names that were added to var after it was set aside."""
    var = var.loc[~var.index.duplicated(), var.columns.difference(raw.columns, sort=False)]
    marks = var.select_dtypes(bool).reindex(raw.index, fill_value=False)
    texts = var.loc[:, [kind.kind == "O" for kind in var.dtypes]].astype(str).reindex(raw.index, fill_value="")
    return pd.concat([raw, marks, texts], axis=1)


@contextmanager
def _open(path: Path) -> Iterator[h5py.File]:
    try:
        # The warnings are about old layouts and repeated names.
        with warnings.catch_warnings(action="ignore"), h5py.File(path, locking=hdf5_locking(path)) as file:
            yield file
    except TechrepError as error:
        raise error if str(path) in str(error) else type(error)(f"{path}: {error}") from None
    except Exception as error:  # h5py and anndata raise errors of every kind on a damaged file
        check_memory_after(error, path)
        if isinstance(error, OSError) and error.errno:
            held = " Does another program have it open for writing?" if isinstance(error, BlockingIOError) else ""
            raise InputError(f"{path}: cannot read: {os.strerror(error.errno)}.{held}") from error
        raise InputError(f"{path}: cannot read this HDF5 file, which may be damaged or cut short: {error}") from error


def _read_h5ad(matrix: Any, path: Path, streams: bool) -> SourceCounts:
    file, name, stored = matrix.file, matrix.name, declared_bytes(matrix)
    is_old = isinstance(matrix, h5py.Group) and "encoding-type" not in matrix.attrs
    # `as_csr` checks the memory of the matrices that it reads.
    check_declared_size(path, matrix_shape(matrix), 2 * stored if is_old else 0)
    if isinstance(matrix, h5py.Group):
        matrix = anndata.io.read_elem(matrix) if is_old else anndata.io.sparse_dataset(matrix)
    notes: list[str] = []
    obs, var = read_frame(file["obs"], notes), read_frame(file["var"], notes)
    if name in ("/raw/X", "/raw.X"):
        var = _raw_var(read_frame(file[name.removesuffix("X") + "var"], notes), var)
    return SourceCounts(str(path), as_csr(matrix, path, streams=streams), obs, var, tuple(notes))


def _read_loom(matrix: h5py.Dataset, path: Path) -> SourceCounts:
    file = matrix.file
    declared_bytes(matrix)
    check_declared_size(path, matrix.shape, 0)
    notes: list[str] = []
    obs = _loom_table(file["col_attrs"], _LOOM_CELL_IDS, matrix.shape[1], notes, path)
    var = _loom_table(file["row_attrs"], _LOOM_GENE_IDS, matrix.shape[0], notes, path)
    return SourceCounts(str(path), as_csr(matrix, path).T.tocsr(), obs, var, tuple(notes))


def _loom_table(
    group: h5py.Group, id_names: tuple[str, ...], length: int, notes: list[str], path: Path
) -> pd.DataFrame:
    columns = {name: values for name, values in read_element(group, notes).items() if np.shape(values) == (length,)}
    ids = next((name for name in id_names if name in columns), next(iter(columns)) if len(columns) == 1 else None)
    if ids is None:
        raise InputError(
            f"{path}: {group.name} has no names under any of {first_few(id_names, 10)}. It has {first_few(columns)}."
        )
    return named(columns.pop(ids)).assign(**columns)


def _read_cell_ranger(group: h5py.Group, path: Path) -> SourceCounts:
    declared_bytes(group["shape"])
    n_features, n_cells = map(int, group["shape"][:])
    check_declared_size(path, (n_features, n_cells), declared_bytes(group))
    if "features" in group:
        features = read_element(group["features"], [])
        var = named(features["id"], symbol=features["name"], feature_types=features.get("feature_type", ""))
    else:  # Cell Ranger 1 and 2
        var = named(read_element(group["genes"], []), symbol=read_element(group["gene_names"], []))
    arrays = tuple(group[name][:] for name in ("data", "indices", "indptr"))
    matrix = sparse.csr_matrix(arrays, shape=(n_cells, n_features))
    return SourceCounts(str(path), as_csr(matrix, path), named(read_element(group["barcodes"], [])), var)
