"""What the readers drop, what they refuse, and the troubles that users of other tools have reported."""

import inspect
from dataclasses import asdict

import h5py
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

from techrep.errors import InputError
from techrep.io.cells.counts import as_counts, read_counts, read_files
from techrep.io.cells.options import ReadOptions
from techrep.steps.convert import convert_counts

ROUND = ReadOptions(round=True)
BANNER = "%%MatrixMarket matrix coordinate integer general\n"


@pytest.fixture
def read(tmp_path):
    """Read text, with spaces for tabs."""

    def read(text, cell_ids=(), **options):
        (tmp_path / "x.tsv").write_text(text.replace(" ", "\t"))
        return read_files([tmp_path / "x.tsv"], ReadOptions(**options), cell_ids)

    return read


@pytest.fixture(scope="module")
def counts():
    rng = np.random.default_rng(1)
    return rng.poisson(rng.lognormal(-0.5, 1.5, 1500) * rng.lognormal(0, 0.4, (40, 1)))


def notes(adata):
    return " ".join(adata.uns["techrep_notes"])


@pytest.mark.parametrize("prefix", ["__", "", "X__", "--"])
def test_htseq_counters_in_every_spelling(read, prefix):
    counters = ["no_feature", "ambiguous", "too_low_aQual", "not_aligned", "alignment_not_unique"]
    adata = read("gene a b\ng1 1 2\n" + "".join(f"{prefix}{name} 1000000 1000000\n" for name in counters))
    assert adata.X.toarray().tolist() == [[1], [2]]
    assert all(name in notes(adata) for name in counters)


@pytest.mark.parametrize("header", ["", "gene u f r\n"])
def test_a_star_table_is_one_cell_and_needs_a_strand(read, header):
    text = header + "N_unmapped 9 9 9\nN_multimapping 2 2 2\nN_noFeature 1 5 7\nN_ambiguous 1 0 0\ng1 30 29 1\n"
    with pytest.raises(InputError, match=r"strand=.*unstranded 30, forward 29, reverse 1"):
        read(text)
    assert read(text, strand="forward").X.toarray().tolist() == [[29]]
    assert "is the strand right" in notes(read(text, strand="reverse"))


def test_three_cells_merged_from_star_stay_three(read):
    assert read("gene a b c\nN_unmapped 9 8 7\ng1 3 2 1\n").X.toarray().tolist() == [[3], [2], [1]]


def test_htseq_attributes_that_are_numbers_are_not_cells(read):
    body = "".join(f"g{at} {1 if at < 300 else 'X'} 2\n" for at in range(310))
    assert read(body + "__no_feature  7\n").X.toarray().tolist() == [[2] * 310]


def test_repeated_genes_and_dates_are_kept_and_noted(read):
    adata = read("gene a b\n1-Mar 1 2\n1-Mar 3 4\n2-Sep 5 6\n43344 7 8\nActb 9 9\n")
    assert list(adata.var_names) == ["1-Mar", "1-Mar-1", "2-Sep", "43344", "Actb"]
    assert list(adata.var["symbol"][:2]) == ["1-Mar", "1-Mar"]
    assert adata.X.toarray()[0].tolist() == [1, 3, 5, 7, 9]
    assert all(words in notes(adata) for words in ("Repeated gene names", "dates", "43344"))


@pytest.mark.parametrize(
    "top",
    [
        "#\n#gene a b",
        "Plate: 7\ngene a b",
        "Results final draft\ngene a b",
        "Results final draft\n a b",
        "my first plate of cells\nGen a b",
        "my first plate of cells\na b",
    ],
)
def test_titles_comments_and_stale_sums_make_no_difference(read, top):
    adata = read(f"{top}\ng1 1 2\n#remark\ng2 3 0\ng3 0 5\nTotal 4 9\n")
    assert adata.to_df().to_dict("index") == {"a": {"g1": 1, "g2": 3, "g3": 0}, "b": {"g1": 2, "g2": 0, "g3": 5}}


def test_row_numbers_that_r_gave_no_heading(read):
    assert read('"gene" "a"\n"1" "g1" 5\n"2" "g2" 0\n').to_df().to_dict("index") == {"a": {"g1": 5, "g2": 0}}


@pytest.mark.parametrize("mark", [",", "."])
def test_thousands_marks(read, mark):
    assert read(f"gene a b\ng1 1{mark}000 12\ng2 2{mark}345 0\n", round=True).X.toarray()[0].tolist() == [1000, 2345]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("gene a b\ng1 1 -2\n", r"1 value is negative, in 1 of 2 cells \('b'\). The first is -2, for 'g1'"),
        ("gene a b\ng1 1 2\ng2 NA 3\n", r"line 3 \('g2'\), 'a': the value is missing"),
        ("gene a b\ng1 1 \ng2 2 \n", "'b': the value is missing"),
        ("gene a b\ng1 1 2\ng2 3x 3\n", "'3x' is not a number"),
        ("gene a b\ng1 1 inf\ng2 1 1\n", "'inf' is not a number"),
        ("gene a b\ng1 1,234 2\n", "ambiguous"),
        ("gene a b\ng1 3.0 54.67\n", r"fractional, in 1 of 2 cells \('b'\).*round=True"),
        ("gene a b\ng1 1 2147483648\n", "above the limit"),
        ("gene a b\ng1 1 2\ng2 1 2\ng3 1", "line 4 has 2 fields where 3 are expected"),
        ("gene a b\ng1 1 2\ng2 1 2 3\ng3 1 2\ng4 1 2\n", "line 3 has 4 fields"),
        ("gene a b\ng1 1 2\n 3 4\n", "line 3 has numbers but no id"),
        ("gene a  c\ng1 1 2 3\n", "column 3 has numbers but no name"),
        ("gene a\ng1 1 2\ng2 1 2\n", "column 3 has numbers but no name"),
        ("g1 1 2\ngene a b\ng2 3 4\n", "rows of numbers above it"),
        ("gene a b\n", "no rows"),
        ("a b c\n0 2 1\n0 4 1\n5 6 1\n", "the rows have no names"),
        ("gene a b\ng1 1 -\ng2 0 -\ng3 1 -\ng4 1 3\n", "'-' is not a number"),
        ("gene a b c\ng1 1 #REF! 2\ng2 0 #REF! 2\n", "'#REF!' is not a number"),
        ("g1 5 1200 3\ng2 0 800 0\n", "no header"),
        ("ENSG00000000003 NA\ng2 1\ng3 1\n", "missing"),
        ("N_unmapped  9 9\nN_noFeature 1 2 3\ng1 1 1 1\n", "missing"),
        ("gene a a\ng1 1 2\n", "more than one cell is called 'a'"),
        ("gene a b\nERCC-00002 1 2\nERCC-00002 3 4\n", "spike-in 'ERCC-00002' is in more than one row"),
        ("gene TPM FPKM\ng1 1 2\n", "normalised"),
        ("id ERCC-00002 b\nERCC-00003 1 2\n", "cells_in="),
        ("gene a b\n__no_feature 1 2\n", "no genes"),
    ],
)
def test_bad_text_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InputError, match=rf"x\.tsv: .*{cause}"):
        read(text)


def test_which_side_has_the_cells(read):
    plain = " p q\nx 1 2\ny 3 4\n"
    assert list(read(plain).obs_names) == ["p", "q"]
    assert list(read(plain, cells_in="rows").obs_names) == ["x", "y"]
    assert list(read(plain, cell_ids=["y", "x", "z"]).obs_names) == ["x", "y"]
    assert list(read("cell_id" + plain).obs_names) == ["x", "y"]
    assert list(read("cell_id p q\nActb 1 2\n").obs_names) == ["p", "q"]
    assert read(" p q\nAAACGGTT-1 1 2\n").shape == (1, 2)
    with pytest.raises(InputError, match="cells_in="):
        read(" p q\nActb 1 2\n", cell_ids=["Actb"])


def per_total(counts, total):
    return counts / counts.sum(axis=1, keepdims=True) * total


LENGTHS = np.random.default_rng(2).lognormal(0.5, 0.7, 1500)
NORMALISATIONS = {
    "CPM": lambda x: per_total(x, 1e6),
    "rounded CPM": lambda x: per_total(x, 1e6).round(),
    "rounded to 10,000": lambda x: per_total(x, 1e4).round(),
    "rounded to the median depth": lambda x: per_total(x, np.median(x.sum(axis=1))).round(),
    "log of 0 and 1": lambda x: np.log1p(per_total(x > 0, 1e4)),
    "median depth": lambda x: per_total(x, 3000),
    "log, two decimals": lambda x: np.log1p(per_total(x, 1e4)).round(2),
    "one log batch": lambda x: np.vstack([x[:36], np.log1p(per_total(x[36:], 1e4))]),
    "TPM": lambda x: per_total(x / LENGTHS, 1e6).round(2),
    "FPKM": lambda x: per_total(x, 1e6) / LENGTHS,
    "FPKM, some genes": lambda x: (per_total(x, 1e6) / LENGTHS)[:, :60],
    "square roots": np.sqrt,
    "log FPKM": lambda x: np.log2(per_total(x, 1e6) / LENGTHS + 1),
    "one TPM batch": lambda x: np.vstack([x[:36], per_total(x[36:] / LENGTHS, 1e6)]),
}


@pytest.mark.parametrize("name", NORMALISATIONS)
def test_normalised_values_are_refused_even_with_round(counts, name):
    with pytest.raises(InputError, match=r"normalised.*" + ("'36', '37'" if "batch" in name else "")):
        as_counts(AnnData(NORMALISATIONS[name](counts).astype("f4")), ROUND)


def test_counts_cut_down_to_one_depth_are_counts(counts):
    equal = np.random.default_rng(0).multinomial(10_000, per_total(counts, 1))
    np.testing.assert_array_equal(as_counts(AnnData(equal)).X.toarray(), equal)


@pytest.mark.parametrize(("mean", "genes"), [(4, 25), (4, 60), (9, 300), (10, 1000)])
def test_even_counts_with_few_ones_are_counts(mean, genes):
    even = np.random.default_rng(0).poisson(mean, (300, genes))
    np.testing.assert_array_equal(as_counts(AnnData(even)).X.toarray(), even)


@pytest.mark.parametrize("one", [1, 1.0])
def test_a_binary_matrix_is_refused(counts, one):
    with pytest.raises(InputError, match="binary: every value is 0 or 1"):
        as_counts(AnnData((counts > 0) * one))


@pytest.mark.parametrize("kind", ["shared reads", "UMI collisions", "ambient removed"])
def test_estimated_counts_are_rounded_on_request(counts, kind):
    rng = np.random.default_rng(3)
    estimates = {
        "shared reads": counts * np.where(rng.random(counts.shape) < 0.5, 1, rng.random(counts.shape)),
        "UMI collisions": -1024 * np.log1p(-np.minimum(counts, 1000) / 1024),
        "ambient removed": counts * rng.uniform(0.9, 1, counts.shape),
    }[kind]
    adata = as_counts(AnnData(estimates), ROUND)
    np.testing.assert_array_equal(adata.X.toarray(), np.rint(estimates))
    assert adata.X.data.all()
    assert "Rounded" in notes(adata)


def test_nan_in_memory():
    with pytest.raises(InputError, match="missing or infinite"):
        as_counts(AnnData(np.array([[1, np.nan]])))


def test_clean_counts_in_memory_are_not_copied(counts):
    adata = AnnData(sparse.csr_matrix(counts, dtype=np.int32))
    assert np.shares_memory(as_counts(adata).X.data, adata.X.data)


@pytest.mark.parametrize("dtype", ["f4", "i4", "u1"])
@pytest.mark.parametrize("indices", [[0, 1, 2, 3], [3, 1, 2, 0], [2, 1, 0, 2]])
def test_untidy_counts_in_memory_stay_as_they_are(dtype, indices):
    values = [200, 0, 1, 200]
    adata = AnnData(sparse.csr_matrix((np.array(values, dtype=dtype), indices, [0, 4]), shape=(1, 4)))
    clean = as_counts(adata).X
    assert (adata.X.data.tolist(), adata.X.indices.tolist(), adata.X.indptr.tolist()) == (values, indices, [0, 4])
    assert clean.toarray()[0].tolist() == np.bincount(indices, values, minlength=4).tolist()
    assert clean.data.all()
    assert (np.diff(clean.indices) > 0).all()


def test_several_matrices(tmp_path):
    files = [tmp_path / "one" / "counts.csv", tmp_path / "two" / "counts.csv"]
    for file, text in zip(files, ("gene,A1,A2\ng1,1,2\ng2,3,4\n", "gene,A1,B1\ng3,5,6\ng1,7,8\n"), strict=True):
        file.parent.mkdir()
        file.write_text(text)
    with pytest.raises(InputError, match=r"differ in 2 genes.*join_genes="):
        read_counts(files)
    assert read_counts(files, join_genes="shared").X.toarray().tolist() == [[1], [2], [7], [8]]
    adata = read_counts(files, join_genes="all")
    assert adata.X.toarray().tolist() == [[1, 3, 0], [2, 4, 0], [7, 0, 5], [8, 0, 6]]
    assert adata.obs["matrix"].to_dict() == {"one_A1": "one", "one_A2": "one", "two_A1": "two", "two_B1": "two"}
    with pytest.raises(InputError, match="more than once"):
        read_counts(files[:1] * 2)


@pytest.mark.parametrize(
    ("spikes", "cause"), [("id,a,c\nERCC-00003,1,2\n", "missing from it: 'b'"), ("id,a,b\nERCC-00002,1,2\n", "also in")]
)
def test_spike_counts_that_do_not_fit(read, tmp_path, spikes, cause):
    (tmp_path / "spikes.csv").write_text(spikes)
    with pytest.raises(InputError, match=cause):
        read("gene a b\ng1 1 2\nERCC-00002 1 1\n", spike_counts=tmp_path / "spikes.csv")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BANNER + "2 2 2\n1 1 1.5\n2 2 3\n", "fractional"),
        (BANNER + "2 2 2\n1 1 1\n", "cut short"),
        (BANNER + "2 2 1\n1 1 1\n2 2 3\n", "holds more"),
        (BANNER + "2 2 2\n1 1 1\n2 2 3x", "damaged"),
        (BANNER + "2 2 1\n3 1 1\n", "damaged"),
        (BANNER + "2 2 1\n1 0 1\n", "damaged"),
        (BANNER + "2 2 1\n1.5 1 1\n", "damaged"),
        (BANNER + "2 2 2\n1 1\n1 2 2 3\n", "damaged"),
        (BANNER + "3 2 1\n1 1 1\n", "name 2 features and 2 barcodes"),
        (BANNER.replace("integer", "pattern") + "2 2 1\n1 1\n", "kind"),
        (BANNER + "2000000000 2000000000 1\n1 1 1\n", "limit of 50,000,000"),
        (BANNER + "2 2 900000000000\n1 1 1\n", "needs about 25,200.0 GB"),
    ],
)
def test_bad_market_files(tmp_path, text, cause):
    for name, content in (("matrix.mtx", text), ("barcodes.tsv", "a\nb\n"), ("genes.tsv", "g1\ng2\n")):
        (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=cause):
        read_counts(tmp_path)


@pytest.mark.parametrize("block", [1, 20, 2**21])
def test_market_lines_in_any_spelling_and_any_blocks(tmp_path, monkeypatch, block):
    monkeypatch.setattr("techrep.io.scan.BLOCK_CHARACTERS", block)
    lines = ["1 1 5", "2 1 3.0", "", "% a remark", "3\t1\t7", " 1  2  0 ", "2e+00 2 1e+05", "3 2 2147483647"]
    files = {"matrix.mtx": BANNER + "3 2 6\n" + "\r\n".join(lines), "barcodes.tsv": "a\nb\n", "genes.tsv": "x\ny\nz\n"}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert read_counts(tmp_path).X.toarray().tolist() == [[5, 3, 7], [0, 100_000, 2**31 - 1]]


@pytest.mark.parametrize(
    ("name", "shape", "cause"),
    [("X", (10**6, 10**6), "4,000.0 GB"), ("X/data", (10**11,), "400.0 GB"), ("obs/_index", (10**10,), "40.0 GB")],
)
def test_a_tiny_h5ad_that_declares_a_huge_matrix(tmp_path, name, shape, cause):
    AnnData(sparse.csr_matrix(np.eye(2))).write_h5ad(tmp_path / "x.h5ad")
    with h5py.File(tmp_path / "x.h5ad", "a") as file:
        del file[name]
        file.create_dataset(name, shape, dtype="f4", chunks=True)
    with pytest.raises(InputError, match=cause):
        read_counts(tmp_path / "x.h5ad")


def test_damaged_h5ad(tmp_path):
    path = tmp_path / "x.h5ad"
    AnnData(sparse.csr_matrix(np.eye(2))).write_h5ad(path)
    with h5py.File(path, "a") as file:
        file["X/indices"][0] = -5
    with pytest.raises(InputError, match="indices point outside"):
        read_counts(path)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(InputError, match="cut short"):
        read_counts(path)


def test_convert_loses_nothing(tmp_path):
    source, plain = tmp_path / "in.tsv", ReadOptions()
    pd.DataFrame({"a": [1], "b": [2]}, index=["g1"]).to_csv(source, sep="\t")
    (tmp_path / "old.tsv").write_text("precious")
    (tmp_path / "results").mkdir()
    (tmp_path / "results" / "thesis.txt").write_text("precious")
    for out, overwrite, cause in (
        ("in.tsv", True, "overwrite an input"),
        ("old.tsv", True, "already exists"),
        ("results", True, "other things"),
        ("x.rds", True, "must end in"),
    ):
        with pytest.raises(InputError, match=cause):
            convert_counts([source], tmp_path / out, plain, overwrite=overwrite)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["in.tsv", "old.tsv", "results", "thesis.txt"]
    for out in ("new.tsv", "new.tsv.gz", "folder", "folder"):
        convert_counts([source], tmp_path / out, plain, overwrite=True)
        assert read_counts(tmp_path / out).X.toarray().tolist() == [[1], [2]]


def test_every_reading_option_is_a_keyword_and_is_checked():
    keywords = dict(inspect.signature(read_counts).parameters)
    del keywords["path"]
    assert {name: one.default for name, one in keywords.items()} == asdict(ReadOptions())
    with pytest.raises(InputError, match="round= must be true or false"):
        read_counts("x.tsv", round="no")
    with pytest.raises(InputError, match="file or folder, not DataFrame"):
        read_counts(pd.DataFrame())


def test_a_headerless_table_whose_first_count_is_empty_is_refused(tmp_path):
    (path := tmp_path / "cell.tsv").write_text("Actb\t\nGapdh\t4\nMalat1\t9\n")
    with pytest.raises(InputError, match=r"cell.tsv: line 1 \('Actb'\): the value is missing"):
        read_counts(path)
