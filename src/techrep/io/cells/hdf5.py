"""Counts in HDF5 files (h5ad, loom and Cell Ranger's), and in an AnnData in memory."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from techrep.errors import InputError, first_few
from techrep.io.cells.h5ad_elements import declared_bytes, optional, read_element, read_frame
from techrep.io.cells.source_counts import SourceCounts, named
from techrep.io.limits import check_declared_size
from techrep.runtime.progress import log
from techrep.runtime.resources import require_memory

_VALUES_AT_ONCE = 2**23
_SAMPLE = 100_000
_LOOM_CELL_IDS = ("CellID", "obs_names", "_index", "cell_id", "cell_names", "barcode", "index")
_LOOM_GENE_IDS = ("Accession", "var_names", "_index", "id", "gene_id", "Gene", "gene_names", "index")


def read_hdf5(path: Path, layer: str | None) -> SourceCounts:
    with _open(path) as file:
        if "obs" in file and "var" in file:
            return _read_h5ad(file, path, layer)
        if "row_attrs" in file and "col_attrs" in file:
            return _read_loom(file, path, layer)
        groups = [group for group in file.values() if isinstance(group, h5py.Group) and "indptr" in group]
        if not groups:
            raise InputError(
                f"{path}: this HDF5 file is not h5ad, loom or a Cell Ranger matrix. It has {first_few(file)}."
            )
        if len(groups) > 1:
            raise InputError(
                f"{path}: it holds one matrix for each of the genomes {first_few(file)}. Give one's folder."
            )
        _choose({"X": None}, layer, path)
        return _read_cell_ranger(groups[0], path)


def read_whole_h5ad(path: Path | str) -> AnnData:
    """All of an h5ad, with its names and values as they are. What cannot be read is left out, under a warning."""
    notes: list[str] = []
    with _open(Path(path)) as file:
        if "obs" not in file or "var" not in file:
            raise InputError(f"{path}: this HDF5 file is not h5ad. It has {first_few(file)}.")
        adata = AnnData(obs=read_frame(file["obs"], notes), var=read_frame(file["var"], notes))
        with optional("X", notes):
            adata.X = read_element(file["X"], notes) if "X" in file else None
        for slot in ("layers", "obsm", "varm", "obsp", "varp", "uns"):
            _fill(getattr(adata, slot), file, slot, notes)
        for prefix in ("raw/", "raw."):
            with optional("raw", notes):
                if f"{prefix}X" in file:
                    raw = AnnData(read_element(file[f"{prefix}X"], notes), var=read_frame(file[f"{prefix}var"], notes))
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


def from_anndata(adata: AnnData, layer: str | None, source: str) -> SourceCounts:
    name = _choose(_anndata_slots(adata), layer, source)
    var = adata.raw.var if name == "raw" and name not in adata.layers else adata.var
    return SourceCounts(
        source, _as_csr(_anndata_slots(adata)[name], source), adata.obs.copy(), var.copy(), borrowed=True
    )


def layers_with_counts(data: Path | AnnData) -> list[str]:
    """The layers whose first values are whole numbers, to suggest when the chosen one holds no counts."""
    if isinstance(data, AnnData):
        return _whole(_anndata_slots(data))
    with suppress(InputError), _open(data) as file:
        return _whole(_file_slots(file))
    return []


def _whole(slots: Mapping[str, Any]) -> list[str]:
    def first_values(matrix: Any) -> np.ndarray:
        if isinstance(matrix, h5py.Group):
            return matrix["data"][:_SAMPLE]
        rows = matrix[:20, :_SAMPLE]
        return rows.data if sparse.issparse(rows) else np.asarray(rows)

    samples = {name: first_values(matrix) for name, matrix in slots.items()}
    numeric = {name: values for name, values in samples.items() if values.dtype.kind in "iuf" and values.any()}
    return [name for name, values in numeric.items() if (np.abs(np.rint(values)) == values).all()]


@contextmanager
def _open(path: Path) -> Iterator[h5py.File]:
    try:
        # The warnings are about old layouts and repeated names.
        with warnings.catch_warnings(action="ignore"), h5py.File(path, "r") as file:
            yield file
    except InputError:
        raise
    except Exception as error:  # h5py and anndata raise errors of every kind on a damaged file
        raise InputError(f"{path}: cannot read this HDF5 file, which may be damaged or cut short: {error}") from error


def _anndata_slots(adata: AnnData) -> dict[str, Any]:
    slots = {"X": adata.X, "raw": None if adata.raw is None else adata.raw.X, **adata.layers}
    return {name: matrix for name, matrix in slots.items() if name and matrix is not None}


def _file_slots(file: h5py.File) -> dict[str, Any]:
    slots = {"X": file.get("X", file.get("matrix")), "raw": file.get("raw/X", file.get("raw.X"))}
    slots.update(file.get("layers", {}).items())
    return {name: node for name, node in slots.items() if node is not None}


def _choose(slots: Mapping[str, Any], layer: str | None, source: object) -> str:
    if (layer or "X") not in slots:
        choices = f"Choose among {first_few(slots, 20)} with --layer." if slots else "It holds no values at all."
        raise InputError(f"{source}: there is no {f'layer {layer!r}' if layer else 'matrix X'}. {choices}")
    return layer or "X"


def _read_h5ad(file: h5py.File, path: Path, layer: str | None) -> SourceCounts:
    slots = _file_slots(file)
    matrix = slots[_choose(slots, layer, path)]
    notes: list[str] = []
    var = file[matrix.name[:-1] + "var"] if matrix.name in ("/raw/X", "/raw.X") else file["var"]
    stored = declared_bytes(matrix)
    if isinstance(matrix, h5py.Dataset):
        check_declared_size(path, matrix.shape, 0)
    else:
        by_cell = matrix.attrs.get("encoding-type") == "csr_matrix"
        shape = matrix.attrs.get("shape", matrix.attrs.get("h5sparse_shape"))
        check_declared_size(path, tuple(map(int, shape)), stored * (1 if by_cell else 2))
        matrix = anndata.io.read_elem(matrix)
    obs, var = read_frame(file["obs"], notes), read_frame(var, notes)
    return SourceCounts(str(path), _as_csr(matrix, path), obs, var, tuple(notes))


def _read_loom(file: h5py.File, path: Path, layer: str | None) -> SourceCounts:
    slots = _file_slots(file)
    matrix = slots[_choose(slots, layer, path)]
    declared_bytes(matrix)
    check_declared_size(path, matrix.shape, declared_bytes(file["row_attrs"], file["col_attrs"]))
    obs, var = (
        _loom_table(file["col_attrs"], _LOOM_CELL_IDS, path),
        _loom_table(file["row_attrs"], _LOOM_GENE_IDS, path),
    )
    return SourceCounts(str(path), _as_csr(matrix, path).T.tocsr(), obs, var)


def _loom_table(group: h5py.Group, id_names: tuple[str, ...], path: Path) -> pd.DataFrame:
    columns = {name: _values(node) for name, node in group.items() if getattr(node, "ndim", 0) == 1}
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
        ids, symbols, kinds = (_values(group["features"][name]) for name in ("id", "name", "feature_type"))
        var = named(ids, symbol=symbols, feature_types=kinds)
    else:  # Cell Ranger 1 and 2
        var = named(_values(group["genes"]), symbol=_values(group["gene_names"]))
    arrays = tuple(group[name][:] for name in ("data", "indices", "indptr"))
    matrix = sparse.csr_matrix(arrays, shape=(n_cells, n_features))
    return SourceCounts(str(path), _as_csr(matrix, path), named(_values(group["barcodes"])), var)


def _values(dataset: h5py.Dataset) -> np.ndarray:
    return dataset.asstr("utf-8")[:] if h5py.check_string_dtype(dataset.dtype) else dataset[:]


def _as_csr(matrix: Any, source: object) -> sparse.csr_matrix:
    """Any matrix as CSR, which shares the arrays of one that is CSR already."""
    if hasattr(matrix, "to_memory"):  # of an AnnData backed by its file
        matrix = matrix.to_memory()
    if matrix.ndim != 2 or matrix.dtype.kind not in "iuf":
        raise InputError(f"{source}: the matrix holds values of type {matrix.dtype}, not a table of counts.")
    if sparse.issparse(matrix):
        if matrix.format in ("csr", "csc"):
            _check_indices(matrix, source)
        return sparse.csr_matrix(matrix)
    # Whole chunks at a time, so that none is decompressed twice.
    unit = matrix.chunks[0] if isinstance(matrix, h5py.Dataset) and matrix.chunks else 1
    step = max(_VALUES_AT_ONCE // max(matrix.shape[1], 1) // unit, 1) * unit
    kind = np.float32 if matrix.dtype == np.float16 else matrix.dtype.newbyteorder("=")
    blocks, held = [], 0
    for start in range(0, max(matrix.shape[0], 1), step):
        require_memory(held + 8 * min(step, matrix.shape[0]) * matrix.shape[1], f"Reading {source}")
        blocks.append(sparse.csr_matrix(np.asarray(matrix[start : start + step], dtype=kind)))
        held += 8 * blocks[-1].nnz
    return sparse.vstack(blocks, format="csr")


def _check_indices(matrix: Any, source: object) -> None:
    """SciPy and the compiled loops trust the indices, so a damaged file could crash them."""
    length = matrix.shape[1 if matrix.format == "csr" else 0]
    unsigned = matrix.indices.view(f"u{matrix.indices.itemsize}")  # a negative index becomes a huge one
    if (np.diff(matrix.indptr) < 0).any() or (len(unsigned) and unsigned.max() >= length):
        raise InputError(f"{source}: the sparse matrix is damaged: its indices point outside it.")
