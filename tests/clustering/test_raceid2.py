import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.metrics import adjusted_rand_score

from techrep.clustering import pam, raceid2
from techrep.clustering.correlation import correlation_distances
from techrep.clustering.parameters import RaceId2Parameters
from techrep.errors import InputError


def analyse(counts, k=None, scale=None, seed=0, **settings):
    return raceid2.analyse(counts, RaceId2Parameters(**settings), k=k, scale=scale, rng=np.random.default_rng(seed))


@pytest.mark.tools
@pytest.mark.parametrize(("name", "every"), [("zeisel2015", 12), ("mixology_celseq2_3cl", 1)])
def test_pam_equals_r_for_every_k(real_genes, r_values, name, every):
    distances = correlation_distances(real_genes(name)[0][::every, :4000].toarray())
    expected = r_values("for (k in 1:20) cat(cluster::pam(as.dist(x), k)$clustering - 1, '')", distances)
    start = pam.build(distances, 20)
    np.testing.assert_array_equal(np.ravel([pam.partition(distances, start[:k]) for k in range(1, 21)]), expected)


def plain_outliers(values, labels):
    log_mean, log_variance = np.log2(values.mean(axis=0)), np.log2(values.var(axis=0, ddof=1))
    for floor in [-np.inf, *np.arange(-7.5, -0.9, 0.5)]:
        trend = np.polyfit(log_mean[log_mean > floor], log_variance[log_mean > floor], 2)
        if trend[0] >= 0:
            break
    outliers = []
    for label in np.flatnonzero(np.bincount(labels) > 1):
        block = values[labels == label]
        block = block[:, block.max(axis=0) > 5]
        mean = block.mean(axis=0)
        variance = np.maximum(mean + 1e-6, 2 ** np.polyval(trend, np.log2(mean)))
        below = stats.nbinom.cdf(np.round(block), mean**2 / (variance - mean), mean / variance)
        adjusted = stats.false_discovery_control(np.minimum(below, 1 - below), axis=1)
        outliers.extend(np.flatnonzero(labels == label)[np.sort(adjusted, axis=1)[:, 1] < 1e-3])
    return outliers


def plain_raceid2(counts):
    """The method with scaling, step by step and with no shortcut: k, outliers and labels."""
    totals = counts.sum(axis=1, keepdims=True)
    values = counts / totals * np.median(totals) + 0.1
    values = values[:, values.max(axis=0) >= 5]
    distances = 1 - np.corrcoef(values)
    distances = np.triu(distances, 1) + np.triu(distances, 1).T
    partitions = [pam.partition(distances, pam.build(distances, k)) for k in range(1, 21)]
    spreads = [sum(np.triu(distances[p == c][:, p == c]).sum() / (p == c).sum() for c in set(p)) for p in partitions]
    falls = -np.diff(np.log(spreads))
    k = next(k for k in range(1, 19) if falls[k - 1] < falls[k - 1 :].mean() + falls[k - 1 :].std(ddof=1))
    labels = partitions[k - 1]

    left = outliers = plain_outliers(values, labels)
    others = [cell for cell in range(len(labels)) if cell not in outliers]
    limit = np.quantile([distances[a, b] for a in others for b in others if a != b and labels[a] == labels[b]], 0.95)
    while left:
        left = sorted(left, key=lambda a: min((distances[a, b] for b in left if b != a), default=0))
        group = left[:1]
        for cell in left[1:]:
            if distances[cell, group[0]] < limit and all(distances[cell, group] <= limit):
                group.append(cell)
        labels[group] = labels.max() + 1
        left = [cell for cell in left if cell not in group]
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    medoids = [cells[distances[np.ix_(cells, cells)].mean(axis=1).argmin()] for cells in members]
    return k, sorted(outliers), distances[:, medoids].argmin(axis=1)


@pytest.mark.parametrize(("name", "every"), [("zeisel2015", 15), ("mixology_dropseq_3cl", 2), ("gruen2014_mesc", 1)])
def test_shortcuts_change_nothing(real_genes, name, every):
    counts = real_genes(name)[0][::every]
    counts = counts[counts.sum(axis=1) >= raceid2.CLUSTERER.min_counts]
    k, outliers, labels = plain_raceid2(counts.toarray())
    result = analyse(counts, downsample=False)
    assert outliers
    assert (result.k, np.flatnonzero(result.outliers).tolist()) == (k, outliers)
    assert adjusted_rand_score(result.labels, labels) == 1


def test_saturation_does_not_stop_before_clear_types_are_apart(populations):
    counts, types = populations((40, 30, 25, 20))
    result = analyse(counts, outliers=False)
    assert 4 <= result.k < 10
    assert len(set(zip(types, result.labels, strict=True))) == result.k


def test_log_distances_recover_the_cell_lines(real_genes):
    counts, lines = real_genes("mixology_celseq2_3cl")
    assert adjusted_rand_score(lines, analyse(counts, k=3, log_distances=True, outliers=False).labels) >= 0.9


def plant(counts, cells, genes):
    dense = counts.toarray()
    dense[np.ix_(cells, genes)] += dense[cells].sum(axis=1, keepdims=True) // 25
    return sparse.csr_array(dense)


def test_planted_outliers_are_isolated_among_real_cells(real_genes):
    counts = real_genes("mixology_celseq2_3cl")[0]
    rare = np.flatnonzero(counts.sum(axis=0) == 20)
    result = analyse(plant(plant(counts, [7], rare[:5]), [50, 51, 52], rare[5:15]), k=3)
    for cells in ([7], [50, 51, 52]):
        assert result.labels[cells[0]] in result.outlier_clusters
        assert np.flatnonzero(result.labels == result.labels[cells[0]]).tolist() == cells


def test_outlier_clusters_are_reported_apart_from_k_and_can_be_off(populations):
    counts, _ = populations((40, 40))
    counts = plant(counts, [0], np.argsort(counts.sum(axis=0))[:4])
    result = analyse(counts, k=2)
    assert result.k == 2
    assert result.labels[0] in result.outlier_clusters
    assert (result.labels == result.labels[0]).sum() == 1
    assert result.labels.max() + 1 == 2 + len(result.outlier_clusters)

    without = analyse(counts, k=2, outliers=False)
    assert set(without.labels) == {0, 1}
    assert not without.outliers.any()
    assert not len(without.outlier_clusters)


def test_downsampling_draws_the_smallest_total_without_replacement():
    counts = sparse.csr_array(np.array([[0, 0, 0], [10, 10, 0]] + [[30, 0, 10]] * 4000, np.int32))
    drawn = raceid2.downsample(counts, np.random.default_rng(0)).toarray()
    assert drawn.sum(axis=1).tolist() == [0] + [20] * 4001
    assert (drawn <= counts.toarray()).all()
    expected = stats.hypergeom(40, 30, 20)
    assert drawn[2:, 0].mean() == pytest.approx(expected.mean(), abs=0.1)
    assert drawn[2:, 0].var() == pytest.approx(expected.var(), rel=0.1)


def test_scale_replaces_the_normalisation(real_genes):
    counts = real_genes("gruen2014_mesc")[0]
    totals = counts.sum(axis=1)
    given = analyse(counts, scale=np.median(totals) / totals)
    np.testing.assert_array_equal(given.labels, analyse(counts, downsample=False).labels)


def test_the_cap_drops_a_gene_that_would_decide_the_distances(populations):
    counts, types = populations((30, 30))
    dense = counts.toarray()
    dense[::2, 0] = 3000
    counts, scale = sparse.csr_array(dense), np.ones(60)
    assert adjusted_rand_score(types, analyse(counts, 2, scale, outliers=False).labels) < 0.2
    assert adjusted_rand_score(types, analyse(counts, 2, scale, outliers=False, max_expression=500).labels) == 1


def test_a_tiny_cell_that_empties_the_gene_filter_is_named_as_the_cause(populations):
    dense = populations((10, 10))[0].toarray()
    dense[0] = np.arange(dense.shape[1]) < 3
    with pytest.raises(InputError, match="downsampled to 3 counts"):
        analyse(sparse.csr_array(dense))
