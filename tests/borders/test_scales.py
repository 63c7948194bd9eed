"""Variable genes, samples, components and places, against dense arithmetic."""

from dataclasses import replace

import numpy as np
import pytest
from borders.cases import cells_from, counts_of_types, pair_from, runs
from scipy.sparse import csr_array

from techrep.borders import axis
from techrep.borders.cells import Cells, centred
from techrep.borders.components import fit_components
from techrep.borders.pair import sample_pair
from techrep.borders.variation import find_fano, find_variation
from techrep.kernels.dispersion import GeneSpread


def amplified(counts, reads=3):
    return np.random.default_rng(0).poisson(reads * counts)


def test_the_variation_is_pearsons_dispersion_beyond_that_of_the_weakest_genes():
    counts = amplified(counts_of_types([40, 40], depth=150))
    depth, detected = counts.sum(axis=1) * 1.0, (counts > 0).sum(axis=0)
    expected = np.outer(depth, counts.sum(axis=0) / depth.sum())
    dispersion = ((counts - expected) ** 2 / expected).sum(axis=0) / 79
    fano = np.median(dispersion[detected <= np.quantile(detected[detected >= 3], 0.25)])
    found = find_variation(csr_array(counts.astype(np.int32)), depth, 90)
    total, means = np.maximum(dispersion, fano)[found.genes], counts.mean(axis=0)[found.genes]

    assert found.fano == pytest.approx(fano)
    evidence = (dispersion / fano - 1) / np.sqrt(2 / 80 + fano / counts.sum(axis=0))
    assert set(found.genes) == set(np.argsort(-evidence)[:90])
    np.testing.assert_allclose(found.share * depth.mean(), means, rtol=1e-5)
    np.testing.assert_allclose(found.deviation(means) ** 2, total * means, rtol=1e-5)
    np.testing.assert_allclose(found.reliability, np.maximum(1 - fano / total, 0.05), rtol=1e-5)
    sizes = (counts / np.maximum(dispersion, fano)).sum(axis=1)
    np.testing.assert_allclose(found.sizes(csr_array(counts)), sizes * depth.sum() / sizes.sum(), rtol=1e-5)
    assert 0 < found.sizes(csr_array((1, 120)))[0] < 1e-3


@pytest.mark.parametrize(("share", "fewest"), [(0, 3), (0.25, 5)])
def test_a_variable_gene_must_be_seen_in_enough_cells(share, fewest):
    counts = np.triu(np.full((20, 8), 4, np.int32))
    assert find_variation(csr_array(counts), np.ones(20), 8, share).genes.tolist() == [*range(fewest - 1, 8)]


@pytest.mark.parametrize("eligible", [False, True])
def test_no_noise_is_below_that_of_sampling(eligible):
    assert find_fano(GeneSpread(np.arange(5, 9), np.ones(4), np.full(4, 0.5)), np.full(4, eligible)) == 1


def test_levels_are_linear_in_small_counts_and_half_as_steep_two_molecules_above_the_expected_count():
    pair = pair_from(amplified(counts_of_types([20, 20])), 20)
    levels, pseudo_count = pair.variation.levels, 500 * pair.variation.share.astype(float) + 2 * pair.variation.fano
    np.testing.assert_allclose(levels(1e-4, 500.0), 1e-4 / 500, rtol=1e-3)
    np.testing.assert_allclose(
        levels(pseudo_count + 0.5, 500.0) - levels(pseudo_count - 0.5, 500.0), 0.5 / 500, rtol=0.01
    )


def test_centring_takes_each_groups_own_mean():
    values = np.array([1.0, 5, 3, 9])
    for groups, expected in (([7, 2, 7, 2], [-1, -2, 1, 2]), ([2, 2, 2, 7], [-2, 2, 0, 0])):
        assert centred(values, np.array(groups)).tolist() == expected
    assert centred(values, np.full(4, 3)).tolist() == [-3.5, 0.5, -1.5, 4.5]


def test_the_shuffle_follows_the_counts_alone_also_where_cells_differ_only_in_their_genes():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.geomspace(0.02, 1, 12), (300, 12)).astype(np.int32)
    assert len(set(counts.sum(axis=0))) == 12

    def shuffled(rows, genes):
        given = counts[rows][:, genes]
        cells = Cells.shuffled(csr_array(given), given.sum(axis=1), rows % 3, np.zeros(12, bool))
        assert cells.n_batches == 3
        assert (cells.batches == rows[cells.rows] % 3).all()
        assert (cells.detected(np.arange(300)) == (given[cells.rows] > 0).sum(axis=1)).all()
        return counts[rows[cells.rows]]

    np.testing.assert_array_equal(
        shuffled(np.arange(300), np.arange(12)), shuffled(rng.permutation(300), rng.permutation(12))
    )


@pytest.mark.parametrize(
    ("n_first", "most", "sampled"), [(10, 500, [10, 60]), (30, 500, [30, 120]), (90, 50, [50, 50])]
)
def test_a_large_side_gives_four_times_the_small_ones_cells_or_sixty(n_first, most, sampled):
    counts = counts_of_types([n_first, 200], genes=20)
    pair = sample_pair(cells_from(counts, mitochondrial=2), *runs(n_first, 200), within_batches=False, most=most)
    assert np.bincount(pair.second).tolist() == sampled
    assert (pair.second == (pair.sample >= n_first)).all()
    np.testing.assert_allclose(pair.mitochondrial, (counts[:, :2].sum(axis=1) / counts.sum(axis=1))[pair.sample])


@pytest.mark.parametrize(("small", "large"), [([2, 28, 0], [8, 100, 0]), ([2, 8, 0], [12, 48, 0])])
def test_within_batches_the_large_side_is_sampled_where_the_small_one_is(small, large):
    batches = np.r_[np.repeat(range(3), small), np.repeat(range(3), 100)]
    pair = pair_from(counts_of_types([len(batches)], genes=20), sum(small), batches)
    assert np.bincount(pair.batches[pair.second], minlength=3).tolist() == large
    assert [len(side) for side in pair.sides] == [sum(small), 200]


@pytest.mark.parametrize(("sizes", "rank"), [([4, 4], 3), ([15, 12, 8], 8), ([70, 50, 30], 30)])
def test_components_are_those_of_the_scaled_levels_less_the_last_ones_variance(sizes, rank):
    counts = counts_of_types(sizes, genes=40)
    matrix = csr_array(counts.astype(np.int32))
    found = fit_components(matrix, counts.sum(axis=1) * 1.0)
    levels = found.variation.levels(counts[:, found.variation.genes], found.variation.sizes(matrix)[:, None])
    scaled = (levels - levels.mean(axis=0)) / levels.std(axis=0) * np.sqrt(found.variation.reliability)
    left, values, _ = np.linalg.svd(scaled, full_matrices=False)
    expected = left[:, :rank] * np.sqrt(values[:rank] ** 2 - values[rank - 1] ** 2)
    assert found.points.shape == expected.shape
    np.testing.assert_allclose(found.points @ found.points.T, expected @ expected.T, atol=0.02)
    np.testing.assert_allclose(found.project(matrix), found.points, atol=1e-3)


def test_cells_with_no_variable_gene_lie_at_one_point():
    counts = csr_array(np.eye(6, dtype=np.int32))
    found = fit_components(counts, np.ones(6))
    assert found.points.tolist() == found.project(counts).tolist() == [[0]] * 6


def test_each_genes_scaled_levels_have_its_reliability_as_their_variance_within_batches():
    pair = pair_from(counts_of_types([20, 20]), 20, np.arange(40) % 2)
    pair.counts[:, 0] = 0
    levels, scale = axis.scaled_levels(pair)
    np.testing.assert_allclose(levels.var(axis=0), np.r_[0, pair.variation.reliability[1:]], rtol=1e-4)
    np.testing.assert_allclose(levels[::2].mean(axis=0), 0, atol=1e-5)
    assert scale[0] == 0


@pytest.mark.parametrize(("shape", "reliability"), [((300, 150), 0.4), ((100, 400), 0.05)])
def test_the_ridge_is_twice_the_largest_eigenvalue_of_noise(shape, reliability):
    pair, noise = pair_from(counts_of_types([5, 5]), 5), np.random.default_rng(0).normal(0, np.sqrt(reliability), shape)
    pair = replace(pair, counts=noise, variation=replace(pair.variation, reliability=np.full(shape[1], reliability)))
    assert axis.ridge_for(pair) == pytest.approx(2 * np.linalg.norm(noise, 2) ** 2, rel=0.07)


def test_a_new_cells_place_is_its_weighted_levels_with_the_variance_of_the_delta_method():
    counts = counts_of_types([30, 40], depth=600)
    cells, new = cells_from(counts), np.array([0, 29, 65, 69])
    fitted = axis.fit_axis(sample_pair(cells, np.arange(1, 29), np.arange(30, 60), within_batches=False, most=50))
    own, depth = counts[new][:, fitted.variation.genes], cells.depth[new, None]

    def levels(counts):
        return fitted.variation.levels(counts, depth) * fitted.weights

    found, slopes = fitted.places(cells, new), (levels(own - 0.499) - levels(own - 0.501)) / 0.002
    np.testing.assert_allclose(found.place, levels(own).sum(axis=1), atol=1e-4)
    multinomial = [
        slope @ (np.diag(row) - np.outer(row, row) / total) @ slope
        for slope, row, total in zip(slopes, own, depth, strict=True)
    ]
    np.testing.assert_allclose(found.by_fano, multinomial, rtol=1e-3)
    np.testing.assert_allclose(found.by_overdispersion, ((slopes * own) ** 2).sum(axis=1), rtol=1e-3)


def test_the_batches_offsets_are_those_of_a_regression_on_batch_and_side():
    rng, batches = np.random.default_rng(0), np.arange(60) % 3
    second = rng.random(60) < 0.2 + 0.3 * batches
    places = rng.normal(0.2 * second + 2 * batches, 0.1)
    offsets = np.linalg.lstsq(np.column_stack([np.eye(3)[batches], second]), places)[0]
    np.testing.assert_allclose(axis.without_batches(places, second, batches), places - offsets[batches], atol=1e-9)
    assert np.isfinite(axis.without_batches(places, batches > 0, batches)).all()


def test_genes_that_are_not_variable_count_towards_the_depth_of_a_place_alone():
    counts = counts_of_types([20, 20, 1], genes=30)
    counts[:, 4], counts[-1, 4] = 0, 50
    cells = cells_from(counts)
    fitted = axis.fit_axis(sample_pair(cells, *runs(20, 20), within_batches=False, most=20))
    levels = fitted.variation.levels(np.delete(counts[-1], 4), cells.depth[-1])
    assert fitted.places(cells, np.array([40])).place[0] == pytest.approx(levels @ fitted.weights, abs=1e-4)


def test_in_a_pair_a_gene_must_be_seen_in_one_cell_of_fifty():
    counts = np.triu(np.full((250, 8), 4))
    counts[:, -1] = 9
    assert pair_from(counts, 125).variation.genes.tolist() == [4, 5, 6, 7]
