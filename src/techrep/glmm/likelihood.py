"""The negative binomial likelihood of one circRNA, its mode in the coefficients, and its Laplace approximation.

Counts have variance mean + alpha * noise * mean^2 (nbinom2). The linear predictor of observation i is
`base[i] + sum(values[i, k] * coefficients[columns[i, k]])`. The first entries name the levels of one factor, so
they form a diagonal block of the Hessian, which is eliminated first: the cost is linear in the largest factor.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from techrep.glmm.compiled import gamma_terms, inner, invert

MIN_ALPHA = 1e-10
MAX_NEWTON_STEPS = 200


class Model(NamedTuple):
    """One circRNA's observations and the arrays that its fit works in. Each thread has its own."""

    counts: np.ndarray
    distinct: np.ndarray
    repeats: np.ndarray
    noise: np.ndarray
    """Each observation's factor on alpha. `laplace` takes it to be 1."""
    base: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    precision: np.ndarray
    coefficients: np.ndarray
    predictor: np.ndarray
    mean: np.ndarray
    step: np.ndarray
    diagonal: np.ndarray
    coupling: np.ndarray
    schur: np.ndarray
    scratch: np.ndarray
    cross: np.ndarray
    own: np.ndarray
    residual: np.ndarray
    reach: np.ndarray


def factor_columns(factors: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each observation's coefficient in each factor, the factor with most levels first; and that order of factors."""
    levels = np.array([factor.max() + 1 for factor in factors], dtype=np.int64)
    order = np.argsort(-levels, kind="stable")
    return np.column_stack([factors[k] for k in order]) + np.cumsum(levels[order]) - levels[order], order


def new_model(columns: np.ndarray, values: np.ndarray, precision: np.ndarray) -> Model:
    """Room for a model whose coefficients have independent normal priors of the given precision."""
    n, n_diagonal = len(columns), int(columns[:, 0].max()) + 1
    n_dense = len(precision) - n_diagonal
    return Model(
        counts=np.zeros(n),
        distinct=np.zeros(n),
        repeats=np.ones(n),
        noise=np.ones(n),
        base=np.zeros(n),
        columns=np.array(columns, dtype=np.uint32, order="C"),
        values=np.array(values, dtype=float, order="C"),
        precision=np.array(precision, dtype=float),
        coefficients=np.zeros(len(precision)),
        predictor=np.zeros(n),
        mean=np.zeros(n),
        step=np.zeros(len(precision)),
        diagonal=np.zeros(n_diagonal),
        coupling=np.zeros((n_diagonal, n_dense)),
        schur=np.zeros((n_dense, n_dense)),
        scratch=np.zeros(n_dense),
        cross=np.zeros((n_diagonal, n_dense)),
        own=np.zeros(n_diagonal),
        residual=np.zeros(n),
        reach=np.zeros(columns.shape),
    )


@inner
def solve(model: Model) -> None:
    """Multiply `model.step` in place by the inverse of the Hessian that `find_mode` factored last."""
    step, diagonal, coupling, schur, scratch = model.step, model.diagonal, model.coupling, model.schur, model.scratch
    n_diagonal, n_dense = coupling.shape
    for a in range(n_dense):
        total = step[n_diagonal + a]
        for j in range(n_diagonal):
            total -= coupling[j, a] * step[j]
        scratch[a] = total
    for a in range(n_dense):
        total = 0.0
        for b in range(n_dense):
            total += schur[a, b] * scratch[b]
        step[n_diagonal + a] = total
    for j in range(n_diagonal):
        total = step[j] / diagonal[j]
        for a in range(n_dense):
            total -= coupling[j, a] * step[n_diagonal + a]
        step[j] = total


@inner
def _newton_system(model: Model, n: int, alpha: float, keep_means: bool) -> float:
    """Put the score in `model.step` and factor the Hessian. Return the log determinant of its dense block.

    With `keep_means`, expand around the last means, which are near the mode even if the coefficients are not.
    """
    counts, base, columns, values = model.counts, model.base, model.columns, model.values
    coefficients, precision, predictor, mean = model.coefficients, model.precision, model.predictor, model.mean
    score, diagonal, coupling, schur = model.step, model.diagonal, model.coupling, model.schur
    n_diagonal, n_dense = coupling.shape
    width, gap, noise = columns.shape[1], model.residual, model.noise
    for j in range(len(score)):
        score[j] = -precision[j] * coefficients[j]
    for j in range(n_diagonal):
        diagonal[j] = precision[j]
        for a in range(n_dense):
            coupling[j, a] = 0.0
    for a in range(n_dense):
        for b in range(n_dense):
            schur[a, b] = 0.0
        schur[a, a] = precision[n_diagonal + a]
    for i in range(n):
        eta = base[i]
        for k in range(width):
            eta += values[i, k] * coefficients[columns[i, k]]
        if not keep_means:
            predictor[i] = eta
            mean[i] = math.exp(eta)
        gap[i] = eta - predictor[i]
    for i in range(n):
        damping = 1.0 / (1.0 + alpha * noise[i] * mean[i])
        weight = mean[i] * (1.0 + alpha * noise[i] * counts[i]) * damping * damping
        slope = (counts[i] - mean[i]) * damping - weight * gap[i]
        first = columns[i, 0]
        score[first] += slope * values[i, 0]
        diagonal[first] += weight * values[i, 0] * values[i, 0]
        for k in range(1, width):
            row = np.uint32(columns[i, k] - n_diagonal)
            weighted = weight * values[i, k]
            score[columns[i, k]] += slope * values[i, k]
            coupling[first, row] += weighted * values[i, 0]
            for m in range(1, k + 1):
                schur[row, np.uint32(columns[i, m] - n_diagonal)] += weighted * values[i, m]
    for j in range(n_diagonal):
        for a in range(n_dense - 1, -1, -1):
            ratio = coupling[j, a] / diagonal[j]
            if ratio != 0.0:
                for b in range(a + 1):
                    schur[a, b] -= ratio * coupling[j, b]
            coupling[j, a] = ratio
    for a in range(n_dense):
        for b in range(a):
            schur[b, a] = schur[a, b]
    return invert(schur)


@inner
def find_mode(model: Model, n: int, alpha: float, tolerance: float) -> float:
    """Move the coefficients to their mode. Return the Hessian's log determinant there, or NaN on failure."""
    columns, values, step, coefficients = model.columns, model.values, model.step, model.coefficients
    for _ in range(MAX_NEWTON_STEPS):
        log_determinant = _newton_system(model, n, alpha, np.bool_(False))
        solve(model)
        longest = 0.0
        for i in range(n):
            change = 0.0
            for k in range(columns.shape[1]):
                change += values[i, k] * step[columns[i, k]]
            if not abs(change) <= longest:
                longest = abs(change)
        if not math.isfinite(longest + log_determinant):
            break
        # The third derivative is bounded by the second, so a step of this length cannot overshoot.
        length = 1.0 if longest < 1.0 else math.log1p(longest) / longest
        if longest < tolerance:
            for value in model.diagonal:
                log_determinant += math.log(value)
            return log_determinant
        for j in range(len(step)):
            coefficients[j] += length * step[j]
    return math.nan


@inner
def penalised_fit(model: Model, n: int, alpha: float) -> tuple[float, float]:
    """The terms of the log-likelihood that hold the mean, less the priors' penalty; and the derivative in alpha."""
    counts, predictor, mean = model.counts, model.predictor, model.mean
    total = slope = 0.0
    for i in range(n):
        size = 1.0 / (alpha * model.noise[i])
        spread = math.log1p(alpha * model.noise[i] * mean[i])
        total += counts[i] * predictor[i] - (counts[i] + size) * spread
        slope += spread * size * size - (counts[i] + size) * mean[i] / (1.0 + alpha * mean[i])
    for j in range(len(model.coefficients)):
        total -= 0.5 * model.precision[j] * model.coefficients[j] ** 2
    return total, slope


@inner
def find_reach(model: Model, n: int) -> None:
    """Put in `model.reach` each observation's row of the design times the inverse Hessian, at its own columns."""
    columns, values, reach = model.columns, model.values, model.reach
    coupling, schur, cross, own = model.coupling, model.schur, model.cross, model.own
    n_diagonal, n_dense = coupling.shape
    for j in range(n_diagonal):
        own[j] = 1.0 / model.diagonal[j]
        for a in range(n_dense):
            total = 0.0
            for b in range(n_dense):
                total -= coupling[j, b] * schur[a, b]
            cross[j, a] = total
            own[j] -= total * coupling[j, a]
    for i in range(n):
        first = columns[i, 0]
        for k in range(columns.shape[1]):
            a = columns[i, k] - n_diagonal
            total = (cross[first, a] if k else own[first]) * values[i, 0]
            for m in range(1, columns.shape[1]):
                b = columns[i, m] - n_diagonal
                total += (schur[a, b] if k else cross[first, b]) * values[i, m]
            reach[i, k] = total


@inner
def restart(model: Model, n: int) -> None:
    """Forget the last mode, and let `laplace` look for the next one near the counts."""
    for j in range(len(model.coefficients)):
        model.coefficients[j] = 0.0
    for i in range(n):
        model.mean[i] = model.counts[i] + 0.1
        model.predictor[i] = math.log(model.mean[i])


@inner
def laplace(
    model: Model, n: int, design: np.ndarray, offset: np.ndarray, parameters: np.ndarray, gradient: np.ndarray
) -> float:
    """Minus the Laplace log-likelihood, without the factorials of the counts; its gradient goes to `gradient`.

    The parameters are the fixed effects, each factor's standard deviation and the square root of alpha. The likelihood
    is smooth and even in the last two, so a variance of zero is an ordinary optimum.
    """
    counts, columns, values, mean, residual = model.counts, model.columns, model.values, model.mean, model.residual
    reach, shift, effects = model.reach, model.step, model.coefficients
    n_fixed, n_factors = design.shape[1], columns.shape[1]
    alpha = parameters[-1] ** 2 + MIN_ALPHA
    for i in range(n):
        eta = offset[i]
        for j in range(n_fixed):
            eta += design[i, j] * parameters[j]
        model.base[i] = eta
        for k in range(n_factors):
            values[i, k] = parameters[n_fixed + k]
    _newton_system(model, n, alpha, np.bool_(True))
    solve(model)
    for j in range(len(effects)):
        effects[j] += model.step[j]
    log_determinant = find_mode(model, n, alpha, 1e-8)
    if math.isnan(log_determinant):
        restart(model, n)
        return math.inf
    fit, fit_slope = penalised_fit(model, n, alpha)
    gammas, gamma_slope = gamma_terms(model.distinct, model.repeats, alpha)
    by_alpha = -fit_slope - gamma_slope
    find_reach(model, n)
    for j in range(len(gradient)):
        gradient[j] = 0.0
    for j in range(len(shift)):
        shift[j] = 0.0

    # The determinant's dependence on the parameters, at a fixed mode.
    for i in range(n):
        damping = 1.0 / (1.0 + alpha * mean[i])
        weight = mean[i] * (1.0 + alpha * counts[i]) * damping * damping
        leverage = 0.0
        for k in range(n_factors):
            leverage += reach[i, k] * values[i, k]
            gradient[n_fixed + k] += weight * reach[i, k]
        residual[i] = 0.5 * leverage * weight * (1.0 - alpha * mean[i]) * damping
        by_alpha += 0.5 * leverage * mean[i] * damping * (counts[i] * damping - 2.0 * weight)
        for k in range(n_factors):
            shift[columns[i, k]] += residual[i] * values[i, k]

    # The mode moves with the parameters, and the determinant with the mode.
    solve(model)
    for i in range(n):
        damping = 1.0 / (1.0 + alpha * mean[i])
        slope = (counts[i] - mean[i]) * damping
        moved = 0.0
        for k in range(n_factors):
            moved += values[i, k] * shift[columns[i, k]]
        by_predictor = residual[i] - slope - mean[i] * (1.0 + alpha * counts[i]) * damping * damping * moved
        by_alpha -= moved * slope * mean[i] * damping
        for j in range(n_fixed):
            gradient[j] += by_predictor * design[i, j]
        for k in range(n_factors):
            gradient[n_fixed + k] += by_predictor * effects[columns[i, k]] + slope * shift[columns[i, k]]
    gradient[-1] = 2.0 * parameters[-1] * by_alpha
    return 0.5 * log_determinant - fit - gammas
