"""Populations from the counts alone."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from techrep.borders import populations, rare, search
from techrep.clustering.coarsening import small_groups
from techrep.clustering.graph import neighbour_graph
from techrep.clustering.neighbours import nearest_neighbours
from techrep.generate import generate_cells
from techrep.steps.clusters.verdicts.judge import Judge


def found_in(adata, batches=None):
    return Judge(adata, batches=None if batches is None else pd.Series(batches, adata.obs_names), threads=1).populations


def waves(n, rng):
    """Cells along a path that turns at every step, since each gene is on for a short while."""
    time, peaks = rng.random(n), rng.uniform(-0.2, 1.2, 500)
    levels = rng.lognormal(0, 1, 500) * (1 + 6 * np.exp(-(((time[:, None] - peaks) / 0.1) ** 2) / 2))
    return AnnData(
        sparse.csr_matrix(rng.poisson(3_000 * levels / levels.sum(axis=1, keepdims=True)), dtype=np.int32)
    ), time


@pytest.fixture
def small_samples(monkeypatch):
    for module in (populations, rare):
        monkeypatch.setattr(module, "SEARCHED_CELLS", 300)


@pytest.mark.parametrize("n_rare", [10, 15])
def test_a_rare_type_is_found_among_a_thousand_cells(n_rare):
    adata = generate_cells([1_000, n_rare], genes=600, marker_share=0.1)
    assert adjusted_rand_score(adata.obs["type"], found_in(adata)) == 1


@pytest.mark.parametrize(("n", "depth", "dispersion"), [(40, 20_000, 0.5), (400, 3_000, 0.1), (3_000, 300, 0)])
def test_one_type_is_one_population(n, depth, dispersion):
    adata = generate_cells([n], genes=600, depth=depth, depth_range=10, dispersion=dispersion)
    assert found_in(adata).nunique() == 1


def test_a_curved_path_is_one_population_until_a_stretch_is_missing(judge):
    adata, time = waves(1_000, np.random.default_rng(0))
    found = judge(adata, (time * 6).astype(int).astype(str))
    assert (found.n_populations, set(found.borders["verdict"])) == (1, {"gradient"})
    kept = abs(time - 0.5) > 0.06
    assert adjusted_rand_score(time[kept] > 0.5, found_in(adata[kept].copy())) == 1


def test_the_populations_are_the_same_from_any_labels(judge, k_means):
    adata = generate_cells([300, 200, 100, 15], genes=600, marker_share=0.1)
    wrong = adata.obs["type"].to_numpy(object).copy()
    wrong[:10] = "type_1"
    for labels in (k_means(adata, 2), k_means(adata, 12), wrong, np.arange(adata.n_obs) % 3):
        assert adjusted_rand_score(adata.obs["type"], judge(adata, labels).cell_scores["population"]) == 1


def test_batches_with_other_shares_of_the_types_part_none():
    adata, rng = generate_cells([300, 200, 60], genes=600, marker_share=0.1), np.random.default_rng(0)
    batches = (rng.random(adata.n_obs) < adata.obs["type"].map({"type_1": 0.25, "type_2": 0.8, "type_3": 0})).to_numpy()
    adata.X = sparse.csr_matrix(
        rng.binomial(adata.X.toarray(), rng.uniform(0.3, 1, (2, 600))[batches * 1]), dtype=np.int32
    )
    assert found_in(adata).nunique() == 5
    assert adjusted_rand_score(adata.obs["type"], found_in(adata, batches)) == 1


def test_cells_beyond_the_sample_get_their_population_and_a_rare_type_is_found_inside(small_samples):
    adata = generate_cells([1_200, 250, 20], genes=400, marker_share=0.1, parents=[None, None, 1])
    assert adjusted_rand_score(adata.obs["type"], found_in(adata)) == 1


@pytest.mark.parametrize("sizes", [(1_500, 1_000, 500), (10_000, 10_000)])
def test_more_cells_do_not_close_a_narrow_gap(sizes):
    rng = np.random.default_rng(0)
    types = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    points = rng.normal(size=(len(types), 30)) * np.linspace(1, 0.2, 30) + 4.5 * np.eye(31, 30, -1)[types]
    points = points.astype(np.float32)
    graph = neighbour_graph(nearest_neighbours(points, search.NEIGHBOURS + 1, rng))
    pieces = small_groups(graph, len(types) / search.CELLS_PER_PIECE, np.arange(len(types)))
    assert adjusted_rand_score(types, search._join(search.Necks(points), graph, pieces)) > 0.8


def test_types_that_the_sample_misses_are_found_among_the_outliers(small_samples, judge):
    adata = generate_cells([6_000, 25, 20], genes=400, depth=1_000, marker_share=0.05, parents=[None, 0, 0])
    found = judge(adata, adata.obs["type"])
    assert adjusted_rand_score(adata.obs["type"], found.cell_scores["population"]) == 1
    assert set(found.borders["verdict"]) == {"gap"} and found.borders["gap_p_value"].max() < 0.05


@pytest.mark.parametrize("n_rare", [100, 600])
def test_a_shallow_type_is_found_among_the_outliers_also_if_it_is_most_of_them(monkeypatch, n_rare):
    monkeypatch.setattr(rare, "FEWEST_OUTLYING", 1_000)
    adata = generate_cells([20_000, n_rare], genes=3_000, depth=250, marker_share=0.02, fold_change=10)
    cells = Judge(adata).cells
    [found] = rare.rare_populations(cells, np.arange(adata.n_obs), map)
    is_rare = adata.obs["type"].to_numpy()[cells.rows] == "type_2"
    assert is_rare[found.members].mean() > 0.97 and len(found.members) > 0.9 * n_rare


def test_chance_clumps_and_strays_go_back_to_their_type_but_a_rare_type_stays():
    adata = generate_cells([3_000, 2_000, 30], genes=600, depth=200, marker_share=0.05, fold_change=[4, 4, 10])
    cells = Judge(adata).cells
    counts, types = adata.X[cells.rows].toarray(), adata.obs["type"].to_numpy()[cells.rows]
    first, second = (counts[types == name].mean(axis=0) + 1e-3 for name in ("type_1", "type_2"))
    groups = pd.Categorical(types).codes.astype(int)
    # The cells of the second type that look most like the first, and those of the first that have a rare gene.
    leaning = np.where(groups == 1, counts @ np.log(first / second) / cells.depth, -np.inf)
    groups[np.argsort(-leaning)[:25]] = 3
    groups[(groups == 0) & (counts[:, np.abs(first - 0.007).argmin()] > 0)] = 4
    members = [np.flatnonzero(groups == group) for group in range(5)]
    assert rare.true_homes(cells, members, [2, 3, 4], map) == {3: 1, 4: 0}


def test_the_ends_of_a_long_path_are_no_rare_types(small_samples):
    adata, time = waves(6_000, np.random.default_rng(1))
    # The path thins out towards one end, whose cells are then its outliers.
    kept = np.random.default_rng(0).random(len(time)) < np.exp(-3 * time)
    judge = Judge(adata[kept].copy())
    assert not rare.rare_populations(judge.cells, np.arange(kept.sum()), map)


@pytest.mark.parametrize("is_one_type", [True, False])
def test_a_type_that_the_batch_changes_most_is_one_population_but_two_types_of_two_batches_are_not(is_one_type):
    rng = np.random.default_rng(0)
    types, batches = np.repeat([0, 1, 2, 2], 150), np.concatenate([np.tile([0, 1], 150), np.repeat([0, 1], 150)])
    profiles, effect = rng.normal(0, 1, 600) + rng.normal(0, 0.7, (4, 600)), rng.normal(0, 0.25, 600)
    logs = profiles[types] + np.outer(batches * np.where(types == 2, 3 if is_one_type else 1, 1), effect)
    if not is_one_type:
        logs[-150:] += profiles[3] / 3 - profiles[2] / 3
    adata = AnnData(sparse.csr_matrix(rng.poisson(np.exp(logs)).astype(np.int32)))
    found = Judge(adata, batches=pd.Series(batches, adata.obs_names), threads=1).populations
    assert sorted(found.value_counts()) == ([150, 150, 300] if is_one_type else [150] * 4)
