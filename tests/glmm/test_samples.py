"""Swapped samples, unrecorded factors and noisy samples, against plain regressions."""

from dataclasses import replace

import numpy as np
import pytest
from glmm.cases import design_from
from scipy import stats

from techrep.glmm import sample_noise, swaps, unrecorded
from techrep.glmm.pooling import Pooled
from techrep.glmm.regression import Noise, Regression
from techrep.glmm.unrecorded import Factor, find_factors, partial_f_test


def two_groups(n=6, effect=1.0, seed=0):
    rng, group = np.random.default_rng(seed), np.repeat([0.0, 1.0], n)
    return np.outer(group, rng.normal(0, effect, 200)) + rng.normal(0, rng.uniform(0.5, 1.5, 200), (2 * n, 200)), group


def test_a_held_out_score_is_a_diagonal_discriminant_of_the_other_folds():
    (levels, group), folds = two_groups(), np.arange(12) // 2
    known = np.column_stack([np.ones(12), np.arange(12) % 3])
    score, fitted = swaps._held_out_scores(levels, group, known, folds)
    for held, rest in ((folds == fold, folds != fold) for fold in range(6)):
        coefficients, squares, *_ = np.linalg.lstsq(np.column_stack([known, group])[rest], levels[rest])
        variances = (squares + np.median(squares)) / 2 / 7
        weights = coefficients[-1] / variances
        own, side = (each[held] - known[held] @ np.linalg.lstsq(known[rest], each[rest])[0] for each in (levels, group))
        np.testing.assert_allclose(score[held], own @ weights / np.linalg.norm(weights * np.sqrt(variances)), rtol=1e-6)
        np.testing.assert_allclose(fitted[held], side)


@pytest.mark.parametrize("moved", [[], [0], [11], [2, 7], [1, 3, 8]])
def test_the_odds_of_a_swap_are_the_ratio_of_two_t_densities(moved):
    (levels, group), ones, samples = two_groups(), np.ones((12, 1)), np.arange(12)
    recorded = np.abs(group - np.isin(samples, moved))
    score, fitted = swaps._held_out_scores(levels, group, ones, samples)
    expected = np.zeros(12)
    for sample in moved:
        (gap,), (squares,), *_ = np.linalg.lstsq(np.delete(fitted, sample)[:, None], np.delete(score, sample))
        means = gap * (fitted[sample] + np.array([0, recorded[sample] - group[sample]]))
        expected[sample] = np.divide(*stats.t.pdf(score[sample], 10, means, np.sqrt(squares / 10)))
    np.testing.assert_allclose(swaps.swap_odds(levels, recorded, ones, samples, 1), expected, rtol=1e-6)


def test_the_partner_in_a_swap_needs_less_evidence_but_a_second_of_one_group_does_not():
    (levels, group), given = two_groups(), (np.ones((12, 1)), np.arange(12))
    for moved, n_named in (([2, 7], 2), ([2, 3], 1)):
        recorded = np.abs(group - np.isin(range(12), moved))
        odds = swaps.swap_odds(levels, recorded, *given, 1)[moved]
        n_pairs = np.sqrt(odds.prod()) / 10
        assert np.count_nonzero(swaps.swap_odds(levels, recorded, *given, n_pairs)) <= n_named
        assert n_named == 1 or swaps.swap_odds(levels, recorded, *given, n_pairs)[moved].all()


@pytest.mark.parametrize(
    ("gap", "n", "moved", "named"), [(5.1, 5, [0], [0]), (4.9, 5, [0], []), (20, 2, [0], [0]), (20, 1, [], [])]
)
def test_a_swap_needs_groups_five_deviations_apart_and_replicates(monkeypatch, gap, n, moved, named):
    group = np.repeat([0.0, 1.0], n)
    monkeypatch.setattr(swaps, "_held_out_scores", lambda _, said, *__: (gap * (group - 0.5), said - 0.5))
    recorded = np.abs(group - np.isin(range(2 * n), moved))
    assert np.flatnonzero(swaps.swap_odds(None, recorded, np.ones((2 * n, 1)), np.arange(2 * n), 1)).tolist() == named


def with_factor(scores, n=400, strength=1.0):
    """Deep counts whose log levels follow these scores of the samples."""
    rng = np.random.default_rng(0)
    levels = np.outer(rng.normal(0, 0.1 * strength, n), scores) + rng.normal(0, 0.03, (n, len(scores)))
    return Pooled.of_counts(1e6 * np.exp(levels), np.full(levels.shape, 1e6))


SCORES, DESIGN = np.array([1.0, -1, 0.5, -0.8, 0.2, 1.9, 0.1, 1.2, -0.3, 0.9]), design_from(group="aaaaabbbbb")


def test_a_factor_has_the_scores_that_made_it_and_the_p_value_of_their_t_test():
    first = find_factors(with_factor(SCORES, 1_000), DESIGN)[0]
    within = SCORES - np.repeat(SCORES.reshape(2, 5).mean(axis=1), 5)
    np.testing.assert_allclose(first.residual, within / within.std(), atol=0.06)
    step = first.coefficients @ DESIGN.weights[0] / first.reliability
    assert step == pytest.approx((SCORES[5:].mean() - SCORES[:5].mean()) / within.std(), rel=0.1)
    assert first.p_value(DESIGN.contrasts[0]) == pytest.approx(stats.ttest_ind(SCORES[:5], SCORES[5:]).pvalue, rel=0.2)
    assert (first.df, first.stands_out) == (8, True)
    other = with_factor(np.tile([1, 1, -1, -1, 0], 2), 800, 0.7).take(np.arange(400, 800))
    first, second = find_factors(replace(other, reads=with_factor(SCORES).reads * other.reads / 1e6), DESIGN)
    assert first.residual @ second.residual == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("strength", [0.05, 0.11, 0.13, 0.3])
def test_a_factors_share_is_that_of_the_first_eigenvalue_of_the_scaled_residuals(strength):
    pooled = with_factor(SCORES, strength=strength)
    levels = np.log1p(pooled.reads).reshape(-1, 2, 5)
    residuals = (levels - levels.mean(axis=2, keepdims=True)).reshape(-1, 10)
    scaled = (residuals - residuals.mean(axis=0)).T / np.sqrt(residuals.var(axis=1) + np.median(residuals.var(axis=1)))
    energies = np.linalg.eigvalsh(scaled @ scaled.T / np.outer(*[np.linalg.norm(scaled, axis=1)] * 2))[2:]
    found = find_factors(pooled, DESIGN)[0]
    assert found.share == pytest.approx(energies[-1] / energies.sum())
    assert found.reliability == pytest.approx(1 - energies[:-1].mean() / energies[-1])
    assert found.stands_out == (energies[-1] / energies.mean() > 1.2 * (1 + np.sqrt(8 / 400)) ** 2)


def test_a_factor_needs_fifty_counted_circrnas_three_degrees_of_freedom_and_more_than_one_sample():
    pooled = with_factor(SCORES, 50)
    assert find_factors(pooled, DESIGN)
    pooled.reads[0] = 0.9
    assert not find_factors(pooled, DESIGN)
    assert not find_factors(with_factor(SCORES[:4]), design_from(group="aabb"))
    assert find_factors(with_factor([1, -1, 0, 1, -1]), design_from(group="aaabb"))
    assert not any(found.stands_out for found in find_factors(with_factor(np.eye(10)[0]), DESIGN))


def test_a_factor_is_not_sought_in_samples_that_are_not_compared_or_between_subjects():
    found = find_factors(with_factor(np.r_[SCORES, 5, -5]), design_from(group="aaaaabbbbbcc"))[0]
    assert (found.df, found.residual[-2:].tolist(), np.mean(found.residual**2)) == (8, [0, 0], pytest.approx(1))
    paired = design_from("~ group + (1|pair)", group="aaaaabbbbb", pair="vwxyz" * 2)
    found = find_factors(with_factor(np.tile(SCORES[:5], 2)), paired)[0]
    assert (found.df, found.stands_out) == (4, False)


@pytest.mark.parametrize("step", [0.1, 1.5, 5])
def test_a_factor_adds_its_squared_step_between_the_groups_unless_that_is_their_own_effect(step):
    residual, contrast = np.tile([1.0, -1], 5), DESIGN.contrasts[0]
    coefficients = np.linalg.lstsq(DESIGN.matrix, np.repeat([-step / 2, step / 2], 5))[0]
    factor, loadings = Factor(residual, coefficients, 0.8, 8, 0.5, True), np.array([0.1, -0.4])
    pooled = Pooled.of_counts(1e9 * np.exp(np.outer(loadings, residual)), np.full((2, 10), 1e9))
    usual = 10 / 8 * (1 / 5 + 1 / 5)
    p_value = 2 * stats.t.sf(step / 0.8 / np.sqrt(usual), 8)
    assert factor.p_value(contrast) == pytest.approx(p_value)
    expected = loadings**2 * max(3 * step**2 - usual, 0) / (1 + 0.002 / p_value)
    np.testing.assert_allclose(factor.variance(pooled, contrast), expected, rtol=1e-6)


def test_a_sample_with_no_reads_has_the_same_level_at_any_depth():
    levels = unrecorded._log_levels(Pooled.of_counts(np.zeros((1, 3)), np.array([[1.0, 2, 9]])))
    np.testing.assert_allclose(levels, np.log(1 / 5))


def test_columns_that_add_nothing_or_everything_have_no_p_value():
    residual, ones = np.array([1.0, -2, 0.5, 0.5]), np.ones((4, 1))
    assert partial_f_test(residual, ones, 0 * ones) == pytest.approx((0, 1))
    assert partial_f_test(residual, ones, np.eye(4)) == pytest.approx((1, 1))
    assert partial_f_test(0 * residual, ones, np.eye(4, 1)) == (0, 1)
    x = np.array([0, 1, 5, 2.0])
    assert partial_f_test(residual, ones, 1e-12 * x[:, None])[1] == pytest.approx(stats.pearsonr(x, residual).pvalue)


def test_relative_noise_is_the_variance_of_abundant_circrnas_at_equal_depth():
    noise = Noise(np.array([1.0, 3, 1]), np.array([1.0, 1, 2]), np.array([0, 0, 0.05]))
    expected = np.outer(np.repeat([0.1, 20], [300, 200]), [0.5, 1, 1.5])
    np.testing.assert_allclose(sample_noise.relative_noise(noise, expected, np.full(500, 0.1)), [0.6, 1, 1.2])


def noisy_reads(n, first=(1, 1, 0)):
    """The first sample has this sampling variance, factor on the dispersion, and variance of its own."""
    rng, noise = np.random.default_rng(0), Noise(*np.where(np.arange(10), [[1.0], [1], [0]], np.c_[list(first)]))
    expected, dispersion = rng.lognormal(2.5, 1.3, (n, 1)) * np.ones(10), rng.lognormal(-2.5, 0.7, (n, 1))
    variance = noise.dispersions(dispersion)
    return (
        noise.sampling * rng.poisson(rng.gamma(1 / variance, variance * expected / noise.sampling)),
        expected,
        dispersion,
    )


def test_a_samples_noise_settles_where_its_score_balances_its_t_prior():
    reads, expected, dispersion = noisy_reads(150, (2, 1.3, 0.1))
    reads[0, 1] += 500
    regression = Regression.of(DESIGN)
    for _ in range(12):
        noise, change = sample_noise.improve_noise(reads, expected, regression, dispersion)
        regression = replace(regression, noise=noise)
    assert change < 1e-3
    fits = regression.fit(reads / noise.sampling, np.log(expected / noise.sampling), dispersion[:, None])
    unit, means = np.median(dispersion + 1 / expected), fits.means
    parts = np.array(np.broadcast_arrays(1 / means, dispersion * noise.factor, unit))
    variance = parts[0] + parts[1] + noise.extra
    squares = np.minimum((reads / noise.sampling - means) ** 2 / means**2 / variance, 25 + 5 / means)
    left = (1 - fits.spread / variance).clip(0) / (1 + fits.spread * (1 - parts[0] / variance))
    seen, usual = ((parts / variance / (4 + 2 / means) * each).sum(axis=1) for each in (squares, left))
    point, scales = (
        np.array([np.log(noise.sampling), np.log(noise.factor), noise.extra / unit]),
        np.c_[[0.1, 0.15, 0.1]],
    )
    prior = (stats.t.logpdf(point + 1e-6, 6, 0, scales) - stats.t.logpdf(point - 1e-6, 6, 0, scales)) / 2e-6
    score = seen - usual * (seen.sum(axis=1) / usual.sum(axis=1))[:, None] + prior
    is_held = np.array([[False], [False], [True]]) & (point < 1e-6)
    np.testing.assert_allclose(score[~is_held], 0, atol=0.02)
    assert (score[is_held] < 0).all()


@pytest.mark.parametrize(
    ("first", "part", "limit"),
    [((12, 1, 0), 0, 1.5), ((1, 5, 0), 1, 0.5), ((0.2, 1, 0), 0, -0.25), ((1, 0.05, 0), 1, -0.75)],
)
def test_no_sample_passes_for_far_more_or_less_noisy_than_the_rest(first, part, limit):
    reads, expected, dispersion = noisy_reads(1_500, first)
    regression = Regression.of(DESIGN)
    noise, change = sample_noise.improve_noise(reads, expected, regression, dispersion)
    assert np.log(noise[part][0]) == pytest.approx(limit)
    assert change == pytest.approx(np.abs(np.log(sample_noise.relative_noise(noise, expected, dispersion[:, 0]))).max())


@pytest.fixture
def named(monkeypatch):
    """named(scores, recorded): the odds if the samples have these scores, whichever group they are said to be of."""

    def odds(scores, recorded):
        monkeypatch.setattr(swaps, "_held_out_scores", lambda _, said, *__: (np.array(scores), said - 0.5))
        return swaps.swap_odds(None, np.array(recorded, float), np.ones((len(scores), 1)), np.arange(len(scores)), 1)

    return odds


def test_only_a_minority_of_a_group_is_named(named):
    odds = named([9.0, 8, -9, -9, 9, 9, 9, 9, 9, 9], [0] * 4 + [1] * 6)
    assert np.count_nonzero(odds) <= 1
    assert np.flatnonzero(named([9.0, 8, -9, -9, -9, 9, 9, 9, 9, 9], [0] * 5 + [1] * 5)).tolist() == [0, 1]


def test_the_partner_of_a_certain_swap_need_only_be_likelier_in_the_other_group(named):
    usual, recorded = np.repeat([-5.0, 5], 6) + np.tile([1, -1], 6), np.repeat([0, 1], 6)
    odds = named([5, *usual[1:-1], -0.1], recorded)
    assert odds[0] > 10 > 2 > odds[-1] > 1
    assert not named([*usual[:-1], -0.1], recorded).any()
    assert not named([5, *usual[1:-1], 0.1], recorded)[-1]


def test_beyond_twenty_subjects_the_folds_hold_several_but_never_part_one(monkeypatch):
    given, subjects = [], np.arange(60) // 2
    monkeypatch.setattr(swaps, "_held_out_scores", lambda _, said, __, folds: given.append(folds) or (said - 0.5,) * 2)
    swaps.swap_odds(None, np.repeat([0.0, 1], 30), np.ones((60, 1)), subjects, 1)
    assert len(set(given[0])) == 20
    np.testing.assert_array_equal(given[0][::2], given[0][1::2])


def test_no_sample_that_lies_with_its_own_group_is_tried_in_the_other(monkeypatch):
    tried, scores = [], np.array([0.1, -0.1, -5, -5, -5, 5, 5, 5, 5, 5])
    monkeypatch.setattr(swaps, "_held_out_scores", lambda _, said, *__: tried.append(said) or (scores, said - 0.5))
    swaps.swap_odds(None, np.repeat([0.0, 1], 5), np.ones((10, 1)), np.arange(10), 1)
    assert np.flatnonzero(tried[1] != tried[0]).tolist() == [0]


def test_one_noisy_sample_is_no_factor_in_a_small_group_whose_mean_takes_up_part_of_it():
    design, scores = design_from(group="aaabbbbbbb"), np.eye(10)[0]
    assert not any(found.stands_out for found in find_factors(with_factor(scores, strength=3), design))
    assert all(
        abs(np.corrcoef(found.residual, scores)[0, 1]) < 0.7
        for found in find_factors(with_factor(scores, strength=3), design)
    )
