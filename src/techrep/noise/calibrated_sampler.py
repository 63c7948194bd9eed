"""Replicates from the calibrated model's posterior predictive distribution."""

from collections.abc import Callable

import numpy as np
from numba import carray, njit
from scipy.sparse import csr_array

from techrep.kernels.simd import LANES, aligned, dot, on_stack
from techrep.noise.calibrated import CalibratedNoise, shifted, variance_ratio, weight_of_count
from techrep.noise.negative_binomial import BATCH, MAX_COUNT, draw_counts, hazard_per_count
from techrep.noise.randomness import new_key, random_bits
from techrep.noise.walk import Block, Redrawn, ZeroHits

# Past this many hits per cell, visiting all of a gene's zeros is cheaper than drawing which.
VISIT_ALL_ABOVE = 0.7
_WIDE = 2 * LANES


def calibrated_sampler(
    noise: CalibratedNoise, batches: np.ndarray, counts: csr_array
) -> Callable[[np.random.Generator], Redrawn]:
    """Prepare to draw replicates of `counts`. A cell's counts do not depend on which cells are drawn with it.

    Zeros are hit at the highest rate that a cell of their group can have; `draw_counts` gives the excess hits back as
    zeros.
    """
    structure, groups, profiles = noise.structure, noise.groups, noise.profiles
    terms = noise.technical_terms(batches)
    hazards = np.array([hazard_per_count(np.float32(technical.fano)) for technical in noise.technical])
    per_count = np.where(noise.amplification > 1, 1 / noise.amplification, hazards[batches])
    cell_rates = structure.depth * noise.depth_correction * per_count
    always_above = np.float32(VISIT_ALL_ABOVE / cell_rates.mean())
    ceiling = 1 + noise.shift_limits
    hits = ZeroHits.of(profiles * ceiling, profiles * ceiling > always_above)
    by_cell = structure.depth, noise.depth_correction, noise.variability, terms, noise.amplification, cell_rates
    cells = np.column_stack(by_cell).astype(np.float32)
    # All that the kernel needs of a gene lies in one or two cache lines. A cell's row has zeros under the first terms.
    genes = _padded(np.column_stack([noise.bursts, noise.spread, ceiling, structure.slopes]))

    # Given None, Numba leaves the drawing of reads out of the kernel, which then compiles sooner.
    amplified = True if (noise.amplification > 1).any() else None

    def sample(rng: np.random.Generator) -> Redrawn:
        drawn, offsets = groups.draw(structure, rng)
        offsets, key = _padded(np.pad(offsets, ((0, 0), (3, 0)))), new_key(rng)

        def draw(block: Block) -> np.ndarray:
            return _draw(*block, cells, genes, profiles, always_above, drawn, offsets, key, amplified)

        return Redrawn(counts, hits, drawn, cell_rates, draw, rng)

    return sample


def _padded(rows: np.ndarray) -> np.ndarray:
    return aligned(np.pad(rows, ((0, 0), (0, -rows.shape[1] % LANES))))


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
def _draw(
    of_row: np.ndarray,
    starts: np.ndarray,
    of_gene: np.ndarray,
    observed: np.ndarray,
    cells: np.ndarray,
    genes: np.ndarray,
    profiles: np.ndarray,
    always_above: np.float32,
    groups: np.ndarray,
    offsets: np.ndarray,
    key: np.uint64,
    amplified: bool | None,
) -> np.ndarray:
    values = np.empty_like(observed)
    means, rates = carray(on_stack(BATCH), BATCH, np.float32), carray(on_stack(BATCH), BATCH, np.float32)
    bursts, spreads = carray(on_stack(BATCH), BATCH, np.float32), carray(on_stack(BATCH), BATCH, np.float32)
    levels, ratios = carray(on_stack(BATCH), BATCH, np.float32), carray(on_stack(BATCH), BATCH, np.float32)
    width = offsets.shape[1]
    for row, cell in enumerate(of_row):
        start, end = np.int64(starts[row]), np.int64(starts[row + 1])
        depth, correction, variability, fano, overdispersion, reads, rate = cells[cell]
        profile = profiles[groups[cell]]
        for first in range(start, end, BATCH):
            batch = slice(first, min(first + BATCH, end))
            counts = observed[batch]
            for entry, gene in enumerate(of_gene[batch]):
                if width > LANES:
                    means[entry] = dot(offsets, cell * width, genes, np.int64(gene) * width, _WIDE)
                else:
                    means[entry] = dot(offsets, cell * width, genes, np.int64(gene) * width, LANES)
                bursts[entry], spreads[entry] = genes[gene, 0], genes[gene, 1]
                levels[entry], rates[entry] = profile[gene], genes[gene, 2]
            for entry in range(len(counts)):
                level, ceiling = levels[entry], rates[entry]
                expected = depth * shifted(level, means[entry], ceiling - np.float32(1))
                count, biological = np.float32(counts[entry]), variability * (bursts[entry] + spreads[entry] * expected)
                weight = weight_of_count(count, expected, depth * level, biological, fano, overdispersion)
                means[entry] = mean = correction * (expected + weight * (count - expected))
                ratios[entry] = variance_ratio(mean, weight, fano, overdispersion)
                visited = (count > 0) | (level * ceiling > always_above)
                rates[entry] = np.float32(np.inf) if visited else rate * level * ceiling
            own_key = random_bits(random_bits(key, cell), first - start)
            if amplified is not None and reads > 1:
                _draw_reads(means, ratios, rates, fano, reads, values[batch], own_key)
            else:
                draw_counts(means, ratios, rates, values[batch], own_key)
    return values


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
def _draw_reads(
    means: np.ndarray,
    ratios: np.ndarray,
    rates: np.ndarray,
    fano: np.float32,
    reads: np.float32,
    values: np.ndarray,
    key: np.uint64,
) -> None:
    """Draw the molecules, and then their reads beyond the first. Together they keep the mean and the ratio."""
    more, which = carray(on_stack(BATCH), BATCH, np.int32), carray(on_stack(BATCH), BATCH, np.uint32)
    one, found = np.float32(1), 0
    for entry in range(len(values)):
        means[entry], ratios[entry] = means[entry] / reads, one + (ratios[entry] - fano) / reads
    draw_counts(means, ratios, rates, values, key)
    for entry, molecules in enumerate(values):
        means[found], which[found] = np.float32(molecules) * (reads - one), entry
        found += molecules > 0
    ratios[:found], rates[:found] = max(reads * (fano - reads) / (reads - one), one), np.inf
    draw_counts(means, ratios, rates, more[:found], random_bits(key, BATCH))
    for at in range(found):
        values[which[at]] = min(np.int64(values[which[at]]) + more[at], MAX_COUNT)
