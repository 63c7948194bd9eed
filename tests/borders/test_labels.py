"""The rules that decide about labels, on layouts and test results that are given."""

from types import SimpleNamespace

import numpy as np
import pytest
from borders.cases import cells_from, counts_of_types, runs

from techrep.borders import doublets, survey
from techrep.borders.holdings import held_populations, scattered_labels, shared_cells
from techrep.borders.joining import Groups
from techrep.borders.layout import Layout, lay_out
from techrep.borders.neck import Neck
from techrep.borders.populations import Populations
from techrep.borders.verdicts import ClusterVerdict, Kind, Verdict

GAP, NEAR_GAP, NO_GAP, FEW_BETWEEN = Neck(0, 50), Neck(3, 16), Neck(3, 4), Neck(2.9, 4)


def test_verdicts_are_ranked_and_worded():
    assert sorted(Verdict, key=lambda verdict: -verdict.rank) == ["gap", "unclear", "gradient", "noise"]
    assert str(ClusterVerdict(Kind.CONTINUOUS, "B")) == "continuous with B"
    assert str(ClusterVerdict(Kind.HOLDS_POPULATIONS, n_populations=3)) == "holds 3 populations"


def test_shared_cells_count_those_without_a_label_but_not_those_without_a_population():
    populations = np.array([0, 0, 1, 1, 0, 2, -1])
    assert shared_cells(runs(3, 1), populations).tolist() == [[2, 1, 0], [0, 1, 0], [1, 0, 1]]
    assert shared_cells([], np.array([-1])).tolist() == [[0]]


@pytest.mark.parametrize(
    ("label", "others", "held"),
    [
        ([2, 8], [99, 0], [1, 0]),
        ([2, 9], [99, 0], [1]),
        ([1, 2], [0, 0], [1]),
        ([5, 90], [20, 0], [1, 0]),
        ([5, 90], [21, 0], [1]),
        ([6, 90], [3, 0], [1, 0]),
        ([4, 90], [0, 0], [1]),
        ([1, 0], [99, 99], [0]),
    ],
)
def test_a_label_holds_a_fifth_of_itself_or_five_cells_that_are_a_fifth_of_a_population(label, others, held):
    assert held_populations(np.array([label, others])) == [held]


@pytest.mark.parametrize(("own", "judged", "scattered"), [(11, [0, 1, 2], [2]), (10, [0, 1, 2], []), (50, [1, 2], [])])
def test_a_scatter_lies_in_populations_that_mostly_belong_to_others(own, judged, scattered):
    shared = np.array([[own, 0], [0, 50], [10, 10], [500, 500]])
    assert scattered_labels(shared, [[0], [1], [0, 1]], judged) == scattered


def test_the_weakest_border_is_joined_first_and_those_of_the_new_group_are_tested_afresh():
    for seed in range(20):
        places, links = np.random.default_rng(seed).random(9).cumsum(), [(at, at + 1) for at in range(8)]
        fast, slow = Groups(range(9)), Groups(range(9))

        def strength(groups, link):
            reach = np.ptp(places[[*groups.of[link[0]], *groups.of[link[1]]]])
            return reach if reach < 2 else None

        fast.join_weakest(links, lambda link: strength(fast, link))
        while weak := [link for link in links if slow.apart(link) and strength(slow, link)]:
            slow.join(min(weak, key=lambda link: strength(slow, link)))
        assert fast.joins == slow.joins


def test_each_link_is_closed_by_the_first_join_that_holds_both_its_ends():
    groups = Groups(range(5))
    for link in ((2, 1), (3, 4), (4, 1)):
        groups.join(link)
    late = (1, 2), (3, 4)
    found = groups.joined_by([(0, 1), (1, 2), (2, 3), (3, 4), (1, 4)])
    assert found == {(1, 2): ((1,), (2,)), (3, 4): ((3,), (4,)), (2, 3): late, (1, 4): late}


def test_a_cluster_touches_those_that_are_nearest_to_three_in_twenty_of_its_cells():
    layout = Layout([np.repeat([1.0, 2, 3], [2, 3, 15])[:, None]], np.arange(4.0)[:, None])
    assert layout.touched(0, [1, 2, 3]) == [3, 2]


@pytest.mark.parametrize(
    ("populations", "expected"),
    [([0] * 5, [(0, 1), (1, 2), (2, 3), (3, 4)]), ([0, 0, 1, 1, 0], [(0, 1), (1, 4), (2, 3), (3, 4)])],
)
def test_neighbours_connect_each_population_and_then_all(populations, expected):
    centres = np.array([[0.0], [1], [5], [5.5], [7]])
    layout = Layout(list(centres[:, None]), centres)
    assert layout.neighbours([*range(5)], populations) == expected
    assert (layout.neighbours([3], [0]), layout.neighbours([1, 3], [0, 1])) == ([], [(1, 3)])


def test_the_layout_takes_the_batches_effect_from_clusters_that_have_other_shares_of_them():
    counts, rng = counts_of_types([210, 40], depth=5_000), np.random.default_rng(0)
    batches = np.r_[np.arange(210) % 4 == 0, np.arange(40) % 4 > 0] * 1
    layout = lay_out(cells_from(rng.binomial(counts, rng.uniform(0.2, 1, (2, 120))[batches]), batches), runs(210, 40))
    assert [len(points) for points in layout.points] == [200, 40]
    first = layout.points[0]
    apart = np.linalg.norm(first[::4].mean(axis=0) - first[1::4].mean(axis=0))
    assert apart < 0.1 * layout.distances([0], [1])[0, 0]


def test_the_best_partner_ends_the_segment_that_passes_nearest():
    rng = np.random.default_rng(0)
    points, centres, starts = rng.normal(0, 0.4, (200, 3)), rng.normal(0, 0.3, (7, 3)), rng.integers(2, size=200)
    ways = np.linspace(0, 1, 401)[:, None, None, None]
    along = (1 - ways) * centres[starts, None] + ways * centres[2:]
    distances = np.linalg.norm(along - points[:, None], axis=3).min(axis=0)
    found = doublets._best_partner(points, centres, starts, [2, 3, 4, 5, 6])
    np.testing.assert_allclose(distances[range(200), found - 2], distances.min(axis=1), atol=1e-4)
    inside = centres[0] + 0.3 * (centres[1] - centres[0])
    assert doublets._way(inside, centres[0], centres[1]) == pytest.approx(0.3)


def test_doublets_are_at_most_two_in_five_of_the_random_meetings_of_their_parents_populations():
    sizes, populations = np.array([100, 50, 200, 30, 20]), np.array([0, 0, 1, 2, 3])
    of_cells = np.repeat(range(5), sizes)
    one, other = np.meshgrid(of_cells, of_cells)
    meets = (one < 2) & (other == 2) | (one == 0) & (other == 1)
    found = doublets._most_doublets([(0, 2), (1, 2), (0, 1)], [0, 1, 2, 3], sizes, populations)
    assert found == pytest.approx(0.4 * 400 * (meets | meets.T).mean())


@pytest.mark.parametrize(
    ("changes", "are_doublets"),
    [
        ({}, True),
        ({"ways": [0.16, 0.84]}, True),
        ({"ways": [0.14, 0.86]}, False),
        ({"ways": [0.5, 0]}, True),
        ({"ways": [0.5, 0, 1]}, False),
        ({"depths": [100, 100, 100, 137]}, True),
        ({"depths": [100, 100, 100, 135]}, False),
        ({"depths": [100, 100, 30, 116]}, True),
        ({"depths": [100, 100, 30, 114]}, False),
        ({"depths": [900, 100, 100, 200]}, True),
        ({"aside": 1.15, "ways": [0.4, 0.6]}, True),
        ({"aside": 1.25, "ways": [0.4, 0.6]}, False),
        ({"aside": 1.3, "ways": [0.4, 0.6], "scatter": 2.5}, True),
        ({"size": 31}, True),
        ({"size": 34}, False),
        ({"size": 52, "ways": [0.5, 0]}, True),
    ],
    ids=str,
)
def test_doublets_are_deep_blends_with_no_profile_of_their_own_and_not_too_many(changes, are_doublets):
    given = {"ways": [0.5], "depths": [100, 100, 100, 200], "aside": 0, "scatter": 0, "size": 12} | changes
    centres = np.array([[0.0, -90, 0], [2, 1, 0], [12, 1, 0], [7, 1, 0]])
    beside = 1 + given["aside"], given["scatter"] * np.repeat([1, -1], 6)
    points = np.column_stack(np.broadcast_arrays(2 + 10 * np.resize(given["ways"], 12), *beside))
    sizes = np.array([10, 60, 70, given["size"]])
    found = doublets.doublet_parents(
        Layout([None] * 3 + [points], centres), 3, [0, 1, 2], np.array(given["depths"]), sizes, np.arange(4)
    )
    assert found == ((1, 2) if are_doublets else None)


def shapes(necks, held, sizes=(20, 20, 20), batch=(False, False)):
    """The verdicts on a chain of labels with these necks between them, and the labels that are set apart."""
    distinctness = SimpleNamespace(follows_batch=batch[0], within_batches=batch[1])
    tests = SimpleNamespace(distinctness=lambda _: distinctness, neck=lambda sides: necks[sides[0][0]], each=map)
    tests.sizes, groups = np.array(sizes), Groups(range(3))
    found = survey._judge_shapes(tests, groups, [(0, 1), (1, 2)], SimpleNamespace(neck=lambda *both: both), held)
    return found, [label for (label,) in survey._set_apart(tests, groups, found, held)]


@pytest.mark.parametrize(
    ("necks", "sizes", "verdicts", "apart"),
    [
        ([None, NO_GAP], (20, 20, 20), ["gradient", "gradient"], []),
        ([FEW_BETWEEN, NEAR_GAP], (8, 20, 20), ["unclear", "unclear"], []),
        ([FEW_BETWEEN, None], (7, 20, 7), ["unclear", "gradient"], [0]),
        ([GAP, Neck(30, 31)], (20, 20, 20), ["gap", "gradient"], [0]),
        ([GAP, GAP], (20, 20, 20), ["gap", "gap"], [0, 1, 2]),
    ],
)
def test_labels_of_one_population_are_parted_only_by_a_clear_gap(necks, sizes, verdicts, apart):
    assert 0.005 < NEAR_GAP.p_value < 0.05 < FEW_BETWEEN.p_value
    found, set_apart = shapes(necks, [[0]] * 3, sizes)
    assert ([decision.verdict for decision in found.values()], set_apart) == (verdicts, apart)


@pytest.mark.parametrize(
    ("batch", "verdict"), [((False, False), "gap"), ((True, True), "gap"), ((True, False), "unclear")]
)
def test_labels_of_different_populations_have_the_neck_that_parted_those_unless_the_batch_did(batch, verdict):
    found, apart = shapes([None, None], [[4, 7], [5, 6], [6]], batch=batch)
    assert (found[0, 1].verdict, found[0, 1].neck, apart) == (verdict, (4, 5) if verdict == "gap" else None, [])


@pytest.mark.parametrize(
    ("apart", "expected"),
    [
        ([(1,)], [0, 0, 0, 0, 2, 2, 1, 0, 0, 1]),
        ([(0,)], [2, 2, 2, 2, 0, 0, 1, 0, 0, 1]),
        ([(0,), (1,)], [0, 0, 0, 0, 2, 2, 1, 0, 0, 1]),
    ],
)
def test_a_label_that_stands_apart_leaves_its_population_unless_it_is_most_of_what_is_left(apart, expected):
    tests = survey.Tests(cells_from(np.ones((10, 1))), runs(4, 3, 3), map)
    before = np.array([0, 0, 0, 0, 0, 0, 1, 0, 0, 1])
    assert survey._with_own_populations(tests, before, apart, [[0], [0, 1], [0, 1]]).tolist() == expected


@pytest.mark.parametrize(
    ("n", "genes", "depth", "is_judged"), [(5, 10, 30, True), (4, 10, 30, False), (5, 9, 30, False), (5, 10, 29, False)]
)
def test_a_label_is_judged_from_five_cells_with_thirty_counts_in_ten_genes(n, genes, depth, is_judged):
    counts = np.zeros((n, 12))
    counts[:, :genes], counts[:, 0] = 1, depth - genes + 1
    found = survey.survey_labels(cells_from(counts), Populations(np.zeros(n, int), [()], {}), runs(n))
    assert found.judged == [0] * is_judged


@pytest.mark.parametrize(("separation", "neck"), [(2.99, None), (3, "measured"), (9, "measured")])
def test_sides_that_overlap_get_no_neck(monkeypatch, separation, neck):
    monkeypatch.setattr(
        survey, "measure_shape", lambda *_: SimpleNamespace(separation=SimpleNamespace(value=separation))
    )
    monkeypatch.setattr(survey, "labelled_neck", lambda _, one, other, __: (one[0], other[0]) == (0, 2) and "measured")
    assert survey.Tests(cells_from(np.ones((4, 1))), runs(2, 2), map).neck(((0,), (1,))) == neck


@pytest.mark.parametrize(("room", "each"), [(60, 20), (30, 12)])
def test_the_layout_shares_its_cells_among_the_clusters_but_gives_each_twelve(monkeypatch, room, each):
    monkeypatch.setattr("techrep.borders.layout.CELLS", room)
    layout = lay_out(cells_from(counts_of_types([40, 30, 5])), runs(40, 30, 5))
    assert [len(points) for points in layout.points] == [each, each, 5]
    np.testing.assert_array_equal(layout.centres[1], np.median(layout.points[1], axis=0))


def test_a_survey_merges_the_halves_of_a_type_and_its_stray_and_sets_a_foreign_one_apart():
    cells, types = cells_from(counts_of_types([43, 30, 4], fold=12)), np.repeat([0, 1, 0], [43, 30, 4])
    populations = Populations(types, [(0,), (1,)], {(): lambda *_: GAP})
    found = survey.survey_labels(cells, populations, runs(20, 20, 3, 30, 4))
    assert (found.judged, found.merged[1], found.mixed, list(found.strays)) == ([0, 1, 3], (0, 1), {}, [2])
    assert found.borders[0, 1].verdict == found.borders[found.strays[2], 2].verdict == "noise"
    assert {decision.verdict for link, decision in found.borders.items() if 3 in link} == {"gap"}
    assert found.held == [[0], [0], [0], [1], [2]]
