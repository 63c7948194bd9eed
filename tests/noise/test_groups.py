"""A replicate's groups and offsets, against the posterior of a normal prior under normal noise."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special, stats

from techrep.noise import groups as mixture
from techrep.noise.groups import Groups
from techrep.noise.structure import Structure

CELLS = 40_000


def test_draws_follow_the_posterior_of_the_group_and_of_the_place_within_it():
    seen, noise_sd, certainty = np.array([3.0, 0.5]), 2.0, np.array([0.8, 0.2])
    centres, variances = np.array([[1.0, 0.0], [-2.0, 0.3]]), np.array([[4.0], [1.0]])
    ones, component_sd = np.ones(CELLS), np.sqrt((1 - certainty) / CELLS)
    positions = np.outer(ones, seen * certainty)
    structure = Structure(ones, np.zeros(0), positions, np.zeros((0, 2)), noise_sd * ones, component_sd)
    choices, chances = np.tile([1, 0], (CELLS, 1)), np.tile([0.7, 0.3], (CELLS, 1))
    groups = Groups(centres, np.ones((2, 1, 1)), variances, choices, chances)
    drawn, offsets = groups.draw(structure, np.random.default_rng(0))

    assert drawn.mean() == pytest.approx(0.7, abs=0.01)
    for group, (centre, [variance]) in enumerate(zip(centres, variances, strict=True)):
        strong, weak = offsets[drawn == group].T
        posterior_variance = 1 / (1 / variance + 1 / noise_sd**2)
        assert strong.mean() == pytest.approx(posterior_variance * (seen[0] - centre[0]) / noise_sd**2, abs=0.04)
        assert strong.var() == pytest.approx(posterior_variance, rel=0.04)
        assert weak.mean() == pytest.approx(positions[0, 1] - centre[1], abs=0.001)
        assert weak.std() == pytest.approx(noise_sd * component_sd[1], rel=0.03)


def structure_of(seen, certainty=0.8, noise_sd=1.0, loading=0.0):
    """Cells that were seen at these positions."""
    n, rank = seen.shape
    certainty = np.broadcast_to(certainty, rank)
    parts = np.ones(n), np.full(2, 0.5), seen * certainty, np.full((2, rank), loading) * [[1], [-1]]
    return Structure(*parts, noise_sd * np.ones(n), np.sqrt((1 - certainty) / n))


def test_a_groups_density_is_normal_with_each_cells_own_noise():
    rng = np.random.default_rng(0)
    seen, noise, sizes = rng.normal(size=(9, 2)), rng.uniform(0.5, 2, 9), np.array([3.0, 8])
    parts = [(rng.normal(size=2), np.eye(2) + rng.normal(0, 0.3, (2, 2)), rng.uniform(0, 2, 2)) for _ in sizes]
    densities = [
        [
            stats.multivariate_normal(centre, np.linalg.inv(axes / (own + each) @ axes.T)).logpdf(at)
            for centre, axes, own in parts
        ]
        for at, each in zip(seen, noise, strict=True)
    ]
    expected = special.softmax(densities + np.log(sizes), axis=1)
    np.testing.assert_allclose(mixture._posterior(seen, noise, parts, sizes), expected, rtol=1e-3)


def test_a_cell_keeps_its_four_likeliest_groups():
    choices, chances = mixture._likeliest(np.array([[0.05, 0.3, 0.15, 0.05, 0.25, 0.1, 0.05, 0.05]]))
    assert choices.tolist() == [[1, 4, 2, 5]]
    np.testing.assert_allclose(chances, np.array([[0.3, 0.25, 0.15, 0.1]]) / 0.8)


@pytest.mark.parametrize(("n", "sds"), [(30, [4, 2, 0.3]), (6, [2, 2, 2])])
def test_a_groups_covariance_is_ledoit_and_wolfs_less_the_noise(n, sds):
    rng = np.random.default_rng(0)
    seen, noise, chances = rng.normal(5, sds, (n, 3)), rng.uniform(0.5, 2, n), np.r_[0, rng.uniform(0.5, 1, n - 1)]
    whitening, size = np.triu(rng.normal(0, 0.1, (3, 3))) + np.eye(3), chances.sum()
    centre, axes, variances = mixture._fit_one(seen, noise, chances, whitening)
    weights = chances / noise
    scatter = np.cov((seen @ whitening).T, aweights=weights, ddof=0) * weights.sum() / (size - 1)
    sphere = np.trace(scatter) / 3 * np.eye(3)
    pull = min((np.trace(scatter) ** 2 + (scatter**2).sum()) / size / ((scatter - sphere) ** 2).sum(), 1)
    beyond = np.maximum(np.linalg.eigvalsh((1 - pull) * scatter + pull * sphere) - 1, 0)
    np.testing.assert_allclose(centre, np.average(seen, axis=0, weights=weights))
    np.testing.assert_allclose(variances, beyond * np.average(noise, weights=weights))
    np.testing.assert_allclose(np.triu(np.cov((seen @ axes).T, aweights=weights), 1), 0, atol=1e-9)
    np.testing.assert_allclose(axes @ axes.T, whitening @ whitening.T)


@pytest.mark.parametrize(("n_far", "noise"), [(3, 0.1), (4, 0.1), (12, 2), (26, 2), (27, 0.1)])
def test_the_widest_gap_is_the_best_of_all_cuts(n_far, noise):
    rng = np.random.default_rng(0)
    along, noise_sd = rng.normal(size=(30, 2)), noise * rng.uniform(0.5, 1.5, 30)
    along[:n_far, 1] += 9
    cuts = []
    for column in along.T:
        for sides in (np.split(np.argsort(column), [below]) for below in range(4, 27)):
            within = sum(len(side) * column[side].var() for side in sides) / 30
            spread = np.sqrt(max(within, *(np.mean(noise_sd[side] ** 2) for side in sides)))
            cuts.append(((column[sides[1]].mean() - column[sides[0]].mean()) / spread, sides[1].tolist()))
    gap, beyond = mixture._widest_gap(along, noise_sd)
    assert (gap, beyond.tolist()) == (pytest.approx(max(cuts)[0]), max(cuts)[1])


def test_a_groups_noise_is_drawn_to_that_of_all_by_three_cells_and_then_whitened():
    shapes, noise_sd = np.array([[[2, 0.5, 9], [0.5, 1, 9], [9, 9, 9]]] * 2), np.array([0.5, 3])
    readout = SimpleNamespace(cells=np.arange(7), noise_by_group=lambda _, strong: shapes[:, :strong, :strong])
    for whitening, size in zip(mixture._whitening(readout, np.repeat([0, 1], 7), noise_sd), [7, 0], strict=True):
        covariance = np.average([shapes[0, :2, :2], np.eye(2)], 0, [size, 3]) * np.outer(noise_sd, noise_sd)
        np.testing.assert_allclose(whitening.T @ covariance @ whitening, np.eye(2), atol=1e-9)


def even(n, sd):
    """Seen positions whose true ones have this standard deviation, under a noise of 1."""
    return stats.zscore(stats.norm.ppf((np.arange(n) + 0.5) / n), ddof=1) * np.hypot(sd, 1)


@pytest.mark.parametrize(
    ("seen", "most", "loading", "sizes"),
    [
        (np.repeat([0, 4.6], 4), 1, 0, [4, 4]),
        (np.repeat([0, 4.4], 4), 9, 0, [8]),
        (np.repeat([0, 9.0], [3, 4]), 9, 0, [7]),
        (even(16, 1.55), 2, 0, [8, 8]),
        (even(16, 1.45), 2, 1, [16]),
        (even(14, 3), 2, 1, [14]),
        (even(16, 3), 1, 0.049, [16]),
        (even(16, 3), 1, 0.051, [8, 8]),
    ],
)
@pytest.mark.parametrize("scale", [0.2, 3])
def test_a_group_is_split_at_a_gap_or_if_it_is_long_and_there_is_room_or_need(seen, most, loading, sizes, scale):
    labels, structure = np.zeros(len(seen), int), structure_of(scale * seen[:, None], 0.8, scale / 2, loading / scale)
    assert mixture._split_groups(labels, structure, np.full((1, 1, 1), 0.5), most) == (len(sizes) > 1)
    assert np.bincount(labels).tolist() == sizes
    assert np.count_nonzero(np.diff(labels)) == len(sizes) - 1


@pytest.mark.parametrize(("loading", "most", "limit"), [(0, 5, 96), (1, 1, 5)])
def test_groups_with_gaps_are_split_first_and_then_those_with_most_spread(monkeypatch, loading, most, limit):
    monkeypatch.setattr(mixture, "MAX_NEEDED_GROUPS", limit)
    seen, labels = np.r_[even(16, 4), even(40, 3), [0] * 4, [9] * 4], np.repeat(range(3), [16, 40, 8])
    mixture._split_groups(labels, structure_of(seen[:, None], loading=loading), np.ones((3, 1, 1)), most)
    assert np.bincount(labels).tolist() == [16, 20, 4, 4, 20]


def groups_of(seen, certainty, noise_sd=1.0):
    """The noise of each cell's seen position is `noise_sd`."""
    structure = structure_of(seen, certainty, noise_sd * np.sqrt(len(seen) * 0.8 / 0.2))
    readout = SimpleNamespace(
        cells=np.arange(len(seen)),
        noise_by_group=lambda labels, strong: np.eye(strong) * np.ones((labels.max() + 1, 1, 1)),
    )
    return mixture.fit_groups(structure, readout, np.random.default_rng(0))


def test_the_mixture_finds_far_types_and_their_centres_in_the_weak_components(monkeypatch):
    monkeypatch.setattr(mixture, "MAX_FITTED_CELLS", 70)
    rng, types = np.random.default_rng(0), np.repeat(range(3), [50, 30, 20])
    noise_sd = rng.uniform(0.5, 1.5, 100)
    seen = np.column_stack([rng.normal(40 * types, noise_sd), rng.normal(types, 1)])
    found = groups_of(seen, [0.8, 0.39], noise_sd)
    assert found.axes.shape == (3, 1, 1)
    np.testing.assert_allclose(found.chances[:, 0], 1)
    np.testing.assert_allclose(found.centres[found.choices[:, 0], 0], 40 * types, atol=0.5)
    weak = np.bincount(types, 0.39 * seen[:, 1] / noise_sd**2) / np.bincount(types, noise_sd**-2)
    np.testing.assert_allclose(found.centres[found.choices[:, 0], 1], weak[types], rtol=1e-4)
    single = groups_of(seen, [0.39, 0.2])
    assert (single.centres.tolist(), single.membership().toarray().tolist()) == ([[0, 0]], [[1]] * 100)


@pytest.mark.parametrize(
    ("n", "rank", "k"), [(20, 2, 2), (74, 2, 4), (75, 2, 5), (300, 3, 8), (120, 10, 6), (3_500, 27, 64)]
)
def test_k_means_starts_with_three_groups_a_component_unless_the_cells_are_too_few(monkeypatch, n, rank, k):
    asked = []
    monkeypatch.setattr(mixture, "_k_means", lambda points, _, k, __: asked.append(k) or np.zeros(len(points), int))
    groups_of(np.random.default_rng(0).normal(size=(n, rank)), 0.8)
    assert asked == [k]


@pytest.mark.parametrize(("loadings", "is_split"), [([0, 0.04], True), ([0, 0.025], False), ([1, 0], False)])
def test_a_group_is_cut_across_its_longest_axis_if_that_changes_its_counts(loadings, is_split):
    seen = np.column_stack([np.tile([-1.2, 1.2, 1.2, -1.2], 10), even(40, 5)])
    labels = np.zeros(40, int)
    mixture._split_groups(labels, structure_of(seen, loading=loadings), np.eye(2)[None], 1)
    assert np.flatnonzero(np.diff(labels)).tolist() == [19] * is_split


def test_the_mixture_is_refined_by_four_rounds_of_em(monkeypatch):
    seen, labels = np.random.default_rng(0).normal(np.repeat([0, 3.0], [40, 20]))[:, None], np.arange(60) // 30
    monkeypatch.setattr(mixture, "_k_means", lambda *_: labels.copy())
    monkeypatch.setattr(mixture, "_split_groups", lambda *_: False)
    chances = np.eye(2)[labels]
    for _ in range(4):
        sizes = chances.sum(axis=0)
        means = (chances * seen).sum(axis=0) / sizes
        variances = np.maximum((chances * (seen - means) ** 2).sum(axis=0) / (sizes - 1), 1)
        chances = special.softmax(np.log(sizes) + stats.norm.logpdf(seen, means, np.sqrt(variances)), axis=1)
    found = groups_of(seen, 0.8)
    np.testing.assert_allclose(found.centres[:, 0], means, atol=1e-4)
    np.testing.assert_allclose(found.membership().toarray(), chances, atol=1e-4)


@pytest.mark.parametrize(("n_longer", "is_split"), [(2, True), (3, False)])
def test_a_gap_is_sought_along_a_groups_three_longest_axes(n_longer, is_split):
    rng, side = np.random.default_rng(0), np.repeat([-3.0, 3], 100)
    seen = np.column_stack([np.tile(rng.normal(0, 9, (100, n_longer)), (2, 1)), side])
    labels = np.zeros(200, int)
    mixture._split_groups(labels, structure_of(seen), np.eye(n_longer + 1)[None], 1)
    assert np.flatnonzero(np.diff(labels)).tolist() == [99] * is_split


def test_no_long_group_is_split_once_there_are_too_many():
    labels = np.repeat([0, 1], 16)
    assert not mixture._split_groups(labels, structure_of(np.tile(even(16, 4), 2)[:, None]), np.ones((2, 1, 1)), 1)


def test_groups_are_split_again_in_later_rounds(monkeypatch):
    monkeypatch.setattr(mixture, "_k_means", lambda points, *_: np.zeros(len(points), int))
    places = np.repeat([0, 20, 200, 2_000, 20_000.0], 4)
    assert np.sort(groups_of(places[:, None], 0.8).centres[:, 0]) == pytest.approx(places[::4], abs=0.01)
