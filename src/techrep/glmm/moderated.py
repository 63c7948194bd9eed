"""The default model: tool and sample effects, with the variances shared across circRNAs by empirical Bayes.

Each circRNA is fitted at every point of a grid of variances. Its residuals, and a prior that is learned along the mean,
give each point a probability, and the p-value is the mean of the likelihood-ratio p-values under it. For normal data
and an inverse gamma prior, this is the moderated t-test.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from techrep.errors import InputError, first_few
from techrep.glmm.chunks import Columns, map_chunks, spread_over
from techrep.glmm.design import Design
from techrep.glmm.grid import fit_on_grid
from techrep.glmm.inference import Tests, mixture_weights, two_sided_p
from techrep.glmm.measurements import Measurements
from techrep.glmm.pooling import LEARNING_ROWS, effective_reads, learn_covariance

MAX_FACTORS = 3
MAX_GRID_POINTS = 400
SMALLEST_VARIANCE, LARGEST_VARIANCE = 1e-3, 20.0
_KNOTS = 5
_ROWS_PER_KNOT = 80
_EM_ROUNDS = 100


@dataclass(frozen=True)
class _Prior:
    knots: np.ndarray
    """Log means."""
    weights: np.ndarray
    """Knots x grid points."""


def moderated_tests(data: Measurements, design: Design, threads: int, label: str = "") -> Tests:
    """Test every contrast for every circRNA. Each must have a read."""
    if len(design.factors) > MAX_FACTORS:
        raise InputError(
            f"The limit is {MAX_FACTORS} random intercepts, and the design has {first_few(design.factors)}."
        )
    covariance = learn_covariance(data, design.matrix)
    grid, factors = variance_grid(design), list(design.factors.values())

    def weigh(rows: np.ndarray) -> Columns:
        reads, expected = effective_reads(data.take(rows), covariance)
        evidence = fit_on_grid(reads, np.log(expected), design.matrix, factors, grid, design.weights[:1]).evidence
        return {"likelihood": np.exp(evidence - evidence.max(axis=1, keepdims=True)), "level": _level(expected)}

    learning = spread_over(data.base_mean, LEARNING_ROWS)
    learned = map_chunks(weigh, learning, threads)
    prior = _learn_prior(learned["likelihood"], learned["level"])

    def test(rows: np.ndarray) -> Columns:
        reads, expected = effective_reads(data.take(rows), covariance)
        likelihood = learned["likelihood"][rows] if len(learning) == len(data.counts) else weigh(rows)["likelihood"]
        posterior = likelihood * (_membership(_level(expected), prior.knots) @ prior.weights)
        posterior /= posterior.sum(axis=1, keepdims=True)
        columns = [
            _test_contrast(reads, np.log(expected), design, c, grid, posterior) for c in range(len(design.contrasts))
        ]
        stacked = {name: np.column_stack([column[name] for column in columns]) for name in columns[0]}
        return stacked | {"variances": np.exp(posterior @ np.log(grid))}

    found = map_chunks(test, np.arange(len(data.counts)), threads, label)
    effects, tool_variance = _tool_effects(data)
    variances = {"tool": tool_variance, "sample": np.log1p(found["variances"][:, 0])}
    return Tests(
        estimate=found["estimate"],
        se=found["se"],
        df=found["df"],
        p_value=found["p_value"],
        boundary=np.zeros(len(data.counts), dtype=bool),
        variances=variances | dict(zip(design.factors, found["variances"][:, 1:].T, strict=True)),
        tool_effects=effects,
        tool_effect_se=np.full(effects.shape, np.nan),
    )


def variance_grid(design: Design) -> np.ndarray:
    """Rows of the samples' dispersion and each factor's variance, as close together as their likelihood is narrow."""
    df = np.array([design.residual_df, *map(design.between_df, design.factors)])
    span = np.log(LARGEST_VARIANCE / SMALLEST_VARIANCE)
    steps = span / np.minimum(0.6, 1.8 * np.sqrt(2 / df))
    steps *= min(1.0, (MAX_GRID_POINTS / steps.prod()) ** (1 / len(df)))
    axes = [np.geomspace(SMALLEST_VARIANCE, LARGEST_VARIANCE, round(count) + 1) for count in steps]
    return np.array(list(product(*axes)))


def _level(expected: np.ndarray) -> np.ndarray:
    return np.log(expected.mean(axis=1))


def _membership(level: np.ndarray, knots: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(level, knots, unit) for unit in np.eye(len(knots))])


def _learn_prior(likelihood: np.ndarray, level: np.ndarray) -> _Prior:
    fitted = np.isfinite(likelihood).all(axis=1)
    n_knots = int(np.clip(fitted.sum() // _ROWS_PER_KNOT, 1, _KNOTS))
    knots = np.unique(np.quantile(level, np.linspace(0.02, 0.98, n_knots)))
    one_flat_row = np.full(likelihood.shape[1], 1 / likelihood.shape[1])
    return _Prior(
        knots, mixture_weights(likelihood[fitted], _membership(level[fitted], knots), one_flat_row, _EM_ROUNDS)
    )


def _test_contrast(
    reads: np.ndarray, offset: np.ndarray, design: Design, index: int, grid: np.ndarray, posterior: np.ndarray
) -> Columns:
    contrast, factors = design.contrasts[index], list(design.factors.values())
    # Half a read for each side, as Firth's penalty adds. Without it the test rejects too often on a handful of reads.
    direction = design.matrix @ contrast.weights
    members = contrast.groups.any(axis=0)
    reads = reads + (direction**2 / (direction @ direction) + members / members.sum()) / 2
    full = fit_on_grid(reads, offset, design.matrix, factors, grid, contrast.weights[None])
    null = fit_on_grid(reads, offset, design.matrix @ contrast.null_basis, factors, grid)

    precision = 1 / full.variance[:, :, 0]
    mean_precision = (posterior * precision).sum(axis=1)
    spread = (posterior * (precision / mean_precision[:, None] - 1) ** 2).sum(axis=1)
    return {
        "estimate": (posterior * full.estimate[:, :, 0]).sum(axis=1),
        "se": mean_precision**-0.5,
        "df": 2 / np.maximum(spread, 1e-6),
        "p_value": np.minimum((posterior * two_sided_p(2 * (full.fit - null.fit))).sum(axis=1), 1.0),
    }


def _tool_effects(data: Measurements) -> tuple[np.ndarray, np.ndarray]:
    """Each tool's log rate about the mean of the tools that report the circRNA, and the variance of those."""
    n_tools = data.reported.sum(axis=1)
    rates = np.log(np.where(data.reported, data.totals, np.nan) / data.sizes.sum(axis=0))
    effects = rates - np.nanmean(rates, axis=1, keepdims=True)
    return effects, np.nansum(effects**2, axis=1) / np.where(n_tools > 1, n_tools - 1, np.nan)
