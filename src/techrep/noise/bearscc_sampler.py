"""Replicates by the pseudocode of Severson et al. (2018)."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from techrep.kernels.sparse import whole
from techrep.noise.bearscc import BearsccNoise, upper_quantile
from techrep.noise.negative_binomial import MAX_COUNT, draw_one, seed_direct_draws
from techrep.noise.randomness import alias_table, draw_alias, new_key, random_bits
from techrep.noise.walk import Block, Redrawn, ZeroHits

# Z(c) is tabulated for small c, out to a tail below the tables' 32-bit resolution. Larger counts are drawn directly.
MAX_TABULATED_COUNT = 256
MAX_TABLE_ENTRIES = 2**18
TABULATED_MASS = 1 - 1e-11
# Past this chance of recovery, visiting all of a gene's zeros is cheaper than drawing which.
VISIT_ALL_ABOVE = 0.5


class _Tables(NamedTuple):
    """One batch's model, in the form that the kernel reads."""

    mixtures: np.ndarray  # the alias tables of Z(0), Z(1), ..., end to end
    mixture_starts: np.ndarray
    survival: np.ndarray  # by count, of 2**32; the last entry serves all larger counts
    recovery: np.ndarray  # by gene, of 2**32: the chance that a visited zero was a drop-out
    recovered: np.ndarray  # the alias table of the count that a drop-out hid
    lines: np.ndarray  # slope and intercept of log2(sd), then of alpha


def bearscc_sampler(
    noises: Sequence[BearsccNoise], batches: np.ndarray, counts: csr_array
) -> Callable[[np.random.Generator], csr_array]:
    """Prepare to draw replicates of `counts`, whose cell i follows noises[batches[i]]."""
    detected = _detected_by_batch(counts.indptr, counts.indices, batches, len(noises), counts.shape[1])
    zero_shares = 1 - detected / np.bincount(batches)[:, None]
    present = np.array([noise.present_given_zero(share) for noise, share in zip(noises, zero_shares, strict=True)])
    always = present.max(axis=0) > VISIT_ALL_ABOVE
    hits = ZeroHits.of(-np.log1p(-np.minimum(present, VISIT_ALL_ABOVE)), always)
    tables = [_tabulate(noise, np.where(always, chance, 1)) for noise, chance in zip(noises, present, strict=True)]

    def sample(rng: np.random.Generator) -> csr_array:
        def draw(block: Block) -> np.ndarray:
            values = np.empty_like(block.observed)
            of_cell = batches[block.cells]
            borders = [0, *(np.flatnonzero(np.diff(of_cell)) + 1), len(of_cell)]
            for first, last in zip(borders, borders[1:], strict=False):  # noqa: RUF007
                run = slice(block.starts[first], block.starts[last])
                _draw(block.genes[run], block.observed[run], values[run], *tables[of_cell[first]], new_key(rng))
            return values

        return whole(Redrawn(counts, hits, batches, 1.0, draw, rng))

    return sample


def _tabulate(noise: BearsccNoise, recovery: np.ndarray) -> _Tables:
    mixtures, size = [alias_table(np.ones(1))], 1
    counts = np.arange(1.0, MAX_TABULATED_COUNT)
    for count, variance, alpha in zip(counts, noise.variance(counts), noise.mixing(counts), strict=True):
        length = int(upper_quantile(count, variance, TABULATED_MASS)) + 1
        size += length
        if size > MAX_TABLE_ENTRIES:
            break
        mixtures.append(
            alias_table((1 - alpha) * _masses(count, count, length) + alpha * _masses(count, variance, length))
        )
    hidden = np.minimum(np.rint(noise.counts_of_molecules()), MAX_COUNT).astype(np.int64)
    return _Tables(
        np.concatenate(mixtures),
        np.cumsum([0, *map(len, mixtures)]).astype(np.uint64),
        ((1 - noise.injection(np.arange(hidden[-1] + 2))) * 2**32).astype(np.uint64),
        (recovery * 2**32).astype(np.uint64),
        alias_table(np.bincount(hidden[1:], noise.dropout_given_molecules()[1:], minlength=1).astype(float)),
        np.array([noise.log2_sd.slope, noise.log2_sd.intercept, noise.alpha.slope, noise.alpha.intercept]),
    )


@njit(cache=True, nogil=True)
def _masses(mean: float, variance: float, length: int) -> np.ndarray:
    """Pr(0), Pr(1), ... of the negative binomial, or of the Poisson."""
    ratio = max(variance / mean, 1 + 1e-9)
    masses = np.empty(length)
    masses[0] = np.exp(-mean * np.log(ratio) / (ratio - 1))
    for count in range(1, length):
        masses[count] = masses[count - 1] * (mean + (count - 1) * (ratio - 1)) / (ratio * count)
    return masses


@njit(cache=True, nogil=True)
def _detected_by_batch(
    indptr: np.ndarray, indices: np.ndarray, batches: np.ndarray, n_batches: int, n_genes: int
) -> np.ndarray:
    detected = np.zeros((n_batches, n_genes), np.int32)
    for cell, batch in enumerate(batches):
        of_batch = detected[batch]
        for gene in indices[indptr[cell] : indptr[cell + 1]]:
            of_batch[np.uint32(gene)] += 1
    return detected


@njit(cache=True, nogil=True)
def _draw(
    genes: np.ndarray,
    observed: np.ndarray,
    values: np.ndarray,
    mixtures: np.ndarray,
    mixture_starts: np.ndarray,
    survival: np.ndarray,
    recovery: np.ndarray,
    recovered: np.ndarray,
    lines: np.ndarray,
    key: np.uint64,
) -> None:
    one, length = np.uint64(1), np.uint64(len(observed))
    # Each choice is a selection between values that are already computed, which keeps these loops free of branches.
    for entry in range(length):
        count = np.uint64(np.uint32(observed[entry]))
        hidden = draw_alias(recovered, np.uint64(0), np.uint64(len(recovered)), random_bits(key, entry))
        survives, recovers = survival[min(count, np.uint64(len(survival) - 1))], recovery[genes[entry]]
        kept = (random_bits(key, length + entry) >> np.uint64(32)) < (survives if count else recovers)
        values[entry] = (count if count else hidden) * np.uint64(kept)
    tabulated = np.uint64(len(mixture_starts) - 1)
    seed_direct_draws(key)
    for entry in range(length):
        level = np.uint64(np.uint32(values[entry]))
        if level < tabulated:
            first = mixture_starts[level]
            bits = random_bits(key, length + length + entry)
            values[entry] = draw_alias(mixtures, first, mixture_starts[level + one] - first, bits)
        else:
            log2_level = np.log2(level)
            wide = np.random.random() < lines[2] * log2_level + lines[3]
            values[entry] = draw_one(level, 4.0 ** (lines[0] * log2_level + lines[1]) * wide)
