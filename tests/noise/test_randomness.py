"""The random streams and the tables that the samplers draw from."""

import numpy as np
import pytest
from scipy import stats
from scipy.sparse import csr_array

from techrep.noise import walk
from techrep.noise.negative_binomial import BATCH, MAX_COUNT, draw_counts, draw_one, hazard_per_count, seed_direct_draws
from techrep.noise.randomness import Purpose, alias_table, new_key, random_bits, stream


def test_the_bits_are_those_of_splitmix64():
    """The first outputs of the reference generator from a state of zero."""
    found = [random_bits(np.uint64(0), position) for position in (1, 2, 3)]
    assert found == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]


def test_each_purpose_and_replicate_has_the_stream_that_numpy_spawns_for_it():
    """Stored results can be repeated only while these stay as they are."""
    purposes = Purpose.FIT, Purpose.SIMULATE, Purpose.CLUSTER, Purpose.AGGREGATE
    for purpose, child in zip(purposes, np.random.SeedSequence(7).spawn(4), strict=True):
        expected = [np.random.default_rng(each).bit_generator.random_raw() for each in child.spawn(2)]
        assert [new_key(stream(7, purpose)), new_key(stream(7, purpose, 1))] == expected


@pytest.mark.parametrize("weights", [[3], [1, 1], [0, 0, 5], [0.1, 0.2, 0, 0.05], np.arange(40) ** 2 % 17])
def test_an_alias_table_gives_each_outcome_its_share(weights):
    table = alias_table(np.array(weights, float))
    kept, other = (table >> np.uint64(32)) / 2**32, (table % 2**32).astype(int)
    shares = (kept + np.bincount(other, 1 - kept, len(table))) / len(table)
    np.testing.assert_allclose(shares, np.divide(weights, sum(weights)), atol=1e-8)


@pytest.mark.parametrize("ratio", [0.5, 1, 1.3, 40])
def test_the_hazard_gives_the_chance_of_a_zero(ratio):
    zero = stats.nbinom.pmf(0, 2 / (ratio - 1), 1 / ratio) if ratio > 1 else np.exp(-2)
    assert np.exp(-2 * hazard_per_count(np.float32(ratio))) == pytest.approx(zero, rel=2e-4)


@pytest.mark.parametrize(
    ("mean", "ratio"), [(0.3, 1), (7, 1.5), (120, 1), (250, 1), (200, 3), (300, 1.5), (300, 400), (5, 300)]
)
def test_many_draws_at_once_are_negative_binomial(mean, ratio):
    counts, rng = np.empty((60, BATCH), np.int32), np.random.default_rng(0)
    means, ratios, rates = np.float32([[mean], [ratio], [np.inf]]).repeat(BATCH, axis=1)
    for row in counts:
        draw_counts(means, ratios, rates, row, new_key(rng))
    theirs = stats.nbinom(mean / (ratio - 1), 1 / ratio) if ratio > 1 else stats.poisson(mean)
    cumulative = np.bincount(counts.ravel()).cumsum() / counts.size
    assert np.abs(cumulative - theirs.cdf(np.arange(len(cumulative)))).max() < 0.012
    assert counts.mean() == pytest.approx(mean, abs=4 * theirs.std() / np.sqrt(counts.size))


def test_a_direct_draw_follows_its_key_and_fits_32_bits():
    def draws(key):
        seed_direct_draws(np.uint64(key))
        return [draw_one(50.0, 80.0) for _ in range(9)]

    assert draws(2**63) == draws(2**63) != draws(2**63 + 2**32)
    assert draw_one(1e12, 0.0) == MAX_COUNT == np.iinfo(np.int32).max


def test_the_walk_visits_counts_marked_genes_and_other_zeros_at_their_rate_in_blocks_of_any_size(monkeypatch):
    rng, profile = np.random.default_rng(0), np.arange(3_000) % 2
    counts, rates = rng.poisson(0.1, (3_000, 70)).astype(np.int32), rng.uniform(0, 0.4, (2, 70))
    always = rng.random((2, 70)) < 0.1
    hits = walk.ZeroHits.of(rates, always)
    redrawn = walk.Redrawn(csr_array(counts), hits, profile, 2.0, lambda block: block.observed + 1, rng)
    found = redrawn[np.arange(3_000)].toarray()
    sure = (counts > 0) | always[profile]
    np.testing.assert_array_equal(found[sure], counts[sure] + 1)
    for own in (0, 1):
        seen = np.mean(found[own::2], axis=0, where=counts[own::2] == 0)
        np.testing.assert_allclose(seen, np.where(always[own], 1, -np.expm1(-2 * rates[own])), atol=0.05)
    monkeypatch.setattr(walk, "BLOCK_ENTRIES", 500)
    np.testing.assert_array_equal(redrawn[np.arange(3_000)[::-1].copy()].toarray()[::-1], found)
