"""The counts are found in the objects that analysts really have."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from techrep.errors import InputError
from techrep.io.cells.counts import as_counts, read_counts
from techrep.io.cells.options import ReadOptions

rng = np.random.default_rng(0)
COUNTS = rng.poisson(rng.lognormal(0, 1.5, 300) * rng.lognormal(0, 0.4, (30, 1)))
TOTALS = COUNTS.sum(axis=1)
LOGS = np.log1p(COUNTS / TOTALS[:, None] * 1e4).astype("f4")
SCALED = LOGS - LOGS.mean(axis=0)
ROUNDED = np.rint(COUNTS / TOTALS[:, None] * 1e4)
SOME = slice(50)


def made(matrix, raw=None, **layers):
    adata = AnnData(matrix, layers=layers)
    if raw is not None:
        adata.raw = AnnData(sparse.csr_matrix(raw))
    return adata


@pytest.fixture(params=["memory", "file"])
def read(request, tmp_path):
    def read(adata, **options):
        if request.param == "memory":
            return as_counts(adata, ReadOptions(**options))
        adata.write_h5ad(tmp_path / "x.h5ad")
        return read_counts(tmp_path / "x.h5ad", **options)

    return read


OBJECTS = {
    "X": (made(COUNTS, raw=LOGS, SCT=COUNTS // 2), ""),
    "X, set aside": (made(COUNTS, raw=COUNTS), ""),
    "the layer before X": (made(ROUNDED, raw=COUNTS // 2, counts=COUNTS), "the layer 'counts'"),
    "two names for one layer": (made(LOGS, counts=COUNTS, raw_counts=sparse.csr_matrix(COUNTS)), "the layer 'counts'"),
    "raw before X": (made(COUNTS // 2, raw=COUNTS), "from .raw"),
    "CELLxGENE": (made(LOGS, raw=COUNTS), "from .raw"),
    "other layers": (made(LOGS, X_binned=np.ceil(LOGS), ambient=COUNTS // 5, Unspliced=COUNTS // 3), "Recovered"),
    "corrected counts too": (made(LOGS, SCT=COUNTS // 2, counts=sparse.csc_matrix(COUNTS)), "the layer 'counts'"),
    "the tutorial's": (made(SCALED[:, SOME], raw=LOGS), "from .raw, which has 300 genes. Recovered"),
    "counts of some genes": (made(SCALED[:, SOME], raw=LOGS, counts=COUNTS[:, SOME]), "from .raw"),
    "a spoilt raw": (made(COUNTS, raw=np.hstack([LOGS, LOGS]).round(1)), "Passed over .raw"),
    "a scaled raw": (made(LOGS, raw=SCALED), "Passed over .raw"),
    "velocity": (made(LOGS, spliced=COUNTS // 2, unspliced=COUNTS // 3), "Recovered"),
    "no X": (AnnData(obs=pd.DataFrame(index=list(map(str, range(30)))), layers={"UMIs": COUNTS}), "'UMIs'"),
}


@pytest.mark.parametrize("name", OBJECTS)
def test_the_counts_come_from_a_conventional_place(read, name):
    adata, note = OBJECTS[name]
    found = read(adata)
    np.testing.assert_array_equal(found.X.toarray(), COUNTS)
    assert note in " ".join(found.uns["techrep_notes"]) if note else not found.uns["techrep_notes"]
    assert "techrep_total_counts" not in found.obs


def test_a_named_layer_is_obeyed(read):
    adata = made(COUNTS[:, SOME], raw=COUNTS, scaled=SCALED[:, SOME])
    assert read(adata, layer="X").n_vars == 50
    with pytest.raises(InputError, match="negative"):
        read(adata, layer="scaled")
    with pytest.raises(InputError, match=r"no layer 'counts'.*'raw', 'scaled'"):
        read(adata, layer="counts")


def spoilt(value):
    values = COUNTS.astype(float)
    values[0, 0] = value
    return values


REFUSED = {
    "no counts": (made(SCALED, raw=LOGS * 1.1, unspliced=COUNTS), r"negative.*This is X.*\('raw', 'unspliced'\)"),
    "a layer of another name": (made(SCALED, zzz=COUNTS), r"negative.*\('zzz'\), name it with layer="),
    "no X": (AnnData(obs=made(COUNTS).obs, layers={"n": COUNTS}), "no X.*Choose among 'n' with layer="),
    "a fault in the layer": (made(COUNTS // 2, counts=spoilt(np.nan)), "missing.*This is the layer 'counts'"),
    "estimates in the layer": (made(LOGS, counts=spoilt(2.5)), "fractional.*round=True"),
    "a normalised layer": (made(COUNTS, counts=LOGS * 1.1), "normalised.*This is the layer 'counts'"),
    "a fault in raw": (made(LOGS, raw=spoilt(-1)), r"negative.*This is \.raw"),
    "a fault in X": (made(spoilt(-1), raw=LOGS), "negative.*This is X"),
    "two layers of counts": (made(LOGS, counts=COUNTS // 2, raw_counts=COUNTS), "'counts', 'raw_counts' differ"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_no_other_matrix_stands_in_for_the_counts(read, name):
    adata, cause = REFUSED[name]
    with pytest.raises(InputError, match=cause):
        read(adata)


@given(
    seed=st.integers(0, 1000),
    base=st.sampled_from([np.e, 2, 10]),
    kind=st.sampled_from(["f4", "f8"]),
    spread=st.floats(0.5, 2),
)
def test_logarithms_give_back_every_count(seed, base, kind, spread):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(rng.lognormal(0, spread, (9, 200)))
    counts[0], counts[1] = 0, counts[1] + 2  # a cell with nothing, and one with no ones
    logs = (np.log1p(counts * rng.lognormal(0, 2, (9, 1))) / np.log(base)).astype(kind)
    adata = AnnData(sparse.csr_matrix(logs))
    np.testing.assert_array_equal(as_counts(adata).X.toarray(), counts)
    np.testing.assert_array_equal(adata.X.toarray(), logs)


@pytest.mark.parametrize("values", [COUNTS / 2, (COUNTS > 0) * 0.7, np.where(COUNTS == 3, LOGS * 1.01, LOGS)])
def test_what_does_not_come_out_whole_is_not_used(values):
    with pytest.raises(InputError, match=r"fractional|normalised"):
        as_counts(AnnData(values))


def test_all_of_pbmc3k_is_recovered(real):
    adata = real("pbmc3k")
    logs = adata.X.astype("f4")
    logs.data = np.log1p(logs.data / np.repeat(np.ravel(logs.sum(axis=1)) / 1e4, np.diff(logs.indptr)))
    np.testing.assert_array_equal(as_counts(AnnData(logs)).X.data, adata.X.data)


@pytest.mark.parametrize("column", ["total_counts", "nCount_RNA", "n_counts"])
@pytest.mark.parametrize("values", [COUNTS, LOGS])
def test_a_subset_of_genes_takes_the_recorded_depth(read, values, column):
    adata = made(values[:, SOME])
    adata.obs[column] = TOTALS
    found = read(adata)
    assert found.obs["techrep_total_counts"].tolist() == TOTALS.tolist()
    assert "Only 50 genes" in found.uns["techrep_notes"][-1]
    assert "techrep_total_counts" not in adata.obs


@pytest.mark.parametrize("recorded", [TOTALS, TOTALS + 3, LOGS.sum(axis=1) / 10, ["many"] * 30])
def test_other_totals_are_not_taken_for_the_depth(recorded):
    adata = made(COUNTS)
    adata.obs["total_counts"] = recorded
    assert "techrep_total_counts" not in as_counts(adata).obs


def test_raw_gets_the_names_and_marks_that_it_lacks(read):
    adata = made(SCALED[:, SOME], raw=LOGS)
    adata.var["spike"], adata.var["symbol"] = np.arange(50) == 2, [f"G{at}" for at in range(50)]
    var = read(adata).var
    assert (list(var.index[var["spike"]]), list(var["symbol"][49:51])) == (["2"], ["G49", "50"])
