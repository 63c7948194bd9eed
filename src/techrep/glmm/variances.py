"""What the circRNAs tell about each other's variances: one prior for all, and each sample's noise."""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import product

import numpy as np
from scipy.interpolate import CubicSpline

from techrep.glmm.chunks import LEARNING_ROWS, Columns, largest, map_chunks, spread_over
from techrep.glmm.compiled import gamma_terms
from techrep.glmm.design import Design
from techrep.glmm.inference import mixture_weights
from techrep.glmm.regression import Regression
from techrep.glmm.sample_noise import improve_noise

# The grid spans these variances of a log mean. A circRNA that one person in fifty has needs the largest dispersion.
SMALLEST_VARIANCE, LARGEST_VARIANCE, LARGEST_DISPERSION = 1e-3, 20.0, 200.0
# The grid has about this many intervals at most. So many points on each axis are fitted, with 0 to 3 random factors.
MAX_GRID_POINTS, _FITTED_ON_AXIS = 400, (11, 10, 6, 4)
# The likelihood is interpolated between those points, which costs more accuracy than stopping their fits here does.
_GRID_TOLERANCE = 0.03
# With fewer circRNAs than this, the prior is pulled towards a flat one. Each would otherwise be its own prior.
_FEW_ROWS = 80
# EM is stopped after this many rounds, which keeps the prior smooth.
_EM_ROUNDS = 100
# The samples' noise is learned from the most abundant circRNAs: at least and at most this many.
_FEWEST_NOISE_ROWS, _NOISE_ROWS = 30, 1000
# That needs little of the random factors' variances, so only this many of each are fitted.
_FITTED_FOR_NOISE = 3
# It alternates with learning the prior for so many rounds, or until no log variance moves this far.
_NOISE_ROUNDS, _NOISE_TOLERANCE = 6, 0.1


@dataclass(frozen=True)
class Grid:
    """Rows of the samples' dispersion and each factor's variance."""

    points: np.ndarray
    """As close together as their likelihood is narrow."""
    fitted: np.ndarray
    """Fewer points, from which the log-likelihood is interpolated."""
    interpolation: np.ndarray

    @classmethod
    def of(cls, design: Design, most_fitted: int = max(_FITTED_ON_AXIS)) -> "Grid":
        """`most_fitted` limits the fitted points on the axes of the random factors."""
        df = np.array([design.residual_df, *map(design.between_df, design.factors)])
        reach = np.r_[LARGEST_DISPERSION, [LARGEST_VARIANCE] * len(design.factors)] / SMALLEST_VARIANCE
        steps = np.log(reach) / np.minimum(0.6, 1.8 * np.sqrt(2 / df))
        steps *= min(1.0, (MAX_GRID_POINTS / steps.prod()) ** (1 / len(df)))
        axes = [np.linspace(0, 1, round(count) + 1) for count in steps]
        count = _FITTED_ON_AXIS[len(design.factors)]
        coarse = [np.linspace(0, 1, n) for n in [count] + [min(count, most_fitted)] * len(design.factors)]
        points, fitted = (np.array(list(product(*chosen))) for chosen in (axes, coarse))
        splines = [CubicSpline(at, np.eye(len(at)), bc_type="natural") for at in coarse]
        order = _serpentine([len(at) for at in coarse])
        return cls(
            points=SMALLEST_VARIANCE * reach**points,
            fitted=SMALLEST_VARIANCE * reach ** fitted[order],
            interpolation=reduce(np.kron, (spline(axis).T for spline, axis in zip(splines, axes, strict=True)))[order],
        )


def _serpentine(shape: list[int]) -> np.ndarray:
    """A path through a grid on which each point is next to the last, whose fit is then a good start."""
    path = np.zeros(1, int)
    for length in reversed(shape):
        path = np.concatenate([at * len(path) + (path[::-1] if at % 2 else path) for at in range(length)])
    return path


@dataclass(frozen=True)
class Prior:
    regression: Regression
    """With the samples' noise."""
    grid: Grid
    weights: np.ndarray
    """Of the grid's points."""

    def posterior(self, likelihood: np.ndarray) -> np.ndarray:
        joint = likelihood * self.weights
        return joint / joint.sum(axis=1, keepdims=True)

    def centre(self, posterior: np.ndarray) -> np.ndarray:
        """circRNAs x variances."""
        return np.exp(posterior @ np.log(self.grid.points))


def grid_likelihood(reads: np.ndarray, expected: np.ndarray, regression: Regression, grid: Grid) -> np.ndarray:
    """circRNAs x grid points, with all effects integrated out, relative to each circRNA's best."""
    fits = regression.fit(reads, np.log(expected), grid.fitted[None], tolerance=_GRID_TOLERANCE)
    dispersions, position = np.unique(grid.fitted[:, 0], return_inverse=True)
    by_sample = reads.T.copy()
    gammas = [gamma_terms(by_sample, alpha) for alpha in regression.noise.dispersions(dispersions[:, None])]
    evidence = fits.fit + fits.volume + np.array(gammas).T[:, position]
    # Far below its peak the evidence falls so steeply that a spline would ring. The logarithm of the fall is gentler.
    fall = np.log1p((evidence.max(axis=1, keepdims=True) - evidence) / reads.shape[1])
    evidence = -np.expm1(fall @ grid.interpolation) * reads.shape[1]
    return np.exp(evidence - evidence.max(axis=1, keepdims=True))


def learn_variances(
    reads: np.ndarray, expected: np.ndarray, design: Design, threads: int
) -> tuple[Prior, np.ndarray, np.ndarray]:
    """The prior, the rows that it was learned from, and their likelihoods."""
    regression, grid, level = Regression.of(design), Grid.of(design, _FITTED_FOR_NOISE), expected.mean(axis=1)
    abundant = largest(level, _NOISE_ROWS)

    for _ in range(_NOISE_ROUNDS if len(reads) >= _FEWEST_NOISE_ROWS else 0):
        prior, likelihood = _learn_prior(reads[abundant], expected[abundant], regression, grid, threads)
        posterior = prior.posterior(likelihood)
        # One value would hide how little is known of a dispersion, and so credit each residual to it.
        logs, centre = np.log(grid.points), np.log(prior.centre(posterior))
        sd = np.sqrt(np.maximum(posterior @ logs**2 - centre**2, 0)) * np.eye(1, logs.shape[1])
        twice = np.tile(abundant, 2)
        noise, change = improve_noise(
            reads[twice], expected[twice], regression, np.exp(np.r_[centre - sd, centre + sd])
        )
        regression = replace(regression, noise=noise)
        if change < _NOISE_TOLERANCE:
            break
    learning = spread_over(level, LEARNING_ROWS)
    prior, likelihood = _learn_prior(reads[learning], expected[learning], regression, Grid.of(design), threads)
    return prior, learning, likelihood


def _learn_prior(
    reads: np.ndarray, expected: np.ndarray, regression: Regression, grid: Grid, threads: int
) -> tuple[Prior, np.ndarray]:
    reads, expected = reads / regression.noise.sampling, expected / regression.noise.sampling

    def weigh(rows: np.ndarray) -> Columns:
        return {"likelihood": grid_likelihood(reads[rows], expected[rows], regression, grid)}

    likelihood = map_chunks(weigh, np.arange(len(reads)), threads)["likelihood"]
    pseudo_count = max(1, _FEW_ROWS / len(reads))
    weights = mixture_weights(likelihood[np.isfinite(likelihood).all(axis=1)], pseudo_count, _EM_ROUNDS)
    return Prior(regression=regression, grid=grid, weights=weights), likelihood
