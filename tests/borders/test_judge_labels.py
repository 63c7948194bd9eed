import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse
from sklearn.cluster import KMeans

from techrep.generate import generate_cells
from techrep.steps.clusters.borders import judge_labels


def judge(adata, labels, batches=None, **options):
    batches = None if batches is None else pd.Categorical(batches)
    return judge_labels(adata, pd.Categorical(labels), batches=batches, **{"threads": 1} | options)


def verdicts(found):
    return dict(zip(found.clusters["cluster"], found.clusters["verdict"], strict=True))


def k_means(adata, k):
    logs = np.log1p(adata.X.toarray() / adata.X.sum(axis=1).A * 1e4)
    left, sizes, _ = np.linalg.svd(logs - logs.mean(axis=0), full_matrices=False)
    return KMeans(k, n_init=1, random_state=0).fit_predict(left[:, :10] * sizes[:10]).astype(str)


def counts_of(levels, rng):
    return AnnData(sparse.csr_matrix(rng.poisson(levels).astype(np.int32)))


@pytest.fixture(scope="module")
def types():
    return generate_cells([150, 100, 60], genes=600, marker_share=0.1, seed=1)


def test_distinct_types_are_robust(types):
    found = judge(types, types.obs["type"])
    assert set(verdicts(found).values()) == {"robust"}
    assert (found.borders["separation_low"] > 5).all()
    assert (found.cell_scores["keep_chance"] > 0.99).all()


def test_pieces_of_a_type_are_merged_and_named_in_the_users_order(types):
    labels = types.obs["type"].to_numpy(object).copy()
    labels[labels == "type_1"] = k_means(types[labels == "type_1"], 3)
    found = judge(types, pd.Categorical(labels, ["2", "0", "type_2", "1", "type_3"]))
    assert list(found.clusters["merged"]) == ["2+0+1", "2+0+1", "type_2", "2+0+1", "type_3"]
    assert verdicts(found)["0"] in ("not distinct from 1", "not distinct from 2")
    assert list(found.tree["verdict"]) == ["noise", "noise", "gap", "gap"]
