"""The parts of the search for populations, against slow and plain versions."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from borders.cases import cells_from, counts_of_types, runs
from scipy import stats
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from techrep.borders import populations, rare, search
from techrep.borders.components import fit_components
from techrep.borders.neck import Neck, neck_between


@pytest.mark.parametrize("seed", range(8))
def test_the_groups_that_share_most_of_their_edges_are_joined_first_until_gaps_part_all(seed):
    rng = np.random.default_rng(seed)
    graph = np.triu(rng.lognormal(0, 2, (12, 12)), 1)
    graph, weights = graph + graph.T + np.diag(rng.uniform(100, 900, 12)), rng.random(12)

    def between(one, other):
        return SimpleNamespace(is_gap=weights[list({*np.r_[one, other] % 12})].sum() > 2)

    def shared(pair):
        return graph[np.ix_(*pair)].sum(), [graph[side].sum() for side in pair]

    groups = [[piece] for piece in range(12)]
    while open_pairs := [
        pair
        for pair in combinations(groups, 2)
        if shared(pair)[0] >= 0.1 * min(shared(pair)[1]) or not between(*pair).is_gap
    ]:
        one, other = max(open_pairs, key=lambda pair: shared(pair)[0] ** 2 / np.prod(shared(pair)[1]))
        groups = [group for group in groups if group not in (one, other)] + [sorted(one + other)]
    # Each piece has eight cells, the fewest that can show a neck.
    pieces = np.arange(96) % 12
    necks = SimpleNamespace(points=np.eye(12)[pieces], between=between)
    found = search._join(necks, csr_array(graph[pieces][:, pieces]), pieces)[:12]
    assert sorted(np.flatnonzero(found == group).tolist() for group in range(found.max() + 1)) == sorted(groups)


def test_islands_of_pieces_get_a_faint_edge_to_the_nearest_piece():
    edges, centres = np.zeros((6, 6)), np.float32([[0], [1], [2], [5], [4], [-7]])
    edges[[0, 1, 3], [1, 2, 4]] = edges[[1, 2, 4], [0, 1, 3]] = 1
    added = search._connected(csr_array(edges), centres).toarray() - edges
    assert np.argwhere(added).tolist() == [[0, 5], [2, 4], [4, 2], [5, 0]]
    assert 0 <= added.min() <= added.max() < 1e-3


def test_groups_that_only_noise_parts_are_joined_to_their_nearest():
    cells, groups = cells_from(counts_of_types([60, 40])), np.repeat([2, 0, 1, 3], [15, 45, 30, 10])
    points = fit_components(cells.counts, cells.depth).points
    assert search._without_artefacts(cells, np.arange(100), points, points, groups).tolist() == [0] * 60 + [1] * 40


def test_populations_are_numbered_by_size_and_know_the_neck_that_parted_them(monkeypatch):
    monkeypatch.setattr(populations, "SEARCHED_CELLS", 150)
    order = np.random.default_rng(0).permutation(200)
    counts, types = counts_of_types([40, 100, 60])[order], np.repeat([2, 0, 1], [40, 100, 60])[order]
    counts[0], types[0] = 0, -1
    found = populations.find_populations(cells_from(counts))
    assert found.of_cells.tolist() == types.tolist()
    parts = search.search(cells_from(counts), np.arange(1, 151))
    for pair in combinations(range(3), 2):
        sides = (np.flatnonzero(types[1:151] == each) for each in pair)
        assert found.neck(*pair) == neck_between(parts.necks.points, *sides)


def test_the_neck_between_populations_is_that_of_the_division_at_which_their_paths_part():
    necks = {(): lambda *parts: ("top", *parts), (1,): lambda *parts: ("inner", *parts)}
    found = populations.Populations(np.zeros(0), [(0,), (1, 2), (1, 0)], necks)
    assert (found.neck(1, 0), found.neck(1, 2)) == (("top", 1, 0), ("inner", 2, 0))


def test_rare_populations_leave_the_common_cells_and_bring_their_own_necks(monkeypatch):
    clumps = [rare.RarePopulation(np.arange(2, 5), "first"), rare.RarePopulation(np.arange(7, 9), "second")]
    searched = []
    monkeypatch.setattr(populations, "search", lambda _, sample: searched.append(sample.tolist()))
    monkeypatch.setattr(populations, "rare_populations", lambda _, members, __: clumps * (len(members) > 3))
    found = populations.find_populations(cells_from(np.array([[29], [30], *[[50]] * 8])))
    assert found.of_cells.tolist() == [0, 0, 1, 1, 1, 0, 0, 2, 2, 0]
    assert searched == [[*range(1, 10)], [2, 3, 4], [7, 8]]
    assert [found.neck(*pair) for pair in ((0, 1), (2, 0), (1, 2))] == ["first", "second", "second"]


def test_tiny_groups_and_those_found_among_outliers_are_tested_again_and_follow_their_homes(monkeypatch):
    paths, asked = [(0, 0), (1,), (0, 1, 0), (2,), (3,)], []
    found = dict(zip(paths, runs(961, 20, 10, 5, 4), strict=True))
    monkeypatch.setattr(populations, "true_homes", lambda _, __, small, ___: asked.extend(small) or {2: 1, 4: 2})
    kept = populations._with_true_homes(SimpleNamespace(depth=np.ones(1_000)), found, {(0, 1)}, map)
    assert asked == [2, 4]
    assert {path: len(cells) for path, cells in kept.items()} == {(0, 0): 961, (1,): 34, (2,): 5}


def test_outliers_have_most_deviance_in_excess_counts_among_cells_of_their_depth():
    rng, counts = np.random.default_rng(0), counts_of_types([300], genes=40, depth=1_500)
    counts = rng.poisson(counts * rng.gamma(2, 0.5, counts.shape))
    depth, members = counts.sum(axis=1), np.arange(300)
    plain = np.outer(depth, counts.sum(axis=0) / depth.sum())
    dispersion = np.maximum(((counts - plain) ** 2 / plain).sum(axis=0) / 299, 1)
    shares = (counts.sum(axis=0) + 0.5) / depth.sum()
    expected, cells = np.outer(depth, shares), cells_from(counts)
    deviance = 2 * (stats.poisson.logpmf(counts, counts) - stats.poisson.logpmf(counts, expected)) / dispersion
    misfits = (np.maximum(deviance - 4, 0) * (counts > expected)).sum(axis=1)
    found = rare._misfits(*rare.compiled_parts(cells.counts), cells.depth, shares, dispersion)
    np.testing.assert_allclose(found, misfits, atol=1e-6)
    worst = [band[np.argsort(-misfits[band])[:6]] for band in np.argsort(depth, kind="stable").reshape(5, -1)]
    assert rare._outliers(cells, members, 30, map).tolist() == sorted(np.ravel(worst))


def test_a_clumps_neighbourhood_is_the_members_nearest_to_its_centre(monkeypatch):
    cells, sample, members = cells_from(counts_of_types([50, 50])), np.arange(0, 100, 4), np.arange(3, 100)
    components = fit_components(cells.of(sample), cells.depth[sample])
    clumps = SimpleNamespace(components=components, sample=sample, of_sample=sample // 50)
    centres = [components.points[clumps.of_sample == clump].mean(axis=0) for clump in (0, 1)]
    nearest = np.argsort(cdist(centres, components.project(cells.of(members))), axis=1)[:, :50]
    monkeypatch.setattr(type(cells), "_blocks", lambda _, chosen: np.array_split(np.arange(len(chosen)), 6))
    np.testing.assert_array_equal(rare._neighbourhoods(cells, members, clumps, map), np.sort(members[nearest]))


@pytest.mark.parametrize(("n", "n_outliers"), [(20_000, None), (20_001, 2_000), (600_000, 3_000), (5_000_000, 20_000)])
def test_one_cell_in_200_of_a_population_beyond_the_sample_is_searched_again(monkeypatch, n, n_outliers):
    asked = []
    monkeypatch.setattr(rare, "_outliers", lambda _, __, n_cells, ___: asked.append(n_cells) or [])
    assert rare.rare_populations(None, range(n), map) == []
    assert asked == [n_outliers] * bool(n_outliers)


def test_a_clump_is_rare_if_its_neighbourhood_parts_it_from_the_common_cells_and_no_other_has_half_of_it(monkeypatch):
    def parts(sample, of_sample):
        return SimpleNamespace(sample=np.array(sample), of_sample=np.array(of_sample), neck=lambda *pair: pair)

    def search(_, found, fitted=None):
        assert found is clumps or fitted == "the clumps' components"
        return found

    clumps = parts([0, 1, 2, 3, 4, 5], [0, 1, 2, 3, 4, 5])
    clumps.components = "the clumps' components"
    nearby = [
        None,
        parts([7, 8, 9], [0, 0, 1]),
        parts([2, 8, 9], [0, 0, 1]),
        parts([3, 6, 7, 8, 9], [1, 1, 0, 0, 0]),
        parts([4, 6, 7, 8, 9], [0, 0, 1, 1, 1]),
        parts([0, 1, 2, 3, 5, 7, 8], [1, 1, 1, 0, 0, 0, 1]),
    ]
    monkeypatch.setattr(rare, "SEARCHED_CELLS", 5)
    monkeypatch.setattr(rare, "search", search)
    monkeypatch.setattr(rare, "_outliers", lambda *_: clumps)
    monkeypatch.setattr(rare, "_neighbourhoods", lambda *_: nearby)
    found = rare.rare_populations(SimpleNamespace(depth=np.ones(10)), np.arange(10), map)
    assert [(one.members.tolist(), one.neck) for one in found] == [([3, 6], (1, 0)), ([5, 7], (0, 1))]


@pytest.mark.parametrize(
    ("real", "separation", "between", "apart"),
    [(False, 9, 0, False), (True, 7.1, 50, True), (True, 6.9, 50, False), (True, 4, 0, True)],
)
def test_a_rare_group_stands_apart_if_it_is_real_and_far_off_or_behind_a_gap(
    monkeypatch, real, separation, between, apart
):
    monkeypatch.setattr(rare, "judge_distinctness", lambda *_: SimpleNamespace(real=real))
    monkeypatch.setattr(rare, "measure_shape", lambda *_: SimpleNamespace(separation=SimpleNamespace(value=separation)))
    monkeypatch.setattr(rare, "labelled_neck", lambda *_: Neck(between, 50))
    assert rare._stands_apart(None, None, None) == apart
