"""The parts of the default test and of the published one, against closed forms."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from glmm.cases import design_from
from scipy import optimize, stats

from techrep import InputError
from techrep.glmm import fitter, moderated, paper, variances
from techrep.glmm.laplace import Laplace
from techrep.glmm.measurements import Measurements
from techrep.glmm.moderated import Centre, fit_model, moderated_tests
from techrep.glmm.pooling import Pooled
from techrep.glmm.regression import Noise, Regression
from techrep.glmm.variances import Grid

DESIGN, SECOND = design_from(group="aaaabbbb"), np.arange(8) >= 4


def pooled(n=12, mean=200.0, change=0.5):
    rng = np.random.default_rng(0)
    reads = rng.poisson(mean * np.exp(change * (SECOND - 0.5)) * rng.gamma(20, 0.05, (n, 8))) * 1.0
    return Pooled.of_counts(reads, np.full((n, 8), mean))


def with_known(model, dispersion):
    """The model whose prior is sure of the dispersion, and that dispersion."""
    at = np.abs(np.log(model.prior.grid.points[:, 0] / dispersion)).argmin()
    prior = replace(model.prior, weights=np.eye(len(model.prior.weights))[at])
    return replace(model, prior=prior), prior.grid.points[at, 0]


@pytest.mark.parametrize("elasticity", [1.0, 1.6])
@pytest.mark.parametrize(("shift", "doubt"), [(0, 0), (0.2, 0.02)])
def test_with_a_known_dispersion_the_test_is_the_likelihood_ratios(elasticity, shift, doubt):
    data = replace(pooled(), elasticity=np.full(12, elasticity))
    model, dispersion = with_known(fit_model(data, DESIGN, 1), 0.05)
    centres = [Centre(shift * (SECOND - 0.5), doubt)]
    found = moderated_tests(model, 1, centres=centres)
    beyond = moderated_tests(model, 1, threshold=0.1, centres=centres, intervals=False)
    assert np.isnan([beyond.low, beyond.high]).all()
    np.testing.assert_allclose(found.variances["sample"], np.log1p(dispersion))
    for row, reads in enumerate(data.reads[:5] + 2 * moderated.ADDED_READS / 8):

        def best(change):
            def loss(level):
                means = np.exp(level + elasticity * (change + shift) * (SECOND - 0.5))
                return 2 * ((reads + 1 / dispersion) * np.log1p(dispersion * means) - reads * np.log(means)).sum()

            return optimize.minimize_scalar(loss, (4, 6)).fun

        estimate = np.log(reads[4:].mean() / reads[:4].mean()) / elasticity - shift
        variance = (1 / reads.mean() + dispersion) / 2 / elasticity**2

        def p_value(change):
            return stats.chi2.sf((best(change) - best(estimate)) * variance / (variance + doubt), 1)

        assert found.estimate[row, 0] == pytest.approx(estimate, abs=1e-3)
        assert (found.se[row, 0], found.null_se[row, 0]) == pytest.approx([np.sqrt(variance + doubt)] * 2, rel=0.01)
        assert np.log(found.p_value[row, 0]) == pytest.approx(np.log(p_value(0)), rel=0.01, abs=0.01)
        assert (p_value(found.low[row, 0]), p_value(found.high[row, 0])) == pytest.approx((0.05, 0.05), rel=0.03)
        assert beyond.p_value[row, 0] == pytest.approx(p_value(np.clip(estimate, -0.1, 0.1)), rel=0.05)
    np.testing.assert_allclose(found.tail, 2 * stats.norm.sf(4))


def test_one_deep_circrna_has_the_degrees_of_freedom_of_its_residuals():
    found = moderated_tests(fit_model(pooled(1, 1e7), DESIGN, 1), 1)
    assert found.df[0, 0] == pytest.approx(6, rel=0.15)
    assert found.tail[0, 0] == pytest.approx(2 * stats.t.sf(4, 6), rel=0.2)


def test_plain_estimates_are_the_log_ratios_with_their_null_variances():
    data = replace(pooled(), elasticity=np.full(12, 1.5))
    model, dispersion = with_known(fit_model(data, DESIGN, 1), 0.05)
    estimates, found = moderated.plain_estimates(model, DESIGN.contrasts[0], 1)
    np.testing.assert_allclose(
        estimates[:, 0], np.log(data.reads[:, 4:].sum(1) / data.reads[:, :4].sum(1)) / 1.5, rtol=1e-3
    )
    np.testing.assert_allclose(found, (1 / data.reads.mean(axis=1) + dispersion) / 2 / 1.5**2, rtol=1e-3)


def test_rows_that_the_prior_was_not_learned_from_are_tested_alike(monkeypatch):
    monkeypatch.setattr(variances, "LEARNING_ROWS", 5)
    data = pooled(6)
    model = fit_model(data.take(np.tile(range(6), 2)), DESIGN, 1)
    found = moderated_tests(model, 1).p_value
    assert len(model.learning) == 5
    np.testing.assert_allclose(found[:6], found[6:])
    np.testing.assert_allclose(moderated_tests(model, 1, rows=np.array([7, 2])).p_value, found[[7, 2]])


def test_the_variance_of_an_estimate_is_that_of_generalised_least_squares():
    design = design_from("~ group + (1|subject)", group="aaaabbbb", subject="uuvwwxyy")
    noise = Noise(np.ones(8), np.linspace(0.5, 2, 8), np.linspace(0.1, 0, 8))
    regression, means, centre = replace(Regression.of(design), noise=noise), np.linspace(3, 40, 8), np.array([0.1, 0.3])

    def variance(at):
        covariance = np.diag(1 / means + at[0] * noise.factor + noise.extra) + at[1] * np.equal.outer(
            *[design.factors["subject"]] * 2
        )
        return (
            design.weights[0]
            @ np.linalg.inv(design.matrix.T @ np.linalg.solve(covariance, design.matrix))
            @ design.weights[0]
        )

    constant, slopes = moderated._variance_terms(regression, means[None], centre[None], design.weights)
    assert constant[0] + slopes[0] @ centre == pytest.approx(variance(centre), rel=0.005)
    np.testing.assert_allclose(
        slopes[0], [(variance(centre + step) - variance(centre)) / 1e-6 for step in 1e-6 * np.eye(2)], rtol=0.005
    )


def test_each_compared_group_gets_a_part_of_a_read_and_no_sample_more_than_it_expects():
    design = design_from(group="abbbcc")
    directions, groups = design.matrix @ design.weights.T, design.contrasts[0].groups
    added = moderated._added_reads(directions, groups, np.array([[9.0] * 6, [0.01] * 6]))
    np.testing.assert_allclose(added, [[0.3, 0.1, 0.1, 0.1, 0, 0], [0.009] * 4 + [0, 0]], atol=1e-12)


@pytest.mark.parametrize("start", [0.2, 2.0, 8.0])
def test_the_critical_value_under_a_gamma_precision_is_students(start):
    df = np.array([[2], [5], [40]])
    precision = stats.chi2.ppf((np.arange(1_000) + 0.5) / 1_000, df) / df
    found = moderated._critical_root(np.full((3, 1_000), 1e-3), precision, np.full(3, start))
    np.testing.assert_allclose(found, stats.t.isf(0.025, df[:, 0]), rtol=1e-3)


def crossed(n_factors, n=24):
    factors = {f"f{at}": (np.arange(n) // (at + 2) % 3).astype(str) for at in range(n_factors)}
    return design_from(" + ".join(["~ group", *(f"(1|{name})" for name in factors)]), group="ab" * (n // 2), **factors)


def test_three_random_intercepts_are_the_most():
    data = Pooled.of_counts(np.arange(24.0)[None], np.full((1, 24), 12.0))
    assert list(moderated_tests(fit_model(data, crossed(3), 1), 1).variances) == ["sample", "f0", "f1", "f2"]
    with pytest.raises(InputError, match="limit is 3 random intercepts"):
        fit_model(data, crossed(4), 1)


@pytest.mark.parametrize("n_factors", range(4))
def test_the_grid_spans_the_variances_and_is_fitted_along_a_path_of_neighbours(n_factors):
    grid = Grid.of(crossed(n_factors))
    for points in (grid.points, grid.fitted):
        np.testing.assert_allclose(
            [points.min(axis=0), points.max(axis=0)], [[1e-3] * (n_factors + 1), [200] + [20] * n_factors]
        )
    np.testing.assert_allclose(np.log(grid.fitted).T @ grid.interpolation, np.log(grid.points).T, atol=1e-9)
    ranks = stats.rankdata(grid.fitted, "dense", axis=0)
    assert (np.abs(np.diff(ranks, axis=0)).sum(axis=1) == 1).all()
    assert len(grid.fitted) < len(grid.points) < 1_000
    assert [len(set(column)) for column in Grid.of(crossed(n_factors), 3).fitted.T] == [ranks.max()] + [3] * n_factors


@pytest.mark.parametrize(("n", "step"), [(4, 0.6), (202, 1.8 * np.sqrt(2 / 200))])
def test_the_grid_is_as_fine_as_the_likelihood_is_narrow(n, step):
    logs = np.log(Grid.of(crossed(0, n)).points[:, 0])
    assert len(logs) - 1 == round(np.ptp(logs) / step)


@pytest.mark.parametrize(("n", "is_learned"), [(29, False), (30, True)])
def test_the_samples_noise_is_learned_from_thirty_circrnas_and_divides_their_reads(n, is_learned):
    data = pooled(n, 10.0)
    model = fit_model(data, DESIGN, 1)
    sampling = model.prior.regression.noise.sampling
    assert (sampling != 1).any() == is_learned
    np.testing.assert_allclose(
        [model.pooled.reads * sampling, model.pooled.expected * sampling], [data.reads, data.expected]
    )
    again = variances.grid_likelihood(
        model.pooled.reads, model.pooled.expected, model.prior.regression, model.prior.grid
    )
    np.testing.assert_allclose(model.likelihood, again)
    # The weights are the fixed point of EM with a flat pseudo-count.
    counts = model.prior.posterior(again).sum(axis=0) + 80 / n / again.shape[1]
    np.testing.assert_allclose(model.prior.weights, counts / counts.sum(), atol=1e-3)


def test_the_gradient_of_the_laplace_approximation_is_that_of_finite_differences():
    rng, factors = np.random.default_rng(0), [np.arange(8) % 2, np.arange(8) % 3]
    laplace = Laplace.of(rng.poisson(6, (1, 8)) * 1.0, rng.normal(0, 0.3, 8), DESIGN.matrix, factors)
    point, rows = np.array([[1.5, 0.2, 0.4, 0.5, 0.7]]), np.arange(1)
    steps = [
        laplace.evaluate(point + step, rows)[0] - laplace.evaluate(point - step, rows)[0] for step in 1e-5 * np.eye(5)
    ]
    np.testing.assert_allclose(laplace.evaluate(point, rows)[1][0], np.ravel(steps) / 2e-5, rtol=1e-5)


def test_the_inverse_hessian_is_exact_at_a_minimum_and_positive_at_a_saddle():
    hessians = np.array([[[400, 3.5], [2.5, 0.5]], [[-4, 0], [0, 2]]])
    found = fitter._positive_inverse(hessians)
    np.testing.assert_allclose(found, [np.linalg.inv([[400, 3], [3, 0.5]]), np.diag([0.25, 0.5])], rtol=1e-6)


def test_the_published_models_interval_excludes_zero_where_its_statistic_does():
    estimate, statistic = np.array([2.0, -2, 0.5, -0.9]), np.array([16, 3.8415, 0.2, 0.5])
    low, high = paper._interval(estimate, np.full(4, 0.8), statistic)
    np.testing.assert_allclose(
        np.array([estimate - low, high - estimate]) / 1.96, [[0.5, 0.8, 0.8, 0.8], [0.8, 2 / 1.96, 0.8, 0.9]], rtol=1e-4
    )


@pytest.mark.parametrize("wald", [False, True])
@pytest.mark.parametrize("missing_is_zero", [False, True])
def test_the_published_test_is_that_of_its_fits(wald, missing_is_zero):
    rng, sizes = np.random.default_rng(0), np.linspace(1, 2, 24).reshape(8, 3)
    counts = rng.poisson(np.outer(1 + SECOND, [5, 10, 30]) * rng.gamma(5, 0.2, (3, 8, 3)))
    counts[1, :, 0] = counts[2, :4] = 0
    found = paper.paper_tests(Measurements(counts, sizes), DESIGN, 1, wald=wald, missing_is_zero=missing_is_zero)
    given = counts * 1.0
    given[1, :, 0] = 0 if missing_is_zero else np.nan
    matrix = np.column_stack([np.ones(24), SECOND.repeat(3)])
    full, null = (
        fitter.fit_mixed_models(given.reshape(3, -1), np.log(sizes).ravel(), x, [np.arange(24) % 3])
        for x in (matrix, matrix[:, :1])
    )
    statistic = 2 * (full.log_likelihood - null.log_likelihood)
    statistic[:2] = (full.coefficients[:, 1] ** 2 / full.covariance[:, 1, 1] if wald else statistic)[:2]
    np.testing.assert_allclose(stats.chi2.isf(found.p_value[:, 0], 1), statistic, rtol=2e-3)
    np.testing.assert_allclose(
        [found.variances["dispersion"][:2], found.variances["tool"][:2]], full.variances[:2].T, rtol=2e-3
    )
    assert np.argwhere(np.isnan(found.tool_effects + found.tool_effect_se)).tolist() == [[1, 0]] * (not missing_is_zero)
    assert not found.boundary[:2].any()


def test_a_fits_covariance_is_the_inverse_hessian_and_its_effects_are_the_modes_with_their_errors():
    rng, tool, rows = np.random.default_rng(0), np.arange(24) % 3, np.arange(1)
    counts, matrix = (
        rng.poisson(np.array([5, 12, 40])[tool] * rng.gamma(4, 0.25, (1, 24))) * 1.0,
        DESIGN.matrix.repeat(3, axis=0),
    )
    fit = fitter.fit_mixed_models(counts, np.zeros(24), matrix, [tool], effects_of=0)
    laplace, point = Laplace.of(counts, np.zeros(24), matrix, [tool]), np.c_[fit.coefficients, np.sqrt(fit.variances)]

    def at(step):
        _, gradient, variance = laplace.evaluate(point + step, rows)
        return np.r_[gradient[0], laplace.effects[0], variance[0]]

    slopes = np.array([at(step) - at(-step) for step in 1e-5 * np.eye(4)]) / 2e-5
    covariance, moves, best = np.linalg.inv(slopes[:, :4]), slopes[:, 4:7], at(0)
    assert np.abs(best[:4]).max() < 1e-3
    np.testing.assert_allclose(fit.covariance[0], covariance[:2, :2], rtol=1e-3, atol=1e-5)
    np.testing.assert_allclose(fit.effects[0], best[4:7], atol=1e-7)
    np.testing.assert_allclose(fit.effect_variance[0], best[7:] + np.diag(moves.T @ covariance @ moves), rtol=1e-3)


@pytest.mark.parametrize(("distance", "converged"), [(1e-4, True), (0.03, False), (1, False)])
def test_a_search_that_stalls_has_converged_only_if_little_is_left_to_gain(monkeypatch, distance, converged):
    monkeypatch.setattr(fitter, "_descend", lambda *_: None)
    bowl = SimpleNamespace(evaluate=lambda point, _: (0.5 + (point**2).sum(axis=1), 2 * point, None))
    assert fitter._minimise(bowl, np.array([[distance, 0.0]])).converged.tolist() == [converged]


def test_the_search_finds_the_floor_of_a_curved_valley_in_about_as_few_steps_as_scipy():
    calls, start = [], np.array([[-1.2, 1.0]])

    def evaluate(point, _):
        calls.append(point)
        return optimize.rosen(point.T), optimize.rosen_der(point[0])[None], None

    found = fitter._minimise(SimpleNamespace(evaluate=evaluate, design=np.zeros((1, 2))), start)
    np.testing.assert_allclose(found.point, 1, atol=1e-3)
    assert found.converged.all()
    assert len(calls) < 2 * optimize.minimize(optimize.rosen, start[0], jac=optimize.rosen_der).nfev


@pytest.mark.parametrize(
    ("n_seen", "dispersion", "converged", "restarts"),
    [
        (11, 0.4, True, False),
        (9, 0.4, True, True),
        (23, 0.6, True, True),
        (24, 0.6, True, False),
        (24, 0.1, False, True),
    ],
)
def test_sparse_counts_and_failed_fits_start_again_with_each_variance_large(
    monkeypatch, n_seen, dispersion, converged, restarts
):
    starts = []

    def minimise(_, start):
        starts.append(start.tolist())
        n, is_first = len(start), len(starts) == 1
        loss = np.array([5.0] if is_first else [4.0, 4.5][:n])
        return fitter._Search(start.copy(), loss, 0 * start, np.zeros((n, 3, 3)), np.full(n, converged or not is_first))

    monkeypatch.setattr(fitter, "_minimise", minimise)
    counts, start = (np.arange(24) < n_seen)[None] * 1.0, np.array([[0.3, np.sqrt(dispersion), 1]])
    fit = fitter.fit_mixed_models(counts, np.zeros(24), np.ones((24, 1)), [np.arange(24) % 3], start=start)
    assert starts[1] == [[0.3, 2, 0.1], [0.3, 0.1, 2]] * restarts
    assert (fit.log_likelihood[0], fit.converged[0]) == (-4 if restarts else -5, True)


@pytest.mark.parametrize("start", [1e-3, 0.3, 50])
@pytest.mark.parametrize("side", [-1, 1])
def test_the_limit_of_a_profile_is_found_from_any_start_and_its_slope_is_its_derivative(start, side):
    regression, reads, variance = (
        Regression.of(DESIGN),
        np.array([[0.1, 0, 1, 0, 9, 4, 7, 12]]),
        np.full((1, 1, 1), 0.1),
    )
    full, reduced = regression.fit(reads, 0 * reads, variance), regression.without(DESIGN.weights)
    profile = moderated._Profile(reduced, reads, 0 * reads, variance, SECOND - 0.5, full.fit[:, 0], np.zeros((1, 1)))
    limit = profile.limit(full.estimates(DESIGN.weights)[:, 0], np.array([side * start]), np.array([2.0]))
    below, at, above = (profile.statistic(limit + step) for step in (-1e-3, 0, 1e-3))
    assert at[0] == pytest.approx(4, rel=1e-3)
    assert at[1] == pytest.approx((above[0] - below[0]) / 2e-3, rel=1e-3)
    assert np.sign(at[1]) == side


@pytest.mark.parametrize(("changes", "rounds"), [([0.5, 0.11, 0.09, 1], 3), ([1] * 9, 6)])
def test_the_samples_noise_is_refined_until_it_settles_at_dispersions_one_deviation_to_either_side(
    monkeypatch, changes, rounds
):
    given, data = [], pooled(30)

    def improve_noise(reads, _, regression, dispersions):
        given.append(np.log(dispersions).reshape(2, 30))
        return regression.noise, changes[len(given) - 1]

    monkeypatch.setattr(variances, "improve_noise", improve_noise)
    prior, _, likelihood = variances.learn_variances(data.reads, data.expected, DESIGN, 1)
    posteriors = [
        stats.rv_discrete(values=(np.log(prior.grid.points[:, 0]), own)) for own in prior.posterior(likelihood)[:3]
    ]
    np.testing.assert_allclose(given[0].T[:3], [each.mean() + each.std() * np.array([-1, 1]) for each in posteriors])
    assert len(given) == rounds


def test_a_full_fit_that_is_worse_than_the_null_fit_starts_again_from_that(monkeypatch):
    counts = np.random.default_rng(0).poisson(np.outer(1 + SECOND, [5, 10, 30]), (2, 8, 3))
    data, calls = Measurements(counts, np.ones((8, 3))), []
    expected = paper.paper_tests(data, DESIGN, 1, missing_is_zero=True).p_value

    def stuck_at_first(counts, *given, **options):
        calls.append(len(counts))
        fits = fitter.fit_mixed_models(counts, *given, **options)
        return replace(fits, log_likelihood=fits.log_likelihood - [0, 99]) if len(calls) == 1 else fits

    monkeypatch.setattr(paper, "fit_mixed_models", stuck_at_first)
    np.testing.assert_allclose(paper.paper_tests(data, DESIGN, 1, missing_is_zero=True).p_value, expected, rtol=1e-3)
    assert calls == [2, 2, 1]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_limit_stays_finite_where_rounding_leaves_the_statistic_below_zero():
    regression, reads, variance = Regression.of(DESIGN), pooled(1).reads, np.full((1, 1, 1), 0.1)
    full, reduced = regression.fit(reads, 0 * reads, variance), regression.without(DESIGN.weights)
    profile = moderated._Profile(
        reduced, reads, 0 * reads, variance, SECOND - 0.5, full.fit[:, 0] - 1e-4, np.zeros((1, 1))
    )
    limit = profile.limit(full.estimates(DESIGN.weights)[:, 0], np.array([1e-4]), np.array([2.0]))
    assert full.estimates(DESIGN.weights)[0, 0] < limit[0] < np.inf
