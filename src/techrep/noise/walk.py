"""The sparse walk that every sampler shares: visit the non-zero counts, and only those zeros that may change.

Each zero is hit by a Poisson process, whose rate is a sum over a few profiles of genes. Drawing the hits costs time in
proportion to their number, and a zero that is never hit stays zero without being looked at.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros
from scipy.sparse import csr_array

from techrep.kernels.sparse import compiled_parts, from_parts
from techrep.noise.randomness import alias_table, draw_alias, new_key, random_bits

# A block's working arrays stay in the processor's cache. The size is part of what a seed means.
BLOCK_ENTRIES = 2**17


class Block(NamedTuple):
    """The entries to draw again in some consecutive cells, laid out like a CSR matrix."""

    first_cell: int
    starts: np.ndarray
    genes: np.ndarray
    observed: np.ndarray


@dataclass(frozen=True)
class ZeroHits:
    """Profiles of hit rates over genes. The genes in `always` are visited in every cell instead."""

    always: np.ndarray
    totals: np.ndarray
    tables: np.ndarray

    @classmethod
    def of(cls, profiles: np.ndarray, always: np.ndarray) -> "ZeroHits":
        rates = np.where(always, 0.0, profiles)
        return cls(always, rates.sum(axis=1), np.concatenate([alias_table(profile) for profile in rates]))


def redraw(
    counts: csr_array,
    hits: ZeroHits,
    cell_weights: np.ndarray,
    draw: Callable[[Block], np.ndarray],
    rng: np.random.Generator,
) -> csr_array:
    """A new matrix, with `draw` applied to the non-zero counts and the zeros hit at rate cell_weights @ profiles."""
    n_cells, n_genes = counts.shape
    n_hits = rng.poisson(cell_weights * hits.totals)
    most_entries = np.minimum(np.diff(counts.indptr) + n_hits.sum(axis=1) + hits.always.sum(), n_genes)
    room = np.concatenate([[0], np.cumsum(most_entries)])
    borders = np.unique(np.append(np.searchsorted(room, np.arange(0, room[-1] + 1, BLOCK_ENTRIES)), n_cells))
    always = np.packbits(np.pad(hits.always, (0, -n_genes % 64)), bitorder="little").view("<u8")
    source = compiled_parts(counts)
    row = np.zeros(n_genes, np.int32)
    block_genes, block_counts = (
        np.empty(BLOCK_ENTRIES + n_genes, np.uint32),
        np.empty(BLOCK_ENTRIES + n_genes, np.int32),
    )
    # Pages that are never written take no memory, so the generous bound is free.
    indptr = np.zeros(n_cells + 1, np.int64)
    indices, data = np.empty(room[-1] + 1, np.int32), np.empty(room[-1] + 1, np.int32)
    for first, last in zip(borders[:-1].tolist(), borders[1:].tolist(), strict=True):
        starts = _visit(*source, first, last, always, n_hits, hits.tables, new_key(rng), row, block_genes, block_counts)
        block = Block(first, starts, block_genes[: starts[-1]], block_counts[: starts[-1]])
        _append_nonzero(first, starts, block.genes, draw(block), indptr, indices, data)
    return from_parts(indptr, indices, data, n_genes)


@njit(inline="always")
def _mark(marks: np.ndarray, gene: np.uint64) -> None:
    marks[gene >> np.uint64(6)] |= np.uint64(1) << (gene & np.uint64(63))


@njit(cache=True)
def _visit(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    first: int,
    last: int,
    always: np.ndarray,
    n_hits: np.ndarray,
    tables: np.ndarray,
    key: np.uint64,
    row: np.ndarray,
    genes: np.ndarray,
    observed: np.ndarray,
) -> np.ndarray:
    """List each cell's entries in order of gene. A bitmap merges the sources, which spares a sort."""
    starts = np.zeros(last - first + 1, np.uint64)
    n_genes, at, drawn = np.uint64(len(row)), np.uint64(0), 0
    marks_of = np.zeros((last - first, len(always)), np.uint64)
    # One profile at a time for all the cells, while its table is in the cache.
    for profile in range(n_hits.shape[1]):
        table_start = np.uint64(profile) * n_genes
        for cell in range(first, last):
            marks = marks_of[cell - first]
            for hit in range(drawn, drawn + n_hits[cell, profile]):
                _mark(marks, draw_alias(tables, table_start, n_genes, random_bits(key, hit)))
            drawn += n_hits[cell, profile]
    for cell in range(first, last):
        marks = marks_of[cell - first]
        for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            row[indices[entry]] = data[entry]
            _mark(marks, np.uint64(indices[entry]))
        for word in range(len(marks)):
            bits = marks[word] | always[word]
            while bits:
                gene = np.uint64(word * 64) + np.uint64(trailing_zeros(bits))
                genes[at], observed[at] = gene, row[gene]
                row[gene] = 0
                at += np.uint64(1)
                bits &= bits - np.uint64(1)
        starts[cell - first + 1] = at
    return starts


@njit(cache=True)
def _append_nonzero(
    first: int,
    starts: np.ndarray,
    genes: np.ndarray,
    values: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
) -> None:
    at = np.uint64(indptr[first])
    for cell in range(len(starts) - 1):
        for entry in range(starts[cell], starts[cell + 1]):
            # Write always and advance sometimes: a branch here would be mispredicted half the time.
            indices[at], data[at] = genes[entry], values[entry]
            at += np.uint64(values[entry] > 0)
        indptr[first + cell + 1] = at
