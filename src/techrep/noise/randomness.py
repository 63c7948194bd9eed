"""Random streams, and constant-time draws from tabulated distributions."""

from enum import IntEnum

import numpy as np
from numba import njit

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_LOW_HALF = np.uint64(0xFFFFFFFF)


class Purpose(IntEnum):
    FIT = 0
    SIMULATE = 1
    CLUSTER = 2
    AGGREGATE = 3


def stream(seed: int, purpose: Purpose, replicate: int = 0) -> np.random.Generator:
    """The generator for one use in one replicate. Nothing else enters it, so chunks and retries change nothing."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, replicate)))


def new_key(rng: np.random.Generator) -> np.uint64:
    return rng.integers(2**64, dtype=np.uint64)


@njit(inline="always")
def random_bits(key: np.uint64, position: int) -> np.uint64:
    """One output of the SplitMix64 generator. It keeps no state, so loops over it can be vectorised."""
    bits = key + np.uint64(position) * _GOLDEN_RATIO
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@njit(inline="always")
def draw_alias(table: np.ndarray, first: np.uint64, size: np.uint64, bits: np.uint64) -> np.uint64:
    """Draw from the alias table that fills table[first:first + size]."""
    column = ((bits >> _HALF) * size) >> _HALF
    packed = table[first + column]
    return column if (bits & _LOW_HALF) < (packed >> _HALF) else packed & _LOW_HALF


@njit(cache=True, nogil=True)
def alias_table(weights: np.ndarray) -> np.ndarray:
    """Walker's alias table. Each entry packs the chance of keeping its column above the outcome to give otherwise."""
    size = len(weights)
    table, heights, total = np.empty(size, np.uint64), np.empty(size), 0.0
    # Array expressions would take three times as long to compile.
    for column in range(size):
        table[column] = column
        total += weights[column]
    if total == 0:
        return table
    short, tall = np.empty(size, np.int64), np.empty(size, np.int64)
    n_short = n_tall = 0
    for column in range(size):
        heights[column] = weights[column] * (size / total)
        if heights[column] < 1:
            short[n_short] = column
            n_short += 1
        else:
            tall[n_tall] = column
            n_tall += 1
    while n_short and n_tall:
        column, donor = short[n_short - 1], tall[n_tall - 1]
        table[column] = (np.uint64(heights[column] * 2.0**32) << _HALF) | np.uint64(donor)
        heights[donor] -= 1 - heights[column]
        if heights[donor] < 1:
            short[n_short - 1] = donor
            n_tall -= 1
        else:
            n_short -= 1
    return table
