import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import adjusted_rand_score
from sklearn.svm import SVC

from techrep.clustering import sc3
from techrep.clustering.hartigan import kmeans
from techrep.clustering.parameters import ClusterSettings, Sc3Parameters
from techrep.clustering.registry import Task
from techrep.errors import InputError


def run(counts, k, seed=0, **settings):
    return sc3.cluster(counts, Sc3Parameters(**settings), k=k, scale=None, rng=np.random.default_rng(seed))


def expression(counts):
    return sc3.log_expression(counts, Sc3Parameters(), None)


def squares_within(points, labels):
    return sum(np.square(points[labels == label] - points[labels == label].mean(axis=0)).sum() for label in set(labels))


@pytest.mark.parametrize("name", ["mixology_celseq2_3cl", "mixology_dropseq_3cl"])
def test_recovers_the_cell_lines(real_genes, name):
    counts, lines = real_genes(name)
    assert adjusted_rand_score(lines, run(counts, 3)) >= 0.9


def test_bases_equal_the_full_decompositions(real_genes):
    values = expression(real_genes("zeisel2015")[0][::25]).toarray()
    expected = []
    for distances in (squareform(pdist(values)), 1 - np.corrcoef(values), 1 - stats.spearmanr(values, axis=1)[0]):
        expected.append(np.linalg.svd(stats.zscore(distances, ddof=1))[2].T)
        affinities = np.exp(-distances / distances.max())
        scaling = np.diag(affinities.sum(axis=1) ** -0.5)
        expected.append(np.linalg.eigh(np.eye(len(values)) - scaling @ affinities @ scaling)[1])
    for ours, full in zip(sc3.bases(values, 9), expected, strict=True):
        np.testing.assert_allclose(np.abs(ours.T @ full[:, :9]), np.eye(9), atol=1e-6)


@pytest.mark.tools
@pytest.mark.parametrize("k", [2, 7])
def test_consensus_equals_r(populations, r_values, k):
    spectra = sc3._spectra(expression(populations((100,))[0]).toarray(), Sc3Parameters(), np.random.default_rng(0))
    rng = np.random.default_rng([spectra.seed, k])
    runs = [kmeans(basis[:, :size], k, 2, rng) for basis in spectra.bases for size in spectra.dimensions]
    consensus = np.mean([labels[:, None] == labels for labels in runs], axis=0)
    distances = sc3._consensus_distances(spectra, k, 2)
    np.testing.assert_allclose(distances, squareform(pdist(consensus)), atol=1e-12)
    expected = r_values(f"cat(cutree(hclust(dist(x)), {k}))", consensus)
    assert adjusted_rand_score(sc3._cut(distances, k), expected) == 1


@pytest.mark.tools
def test_kmeans_is_as_good_as_hartigan_wong_in_r(real_genes, r_values):
    points = sc3.bases(expression(real_genes("zeisel2015")[0][::8]).toarray(), 25)[3]
    theirs = r_values("set.seed(1); cat(replicate(200, kmeans(x, 7, iter.max = 1000)$tot.withinss))", points)
    rng = np.random.default_rng(0)
    ours = [squares_within(points, kmeans(points, 7, 1, rng)) for _ in range(200)]
    assert np.mean(ours) <= theirs.mean() + 3 * theirs.std() / 10
    assert squares_within(points, kmeans(points, 7, 50, rng)) <= np.quantile(theirs, 0.1)


@given(st.integers(6, 30), st.integers(1, 20), st.integers(2, 6), st.integers(0, 1000))
def test_no_single_move_improves_kmeans(n_points, n_axes, k, seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(n_points, n_axes)).round(seed % 3)
    labels = kmeans(points, k, 1, rng)
    assert set(labels) == set(range(k))
    found = squares_within(points, labels)
    for point in range(n_points):
        for label in range(k):
            assert squares_within(points, np.where(np.arange(n_points) == point, label, labels)) >= found * 0.9999


def test_svm_equals_scikit_learn(real_genes):
    counts, classes = real_genes("zeisel2015")
    logs, labels = expression(counts[::8, :600]), np.unique(classes[::8], return_inverse=True)[1]
    training = logs[::2].toarray()
    standardised = (logs.toarray() - training.mean(axis=0)) / training.std(axis=0, ddof=1)
    expected = SVC(kernel="linear").fit(standardised[::2], labels[::2]).predict(standardised)
    np.testing.assert_array_equal(sc3.predict_labels(training, labels[::2], logs), expected)


def test_cells_beyond_the_training_sample_get_their_labels(populations):
    counts, types = populations((30, 30))
    assert adjusted_rand_score(types, run(counts, 2, training_cells=40)) == 1


def test_twelve_cells_are_clustered(populations):
    counts, types = populations((6, 6))
    assert adjusted_rand_score(types, run(counts, 2)) == 1


def test_the_training_sample_is_reported_and_varies_so_a_rare_type_is_not_always_missed(populations):
    counts, types = populations((150, 147, 3))
    parameters = Sc3Parameters(training_cells=50)
    settings = ClusterSettings(method="sc3", k=2, sc3=parameters)
    remarks = [
        sc3.CLUSTERER.cluster(Task(counts[:n], settings, None, np.random.default_rng(0))).remark for n in (300, 50)
    ]
    assert "50 of the 300 cells" in remarks[0]
    assert remarks[1] is None
    samples = [sc3.training_sample(300, parameters, np.random.default_rng(seed)) for seed in range(10)]
    assert len({tuple(sample) for sample in samples}) == 10
    drawn = [(types[sample] == 2).any() for sample in samples]
    assert 0 < sum(drawn) < 10
    found = [adjusted_rand_score(types, run(counts, 3, seed, training_cells=50)) == 1 for seed in range(10)]
    assert any(found)
    assert not any(was_found and not was_drawn for was_found, was_drawn in zip(found, drawn, strict=True))


@pytest.mark.parametrize("shape", [(80, 300), (300, 80)])
def test_tracy_widom_counts_the_planted_components(shape):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=shape)
    assert sc3.estimate_k(noise) == 1
    assert sc3.estimate_k(noise + rng.normal(size=(4, shape[1]))[np.arange(shape[0]) % 4]) == 4


def test_without_k_the_estimate_is_used(populations):
    counts, types = populations((40, 40, 40))
    assert adjusted_rand_score(types, run(counts, None)) == 1


def test_silhouettes_peak_at_the_true_k_and_do_not_depend_on_the_other_ks(populations):
    counts, _ = populations((30, 30, 30, 30))

    def widths(ks):
        return sc3.silhouettes(counts, Sc3Parameters(), ks=ks, scale=None, rng=np.random.default_rng(0))

    every = widths(range(1, 7))
    assert every[0] == 0
    assert np.flatnonzero(every == every.max())[-1] == 3
    assert widths([5]) == every[4]


def test_the_gene_filter_is_strict_and_scale_replaces_the_normalisation():
    dense = (np.arange(10)[:, None] < np.array([10, 9, 8, 2, 1, 0])).astype(np.int32)
    logs = sc3.log_expression(sparse.csr_array(dense), Sc3Parameters(), np.full(10, 3.0))
    np.testing.assert_array_equal(logs.toarray(), 2 * dense[:, 2:4])


def test_an_empty_gene_filter_names_the_way_out(populations):
    counts, types = populations((20, 20))
    without_zeros = sparse.csr_array(counts.toarray() + 1)
    with pytest.raises(InputError, match="gene_filter"):
        run(without_zeros, 2)
    assert adjusted_rand_score(types, run(without_zeros, 2, gene_filter=False)) == 1
