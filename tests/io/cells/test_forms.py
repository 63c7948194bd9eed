"""One data set, in every form, gives the same counts."""

import gzip
import json

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

from techrep.io.cells.counts import FORMATS, as_counts, read_counts, write_counts

CELLS = ["001", "AAAC-1", "NA", "c 4"]
GENES = ["1-Mar", "Actb", "NA", "a,b", "empty", "ERCC1", "ERCC-00002"]
COUNTS = np.random.default_rng(0).poisson([1, 900, 2, 0.5, 0, 4, 100_000], (4, 7))
TABLE = pd.DataFrame(COUNTS.T, index=GENES, columns=CELLS)
HTSEQ = pd.DataFrame(10**6, index=["__no_feature", "__ambiguous"], columns=CELLS)
FORMS = {}


def form(write):
    FORMS[write.__name__] = write
    return write


def text_form(name, write, file="counts.txt"):
    FORMS[name] = lambda folder: (write(folder / file), folder / file)[1]


def as_adata(matrix):
    return AnnData(matrix, obs=pd.DataFrame(index=CELLS), var=pd.DataFrame(index=GENES))


def r_table(separator):
    lines = [[f'"{cell}"' for cell in CELLS], *([f'"{gene}"', *map(str, row)] for gene, row in TABLE.iterrows())]
    return "".join(separator.join(line) + "\n" for line in lines)


text_form("pandas csv", TABLE.to_csv)
text_form("gzip", lambda path: TABLE.to_csv(path, sep="\t", index_label="gene_id"), "counts.tsv.gz")
text_form("cells in rows", TABLE.T.to_csv)
text_form("cells in rows with annotations", lambda path: TABLE.T.assign(batch=1, kind="T cell").to_csv(path))
text_form("floats", TABLE.astype(float).to_csv)
text_form("fixed decimals", lambda path: TABLE.astype(float).to_csv(path, float_format="%.3f"))
text_form("exponents", lambda path: TABLE.astype(float).to_csv(path, float_format="%.18e"))
text_form("row numbers", TABLE.rename_axis("gene").reset_index().to_csv)
text_form("ids last", lambda path: TABLE.assign(gene=GENES).to_csv(path, index=False))
text_form("sums", lambda path: pd.concat([TABLE, TABLE.sum().to_frame("Total").T]).eval("Sum = 0").pipe(summed, path))
text_form("R with spaces", lambda path: path.write_text(r_table(" ")))
text_form("R with tabs", lambda path: path.write_text(r_table("\t").replace('"', "")))
text_form("xlsx", lambda path: TABLE.to_excel(path, startrow=2, index_label="Gene"), "counts.xlsx")
text_form("htseq table", lambda path: pd.concat([TABLE, HTSEQ]).to_csv(path, sep="\t"))
text_form("h5ad dense", lambda path: as_adata(COUNTS.astype("f4")).write_h5ad(path), "x.h5ad")
text_form("h5ad csr", lambda path: as_adata(sparse.csr_matrix(COUNTS, dtype="f4")).write_h5ad(path), "x.h5ad")
text_form("h5ad csc", lambda path: as_adata(sparse.csc_matrix(COUNTS)).write_h5ad(path), "x.h5ad")


def summed(table, path):
    table.assign(Sum=table.sum(axis=1)).to_csv(path)


@form
def european_spreadsheet(folder):
    body = TABLE.astype(float).to_csv(sep=";", decimal=",", index_label="Gen").replace("\n", ";\r\n")
    (folder / "x.csv").write_bytes(f"\ufeffZählung;;;;\r\n;;;;\r\n{body};;;;\r\n".encode())
    return folder / "x.csv"


@form
def feature_counts(folder):
    places = pd.DataFrame({"Chr": 1, "Start": 5, "End": 90, "Strand": "+", "Length": 86}, index=GENES)
    body = places.join(TABLE).to_csv(sep="\t", index_label="Geneid")
    (folder / "x.txt").write_text(f'# Program:featureCounts v2.0.3; Command:"featureCounts" "-a"\n{body}')
    return folder / "x.txt"


@form
def htseq_folder(folder):
    for at, cell in enumerate(CELLS):
        genes = TABLE[cell].iloc[:: -1 if at else 1]
        pd.concat([genes, HTSEQ[cell]]).to_csv(folder / f"{cell}.htseq.txt", sep="\t", header=False)
    return folder


@form
def star_files(folder):
    for cell in CELLS:
        strands = pd.concat([TABLE[cell] + 1, TABLE[cell] * 0, TABLE[cell]], axis=1).to_csv(sep="\t", header=False)
        (folder / f"{cell}_ReadsPerGene.out.tab").write_text(f"N_unmapped\t9\t9\t9\nN_noFeature\t1\t2\t3\n{strands}")
        (folder / f"{cell}_SJ.out.tab").write_text("1\t2\t3\n")
    return folder, {"strand": "reverse"}


@form
def rsem_files(folder):
    for cell in CELLS:
        table = pd.DataFrame({"transcript_id(s)": "t", "length": 9.5, "expected_count": TABLE[cell], "TPM": 0.5})
        table.to_csv(folder / f"{cell}.genes.results", sep="\t", index_label="gene_id")
    return sorted(folder.iterdir())


@form
def salmon_folders(folder):
    for cell in CELLS:
        (folder / cell).mkdir()
        table = pd.DataFrame({"Length": 9, "EffectiveLength": 8.5, "TPM": 0.5, "NumReads": TABLE[cell] + 0.01})
        table.to_csv(folder / cell / "quant.genes.sf", sep="\t", index_label="Name", float_format="%.3f")
    return folder, {"round": True}


@form
def starsolo(folder):
    inner = folder / "Solo.out" / "Gene" / "raw"
    inner.mkdir(parents=True)
    scipy.io.mmwrite(inner / "matrix.mtx", sparse.coo_matrix(np.vstack([COUNTS.T, [5] * 4])))
    (inner / "barcodes.tsv").write_text("\n".join(CELLS))
    lines = [f"{gene}\t{gene}\tGene Expression\n" for gene in GENES]
    (inner / "features.tsv").write_text("".join([*lines, "CD3\tCD3\tAntibody Capture\n"]))
    return folder / "Solo.out"


@form
def market_with_prefix_and_cells_in_rows(folder):
    scipy.io.mmwrite(folder / "GSM1_matrix.mtx", sparse.coo_matrix(COUNTS))
    (folder / "GSM1_matrix.mtx").write_text((folder / "GSM1_matrix.mtx").read_text().replace(" 4\n", " 0.4e1\n"))
    (folder / "GSM1_barcodes.tsv.gz").write_bytes(gzip.compress("\r\n".join(CELLS).encode()))
    (folder / "GSM1_genes.tsv").write_text("\n".join(GENES))
    return folder


@form
def cell_ranger_2_hdf5(folder):
    matrix = sparse.csr_matrix(COUNTS)
    with h5py.File(folder / "x.h5", "w") as file:
        for name in ("data", "indices", "indptr"):
            file[f"mm10/{name}"] = getattr(matrix, name)
        file["mm10/shape"], file["mm10/barcodes"] = COUNTS.T.shape, np.array(CELLS, dtype="S")
        file["mm10/genes"] = file["mm10/gene_names"] = np.array(GENES, dtype="S")
    return folder / "x.h5"


@form
def loom(folder):
    with h5py.File(folder / "x.loom", "w") as file:
        file["matrix"], file["layers/spliced"] = COUNTS.T / 7, COUNTS.T.astype("u4")
        file["row_attrs/Gene"], file["col_attrs/CellID"] = np.array(GENES, dtype="S"), np.array(CELLS, dtype="S")
    return folder / "x.loom", {"layer": "spliced"}


@form
def h5ad_layer(folder):
    adata = as_adata(np.log1p(COUNTS))
    adata.layers["counts"] = sparse.csr_matrix(COUNTS)
    adata.write_h5ad(folder / "x.h5ad")
    return folder / "x.h5ad", {"layer": "counts"}


@form
def h5ad_raw(folder):
    adata = as_adata(sparse.csr_matrix(COUNTS))
    adata.raw = adata
    adata[:, :3].copy().write_h5ad(folder / "x.h5ad")
    return folder / "x.h5ad", {"layer": "raw"}


@form
def two_matrices(folder):
    TABLE.iloc[:, :2].to_csv(folder / "a.csv")
    as_adata(COUNTS)[2:, ::-1].copy().write_h5ad(folder / "b.h5ad")
    return [folder / "a.csv", folder / "b.h5ad"]


@form
def spike_ins_apart_with_cells_in_another_order(folder):
    TABLE[:-1].to_csv(folder / "genes.csv")
    TABLE.iloc[-1:, ::-1].to_csv(folder / "spikes.csv")
    return folder / "genes.csv", {"spike_counts": folder / "spikes.csv"}


def assert_counts(adata, counts=COUNTS, cells=CELLS, genes=GENES):
    assert (list(adata.obs_names), list(adata.var_names)) == (cells, genes)
    expected = sparse.csr_matrix(counts)
    assert (adata.X.format, adata.X.dtype, adata.X.shape) == ("csr", np.int32, expected.shape)
    for name in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(adata.X, name), getattr(expected, name))


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_counts(tmp_path, name):
    written = FORMS[name](tmp_path)
    adata = read_counts(written[0], **written[1]) if isinstance(written, tuple) else read_counts(written)
    assert_counts(adata)
    write_counts(adata, tmp_path / "again.h5ad", "h5ad")
    assert_counts(read_counts(tmp_path / "again.h5ad"))


@pytest.mark.parametrize("name", ["pandas csv", "exponents", "european_spreadsheet", "R with spaces"])
def test_blocks_may_end_anywhere(tmp_path, name, monkeypatch):
    monkeypatch.setattr("techrep.io.scan.BLOCK_CHARACTERS", 7)
    monkeypatch.setattr("techrep.io.text.SAMPLE_LINES", 4)
    assert_counts(read_counts(FORMS[name](tmp_path)))


# A line that starts with "#" and a space or another "#" may be a comment.
NAME = st.text("xy01 ,;\"'=-#é", min_size=1, max_size=5).map(str.strip).filter(lambda name: name[:2].strip("# "))


@pytest.mark.parametrize("format", FORMATS)
@given(
    counts=arrays(np.int32, array_shapes(min_dims=2, max_dims=2), elements=st.sampled_from([0, 0, 1, 10, 2**31 - 1])),
    cells=st.lists(NAME, min_size=6, max_size=6, unique=True),
    genes=st.lists(NAME, min_size=6, max_size=6, unique=True),
)
def test_written_counts_read_back_exactly(tmp_path_factory, format, counts, cells, genes):
    cells, genes = cells[: counts.shape[0]], genes[: counts.shape[1]]
    adata = as_counts(AnnData(counts, obs=pd.DataFrame(index=cells), var=pd.DataFrame(index=genes)))
    path = tmp_path_factory.getbasetemp() / f"round.{format}"
    write_counts(adata, path, format)
    assert_counts(read_counts(path, keep_empty=True), counts, cells, genes)


def test_other_readers_understand_what_we_write(tmp_path):
    for format in ("mtx", "tsv"):
        write_counts(as_counts(as_adata(COUNTS)), tmp_path / format, format)
    np.testing.assert_array_equal(
        scipy.io.mmread(tmp_path / "mtx" / "matrix.mtx.gz", spmatrix=False).toarray(), COUNTS.T
    )
    np.testing.assert_array_equal(pd.read_csv(tmp_path / "tsv", sep="\t", index_col=0), COUNTS.T)


def test_convert_joins_per_cell_files(tmp_path, cli):
    out = tmp_path / "out" / "counts.h5ad"
    done = cli("convert", *sorted(htseq_folder(tmp_path).iterdir()), "--out", out)
    assert json.loads(done.stdout) == {"cells": 4, "genes": 7, "nonzeros": np.count_nonzero(COUNTS)}
    assert "__no_feature" in done.stderr
    assert_counts(read_counts(out))


def test_convert_cleans_a_table(tmp_path, cli):
    (tmp_path / "sheet.csv").write_bytes(b"\xef\xbb\xbfRun 4;\r\nsample;fastq_1\r\n001 ;a.fq\r\n;\r\n")
    cli("convert", tmp_path / "sheet.csv", "--table", "--out", tmp_path / "clean.tsv")
    assert (tmp_path / "clean.tsv").read_text() == "sample\tfastq_1\n001\ta.fq\n"
