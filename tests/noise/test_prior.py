"""The parts of the calibrated model's prior, against dense arithmetic."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.sparse import csr_array

from techrep.noise import calibrated, structure
from techrep.noise.calibrated_sampler import calibrated_sampler
from techrep.noise.profiles import prior_reach
from techrep.noise.technical import TechnicalNoise


def two_types(n=80, genes=60):
    rng = np.random.default_rng(0)
    levels = rng.lognormal(1, 1, genes) * rng.lognormal(0, 0.5, (2, genes))[np.arange(n) % 2]
    return rng.poisson(levels * rng.lognormal(0, 0.3, (n, 1)) * rng.gamma(10, 0.1, (n, genes))).astype(np.int32)


def reach(expected, average, fano):
    """Four standard deviations of a geometric count at the two levels together, and two molecules."""
    return 4 * np.sqrt(fano * (expected + average) + (expected + average) ** 2) + 2 * fano


@pytest.mark.parametrize(("n", "g"), [(200, 900), (900, 200)])
def test_the_spectrum_gives_back_the_spiked_covariance_model(n, g):
    """The forward formulas are those of Benaych-Georges and Nadakuditi (2012)."""
    signals = np.array([30, 4, 1.3]) * np.sqrt(n * g)
    energies = np.r_[(signals + n) * (signals + g) / signals, np.full(30, 0.99 * (np.sqrt(n) + np.sqrt(g)) ** 2)]
    noise = n * g / (energies[:3].sum() + (n - 3) * (g - 3))
    found = structure.separate_from_noise(np.sqrt(noise * energies), n, g)
    assert found[0] == pytest.approx(noise)
    np.testing.assert_allclose(found[1:], [np.sqrt(noise * signals), 1 - n * (g + signals) / signals / (signals + n)])


def test_at_most_a_quarter_of_the_components_are_structure():
    assert len(structure.separate_from_noise(np.full(12, 31.0), 12, 1_000)[1]) == 0
    assert len(structure.separate_from_noise(np.full(12, 40.0), 12, 1_000)[1]) == 3


def test_the_structure_is_the_shrunken_svd_of_balanced_residuals():
    counts, fano = two_types(), np.tile(np.float32([1, 1, 2, 2]), 20)
    counts[:, 0], counts[:, 1] = 5 * (np.arange(80) < 9), 5 * (np.arange(80) < 10)
    found, readout = structure.fit_structure(csr_array(counts), fano, np.random.default_rng(0))
    depth = counts.sum(axis=1, keepdims=True)
    expected = depth * counts.sum(axis=0) / depth.sum()
    knees = fano[:, None] + expected[:, 1:]
    damped = knees * np.log1p(counts[:, 1:] / knees)
    residuals, by_cell = damped - depth * damped.sum(axis=0) / depth.sum(), depth**-0.5
    for _ in range(3):
        by_cell = ((residuals / np.sqrt(((by_cell * residuals) ** 2).mean(axis=0))) ** 2).mean(1, keepdims=True) ** -0.5
    balanced = by_cell * residuals / np.sqrt(((by_cell * residuals) ** 2).mean(axis=0))
    np.testing.assert_allclose(readout.residuals.times(np.eye(59, dtype=np.float32)), balanced, atol=1e-4)

    left, values, right = np.linalg.svd(balanced, full_matrices=False)
    noise, strength, certainty = structure.separate_from_noise(values, 80, 59)
    rank = len(strength)
    np.testing.assert_allclose(found.certainty, certainty, rtol=1e-3)
    np.testing.assert_allclose(found.cell_doubt, 1 / (by_cell * depth)[:, 0], rtol=1e-3)
    kept = left[:, :rank] * (np.sqrt(certainty) * strength / values[:rank]) @ left[:, :rank].T
    change = kept @ (by_cell * (counts - expected)) / by_cell / expected * (np.arange(60) > 0)
    np.testing.assert_allclose(found.positions @ found.loadings.T, change, atol=2e-3)

    labels, shapes = np.arange(80) % 2, []
    for own in (labels == 0, labels == 1):
        variances = np.linalg.lstsq((by_cell * depth)[own], balanced[own])[1] / 39
        shapes.append(right[:rank] * variances @ right[:rank].T / noise)
    np.testing.assert_allclose(np.abs(readout.noise_by_group(labels, len(shapes[0]))), np.abs(shapes), atol=2e-3)


@pytest.mark.parametrize(("detecting", "n_genes", "has_readout"), [(8, 2, True), (7, 2, False), (8, 1, False)])
def test_components_need_two_genes_that_a_fifth_of_few_cells_show(detecting, n_genes, has_readout):
    counts = np.zeros((40, 3), np.int32)
    counts[:detecting, :n_genes] = two_types(detecting, n_genes) + 1
    found, readout = structure.fit_structure(csr_array(counts), np.ones(40, np.float32), np.random.default_rng(0))
    assert (readout is not None) == has_readout
    assert (found.positions.shape, found.loadings.shape, found.component_doubt.shape) == ((40, 0), (3, 0), (0,))
    assert found.depth.tolist() == np.maximum(counts.sum(axis=1), 1).tolist()


def test_the_nonnegative_fit_is_scipys():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 0.3, (40, 6, 2)), rng.normal(0.1, 1, (40, 6))
    (aa, ab), (_, bb) = np.einsum("gni,gnj->ijg", x, x)
    found = calibrated._nonnegative_fit(aa, ab, bb, *np.einsum("gni,gn->ig", x, y))
    np.testing.assert_allclose(
        np.transpose(found), [optimize.nnls(*each)[0] for each in zip(x, y, strict=True)], atol=1e-4
    )
    assert not np.any(calibrated._nonnegative_fit(*np.zeros((5, 1))))


def test_a_count_weighs_its_biological_share_until_it_is_out_of_reach():
    assert prior_reach(3.0, 5.0, 2.0) == pytest.approx(reach(3, 5, 2))
    assert calibrated.weight_of_count(0.0, 3.0, 5.0, 1.5, 2.0, 0.5) == pytest.approx(1.5 / 5)
    assert calibrated.weight_of_count(3 + 3 * reach(3, 5, 2), 3.0, 5.0, 1.5, 2.0, 0.5) == pytest.approx(8 / 9)


@pytest.mark.parametrize(
    ("overdispersion", "mean", "shared"), [(0.005, 300, 0.005), (0.05, 20.5, 0.01), (0.05, 19.5, 0)]
)
def test_abundant_genes_share_an_overdispersion_of_up_to_one_percent(overdispersion, mean, shared):
    rng, given = np.random.default_rng(0), SimpleNamespace(share=np.full(60, mean / 1e4), depth=np.full(200, 1e4))
    counts = csr_array(
        2 * rng.poisson(rng.gamma(1 / overdispersion, overdispersion * mean / 2, (200, 60))), dtype=np.int32
    )
    assert calibrated._shared_overdispersion(counts, given, 2.0) == pytest.approx(shared, rel=0.1)
    assert calibrated._shared_overdispersion(counts, given, 9.0) == 0


def test_an_offset_moves_a_level_by_four_of_its_deviations_and_never_to_zero():
    rng = np.random.default_rng(0)
    offsets, loadings = rng.normal(size=(50, 2)) @ [[1, 0.5], [0, 1]], rng.normal(0, 0.15, (30, 2))
    expected = np.minimum(4 * np.sqrt(((offsets @ loadings.T) ** 2).mean(axis=0)), 0.95)
    np.testing.assert_allclose(
        calibrated._shift_limits(SimpleNamespace(loadings=loadings), offsets), expected, rtol=1e-5
    )
    assert [calibrated.shifted(9.0, along, 0.5) for along in (-2.0, 1.0, 2.0)] == [4.5, 12, 13.5]


@pytest.fixture
def fitted(monkeypatch):
    """fitted(counts, technical): the fit, and the expected and average counts at the offsets that it drew."""

    def fit(counts, technical):
        draws, draw = [], calibrated.Groups.draw
        monkeypatch.setattr(calibrated, "_BLOCK_VALUES", 1_000)
        monkeypatch.setattr(calibrated.Groups, "draw", lambda *given: draws.append(draw(*given)) or draws[-1])
        batches = np.arange(len(counts)) // 40
        noise = calibrated.fit_calibrated(
            csr_array(counts), technical, batches, np.random.default_rng(0), sampling_only=True
        )
        drawn, offsets = draws[0]
        levels, depth = noise.profiles[drawn].astype(float), counts.sum(axis=1, keepdims=True)
        shifts = offsets @ noise.structure.loadings.T * np.sqrt(noise.structure.share / np.maximum(levels, 1e-30))
        return noise, depth * levels * (1 + shifts.clip(-noise.shift_limits, noise.shift_limits)), depth * levels

    return fit


def test_the_biological_variances_are_weighted_regressions_on_the_squared_residuals(fitted):
    counts, technical = two_types(), [TechnicalNoise(1.0, 0.01), TechnicalNoise(1.5, 0.03)]
    counts[0, 3] += 300
    noise, means, averages = fitted(counts, technical)
    fano, overdispersion = np.repeat([[1, 1.5], [0.01, 0.03]], 40, axis=1)[:, :, None]
    squares = np.minimum(counts - means, reach(means, averages, fano)) ** 2 * 80 / (79 - len(noise.structure.certainty))
    excess, roots = (
        squares - fano * means - overdispersion * means**2,
        ((means + averages) * (fano + means + averages)) ** -0.5,
    )
    expected = [
        optimize.nnls(np.column_stack([root * mean, root * mean**2]), root * y)[0]
        for root, mean, y in zip(roots.T, means.T, excess.T, strict=True)
    ]
    np.testing.assert_allclose(np.column_stack([noise.bursts, noise.spread]), expected, rtol=1e-3, atol=1e-4)

    biological = noise.bursts * means + noise.spread * means**2
    total = biological + fano * means + overdispersion * means**2
    precision = 1 / (total + 2 * total**2)
    variability = 1 + (precision * biological * (squares - total)).sum(1) / ((precision * biological**2).sum(1) + 4)
    np.testing.assert_allclose(noise.variability, variability, rtol=1e-3)

    own = variability[:, None] * biological
    beyond = 1 - (reach(means, averages, fano) / np.maximum(counts - means, 1e-9)) ** 2
    posterior = means + np.maximum(own / (own + total - biological), beyond) * (counts - means)
    np.testing.assert_allclose(noise.depth_correction, counts.sum(axis=1) / posterior.sum(axis=1), rtol=1e-4)
    assert (noise.shared_overdispersion, set(noise.amplification)) == (0, {1})


def test_amplified_cells_keep_their_depth_and_their_number_of_detected_genes(fitted):
    rng, molecules = np.random.default_rng(1), two_types(genes=300) // 3
    reads = np.repeat([1, 8, 24], [40, 20, 20])[:, None]
    counts = (molecules + rng.negative_binomial(molecules + 1e-9, 1 / reads)).astype(np.int32)
    noise, batches = fitted(counts, [TechnicalNoise(), TechnicalNoise(36)])[0], np.arange(80) // 40
    assert set(noise.amplification[:40]) == set(noise.variability[40:]) == {1}
    assert noise.amplification[60:].mean() / noise.amplification[40:60].mean() == pytest.approx(3, rel=0.2)
    terms = noise.technical_terms(batches)[40:, 0]
    assert np.average(terms, weights=counts[40:].sum(axis=1)) == pytest.approx(36)
    np.testing.assert_allclose(terms / terms[0], noise.amplification[40:] / noise.amplification[40], rtol=1e-5)
    sample = calibrated_sampler(noise, batches, csr_array(counts))
    drawn = np.array([sample(rng)[np.arange(80)].toarray() for _ in range(20)])
    for cells in (slice(40, 60), slice(60, 80)):
        assert (drawn[:, cells] > 0).mean() == pytest.approx((counts[cells] > 0).mean(), rel=0.015)
        assert drawn[:, cells].mean() == pytest.approx(counts[cells].mean(), rel=0.015)
    assert replace(noise, shared_overdispersion=0.25).technical_terms(batches)[:, 1].tolist() == [0.25] * 80


def test_a_replicates_count_has_the_posterior_mean_and_the_technical_variance_with_its_doubt(fitted):
    counts = two_types(genes=40)
    noise = fitted(counts, [TechnicalNoise(1.5, 0.05)] * 2)[0]
    drawn, offsets = noise.groups.draw(noise.structure, np.random.default_rng(0))
    groups = SimpleNamespace(draw=lambda *_: (drawn, 0 * offsets))
    noise = replace(noise, groups=groups, depth_correction=np.full(80, 1.3), variability=np.full(80, 2.0))
    sample, rng = calibrated_sampler(noise, np.arange(80) // 40, csr_array(counts)), np.random.default_rng(1)
    prior = counts.sum(axis=1, keepdims=True) * noise.profiles[drawn]
    biological = 2 * (noise.bursts + noise.spread * prior)
    weight = biological / (biological + 1.5 + 0.05 * prior)
    means = 1.3 * (prior + weight * (counts - prior))
    z = [
        (sample(rng)[np.arange(80)].toarray() - means) / np.sqrt((1 + weight) * means * (1.5 + 0.05 * means))
        for _ in range(40)
    ]
    assert (np.mean(z), stats.tstd(np.ravel(z))) == pytest.approx((0, 1), abs=0.015)


def test_a_gene_that_the_sample_lacks_adds_nothing_to_other_cells_residuals():
    counts = two_types().astype(np.float32)
    depth, sample = counts.sum(axis=1).astype(float), csr_array(counts * (np.arange(60) > 0), dtype=np.float32)
    residuals, _ = structure._Balance.of(sample, depth).residuals(csr_array(counts), depth)
    assert not residuals.times(np.eye(60, 1, dtype=np.float32)).any()


def test_a_matrix_without_noise_has_one_certain_component():
    noise, strength, certainty = structure.separate_from_noise(np.r_[np.sqrt(40 * 60), np.zeros(9)], 40, 60)
    assert 0 < noise < 1e-5
    assert [*strength, *certainty] == pytest.approx([np.sqrt(40 * 60), 1], rel=1e-4)
