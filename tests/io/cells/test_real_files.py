"""Files as the real tools wrote them, against plain readings of the same files."""

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.io

from techrep.errors import InputError
from techrep.io.cells.counts import as_counts, read_counts
from techrep.io.cells.options import ReadOptions

OPTIONS = {"round": True, "strand": "forward"}
YEAST = "htseq/yeast_RNASeq_excerpt_with"
# The lines above the numbers, and the columns with counts.
TEXT = {
    "generated/1h1.ReadsPerGene.out.tab": (0, [2]),
    "generated/b1.ReadsPerGene.out.tab": (0, [2]),
    "generated/1h1.htseq.txt": (0, [1]),
    "generated/b1.htseq.txt": (0, [1]),
    "generated/featureCounts.txt": (2, [6, 7]),
    "generated/two_samples.htseq.txt": (0, [1, 2]),
    "generated/two_samples_with_header.htseq.txt": (1, [1, 2]),
    "htseq/WTCHG_536273_229157.tsv": (0, [3]),
    "htseq/bamfile_no_qualities.tsv": (0, [1]),
    "htseq/multiqc_counts_with_header.tsv": (1, [1]),
    f"{YEAST}NH_counts.tsv": (0, [1]),
    f"{YEAST}NH_counts_additional_attributes.tsv": (0, [3]),
    f"{YEAST}NH_counts_nonunique_fraction.tsv": (0, [1]),
    f"{YEAST}NH_counts_twocolumns.tsv": (0, [2, 3]),
    f"{YEAST}barcodes.tsv": (1, [1, 2, 3]),
    "rsem/ERR188021.genes.results": (1, [4]),
    "salmon/salmon.merged.gene_counts.tsv": (1, [2, 3, 4, 5, 6]),
    "star/ERR458837_subsamp_1ReadsPerGene.out.tab": (0, [2]),
}
MARKET = [
    "cellranger_v1/matrix.mtx",
    "cellranger_v3/filtered_feature_bc_matrix/matrix.mtx.gz",
    "generated/Solo.out/Gene/raw/matrix.mtx",
]
TWINS = {
    "cellranger_v3/filtered_feature_bc_matrix.h5": "cellranger_v3/filtered_feature_bc_matrix",
    "htseq/bamfile_no_qualities.h5ad": "htseq/bamfile_no_qualities.tsv",
    "htseq/bamfile_no_qualities.loom": "htseq/bamfile_no_qualities.tsv",
    f"{YEAST}barcodes.loom": f"{YEAST}barcodes.tsv",
}
REFUSED = {
    "generated/featureCounts.txt.summary": "featureCounts' summary",
    "h5ad/anndata_v0.5.0.h5ad": "negative",
    "kallisto/abundance.tsv": "transcripts, not genes",
    "salmon/quant.sf": "transcripts, not genes",
}


@pytest.fixture(scope="module")
def formats(shared):
    return shared / "data" / "formats" / "counts"


@pytest.mark.parametrize("name", TEXT)
def test_text(formats, name):
    skipped, columns = TEXT[name]
    table = pd.read_csv(formats / name, sep="\t", header=None, skiprows=skipped, index_col=0, keep_default_na=False)
    table = table.loc[~table.index.str.match("__|N_"), columns]
    adata = read_counts(formats / name, **OPTIONS)
    assert list(adata.var_names) == list(table.index)
    np.testing.assert_array_equal(adata.X.toarray().T, table.round())


@pytest.mark.parametrize("name", MARKET)
def test_market(formats, name):
    adata = read_counts((formats / name).parent)
    np.testing.assert_array_equal(adata.X.toarray().T, scipy.io.mmread(formats / name, spmatrix=False).toarray())


@pytest.mark.parametrize("name", TWINS)
def test_hdf5(formats, name):
    adata, twin = read_counts(formats / name), read_counts(formats / TWINS[name])
    assert adata.var.equals(twin.var)
    assert adata.n_obs == 1 or adata.obs_names.equals(twin.obs_names)
    assert (adata.X != twin.X).nnz == 0


@pytest.mark.filterwarnings("ignore")
def test_old_h5ad(formats):
    path = formats / "h5ad" / "anndata_v0.7.0.h5ad"
    expected = anndata.read_h5ad(path)
    for layer, matrix in (("X", expected), ("raw", expected.raw)):
        adata = read_counts(path, layer=layer)
        assert (adata.X != matrix.X).nnz == 0
        assert adata.obs.equals(expected.obs)
        assert adata.var.equals(matrix.var)
    assert (as_counts(anndata.read_h5ad(path, backed="r"), ReadOptions(layer="X")).X != expected.X).nnz == 0
    with pytest.raises(InputError, match="normalised"):
        read_counts(path.with_name("anndata_v0.5.0.h5ad"), layer="raw", round=True)


def test_every_other_file_is_refused_with_its_cause(formats):
    names = {str(path.relative_to(formats)) for path in formats.rglob("*") if path.is_file()}
    for name in names - {*TEXT, *MARKET, *TWINS, "h5ad/anndata_v0.7.0.h5ad", "SOURCE.md"}:
        with pytest.raises(InputError, match=REFUSED.get(name, "goes with a Matrix Market matrix")):
            read_counts(formats / name, **OPTIONS)


def test_star_and_htseq_agree_on_the_same_reads(formats):
    star, htseq = (
        read_counts(sorted((formats / "generated").glob(f"[1b]*.{suffix}")), **OPTIONS)
        for suffix in ("ReadsPerGene.out.tab", "htseq.txt")
    )
    assert list(star.obs_names) == ["1h1", "b1"]
    assert star.to_df().equals(htseq.to_df()[star.var_names])


def test_symbols_are_kept(formats):
    assert read_counts(formats / "generated" / "Solo.out").var["symbol"]["ENSMUSG00000064336"] == "mt-Tf"


@pytest.mark.parametrize("name", ["gruen2016_intestine_noercc", "ercconly_svensson2017_1x"])
def test_whole_data_sets(shared, name):
    path = shared / "data" / "cells" / name / "counts.tsv.gz"
    expected = pd.read_csv(path, sep="\t", index_col=0).round().T
    np.testing.assert_array_equal(read_counts(path, **OPTIONS).X.toarray(), expected)
