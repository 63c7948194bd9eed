"""What spike-ins and weak genes say about the noise, against SciPy and plain searches."""

import numpy as np
import pytest
from scipy import stats
from scipy.sparse import csr_array

from techrep import InputError
from techrep.noise import amplification, bearscc, checks, technical
from techrep.noise.bearscc import BearsccNoise, Line
from techrep.noise.genes import expressed_genes
from techrep.noise.technical import SpikeVariance, TechnicalNoise
from techrep.noise.umis import count_molecules


def spike_counts(n, fano=1.0, overdispersion=0.02, means=(0.2, 1, 3, 8, 20, 50, 120, 300, 500), seed=0):
    rng = np.random.default_rng(seed)
    means = np.outer(rng.lognormal(0, 0.3, n), means)
    excess = fano - 1 + overdispersion * means
    return rng.poisson(rng.gamma(means / excess, excess)) * 1.0


def genes_with(dispersions, means, n=200):
    """Counts whose depths are all equal, since the last gene fills them up."""
    rng, excess = np.random.default_rng(0), np.asarray(dispersions) - 1 + 1e-6
    counts = rng.poisson(rng.gamma(means / excess, excess, (n, len(means))))
    return counts, csr_array(np.column_stack([counts, 10**5 - counts.sum(axis=1)]).astype(np.int32))


@pytest.mark.parametrize(("n", "fano"), [(12, 1), (60, 4)])
def test_the_technical_fit_has_the_least_weighted_error_also_with_each_spike_in_held_out(n, fano):
    spikes = spike_counts(n, fano)
    totals, shares = spikes.sum(axis=1), spikes.sum(axis=0) / spikes.sum()
    residual = np.eye(9) - shares[:, None]
    observed = (spikes @ residual.T).var(axis=0, ddof=1)
    linear, quadratic = (residual**2 @ (np.outer(totals, shares) ** power).mean(axis=0) for power in (1, 2))
    weights = (0.15**2 + 2 / n + observed / linear / spikes.sum(axis=0)) ** -0.5 * (spikes.mean(axis=0) >= 0.5)
    grid = np.stack(np.meshgrid(technical._FANOS, technical._OVERDISPERSIONS), axis=2).reshape(-1, 2)
    predicted = grid @ [linear, quadratic]
    errors, found = np.abs(np.log(predicted / observed)), technical.fit_technical(spikes)

    assert (found.noise.fano, found.noise.overdispersion) == tuple(grid[(errors @ weights).argmin()])
    held_out = [predicted[(errors @ (weights * (np.arange(9) != at))).argmin(), at] for at in range(9)]
    np.testing.assert_allclose([found.held_out, found.observed, found.means], [held_out, observed, spikes.mean(axis=0)])


def test_spike_ins_that_vary_less_than_sampling_give_the_noise_of_sampling():
    assert (
        technical.fit_technical(np.tile([[9.0, 20, 41], [11, 21, 39]], (5, 1))).noise
        == TechnicalNoise(1, 0)
        == TechnicalNoise()
    )


def test_the_held_out_error_is_given_for_strong_and_weak_spike_ins_apart():
    fit = SpikeVariance(
        TechnicalNoise(), np.array([0, 4.9, 5, 9, 90]), np.array([0, 0.5, 4, 4, 4]), np.array([1, 0.9, 3, 4, 8])
    )
    assert (fit.median_error(strong=True), fit.median_error(strong=False)) == pytest.approx((0.25, 0.8))
    assert np.isnan(SpikeVariance(TechnicalNoise(), *np.ones((3, 2))).median_error(strong=True))


def test_a_usable_spike_in_varies_and_has_half_a_count_a_cell():
    spikes = np.array([[1, 1, 3], [1, 0, 3], [0, 0, 3], [0, 0, 3]])
    assert technical.usable_spikes(spikes).tolist() == [True, False, False]


@pytest.mark.parametrize(("n_spikes", "n_strong"), [(12, 5), (30, 7)])
def test_a_wild_cell_lies_five_robust_deviations_off_in_most_strong_spike_ins(n_spikes, n_strong):
    spikes = spike_counts(400, overdispersion=0.002, means=np.geomspace(3, 400, n_spikes))
    spikes[:100] *= np.exp(np.linspace(0.2, 0.9, 100)[:, None] * np.random.default_rng(1).normal(size=(100, n_spikes)))
    fractions = spikes / spikes.sum(axis=1, keepdims=True)
    off = np.abs(fractions - fractions.mean(axis=0))[:, -n_strong:] * np.sqrt(spikes.sum(axis=1, keepdims=True))
    expected = np.median(off / np.quantile(off, 0.68, axis=0), axis=1) > 5
    assert 10 < expected.sum() < 90
    np.testing.assert_array_equal(technical.wild_cells(spikes), expected)


@pytest.mark.parametrize(("dispersion", "units"), [(2.7, "umi"), (3.5, None), (4.7, None), (5.8, "reads")])
def test_the_units_follow_the_dispersion_of_weak_genes(dispersion, units, monkeypatch):
    counts, matrix = genes_with(dispersion, np.geomspace(0.1, 8, 150))
    weak = counts[:, (counts.mean(axis=0) >= 0.25) & (counts.mean(axis=0) <= 2.5)]
    expected = np.median(weak.var(axis=0, ddof=1) / weak.mean(axis=0))
    # Where cells have no types, neighbours differ as much as any two cells, but for chance.
    assert checks.guess_units(matrix) == (units, pytest.approx(expected, rel=1e-6 if units == "umi" else 0.05))
    monkeypatch.setattr(checks, "_share_between_like_cells", lambda *_: 1.0)
    assert checks.guess_units(matrix) == (units, pytest.approx(expected))


@pytest.mark.parametrize(("dispersion", "units"), [(1, "umi"), (8, "reads")])
def test_cell_types_do_not_pass_for_amplification(dispersion, units):
    rng, excess = np.random.default_rng(0), dispersion - 1 + 1e-6
    is_on = np.arange(2_500)[:, None] % 20 == np.arange(400) % 20
    means = np.where(is_on, 20, 0.2) * rng.lognormal(0, 0.5, (2_500, 1))
    counts = rng.poisson(rng.gamma(means / excess, excess)).astype(np.int32)
    counts[0] = 0
    guess, found = checks.guess_units(csr_array(counts))
    assert (guess, found) == (units, pytest.approx(dispersion, rel=0.3))


def test_without_weak_genes_the_twenty_nearest_to_one_count_give_the_units():
    counts, matrix = genes_with(np.linspace(1, 9, 41), np.r_[0, np.geomspace(0.5, 900, 40)])
    nearest = counts[:, 1:21]
    assert checks.guess_units(matrix)[1] == pytest.approx(np.median(nearest.var(axis=0, ddof=1) / nearest.mean(axis=0)))


@pytest.mark.parametrize("n_high", [2, 20, 48])
def test_the_best_split_explains_most_of_the_variance(n_high):
    values = np.random.default_rng(0).normal(0.4 * (np.arange(50) < n_high), 0.1)
    pulled = values.clip(*np.percentile(values, [2, 98]))
    masks = [values >= cut for cut in np.sort(values)[5:46]]
    shares = [stats.pearsonr(pulled, mask * 1.0).statistic ** 2 for mask in masks]
    explained, groups = checks._best_split(values, 5)
    assert explained == pytest.approx(max(shares))
    np.testing.assert_array_equal(groups, masks[np.argmax(shares)])


@pytest.mark.parametrize("change", [[9, 9, 9], [1, 2, 0.5]], ids=["total", "composition"])
@pytest.mark.parametrize(
    ("sizes", "is_found"), [((10, 10), True), ((9, 10), False), ((20, 180), True), ((12, 188), False)]
)
def test_two_groups_of_spike_ins_need_ten_cells_and_a_tenth_of_all(change, sizes, is_found):
    first = np.arange(sum(sizes)) < sizes[0]
    spikes = np.random.default_rng(0).poisson(np.where(first[:, None], change, 1) * [500, 300, 600])
    found = checks.spike_groups(spikes)
    assert (found is not None) == is_found
    assert not is_found or len(set(zip(found, first, strict=True))) == 2
    assert checks.spike_groups(spikes[:, 1:]) is None


@pytest.mark.parametrize(("n", "explained", "is_found"), [(25, 0.829, False), (25, 0.831, True), (225, 0.811, True)])
def test_a_small_sample_needs_a_clearer_split(monkeypatch, n, explained, is_found):
    monkeypatch.setattr(checks, "_best_split", lambda values, _: (explained, values > 0))
    assert (checks.spike_groups(spike_counts(n)) is not None) == is_found


@pytest.mark.parametrize("n_genes", [4, 70, 300])
def test_the_noise_of_reads_is_the_median_of_pools_of_genes_with_few_molecules(n_genes):
    counts, matrix = genes_with(20, np.r_[0, np.geomspace(0.3, 300, n_genes)], n=199)
    counts = matrix.toarray()[:, 1:]
    missed = (counts == 0).mean(axis=0)
    chosen = np.argsort(np.abs(missed - 0.45), kind="stable")[: max(((missed > 0.1) & (missed < 0.8)).sum(), 50)]
    dispersions = (counts.var(axis=0, ddof=1) / counts.mean(axis=0))[chosen]
    expected = np.median([pool.mean() for pool in np.array_split(dispersions, len(chosen) // 5)])
    assert amplification.noise_of_reads(matrix).fano == pytest.approx(expected)


@pytest.mark.parametrize("value", [0, 7])
def test_reads_that_do_not_vary_have_the_noise_of_sampling(value):
    assert amplification.noise_of_reads(csr_array(np.full((9, 3), value, np.int32))) == TechnicalNoise()


@pytest.mark.parametrize("start", [3.0, 30.0, 200.0])
@pytest.mark.parametrize("excess", [0, 25])
def test_the_amplification_gives_the_number_of_detected_genes(start, excess):
    means = np.geomspace(0.5, 300, 500).astype(np.float32)

    def reads(detected):
        return amplification.reads_per_molecule(means, np.full(500, excess, np.float32), detected, start)

    found = reads(220)
    ratio = 1 + max(excess / found, 1e-6)
    assert stats.nbinom.sf(0, means.astype(float) / found / (ratio - 1), 1 / ratio).sum() == pytest.approx(220, abs=0.3)
    assert max(start / np.e**5, 1.1) <= 1.001 * reads(500) < start
    assert start < reads(0) <= start * np.e**5 * 1.001


@pytest.mark.parametrize("variance", [2.0, 6.0, 6.5, 40.0])
def test_the_papers_distribution_is_negative_binomial_or_else_poisson(variance):
    theirs = stats.nbinom(36 / (variance - 6), 6 / variance) if variance > 6 else stats.poisson(6)
    np.testing.assert_allclose(bearscc.cumulative(np.arange(30), 6.0, variance), theirs.cdf(np.arange(30)))
    assert bearscc.upper_quantile(6.0, variance, 0.999) == theirs.ppf(0.999)


@pytest.mark.parametrize(("alpha", "wild"), [(0.0, 0), (0.3, 0), (0.7, 400), (1.0, 0)])
def test_the_best_mixture_has_the_nearest_histogram(alpha, wild):
    rng, parts = np.random.default_rng(0), (stats.poisson(20), stats.nbinom(400 / 80, 20 / 100))
    counts = np.where(rng.random(3_000) < alpha, parts[1].rvs(3_000, rng), parts[0].rvs(3_000, rng))
    counts[:150], counts[0] = 10, wild
    assert np.ceil(counts.mean()) == 20
    top = max(parts[1].ppf(0.9999), counts.max())
    bins = np.arange(top + 1) * 10 // (top + 1)
    seen, poisson, wide = (
        np.bincount(bins.astype(int), each, 10)
        for each in (np.bincount(counts, minlength=len(bins)) / 3_000, *(part.pmf(range(len(bins))) for part in parts))
    )
    expected = min(np.arange(201) / 200, key=lambda a: np.abs(seen - (1 - a) * poisson - a * wide).sum())
    assert bearscc.best_alpha(counts, Line(0, np.log2(10))) == pytest.approx(expected)
    assert bearscc.best_alpha(counts, Line(0, 0)) == 0


@pytest.mark.parametrize(
    ("zeros", "molecules", "k"),
    [
        ([1, 0.9, 0.5, 0], [0.4, 0.5, 2, 4], 11),
        ([0.9, 0.5, 0], [0.4, 2, 4], 0),
        ([0.5, 0.4], [2, 2], 0),
        ([0.1, 0.3], [2, 4], 0),
    ],
)
def test_the_dropout_line_needs_two_amounts_with_zeros_and_ends_where_it_reaches_zero(zeros, molecules, k):
    line, found = bearscc._fit_dropout(np.array(zeros), np.array(molecules), 1.0)
    assert found == k
    assert line(k) > 0 > line(k + 1) if k else line(1) <= 0


def test_spike_ins_that_the_papers_model_cannot_describe_are_refused():
    molecules, spikes = np.array([4.0, 20, 100]), spike_counts(30, means=[4, 20, 100])
    assert bearscc.fit_bearscc(spikes, molecules / 8).log2_count.slope == pytest.approx(1, abs=0.1)
    assert bearscc.fit_bearscc(spikes, molecules**2).log2_count.slope == pytest.approx(0.5, abs=0.1)
    for given in ((spikes, molecules * [0, 1, 1]), (spikes * [0, 1, 1], molecules), (spikes, np.array([4, 4, 9]))):
        with pytest.raises(InputError, match="needs 3 or more"):
            bearscc.fit_bearscc(*given)
    with pytest.raises(InputError, match="do not rise"):
        bearscc.fit_bearscc(spikes, molecules[::-1])
    with pytest.raises(InputError, match="still above zero at 10,000,000"):
        bearscc._fit_dropout(np.array([0.5, 0.48]), np.array([1, 2]), 1.0)
    assert bearscc._fit_dropout(np.array([0.5, 0.478]), np.array([1, 2]), 1.0)[1] > 10**6


def test_the_papers_chances_stay_between_zero_and_one():
    noise = BearsccNoise(Line(0, 0), 0, Line(0.5, -0.5), Line(-0.5, 1.25), Line(1, 0), 4)
    assert noise.mixing(np.array([1, 4, 64])).tolist() == [0, 0.5, 1]
    assert noise.injection(np.array([1, 2, 4, 5])).tolist() == [1, 0.75, 0.25, 0]


def test_without_dropouts_no_amount_has_a_chance_of_one():
    molecules = np.array([100.0, 400, 900])
    assert not bearscc.fit_bearscc(spike_counts(30, means=molecules), molecules).dropout(molecules).any()


def test_a_gene_is_expressed_from_25_counts():
    assert expressed_genes(csr_array(np.array([[12, 12, 13], [12, 13, 13]], np.int32))).tolist() == [1, 2]


def test_umis_are_joined_only_where_few_lie_one_mismatch_apart():
    """Of 4,096 UMIs each has 18 neighbours, so 23 others give one a chance of over a tenth."""
    for joined, is_roomy in ((23, True), (24, False)):
        found = count_molecules(np.array([joined + 10]), np.array([joined]), 6)
        assert found.counts.tolist() == [joined if is_roomy else joined + 10]
        assert found.misread_rate == pytest.approx(10 / 43 * is_roomy, rel=0.02)
    seen = np.array([131, 134])
    assert count_molecules(seen, seen, 4).saturated.tolist() == [False, True]


@pytest.mark.parametrize("n_stronger", [1, 2])
def test_groups_are_sought_in_the_first_two_components_of_the_spike_ins(n_stronger):
    rng, pairs = np.random.default_rng(0), np.resize([1, -1], 12)
    factors = [*((rng.normal(size=300), width) for width in (12, 8)[:n_stronger]), (np.resize([1, -1], 300), 4)]
    spikes = 1_000 + np.hstack([100 * np.outer(scores, pairs[:width]) for scores, width in factors])
    assert (checks.spike_groups(rng.poisson(spikes)) is not None) == (n_stronger == 1)
