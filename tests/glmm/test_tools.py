"""The tools' counts: their summaries, floors, agreement and pooling, against plain arithmetic."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from glmm.cases import design_from
from scipy import optimize, sparse, stats

from techrep.glmm import agreement, chunks, normalise, pooling
from techrep.glmm.floors import find_floors, reported_moments, working_counts
from techrep.glmm.measurements import Measurements
from techrep.glmm.pooling import ToolCovariance


def test_the_summaries_leave_out_tools_that_miss_a_circrna_or_a_sample():
    counts = np.array([[[2, 8], [4, 0], [0, 4]], [[1, 0], [0, 0], [0, 0]], [[0, 0], [0, 0], [0, 1]]])
    data = Measurements(counts, np.array([[1.0, 6], [2, 3], [3, 3]]))
    assert data.base_mean.tolist() == pytest.approx([3, 1 / 3, 1 / 3])
    assert data.sample_depth.tolist() == [1, 1, 0.75]
    expected = [[3 * 10 / 7, 3 * 4 / 5, 3 * 4 / 6], [2, 0, np.nan], [0, np.nan, 4 / 3]]
    np.testing.assert_allclose(data.normalized(), expected)
    effects, variances = replace(data, sizes=np.ones((3, 2))).tool_effects()
    np.testing.assert_allclose(effects, [[-np.log(2) / 2, np.log(2) / 2], [0, np.nan], [np.nan, 0]])
    np.testing.assert_allclose(variances, [np.log([6, 12]).var(ddof=1), np.nan, np.nan])
    groups = np.array([[True, True, False], [False, True, True]])
    assert data.has_empty_group(groups).tolist() == [False, True, True]
    assert [data.has_reads(groups, least)[0].tolist() for least in (4, 5, 9)] == [[1, 1], [1, 0], [0, 0]]
    assert data.resized(np.array([2, 1, 3])).sizes.tolist() == [[2, 12], [2, 3], [9, 9]]


def test_a_part_of_the_measurements_keeps_its_exposure():
    exposure = np.arange(6.0).reshape(2, 3)
    part = Measurements(exposure[:, :, None], np.ones((3, 1)), exposure=exposure).take(np.array([1, 0]))
    part = part.of_samples(np.array([True, False, True]))
    assert part.exposure.tolist() == part.counts[:, :, 0].tolist() == [[3, 5], [0, 2]]


@pytest.mark.parametrize(("least", "times", "floor"), [(2, 20, 2), (2, 19, 1), (10, 25, 10), (11, 25, 1), (1, 25, 1)])
def test_a_floor_is_a_small_least_count_that_occurs_twenty_times(least, times, floor):
    counts = np.zeros((60, 1, 2), int)
    counts[:, 0, 0], counts[:times, 0, 1], counts[30:, 0, 1] = 1, least, least + 1
    found = find_floors(counts)
    assert found is None if floor == 1 else found.tolist() == [1, floor]


@pytest.mark.parametrize("floors", [None, np.array([1, 3])])
def test_working_counts_expect_each_tools_total_and_have_their_mean_as_their_variance(floors):
    rng = np.random.default_rng(0)
    counts, sizes, exposure = rng.poisson(5, (3, 6, 2)) + 3, rng.uniform(1, 4, (6, 2)), rng.uniform(0.5, 2, (3, 6))
    counts[0, 1:, 1] = 0
    found = working_counts(Measurements(counts, sizes, floors, exposure))
    for row, tool in product(range(3), range(2)):
        own, floor = counts[row, :, tool], None if floors is None else floors[[tool]]

        def moments(rate):
            return np.array(reported_moments((rate * sizes[:, tool] * exposure[row])[:, None], floor))[:, :, 0]

        mean, slope, variance = moments(optimize.brentq(lambda rate: moments(rate)[0].sum() - own.sum(), 0.01, 99))
        np.testing.assert_allclose(np.array(found)[:, row, :, tool], [own, mean, slope] * (mean / variance), rtol=1e-4)


def test_a_mean_of_zero_stays_zero_under_a_floor_and_a_tiny_one_stays_positive():
    found = np.array(reported_moments(np.array([[0.0], [1e-9]]), np.array([3])))[:, :, 0]
    assert not found[:, 0].any()
    assert ((found[:, 1] > 0) & (found[:, 1] < 1e-6)).all()


@pytest.mark.parametrize(
    ("n_same", "n_other", "n_alone", "is_copy"),
    [(19, 1, 1, True), (18, 2, 0, False), (19, 0, 1, False), (3, 0, 0, True), (0, 0, 2, False)],
)
def test_tools_are_copies_if_nineteen_in_twenty_counts_are_equal_and_enough_are_compared(
    n_same, n_other, n_alone, is_copy
):
    one, other = (np.repeat(each, [n_same, n_other, n_alone, 2])[:, None] for each in ([1, 2, 5, 0], [1, 3, 0, 0]))
    table = agreement.tool_overlap([sparse.csr_array(each) for each in (one, 7 * one, other)], "abc")
    both = n_same + n_other
    expected = ["a", "c", both + n_alone, both, both, n_same / both if both else np.nan, is_copy]
    assert table.iloc[1].tolist() == pytest.approx(expected, nan_ok=True)
    assert agreement.distinct_tools(table, "abc") == ([[0, 2], [1]] if is_copy else [[0], [1], [2]])


def test_the_quantiles_of_the_correlations_leave_out_a_column_that_is_constant():
    counts = np.random.default_rng(0).poisson(np.arange(1, 31)[:, None, None], (30, 4, 2))
    counts[:, 0, 0] = 0
    table = agreement.rank_correlations(counts, "ab", np.random.default_rng(0)).query("circrnas == 'all'")
    assert table[["kind", "tool_a", "tool_b", "pairs"]].to_numpy().tolist() == [
        ["within_tool", "a", "a", 3],
        ["between_tools", "a", "b", 9],
        ["same_sample", "a", "b", 3],
        ["within_tool", "b", "b", 6],
    ]
    between = [stats.spearmanr(counts[:, s, 0], counts[:, t, 1])[0] for s in range(1, 4) for t in range(4) if s != t]
    assert table.iloc[1, -5:].tolist() == pytest.approx(np.percentile(between, [5, 25, 50, 75, 95]))


def test_the_uncorrelated_set_takes_every_circrna_that_it_can(monkeypatch):
    counts = np.random.default_rng(0).normal(size=(60, 15))
    chosen, too_alike = agreement._uncorrelated(counts, np.random.default_rng(1)), stats.spearmanr(counts.T)[0] > 0.25
    assert too_alike[np.ix_(chosen, chosen)].sum() == len(chosen)
    assert too_alike[chosen].any(axis=0).all()
    monkeypatch.setattr(agreement, "MAX_UNCORRELATED", 3)
    assert agreement._uncorrelated(counts, np.random.default_rng(1)) == chosen[:3]


def test_rows_are_chosen_by_rank_and_chunks_are_joined_in_order():
    values = np.array([30, 0, 60, 10, 50, 20, 40])
    assert values[chunks.spread_over(values, 3)].tolist() == [30, 0, 60]
    assert chunks.spread_over(values, 9).tolist() == [*range(7)]
    assert values[chunks.largest(values, 3)].tolist() == [60, 50, 40]
    found = chunks.map_chunks(lambda rows: {"rows": rows, "n": np.array([len(rows)])}, values, 2, size=3)
    assert (found["rows"].tolist(), found["n"].tolist()) == (values.tolist(), [3, 3, 1])


@pytest.mark.parametrize("seed", range(6))
def test_the_tmm_factor_is_the_weighted_mean_of_the_log_ratios_of_middle_rank(seed):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(rng.lognormal(seed / 2, 1, (60, 1)), (60, 2))
    seen = counts[counts.all(axis=1)]
    logs = np.log2(seen / counts.sum(axis=0))
    ratios = np.log2((seen[:, 0] / counts[:, 0].sum()) / (seen[:, 1] / counts[:, 1].sum()))
    kept = np.ones(len(seen), bool)
    for values, trim in ((ratios, 0.3), (logs.mean(axis=1), 0.05)):
        low = np.floor(len(seen) * trim) + 1
        kept &= pd.Series(values).rank().between(low, len(seen) + 1 - low).to_numpy()
    factor = np.average(ratios[kept], weights=1 / (1 / seen - 1 / counts.sum(axis=0)).sum(axis=1)[kept])
    np.testing.assert_allclose(normalise.tmm_factors(counts), np.exp2([factor / 2, -factor / 2]))
    np.testing.assert_allclose(
        normalise.tmm_sizes(counts[:, :, None])[:, 0], counts.sum(axis=0) * np.exp2([factor / 2, -factor / 2])
    )


def test_columns_with_no_circrna_in_common_or_in_proportion_get_no_tmm_factor():
    for counts in (np.eye(3), np.outer([1, 5, 2], [1, 2, 0]), np.ones((1, 3))):
        assert normalise.tmm_factors(counts).tolist() == [1, 1, 1]


def test_refined_sizes_are_totals_weighted_by_each_circrnas_precision():
    rng = np.random.default_rng(0)
    counts, sizes = rng.poisson(rng.lognormal(2, 1.5, (30, 1, 1)), (30, 5, 2)), rng.uniform(1, 2, (5, 2))
    totals = (counts.T / (1 + 0.1 * counts.mean(axis=1).max(axis=1))).sum(axis=2).T
    np.testing.assert_allclose(normalise.refine_sizes(counts, sizes), totals / totals.sum(axis=0) * sizes.sum(axis=0))
    counts[:, 0] = 0
    assert 0 < normalise.refine_sizes(counts, sizes)[0, 0] < 0.01


def test_refined_sizes_allow_for_the_reads_under_a_floor():
    depth, floors = np.array([[0.2], [1], [1.8]]), np.array([3])
    counts = reported_moments(np.geomspace(0.5, 30, 40)[:, None, None] * depth, floors)[0]
    np.testing.assert_allclose(normalise.refine_sizes(counts, np.ones((3, 1)), floors), depth, rtol=0.01)


COVARIANCE = ToolCovariance(np.array([[1.2, 0.9, 1], [0.9, 1, 0.8], [1, 0.8, 1.5]]), np.diag([0.01, 0, 0.05]) + 0.002)


def plain_weights(means):
    sampling = COVARIANCE.shared * np.minimum.outer(means, means)
    total = sampling + np.diag(0.1 * sampling.diagonal()) + COVARIANCE.extra * np.outer(means, means)
    root = np.linalg.cholesky(total + np.diag(means == 0))
    return optimize.nnls(root.T, np.linalg.solve(root, means))[0]


def test_the_tools_weights_are_nonnegative_generalised_least_squares():
    means = np.array([[5, 4, 6], [0.3, 9, 2], [0, 3, 1], [200, 150, 160]])
    np.testing.assert_allclose(pooling.best_weights(means.T, COVARIANCE).T, [*map(plain_weights, means)], atol=1e-4)


def test_effective_reads_are_the_weighted_sum_with_its_variance_as_its_mean(monkeypatch):
    monkeypatch.setattr(pooling, "learn_covariance", lambda *_: COVARIANCE)
    rng = np.random.default_rng(0)
    counts, sizes = rng.poisson([3, 6, 2], (2, 6, 3)), rng.uniform(1, 3, (6, 3))
    counts[:, 4:] *= [9, 1, 1]
    found = pooling.effective_reads(Measurements(counts, sizes), design_from(group="aabbcc"))
    for row, samples in product(range(2), ([0, 1, 2, 3], [4, 5])):
        means = counts[row, samples].sum(axis=0) * sizes[samples] / sizes[samples].sum(axis=0)
        weights = plain_weights(means.mean(axis=0))
        scale = (
            means @ weights / [weights @ (COVARIANCE.shared * np.minimum.outer(own, own)) @ weights for own in means]
        )
        np.testing.assert_allclose(found.reads[row, samples], scale * (counts[row, samples] @ weights), rtol=1e-4)
        np.testing.assert_allclose(found.expected[row, samples], scale * (means @ weights), rtol=1e-4)
    np.testing.assert_allclose(found.elasticity, 1)


def test_the_covariance_of_tools_that_count_some_of_the_same_reads_is_recovered():
    rng, depth = np.random.default_rng(0), np.linspace(0.5, 1.5, 10)
    reads = rng.poisson(rng.lognormal(2.5, 1.2, (3_000, 1)) * depth * rng.gamma(20, 0.05, (3_000, 10)))
    counts = np.stack([rng.binomial(reads, 0.6), rng.binomial(reads, 0.3), 2 * rng.binomial(reads, 0.1)], axis=2)
    found = pooling.learn_covariance(
        Measurements(counts, np.outer(depth, [1, 2, 3])), design_from(group="ab" * 5).matrix
    )
    np.testing.assert_allclose(found.shared, [[1, 0.6, 0.6], [0.6, 1, 0.3], [0.6, 0.3, 2]], rtol=0.12)
    np.testing.assert_allclose(found.extra, 0.05, rtol=0.15)


@pytest.mark.parametrize(("n_shared", "is_learned"), [(19, False), (20, True)])
def test_tools_that_share_under_twenty_circrnas_are_taken_to_share_all_reads(n_shared, is_learned):
    counts = np.random.default_rng(0).poisson(np.geomspace(2, 90, 60)[:, None, None], (60, 8, 2)) * [1, 3]
    counts[n_shared:40, :, 0] = counts[40:, :, 1] = 0
    shared = pooling.learn_covariance(Measurements(counts, np.ones((8, 2))), np.ones((8, 1))).shared
    assert shared.diagonal().min() >= 1
    assert shared[0, 1] < 0.5 if is_learned else shared[0, 1] ** 2 == pytest.approx(shared.diagonal().prod())


def test_the_trend_is_a_regression_weighted_by_its_own_fit_with_outliers_clipped():
    rng = np.random.default_rng(0)
    predictors = np.column_stack([np.ones(300), rng.lognormal(2, 1.5, 300)])
    response = predictors @ [0.7, 0.05] * rng.gamma(4, 0.25, 300)
    response[:4] = 1e4, 1e4, 1e4, -1e4
    found = pooling._fit_trend(predictors, response)
    scale = np.maximum(predictors @ found, 1)
    np.testing.assert_allclose(
        found, np.linalg.lstsq(predictors / scale[:, None], (response / scale).clip(-5, 5))[0], rtol=1e-3
    )


def test_a_tool_with_only_large_counts_has_no_floor():
    assert find_floors(np.full((30, 1, 1), 50)) is None


def test_each_sample_and_tool_gets_the_tmm_factor_of_its_own_column():
    counts = np.random.default_rng(0).poisson(np.random.default_rng(1).lognormal(3, 1, (40, 3, 2)))
    expected = counts.sum(axis=0) * normalise.tmm_factors(counts.reshape(40, 6)).reshape(3, 2)
    np.testing.assert_allclose(normalise.tmm_sizes(counts), expected)
    part = counts[np.argsort(counts.sum(axis=(1, 2)), kind="stable")[::3]]
    expected = normalise.tmm_sizes(part) / part.sum(axis=0) * counts.sum(axis=0)
    np.testing.assert_allclose(normalise.tmm_sizes(counts, most_rows=14), expected)
