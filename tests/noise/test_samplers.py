"""The fast samplers against the exact distributions, written out plainly with SciPy."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import techrep
from techrep.api import clusters as api
from techrep.kernels.sparse import whole
from techrep.noise.bearscc import BearsccNoise, Line
from techrep.noise.bearscc_sampler import bearscc_sampler
from techrep.noise.calibrated import MAX_SHIFT, CalibratedNoise
from techrep.noise.calibrated_sampler import calibrated_sampler
from techrep.noise.genes import gene_sampler
from techrep.noise.groups import Groups
from techrep.noise.structure import Structure
from techrep.noise.technical import TechnicalNoise

DRAWS = 200_000
PAPER = BearsccNoise(Line(0.75, 0.6), 1.0, Line(0.02, 0.4), Line(-0.15, 0.75), Line(0.9, -0.5), 31)


def assert_follows(draws, cdf):
    """Pearson's test, on bins that the draws' own quantiles delimit."""
    edges = np.unique(np.quantile(draws, [1e-3, *np.linspace(0.02, 0.98, 25), 0.999, 0.9998], method="lower"))
    expected = np.diff([0, *cdf(edges), 1]) * len(draws)
    observed = np.bincount(np.searchsorted(edges, draws), minlength=len(expected))
    assert stats.chisquare(observed, expected).pvalue > 1e-4


def negative_binomial(mean, variance):
    return stats.nbinom(mean**2 / (variance - mean), mean / variance) if variance > mean else stats.poisson(mean)


def mixture_cdf(noise, count, at):
    if count == 0:
        return np.ones(len(at))
    alpha = np.clip(noise.alpha.intercept + noise.alpha.slope * np.log2(count), 0, 1)
    sd = 2 ** (noise.log2_sd.intercept + noise.log2_sd.slope * np.log2(count))
    return (1 - alpha) * stats.poisson.cdf(at, count) + alpha * negative_binomial(count, sd**2).cdf(at)


def column(value, share=1.0):
    values = np.zeros((DRAWS, 1), np.int32)
    values[: round(DRAWS * share)] = value
    return sparse.csr_array(values)


def paper_draws(noise, counts):
    sample = bearscc_sampler([noise], np.zeros(counts.shape[0], np.int64), counts)
    return sample(np.random.default_rng(5)).toarray().ravel()


@pytest.mark.parametrize("count", [1, 2, 5, 15, 16, 17, 100, 255, 256, 5_000, 1_000_000])
@pytest.mark.parametrize("noise", [PAPER, replace(PAPER, log2_sd=Line(0.4, 0.0))], ids=["wide", "below Poisson"])
def test_paper_sampler_at_nonzero_counts(noise, count):
    molecules = np.arange(1, noise.k + 1)
    counts = 2 ** (noise.log2_count.intercept + noise.log2_count.slope * np.log2(molecules))
    y = next((y for y, given in zip(molecules, counts, strict=True) if given >= count), noise.k)
    lost = min(noise.dropout.intercept + noise.dropout.slope * np.log2(y), 1) if count <= round(counts[-1]) else 0
    assert_follows(paper_draws(noise, column(count)), lambda at: lost + (1 - lost) * mixture_cdf(noise, count, at))


@pytest.mark.parametrize("zero_share", [0.1, 0.3, 0.6, 0.9])
def test_paper_sampler_at_zeros(zero_share):
    dropout = PAPER.dropout_given_molecules()
    absent = max((zero_share - dropout[1:].mean()) / (1 - dropout[1:].mean()), 0)
    posterior = dropout * np.append(absent, np.full(PAPER.k, (1 - absent) / PAPER.k))
    hidden = np.rint(PAPER.counts_of_molecules())
    counts = column(50, 1 - zero_share)
    draws = paper_draws(PAPER, counts)[counts.toarray().ravel() == 0]
    assert_follows(draws, lambda at: np.average([mixture_cdf(PAPER, y, at) for y in hidden], axis=0, weights=posterior))


def test_each_batch_gets_its_own_noise():
    quiet = replace(PAPER, log2_sd=Line(0.5, 0.0), k=0)
    batches = np.random.default_rng(0).integers(2, size=20_000)
    counts = sparse.csr_array(np.full((len(batches), 1), 100, np.int32))
    draws = bearscc_sampler([PAPER, quiet], batches, counts)(np.random.default_rng(1)).toarray().ravel()
    for batch, noise in enumerate([PAPER, quiet]):
        assert_follows(draws[batches == batch], lambda at, noise=noise: mixture_cdf(noise, 100, at))


def calibrated(expected, technical, spread, rank, amplification=1):
    """One gene with this expected count, reached from the second of two groups through components of both signs."""
    position, loading = np.random.default_rng(rank).normal(0, 0.2, (2, rank))
    share = expected / (1 + position @ loading) / 1000
    parts = np.full(DRAWS, 1000), [share], np.tile(position, (DRAWS, 1)), [loading], np.zeros(DRAWS), np.zeros(rank)
    structure = Structure(*(np.array(part, np.float32) for part in parts))
    choices, chances = np.ones((DRAWS, 1), np.int32), np.ones((DRAWS, 1), np.float32)
    groups = Groups(np.zeros((2, rank)), np.zeros((2, 0, 0)), np.zeros((2, 0)), choices, chances)
    by_gene = np.float32([0]), np.float32([spread])
    profiles = np.float32([[share / 50], [share]])
    prior = groups, profiles, np.float32([MAX_SHIFT]), chances[:, 0]
    return CalibratedNoise(structure, (technical,), 0.0, *by_gene, chances[:, 0], *prior, amplification * chances[:, 0])


@pytest.mark.parametrize("rank", [0, 5, 29])
@pytest.mark.parametrize(
    ("count", "expected"), [(0, 0.02), (0, 0.3), (0, 6), (1, 0.1), (4, 2), (70, 100), (240, 200), (1_000_000, 900_000)]
)
def test_calibrated_sampler_is_the_gamma_poisson_posterior_predictive(count, expected, rank):
    shape = 2.0
    sample = calibrated_sampler(
        calibrated(expected, TechnicalNoise(), 1 / shape, rank), np.zeros(DRAWS, int), column(count)
    )
    rate = shape / expected + 1
    assert_follows(
        whole(sample(np.random.default_rng(2))).toarray().ravel(), stats.nbinom(shape + count, rate / (rate + 1)).cdf
    )


@pytest.mark.parametrize(("count", "expected"), [(0, 3), (0, 400), (900, 400)])
def test_calibrated_sampler_with_amplified_reads(count, expected):
    """Poisson molecules, each with one read and a negative binomial number more, summed out exactly."""
    fano, reads = 300, 20
    noise = calibrated(expected, TechnicalNoise(fano), 0.0, 3, reads)
    sample = calibrated_sampler(noise, np.zeros(DRAWS, int), column(count))
    draws = whole(sample(np.random.default_rng(3))).toarray().ravel()
    molecules = stats.poisson(expected / reads)

    def cdf(at):
        more = [negative_binomial(n * (reads - 1), n * reads * (fano - reads)).cdf(at - n) for n in range(1, 80)]
        return molecules.pmf(0) + molecules.pmf(range(1, 80)) @ more

    assert_follows(draws, cdf)
    assert (draws.mean(), draws.var()) == pytest.approx((expected, fano * expected), rel=0.15)


def test_gene_sampling_keeps_half_of_the_expressed_genes():
    counts = np.random.default_rng(0).poisson(np.geomspace(0.01, 5, 200), (50, 200)).astype(np.int32)
    replicate = gene_sampler(sparse.csr_array(counts))(np.random.default_rng(1)).toarray()
    kept, expressed = replicate.any(axis=0), counts.sum(axis=0) >= 25
    assert kept.sum() == expressed.sum() // 2
    assert expressed[kept].all()
    np.testing.assert_array_equal(replicate[:, kept], counts[:, kept])


@given(
    seed=st.integers(0, 2**32),
    genes=st.integers(1, 140),
    top=st.sampled_from([1, 30, 2**31 - 1]),
    fano=st.sampled_from([None, 1, 50]),
)
def test_any_matrix_gives_a_valid_and_repeatable_replicate(seed, genes, top, fano):
    from techrep.noise.calibrated import fit_calibrated

    rng = np.random.default_rng(seed)
    values = rng.integers(0, top, (12, genes), endpoint=True) * (rng.random((12, genes)) < rng.random())
    values[rng.integers(12)] = values[:, rng.integers(genes)] = 0
    counts, batches = sparse.csr_array(values.astype(np.int32)), np.zeros(12, np.int64)
    if fano is None:
        sample = bearscc_sampler([PAPER], batches, counts)
    else:
        sample = calibrated_sampler(
            fit_calibrated(counts, [TechnicalNoise(fano)], batches, rng, sampling_only=True), batches, counts
        )
    first, again = (whole(sample(np.random.default_rng(seed))) for _ in range(2))
    first.check_format()
    assert first.has_canonical_format
    assert (first.data > 0).all()
    assert not first.toarray()[:, ~values.any(axis=0)].any()
    assert (first != again).nnz == 0
    cells = rng.permutation(12)[:5]
    assert (sample(np.random.default_rng(seed))[cells] != first[cells]).nnz == 0


@pytest.mark.parametrize("name", ["pbmc3k", "ziegenhain_smartseq2"])
def test_cells_drawn_alone_get_the_counts_that_they_have_in_the_whole_replicate(real, name):
    model = techrep.fit(adata := real(name))
    replicate = model.sampler(techrep.simulate(model, adata, replicate=0).X)(np.random.default_rng(0))
    cells = np.arange(replicate.shape[0])[::-3].copy()
    assert (replicate[cells] != whole(replicate)[cells]).nnz == 0


def test_simulate_leaves_out_spike_ins_and_notices_a_changed_matrix(three_types):
    model = techrep.fit(three_types)
    first = techrep.simulate(model, three_types, replicate=1)
    assert list(first.var_names) == [name for name in three_types.var_names if not name.startswith("ERCC")]
    assert (first.X != techrep.simulate(model, three_types, replicate=2).X).nnz
    assert (first.X != techrep.simulate(model, three_types, replicate=1, seed=1).X).nnz
    assert (techrep.simulate(model, three_types, replicate=0).X != three_types[:, first.var_names].X).nnz == 0
    three_types.obs["later"] = "added"
    assert "later" in techrep.simulate(model, three_types).obs
    three_types.X.data[0] += 1
    with pytest.raises(techrep.InputError, match="fitted to another matrix"):
        techrep.simulate(model, three_types)


def test_vector_exp_and_log_are_as_exact_as_float32():
    from techrep.kernels.simd import exp, log

    for x in np.geomspace(1e-6, 86, 500).astype(np.float32):
        assert exp(-x) == pytest.approx(np.exp(-float(x)), rel=4e-7)
        assert log(np.float32(1) + x) == pytest.approx(np.log(float(np.float32(1) + x)), rel=4e-7)
    assert exp(np.float32(-np.inf)) == 0


def test_the_biological_variance_of_amplified_reads_is_that_of_their_molecules():
    noise = calibrated(400, TechnicalNoise(40, 0.05), 0.3, 3, 20)
    draws = whole(calibrated_sampler(noise, np.zeros(DRAWS, int), column(600))(np.random.default_rng(3))).toarray()
    weight = 0.3 * 400 / (0.3 * 400 + 40 + 0.05 * 400)
    mean = 400 + weight * 200
    assert (draws.mean(), draws.var()) == pytest.approx((mean, (1 + weight) * mean * (40 + 0.05 * mean)), rel=0.015)


def test_the_simulator_goes_when_the_users_matrix_does(three_types):
    adata = three_types.copy()
    model = techrep.fit(adata)
    techrep.simulate(model, adata, replicate=1)
    forgotten = weakref.ref(model)
    del adata, model
    gc.collect()
    assert forgotten() is None


def test_the_end_of_an_earlier_matrix_does_not_take_the_present_simulator(three_types):
    earlier, model = three_types[:100].copy(), techrep.fit(three_types)
    techrep.simulate(techrep.fit(earlier), earlier)
    techrep.simulate(model, three_types)
    del earlier
    gc.collect()
    assert list(api._prepared) == [model]
