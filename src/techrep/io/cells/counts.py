"""The one way in, and out, for single-cell counts."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData
from scipy import sparse

from techrep.errors import InputError, first_few
from techrep.io.cells import features, hdf5
from techrep.io.cells.h5ad_writer import write_h5ad
from techrep.io.cells.market import read_market, write_market
from techrep.io.cells.merge import merge_parts, with_spike_counts
from techrep.io.cells.options import ReadOptions
from techrep.io.cells.source_counts import SourceCounts
from techrep.io.cells.sources import count_files, source_labels
from techrep.io.cells.values import NotCountsError, as_whole_counts
from techrep.io.fields import as_fields
from techrep.io.tables import joined_lines
from techrep.runtime.progress import log

FORMATS = ("h5ad", "mtx", "tsv")
NOTES = "techrep_notes"
_DEFAULTS = ReadOptions()
_HDF5_SUFFIXES = (".h5ad", ".h5", ".hdf5", ".loom")
_R_SUFFIXES = (".rds", ".rda", ".rdata", ".qs", ".h5seurat")
_BESIDE_MATRIX = re.compile(r"(barcodes|features)\.tsv(\.gz)?|(Barcodes|Features)\.stats|Summary\.csv")
_MOST_NOTES = 20
_VALUES_AT_ONCE = 2**21


def read_counts(
    path: Path | str | Sequence[Path | str], options: ReadOptions = _DEFAULTS, *, cell_ids: Collection[str] = ()
) -> AnnData:
    """Read files or folders as one data set of cells x genes, with X a canonical int32 CSR matrix.

    `cell_ids` are names known to be cells; they show which way round a text matrix is.
    What was dropped or changed is logged, and listed in uns["techrep_notes"].
    """
    paths = [path] if isinstance(path, str | Path) else path
    return read_files([Path(path) for path in paths], options, cell_ids)


def read_files(paths: Sequence[Path], options: ReadOptions, cell_ids: Collection[str] = ()) -> AnnData:
    """`read_counts` for the steps. `cell_ids` are names known to be cells."""
    return _finished(_read_all(list(paths), options, cell_ids), options)


def as_counts(adata: AnnData, options: ReadOptions = _DEFAULTS, source: str = "the AnnData") -> AnnData:
    """What `read_counts` would give for this AnnData, which stays unchanged. The two may share their arrays."""
    if not isinstance(adata, AnnData):
        raise InputError(f"Counts must be an AnnData, not a {type(adata).__name__}.")
    return _finished(_checked(hdf5.from_anndata(adata, options.layer, source), options, adata), options)


def write_counts(adata: AnnData, path: Path | str, format: str) -> None:
    """Write counts as "h5ad", "mtx" (a folder) or "tsv" (genes in rows; gzipped if the name ends in .gz)."""
    path = Path(path)
    if format == "h5ad":
        write_h5ad(adata, path)
    elif format == "mtx":
        write_market(adata, path)
    elif format == "tsv":
        _write_tsv(adata, path)
    else:
        raise InputError(f"The format must be one of {first_few(FORMATS)}, not {format!r}.")


def _read_all(paths: list[Path], options: ReadOptions, cell_ids: Collection[str]) -> SourceCounts:
    files = count_files(paths)
    parts: list[SourceCounts] = []
    for file in files:
        part = _checked(_read_one(file, options, cell_ids, len(files) > 1), options, file)
        # Thousands of per-cell files then hold one list of genes between them.
        parts.append(replace(part, var=parts[0].var) if parts and part.var.equals(parts[0].var) else part)
    return parts[0] if len(parts) == 1 else merge_parts(parts, source_labels(files), options.join_genes)


def _read_one(file: Path, options: ReadOptions, cell_ids: Collection[str], one_of_many: bool) -> SourceCounts:
    if file.suffix.lower() in _HDF5_SUFFIXES:
        return hdf5.read_hdf5(file, options.layer)
    if file.suffix.lower() in _R_SUFFIXES:
        raise InputError(f"{file}: this is an R object. Export its counts as h5ad, Matrix Market or text.")
    if _BESIDE_MATRIX.fullmatch(file.name) or (file.name == "genes.tsv" and file.with_name("matrix.mtx").exists()):
        raise InputError(f"{file}: this file goes with a Matrix Market matrix, and holds no counts. Give its folder.")
    if options.layer not in (None, "X"):
        raise InputError(f"{file}: --layer {options.layer} was given, but only h5ad and loom files have layers.")
    if file.name.removesuffix(".gz").endswith(".mtx"):
        return read_market(file)
    from techrep.io.cells.text_counts import read_text_counts  # only text needs Numba

    return read_text_counts(file, options, cell_ids, one_of_many=one_of_many)


def _checked(part: SourceCounts, options: ReadOptions, origin: Path | AnnData) -> SourceCounts:
    part = features.only_genes(features.with_clean_names(part))
    if 0 in part.values.shape:
        raise InputError(f"{part.source}: there are no {'genes' if len(part.obs) else 'cells'} in it.")
    try:
        part = as_whole_counts(part, rounding=options.round)
    except NotCountsError as error:
        if layers := [name for name in hdf5.layers_with_counts(origin) if name != (options.layer or "X")]:
            raise InputError(
                f"{error} There are whole numbers in {first_few(layers)}: try --layer {layers[0]}."
            ) from None
        raise
    return part if options.keep_empty else features.without_empty_barcodes(part)


def _finished(part: SourceCounts, options: ReadOptions) -> AnnData:
    part = features.with_unique_names(part)
    if options.spike_counts is not None:
        plain = ReadOptions(strand=options.strand, round=options.round, keep_empty=True)
        spikes = _read_all([Path(options.spike_counts)], plain, part.obs.index)
        if not spikes.var.index.is_unique:
            repeated = spikes.var.index[spikes.var.index.duplicated()]
            raise InputError(f"{spikes.source}: the spike-in {first_few(repeated.unique())} is in more than one row.")
        part = with_spike_counts(part, spikes)
    notes = list(dict.fromkeys(part.notes))
    for note in notes[:_MOST_NOTES]:
        log.warning("%s: %s", part.source, note)
    if len(notes) > _MOST_NOTES:
        log.warning("%s: %d more notes like these.", part.source, len(notes) - _MOST_NOTES)
    return AnnData(part.values, obs=part.obs, var=part.var, uns={NOTES: notes})


def _write_tsv(adata: AnnData, path: Path) -> None:
    cells, genes = (as_fields(pa.array(map(str, names), pa.string())) for names in (adata.obs_names, adata.var_names))
    by_gene = sparse.csr_matrix(adata.X.T)
    step = max(_VALUES_AT_ONCE // adata.n_obs, 1)
    with pa.output_stream(path) as stream:
        stream.write("\t".join(["gene", *cells.to_pylist()]).encode() + b"\n")
        for start in range(0, adata.n_vars, step):
            block = by_gene[start : start + step].toarray()
            fields = pa.array(block.ravel()).cast(pa.int64()).cast(pa.string())
            rows = pc.binary_join(pa.ListArray.from_arrays(np.arange(0, block.size + 1, adata.n_obs), fields), "\t")
            stream.write(joined_lines(pc.binary_join_element_wise(genes[start : start + step], rows, "\t")))
