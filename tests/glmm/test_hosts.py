"""Host genes' levels and the ratio to them, against least squares and closed forms."""

import numpy as np
import pytest
from glmm.cases import design_from
from scipy import stats

from techrep.glmm import ratio, usage
from techrep.glmm.measurements import Measurements

DESIGN, SECOND = design_from(group="aaaabbbb"), np.arange(8) >= 4
DEPTH = np.array([1, 0.5, 2, 1.5, 0.7, 1, 1.2, 0.4])


def linear_reads(n, change=0.0, sd=0.2):
    rng = np.random.default_rng(0)
    return (
        rng.poisson(rng.lognormal(5, 0.5, (n, 1)) * DEPTH * np.exp(rng.normal(np.outer(change, SECOND), sd, (n, 8))))
        * 1.0
    )


def test_an_unknown_host_level_is_the_geometric_mean_of_its_groups_known_ones():
    linear = linear_reads(5)
    linear[0, :3] = linear[1, [0, 5]] = linear[2, 4:] = np.nan
    linear[3] = 0
    found = ratio.fit_hosts(linear, np.tile(DEPTH, (5, 1)), DESIGN, 1)
    assert found.is_determined[:, 0].tolist() == [True, True, False, False, True]
    assert np.isnan(found.change[2:4]).all()
    for row in (0, 1, 4):
        levels = np.log((linear[row] + 0.5) / DEPTH).reshape(2, 4)
        means, known = np.nanmean(levels, axis=1), np.isfinite(levels)
        np.testing.assert_allclose(
            found.reads[row], np.exp(np.where(known, levels, means[:, None])).ravel() * DEPTH, rtol=1e-5
        )
        np.testing.assert_allclose(found.excess[row], np.repeat(4 / known.sum(axis=1), 4), rtol=1e-5)
        assert found.change[row, 0] == pytest.approx(means[1] - means[0], abs=1e-5)
    any_difference = design_from(differences=[("group",)], group="aaaabbbb")
    assert np.isnan(ratio.fit_hosts(linear, np.ones((5, 8)), any_difference, 1).change).all()


@pytest.mark.parametrize("sd", [0, 0.3])
def test_the_hosts_dispersion_is_the_median_variance_beyond_counting(sd):
    linear = linear_reads(31, sd=sd) + 0.5
    within = np.log(linear / DEPTH).reshape(-1, 2, 4).var(axis=2, ddof=1).mean(axis=1)
    found = ratio.fit_hosts(linear - 1, np.tile(DEPTH, (31, 1)), DESIGN, 1, padding=2.0)
    assert found.dispersion == pytest.approx(max(np.median(within - (1 / linear).mean(axis=1)), 0))
    linear[:, 1:7] = np.nan
    assert ratio.fit_hosts(linear, np.ones((31, 8)), DESIGN, 1).dispersion == 0.1


@pytest.mark.parametrize(("n_changed", "is_clear"), [(0, True), (50, True), (90, False)])
def test_the_linear_sizes_centre_on_the_typical_host(n_changed, is_clear):
    linear = linear_reads(200, 1.5 * (np.arange(200) < n_changed), sd=0.05)
    linear[::4, 0] = linear[1::3, 5] = linear[-40:, 7] = np.nan
    sizes, found = ratio.linear_sizes(np.vstack([linear, np.zeros((5, 8))]), DESIGN)
    np.testing.assert_allclose(sizes / sizes[0], DEPTH, rtol=0.03)
    assert found == is_clear


def test_the_hosts_p_values_are_near_the_t_tests_of_their_known_levels():
    linear = 1e4 * linear_reads(1, 0.6)
    linear[0, 0] = np.nan
    levels = np.log(linear[0] / DEPTH)
    found = ratio.host_p_values(linear, DEPTH[None], DESIGN, 1)
    assert found[0, 0] == pytest.approx(stats.ttest_ind(levels[1:4], levels[4:]).pvalue, rel=0.35)


def test_the_chance_of_a_test_is_that_of_any_circular_read_in_the_group():
    counts = np.random.default_rng(0).poisson(np.geomspace(0.1, 5, 4_000)[:, None] * DEPTH)
    data, rows = Measurements(counts[:, :, None], DEPTH[:, None]), np.flatnonzero(counts.sum(axis=1) == 8)[:1]
    exposure = np.where(SECOND, 0.3, 0.5)[None]
    missed = (1 - DEPTH / DEPTH.sum()) ** (8 * exposure)
    found = ratio._chance_of_a_test(data, counts == 0, rows, exposure, DESIGN)
    np.testing.assert_allclose(found[0], np.repeat(1 - missed.reshape(2, 4).prod(axis=1), 4), atol=0.05)
    assert (ratio._chance_of_a_test(data, counts < 0, rows, exposure, DESIGN) == 1).all()


def test_a_circular_read_weighs_less_by_the_noise_of_its_hosts_level(monkeypatch):
    fitted, fit_model = [], ratio.fit_model
    monkeypatch.setattr(ratio, "fit_model", lambda pooled, *more: fitted.append(pooled) or fit_model(pooled, *more))
    linear, sizes = linear_reads(6, 0.5), np.tile(DEPTH, (6, 1))
    counts = np.random.default_rng(0).poisson(0.3 * linear)
    counts[3], linear[0, :2], linear[4, :4] = 5 * np.eye(8)[0], np.nan, np.nan
    tested = np.arange(6)[:, None] < 5
    monkeypatch.setattr(ratio, "_chance_of_a_test", lambda *given: np.where(given[2][:, None] == 2, 0.79, np.ones(8)))
    found = ratio.ratio_tests(
        Measurements(counts[:, :, None], DEPTH[:, None]), linear, sizes, tested, DESIGN, 1, 0.0, ()
    )
    assert np.isfinite(found.p_value[:, 0]).tolist() == [True, True, False, False, False, False]

    host = ratio.fit_hosts(linear, sizes, DESIGN, 1)
    share = (counts.sum(axis=1) / host.reads.sum(axis=1))[:2, None]
    means, excess = share * host.reads[:2], host.excess[:2]
    variance = 1 / means + excess / host.reads[:2] + (excess - 1) * host.dispersion
    np.testing.assert_allclose(
        [fitted[0].expected, fitted[0].reads], [1 / variance, counts[:2] / means / variance], rtol=1e-4
    )


def test_usage_is_the_change_against_the_genes_other_circrnas_if_those_have_six_reads():
    means = np.array([4e4, 1e3, 2e3, 500, 500, 0, 500, 0])[:, None] * np.where(
        SECOND, np.c_[[1, 4, 4, 1, 1, 1, 1, 1]], 1
    )
    counts = (means * DEPTH).round()
    counts[5, :5], counts[7, 1:7] = 1, 1
    data, tested = Measurements(counts[:, :, None].astype(int), DEPTH[:, None]), np.c_[[1, 1, 0, 1, 1, 0, 1, 0]] > 0
    found = usage.usage_tests(data, np.array([0, 0, 0, 1, 2, 2, 3, 3]), tested, DESIGN, 1, 0.0)
    np.testing.assert_allclose(found.estimate[:6, 0], np.log([1 / 4, 4 * 42 / 48, *[np.nan] * 4]), atol=0.01)
    assert (np.isnan(found.p_value) == np.isnan(found.estimate)).all()
    assert np.isnan(usage.usage_tests(data, np.arange(8), tested, DESIGN, 1, 0.0).p_value).all()


def test_the_linear_sizes_are_centred_by_each_hosts_change_with_its_moderated_variance(monkeypatch):
    given, find_baseline = [], ratio.find_baseline
    monkeypatch.setattr(ratio, "find_baseline", lambda *each: given.append(each) or find_baseline(*each))
    linear = linear_reads(21)
    sizes = ratio.linear_sizes(linear, DESIGN)[0]
    levels = np.log((linear + 0.5) / sizes).reshape(-1, 2, 4)
    estimates, variances, *_, shared_odds = given[0]
    np.testing.assert_allclose(np.diff(estimates[:, 0]), np.diff(np.diff(levels.mean(axis=2))[:, 0]), atol=1e-9)
    within = levels.var(axis=2, ddof=1).mean(axis=1)
    np.testing.assert_allclose(variances, (within + np.median(within)) / 2 * (1 / 4 + 1 / 4))
    assert shared_odds == 0


def test_the_linear_sizes_of_weak_hosts_weigh_each_by_its_precision():
    linear = np.random.default_rng(0).poisson(np.geomspace(2, 300, 40)[:, None] * DEPTH) * 1.0
    sizes, totals = ratio.linear_sizes(linear, DESIGN)[0], 1 / (1 + 0.1 * linear.mean(axis=1)) @ linear
    np.testing.assert_allclose(sizes[:4] / sizes[0], totals[:4] / totals[0], rtol=1e-4)
