"""Necks, separations, crossings and the shift of batches, on points whose answer is known."""

from types import SimpleNamespace

import numpy as np
import pytest
from borders.cases import cells_from, counts_of_types, runs
from scipy import stats
from scipy.spatial.distance import cdist

from techrep.borders import border, measure, neck, repeat, survey
from techrep.borders.axis import without_batches
from techrep.borders.batches import aligned, is_left_by_shift
from techrep.borders.components import fit_components
from techrep.borders.neck import Neck
from techrep.borders.separation import measure_separation


def clouds(sizes, distance, seed=0):
    points = np.random.default_rng(seed).standard_normal((sum(sizes), 3)).astype(np.float32)
    points[:, 0] += distance * np.repeat(range(len(sizes)), sizes)
    return points


def plain_smoothing(edges, n_first):
    graph, side = edges + edges.T, np.arange(len(edges)) >= n_first
    degrees = graph.sum(axis=1)
    smoothed = np.linalg.solve(np.diag(1.01 * degrees) - graph, degrees * side)
    return smoothed - np.average(smoothed, weights=degrees)


def graph_of(points, k):
    neighbours = np.argsort(cdist(points, points), axis=1)[:, 1 : k + 1]
    return neighbours, np.eye(len(points))[neighbours].sum(axis=1)


def test_the_smoothed_side_solves_its_system_of_equations():
    neighbours, edges = graph_of(clouds([25, 35], 3), 6)
    expected = plain_smoothing(edges, 25)
    np.testing.assert_allclose(neck._smoothed_side(neighbours, 25), expected, atol=2e-3 * np.ptp(expected))


@pytest.mark.parametrize(("distance", "seed"), [(1, 0), (2, 1), (3, 2), (3.5, 3), (4, 4)])
def test_the_neck_is_the_deepest_valley_between_the_sides_medians(distance, seed):
    points = clouds([25, 36], distance, seed)
    neighbours, edges = graph_of(points, 10)
    order = np.argsort(neck._smoothed_side(neighbours, 25), kind="stable")
    edges = edges[order][:, order]
    widths = np.array([np.sqrt(edges[:at, at:].sum() * edges[at:, :at].sum()) * 4 / 10 for at in range(1, 61)])
    start, end = (int(np.median(np.flatnonzero(side))) for side in (order < 25, order >= 25))
    at = min(range(start, end), key=lambda at: (widths[at] + 1) / min(widths[: at + 1].max(), widths[at:].max()))
    within = min(np.quantile(widths[: at + 1], 0.75), np.quantile(widths[at:], 0.75))
    assert neck._neck(points, 25, 10)[:2] == pytest.approx((widths[at], within))


@pytest.mark.parametrize(
    ("n_first", "width", "neighbours", "limit"),
    [(8, 99, [6], 0.6), (30, 99, [24], 0.6), (31, 30, [15], 0.7), (169, 29, [15, 24], 0.6), (100, 29, [15, 60], 0.6)],
)
def test_few_cells_and_thin_paths_get_more_neighbours_and_a_lower_limit(monkeypatch, n_first, width, neighbours, limit):
    asked = []
    monkeypatch.setattr(neck, "_neck", lambda _, __, k: asked.append(k) or Neck(1, width))
    assert (neck.measure_neck(np.zeros((200, 2)), n_first).limit, asked) == (limit, neighbours)


def test_seven_cells_show_no_neck():
    found = neck.measure_neck(clouds([7, 40], 50), 7)
    assert (found.between, found.within, found.p_value) == (0, 0, 1)
    assert neck.measure_neck(clouds([8, 40], 50), 8).within > 0


@pytest.mark.parametrize(
    ("sizes", "n_small", "n_seen", "n_large"),
    [
        ((10, 90), 10, 90, 90),
        ((10, 300), 10, 300, 100),
        ((80, 300), 80, 300, 160),
        ((1_250, 3_000), 1_000, 2_400, 2_000),
    ],
)
def test_the_larger_side_gives_the_cells_that_lie_nearest_to_the_smaller(sizes, n_small, n_seen, n_large):
    points, (one, other) = clouds(sizes, 6), runs(*sizes)
    small, large = neck.facing_cells(points, other, one)
    nearest = np.argsort(cdist(points[other[:n_seen]], points[:n_small]).min(axis=1))[:n_large]
    assert (small.tolist(), large.tolist()) == (one[:n_small].tolist(), np.sort(other[nearest]).tolist())


def test_sides_of_one_size_face_each_other_in_one_order():
    one, other = np.array([0, 5, 6]), np.array([1, 2, 3])
    for sides in ((one, other), (other, one)):
        assert neck.facing_cells(np.zeros((7, 1)), *sides)[0].tolist() == [0, 5, 6]


def test_the_separation_is_cohens_d_with_the_delta_methods_error():
    one, other = np.array([0.0, 1, 3, 4, 4]), np.array([5.0, 9, 6, 12, 20, 7, 8])
    moments = np.array([one.mean(), other.mean(), one.var(ddof=1), other.var(ddof=1)])

    def d(at):
        return (at[1] - at[0]) / np.sqrt(at[2:].mean())

    slopes = np.array([d(moments + step) - d(moments - step) for step in 1e-5 * np.eye(4)]) / 2e-5
    errors = np.r_[moments[2:] / [5, 7], 2 * moments[2:] ** 2 / [4, 6]]
    places, second = np.r_[one, other], np.arange(12) >= 5
    assert measure_separation(places, second) == pytest.approx((d(moments), np.sqrt(slopes**2 @ errors)))
    assert measure_separation(-places, second).value == 0
    assert np.isnan(measure_separation(places[4:], second[4:])).all()
    assert np.isfinite(measure_separation(places[3:], second[3:])).all()


def test_a_stray_cell_at_either_end_does_not_move_the_separation():
    places, second = np.r_[np.linspace(0, 1, 50), np.linspace(3, 4, 50)], np.arange(100) >= 50
    plain = measure_separation(places, second)
    places[[0, -1]] = -100, 100
    assert measure_separation(places, second) == plain


@pytest.mark.parametrize("shares", [(1, 1), (1, 6)])
def test_the_best_border_is_where_the_weighted_densities_cross(shares):
    side, second = stats.norm.ppf((np.arange(500) + 0.5) / 500), np.arange(1_000) >= 500
    found = repeat._best_border(np.r_[side + 2, side + 6], second, np.repeat(shares, 500))
    # The kernel of a tenth of the distance widens each side.
    assert found == pytest.approx(4 - (1 + 0.4**2) * np.log(shares[1]) / 4, abs=0.051)


def test_the_prior_is_the_maximum_likelihood_mixture():
    likelihoods = np.array([[0.8, 0.2], [0.2, 0.8]])
    np.testing.assert_allclose(repeat._prior(likelihoods, np.array([13.0, 7])), [0.75, 0.25], atol=1e-4)


def test_the_chances_of_crossing_equal_an_integral_over_the_true_place(monkeypatch):
    monkeypatch.setattr(repeat, "_CELLS_AT_ONCE", 25)
    rng, second = np.random.default_rng(0), np.arange(60) >= 40
    places, variances = rng.normal(3.0 * second), rng.uniform(0.1, 1, 60)
    ends = [np.quantile(places[side], [0.002, 0.998]) for side in (~second, second)]
    points, step = np.linspace(np.min(ends), np.max(ends), 30, retstep=True)
    seen = stats.norm.pdf(places[:, None], points, np.sqrt(variances[:, None] + step**2 / 4))
    true, cut = np.linspace(-6, 9, 1_500), repeat._best_border(places, second, np.ones(60))

    def above(weights):
        prior = stats.norm.pdf(true[:, None], points, step / 2) @ repeat._prior(seen, weights * 1.0)
        posterior = prior * stats.norm.pdf(places[:, None], true, np.sqrt(variances[:, None]))
        return np.average(stats.norm.sf(cut, true, np.sqrt(variances[:, None])), axis=1, weights=posterior)

    expected = 0.6 * above(np.ones(60)) + 0.4 * np.where(second, above(second), above(~second))
    found = repeat.crossing_chances(places, variances, second)
    np.testing.assert_allclose(found, np.where(second, 1 - expected, expected), atol=1e-5)


def test_a_side_that_is_sampled_for_the_prior_keeps_its_share(monkeypatch):
    second = np.arange(960) >= 900
    places = np.concatenate([stats.norm.ppf((np.arange(n) + 0.5) / n) for n in (900, 60)]) + 3 * second
    whole = repeat.crossing_chances(places, np.full(960, 0.4), second)
    monkeypatch.setattr(repeat, "FITTED_CELLS", 200)
    np.testing.assert_allclose(repeat.crossing_chances(places, np.full(960, 0.4), second), whole, atol=0.08)


def test_without_technical_noise_only_the_cells_on_the_wrong_side_cross():
    places, second = np.r_[np.linspace(0, 1, 9), 5, np.linspace(4, 5, 10)], np.arange(20) >= 10
    np.testing.assert_allclose(repeat.crossing_chances(places, np.zeros(20), second), np.arange(20) == 9, atol=1e-9)


def test_a_batch_is_shifted_onto_the_others_though_it_has_other_shares_of_the_types():
    points, rng = clouds([90, 90], 12), np.random.default_rng(1)
    batches = (rng.random(180) < np.repeat([0.3, 0.7], 90)) * 2
    moved = points + np.float32([[0, 0, 0], [0, 0, 0], [3, 8, -5]])[batches]
    assert np.ptp(aligned(moved, batches) - points, axis=0).max() < 0.6
    assert aligned(points, np.ones(180, int)) is points


@pytest.mark.parametrize(
    ("beyond", "is_left"),
    [
        ((0, 2, 0), True),
        ((0, -2, 0), True),
        ((0, 4.5, 0), True),
        ((0, 5.6, 0), False),
        ((0, 1, 2), True),
        ((0, 0.7, 2), False),
    ],
)
def test_a_gap_is_the_batches_if_it_lies_along_their_shift_and_within_five_of_those(beyond, is_left):
    """`beyond` is in shifts."""
    groups, batches = np.repeat([0, 1, 2, 3], [40, 40, 200, 200]), np.r_[[0] * 40, [1] * 40, [0, 1] * 200]
    points = np.random.default_rng(0).normal(0, 0.3, (480, 3)) + np.outer(groups > 1, [30, 0, 0])
    points += np.outer(batches, [0, 10, 0]) + 10 * np.outer(groups == 1, beyond)
    points = points.astype(np.float32)
    assert is_left_by_shift(points, batches, groups, (0, 1)) == is_left
    assert not is_left_by_shift(points[:80], batches[:80], groups[:80], (0, 1))
    assert not is_left_by_shift(points, batches * (groups > 1), groups, (0, 1))


@pytest.mark.parametrize(
    ("n", "step", "usual", "expected"),
    [
        (4, 9, 1, (1, 1)),
        (5, 1.27, 1, (2, 2)),
        (5, 1.26, 1, (1, 2)),
        (50, 2.1, 6, (2, 2)),
        (50, 1.9, 6, (1, 2)),
        (50, -3, 6, (1, 2)),
    ],
)
def test_a_border_holds_in_a_batch_by_two_standard_errors_and_half_the_common_step(n, step, usual, expected):
    sizes = [50, 50, n, n, 9]
    places, second = np.repeat([1, 1 + usual, 2, 2 + step, 1.5], sizes), np.repeat([0, 1, 0, 1, 0], sizes) > 0
    assert measure._holding_batches(places, second, np.repeat([0, 0, 3, 3, 1], sizes)) == expected


def test_a_borders_figures_come_from_the_cells_places_and_technical_variances(monkeypatch):
    monkeypatch.setattr(measure, "SHOWN_CELLS", 25)
    monkeypatch.setattr(measure, "PLACED_ACROSS_WIDE", 10)
    cells = cells_from(counts_of_types([20, 40, 4, 5], fold=1.6, depth=500), np.arange(69) % 2)
    tests, second = survey.Tests(cells, runs(20, 40, 4, 5), map), np.arange(60) >= 20
    technical = np.random.default_rng(0).uniform([1, 0.01], [2, 0.1], (69, 2))
    found, shape = measure.measure_border(tests, (0, 1), technical, {}), tests.shape(((0,), (1,)))
    places, *terms = shape.axis.places(cells, np.arange(60))
    places = without_batches(places, second, cells.batches[:60])
    chances = repeat.crossing_chances(places, (technical[:60].T * terms).sum(axis=0), second)
    assert shape.within_batches
    assert found.separation == pytest.approx(measure_separation(places, second))
    assert [len(side) for side in found.crossing] == [20, 40]
    np.testing.assert_allclose(np.concatenate(found.crossing), chances, atol=1e-6)
    assert found.swap_rate == pytest.approx(chances.mean(), rel=1e-4)
    assert (found.shown.tolist(), found.batches) == ([*range(45)], (2, 2))
    means, variances = np.transpose([(side.mean(), side.var()) for side in np.split(places, [20])])
    np.testing.assert_allclose(found.shown_places, (places[:45] - means.mean()) / np.sqrt(variances.mean()))
    assert measure.measure_border(tests, (0, 2), technical, {}) is None
    assert measure.measure_border(tests, (0, 3), technical, {}) is not None
    wide = survey.Tests(cells_from(counts_of_types([20, 40])), runs(20, 40), map)
    assert [len(side) for side in measure.measure_border(wide, (0, 1), technical, {}).crossing] == [10, 10]


def test_the_labelled_neck_has_the_axis_in_the_place_of_the_components_share_of_it(monkeypatch):
    monkeypatch.setattr(border, "measure_neck", lambda points, n: SimpleNamespace(points=points, n_first=n))
    cells, sides = cells_from(counts_of_types([20, 30]), np.arange(50) % 2), runs(20, 30)
    shape = border.measure_shape(cells, *sides)
    found = border.labelled_neck(cells, *sides, shape)
    places = without_batches(shape.axis.places(cells, np.arange(50)).place, np.arange(50) >= 20, cells.batches)
    known, points = (
        np.column_stack([places, np.eye(2)[cells.batches]]),
        fit_components(cells.counts, cells.depth).points,
    )
    expected = np.column_stack([points - known @ np.linalg.lstsq(known, points)[0], places])
    np.testing.assert_allclose(cdist(found.points, found.points), cdist(expected, expected), atol=1e-3)
    assert found.n_first == 20


def test_batches_that_the_sides_hardly_share_take_no_part_in_a_borders_figures():
    counts, batches, sides = counts_of_types([30, 30], fold=2), np.repeat([0, 1, 2], [16, 15, 29]), runs(30, 30)
    found = []
    for cells in (cells_from(counts, batches), cells_from(counts)):
        shape = border.measure_shape(cells, *sides)
        figures = measure.measure_border(survey.Tests(cells, sides, map), (0, 1), np.ones((60, 2)), {})
        found.append([*shape.separation, *border.labelled_neck(cells, *sides, shape), *figures.shown_places])
    np.testing.assert_allclose(*found)


def test_the_neck_is_the_narrowest_place_for_its_surroundings_also_where_those_are_under_a_cell_wide(monkeypatch):
    """The second valley is the narrower, but lies beside nothing much wider."""
    monkeypatch.setattr(neck, "_smoothed_side", lambda *_: np.arange(12))
    monkeypatch.setattr(neck, "crossing_edges", lambda *_: np.array([0.9] * 4 + [0.3, 0.9, 0.1] + [0.2] * 4))
    assert neck._neck(clouds([6, 6], 3), 6, 2).between == 0.3
