"""Every cell that goes in is accounted for, once; only genes are genes, and only cells are cells."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, concat
from scipy import sparse

from techrep.errors import InputError
from techrep.io.cells.counts import FORMATS, as_counts, read_counts, read_files, write_counts
from techrep.io.cells.options import ReadOptions
from techrep.io.cells.spikes import find_spikes

EMPTY = "techrep_empty_droplets"


def with_depths(*depths, seed=0):
    depth = np.concatenate(depths)
    counts = np.random.default_rng(seed).poisson(depth[:, None] / 100, (len(depth), 100))
    obs, var = (
        pd.DataFrame(index=[f"{kind}-{at}" for at in range(n)]) for kind, n in zip("bg", counts.shape, strict=True)
    )
    return AnnData(sparse.csr_matrix(counts), obs=obs, var=var)


def unfiltered(n_cells=50, seed=0):
    rng = np.random.default_rng(seed)
    return with_depths(rng.lognormal(8, 0.4, n_cells), rng.exponential(15, 800), np.zeros(200), seed=seed)


def sample(seed=0):
    return with_depths(np.full(30, 200), seed=seed)


def as_table(adata):
    return pd.DataFrame(adata.X.toarray().astype(int), adata.obs_names, adata.var_names)


@pytest.fixture
def saved(tmp_path):
    def save(adata, name="x", format="h5ad"):
        write_counts(adata, tmp_path / f"{name}.{format}", format)
        return tmp_path / f"{name}.{format}"

    return save


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("n_cells", [20, 400])
def test_empty_droplets_are_dropped_and_counted(saved, n_cells, format):
    adata = unfiltered(n_cells)
    adata.obs["sample"], adata.obs["total_counts"] = "s1", np.ravel(adata.X.sum(axis=1))
    path = saved(adata, format=format)
    cells = read_counts(path)
    assert list(cells.obs_names) == list(adata.obs_names[:n_cells])
    for later in (cells, as_counts(cells), read_counts(saved(cells, "converted"))):
        assert (later.n_obs, later.uns[EMPTY]) == (n_cells, 1000)
    whole = read_counts(path, keep_empty=True)
    assert (whole.n_obs, whole.uns[EMPTY]) == (adata.n_obs, 0)


@pytest.mark.parametrize("shallow", [50, 120])
def test_a_filtered_matrix_keeps_its_shallow_cells(shallow):
    rng = np.random.default_rng(1)
    adata = as_counts(with_depths(np.full(250, 8000), shallow * rng.lognormal(0, 0.4, 600), np.zeros(5)))
    assert (adata.n_obs, adata.uns[EMPTY]) == (855, 0)


@pytest.mark.parametrize("blank", [None, "", "NA"])
def test_annotated_barcodes_are_cells(blank):
    adata = unfiltered()
    adata.obs["type"] = ["T"] * 70 + [blank] * 979 + ["B"]
    cells = as_counts(adata)
    assert (cells.n_obs, cells.uns[EMPTY], cells.obs_names[-1]) == (71, 979, "b-1049")
    adata.obs["cluster"] = np.arange(1050) % 2
    assert as_counts(adata).n_obs == 1050


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("spelling", ["b-{}", "B.{}"])
def test_listed_barcodes_are_cells(saved, format, spelling):
    listed = [spelling.format(at) for at in [*range(60), 1049]]
    cells = read_files([saved(unfiltered(), format=format)], ReadOptions(), listed)
    assert (cells.n_obs, cells.uns[EMPTY]) == (61, 989)


def test_listed_barcodes_of_several_unfiltered_matrices(saved):
    one, two = unfiltered(seed=1), unfiltered(seed=2)
    cells = read_files([saved(one, "one"), saved(two, "two")], ReadOptions(), ["one_b-0", "two_b-77"])
    assert (cells.n_obs, cells.uns[EMPTY], cells.obs_names[-1]) == (101, 1999, "two_b-77")
    two.obs_names = two.obs_names[::-1]
    listed = [*one.obs_names[:50], *two.obs_names[:50]]
    cells = read_files([saved(one, "one"), saved(two, "two")], ReadOptions(), listed)
    assert (list(cells.obs_names), cells.uns[EMPTY]) == (listed, 2000)


def renamed(adata):
    adata = adata.copy()
    adata.obs_names = "other" + adata.obs_names
    return adata


def corrected(adata):
    counts = adata.X.toarray()
    return AnnData(np.random.default_rng(0).binomial(counts, 0.92), obs=adata.obs, var=adata.var)


COPIES = {
    "the same": lambda adata: adata,
    "other names and orders": lambda adata: renamed(adata[::-1, ::-1]),
    "a subset": lambda adata: renamed(adata[3:6]),
    "fewer genes": lambda adata: renamed(adata[:, 10:]),
    "one among others": lambda adata: renamed(concat([sample(5)[1:], adata[:1]])),
    "less ambient RNA": corrected,
}


@pytest.mark.parametrize("kind", COPIES)
def test_two_inputs_with_the_same_cells_stop_the_run(saved, kind):
    paths = [saved(sample(), "first"), saved(sample(1), "other"), saved(COPIES[kind](sample()), "copy", "tsv")]
    with pytest.raises(InputError, match=r"first\.h5ad and .*copy\.tsv hold the same cells"):
        read_counts(paths, join_genes="all")


@pytest.mark.parametrize("order", [1, -1])
def test_a_whole_input_is_recognised_with_few_genes(saved, order):
    paths = [saved(sample()[:, :9].copy(), "all"), saved(renamed(sample()[:5, :9]), "some")]
    with pytest.raises(InputError, match="the same cells: 5 have"):
        read_counts(paths[::order])


def test_a_pathway_is_no_feature_type():
    var = pd.DataFrame({"pathway": ["Gene expression", "Metabolism", "Metabolism", "Signalling"]}, list("abcd"))
    assert as_counts(AnnData(np.eye(2, 4), var=var)).n_vars == 4


def test_plates_with_the_same_wells_are_different_cells(saved):
    plates = [with_depths(np.full(30, 200), np.full(40, 0.5), seed=seed) for seed in range(3)]
    assert read_counts([saved(plate, f"plate{at}") for at, plate in enumerate(plates)]).n_obs == 210


def test_per_cell_files(saved):
    wells = with_depths(np.full(2, 200), np.zeros(2))
    paths = [saved(wells[[at]], f"well{at}", "tsv") for at in range(4)]
    assert read_counts(paths).n_obs == 4
    with pytest.raises(InputError, match=r"well1\.tsv and .*again\.tsv hold the same cells"):
        read_counts([*paths, saved(wells[[1]], "again", "tsv")])


def test_a_sample_joined_in_twice():
    with pytest.raises(InputError, match="30 cells have exactly another's counts"):
        as_counts(concat([*map(sample, range(9)), sample()], index_unique="-"))
    with pytest.raises(InputError, match="joined in twice"):
        as_counts(concat([sample(), sample()], index_unique="-")[np.arange(60).reshape(2, 30).T.ravel()])
    assert as_counts(concat([sample()] * 5, index_unique="-")).uns["techrep_notes"][0].startswith("120 cells")
    stray = as_counts(concat([sample(), sample()[:1]], index_unique="-"))
    assert stray.n_obs == 31
    assert "'b-0-1' has those of 'b-0-0'" in stray.uns["techrep_notes"][0]


@pytest.mark.parametrize("format", ["h5ad", "tsv"])
@pytest.mark.parametrize(
    ("heading", "rna", "other", "dropped"),
    [
        ("feature_types", "Gene Expression", "Custom", True),
        ("feature_type", "Gene Expression", "A type of tomorrow", True),
        ("Type", "Gene Expression", "Protein Expression", True),
        ("V3", "Gene.Expression", "Antibody.Capture", True),
        ("modality", "GEX", "ADT", True),
        ("assay", "RNA", "ATAC", True),
        ("feature_type", "protein_coding", "lncRNA", False),
        ("biotype", "mRNA", "lncRNA", False),
        ("evidence", "transcript", "protein", False),
    ],
)
def test_other_feature_types_under_any_heading(tmp_path, saved, format, heading, rna, other, dropped):
    adata = sample()[:, :6].copy()
    adata.var = pd.DataFrame({heading: [rna] * 3 + [other] * 3}, ["Actb", "Gc", "c", "d", "e", "ERCC-00002"])
    adata.var.join(adata.to_df().T).to_csv(tmp_path / "x.tsv", sep="\t")
    found = read_counts(saved(adata) if format == "h5ad" else tmp_path / "x.tsv")
    assert list(found.var_names) == ["Actb", "Gc", "c", *([] if dropped else ["d", "e"]), "ERCC-00002"]


def test_peaks_and_antibodies_by_their_names():
    var = pd.DataFrame(index=["CD3E", "chr1:100-900", "chrX-5-80", "CD3_TotalSeqB", "CD4|CD4|AHS0032|pAbO"])
    found = as_counts(AnnData(np.ones((2, 5)), var=var))
    assert list(found.var_names) == ["CD3E"]
    assert "4 features that are not RNA: 'peaks', 'antibodies'" in found.uns["techrep_caveats"][0]


@pytest.mark.parametrize("name", ["chr1:{0}-9{0}", "2L:{0}-9{0}", "CD{}_TotalSeqB"])
def test_a_matrix_without_rna_is_refused(name):
    adata = sample()
    adata.var_names = list(map(name.format, range(adata.n_vars)))
    with pytest.raises(InputError, match="judges only RNA"):
        as_counts(adata)


@pytest.mark.parametrize("order", ["fov cell_ID cell", "cell fov cell_ID", "fov cell cell_ID", "cell_ID fov cell"])
def test_the_numbers_of_a_field_and_a_cell_are_no_genes(tmp_path, order):
    genes = as_table(sample())
    ids = pd.DataFrame({"fov": np.repeat([1, 2], 15), "cell_ID": np.tile(np.arange(1, 16), 2)}, genes.index)
    table = ids.assign(cell=genes.index)[order.split()].join(genes)
    table.to_csv(tmp_path / "x.csv", index=False)
    found = read_counts(tmp_path / "x.csv")
    assert as_table(found).equals(genes)
    assert found.obs[["fov", "cell_ID"]].astype(int).equals(ids)
    ids.join(genes).to_csv(tmp_path / "x.csv", index=False)
    with pytest.raises(InputError, match=r"no names.*'fov', 'cell_ID'"):
        read_counts(tmp_path / "x.csv")


@pytest.mark.parametrize(
    ("before", "cells"),
    [
        ({"GC": 0.41}, "{}"),
        ({"percentage_gene_gc_content": 41.5, "tx_len": 900}, "{}"),
        ({"size in bases": 900}, "{}"),
        ({"Chr": 1, "Start": 1, "End": 9, "Strand": "+", "Length": 9, "my_rank2": 0, "score": 3}, "bam/{}.bam"),
    ],
)
def test_numbers_that_describe_genes_are_no_cells(tmp_path, before, cells):
    table = as_table(with_depths(np.full(8, 80))).T.rename(columns=cells.format)
    pd.DataFrame(before, table.index).join(table).to_csv(tmp_path / "x.csv", index_label="Geneid")
    found = read_counts(tmp_path / "x.csv")
    assert as_table(found).T.equals(table)
    assert repr(list(before)[-1]) in " ".join(found.uns["techrep_notes"])


@pytest.mark.parametrize("cells_in", ["rows", "columns"])
def test_numbers_that_describe_cells_are_no_genes(tmp_path, cells_in):
    genes = as_table(sample()).iloc[:, :3].set_axis(["GC", "Actb", "PC"], axis=1)
    table = genes.assign(**{"percent.mt": 2.5, "nCount_RNA": 900, "RNA_snn_res.0.5": 1, "UMAP_1": -3.5})
    (table if cells_in == "rows" else table.T).to_csv(tmp_path / "x.csv")
    found = read_counts(tmp_path / "x.csv")
    assert as_table(found).equals(genes)
    assert set(found.obs["UMAP_1"]) == {"-3.5"}


@pytest.mark.parametrize("name", ["ERCC00002", "ercc_00002", "ERCC-0002", "ERCC\u201300002", "hg19___ERCC.00002"])
def test_spike_ins_in_any_spelling(name):
    var = pd.DataFrame(index=["ERCC1", "ercc-1", "ERCC2", name, "sirv_101", "SIRV102"])
    is_spike, molecules = find_spikes(var, pd.Series({"ERCC-00002": 5.0, "SIRV101": 7.0}))
    assert (list(var.index[is_spike]), molecules[is_spike].tolist()) == ([name, "sirv_101"], [5, 7])


@pytest.mark.parametrize(
    ("cells", "genes"),
    [(["a", "b"], ["Actb", "Rpl3", "x"]), (["AAACGGTT-1", "CCACGGTT-1"], ["x", "y", "z"])],
)
def test_a_transposed_matrix_is_refused(saved, cells, genes):
    adata = AnnData(np.arange(6).reshape(2, 3), obs=pd.DataFrame(index=cells), var=pd.DataFrame(index=genes))
    assert as_counts(adata).shape == (2, 3)
    for read in (
        as_counts,
        lambda adata: read_counts(saved(adata)),
        lambda adata: read_counts(saved(adata, "x", "mtx")),
    ):
        with pytest.raises(InputError, match=r"transposed.*adata\.T"):
            read(adata.T)


def test_the_scattered_copies_in_published_data_are_noted(real):
    adata = real("zheng_sorted5")
    assert adata.n_obs == 3100
    assert adata.uns["techrep_notes"][0].startswith("112 cells have exactly another's counts")
