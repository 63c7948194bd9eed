"""Many negative binomial draws at once, each with parameters of its own."""

import numpy as np
from numba import carray, njit

from techrep.kernels.simd import exp, log, on_stack
from techrep.noise.randomness import random_bits

MAX_COUNT = 2**31 - 1
# This many entries are drawn together, so that all of their working values stay in the first-level cache.
BATCH = 512
# This close to 1, a ratio of variance to mean is Poisson for every purpose, and its logarithm is still exact.
POISSON_RATIO = np.float32(1 + 2**-14)
# Each run of a walk has this many steps.
_STEPS = 8
# Packing costs more than steps do, so the long walks of reads take this many runs of steps between packings.
_LATER_RUNS = 4
# A count is drawn directly if its mean is larger than the first number, or its walk's mass falls below the second.
_LONGEST_WALK, _EXHAUSTED = 256, 1e-12


@njit(cache=True, nogil=True)
def seed_direct_draws(key: np.uint64) -> None:
    """Seed Numba's generator, which unlike a NumPy one can be done for each cell within a kernel."""
    np.random.seed(np.uint32(key >> np.uint64(32)))


@njit(cache=True, nogil=True)
def draw_one(mean: float, variance: float) -> int:
    """One direct draw, at any size. It is Poisson where the variance does not exceed the mean."""
    excess = variance / mean - 1
    return min(np.random.poisson(np.random.gamma(mean / excess, excess) if excess > 1e-9 else mean), MAX_COUNT)


@njit(cache=True, nogil=True, error_model="numpy", forceinline=True)
def hazard_per_count(ratio: np.float32) -> np.float32:
    """-log Pr(0) / mean, at this ratio of variance to mean."""
    ratio = max(ratio, POISSON_RATIO)
    return log(ratio) / (ratio - np.float32(1))


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
def draw_counts(
    means: np.ndarray,
    ratios: np.ndarray,
    hit_rates: np.ndarray,
    counts: np.ndarray,
    key: np.uint64,
) -> None:
    """Fill up to BATCH counts, given that each was hit by a Poisson process and would be 0 if it had not been.

    A hit rate must be at least -log Pr(0); an infinite one gives a plain draw. Each entry walks up its distribution
    function until that passes a uniform number. All take a few steps together, as vectors; those not yet there are
    packed, and take a few more.
    """
    left, mass = carray(on_stack(BATCH), BATCH, np.float32), carray(on_stack(BATCH), BATCH, np.float32)
    growth, decay = carray(on_stack(BATCH), BATCH, np.float32), carray(on_stack(BATCH), BATCH, np.float32)
    steps, which = carray(on_stack(BATCH), BATCH, np.float32), carray(on_stack(BATCH), BATCH, np.uint32)
    places = carray(on_stack(BATCH), BATCH, np.uint32)
    one, size = np.float32(1), np.uint64(len(counts))
    for entry in range(size):
        uniform = np.float32(np.int32(random_bits(key, entry) >> np.uint64(40))) * np.float32(2**-24)
        missed, inverse = exp(-hit_rates[entry]), one / max(ratios[entry], POISSON_RATIO)
        left[entry], mass[entry] = (
            missed + uniform * (one - missed),
            exp(-means[entry] * hazard_per_count(ratios[entry])),
        )
        growth[entry], decay[entry], which[entry], steps[entry] = means[entry] * inverse, one - inverse, entry, 0

    taken, is_seeded = 0, False
    while size:
        for _ in range(_LATER_RUNS if taken else 1):
            for entry in range(size):
                remaining, chance, passed = left[entry], mass[entry], steps[entry]
                for step in range(_STEPS):
                    remaining -= chance
                    passed += one if remaining >= 0 else np.float32(0)
                    count = np.float32(taken + step)
                    chance *= (growth[entry] + count * decay[entry]) * (one / (count + one))
                left[entry], mass[entry], steps[entry] = remaining, chance, passed
            taken += _STEPS
        unfinished = np.uint64(0)
        for entry in range(size):
            counts[which[entry]], places[unfinished] = np.int32(steps[entry]), entry
            unfinished += np.uint64(left[entry] >= 0)
        size = np.uint64(0)
        for entry in places[:unfinished]:
            at = which[entry]
            mean = np.float64(means[at])
            # Too far to walk, or below float32's range.
            is_far = taken == _STEPS and (mean > _LONGEST_WALK or (mean > _STEPS and mass[entry] == 0))
            # Rounding can also leave the sum of the masses a millionth short of the uniform number.
            if is_far or (taken > mean and mass[entry] < _EXHAUSTED):
                if not is_seeded:
                    seed_direct_draws(key)
                    is_seeded = True
                counts[at] = -1
                while counts[at] < _STEPS * is_far:
                    counts[at] = draw_one(mean, mean * ratios[at])
            else:
                which[size], left[size], mass[size] = at, left[entry], mass[entry]
                growth[size], decay[size], steps[size] = growth[entry], decay[entry], steps[entry]
                size += np.uint64(1)
