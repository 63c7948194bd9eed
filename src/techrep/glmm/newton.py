"""The mode of a negative binomial regression's fixed and random effects, by Newton's method, for LANES circRNAs."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from techrep.glmm.compiled import derivatives, exp, inner, log, log1p
from techrep.glmm.lanes import (
    LANES,
    Entries,
    Pattern,
    add_product,
    clear,
    factorise,
    invert,
    pattern_of,
    solve,
    transposed,
)
from techrep.kernels.simd import aligned

# This penalty keeps the mode finite when a group has no reads. With two equal groups it is a normal prior on the log2
# fold change with a standard deviation of 29.
RIDGE = 0.01
# The intercept's penalty is only large enough to keep the Hessian invertible.
FLAT = 1e-8
# A fit that needs more steps has failed.
_MAX_STEPS = 200


class System(NamedTuple):
    """What all circRNAs' regressions share. A cell is the samples that have one row of the design."""

    cell: np.ndarray
    design: Entries
    """Cells x coefficients. The fixed effects come last."""
    products: Entries
    """The Hessian's entries x cells: what a cell of weight 1 adds to them."""
    squares: Entries
    """Cells x the entries of a symmetric matrix: each cell's quadratic form."""
    pattern: Pattern
    ridge: np.ndarray
    variance_of: np.ndarray
    """For each coefficient, the position of its variance, which follows the dispersion. 0 if it is fixed."""


def system_of(matrix: np.ndarray, factors: Sequence[np.ndarray], blocks: np.ndarray | None = None) -> System:
    """`matrix` has the fixed effects, the intercept first. `factors` are random, and `blocks` is a fixed factor."""
    n_samples, n_fixed = matrix.shape
    numbered = list(enumerate(factors, 1)) + ([] if blocks is None else [(0, blocks)])
    columns, variance_of, ridge = [], list[int](), list[float]()
    # Eliminating the factor with most levels first keeps the Hessian sparse.
    for position, levels in sorted(numbered, key=lambda factor: -factor[1].max()):
        columns.append(len(ridge) + levels)
        variance_of += [position] * (levels.max() + 1)
        # The blocks get the penalty that the ridge would give them as columns of the matrix.
        ridge += list(np.bincount(levels) * RIDGE / n_samples)
    _, first, cell = np.unique(np.c_[(*columns, matrix.round(10))], return_index=True, return_inverse=True, axis=0)
    at = np.column_stack([*columns, np.tile(len(ridge) + np.arange(n_fixed), (n_samples, 1))])[first]
    values = np.column_stack([np.ones((n_samples, len(columns))), matrix])[first]
    size, cells = len(ridge) + n_fixed, np.arange(len(first))
    pattern, (left, right) = pattern_of(at, size), np.triu_indices(at.shape[1])
    keys = np.repeat(np.arange(size), np.diff(pattern.starts)) * size + pattern.rows
    entries = np.searchsorted(keys, (at[:, left] * size + at[:, right]).ravel())
    products, of_cell = values[:, left] * values[:, right], cells.repeat(len(left))
    return System(
        cell=cell.ravel(),
        design=Entries(cells.repeat(at.shape[1]), at.ravel(), values.ravel()),
        products=Entries(entries, of_cell, products.ravel()),
        squares=Entries(of_cell, entries, (products * np.where(left == right, 1, 2)).ravel()),
        pattern=pattern,
        ridge=np.r_[ridge, np.where(np.arange(n_fixed), RIDGE, FLAT)],
        variance_of=np.array(variance_of + [0] * n_fixed),
    )


class Block(NamedTuple):
    """The arrays that a fit works in, each with a column for each lane. Each thread has its own."""

    counts: np.ndarray
    """This and the next four have a row for each sample."""
    offset: np.ndarray
    exposure: np.ndarray
    dispersion: np.ndarray
    means: np.ndarray
    coefficients: np.ndarray
    """This and the next two have a row for each coefficient."""
    precision: np.ndarray
    step: np.ndarray
    predictor: np.ndarray
    """This and the next four have a row for each cell. `level` is its exponential, and `change` its step."""
    level: np.ndarray
    score: np.ndarray
    weight: np.ndarray
    change: np.ndarray
    hessian: np.ndarray
    """Factorised, once a step is found."""
    inverse: np.ndarray
    variances: np.ndarray
    """The dispersion, then each random factor's variance."""
    lengths: np.ndarray
    """The longest change in a log mean that a step would make, and the share of the step that is taken."""
    likelihood: np.ndarray
    """The terms that hold the means, less the penalty; and what integrating the effects out adds, as in REML."""


def new_block(system: System) -> Block:
    by_sample, by_coefficient, by_cell = len(system.cell), len(system.ridge), system.cell.max() + 1
    rows = [by_sample] * 5 + [by_coefficient] * 3 + [by_cell] * 5 + [len(system.pattern.rows)] * 2
    ends = np.cumsum([0, *rows, system.variance_of.max() + 1, 2, 2]).tolist()
    room = aligned(np.zeros((ends[-1], LANES)), np.float64)
    return Block._make(room[start:end] for start, end in pairwise(ends))


@inner
def begin(system: System, block: Block) -> None:
    """Take in the offset and the coefficients that the block has been given."""
    _exponentiate(block.offset, block.exposure)
    clear(block.predictor)
    add_product(system.design, block.coefficients, block.predictor)
    _exponentiate(block.predictor, block.level)


@inner
def find_mode(system: System, block: Block, noise: np.ndarray, tolerance: float) -> None:
    """Go on until a step moves no log mean by `tolerance`. The likelihood of a fit that fails is NaN.

    `noise` has each sample's factor on the dispersion, and what it adds to that.
    """
    lanes = range(block.counts.shape[1])
    for i in range(len(system.cell)):
        factor, extra = noise[0, i], noise[1, i]
        for lane in lanes:
            block.dispersion[i, lane] = block.variances[0, lane] * factor + extra
    for j in range(len(system.ridge)):
        position, ridge = system.variance_of[j], system.ridge[j]
        for lane in lanes:
            block.precision[j, lane] = 1.0 / block.variances[position, lane] if position else ridge
    for _ in range(_MAX_STEPS):
        _find_step(system, block)
        if _take_step(block, tolerance):
            break
    _evaluate(system, block, tolerance)


@inner
def find_spread(system: System, block: Block) -> None:
    """Find the Hessian's `inverse`, and put the variance of each cell's fitted log mean in `weight`."""
    invert(system.pattern, block.hessian, block.inverse)
    clear(block.weight)
    add_product(system.squares, block.inverse, block.weight)


@inner
def propagate(system: System, block: Block) -> None:
    """Multiply `step` by the inverse Hessian, and put what that does to each cell's log mean in `change`."""
    solve(system.pattern, block.hessian, block.step)
    clear(block.change)
    add_product(system.design, block.step, block.change)


@inner
def _exponentiate(source: np.ndarray, target: np.ndarray) -> None:
    for at in range(source.size):
        target.flat[at] = exp(source.flat[at])


@inner
def _find_step(system: System, block: Block) -> None:
    counts, lanes = block.counts, range(block.counts.shape[1])
    for array in (block.score, block.weight, block.hessian):
        clear(array)
    for i in range(len(counts)):
        cell = system.cell[i]
        for lane in lanes:
            mean = block.exposure[i, lane] * block.level[cell, lane]
            _, score, weight = derivatives(counts[i, lane], mean, block.dispersion[i, lane])
            block.score[cell, lane] += score
            block.weight[cell, lane] += weight
    for j in range(len(system.ridge)):
        diagonal = block.hessian[system.pattern.starts[j]]
        for lane in lanes:
            block.step[j, lane] = -block.precision[j, lane] * block.coefficients[j, lane]
            diagonal[lane] = block.precision[j, lane]
    add_product(transposed(system.design), block.score, block.step)
    add_product(system.products, block.weight, block.hessian)
    factorise(system.pattern, block.hessian)
    propagate(system, block)


@inner
def _take_step(block: Block, tolerance: float) -> bool:
    """Return whether it was the last. A circRNA waits with its last step for the others, so they cannot affect it."""
    longest, share, lanes = block.lengths[0], block.lengths[1], range(block.counts.shape[1])
    clear(block.lengths)
    for cell in range(len(block.change)):
        for lane in lanes:
            longest[lane] = max(longest[lane], abs(block.change[cell, lane]))
    n_moving = 0
    for lane in lanes:
        n_moving += longest[lane] >= tolerance
    for lane in lanes:
        # The third derivative is bounded by the second, so a step of this length cannot overshoot.
        safe = 1.0 if longest[lane] < 1.0 else log1p(longest[lane]) / longest[lane]
        share[lane] = safe if (longest[lane] >= tolerance) | (n_moving == 0) else 0.0
    for values, steps in ((block.coefficients, block.step), (block.predictor, block.change)):
        for at in range(len(values)):
            for lane in lanes:
                values[at, lane] += share[lane] * steps[at, lane]
    _exponentiate(block.predictor, block.level)
    return n_moving == 0


@inner
def _evaluate(system: System, block: Block, tolerance: float) -> None:
    fit, volume, lanes = block.likelihood[0], block.likelihood[1], range(block.counts.shape[1])
    clear(block.likelihood)
    for i in range(len(system.cell)):
        cell = system.cell[i]
        for lane in lanes:
            y, alpha = block.counts[i, lane], block.dispersion[i, lane]
            block.means[i, lane] = mean = block.exposure[i, lane] * block.level[cell, lane]
            predictor = block.offset[i, lane] + block.predictor[cell, lane]
            fit[lane] += y * predictor - (y + 1.0 / alpha) * log1p(alpha * mean)
    for j in range(len(system.ridge)):
        inverse, is_random = block.hessian[system.pattern.starts[j]], system.variance_of[j] > 0
        for lane in lanes:
            precision, coefficient = block.precision[j, lane], block.coefficients[j, lane]
            fit[lane] -= 0.5 * precision * coefficient * coefficient
            volume[lane] += 0.5 * log(inverse[lane] * (precision if is_random else 1.0))
    for lane in lanes:
        if not (block.lengths[0, lane] < tolerance and math.isfinite(volume[lane])):
            fit[lane] = math.nan
