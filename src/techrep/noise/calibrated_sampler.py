"""Replicates from the calibrated model's posterior predictive distribution."""

from collections.abc import Callable

import numpy as np
from numba import carray, njit
from scipy.sparse import csr_array

from techrep.kernels.simd import LANES, aligned, dot, on_stack
from techrep.noise.calibrated import CalibratedNoise, trust_in_count
from techrep.noise.negative_binomial import BATCH, draw_counts, hazard_per_count
from techrep.noise.randomness import new_key, random_bits
from techrep.noise.structure import FLOOR
from techrep.noise.walk import Block, ZeroHits, redraw

# Past this many hits per cell, visiting all of a gene's zeros is cheaper than drawing which.
VISIT_ALL_ABOVE = 0.7
_WIDE = 2 * LANES


def calibrated_sampler(
    noise: CalibratedNoise, batches: np.ndarray, counts: csr_array
) -> Callable[[np.random.Generator], csr_array]:
    """Prepare to draw replicates of `counts`.

    Zeros are hit at a rate that leaves out the negative terms of positions @ loadings. That rate is a sum over
    non-negative profiles, and is at least the true one; `draw_counts` gives the excess hits back as zeros.
    """
    structure = noise.structure
    terms = noise.technical_terms(batches)
    hazards = np.array([hazard_per_count(np.float32(technical.fano)) for technical in noise.technical])
    cell_rates = structure.depth * noise.depth_correction * hazards[batches]
    profiles = (_signed_parts(structure.loadings) * structure.share[:, None]).T
    always = cell_rates @ _signed_parts(structure.positions) @ profiles > VISIT_ALL_ABOVE * counts.shape[0]
    hits = ZeroHits.of(profiles, always)
    cells = np.column_stack([structure.depth, noise.depth_correction, terms, cell_rates]).astype(np.float32)
    # All that the kernel needs of a gene lies in one or two cache lines. A cell's row has zeros under the first terms.
    scaled = structure.loadings * structure.share[:, None]
    genes = _padded(np.column_stack([noise.bursts, noise.spread, always, structure.share, scaled]))
    lead = np.tile([0, 0, 0, 1], (len(cells), 1))

    def sample(rng: np.random.Generator) -> csr_array:
        drawn = structure.draw_positions(rng)
        positions = _padded(np.column_stack([lead, drawn]))

        def draw(block: Block) -> np.ndarray:
            return _draw(*block, cells, genes, positions, new_key(rng), rng)

        return redraw(counts, hits, cell_rates[:, None] * _signed_parts(drawn), draw, rng)

    return sample


def _signed_parts(factors: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(factors)), np.maximum(factors, 0), np.maximum(-factors, 0)])


def _padded(rows: np.ndarray) -> np.ndarray:
    return aligned(np.pad(rows, ((0, 0), (0, -rows.shape[1] % LANES))))


@njit(cache=True, error_model="numpy", fastmath={"contract"})
def _draw(
    first_cell: int,
    starts: np.ndarray,
    of_gene: np.ndarray,
    observed: np.ndarray,
    cells: np.ndarray,
    genes: np.ndarray,
    positions: np.ndarray,
    key: np.uint64,
    rng: np.random.Generator,
) -> np.ndarray:
    values = np.empty_like(observed)
    means, rates = carray(on_stack(BATCH), BATCH, np.float32), carray(on_stack(BATCH), BATCH, np.float32)
    bursts, spreads = carray(on_stack(BATCH), BATCH, np.float32), carray(on_stack(BATCH), BATCH, np.float32)
    shares, visited = carray(on_stack(BATCH), BATCH, np.float32), carray(on_stack(BATCH), BATCH, np.float32)
    ratios = carray(on_stack(BATCH), BATCH, np.float32)
    width = positions.shape[1]
    for row in range(len(starts) - 1):
        cell, end = first_cell + row, np.int64(starts[row + 1])
        depth, correction, fano, overdispersion, rate = cells[cell]
        for first in range(np.int64(starts[row]), end, BATCH):
            batch = slice(first, min(first + BATCH, end))
            counts = observed[batch]
            for entry, gene in enumerate(of_gene[batch]):
                if width > LANES:
                    means[entry], rates[entry] = dot(positions, cell * width, genes, np.int64(gene) * width, _WIDE)
                else:
                    means[entry], rates[entry] = dot(positions, cell * width, genes, np.int64(gene) * width, LANES)
                bursts[entry], spreads[entry] = genes[gene, 0], genes[gene, 1]
                visited[entry], shares[entry] = genes[gene, 2], genes[gene, 3]
            for entry in range(len(counts)):
                expected = depth * max(means[entry], shares[entry] * np.float32(FLOOR))
                count, average = np.float32(counts[entry]), depth * shares[entry]
                trust = trust_in_count(count, expected, average, bursts[entry], spreads[entry], fano, overdispersion)
                means[entry] = mean = correction * (expected + trust * (count - expected))
                # Doubt about the level adds `trust` times the technical variance to that of the new measurement.
                ratios[entry] = (np.float32(1) + trust) * (fano + overdispersion * mean)
                rates[entry] = np.float32(np.inf) if count + visited[entry] > 0 else rate * rates[entry]
            draw_counts(means, ratios, rates, values[batch], random_bits(key, first), rng)
    return values
