"""A count matrix with its annotations, as every robustness step takes it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xxhash
from anndata import AnnData
from scipy.sparse import csr_array, issparse

from techrep.errors import InputError, check_type, first_few, option
from techrep.io.cells.annotations import join_cell_table, read_cell_ids
from techrep.io.cells.counts import as_counts, read_files
from techrep.io.cells.hdf5 import read_whole_h5ad
from techrep.io.cells.joined_h5ad import join_h5ad
from techrep.io.cells.labels import as_labels
from techrep.io.cells.matrices import in_memory
from techrep.io.cells.options import ReadOptions
from techrep.io.cells.sources import count_files, is_zarr, source_labels
from techrep.io.cells.spikes import find_spikes
from techrep.io.cells.zarr_store import opened_zarr
from techrep.io.levels import refuse_look_alikes
from techrep.io.names import CAVEATS, EMPTY_DROPLETS, TOTAL_COLUMN, free_name
from techrep.io.tables import find_column
from techrep.kernels.blocks import Matrix, as_matrix, blocks, detected_genes, held, subset
from techrep.kernels.sparse import select_genes, whole
from techrep.noise.model import NoiseModel
from techrep.runtime.progress import log
from techrep.runtime.resources import require_memory

UNLISTED = "not in the table of cells"
BYTES_PER_ENTRY = 8


@dataclass(frozen=True)
class Dataset:
    """`adata` holds checked counts of every cell and feature. `files` are the inputs, which no output may replace."""

    adata: AnnData
    source: str
    origin: AnnData | tuple[Path, ...]  # the user's object, or the paths of the counts
    files: tuple[Path, ...] = ()
    replaced_columns: dict[str, pd.Series] = field(default_factory=dict)  # of obs, as they were before a cell table
    unlisted: tuple[int, ...] = ()  # the cells that a cell table lacks, as it does those that failed quality control
    _loaded: dict[tuple[bytes, bytes], csr_array] = field(default_factory=dict)

    def whole(self, *, matrices: bool = True, left: dict[str, Any] | None = None) -> AnnData:
        """The input with its layers, embeddings and own annotations. Formats that have none give just the counts.

        The options are those of `read_whole_h5ad`.
        """
        if isinstance(self.origin, AnnData):
            return self.origin
        files = count_files(self.origin)
        if len(files) == 1 and is_zarr(files[0]):
            with opened_zarr(files[0]) as adata:
                return adata
        h5ad = [file for file in files if file.suffix.lower() == ".h5ad"]
        if len(h5ad) == len(files) == 1:
            return read_whole_h5ad(files[0], matrices=matrices, left=left, cells=self.adata.obs_names)
        parts = [read_whole_h5ad(file, matrices=matrices) for file in h5ad] if h5ad == files else []
        if sum(part.n_obs for part in parts) != self.adata.n_obs:
            if h5ad and matrices:
                log.warning("Of %s, all but the counts, obs and var is left out of result.h5ad.", first_few(h5ad, 3))
            return self._as_read()
        joined, lost = join_h5ad(dict(zip(source_labels(files), parts, strict=True)))
        joined.obs = joined.obs.set_axis(self.adata.obs_names)
        if lost and matrices:
            log.warning("The files' %s cannot be joined, and is left out of result.h5ad.", first_few(lost, 20))
        return joined

    def with_user_slots(self, cells: AnnData) -> AnnData:
        """Give some of the cells the input's obsm and uns, and the account of what reading left out."""
        given = self.whole(matrices=False)
        names = _as_read_names(given)
        rows = slice(None) if names.equals(cells.obs_names) else names.get_indexer(cells.obs_names)
        for name, stored in given.obsm.items():
            values = in_memory(stored)
            is_table = isinstance(values, pd.DataFrame)
            cells.obsm[name] = values.iloc[rows].set_axis(cells.obs_names) if is_table else values[rows]
        cells.uns = {**given.uns, **self._left_out}
        return cells

    def _as_read(self) -> AnnData:
        obs = self.adata.obs.assign(**self.replaced_columns)
        return AnnData(self.adata.X, obs=obs, var=self.adata.var, uns=self._left_out)

    @property
    def _left_out(self) -> dict[str, Any]:
        return {EMPTY_DROPLETS: self.adata.uns.get(EMPTY_DROPLETS, 0), CAVEATS: list(self.adata.uns.get(CAVEATS, ()))}

    @property
    def is_listed(self) -> np.ndarray:
        return np.isin(np.arange(self.adata.n_obs), self.unlisted, invert=True)

    @cached_property
    def checksum(self) -> str:
        return content_checksum(self.adata.X, self.adata.obs_names, self.adata.var_names)

    def select(self, cells: np.ndarray, features: np.ndarray) -> Matrix:
        """The counts under these two masks. Large ones are neither loaded nor copied."""
        counts = as_matrix(self.adata.X)
        if cells.all() and features.all():
            return counts
        if not features.any():
            return csr_array((cells.sum(), 0), dtype=np.int32)
        counts = subset(counts, np.flatnonzero(cells))
        return held(counts if features.all() else select_genes(counts, np.flatnonzero(features)))

    def counts(self, cells: np.ndarray, features: np.ndarray) -> csr_array:
        """`select`, in memory. The fit and the replicates ask for the same counts, and share them."""
        if (key := (cells.tobytes(), features.tobytes())) not in self._loaded:
            self._loaded.clear()
            selected = self.select(cells, features)
            if not issparse(selected):
                require_memory(BYTES_PER_ENTRY * selected.nnz, f"Loading the counts of {self.source}")
            self._loaded[key] = whole(selected)
        return self._loaded[key]

    def genes(self, cells: np.ndarray | None = None, *, loaded: bool = True) -> AnnData:
        """The genes, without the spike-ins, of every cell or of those under a mask."""
        cells = np.ones(self.adata.n_obs, bool) if cells is None else cells
        return self._part(cells, ~find_spikes(self.adata.var)[0], loaded)

    def _part(self, cells: np.ndarray, genes: np.ndarray, loaded: bool) -> AnnData:
        obs = self.adata.obs if cells.all() else self.adata.obs[cells]
        counts = self.counts(cells, genes) if loaded else self.select(cells, genes)
        return AnnData(counts, obs=obs.copy(), var=self.adata.var[genes].copy())

    def to_check(self, model: NoiseModel | None) -> AnnData:
        """The cells that the model kept, or else those that are listed, with caveats on the others."""
        cells = self.observed(model, loaded=False) if model else self.genes(self.is_listed, loaded=False)
        cells = self.with_user_slots(cells)
        cells.uns[CAVEATS] += notes_on_dropped(model.dropped.values() if model else [UNLISTED] * len(self.unlisted))
        return cells

    def observed(self, model: NoiseModel, *, loaded: bool = True) -> AnnData:
        """The kept cells' genes: the matrix that the model makes replicates of."""
        if self.checksum != model.input_checksum:
            raise InputError(
                f"{self.source}: the model was fitted to another matrix ({len(model.cells):,} cells x "
                f"{len(model.is_spike):,} features; this one is {self.adata.n_obs:,} x {self.adata.n_vars:,}, with "
                "other names or counts). Give the same input and reading options as to `fit`, or fit this matrix; "
                f"{option('noise_from')} borrows another experiment's noise."
            )
        kept, genes = model.kept, ~model.is_spike
        if not genes.any():
            raise InputError(f"{self.source}: there are only spike-ins, and no genes to simulate or cluster.")
        cells = self._part(kept, genes, loaded)
        if (batch := model.settings["batch"]) and batch not in cells.obs:
            cells.obs[batch] = np.array(model.batch_names, object)[model.batches]
        return cells


def notes_on_dropped(reasons: Iterable[str]) -> list[str]:
    return [f"Dropped {count:,} cells: {reason}." for reason, count in Counter(reasons).items()]


def load_dataset(
    paths: Sequence[Path], reading: ReadOptions, cells: Path | None = None, others: Sequence[Path | None] = ()
) -> Dataset:
    known = read_cell_ids(cells) if cells else ()
    adata = read_files(paths, reading, cell_ids=known, streams=True)
    source = str(paths[0]) + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
    files = tuple(path for path in (*paths, cells, reading.spike_counts, *others) if path)
    return _annotated(Dataset(adata, source, tuple(paths), files), cells)


def as_dataset(adata: AnnData, reading: ReadOptions, cells: Path | None = None, others: Sequence[Path] = ()) -> Dataset:
    counts, files = (
        as_counts(adata, reading, cell_ids=read_cell_ids(cells) if cells else ()),
        tuple(path for path in (cells, *others) if path),
    )
    return _annotated(Dataset(counts, "The AnnData", adata, files), cells)


def _annotated(data: Dataset, cells: Path | None) -> Dataset:
    if cells is None:
        return data
    before = data.adata.obs
    obs, listed = join_cell_table(before, cells)
    data.adata.obs = obs
    replaced = {name: column for name, column in before.items() if not _same_labels(column, obs[name])}
    if replaced:
        log.warning(
            "%s: its %s differs from the column of that name in the counts, and is the one used. result.h5ad keeps "
            "both, the table's with _from_table after its name.",
            cells,
            first_few(replaced),
        )
    return replace(data, replaced_columns=replaced, unlisted=tuple(np.flatnonzero(~listed)))


def _same_labels(first: pd.Series, second: pd.Series) -> bool:
    if pd.api.types.is_float_dtype(first):
        # A table spells a number in its own way, and float32 with few digits.
        numbers = pd.to_numeric(second, errors="coerce")
        is_same = np.isclose(first.astype(float), numbers, rtol=1e-6, atol=0) | (
            first.isna() & as_labels(second).isna()
        )
        return bool(is_same.all())
    return first.equals(second) or as_labels(first).astype(str).tolist() == as_labels(second).astype(str).tolist()


def by_cell(table: pd.DataFrame, adata: AnnData) -> pd.DataFrame:
    """A table of the cells that were read, in the rows and with the names of the user's own object."""
    names = _as_read_names(adata)
    return (table if table.index.equals(names) else table.reindex(names)).set_axis(adata.obs_names)


def _as_read_names(adata: AnnData) -> pd.Index:
    return adata.obs_names.astype(str).str.strip()


def content_checksum(matrix: Matrix, cells: pd.Index, features: pd.Index) -> str:
    """Of names and values alone, so that the same data has one checksum in every file format."""
    digest = xxhash.xxh3_128("\n".join([*map(str, cells.tolist()), "", *map(str, features.tolist())]).encode())
    digest.update(np.concatenate([[0], np.cumsum(detected_genes(matrix), dtype=np.int64)]).data)
    for _, block in blocks(matrix):
        digest.update(np.ascontiguousarray(block.indices, np.int32).data)
    for _, block in blocks(matrix):
        digest.update(np.ascontiguousarray(block.data).data)
    return digest.hexdigest()


def annotation(obs: pd.DataFrame, name: str, for_option: str) -> pd.Series:
    """One column of the cell annotations, found in any letter case."""
    purpose = option(for_option)
    if obs.columns.empty:
        raise InputError(
            f"{purpose} names the column {name!r}, but the cells have no annotations. Give them with {option('cells')}."
        )
    return obs[find_column(obs, name, f"The cell annotations ({purpose})")]


def recorded_totals(cells: AnnData) -> np.ndarray | None:
    """Each cell's total over all genes, if only some genes are left and the input recorded it."""
    return np.maximum(cells.obs[TOTAL_COLUMN].to_numpy(float), 1) if TOTAL_COLUMN in cells.obs else None


def listed_columns(obs: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """The columns that a repeatable option names. Commas part them, unless a column has that very name."""
    for name in names:
        check_type("A column's name", name, str, "text")
    split = ([name] if name in obs else name.split(",") for name in names)
    return list(dict.fromkeys(name.strip() for group in split for name in group))


def integrated_columns(obs: pd.DataFrame, clustering: dict[str, Any]) -> list[str]:
    """Those that a label table's settings name, and that these cells have."""
    known = {str(name).casefold() for name in obs}
    return [name for name in (clustering.get("integrate") or "").split(",") if name.casefold() in known]


def integration_groups(obs: pd.DataFrame, columns: Sequence[str]) -> np.ndarray | None:
    """A row of group numbers for each column."""
    rows = [groups_of(obs, column, "integrate")[0] for column in listed_columns(obs, columns)]
    return np.array(rows) if rows else None


def labels_of(obs: pd.DataFrame, name: str, for_option: str) -> pd.Series:
    """A column that sorts the cells into groups, as categorical text."""
    column = annotation(obs, name, for_option)
    labels = pd.Series(as_labels(column), obs.index, name=column.name)
    refuse_look_alikes(labels, f"The cell annotations ({option(for_option)})", "cells")
    return labels


def groups_of(obs: pd.DataFrame, column: str, for_option: str) -> tuple[np.ndarray, list[str]]:
    """Each cell's number among the sorted values of a column, which every cell must have."""
    values = labels_of(obs, column, for_option).array
    if values.isna().any():
        cells = first_few(obs.index[values.isna()])
        raise InputError(f"{option(for_option)}: the column {column!r} has no value for the cell {cells}.")
    numbers, names = pd.factorize(values.to_numpy(object), sort=True)
    return numbers.astype(np.int64), names.tolist()


def batches_of(obs: pd.DataFrame, columns: Sequence[str], for_option: str) -> tuple[np.ndarray, list[str]]:
    """`groups_of` for several columns: each combination of their values is a batch."""
    factors = [groups_of(obs, column, for_option) for column in listed_columns(obs, columns)]
    combinations, numbers = np.unique([codes for codes, _ in factors], axis=1, return_inverse=True)
    batches: list[str] = []
    for codes in combinations.T:
        batches.append(
            free_name(" ".join(names[code] for code, (_, names) in zip(codes, factors, strict=True)), batches)
        )
    return numbers.ravel().astype(np.int64), batches
