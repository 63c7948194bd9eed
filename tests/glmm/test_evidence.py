"""Priors, weights, baselines and power, against integrals, optimisers and closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from glmm.cases import design_from
from scipy import optimize, special, stats

from techrep.glmm import baseline, discoveries, inference, power
from techrep.glmm.baseline import Baseline, Peaks, find_baseline, find_peaks
from techrep.glmm.moderated import ADDED_READS, Centre

DESIGN = design_from(group="aaabbb")


def quantiles(n, mean, sd):
    return stats.norm.ppf((np.arange(n) + 0.5) / n, mean, sd)


def test_tails_and_quantiles_are_scipys():
    statistics, df = np.array([-1, 0.3, 9]), np.array([1.5, 8, 300])
    for n in (1, 2, 3):
        np.testing.assert_allclose(inference.chi_squared_tail(statistics, n), stats.chi2.sf(statistics, n))
    np.testing.assert_allclose(inference.t_quantile(np.r_[df, np.inf]), [*stats.t.isf(0.025, df), 1.959964], rtol=1e-6)
    np.testing.assert_allclose(power.tail_df(2 * stats.t.sf(inference.TAIL_AT, df)), df, rtol=0.01)


def test_the_mixtures_weights_are_the_mode_under_a_dirichlet_prior():
    likelihood = np.random.default_rng(0).gamma(0.5, [1, 2, 3], (12, 3))

    def loss(logs):
        return -np.log(likelihood @ special.softmax(logs)).sum() - 2 / 3 * special.log_softmax(logs).sum()

    expected = special.softmax(optimize.minimize(loss, np.zeros(3)).x)
    np.testing.assert_allclose(inference.mixture_weights(likelihood, 2, 200), expected, atol=1e-4)


@pytest.mark.parametrize("unit", [1, 1e-3])
def test_shrinking_gives_the_posterior_mean_under_the_true_prior(unit):
    estimates = np.r_[quantiles(1_600, 0, 0.3), quantiles(400, 0, np.hypot(0.3, 1.1))]
    odds = 0.25 * stats.norm.pdf(estimates, 0, np.hypot(0.3, 1.1)) / stats.norm.pdf(estimates, 0, 0.3)
    found = inference.shrink(unit * estimates, np.full(2_000, unit * 0.3)) / unit
    np.testing.assert_allclose(found, estimates * odds / (1 + odds) * 1.21 / 1.3, atol=0.05)
    assert inference.shrink(np.r_[estimates * unit, 9], np.full(2_001, unit * 0.3))[-1] == pytest.approx(9, rel=0.01)
    assert not len(inference.shrink(np.zeros(0), np.zeros(0)))


def test_a_tests_weight_is_the_p_value_at_which_it_reaches_a_fixed_likelihood_ratio():
    errors = np.array([0.05, 0.3, 1, 3])

    def p_value(se):
        z = optimize.brentq(lambda z: stats.norm.logpdf(z, 0, np.hypot(1, 0.8 / se)) - stats.norm.logpdf(z) - 2, 0, 30)
        return 2 * stats.norm.sf(z)

    expected = np.array([*map(p_value, errors)])
    np.testing.assert_allclose(discoveries._precision_weights(errors), 0.02 + 0.98 * expected / expected.mean())


@pytest.mark.parametrize(("n_small", "null_share"), [(0, 1), (100, (1 + 50) / 100 + 0.1), (180, 0.5)])
def test_with_equal_weights_the_adjustment_is_storeys_with_a_margin(n_small, null_share):
    p_values = np.r_[np.geomspace(1e-9, 0.5, n_small), (np.arange(200 - n_small) + 0.5) / (200 - n_small)]
    found = discoveries.adjusted_p_values(np.r_[np.nan, p_values], np.ones(201), np.full(201, np.nan))
    expected = np.maximum(null_share * stats.false_discovery_control(p_values), p_values)
    np.testing.assert_allclose(found, np.r_[np.nan, expected])
    assert np.isnan(discoveries.adjusted_p_values(*np.full((3, 2), np.nan))).all()


def test_the_other_promising_changes_beyond_chance_vote_on_the_direction():
    """Among 200 tests, two are promising in each direction by chance, which the pseudo-count gives back."""
    is_promising, estimates = np.repeat([True, False] * 2, [10, 90, 1, 99]), np.repeat([0.5, -0.5], 100)
    found = discoveries._direction_weights(is_promising, estimates)
    np.testing.assert_allclose(found[[0, 10, 100, 101]], [2 * 9 / 11, 2 * 10 / 12, 2 * 2 / 12, 2 * 2 / 12])


@pytest.mark.parametrize(("fdr", "threshold"), [(0.1, 0), (0.05, 0.2)])
def test_the_forecast_is_the_power_of_a_deviance_test_at_the_level_that_holds_the_rate(fdr, threshold):
    reads, size, df, stands_for = (
        np.array([8.0, 40, 900]),
        np.array([9.0, 30, 14]),
        np.array([30, 22, 200]),
        np.array([50, 30, 9]),
    )

    def evidence(fold):
        seen = np.array([[fold], [1]]) / (1 + fold) * 2 * reads + ADDED_READS

        def likelihood(mean):
            return (seen * np.log(mean / (mean + size)) + size * np.log(size / (mean + size))).sum(axis=0)

        return np.sqrt(2 * np.abs(likelihood(seen) - likelihood(seen.mean(axis=0))))

    def found_at(level, fold):
        return stats.norm.sf(stats.t.isf(level / 2, df) - evidence(fold) + evidence(np.exp(threshold)))

    def rate(level, fold):
        return level / (0.1 * np.average(found_at(level, fold), weights=stands_for) + 0.9 * level + 1 / 89)

    folds = np.array([2.0, 4.0])
    expected = [found_at(optimize.brentq(lambda level: rate(level, fold) - fdr, 1e-9, 0.5), fold) for fold in folds]
    found = power.forecast(2 / reads + 2 / size, 2 / reads, df, stands_for, folds=folds, fdr=fdr, threshold=threshold)
    np.testing.assert_allclose(found, expected, atol=3e-3)


def test_peaks_lie_at_the_modes_and_are_as_prominent_as_their_shares():
    estimates = np.r_[quantiles(100, -1.53, 0.1), quantiles(300, 0.31, 0.1), quantiles(60, 2.12, 0.1), [9] * 100]
    found = find_peaks(np.r_[estimates, [3] * 150], np.repeat([0.01, 0.7], [560, 150]))
    np.testing.assert_allclose(found.places[:3], [0.31, -1.53, 2.12], atol=2e-3)
    np.testing.assert_allclose(found.prominence[:3], [1, 1 / 3, 1 / 5], atol=0.01)
    assert find_peaks(np.array([7.0, 9]), np.array([2.0, 1])).places[0] == pytest.approx(7)


@pytest.mark.parametrize(
    ("sizes", "are_alike"), [((100, 60), True), ((100, 56), False), ((10, 9), True), ((10, 8), False)]
)
def test_a_second_peak_is_a_rival_if_it_is_nearly_as_high_and_rests_on_enough(sizes, are_alike):
    estimates, variances = np.repeat([0.4, -1.6], sizes), np.full(sum(sizes), 0.01)
    assert find_peaks(estimates, variances).are_alike == are_alike
    found = find_baseline(np.r_[estimates, np.nan][:, None], np.r_[variances, 1], DESIGN.contrasts[0], DESIGN, None)
    assert (found.rival, found.moved) == (pytest.approx(-2, abs=0.01) if are_alike else None, 0)
    np.testing.assert_allclose(found.centre.offset, np.repeat([-0.2, 0.2], 3), atol=1e-3)


def test_the_variance_of_a_peak_is_the_sandwich_of_its_kernel():
    variances = np.resize([0.005, 0.02, 0.05], 90)
    estimates = quantiles(90, 0, 1) * np.sqrt(variances) + 0.7
    found = find_peaks(estimates, variances)
    below, at, above = stats.norm.pdf(found.places[0] + np.c_[[-1e-4, 0, 1e-4]], estimates, np.sqrt(variances + 0.2**2))
    expected = (((above - below) / 2e-4) ** 2).sum() / ((above + below - 2 * at).sum() / 1e-8) ** 2
    assert found.variance == pytest.approx(expected, rel=1e-4)


def test_the_lumps_of_one_broad_hill_do_not_decide_its_peak():
    estimates = np.r_[quantiles(600, 0, 1), [0.9] * 45]
    assert abs(find_peaks(estimates, np.full(645, 0.01)).places[0]) < 0.3


@pytest.mark.parametrize(("by_totals", "odds"), [(0.2, 0.05), (1.0, 0.05), (-1.5, 0.05), (0.6, 0)])
def test_the_totals_weigh_each_peak_and_a_change_that_all_share(by_totals, odds):
    peaks, shifted = Peaks(np.array([0.1, 1.1]), np.array([1, 0.5]), 0.02, False), quantiles(20_000, 0.1, 1)
    on_peaks = [1, 0.25] * stats.t.pdf(by_totals, 5, peaks.places, np.sqrt(0.2**2 + 0.02))
    weights = np.r_[on_peaks, odds / 20_000 * stats.t.pdf(by_totals, 5, shifted, 0.2)]
    places = np.r_[peaks.places, shifted]
    variance = np.cov(places, aweights=weights, ddof=0) + 0.02 * on_peaks.sum() / weights.sum()
    expected = np.average(places, weights=weights), variance
    assert baseline.weigh_peaks(peaks, by_totals, 0.2, 5, odds) == pytest.approx(expected, rel=1e-3)


def test_totals_move_the_baseline_to_the_peak_that_they_confirm():
    """Against the totals the second group's sizes are e**-1 of the first's, so the circRNAs that rose by 1 stayed."""
    sizes, noise = np.repeat([3.0, 5], 3), np.exp(np.tile([-0.03, 0, 0.03], 2))
    model = baseline.sizes_against_totals(sizes, 1e7 * sizes * np.exp(np.repeat([0, 1], 3)) * noise, DESIGN)
    found = find_baseline(
        np.repeat([-0.5, 1], [100, 80])[:, None], np.full(180, 0.01), DESIGN.contrasts[0], DESIGN, model
    )
    assert (found.moved, found.rival) == (pytest.approx(-1.5, abs=0.01), None)
    np.testing.assert_allclose(found.centre.offset, np.repeat([-0.5, 0.5], 3), atol=0.01)
    assert 0 < found.centre.variance < 0.01
    assert baseline.sizes_against_totals(sizes, None, DESIGN) is None


def test_one_set_of_size_factors_centres_every_contrast():
    design = design_from(differences=[("group", "b", "a"), ("group", "c", "a")], group="aabbcc")
    first = Baseline(Centre(np.repeat([0, 0.6, 9], 2), 0), 0, None)
    second = replace(first, centre=Centre(np.repeat([1, 9, 0.1], 2), 0))
    np.testing.assert_allclose(np.log(baseline.size_factors([first, second], design)), np.repeat([0.1, 0.7, -0.8], 2))


@pytest.mark.parametrize("unit", [1, 0.01])
def test_a_few_estimates_are_shrunk_under_a_wide_prior_on_their_own_scale(unit):
    """The prior's deviations rise from a twentieth of the scale by factors of 2**0.75, and then in three steps to 8."""
    estimates, se = unit * np.array([0.1, -0.8, 2.5, 30]), unit * np.array([0.2, 0.3, 0.5, 4])
    sds = np.r_[1e-4, np.geomspace(0.05, 0.05 * 2**6.75, 10)] * min(1, 4 * unit)
    sds = np.r_[sds, np.geomspace(8, sds[-1], 3, endpoint=False)]
    density = stats.norm.pdf(estimates[:, None], 0, np.hypot(sds, se[:, None]))
    posterior = density * inference.mixture_weights(density, 1, 5_000)
    means = estimates[:, None] / (1 + (se[:, None] / sds) ** 2)
    np.testing.assert_allclose(inference.shrink(estimates, se), np.average(means, 1, posterior), rtol=1e-4)


@pytest.mark.parametrize("by_totals", [-5.0, 5.0])
def test_the_baseline_follows_precise_totals_far_from_any_peak(by_totals):
    peaks = Peaks(np.zeros(1), np.ones(1), 1e-3, False)
    assert baseline.weigh_peaks(peaks, by_totals, 0.02, 100, 0.05) == pytest.approx((by_totals, 0.02**2), rel=0.05)


@pytest.mark.parametrize(("far", "peak"), [(3.9, 3.9), (4.1, 0.5)])
def test_changes_beyond_fiftyfold_are_never_the_baseline(far, peak):
    assert find_peaks(np.repeat([0.5, far], [40, 60]), np.full(100, 0.01)).places[0] == pytest.approx(peak, abs=0.01)


def test_among_poorly_counted_circrnas_the_best_quarter_gives_the_peak():
    estimates = np.repeat([-1.0, 2], [26, 74])
    assert find_peaks(estimates, np.linspace(0.7, 0.9, 100)).places.tolist() == pytest.approx([-1])
    assert find_peaks(estimates, np.linspace(0.3, 0.59, 100)).places[0] > 1.5


def test_the_size_factors_of_contrasts_on_unlike_scales_centre_both():
    design = design_from(differences=[("group", "b", "a"), ("group", "c", "b")], group="abbbbbbccccccc")
    offset = np.repeat([0.5, -0.1, 0.3], [1, 6, 7])
    found = np.log(baseline.size_factors([Baseline(Centre(offset, 0), 0, None)] * 2, design))
    np.testing.assert_allclose(found, offset - offset.mean())


def test_a_few_estimates_that_agree_give_one_peak_and_no_other():
    found = find_peaks(np.full(3, 0.4), np.full(3, 0.01))
    assert found.places[0] == pytest.approx(0.4)
    assert found.prominence[1:].sum() < 1e-6
    assert find_peaks(np.array([0.0, 0, 0, 2]), np.full(4, 0.01)).prominence[1] == pytest.approx(1 / 3, abs=1e-4)
