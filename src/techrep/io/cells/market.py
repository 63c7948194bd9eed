"""Matrix Market folders, as Cell Ranger and STARsolo write them."""

import gzip
import re
import warnings
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData
from scipy import sparse

from techrep.errors import InputError
from techrep.io.cells.source_counts import SourceCounts, named
from techrep.io.fields import as_fields, from_fields
from techrep.io.limits import check_declared_size
from techrep.io.tables import joined_lines
from techrep.io.text import is_id_heading, next_line, open_text, split_line

WRITTEN_FILES = ("matrix.mtx.gz", "features.tsv.gz", "barcodes.tsv.gz")
_LINES_AT_ONCE = 2**20
_BYTES_PER_ENTRY = 28  # as triplets and as CSR


def read_market(path: Path) -> SourceCounts:
    # SciPy's mmread reads 1.5 or 1e+05 as 1 under an "integer" banner, and crashes on some damaged files.
    with open_text(path) as stream:
        n_rows, n_columns, n_entries = _read_sizes(stream, path)
        check_declared_size(path, (n_rows, n_columns), _BYTES_PER_ENTRY * n_entries)
        cells, features = _read_names(path, ("barcodes",)), _read_names(path, ("features", "genes"))
        cells, features = (_less_heading(lines, (n_rows, n_columns)) for lines in (cells, features))
        if (len(features), len(cells)) not in ((n_rows, n_columns), (n_columns, n_rows)):
            raise InputError(
                f"{path}: the matrix is {n_rows:,} x {n_columns:,}, "
                f"but the files beside it name {len(features):,} features and {len(cells):,} barcodes."
            )
        rows, columns, values = _read_entries(stream, path, (n_rows, n_columns), n_entries)
    places = (columns, rows) if (len(features), len(cells)) == (n_rows, n_columns) else (rows, columns)
    matrix = sparse.csr_matrix((values, places), shape=(len(cells), len(features)))
    var = named(_field(features, 0), symbol=_field(features, 1))
    if any(kinds := _field(features, 2)):
        var["feature_types"] = kinds
    return SourceCounts(str(path), matrix, named(_field(cells, 0)), var)


def _read_sizes(stream: TextIO, path: Path) -> tuple[int, ...]:
    banner = next_line(stream, path)
    if not re.fullmatch(
        r"%%MatrixMarket\s+matrix\s+coordinate\s+(integer|real|unsigned-integer)\s+general\s*", banner, re.I
    ):
        raise InputError(
            f"{path}: counts need a Matrix Market file of the kind 'coordinate integer general' or "
            f"'coordinate real general'. This one starts with {banner.strip()[:70]!r}."
        )
    while (line := next_line(stream, path)).startswith("%") or line.isspace():
        pass
    if not re.fullmatch(r"\s*([0-9]{1,30}\s+){3}", line):
        raise InputError(f"{path}: the line with the matrix's size is missing. In its place is {line.strip()[:70]!r}.")
    return tuple(map(int, line.split()))


def _read_entries(
    stream: TextIO, path: Path, shape: tuple[int, int], n_entries: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    places, values = np.empty((2, n_entries), dtype=np.int32), np.empty(n_entries)
    done = 0
    try:
        with warnings.catch_warnings(action="ignore"):  # NumPy warns of the empty read at the end
            while len(lines := np.loadtxt(stream, comments="%", max_rows=_LINES_AT_ONCE, ndmin=2)):
                start, done = done, done + len(lines)
                if done > n_entries:
                    break
                at = lines[:, :2]
                if lines.shape[1] != 3 or not ((at >= 1) & (at <= shape) & (at == np.rint(at))).all():
                    raise ValueError(f"an entry is not a row, a column and a count within {shape[0]} x {shape[1]}")
                places[:, start:done], values[start:done] = at.T - 1, lines[:, 2]
    except UnicodeDecodeError:
        raise
    except ValueError as error:
        raise InputError(f"{path}: the file is damaged: {str(error).split(';')[0].rstrip('.')}.") from error
    if done != n_entries:
        found = "more" if done > n_entries else f"only {done:,}: it is cut short"
        raise InputError(f"{path}: the file declares {n_entries:,} entries and holds {found}.")
    return places[0], places[1], values


def _read_names(matrix: Path, stems: tuple[str, ...]) -> list[str]:
    """The lines of the barcode or feature file, which shares any prefix of the matrix's name."""
    prefix = re.sub(r"(matrix)?\.mtx(\.gz)?$", "", matrix.name)
    names = [f"{start}{stem}.tsv{end}" for start in (prefix, "") for stem in stems for end in ("", ".gz")]
    path = next((matrix.with_name(name) for name in names if matrix.with_name(name).is_file()), None)
    if path is None:
        raise InputError(f"{matrix}: there is no {names[0]} or {names[1]} beside it.")
    with open_text(path) as stream:
        return [line for line in iter(lambda: next_line(stream, path), "") if not line.isspace()]


def _less_heading(lines: list[str], shape: tuple[int, int]) -> list[str]:
    return lines[1:] if lines and len(lines) - 1 in shape and is_id_heading(lines[0].split()[0].strip('"')) else lines


def _field(lines: list[str], at: int) -> list[str]:
    rows = (split_line(line, "\t") if '"' in line else line.split("\t") for line in lines)
    return from_fields(pa.array([row[at] if at < len(row) else "" for row in rows], pa.string())).to_pylist()


def write_market(adata: AnnData, folder: Path) -> None:
    """Write Cell Ranger's layout, which scanpy and Seurat read."""
    folder.mkdir(parents=True, exist_ok=True)
    ids = _fields(adata.var_names)
    symbols = _fields(adata.var["symbol"]) if "symbol" in adata.var else ids
    with _gzipped(folder / "features.tsv.gz") as stream:
        stream.write(joined_lines(pc.binary_join_element_wise(ids, symbols, "Gene Expression", "\t")))
    with _gzipped(folder / "barcodes.tsv.gz") as stream:
        stream.write(joined_lines(_fields(adata.obs_names)))
    counts = sparse.csr_matrix(adata.X)
    with _gzipped(folder / "matrix.mtx.gz") as stream:
        stream.write(b"%%MatrixMarket matrix coordinate integer general\n")
        stream.write(f"{adata.n_vars} {adata.n_obs} {counts.nnz}\n".encode())
        for start in range(0, counts.nnz, _LINES_AT_ONCE):
            at = np.arange(start, min(start + _LINES_AT_ONCE, counts.nnz))
            numbers = (counts.indices[at] + 1, np.searchsorted(counts.indptr, at, side="right"), counts.data[at])
            fields = [pa.array(column).cast(pa.int64()).cast(pa.string()) for column in numbers]
            stream.write(joined_lines(pc.binary_join_element_wise(*fields, " ")))


def _fields(names: pd.Index | pd.Series) -> pa.Array:
    return as_fields(pa.array(map(str, names), pa.string()))


def _gzipped(path: Path) -> gzip.GzipFile:
    return gzip.GzipFile(path, "wb", compresslevel=1, mtime=0)  # no time stamp: the same counts give the same bytes
