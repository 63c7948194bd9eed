"""What the circRNAs tell about each other's variances: one prior for all, and each sample's noise."""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import product

import numpy as np
from scipy import special

from techrep.glmm.chunks import LEARNING_ROWS, Columns, map_chunks, spread_over
from techrep.glmm.design import Design
from techrep.glmm.inference import mixture_weights
from techrep.glmm.regression import Regression
from techrep.glmm.sample_noise import improve_noise

SMALLEST_VARIANCE, LARGEST_VARIANCE = 1e-3, 20.0
# A circRNA that one person in fifty has needs a dispersion of this size.
LARGEST_DISPERSION = 200.0
MAX_GRID_POINTS = 400
_FITTED_ON_AXIS = (11, 10, 6, 4)
_FEW_ROWS = 80
_EM_ROUNDS = 100
_FEWEST_NOISE_ROWS, _NOISE_ROWS = 30, 1000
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
    def of(cls, design: Design) -> "Grid":
        df = np.array([design.residual_df, *map(design.between_df, design.factors)])
        reach = np.r_[LARGEST_DISPERSION, [LARGEST_VARIANCE] * len(design.factors)] / SMALLEST_VARIANCE
        steps = np.log(reach) / np.minimum(0.6, 1.8 * np.sqrt(2 / df))
        steps *= min(1.0, (MAX_GRID_POINTS / steps.prod()) ** (1 / len(df)))
        axes = [np.linspace(0, 1, round(count) + 1) for count in steps]
        coarse = np.linspace(0, 1, _FITTED_ON_AXIS[len(df) - 1])
        points, fitted = (
            SMALLEST_VARIANCE * reach ** np.array(list(product(*chosen))) for chosen in (axes, [coarse] * len(df))
        )
        return cls(points, fitted, reduce(np.kron, (_spline(coarse, axis) for axis in axes)))


def _spline(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Known x wanted: the weights of a natural cubic spline. Importing SciPy's would slow every run's start."""

    def basis(at: np.ndarray) -> np.ndarray:
        return np.column_stack([np.abs(at[:, None] - known) ** 3, np.ones(len(at)), at])

    system = np.vstack([basis(known), np.pad(basis(known)[:, -2:].T, ((0, 0), (0, 2)))])
    return (basis(wanted) @ np.linalg.inv(system))[:, :-2].T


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
    fits = regression.fit(reads, np.log(expected), grid.fitted[None], tolerance=3e-3)
    dispersions, position = np.unique(grid.fitted[:, 0], return_inverse=True)
    gammas = [
        (special.gammaln(reads + size) - special.gammaln(size) - reads * np.log(size)).sum(axis=1)
        for size in 1 / regression.noise.dispersions(dispersions[:, None])
    ]
    evidence = fits.fit + fits.volume + np.array(gammas).T[:, position]
    # Far below its peak the evidence falls so steeply that a spline would ring. The root of the fall is gentler.
    fall = np.log1p((evidence.max(axis=1, keepdims=True) - evidence) / reads.shape[1])
    evidence = -np.expm1(fall @ grid.interpolation) * reads.shape[1]
    return np.exp(evidence - evidence.max(axis=1, keepdims=True))


def learn_variances(
    reads: np.ndarray, expected: np.ndarray, design: Design, threads: int
) -> tuple[Prior, np.ndarray, np.ndarray]:
    """The prior, the rows that it was learned from, and their likelihoods."""
    regression, grid, level = Regression.of(design), Grid.of(design), expected.mean(axis=1)
    abundant = np.sort(np.argsort(-level, kind="stable")[:_NOISE_ROWS])

    def learn(rows: np.ndarray) -> tuple[Prior, np.ndarray]:
        sampling = regression.noise.sampling
        return _learn_prior(reads[rows] / sampling, expected[rows] / sampling, regression, grid, threads)

    for _ in range(_NOISE_ROUNDS if len(reads) >= _FEWEST_NOISE_ROWS else 0):
        prior, likelihood = learn(abundant)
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
    prior, likelihood = learn(learning)
    return prior, learning, likelihood


def _learn_prior(
    reads: np.ndarray, expected: np.ndarray, regression: Regression, grid: Grid, threads: int
) -> tuple[Prior, np.ndarray]:
    def weigh(rows: np.ndarray) -> Columns:
        return {"likelihood": grid_likelihood(reads[rows], expected[rows], regression, grid)}

    likelihood = map_chunks(weigh, np.arange(len(reads)), threads)["likelihood"]
    # Imagined circRNAs, spread over the grid. Among few real ones, each would otherwise be its own prior.
    imagined = max(1, _FEW_ROWS / len(reads))
    weights = mixture_weights(likelihood[np.isfinite(likelihood).all(axis=1)], imagined, _EM_ROUNDS)
    return Prior(regression, grid, weights), likelihood
