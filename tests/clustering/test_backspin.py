import importlib.util
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.svm import SVR

from techrep.clustering import backspin
from techrep.clustering.parameters import BackSpinParameters
from techrep.clustering.spin import spin
from techrep.clustering.svr import fitted_values
from techrep.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:numpy")  # backspinpy meets undefined correlations


def run(counts, scale=None, k=None, **settings):
    return backspin.cluster(counts, BackSpinParameters(**settings), k=k, scale=scale, rng=np.random.default_rng(0))


@pytest.fixture(scope="module")
def authors_labels(require):
    require(importlib.util.find_spec("backspinpy"), "backspinpy")
    import backspinpy

    def labels(counts, **settings):
        chosen = BackSpinParameters(**settings)
        data = counts.T.toarray(order="C").astype(float)
        if chosen.genes:
            data = data[backspinpy.feature_selection(data, chosen.genes)]
        data = np.log2(data + 1)
        result = backspinpy.backSPIN(
            data - data.mean(axis=1, keepdims=True),
            numLevels=chosen.depth,
            first_run_iters=chosen.first_iterations,
            first_run_step=chosen.first_step,
            runs_iters=chosen.iterations,
            runs_step=chosen.step,
            stop_const=chosen.stop_ratio,
        )
        return result.cells_gr_level[np.argsort(result.cells_order), -1]

    return labels


@pytest.mark.parametrize(
    ("name", "every", "settings"),
    [
        ("zeisel2015", 10, {"depth": 5}),
        ("zeisel2015", 31, {"depth": 6, "genes": 100}),
        ("zeisel2015", 9, {"depth": 3, "genes": 100, "first_step": 0.2, "first_iterations": 5}),
        ("gruen2014_mesc", 1, {"depth": 3, "step": 0.25, "iterations": 5}),
        ("mixology_dropseq_3cl", 1, {}),
        ("ziegenhain_smartseq2", 1, {"depth": 4, "stop_ratio": 1.3}),
    ],
)
def test_labels_equal_the_authors_on_real_cells(real_genes, authors_labels, name, every, settings):
    counts = real_genes(name)[0][::every, :5000]
    labels = run(counts, **settings)
    assert labels.max() >= 2
    np.testing.assert_array_equal(labels, authors_labels(counts, **settings))


@pytest.mark.parametrize("sizes", [(60,), (50, 31, 9), (20,) * 5])
def test_labels_equal_the_authors_without_gene_selection(populations, authors_labels, sizes):
    counts, _ = populations(sizes, n_genes=80)
    np.testing.assert_array_equal(run(counts, genes=0, depth=4), authors_labels(counts, genes=0, depth=4))


def plain_spin(values, step, iterations):
    """SPIN with the full products."""
    size = len(values)
    distances, order, widths = 1 - np.corrcoef(values), np.arange(size), [1]
    while widths[-1] < 0.6 * size * (1 + step):
        widths.append(math.ceil(widths[-1] + step * widths[-1] + 1))
    for width in reversed(widths[:-1]):
        offsets = np.arange(size)[:, None] - np.arange(size)
        weights = np.maximum(np.exp(-(offsets**2) / (width * size)) - 1e-6, 0)
        weights /= weights.sum(axis=0)
        weights /= weights.sum(axis=1, keepdims=True)
        weights = (weights + weights.T) / 2
        for _ in range(iterations):
            mismatch = distances[np.ix_(order, order)] @ weights
            targets, minima = mismatch.argmin(axis=1), mismatch.min(axis=1)
            order = order[np.argsort(targets - 0.1 * np.sign(size / 2 - targets) * minima / minima.max())[::-1]]
    return order


@given(st.integers(5, 150), st.integers(4, 90), st.sampled_from([0.1, 0.3, 1.0]), st.integers(0, 1000))
def test_spin_gives_the_order_of_the_full_products(n_cells, n_genes, step, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_cells, n_genes)) + rng.normal(size=(3, n_genes))[rng.integers(3, size=n_cells)]
    np.testing.assert_array_equal(spin(values, step, 3), plain_spin(values, step, 3))


def test_spin_gives_that_order_where_estimates_leave_doubt(real_genes):
    counts = real_genes("zeisel2015")[0][::4, :200].toarray()
    values = np.log2(counts + 1) - np.log2(counts + 1).mean(axis=0)
    np.testing.assert_array_equal(spin(values, 0.5, 3), plain_spin(values, 0.5, 3))


@given(st.integers(2, 900), st.sampled_from([0.01, 0.3, 3.0]), st.integers(0, 1000))
def test_regression_takes_the_steps_of_scikit_learn(n_points, noise, seed):
    rng = np.random.default_rng(seed)
    x = np.log2(np.ceil(rng.lognormal(2, 2, n_points)) / 100)
    y = -x / 2 + rng.normal(0, noise, n_points)
    expected = SVR(gamma=0.06, epsilon=0.1).fit(x[:, None], y).predict(x[:, None])
    np.testing.assert_allclose(fitted_values(x, y, gamma=0.06, epsilon=0.1), expected, rtol=0, atol=1e-9)


def test_scale_gives_the_labels_of_the_scaled_matrix(populations, authors_labels):
    counts, _ = populations((30, 30, 20))
    scale = 1e4 / counts.sum(axis=1)
    scaled = sparse.csr_array(counts * scale[:, None])
    np.testing.assert_array_equal(run(counts, scale, genes=100, depth=3), authors_labels(scaled, genes=100, depth=3))


def test_four_cells_are_not_split(populations):
    assert not run(populations((2, 2))[0]).any()


def test_k_is_refused_with_the_setting_to_use(populations):
    with pytest.raises(InputError, match="depth"):
        run(populations((10, 10))[0], k=3)
