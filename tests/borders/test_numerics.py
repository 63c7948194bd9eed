"""The closed forms, against the slow computations that they stand for."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import norm

from techrep.borders import axis
from techrep.borders.cells import Cells, indicators
from techrep.borders.pair import sample_pair
from techrep.borders.valley import measure_separation, measure_valley
from techrep.generate import generate_cells


def test_a_place_is_that_of_a_ridge_regression_without_the_cell():
    adata = generate_cells([25, 15], genes=200)
    cells = Cells.shuffled(
        csr_array(adata.X), adata.X.sum(axis=1).A1.astype(float), np.arange(40) % 2, np.zeros(200, bool), np.arange(40)
    )
    second = adata.obs["type"].to_numpy()[cells.rows] == "type_2"
    pair = sample_pair(cells, np.flatnonzero(~second), np.flatnonzero(second), within_batches=True)
    levels, scale = axis.scaled_levels(pair)
    fitted = axis.fit_axis(pair, levels, scale)
    places = fitted.places(cells, pair.sample).place
    offsets = (pair.variation.levels(pair.counts, pair.depth[:, None]) - levels / scale) @ fitted.weights

    design = np.hstack([levels, indicators(pair.batches)]).astype(float)
    penalty = np.diag([axis.ridge_for(pair)] * len(scale) + [0, 0])
    for cell in range(0, 40, 7):
        rest, sides = np.delete(design, cell, 0), np.delete(pair.second, cell)
        weights = np.linalg.solve(rest.T @ rest + penalty, rest.T @ sides)[:-2]
        assert places[cell] - offsets[cell] == pytest.approx(levels[cell] @ weights, abs=1e-4)


@pytest.mark.parametrize("distance", [3, 4, 6])
def test_separation_and_valley_of_two_normal_distributions(distance):
    side, second = norm.ppf((np.arange(2_000) + 0.5) / 2_000), np.repeat([False, True], 2_000)
    places = np.concatenate([side, side + distance])
    separation = measure_separation(places, second)
    assert separation.value == pytest.approx(distance, rel=0.05)
    grid, spread = np.linspace(0, distance / 2), np.hypot(1, 0.08 * distance)
    density = norm.pdf(grid, 0, spread) + norm.pdf(grid, distance, spread)
    height = measure_valley(places, second, np.array([2_000, 2_000]), separation).height
    assert height == pytest.approx(density[-1] / density.max(), abs=0.01)


@pytest.mark.parametrize("n", [20, 100, 1_000])
def test_an_even_spread_seldom_has_a_significant_valley(n):
    rng, second, found = np.random.default_rng(n), np.arange(n) >= n // 2, []
    for _ in range(200):
        places = np.sort(rng.random(n))
        valley = measure_valley(places, second, np.bincount(second), measure_separation(places, second))
        found.append(valley.p_value < 0.01 and valley.height < 0.5)
    assert np.mean(found) <= 0.03
