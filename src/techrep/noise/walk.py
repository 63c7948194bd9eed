"""The sparse walk that every sampler shares: visit the non-zero counts, and only those zeros that may change.

Each zero is hit by a Poisson process, whose rates follow its cell's profile of genes. Drawing the hits costs time in
proportion to their number, and a zero that is never hit stays zero without being looked at.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros
from scipy.sparse import csr_array

from techrep.kernels.sparse import compiled_parts, from_parts
from techrep.noise.randomness import alias_table, draw_alias, new_key, random_bits

# A block's working arrays stay in the processor's cache. The size is part of what a seed means.
BLOCK_ENTRIES = 2**17
# The hits of this many blocks are drawn together, one profile at a time, while its table is in the cache.
BLOCKS_HIT_TOGETHER = 16


class Block(NamedTuple):
    """The entries to draw again in some consecutive cells, laid out like a CSR matrix."""

    first_cell: int
    starts: np.ndarray
    genes: np.ndarray
    observed: np.ndarray


@dataclass(frozen=True)
class ZeroHits:
    """Profiles of hit rates over genes. The genes that a profile marks as `always` are visited in all its cells."""

    always: np.ndarray  # a bitmap for each profile
    n_always: np.ndarray
    totals: np.ndarray
    tables: np.ndarray

    @classmethod
    def of(cls, profiles: np.ndarray, always: np.ndarray) -> "ZeroHits":
        always = np.broadcast_to(always, profiles.shape)
        rates = np.where(always, 0.0, profiles).astype(float)
        bitmaps = np.packbits(np.pad(always, ((0, 0), (0, -always.shape[1] % 64))), axis=1, bitorder="little")
        tables = np.concatenate([alias_table(profile) for profile in rates])
        return cls(np.ascontiguousarray(bitmaps).view("<u8"), always.sum(axis=1), rates.sum(axis=1), tables)


def redraw(
    counts: csr_array,
    hits: ZeroHits,
    profile: np.ndarray,
    rate: np.ndarray | float,
    draw: Callable[[Block], np.ndarray],
    rng: np.random.Generator,
) -> csr_array:
    """A new matrix, with `draw` applied to the non-zero counts, and the zeros hit at `rate` times the profile."""
    n_cells, n_genes = counts.shape
    n_hits = rng.poisson(rate * hits.totals[profile])
    most_entries = np.minimum(np.diff(counts.indptr) + n_hits + hits.n_always[profile], n_genes)
    room = np.concatenate([[0], np.cumsum(most_entries)])
    borders = np.unique(np.append(np.searchsorted(room, np.arange(0, room[-1] + 1, BLOCK_ENTRIES)), n_cells))
    profile, hit_starts = profile.astype(np.int64), np.empty(n_cells + 1, np.int64)
    source = *compiled_parts(counts), hits.always, profile
    row = np.zeros(n_genes, np.int32)
    block_genes, block_counts = (
        np.empty(BLOCK_ENTRIES + n_genes, np.uint32),
        np.empty(BLOCK_ENTRIES + n_genes, np.int32),
    )
    # Pages that are never written take no memory, so the generous bound is free.
    indptr = np.zeros(n_cells + 1, np.int64)
    indices, data = np.empty(room[-1] + 1, np.int32), np.empty(room[-1] + 1, np.int32)
    for number, (first, last) in enumerate(pairwise(borders.tolist())):
        if not number % BLOCKS_HIT_TOGETHER:
            cells = np.arange(first, borders[min(number + BLOCKS_HIT_TOGETHER, len(borders) - 1)])
            hit_starts[first : cells[-1] + 2] = np.append(0, np.cumsum(n_hits[cells]))
            hit = _hit_genes(hits.tables, n_genes, profile, cells, hit_starts, new_key(rng))
        starts = _visit(*source, hit_starts, hit, first, last, row, block_genes, block_counts)
        block = Block(first, starts, block_genes[: starts[-1]], block_counts[: starts[-1]])
        _append_nonzero(first, starts, block.genes, draw(block), indptr, indices, data)
    return from_parts(indptr, indices, data, n_genes)


@njit(inline="always")
def _mark(marks: np.ndarray, gene: np.uint64) -> None:
    marks[gene >> np.uint64(6)] |= np.uint64(1) << (gene & np.uint64(63))


@njit(cache=True)
def _hit_genes(
    tables: np.ndarray, n_genes: int, profile: np.ndarray, cells: np.ndarray, starts: np.ndarray, key: np.uint64
) -> np.ndarray:
    genes, size = np.empty(starts[cells[-1] + 1], np.uint32), np.uint64(n_genes)
    for cell in cells[np.argsort(profile[cells])]:
        table_start = np.uint64(profile[cell]) * size
        for hit in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
            genes[hit] = draw_alias(tables, table_start, size, random_bits(key, hit))
    return genes


@njit(cache=True)
def _visit(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    always: np.ndarray,
    profile: np.ndarray,
    hit_starts: np.ndarray,
    hit: np.ndarray,
    first: int,
    last: int,
    row: np.ndarray,
    genes: np.ndarray,
    observed: np.ndarray,
) -> np.ndarray:
    """List each cell's entries in order of gene. A bitmap merges the sources, which spares a sort."""
    starts = np.zeros(last - first + 1, np.uint64)
    at = np.uint64(0)
    for cell in range(first, last):
        marks = always[profile[cell]].copy()
        for gene in hit[hit_starts[cell] : hit_starts[cell + 1]]:
            _mark(marks, np.uint64(gene))
        for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            row[indices[entry]] = data[entry]
            _mark(marks, np.uint64(indices[entry]))
        for word in range(len(marks)):
            bits = marks[word]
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
