from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats
from scipy.sparse import csr_array

from techrep.noise.chances import weigh_by_counts
from techrep.noise.groups import Groups
from techrep.noise.profiles import _nearness, fit_profiles
from techrep.noise.structure import Structure


def model_of(counts, labels, centres, loading):
    """Cells of depth 1,000 in sure groups, along one component."""
    depth, ones = np.full(len(labels), 1_000, np.float32), np.ones(len(labels), np.float32)
    loadings, doubt = np.full((counts.shape[1], 1), loading), np.array([0.1 / len(labels) ** 0.5])
    structure = Structure(depth, counts.mean(axis=0) / 1_000, centres[labels, None], loadings, ones, doubt)
    groups = Groups(centres[:, None], np.zeros(0), np.zeros(0), labels[:, None].astype(np.int32), ones[:, None])
    return csr_array(counts.astype(np.int32)), structure, groups, ones


def profiles_of(*given):
    return 1_000 * fit_profiles(*model_of(*given))


def test_a_gene_that_is_off_in_neighbouring_small_groups_stays_off():
    """The linear model gives them half of the gene's mean, which no one of them has the counts to refute."""
    labels, centres = np.repeat(np.arange(8), 6), np.array([-1.1, -1.05, -0.95, -0.9, 0.9, 0.95, 1.05, 1.1])
    counts = np.random.default_rng(0).poisson(0.5 * (labels >= 4)[:, None], (len(labels), 200))
    levels = profiles_of(counts, labels, centres, 0.5).mean(axis=1)
    assert levels == pytest.approx(np.repeat([0, 0.5], 4), abs=0.03)


def test_a_tiny_group_keeps_its_level_where_large_data_is_sampled():
    labels = np.zeros(40_000, int)
    labels[1:12:2] = 1
    counts = np.where(labels, 50, 1)[:, None]
    assert profiles_of(counts, labels, np.array([0.0, 1.0]), 1.0)[:, 0] == pytest.approx([1, 50], rel=0.05)


@pytest.mark.parametrize(("markers", "chance"), [(40, 1), (0, 0.5)])
def test_a_doubtful_cell_goes_where_its_own_counts_put_it(markers, chance):
    labels = np.repeat([0, 1], 200)
    means = np.where(np.arange(100) < markers, 1.0 * labels[:, None], 1)
    counts, structure, groups, fano = model_of(np.random.default_rng(0).poisson(means), labels, np.array([-1, 1]), 0.1)
    doubt = np.where(np.arange(400) % 4, 0, 0.5).astype(np.float32)
    choices, chances = np.column_stack([labels, 1 - labels]), np.column_stack([1 - doubt, doubt])
    weighed = weigh_by_counts(counts, structure, replace(groups, choices=choices, chances=chances), fano)
    assert weighed.membership().toarray()[range(400), labels][::4].mean() == pytest.approx(chance, abs=0.03)


@pytest.fixture
def doubtful():
    """Cells of unequal depth and noise, each with chances of two of four groups."""
    rng, labels = np.random.default_rng(0), np.arange(48) % 4
    centres, depth = np.array([[-1.2, 0.1], [-0.5, -0.4], [0.6, 0.5], [1.1, -0.2]]), rng.uniform(300, 900, 48)
    loadings, fano = rng.normal(0, 0.6, (25, 2)), np.repeat(np.float32([1, 2]), 24)
    levels = rng.lognormal(-5.5, 1, 25) * np.exp(centres @ loadings.T + rng.normal(0, 0.3, (4, 25)))
    counts = rng.poisson(depth[:, None] * levels[labels] * rng.gamma(3, 1 / 3, (48, 25))).astype(np.int32)
    counts[0, 0] += 200
    counts[labels == 3, 1:4] += np.int32([5, 10, 20])
    parts = depth, counts.sum(axis=0) / depth.sum(), centres[labels], loadings, np.ones(48), np.array([0.05, 0.1])
    second, choices = rng.uniform(0.01, 0.4, 48), np.column_stack([labels, (labels + 1) % 4]).astype(np.int32)
    groups = Groups(centres, np.zeros(0), np.zeros(0), choices, np.float32([1 - second, second]).T.copy())
    return counts, Structure(*(part.astype(np.float32) for part in parts)), groups, fano


def test_a_groups_two_nearest_others_count_fully_and_far_ones_hardly():
    weights = _nearness(np.array([[0.0], [1], [2], [-2 * 2**0.5], [20]]))[0]
    np.testing.assert_allclose(weights, [0, 1, 1, np.exp(-1.5), 0], atol=1e-9)
    assert _nearness(np.array([[0.0], [5]])).tolist() == [[0, 1], [1, 0]]
    assert _nearness(np.zeros((1, 2))).tolist() == [[0]]


def test_a_profile_is_the_posterior_mean_between_the_linear_models_and_the_pooled_one(doubtful):
    counts, structure, groups, fano = doubtful
    chances, depth = groups.membership().toarray().T[:, :, None], structure.depth[:, None].astype(float)
    group_depth = (chances * depth).sum(axis=1)
    twice = 2 * depth * ((chances * counts).sum(axis=1) / group_depth)[:, None]
    cut = np.minimum(counts, twice / 2 + 4 * np.sqrt(twice * (fano[:, None] + twice)) + 2 * fano[:, None])
    assert (cut < counts).any()
    sums = (chances * cut).sum(axis=1)
    pooled = sums / group_depth
    within = (chances * depth * (cut / depth - pooled[:, None]) ** 2).sum(axis=(0, 1)) / 44
    excess = np.maximum(within / np.average(pooled, 0, chances.sum(axis=(1, 2))) - 1.5, 0)

    linear = structure.share * np.maximum(1 + groups.centres @ structure.loadings.T, 0.2)
    near = _nearness(groups.centres * np.sqrt(structure.certainty) / structure.component_doubt)
    prior = linear * (near @ sums + 0.45) / (near @ (linear * group_depth) + 0.45)
    level = np.mean([prior, pooled], axis=0)
    error = level / group_depth * (1.5 + excess * np.minimum(level / np.average(pooled, 0, sums), 1))
    change = np.abs(prior / structure.share - 1)
    variance = np.maximum(np.average((pooled - prior) ** 2 - error, 0, group_depth[:, 0]), 0)
    variance = variance + (structure.share * np.minimum(change, change**2)) ** 2
    kept = np.minimum(error / (error + variance), 3**2 * error / (pooled - prior) ** 2)
    expected = kept * prior + (1 - kept) * pooled
    expected *= sums.sum(axis=0) / (expected * group_depth).sum(axis=0)
    np.testing.assert_allclose(fit_profiles(csr_array(counts), structure, groups, fano), expected, rtol=1e-4)


@pytest.mark.parametrize("n_genes", [25, 6])
def test_the_chances_are_weighed_by_a_likelihood_that_leaves_the_cell_out(monkeypatch, doubtful, n_genes):
    monkeypatch.setattr("techrep.noise.chances.TELLING_GENES", n_genes)
    counts, structure, groups, fano = doubtful
    before, depth, molecules = groups.membership().toarray(), structure.depth / fano, counts / fano[:, None]
    means = structure.share * depth.mean()
    genes = np.argsort(-(structure.loadings**2).sum(axis=1) / (1 / means + 0.3))[:n_genes]
    prior = structure.share * np.maximum(1 + groups.centres @ structure.loadings.T, 0.05)
    expected = np.zeros((48, 4))
    for cell, own in enumerate(molecules):
        others = before.T * (np.arange(48) != cell)
        mean = depth[cell] * (others @ molecules + 1) / ((others @ depth)[:, None] + 1 / prior)
        likelihood = special.xlogy(own, mean / (mean + 1 / 0.3)) + stats.nbinom.logpmf(0, 1 / 0.3, 1 / (1 + 0.3 * mean))
        expected[cell] = np.sqrt(before[cell] * before.sum(axis=0) * special.softmax(likelihood[:, genes].sum(axis=1)))
    found = weigh_by_counts(csr_array(counts), structure, groups, fano)
    np.testing.assert_allclose(found.membership().toarray(), expected / expected.sum(axis=1, keepdims=True), atol=1e-3)
    assert (found.chances[:, 0] >= 0.5).all()


def test_one_small_group_that_clearly_differs_keeps_its_level_though_the_others_agree():
    labels = np.repeat(range(4), [2_000, 2_000, 2_000, 2])
    counts = np.where(labels == 3, 30, 10)[:, None]
    levels = profiles_of(counts, labels, np.array([-1.0, 0, 1, 2]), 0.0)[:, 0]
    # The group lies 20 from the others, and its pooled level has a variance of 10.
    assert levels == pytest.approx([10, 10, 10, 30 - 20 * 3**2 * 10 / 20**2], rel=0.005)
