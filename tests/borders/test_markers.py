"""The test of genes, against independent references."""

from dataclasses import replace

import numpy as np
import pytest
from borders.cases import cells_from, counts_of_types, runs
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from statsmodels.api import GLM, families
from statsmodels.stats.meta_analysis import combine_effects

from techrep.borders import markers
from techrep.borders.cells import Cells
from techrep.borders.genes import border_genes
from techrep.borders.markers import GeneSums, across_batches, compare_groups, selection_factor


def compared(counts, is_own, batches=None):
    batches = np.zeros(len(counts), int) if batches is None else batches
    cells = Cells.shuffled(
        sparse.csr_array(counts.astype(np.int32)), counts.sum(axis=1) + 1.0, batches, np.zeros(counts.shape[1], bool)
    )
    return compare_groups(*(GeneSums.of(cells, np.flatnonzero(side[cells.rows])) for side in (is_own, ~is_own)))


def test_the_figures_equal_those_of_a_quasi_poisson_regression():
    counts, is_own = np.random.default_rng(0).negative_binomial(1, 0.2, (70, 12)), np.arange(70) < 30
    counts[is_own, :3] *= 3
    found, depth, expected = compared(counts, is_own), counts.sum(axis=1) + 1.0, []

    def fit(gene, cells, design):
        return GLM(counts[cells, gene], design[cells], families.Poisson(), exposure=depth[cells]).fit()

    every, ones = np.ones(70, bool), np.ones((70, 1))
    for gene in range(12):
        with_sides = fit(gene, every, np.column_stack([ones, is_own]))
        dispersion = max(fit(gene, side, ones).pearson_chi2 / (side.sum() - 1) for side in (is_own, ~is_own))
        expected.append((fit(gene, every, ones).deviance - with_sides.deviance) / dispersion)
        assert found.log2_fold_change[gene] == pytest.approx(with_sides.params[1] / np.log(2), abs=0.02)
    np.testing.assert_allclose(found.z**2, expected, rtol=1e-5)
    p_values = stats.chi2.sf(np.array(expected) / (1 + np.sqrt(70 / 1_000)) ** 2, 1)
    np.testing.assert_allclose(found.p_adjusted, stats.false_discovery_control(p_values), rtol=1e-4)
    np.testing.assert_allclose([found.share_in, found.share_out], [(counts[s] > 0).mean(0) for s in (is_own, ~is_own)])


def test_the_meta_analysis_equals_dersimonian_and_lairds():
    """With one gene, the prior is that gene's own spread."""
    information, effects = np.array([40.0, 10, 25, 90, 5]), np.array([1.0, 0.2, 1.5, 0.6, 2.0])
    reference = combine_effects(effects, 1 / information, method_re="dl")
    freedom = (4 + markers.PRIOR_FREEDOM) / reference.i2**2
    expected = 2 * stats.t.sf(reference.mean_effect_re / reference.sd_eff_w_re, freedom)
    assert across_batches((effects * np.sqrt(information))[:, None], information[:, None]) == pytest.approx(expected)


def test_batches_that_agree_by_chance_count_for_little_among_genes_that_do_not():
    z = np.random.default_rng(0).normal(0, 10, (3, 200))
    z[:, 0], information = 10, np.ones((3, 1))
    assert across_batches(z[:, :1], information) < 1e-20
    assert across_batches(z, information)[0] > 0.01


@pytest.mark.parametrize(("n_first", "n_second"), [(10, 1_990), (1_000, 1_000)])
def test_no_sorting_of_noise_widens_the_genes_beyond_the_factor(n_first, n_second):
    noise = np.random.default_rng(0).standard_normal((n_first + n_second, 1_000), np.float32)
    first = np.arange(n_first)
    for _ in range(30):
        first = np.argsort(-noise @ (step := noise[first].mean(axis=0) - noise.mean(axis=0)))[:n_first]
    width = step.std() / np.sqrt(1 / n_first - 1 / len(noise))
    assert 0.7 * selection_factor(n_first, n_second) < width < selection_factor(n_first, n_second)


def test_a_burst_in_one_cell_is_no_marker_and_six_cells_are_enough_for_one():
    counts, is_own = np.random.default_rng(0).poisson(2, (500, 300)), np.arange(500) < 6
    counts[:, :2] = 0
    counts[0, 0], counts[:6, 1] = 200, [10, 40, 25, 90, 15, 30]
    found = compared(counts, is_own)
    assert np.flatnonzero(found.significant).tolist() == [1]
    assert found.ranking()[0] == 1


@pytest.mark.parametrize("n_donors", [2, 3, 8])
def test_a_marker_must_hold_across_donors_also_if_one_has_most_cells(n_donors):
    rng = np.random.default_rng(0)
    donors = np.concatenate([np.zeros(600, int), np.arange(n_donors * 60) // 60])
    counts, is_own = rng.poisson(2, (len(donors), 300)), rng.random(len(donors)) < 0.5
    counts[is_own, :20] += rng.poisson(8, (is_own.sum(), 20))
    counts[is_own & (donors == 0), 20] += 8
    counts[:, 21] = 8 * (is_own & (donors == 0))
    assert compared(counts, is_own).significant[:22].all()
    found = compared(counts, is_own, donors)
    assert found.significant[:20].all()
    assert not found.significant[20:22].any()


@given(seed=st.integers(0, 1_000), n_batches=st.integers(1, 12), mean=st.sampled_from([0, 0.1, 50]))
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_swapping_the_groups_mirrors_the_comparison(seed, n_batches, mean):
    rng = np.random.default_rng(seed)
    is_own, batches = np.arange(20) < rng.integers(1, 20), rng.integers(n_batches, size=20)
    counts = rng.poisson(mean * rng.lognormal(0, 1, (2, 30))[is_own * 1])
    one, other = compared(counts, is_own, batches), compared(counts, ~is_own, batches)
    np.testing.assert_allclose(one.log2_fold_change, -other.log2_fold_change, atol=1e-9)
    np.testing.assert_allclose(one.p_adjusted, other.p_adjusted, rtol=1e-4)
    assert ((one.p_adjusted > 0) & (one.p_adjusted <= 1) & (np.abs(one.score) <= 1 + 1e-9)).all()


def sums_of(counts, batches=None):
    cells = cells_from(counts, batches)
    return lambda chosen: GeneSums.of(cells, np.arange(len(counts))[chosen])


def test_the_sums_of_groups_can_be_added_and_taken_apart():
    sums = sums_of(counts_of_types([20, 20], genes=15), np.arange(40) % 3)
    first, second, both = sums(slice(15)), sums(slice(15, 40)), sums(slice(40))
    for found, expected in ((first + second, both), (both - first, second)):
        for name, values in vars(expected).items():
            np.testing.assert_allclose(vars(found)[name], values)


def test_the_fold_change_within_batches_is_mantel_and_haenszels_with_one_added_count():
    counts, batches = counts_of_types([20, 30], genes=15), np.r_[np.arange(20) % 4 == 0, np.arange(30) % 3 > 0] * 1
    own, others = (sums_of(counts, batches)(side) for side in runs(20, 30))
    weights, added = 1 / (1 / own.depth + 1 / others.depth), 1 / min(own.depth.sum(), others.depth.sum())
    rates = [np.average(each.counts / each.depth[:, None], axis=0, weights=weights) + added for each in (own, others)]
    np.testing.assert_allclose(compare_groups(own, others).log2_fold_change, np.log2(rates[0] / rates[1]))


def test_the_score_is_the_share_of_cells_times_the_squared_share_of_the_clusters_rates():
    sums = sums_of(np.array([[6, 0, 4], [0, 0, 10], [2, 8, 0], [0, 0, 10], [0, 4, 6], [0, 0, 10]]))
    own, others = sums(slice(2)), sums(slice(2, 6))
    np.testing.assert_allclose(compare_groups(own, others).score, [0.5 * (6 / 7) ** 2, -0.5, (14 / 27) ** 2])
    assert compare_groups(own, others, np.array([0.9, 0.3, 2])).score[0] == pytest.approx(0.5 / 9)


def comparison(z, p_values):
    z, p_values = np.array(z, float), np.array(p_values, float)
    return markers.Comparison(z, z, z, p_values, z / 10, p_values / 2, z)


def test_significant_genes_rank_at_both_ends():
    found = comparison([-9, -2, 1, 9, -1, 2, 3, -3], [0.05, 0.04, 0.01, 0.05, 0.01, 0.5, 0.04, 0.5])
    assert found.ranking().tolist() == [6, 2, 3, 5, 7, 0, 4, 1]


def test_a_gene_is_no_surer_than_in_another_comparison_and_must_go_the_same_way():
    one = comparison([3, -3, 3, -3], [0.1, 0.4, 0.1, 0.1])
    found = one.limited_by(comparison([1, -1, -1, 1], [0.2] * 4))
    assert (found.p_adjusted.tolist(), found.p_value.tolist()) == ([0.2, 0.4, 1, 1], [0.1, 0.2, 1, 1])
    assert one.limited_by(None).p_value.tolist() == one.limited_by(None).p_adjusted.tolist() == [1] * 4


def test_genes_that_no_cell_shows_do_not_count_as_tests():
    counts, is_own = counts_of_types([20, 20], genes=15, fold=1.3), np.arange(40) < 20
    padded = compared(np.pad(counts, ((0, 0), (0, 30))), is_own)
    np.testing.assert_allclose(padded.p_adjusted, np.r_[compared(counts, is_own).p_adjusted, np.ones(30)])


@pytest.mark.parametrize("sizes", [(3, 200), (12, 500)])
def test_few_cells_among_many_widen_the_genes_by_the_number_of_their_sortings(sizes):
    log_sortings = sum(sizes) * stats.entropy(sizes)
    assert selection_factor(*sizes) == pytest.approx(1 + np.sqrt(2 * log_sortings / 1_000))


def test_a_genes_spread_between_batches_is_drawn_to_the_mean_of_all_by_four_degrees_of_freedom():
    z = np.random.default_rng(0).normal(5, [1, 3, 6], (4, 3))
    variances = (3 * z.var(axis=0, ddof=1) + 4 * z.var(axis=0, ddof=1).mean()) / 7
    expected = 2 * stats.t.sf(z.mean(axis=0) / np.sqrt(variances / 4), 7 / (1 - 1 / variances) ** 2)
    np.testing.assert_allclose(across_batches(z, np.full((4, 1), 9.0)), expected)
    assert across_batches(z[:1], np.ones((1, 1))).tolist() == across_batches(-z, np.ones((4, 1))).tolist() == [1] * 3


@pytest.mark.parametrize("batches", ["one", "shared", "one shared", "apart"])
def test_a_border_has_its_five_best_genes_on_each_side_and_the_set_that_leads_them(batches):
    levels = np.full((120, 200), 3.0)
    levels[:60, :7] *= [90, 40, 18, 9, 5, 3, 3]
    levels[60:, 7:9] *= [30, 90]
    of_cells = {"one": [0], "shared": [0, 1], "one shared": [0, 1] * 30 + [0, 2] * 30, "apart": [0] * 60 + [1] * 60}
    cells = cells_from(np.random.default_rng(0).poisson(levels), np.resize(of_cells[batches], 120))
    cells = replace(cells, depth=np.full(120, 1_000.0))
    sets = {"lesser": np.isin(range(200), range(1, 8)), "leading": np.isin(range(200), [0, 8])}
    found = border_genes(cells, *runs(60, 60), sets)
    assert ([side.tolist() for side in found.higher], found.gene_set) == ([[0, 1, 2, 3, 4], [8, 7]], "leading")
    assert border_genes(cells, *runs(60, 60)[::-1], {}).higher[1].tolist() == [0, 1, 2, 3, 4]


def test_the_z_of_a_rare_gene_is_the_root_of_the_poissons_deviance():
    counts = np.column_stack([np.isin(range(40), [0, 1, 30]), np.zeros(40), np.full(40, 9)])
    counts[:, 2] -= counts[:, 0]
    sums = sums_of(counts)
    deviance = stats.power_divergence([2, 1], [0.3, 2.7], lambda_="log-likelihood").statistic
    np.testing.assert_allclose(compare_groups(sums(slice(4)), sums(slice(4, 40))).z[:2], [np.sqrt(deviance), 0])


def test_a_borders_gene_must_hold_in_both_of_two_batches():
    levels, batches = np.full((120, 100), 5.0), np.arange(120) % 2
    levels[:60, :4] *= 4
    levels[:60:2, 5] *= 9
    cells = replace(cells_from(np.random.default_rng(0).poisson(levels), batches), depth=np.full(120, 500.0))
    assert sorted(border_genes(cells, *runs(60, 60), {}).higher[0]) == [0, 1, 2, 3]
    assert sorted(border_genes(replace(cells, batches=0 * batches), *runs(60, 60), {}).higher[0]) == [0, 1, 2, 3, 5]


@pytest.mark.parametrize("sizes", [(10, 50), (50, 10)])
def test_z_has_the_sign_of_the_fold_change_in_groups_of_any_size(sizes):
    found = compared(counts_of_types(sizes, genes=30, depth=30_000), np.arange(60) < sizes[0])
    np.testing.assert_array_equal(np.sign(found.z), np.sign(found.log2_fold_change))
