"""h5ad files from R's converters, and with elements that cannot be read."""

import errno

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

from techrep.errors import InputError, NotEnoughMemoryError
from techrep.io.cells.counts import as_counts, read_counts
from techrep.io.cells.features import gene_symbols
from techrep.io.cells.hdf5 import read_whole_h5ad

COUNTS = np.array([[1, 0, 2, 5], [0, 3, 1, 1], [4, 1, 0, 2]])
CELLS, GENES = ["a", "b", "c"], ["Actb", "Cd3e", "Lyz2", "Zfp1"]
R_NA = -(2**31)


@pytest.fixture
def path(tmp_path):
    obs = pd.DataFrame({"type": pd.Categorical(["T", "B", None], ["T", "B"], ordered=True), "n": [1, 2, 3]}, CELLS)
    adata = AnnData(
        sparse.csr_matrix(COUNTS),
        obs=obs.rename_axis("barcode"),
        var=pd.DataFrame({"mt": False, "note": list("wxyz")}, GENES),
        layers={"scaled": COUNTS - 1.5},
        obsm={"X_umap": np.eye(3, 2), "table": obs.rename_axis("barcode")},
        varm={"PCs": np.eye(4, 2)},
        obsp={"distances": sparse.csr_matrix(np.eye(3))},
        uns={"leiden": {"params": {"resolution": 0.5, "flavor": "igraph"}}, "type_colors": np.array(["red", "blue"])},
    )
    adata.raw = adata
    adata.write_h5ad(tmp_path / "x.h5ad")
    return tmp_path / "x.h5ad"


def elements(path):
    """Every array of a file, by name."""
    found = {}
    with h5py.File(path) as file:
        file.visititems(lambda name, node: found.update({name: str(node[()])} if hasattr(node, "dtype") else {}))
    return found


def test_the_whole_object_is_what_anndata_reads(path, tmp_path):
    adata = read_whole_h5ad(path)
    pd.testing.assert_frame_equal(adata.obs, anndata.read_h5ad(path).obs)
    adata.write_h5ad(tmp_path / "again.h5ad")
    assert elements(tmp_path / "again.h5ad") == elements(path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("version", ["0.5.0", "0.7.0"])
def test_old_layouts_come_whole(shared, version):
    path = shared / "data" / "formats" / "counts" / "h5ad" / f"anndata_v{version}.h5ad"
    ours, theirs = read_whole_h5ad(path), anndata.read_h5ad(path)
    assert ours.obs.equals(theirs.obs)
    assert ours.raw.var.equals(theirs.raw.var)
    assert (ours.raw.X != theirs.raw.X).sum() == (ours.X != theirs.X).sum() == 0
    assert (set(ours.obsm), set(ours.varm)) == (set(theirs.obsm), set(theirs.varm))


@pytest.mark.parametrize("damage", ["unknown encoding", "wrong length", "hollow", "broken link"])
@pytest.mark.parametrize("name", ["obs/n", "var/note", "obsm/X_umap", "obsp/distances", "layers/scaled", "raw/X"])
def test_one_bad_element_costs_only_itself(path, tmp_path, caplog, name, damage):
    before = elements(path)
    with h5py.File(path, "a") as file:
        del file[name]
        if damage == "unknown encoding":
            file.create_group(name).attrs.update({"encoding-type": "of-the-future", "encoding-version": "9"})
        elif damage == "wrong length":
            file[name] = np.ones((7, 9) if name[3] != "/" or name == "raw/X" else 7)
        elif damage == "hollow":
            file.create_dataset(name, (10**6, 10**6), "f4", chunks=True)
        else:
            file[name] = h5py.SoftLink("/nowhere")
    assert read_counts(path).X.toarray().tolist() == COUNTS.tolist()
    read_whole_h5ad(path).write_h5ad(tmp_path / "again.h5ad")
    lost = name.removesuffix("/X")
    assert repr(lost) in caplog.text
    assert (
        elements(tmp_path / "again.h5ad").items() >= {k: v for k, v in before.items() if not k.startswith(lost)}.items()
    )


def failing(error):
    def fail(*arguments, **keywords):
        raise error

    return fail


@pytest.mark.parametrize("read", [read_counts, read_whole_h5ad])
@pytest.mark.parametrize(("error", "free"), [(MemoryError(), 10**10), (OSError("filter returned failure"), 10**6)])
def test_a_lack_of_memory_is_no_damage_and_costs_no_element(path, monkeypatch, read, error, free):
    monkeypatch.setattr("anndata.io.read_elem", failing(error))
    monkeypatch.setattr("techrep.io.limits.available_memory", lambda: free)
    with pytest.raises(NotEnoughMemoryError, match=r"x\.h5ad.*Memory ran out|Memory ran out.*x\.h5ad"):
        read(path)


def test_the_systems_refusal_is_no_damage(path, monkeypatch):
    monkeypatch.setattr("h5py.File", failing(OSError(errno.EACCES, "Unable to open file")))
    with pytest.raises(InputError, match=r"x\.h5ad: cannot read: Permission denied"):
        read_counts(path)


def test_a_bad_member_of_uns_leaves_its_neighbours(path, caplog):
    with h5py.File(path, "a") as file:
        file["uns/leiden/params/flavor"].attrs["encoding-type"] = "x"
        file["uns/leiden/params/resolution"].attrs["encoding-type"] = "x"
    assert read_whole_h5ad(path).uns["leiden"] == {"params": {"flavor": "igraph"}}
    assert "uns/leiden/params/resolution" in caplog.text


@pytest.mark.parametrize("read", [read_counts, read_whole_h5ad])
def test_r_missing_values(path, read):
    with h5py.File(path, "a") as file:
        del file["obs/type/codes"], file["obs/n"], file["var/mt"]
        file["obs/type/codes"], file["obs/n"] = np.array([[1, R_NA, 0], [7, 8, R_NA]], "i4")
        file["var/mt"] = np.array([0, 1, 2, 0], h5py.enum_dtype({"FALSE": 0, "TRUE": 1, "NA": 2}))
    adata = read(path)
    assert adata.obs["type"].cat.codes.tolist() == [1, -1, 0]
    assert adata.obs["n"].tolist() == [7, 8, pd.NA]
    assert adata.var["mt"].tolist() == [False, True, pd.NA, False]


def write_as_seuratdisk(path, scaled, data):
    """Factors' levels lie apart with nothing that points to them, text is bytes, and raw/var has no encoding."""
    with h5py.File(path, "w") as file:
        file["X"] = scaled
        for name in ("data", "indices", "indptr"):
            file[f"raw/X/{name}"] = getattr(sparse.csr_matrix(data), name)
        file["raw/X"].attrs.update({"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": data.shape})
        for table, names in (("obs", CELLS), ("var", GENES[: scaled.shape[1]]), ("raw/var", GENES)):
            file[f"{table}/_index"] = np.array(names, h5py.string_dtype("ascii"))
            file[table].attrs["_index"] = np.bytes_("_index")
        file["obs/cluster"], file["obs/__categories/cluster"] = [2, 0, 1], np.array(["1", "2", "10"], "S")
        file["obs"].attrs["column-order"] = "cluster"


def test_seuratdisk(tmp_path):
    write_as_seuratdisk(tmp_path / "x.h5ad", COUNTS[:, :2] - 0.5, COUNTS)
    whole = read_whole_h5ad(tmp_path / "x.h5ad")
    assert whole.obs["cluster"].to_dict() == {"a": "10", "b": "1", "c": "2"}
    assert list(whole.obs["cluster"].cat.categories) == ["1", "2", "10"]
    assert (list(whole.raw.var_names), list(whole.raw.var)) == (GENES, [])


@pytest.mark.parametrize("heading", ["feature_name", "gene_symbols", "Symbol", "Gene", "external_gene_name"])
def test_symbols_under_any_heading(heading):
    ids = ["ENSG00000000001", "ENSG00000000002"]
    var = pd.DataFrame({"name": ids, heading: pd.Categorical(["CD3E", None])}, ids)
    assert list(gene_symbols(var)) == ["CD3E", ids[1]]
    assert list(gene_symbols(pd.DataFrame({"gene": ids}, ["CD3E", "LYZ"]))) == ["CD3E", "LYZ"]


@pytest.mark.filterwarnings("ignore")
def test_seuratdisks_counts_are_recovered_from_raw(tmp_path):
    write_as_seuratdisk(tmp_path / "x.h5ad", COUNTS[:, :2] - 0.5, np.log1p(COUNTS * [[3.3], [7], [0.4]]))
    as_anndata_reads_it = AnnData(COUNTS[:, :2] - 0.5)
    as_anndata_reads_it.raw = AnnData(COUNTS, var={"_index": GENES})
    for adata in (as_counts(as_anndata_reads_it), read_counts(tmp_path / "x.h5ad")):
        assert (list(adata.var_names), adata.X.toarray().tolist()) == (GENES, COUNTS.tolist())
    assert adata.obs["cluster"].tolist() == ["10", "1", "2"]
