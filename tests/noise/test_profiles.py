from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from techrep.noise.chances import weigh_by_counts
from techrep.noise.groups import Groups
from techrep.noise.profiles import fit_profiles
from techrep.noise.structure import Structure


def model_of(counts, labels, centres, loading):
    """Cells of depth 1,000 in sure groups, along one component."""
    depth, ones = np.full(len(labels), 1_000, np.float32), np.ones(len(labels), np.float32)
    loadings, doubt = np.full((counts.shape[1], 1), loading), np.array([0.1 / len(labels) ** 0.5])
    structure = Structure(depth, counts.mean(axis=0) / 1_000, centres[labels, None], loadings, ones, doubt)
    groups = Groups(centres[:, None], np.zeros(0), np.zeros(0), labels[:, None].astype(np.int32), ones[:, None])
    return csr_array(counts.astype(np.int32)), structure, groups, ones


def profiles_of(*given):
    return 1_000 * fit_profiles(*model_of(*given))


def test_a_gene_that_is_off_in_neighbouring_small_groups_stays_off():
    """The linear model gives them half of the gene's mean, which no one of them has the counts to refute."""
    labels, centres = np.repeat(np.arange(8), 6), np.array([-1.1, -1.05, -0.95, -0.9, 0.9, 0.95, 1.05, 1.1])
    counts = np.random.default_rng(0).poisson(0.5 * (labels >= 4)[:, None], (len(labels), 200))
    levels = profiles_of(counts, labels, centres, 0.5).mean(axis=1)
    assert levels == pytest.approx(np.repeat([0, 0.5], 4), abs=0.03)


def test_a_tiny_group_keeps_its_level_where_large_data_is_sampled():
    labels = np.zeros(40_000, int)
    labels[1:12:2] = 1
    counts = np.where(labels, 50, 1)[:, None]
    assert profiles_of(counts, labels, np.array([0.0, 1.0]), 1.0)[:, 0] == pytest.approx([1, 50], rel=0.05)


@pytest.mark.parametrize(("markers", "chance"), [(40, 1), (0, 0.5)])
def test_a_doubtful_cell_goes_where_its_own_counts_put_it(markers, chance):
    labels = np.repeat([0, 1], 200)
    means = np.where(np.arange(100) < markers, 1.0 * labels[:, None], 1)
    counts, structure, groups, fano = model_of(np.random.default_rng(0).poisson(means), labels, np.array([-1, 1]), 0.1)
    doubt = np.where(np.arange(400) % 4, 0, 0.5).astype(np.float32)
    choices, chances = np.column_stack([labels, 1 - labels]), np.column_stack([1 - doubt, doubt])
    weighed = weigh_by_counts(counts, structure, replace(groups, choices=choices, chances=chances), fano)
    assert weighed.membership().toarray()[range(400), labels][::4].mean() == pytest.approx(chance, abs=0.03)
