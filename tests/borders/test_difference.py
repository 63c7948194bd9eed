"""The tests for noise and for technical causes, one rule at a time."""

from dataclasses import replace

import numpy as np
import pytest
from borders.cases import cells_from, counts_of_types, pair_from, runs
from scipy import stats

from techrep.borders import border, covariates, difference, strays
from techrep.borders.covariates import Damage
from techrep.borders.difference import Difference
from techrep.borders.pair import sample_pair
from techrep.borders.strong_genes import strong_genes_p_value


def test_residuals_are_pearsons_within_batches_and_clipping_leaves_no_trend_with_depth():
    counts, batches = counts_of_types([30, 30], genes=30, depth=100), np.arange(60) % 2
    counts[3, 5] += 60
    pair = pair_from(counts, 30, batches)
    expected = np.zeros(pair.counts.shape)
    for own in (batches == 0, batches == 1):
        expected[own] = np.outer(pair.size[own] / pair.size[own].sum(), pair.counts[own].sum(axis=0))
    pearson = (pair.counts - expected) / pair.variation.deviation(expected)
    assert pearson.max() > 4
    powers = np.log(pair.size.astype(float))[:, None] ** np.arange(3)
    clipped = pearson.clip(max=4) + powers @ np.linalg.lstsq(powers, pearson - pearson.clip(max=4))[0]
    clipped -= np.array([clipped[::2].mean(axis=0), clipped[1::2].mean(axis=0)])[batches]
    np.testing.assert_allclose(difference.scaled_residuals(pair), clipped / clipped.std(axis=0, ddof=2), atol=1e-3)


@pytest.mark.parametrize(("spread", "variance"), [(3, 100), (40, 1_600)])
def test_random_labels_energies_are_matched_by_one_squared_normal(spread, variance):
    energies, scale = np.array([20.0, 50, 55, 300]), np.sqrt(variance / 2)
    found = difference.permutation_p_values(energies, np.array([50.0 - spread, 50 + spread]), 50)
    np.testing.assert_allclose(found, stats.chi2.sf(energies, 1, loc=50 - scale, scale=scale))


@pytest.mark.parametrize("fold", [1.0, 1.7, 1.8])
def test_the_p_values_bound_the_spread_along_the_step_between_the_sides(monkeypatch, fold):
    monkeypatch.setattr(difference, "strong_genes_p_value", lambda *_: 1.0)
    monkeypatch.setattr(difference, "permutation_p_values", lambda *_: np.zeros(2))
    pair = pair_from(counts_of_types([25, 35], fold=fold, depth=400), 25)
    residuals, found = difference.scaled_residuals(pair).astype(float), difference.measure_difference(pair)
    n, genes = residuals.shape

    def bound(degree):
        powers = np.log(pair.depth.astype(float))[:, None] ** np.arange(degree + 1)
        step = (pair.second - powers @ np.linalg.lstsq(powers, pair.second * 1.0)[0]) @ residuals
        beyond = np.linalg.norm(residuals @ step) / np.linalg.norm(step) - np.sqrt(n) - np.sqrt(genes)
        return min(2 * np.exp(-(max(beyond, 0) ** 2) / 2), 1)

    assert (bound(0) < 1) == (fold > 1)
    assert (found.p_value, found.p_value_at_equal_depth) == pytest.approx((bound(0), bound(2)), rel=1e-3)
    step = residuals[25:].mean(axis=0) - residuals[:25].mean(axis=0)
    assert found.distance == pytest.approx((step**2).mean() - 1 / 25 - 1 / 35, abs=1e-5)


def test_random_labels_find_the_variance_of_other_types_but_not_that_between_the_sides(monkeypatch):
    seen = []
    monkeypatch.setattr(difference, "permutation_p_values", lambda *given: seen.append(given[1]) or np.zeros(2))
    counts = counts_of_types([40, 40], depth=5_000)
    for order in (np.arange(80), np.r_[0:80:2, 1:80:2]):
        difference.measure_difference(pair_from(counts[order], 40))
    assert seen[0].std() < 0.6 * seen[1].std()
    assert seen[1].mean() == pytest.approx(120, rel=0.15)


def test_without_variable_genes_nothing_differs():
    assert difference.measure_difference(pair_from(np.eye(8), 4)) == (1, 1, 0)


@pytest.mark.parametrize("n_batches", [1, 2])
def test_strong_genes_must_gain_more_likelihood_than_it_takes_to_state_the_labels_and_genes(n_batches):
    counts, batches = counts_of_types([10, 14], genes=30, fold=5), np.arange(24) % n_batches
    pair = pair_from(counts, 10, batches)
    pair = replace(pair, counts=2 * pair.counts, variation=replace(pair.variation, fano=2.0))
    strength = -(np.arange(30) % 10) - np.arange(30) / 100

    def likelihood(gene, groups):
        means = pair.size * (np.bincount(groups, counts[:, gene]) / np.bincount(groups, pair.size))[groups]
        shapes = np.geomspace(0.05, 100, 12)[:, None]
        return stats.nbinom.logpmf(counts[:, gene], shapes, shapes / (shapes + means)).sum(axis=1).max()

    gains = [likelihood(gene, batches + n_batches * pair.second) - likelihood(gene, batches) for gene in range(30)]
    gained = np.maximum(np.array(gains)[np.argsort(-strength)[:10]] - np.log(30 * 24 ** (n_batches / 2)), 0).sum()
    expected = 24 * stats.entropy([10, 14]) - gained
    assert np.log(strong_genes_p_value(pair, strength)) == pytest.approx(expected, abs=0.01)
    assert strong_genes_p_value(pair, -strength) == 1


@pytest.mark.parametrize(("n", "is_tested"), [(1_000, True), (1_001, False)])
def test_strong_genes_are_tried_in_up_to_a_thousand_cells(n, is_tested):
    p_value = strong_genes_p_value(pair_from(counts_of_types([500, n - 500], genes=10, fold=9), 500), np.ones(10))
    assert p_value < 1e-9 if is_tested else p_value == 1


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([0, 9], [0, 9], (False, False)),
        ([5, 5], [5, 5], (True, False)),
        ([3, 0], [1, 1], (True, False)),
        ([50, 0], [0, 50], (False, True)),
        ([69, 31, 0], [0, 31, 69], (True, False)),
        ([14, 7, 0], [0, 7, 14], (True, False)),
        ([70, 29, 0], [0, 29, 70], (False, True)),
        ([120, 30, 0], [0, 30, 120], (True, True)),
        ([100, 30, 0], [0, 30, 100], (True, False)),
        ([1, 0, 0], [1, 0, 99], (True, False)),
        ([9, 1, 0], [0, 1, 9], (False, True)),
    ],
)
def test_sides_are_compared_within_batches_if_enough_of_their_cells_share_one(first, second, expected):
    batches = np.r_[np.repeat(range(len(first)), first), np.repeat(range(len(first)), second)]
    cells = cells_from(np.ones((len(batches), 1)), batches)
    assert covariates.batch_overlap(cells, *runs(sum(first), sum(second))) == expected


@pytest.mark.parametrize("shift", [-2, 0, 1])
def test_the_chance_to_tell_is_mann_and_whitneys(shift):
    second = np.arange(50) >= 20
    values = np.random.default_rng(0).integers(5, size=50) + shift * second
    share = stats.mannwhitneyu(values[second], values[~second]).statistic / (20 * 30)
    assert covariates.chance_to_tell(values, second) == pytest.approx(max(share, 1 - share))


def test_the_relative_change_is_the_chi_square_distance_of_nuclear_genes_less_its_sampling_error():
    counts = counts_of_types([12, 18], genes=30, depth=300)
    cells = cells_from(counts, mitochondrial=3)
    pair = sample_pair(cells, *runs(12, 18), within_batches=False, most=30)
    one, other = np.split(counts[:, 3:] / counts[:, 3:].sum(axis=1, keepdims=True), [12])
    squares = (one.mean(axis=0) - other.mean(axis=0)) ** 2 - one.var(axis=0) / 12 - other.var(axis=0) / 18
    expected = (squares / counts[:, 3:].sum(axis=0)).sum() * counts[:, 3:].sum()
    assert covariates.relative_change(cells, pair) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("shares", "depths", "change", "expected"),
    [
        ([0.31, 0.1], [79, 100], 0.29, (0, Damage.DYING)),
        ([0.1, 0.31], [100, 79], 0.29, (1, Damage.DYING)),
        ([0.31, 0.1], [100, 79], 0.29, (1, Damage.BROKEN)),
        ([0.29, 0.1], [79, 100], 0.29, None),
        ([0.31, 0.1], [81, 100], 0.29, None),
        ([0.31, 0.1], [79, 100], 0.31, None),
        ([0.009, 0], [79, 100], 0.29, None),
        ([0.011, 0], [79, 100], 0.29, (0, Damage.DYING)),
        ([[0, 0.4, 0.4, 0.4, 0.4], [0.1] * 5], [79, 100], 0.29, None),
    ],
)
def test_a_damaged_side_is_shallower_and_differs_threefold_in_little_but_mitochondria(
    monkeypatch, shares, depths, change, expected
):
    monkeypatch.setattr(covariates, "relative_change", lambda *_: change)
    shares = np.repeat(shares, 10 // np.size(shares))
    pair = replace(pair_from(np.eye(10), 5), mitochondrial=shares, depth=np.repeat(depths, 5))
    assert covariates.damaged_side(None, pair) == expected


@pytest.fixture
def distinctness(monkeypatch):
    """distinctness(differences, ...): the verdict if the samples show these differences, each of which must be used."""

    def judge(differences, n=20, overlap=(False, False), tells=0.5, change=0.0, damaged=None):
        waiting = [Difference(*each) for each in differences]
        monkeypatch.setattr(border, "measure_difference", lambda _: waiting.pop(0))
        monkeypatch.setattr(border, "batch_overlap", lambda *_: overlap)
        monkeypatch.setattr(border, "chance_to_tell", lambda *_: tells)
        monkeypatch.setattr(border, "relative_change", lambda *_: change)
        monkeypatch.setattr(border, "damaged_side", lambda *_: damaged)
        found = border.judge_distinctness(cells_from(np.ones((2 * n, 2))), *runs(n, n))
        assert not waiting
        return found

    return judge


@pytest.mark.parametrize(
    ("n", "p_values", "real"), [(499, [0.01], False), (500, [0.009], True), (500, [0.01, 0.009], True)]
)
def test_a_second_sample_is_taken_only_if_the_first_is_full_and_shows_nothing(distinctness, n, p_values, real):
    assert distinctness([(p_value,) for p_value in p_values], n).real == real


@pytest.mark.parametrize(
    ("differences", "overlap", "follows"),
    [
        ([(0.5, 1, 0.58), (0.001, 1, 2)], (True, False), True),
        ([(0.5, 1, 0.62), (0.001, 1, 2)], (True, False), False),
        ([(0.5, 1, 0.1), (0.01, 1, 2)], (True, False), False),
        ([(0.001, 1, 0.1)], (True, False), False),
        ([(0.5, 1, 0.1)], (True, True), True),
    ],
)
def test_a_border_follows_the_batch_if_little_of_it_is_left_within_batches(distinctness, differences, overlap, follows):
    assert distinctness(differences, overlap=overlap).follows_batch == follows


@pytest.mark.parametrize(
    ("p_values", "given", "follows", "p_value"),
    [
        ((0.5, 0.6), {"tells": 0.9}, True, 0.5),
        ((0.01, 0.6), {"tells": 0.89, "damaged": "yes"}, False, 0.01),
        ((0.001, 0.01), {"tells": 0.7, "change": 0.07}, True, 0.01),
        ((0.001, 0.6), {"tells": 0.95, "change": 0.07}, True, 0.6),
        ((0.001, 0.6), {"tells": 0.69}, False, 0.001),
        ((0.001, 0.6), {"tells": 1, "change": 0.09}, False, 0.001),
        ((0.001, 0.009), {"tells": 1}, False, 0.001),
        ((0.001, 0.6), {"tells": 1, "damaged": "yes"}, False, 0.001),
    ],
)
def test_a_border_follows_depth_if_it_is_small_and_gone_at_equal_depth(distinctness, p_values, given, follows, p_value):
    found = distinctness([p_values], **given)
    assert (found.follows_depth, found.p_value) == (follows, p_value)
    assert found.damaged == (given.get("damaged") if p_values[0] < 0.01 else None)


@pytest.mark.parametrize(("n", "reads"), [(1, 1), (3, 1), (2, 4)])
def test_strays_belong_up_to_twice_the_distance_of_nine_in_ten_such_groups_of_the_cluster(monkeypatch, n, reads):
    rng, counts = np.random.default_rng(0), counts_of_types([n, 130], genes=60, fold=8, depth=150)
    counts = reads * rng.poisson(counts * rng.gamma(5, 0.2, counts.shape))
    counts[0, 7] += 300
    counts[:, 9] = np.isin(range(len(counts)), [0, n + counts[n : n + 100].sum(axis=1).argmin()])
    cells, used, own = cells_from(counts), counts[: n + 100], counts[n : n + 100]
    expected = np.outer(used.sum(axis=1), own.sum(axis=0) / own.sum())
    dispersion, detected = ((own - expected[n:]) ** 2 / expected[n:]).sum(axis=0) / 99, (own > 0).sum(axis=0)
    fano = np.median(dispersion[(detected >= 3) & (detected <= np.quantile(detected[detected >= 3], 0.25))])
    variance = fano * expected + np.maximum(dispersion - fano, 0) * expected**2 / own.mean(axis=0)
    floored = variance + strays.VARIANCE_FLOOR * fano**2
    residuals = ((used - expected) / np.sqrt(floored)).clip(-6, 6)
    first, *others = (
        (residuals[at : at + n].sum(axis=0) ** 2).sum() / (variance / floored)[at : at + n].sum()
        for at in range(0, 101, n)
    )
    ratio = first / np.quantile(others, 0.9)
    assert strays.belong(cells, *runs(n, 130)) == (ratio <= 2)
    for factor in (0.9999, 1.0001):
        monkeypatch.setattr(strays, "FURTHER", factor * ratio)
        assert strays.belong(cells, *runs(n, 130)) == (factor > 1)
