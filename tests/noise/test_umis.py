"""Molecules from UMIs, against simulated reads whose UMIs are joined by STARsolo's documented rule."""

from collections import Counter

import numpy as np
import pytest

from techrep.noise.umis import count_molecules

MOLECULES = np.array([1, 2, 3, 10, 30, 100, 190, 1000])


def counted(rng, molecules, length, reads_each, misread):
    """The numbers of distinct and of joined UMIs."""
    bases = rng.integers(4, size=(molecules, length)).repeat(rng.geometric(1 / reads_each, molecules), axis=0)
    bases = (bases + (rng.random(bases.shape) < misread) * rng.integers(1, 4, bases.shape)) % 4
    reads = Counter((bases[np.ptp(bases, axis=1) > 0] @ 4 ** np.arange(length)).tolist())
    changes = [change * 4**place for place in range(length) for change in (1, 2, 3)]
    return len(reads), sum(all(reads[umi ^ change] < 2 * own for change in changes) for umi, own in reads.items())


@pytest.mark.parametrize("length", [4, 6])
@pytest.mark.parametrize(("reads_each", "misread"), [(1, 0), (5, 0), (10, 0.01)])
def test_the_mean_is_within_a_tenth_up_to_three_quarters_of_the_umis(length, reads_each, misread):
    rng = np.random.default_rng(0)
    truth = MOLECULES.repeat(np.where(MOLECULES <= 10, 100, 8))
    distinct, joined = np.transpose([counted(rng, number, length, reads_each, misread) for number in truth])
    found = count_molecules(distinct, joined, length)
    for number in MOLECULES[0.75 * 4**length >= MOLECULES]:
        assert found.counts[truth == number].mean() == pytest.approx(number, rel=0.1)
    assert found.misread_rate == pytest.approx(reads_each * length * misread, abs=0.1)
    assert found.saturated[truth == 1000].all() == (length == 4)
    assert not found.saturated[truth <= 100].any()


def test_collisions_follow_the_occupancy_formula_and_stay_finite():
    molecules = np.array([50, 200, 500])
    seen = 252 * (1 - (255 / 256) ** molecules)
    assert count_molecules(seen, seen, 4).counts.tolist() == molecules.tolist()
    full = count_molecules(np.array([252]), np.array([20]), 4)
    assert full.saturated.all()
    assert 1000 < full.counts[0] < 2000


def test_long_umis_lose_only_their_misreads():
    assert count_molecules(np.array([1, 3, 1200]), np.array([1, 2, 1000]), 12).counts.tolist() == [1, 2, 1000]


def test_one_chance_pair_in_a_tiny_library_barely_moves_its_other_counts():
    assert count_molecules(np.array([1, 2, 138]), np.array([1, 1, 60]), 4).counts[2] == pytest.approx(200, rel=0.05)
