"""Rewrite counts, or a typed table, in a clean form."""

from collections.abc import Sequence
from pathlib import Path

from techrep.errors import InputError
from techrep.io.cells.options import ReadOptions
from techrep.io.names import EMPTY_DROPLETS
from techrep.io.output import already_there, atomic_path, protect_inputs
from techrep.io.tables import read_table, write_table

_FORMATS = {".h5ad": "h5ad", ".tsv": "tsv", ".mtx": "mtx", "": "mtx"}


def convert_counts(
    inputs: Sequence[Path], out: Path, reading: ReadOptions, *, overwrite: bool = False
) -> dict[str, int]:
    """Write the inputs as one matrix, in the format that `out` ends in, and return its size."""
    from techrep.io.cells.counts import read_files, write_counts
    from techrep.io.cells.market import WRITTEN_FILES
    from techrep.io.cells.sources import count_files

    format = "tsv" if out.name.endswith(".tsv.gz") else _FORMATS.get(out.suffix)
    if format is None:
        raise InputError(f"{out}: the name must end in .h5ad, .tsv or .tsv.gz, or name a Matrix Market folder.")
    protect_inputs([out], count_files([*inputs, *([reading.spike_counts] if reading.spike_counts else [])]))
    if out.is_dir() and (format != "mtx" or any(item.name not in WRITTEN_FILES for item in out.iterdir())):
        raise InputError(f"{out} is a folder with other things in it. Choose another path.")
    if format == "mtx" and out.is_file():
        raise InputError(f"{out} is a file, and Matrix Market output needs a folder.")
    if out.is_dir() and any(out.iterdir()) and not overwrite:
        raise already_there(out)
    adata = read_files(inputs, reading)
    with atomic_path(out, overwrite=overwrite or format == "mtx") as scratch:
        write_counts(adata, scratch, format)
    size = {"cells": adata.n_obs, "genes": adata.n_vars, "nonzeros": adata.X.nnz}
    return size | ({"empty_droplets": adata.uns[EMPTY_DROPLETS]} if adata.uns[EMPTY_DROPLETS] else {})


def convert_table(source: Path, out: Path, *, overwrite: bool = False) -> dict[str, int]:
    """Write a typed table as clean TSV, and return its size."""
    if out.is_dir() or out.suffix.lower() in (".csv", ".xlsx", ".gz"):
        raise InputError(f"{out}: a table is written as plain TSV, so give a file name that ends in .tsv.")
    protect_inputs([out], [source])
    table = read_table(source, categorical=True)
    with atomic_path(out, overwrite=overwrite) as scratch:
        write_table(table, scratch)
    return {"rows": len(table), "columns": table.shape[1]}
