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

from techrep.kernels.blocks import from_parts
from techrep.kernels.sparse import compiled_parts
from techrep.noise.randomness import alias_table, draw_alias, new_key, random_bits

# A block's working arrays stay in the processor's cache.
BLOCK_ENTRIES = 2**17
# The hits of this many blocks are drawn together, one profile at a time, while its table is in the cache.
BLOCKS_HIT_TOGETHER = 16


class Block(NamedTuple):
    """The entries to draw again in some cells, laid out like a CSR matrix."""

    cells: np.ndarray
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


class Redrawn:
    """A new matrix, with `draw` applied to the non-zero counts, and the zeros hit at `rate` times the profile.

    Only the cells that are asked for are drawn, so a large replicate need never be held whole.
    """

    def __init__(
        self,
        counts: csr_array,
        hits: ZeroHits,
        profile: np.ndarray,
        rate: np.ndarray | float,
        draw: Callable[[Block], np.ndarray],
        rng: np.random.Generator,
    ) -> None:
        self.shape: tuple[int, int] = counts.shape
        self._parts, self._hits, self._profile, self._draw = compiled_parts(counts), hits, profile.astype(int), draw
        self._n_hits, self._key = rng.poisson(rate * hits.totals[profile]), new_key(rng)
        self._most_entries = np.minimum(np.diff(counts.indptr) + self._n_hits + hits.n_always[profile], self.shape[1])

    def __getitem__(self, cells: np.ndarray) -> csr_array:
        n_genes, profile = self.shape[1], self._profile
        room = np.append(0, np.cumsum(self._most_entries[cells]))
        borders = np.unique(np.append(np.searchsorted(room, np.arange(0, room[-1] + 1, BLOCK_ENTRIES)), len(cells)))
        row = np.zeros(n_genes, np.int32)
        genes, observed = np.empty(BLOCK_ENTRIES + n_genes, np.uint32), np.empty(BLOCK_ENTRIES + n_genes, np.int32)
        # Pages that are never written take no memory, so the generous bound is free.
        indptr = np.zeros(len(cells) + 1, np.int64)
        indices, data = np.empty(room[-1] + 1, np.int32), np.empty(room[-1] + 1, np.int32)
        for at in range(0, len(borders) - 1, BLOCKS_HIT_TOGETHER):
            run = borders[at : at + BLOCKS_HIT_TOGETHER + 1].tolist()
            together = cells[run[0] : run[-1]]
            hit_starts = np.append(0, np.cumsum(self._n_hits[together]))
            order = np.argsort(profile[together])
            hit = _hit_genes(self._hits.tables, n_genes, profile, together, order, hit_starts, self._key)
            for first, last in pairwise(run):
                own, own_hits = cells[first:last], hit_starts[first - run[0] :]
                starts = _visit(*self._parts, self._hits.always, profile, own, own_hits, hit, row, genes, observed)
                block = Block(own, starts, genes[: starts[-1]], observed[: starts[-1]])
                _append_nonzero(first, starts, block.genes, self._draw(block), indptr, indices, data)
        return from_parts(indptr, indices, data, n_genes)


@njit(inline="always")
def _mark(marks: np.ndarray, gene: np.uint64) -> None:
    marks[gene >> np.uint64(6)] |= np.uint64(1) << (gene & np.uint64(63))


@njit(cache=True, nogil=True)
def _hit_genes(
    tables: np.ndarray,
    n_genes: int,
    profile: np.ndarray,
    cells: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    key: np.uint64,
) -> np.ndarray:
    genes, size = np.empty(starts[-1], np.uint32), np.uint64(n_genes)
    for at in order:
        table_start, own_key = np.uint64(profile[cells[at]]) * size, random_bits(key, cells[at])
        own = genes[starts[at] : starts[at + 1]]
        for hit in range(np.uint64(len(own))):
            own[hit] = draw_alias(tables, table_start, size, random_bits(own_key, hit))
    return genes


@njit(cache=True, nogil=True)
def _visit(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    always: np.ndarray,
    profile: np.ndarray,
    cells: np.ndarray,
    hit_starts: np.ndarray,
    hit: np.ndarray,
    row: np.ndarray,
    genes: np.ndarray,
    observed: np.ndarray,
) -> np.ndarray:
    """List each cell's entries in order of gene. A bitmap merges the sources, which spares a sort."""
    starts = np.zeros(len(cells) + 1, np.uint64)
    at = np.uint64(0)
    for number, cell in enumerate(cells):
        marks = always[profile[cell]].copy()
        for gene in hit[hit_starts[number] : hit_starts[number + 1]]:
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
        starts[number + 1] = at
    return starts


@njit(cache=True, nogil=True)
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
