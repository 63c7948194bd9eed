"""The vectorised arithmetic, against the C library and sums of logarithms."""

import numpy as np
import pytest
from numba import njit

from techrep.glmm.compiled import exp, gamma_term, log, log1p


@njit
def elementary(x):
    return exp(x), log(x), log1p(x)


@njit
def gamma(count, alpha):
    return gamma_term(count, alpha)


@pytest.mark.parametrize("alpha", [0.5, 3.0, 30.0])
def test_stirlings_series_is_exact_where_it_starts(alpha):
    below = np.arange(40)
    expected = np.log1p(alpha * below).sum(), (below / (1 + alpha * below)).sum()
    assert gamma(40.0, alpha) == pytest.approx(expected, rel=0, abs=5e-12)


def test_the_elementary_functions():
    x = np.geomspace(1e-20, 699, 2000)
    found = np.array([elementary(value) for value in x]).T
    np.testing.assert_allclose(found, [np.exp(x), np.log(x), np.log1p(x)], rtol=1e-13)
    np.testing.assert_allclose([elementary(-value)[0] for value in x], np.exp(-x), rtol=1e-13)
    assert np.isnan(elementary(np.nan)).all()
    assert np.isnan([elementary(value)[1] for value in (-1.0, 0.0, np.inf)]).all()
    assert 0 <= elementary(-1e9)[0] < 1e-300


@pytest.mark.parametrize("alpha", [1e-10, 1e-4, 0.1, 3.0, 1e4])
@pytest.mark.parametrize("count", [0, 1, 2, 7, 5000])
def test_the_gamma_term_up_to_the_poisson_limit(count, alpha):
    below, (term, slope) = np.arange(count), gamma(float(count), alpha)
    assert term == pytest.approx(np.log1p(alpha * below).sum(), rel=1e-12, abs=1e-11)
    assert slope == pytest.approx((below / (1 + alpha * below)).sum(), rel=1e-7, abs=1e-4)
