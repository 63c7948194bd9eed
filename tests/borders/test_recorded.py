"""Populations, verdicts and markers are those of the last change. See tests/recorded.py."""

import numpy as np
import pytest
from scipy import sparse

import techrep
from techrep.borders import populations, rare, search
from techrep.generate import generate_cells

# Most components of generated cells are noise of equal strength, so rounding turns them, and moves a few cells.
UNSTEADY = ("gap_p_value",)


@pytest.fixture
def changes_in(changes):
    def check(adata, without=(), **options):
        result = techrep.check(adata, threads=1, **options)
        tables = {name: getattr(result, name) for name in ("clusters", "borders", "markers", "parts", "cell_scores")}
        tables = {name: table.drop(columns=list(without), errors="ignore") for name, table in tables.items()}
        axes = [axis["position"] for judgement in result.judgements.values() for axis in judgement.axes.values()]
        return changes(tables | {"axes": np.concatenate([[], *axes])}, tolerance=2e-3)

    return check


def test_blood_cells(changes_in, real):
    assert not changes_in(real("pbmc3k"), labels="label")


def test_a_trajectory(changes_in, real):
    assert not changes_in(real("paul15")[::3].copy(), labels="cell_type")


def test_batches(changes_in, real):
    adata = real("kang_stim2k")
    adata.obs["label"] = techrep.check(adata, batch="stim", threads=1).cell_scores["population"].array
    assert not changes_in(adata, labels="label", batch="stim")


def test_reads(changes_in, real):
    assert not changes_in(real("tintori2016"), labels="label")


def test_labels_with_every_fault(changes_in, thinned):
    adata = generate_cells([1300, 260, 120, 30, 4], genes=500, depth=1_500, fold_change=[4, 4, 1.6, 4, 5], seed=5)
    labels, rng = adata.obs["type"].to_numpy(object).copy(), np.random.default_rng(0)
    first, second = (np.flatnonzero(labels == name) for name in ("type_1", "type_2"))
    pieces = np.split(first[:373], [40, 100, 200, 230, 233])
    for name, cells in zip(["doublets", "shallow", "damaged", "scattered", "strays", "piece"], pieces, strict=True):
        labels[cells] = name
    labels[second[:30]] = "scattered"
    counts = thinned(adata, np.where(labels == "shallow", 0.15, 1)).X.toarray()
    counts[pieces[0]] += counts[second[-40:]]
    counts[pieces[2], :10] *= 8
    adata.X, adata.obs["label"] = sparse.csr_matrix(counts), labels
    adata.var_names = [f"MT-ND{at}" for at in range(10)] + list(adata.var_names[10:])
    adata.obs["donor"] = np.where(labels == "type_4", "d", rng.choice(list("abc"), adata.n_obs))
    assert not changes_in(adata, [*UNSTEADY, "population"], labels="label", batch="donor")


def test_more_cells_than_one_search_takes(changes_in, monkeypatch):
    for module in (search, populations, rare):
        monkeypatch.setattr(module, "SEARCHED_CELLS", 500)
    assert not changes_in(generate_cells([3500, 1500, 25, 14], genes=400, depth=800, fold_change=8, seed=4), UNSTEADY)
