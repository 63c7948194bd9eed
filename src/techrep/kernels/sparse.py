"""Sums over, and parts of, a sparse cells x genes matrix, in one compiled pass each."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Protocol, TypeVar

import numpy as np
from numba import njit
from scipy.sparse import csr_array, issparse

from techrep.kernels.blocks import LazyMatrix, Matrix, blocks, by_cell, from_parts

Counts = TypeVar("Counts", csr_array, LazyMatrix)


class Rows(Protocol):
    """A cells x genes matrix that gives any of its cells when asked, and may not hold them till then."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def __getitem__(self, cells: np.ndarray) -> csr_array: ...


def whole(rows: Rows) -> csr_array:
    return rows if issparse(rows) else rows[np.arange(rows.shape[0])]


def some_rows(rows: Rows, cells: np.ndarray) -> csr_array:
    """rows[cells], for distinct cells in rising order, with no copy if those are all."""
    return whole(rows) if len(cells) == rows.shape[0] else rows[cells]


def unsigned(indices: np.ndarray) -> np.ndarray:
    """Indices as uint32, which spares compiled loops the check for negative ones."""
    return indices.astype(np.int32, copy=False).view(np.uint32)


def compiled_parts(matrix: csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Row starts, columns and values, in the one set of types that the kernels are compiled for."""
    return matrix.indptr.astype(np.int64), unsigned(matrix.indices), matrix.data


def membership_of(groups: np.ndarray) -> csr_array:
    """Groups x rows, for groups that are numbered from 0."""
    places = groups.astype(np.int32), np.arange(len(groups), dtype=np.int32)
    return csr_array((np.ones(len(groups), np.float32), places))


def places_among(genes: np.ndarray, n_genes: int) -> np.ndarray:
    """For each of `n_genes`, its place among these genes, or -1."""
    places = np.full(n_genes, -1, np.int32)
    places[genes] = np.arange(len(genes))
    return places


def select_genes(counts: Counts, genes: np.ndarray) -> Counts:
    """counts[:, genes], for genes in rising order."""
    if isinstance(counts, LazyMatrix):
        read = partial(_read_genes, counts.read, genes)
        return replace(counts, read=read, are_lengths_exact=False, n_genes=len(genes))
    columns = places_among(genes, counts.shape[1])
    # Pages that are never written take no memory.
    indices, data = np.empty(counts.nnz + 1, np.int32), np.empty(counts.nnz + 1, counts.dtype)
    return from_parts(_select(*compiled_parts(counts), columns, indices, data), indices, data, len(genes))


def _read_genes(read: Callable[[np.ndarray], csr_array], genes: np.ndarray, cells: np.ndarray) -> csr_array:
    return select_genes(read(cells), genes)


def cell_totals(counts: Matrix, weights: np.ndarray | None = None) -> np.ndarray:
    """`weights` are the genes'."""
    of_genes = None if weights is None else weights.astype(float)
    return by_cell(lambda block: _cell_totals(*compiled_parts(block), of_genes), counts)


def gene_sums(counts: Matrix, scale: np.ndarray | None = None, square_weights: np.ndarray | None = None) -> np.ndarray:
    """For each gene of counts * scale[:, None]: how many values are not zero, their sum and their sum of squares.

    `square_weights` weigh the cells in the last.
    """
    factors = [np.ones(counts.shape[0]) if each is None else each.astype(float) for each in (scale, square_weights)]
    sums = np.zeros((counts.shape[1], 3))
    for cells, block in blocks(counts):
        _add_gene_sums(*compiled_parts(block), *(each[cells] for each in factors), sums)
    return sums.T


@njit(cache=True, nogil=True, fastmath=True)
def _cell_totals(starts: np.ndarray, genes: np.ndarray, counts: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    totals = np.empty(len(starts) - 1)
    for cell in range(len(totals)):
        total = 0.0
        for entry in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
            total += counts[entry] if weights is None else counts[entry] * weights[genes[entry]]
        totals[cell] = total
    return totals


@njit(cache=True, nogil=True)
def _add_gene_sums(
    starts: np.ndarray, genes: np.ndarray, values: np.ndarray, scale: np.ndarray, weights: np.ndarray, sums: np.ndarray
) -> None:
    for cell in range(len(scale)):
        factor, weight = scale[cell], weights[cell]
        for entry in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
            gene, value = genes[entry], values[entry] * factor
            sums[gene, 0] += 1
            sums[gene, 1] += value
            sums[gene, 2] += value * value * weight


@njit(cache=True, nogil=True)
def _select(
    starts: np.ndarray,
    genes: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
) -> np.ndarray:
    indptr, at = np.zeros(len(starts), np.int64), np.uint64(0)
    for cell in range(len(starts) - 1):
        for entry in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
            column = columns[genes[entry]]
            indices[at], data[at] = column, values[entry]
            at += np.uint64(column >= 0)
        indptr[cell + 1] = at
    return indptr
