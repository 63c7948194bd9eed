"""The built-in clusterers' parts, against dense linear algebra, scikit-learn and scanpy."""

import igraph
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors

import techrep
from techrep.clustering import leiden
from techrep.clustering.coarsening import GROUP_RESOLUTION, small_groups, through_groups
from techrep.clustering.embedding import adjusted_cpm_scale, embed, variable_genes
from techrep.clustering.graph import neighbour_graph
from techrep.clustering.neighbours import nearest_neighbours
from techrep.generate import generate_cells
from techrep.kernels import lowrank
from techrep.kernels.dispersion import GeneSpread, gene_spread, most_variable
from techrep.kernels.sparse import cell_totals, whole


def test_dispersions_equal_the_variance_of_scanpys_pearson_residuals(real):
    import scanpy

    adata = real("pbmc3k")[:900]
    adata = adata[:, adata.X.getnnz(axis=0) >= 3].copy()
    counts = sparse.csr_array(adata.X.copy())
    scanpy.experimental.pp.normalize_pearson_residuals(adata, theta=np.inf, clip=np.inf)
    expected = (adata.X**2).sum(axis=0) / (adata.n_obs - 1)
    np.testing.assert_allclose(gene_spread(counts, cell_totals(counts) / 7).dispersion, expected, rtol=1e-4)


def test_markers_are_picked_over_weak_genes_that_vary_by_chance():
    rng = np.random.default_rng(0)
    levels = np.tile(np.append(np.ones(20), np.full(3_000, 0.02)), (400, 1))
    levels[:200, :10] = levels[200:, 10:20] = 3
    counts = sparse.csr_array(rng.poisson(levels).astype(np.int32))
    assert variable_genes(counts, 1 / cell_totals(counts), 20).tolist() == list(range(20))


def test_components_equal_those_of_scanpys_values(real):
    import scanpy

    adata = real("pbmc3k")[:900].copy()
    counts = sparse.csr_array(adata.X.copy())
    scanpy.pp.normalize_total(adata)
    scanpy.pp.log1p(adata)
    genes = variable_genes(counts, 1 / cell_totals(counts), 2000)
    values = adata.X[:, genes].toarray()
    values = np.minimum((values - values.mean(axis=0)) / values.std(axis=0), 10)
    left, singular, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    ours = embed(counts, None, np.random.default_rng(0), n_genes=2000, n_components=30, centre_depth=False)
    np.testing.assert_allclose(np.linalg.norm(ours[:, :3], axis=0), singular[:3], rtol=0.01)
    assert (np.abs(np.sum(left[:, :3] * ours[:, :3], axis=0)) > 0.98 * singular[:3]).all()


def test_depth_leaves_no_trace_in_the_components_of_one_population():
    counts = sparse.csr_array(generate_cells([600], depth=1_500, depth_range=10).X)

    def leading_correlation(centre_depth):
        points = embed(counts, None, np.random.default_rng(0), n_genes=2000, n_components=5, centre_depth=centre_depth)
        return np.abs(np.corrcoef(np.log(cell_totals(counts)), points.T)[0, 1:]).max()

    assert leading_correlation(False) > 0.8
    assert leading_correlation(True) < 0.25


def test_adjusted_cpm():
    counts = sparse.csr_array(np.array([[1, 1, 2], [5, 0, 5], [0, 0, 2]], np.int32))
    np.testing.assert_allclose(adjusted_cpm_scale(counts), [1e6 / 4 * 3 / 2, 1e6 / 10, 1e6 / 2 / 2])


@pytest.mark.parametrize(("n_cells", "recall"), [(500, 0.999), (12_000, 0.9)])
def test_neighbours_against_exact_search(n_cells, recall):
    rng = np.random.default_rng(0)
    points = rng.normal(0, 3, (10, 30))[rng.integers(10, size=n_cells)] + rng.normal(size=(n_cells, 30))
    found = nearest_neighbours(points, 15, rng)[:500]
    exact = NearestNeighbors(n_neighbors=15).fit(points).kneighbors(points[:500], return_distance=False)
    assert np.mean([len(set(ours) & set(theirs)) for ours, theirs in zip(found, exact, strict=True)]) / 15 > recall


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.integers(2, 60), st.integers(2, 20), st.integers(1, 5), st.integers(0, 2**32))
def test_the_graph_has_the_jaccard_index_of_each_pair_of_neighbours(n_cells, n_neighbours, width, seed):
    rng = np.random.default_rng(seed)
    points = rng.integers(-4, 5, (n_cells, width))
    found = nearest_neighbours(points, n_neighbours, rng)
    distances = ((points[:, None] - points) ** 2).sum(axis=2)
    assert (found == np.argsort(distances, axis=1, kind="stable")[:, :n_neighbours]).all()

    near = [set(row) for row in found.tolist()]
    expected = {
        (min(cell, other), max(cell, other)): len(own & near[other]) / len(own | near[other])
        for cell, own in enumerate(near)
        for other in own - {cell}
    }
    assert dict(sparse.triu(neighbour_graph(found)).todok().items()) == pytest.approx(expected)


@pytest.mark.parametrize("most_groups", [2_500, 10])
@pytest.mark.parametrize("resolution", [0.3, 1, 3])
def test_leiden_through_groups_reaches_the_modularity_of_plain_leiden(real, monkeypatch, resolution, most_groups):
    monkeypatch.setattr("techrep.clustering.coarsening.MOST_GROUPS", most_groups)
    counts, rng = sparse.csr_array(real("pbmc3k").X), np.random.default_rng(0)
    points = embed(counts, None, rng, n_genes=2000, n_components=30, centre_depth=True)
    graph = igraph.Graph.Weighted_Adjacency(
        neighbour_graph(nearest_neighbours(points, 15, rng)).toarray(), "undirected"
    )
    plain = leiden.leiden(points, 15, [resolution], rng)[0]
    monkeypatch.setattr(leiden, "MAX_UNGROUPED_CELLS", 0)
    grouped = leiden.leiden(points, 15, [resolution], rng)[0]
    expected, found = (graph.modularity(labels, "weight", resolution) for labels in (plain, grouped))
    assert found == pytest.approx(expected, abs=0.006)


def test_leiden_through_groups_keeps_a_rare_type_and_takes_identical_cells():
    rng = np.random.default_rng(0)
    types = np.repeat([0, 1, 2, 3], [10_000, 10_000, 30, 100])
    points = rng.normal(0, 4, (4, 10))[types] + rng.normal(size=(len(types), 10)) * (types < 3)[:, None]
    labels = leiden.leiden(points, 15, [0.1], rng)[0]
    assert (labels[:, None] == labels[[0, 10_000, 20_000, -1]]).argmax(axis=1).tolist() == types.tolist()
    assert len(set(leiden.leiden(np.zeros((20_001, 1)), 15, [0.1], rng)[0])) == 1


def test_a_large_replicate_is_drawn_in_parts_and_has_the_components_of_the_whole(real, monkeypatch):
    monkeypatch.setattr(lowrank, "LEAST_SAMPLED_CELLS", 900)
    adata = real("pbmc3k")
    replicate = techrep.fit(adata).sampler(adata.X)(np.random.default_rng(0))
    counts, asked, draw = whole(replicate), [], type(replicate).__getitem__
    monkeypatch.setattr(type(replicate), "__getitem__", lambda self, cells: asked.append(cells) or draw(self, cells))
    options = {"n_genes": 2000, "n_components": 10, "centre_depth": True}
    in_parts, at_once = (embed(rows, None, np.random.default_rng(0), **options) for rows in (replicate, counts))
    np.testing.assert_array_equal(in_parts, at_once)
    assert sorted(np.concatenate(asked)) == list(range(adata.n_obs))
    assert max(map(len, asked)) <= 1000

    monkeypatch.undo()
    of_all_cells = embed(counts, None, np.random.default_rng(0), **options)
    assert (np.abs(np.corrcoef(in_parts[:, :3].T, of_all_cells[:, :3].T).diagonal(3)) > 0.95).all()


def test_components_from_a_sample_of_the_cells_keep_a_rare_type(monkeypatch):
    monkeypatch.setattr(lowrank, "LEAST_SAMPLED_CELLS", 10_000)
    adata = generate_cells([12_000, 7_950, 50], genes=300, depth=600, marker_share=0.1)
    counts, rng = sparse.csr_array(adata.X), np.random.default_rng(0)
    ours = embed(counts, None, rng, n_genes=300, n_components=2, centre_depth=False)
    values = np.log1p(counts.toarray() * (np.median(cell_totals(counts)) / cell_totals(counts))[:, None])
    exact = PCA(2).fit_transform(np.minimum((values - values.mean(axis=0)) / values.std(axis=0), 10))
    assert (np.abs(np.corrcoef(ours.T, exact.T).diagonal(2)) > 0.99).all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"normalise": "adjusted-cpm"},
        {"method": "kmeans"},
        {"method": "kmeans", "k": 3},
        {"method": "hierarchical"},
        {"method": "sc3", "max_k": 5},
        {"method": "raceid2", "k": 3, "min_counts": 0},
        {"noise": "genes"},
        {"noise": "bearscc", "capture_rate": 0.15},
    ],
    ids=str,
)
def test_each_method_finds_three_clear_types(three_types, options):
    techrep.robustness(three_types, replicates=6, threads=1, **options)
    assert adjusted_rand_score(three_types.obs["type"], three_types.obs["techrep_consensus"]) > 0.9


def test_a_resolution_has_the_same_labels_alone_or_among_others(three_types):
    several = techrep.robustness(three_types, replicates=8, resolution=[0.3, 0.5, 5], threads=1)
    alone = techrep.robustness(three_types, replicates=8, resolution=5, threads=1)
    assert several.by_resolution[2].labels.table.equals(alone.best.labels.table)
    assert several.resolutions["supported"].tolist() == [True, True, False]
    assert several.summary["resolution"] == 0.3


def test_a_batch_effect_is_named_and_can_be_integrated():
    cells = generate_cells([160, 160], genes=600, marker_share=0.1, seed=2)
    cells.obs["plate"] = np.tile(["A", "B"], 160)
    counts = cells.X.toarray()
    counts[::2, :120] = np.random.default_rng(0).binomial(counts[::2, :120], 0.5)
    cells.X = sparse.csr_matrix(counts)

    split = techrep.robustness(cells, replicates=6, batch="plate", resolution=0.5, threads=1)
    assert split.k == 4
    assert set(split.clusters["follows"]) == {"batch A", "batch B"}
    joined = techrep.robustness(cells, replicates=6, integrate="plate", resolution=0.5, threads=1)
    assert adjusted_rand_score(cells.obs["type"], cells.obs["techrep_consensus"]) > 0.95
    assert set(joined.clusters["follows"]) == {""}


def test_a_cluster_of_shallow_cells_is_named():
    cells = generate_cells([200], depth=4_000, depth_range=1.5)
    counts = cells.X.toarray()
    counts[:80] = np.random.default_rng(0).binomial(counts[:80], 0.1)
    cells.X = sparse.csr_matrix(counts)
    result = techrep.robustness(cells, replicates=5, method="kmeans", k=2, centre_depth=False, threads=1)
    assert result.clusters["follows"][:2].tolist() == ["high depth", "low depth"]
    assert any("low depth" in note for note in result.summary["notes"])


def test_a_method_past_its_size_refuses_and_names_one_that_scales():
    with pytest.raises(techrep.InputError, match=r"up to 10,000 cells.*leiden"):
        techrep.robustness(generate_cells([10_001], genes=30), method="backspin", noise="genes")


def test_several_columns_can_be_integrated():
    adata = generate_cells([160, 160], genes=600, seed=2)
    rng, counts = np.random.default_rng(0), adata.X.toarray()
    for column, period in (("plate", 2), ("donor", 4)):
        adata.obs[column] = np.arange(adata.n_obs) % period < period // 2
        counts[adata.obs[column]] = rng.binomial(counts[adata.obs[column]], np.where(rng.random(600) < 0.08, 0.4, 1))
    adata.X = sparse.csr_matrix(counts)

    def agreement(integrate):
        found = techrep.robustness(adata, replicates=2, resolution=0.5, integrate=integrate, threads=1).cell_scores
        return adjusted_rand_score(adata.obs["type"], found["original"])

    assert max(agreement("plate"), agreement("donor")) < 0.7
    assert agreement(["plate", "donor"]) == agreement("plate,donor") > 0.95


@given(st.integers(1, 12), st.lists(st.integers(1, 4), max_size=12))
def test_the_most_variable_genes_are_those_that_a_stable_sort_puts_first(n_genes, dispersions):
    ones = np.ones(len(dispersions))
    chosen = most_variable(GeneSpread(ones, ones, np.array(dispersions)), ones > 0, 100, n_genes)
    assert chosen.tolist() == sorted(np.argsort(-np.array(dispersions), kind="stable")[:n_genes])


@pytest.mark.parametrize("wanted", [1, 15, 33, 61])
def test_any_number_of_neighbours_comes_in_order_of_distance_and_then_of_place(wanted):
    points = np.random.default_rng(wanted).integers(-9, 10, (333, 4))
    distances = np.square(points[:, None] - points).sum(axis=2)
    found = nearest_neighbours(points, wanted, np.random.default_rng(0))
    np.testing.assert_array_equal(found, np.argsort(distances, kind="stable")[:, :wanted])


def test_the_ties_between_groups_are_the_sums_of_their_cells_edges():
    rng, seen = np.random.default_rng(0), []
    graph = neighbour_graph(nearest_neighbours(rng.normal(size=(400, 3)), 10, rng))

    def keep_apart(between, strengths):
        seen.append(between.toarray())
        return np.arange(len(strengths))

    through_groups(graph, 1.0, keep_apart, np.random.default_rng(1))
    groups = small_groups(graph, GROUP_RESOLUTION, np.random.default_rng(1).permutation(400))
    members = np.eye(groups.max() + 1)[groups]
    np.testing.assert_allclose(seen[0], members.T @ graph @ members, rtol=1e-5)
