"""No id is one base off in silence, and only a sample's own backsplice reads pass for them."""

import numpy as np
import pandas as pd
import pytest
from glmm.cases import generated

from techrep import InputError
from techrep.errors import on_command_line
from techrep.io.circrna.combine import combine
from techrep.io.circrna.files import read_circ_counts
from techrep.io.circrna.positions import parse_ids
from techrep.steps.circrna.inputs import find_sources, read_sources

SAMPLES, COUNTS = generated(n=120, per_group=2, log_mean=1.0, tools="ab")
NAMES = list(SAMPLES.index)
A, B = (table[table.any(axis=1)] for table in COUNTS.values())


def load(matrices=None, files=None, samples=NAMES, shift=None, **options):
    """`files` are by tool, then in the order of the samples."""
    rows = [(s, tool, path) for tool, paths in (files or {}).items() for s, path in zip(samples, paths, strict=True)]
    sheet = pd.DataFrame(rows, columns=["sample", "tool", "path"]) if rows else None
    tables = read_sources(find_sources(matrices or {}, sheet, samples), samples, **options)
    return combine(tables, shift or {}, False)


def table_of(combined, at=0):
    table = pd.DataFrame(combined.counts[at].toarray(), pd.Index(combined.features).str.rstrip(":+-"), NAMES)
    return table[table.any(axis=1)]


def assert_same(found, expected):
    assert found.to_dict() == expected.to_dict()


def relabelled(table, form):
    places = parse_ids(table.index)
    return table.set_axis([form.format(a=a, z=a - 1, b=b) for a, b in zip(places["start"], places["end"], strict=True)])


def write_each(folder, name, table, line, header=""):
    """One file for each sample. a is the 1-based start, and z the 0-based one."""
    folder.mkdir(parents=True, exist_ok=True)
    places = parse_ids(table.index)
    for sample, column in table.items():
        rows = zip(places["start"], places["end"], column, strict=True)
        text = header + "".join(line.format(a=a, z=a - 1, b=b, n=n) + "\n" for a, b, n in rows if n)
        (folder / f"{sample}.{name}").write_text(text.replace(" ", "\t"))
    return [folder / f"{sample}.{name}" for sample in table]


BY_NUMBER = "chr1 {z} {b} FUSIONJUNC_0/{n} {n} +"
BY_POSITION = "chr1 {z} {b} chr1:{z}-{b}:+ {n} +"


@pytest.mark.parametrize("start", ["{a}", "{z}"])
def test_nf_cores_two_kinds_of_ciri_start_are_told_by_another_tool(tmp_path, start):
    ciri = write_each(tmp_path, "ciri.bed", A, BY_NUMBER.replace("{z}", start) + " r1,r2,")
    combined = load(files={"ciri": ciri, "other": write_each(tmp_path, "find_circ.bed", B, BY_NUMBER)})
    assert_same(table_of(combined, 0), A)
    assert_same(table_of(combined, 1), B)
    assert not combined.start_notes


def test_starts_that_nothing_confirms_are_named(tmp_path):
    ciri = {"ciri": write_each(tmp_path, "ciri.bed", A, BY_NUMBER.replace("{z}", "{a}"))}
    assert "one base off" in load(files=ciri).start_notes[0]
    told = load(files=ciri, shift={"ciri": (-1, 0)})
    assert_same(table_of(told), A)
    assert not told.start_notes
    assert len(load({"find_circ": A, "CIRCexplorer2": B}).start_notes) == 2
    assert not load({"find_circ": A, "CIRI2": B}).start_notes


@pytest.mark.parametrize("by", [-1, 1])
def test_the_advice_moves_the_matrix_and_not_the_tools_own_files(tmp_path, by):
    places = parse_ids(B.index)
    moved = B.set_axis("chr1:" + (places["start"] + by).astype(str) + "-" + places["end"].astype(str))
    with on_command_line(), pytest.raises(InputError, match=f"--shift m={-by}."):
        load({"m": moved}, {"own": write_each(tmp_path, "x.bed", A, BY_NUMBER)})


def test_one_sample_or_strand_that_is_one_base_off_stops_the_run():
    mixed = pd.concat([B.iloc[:70], relabelled(B.iloc[70:], "chr1:{z}-{b}")])
    with pytest.raises(InputError, match="more differ by one base at one end"):
        load({"a": A, "b": mixed})


@pytest.mark.parametrize(("name", "gap"), [("{}.csv", ""), ("{}.csv", "0"), ("{}.tsv", "")])
def test_nf_cores_matrices_have_gaps_and_zero_based_ids(tmp_path, name, gap):
    paths = {tool: tmp_path / name.format(tool) for tool in ("circexplorer2", "dcc", "find_circ")}
    for (tool, path), table in zip(paths.items(), (A, A.iloc[::2], B), strict=True):
        ids = relabelled(table, "chr1:{a}-{b}:+" if tool == "dcc" else "chr1:{z}-{b}:+")
        ids.astype(object).replace({0: gap}).to_csv(path, sep="\t", index_label="id")
    for tools in (["circexplorer2", "find_circ"], list(paths)):
        combined = load({tool: paths[tool] for tool in tools})
        assert_same(table_of(combined, 0), A)
        assert_same(table_of(combined, -1), B)


def test_a_gap_in_another_matrix_is_still_a_fault(tmp_path):
    A.astype(object).replace({0: ""}).to_csv(tmp_path / "a.tsv", sep="\t")
    with pytest.raises(InputError, match="missing"):
        load({"a": tmp_path / "a.tsv"})


def test_circomparas_matrix_is_zero_based(tmp_path):
    relabelled(A, "chr1:{z}-{b}").to_csv(tmp_path / "reliable_circexp.csv", sep="\t", index_label="circ_id")
    assert_same(table_of(load({"a": tmp_path / "reliable_circexp.csv"})), A)


def test_positions_in_ids_after_a_gene_or_in_columns(tmp_path):
    places = parse_ids(A.index).set_axis(A.index)
    described = A.assign(gene="TTN", chrom="chr1", startUpBSE=places["end"], endDownBSE=places["start"])
    relabelled(described, "TTN:-:chr1:{b}:{a}").to_csv(tmp_path / "profiler.tsv", sep="\t", index_label="id")
    named = relabelled(places.iloc[:, :3].join(A), "hsa_circ_{a}")
    named.to_csv(tmp_path / "named.tsv", sep="\t", index_label="id")
    combined = load({"a": tmp_path / "profiler.tsv", "b": tmp_path / "named.tsv"})
    assert_same(table_of(combined, 0), A)
    assert_same(table_of(combined, 1), A)
    assert set(combined.hosts["gene"]) == {"TTN"}
    assert_same(table_of(load({"a": tmp_path / "named.tsv", "b": named[NAMES]})), named[NAMES])


def test_exon_numbers_never_pass_for_reads(tmp_path, shared):
    with pytest.raises(InputError, match="number of exons in the place of MapSplice's reads"):
        load(files={"m": write_each(tmp_path, "mapsplice.bed", A, BY_POSITION)})
    paths = sorted((shared / "data/circrna/ms_leukocytes/circexplorer2").iterdir())[:4]
    tables = [pd.read_csv(path, sep="\t", header=None, nrows=400) for path in paths]
    ids = [t[0] + ":" + t[1].astype(str) + "-" + t[2].astype(str) for t in tables]
    exons, reads = (
        pd.concat([t[at].groupby(i).max() for t, i in zip(tables, ids, strict=True)], axis=1, keys=NAMES).fillna(0)
        for at in (9, 12)
    )
    with pytest.raises(InputError, match="numbers of exons"):
        load({"a": exons})
    assert load({"a": reads}).counts[0].sum() == reads.to_numpy().sum()


def test_copies_of_a_sample_stop_the_run(tmp_path):
    with pytest.raises(InputError, match=r"'b'.*'s00', 's03' have identical counts"):
        load({"a": A, "b": B.assign(s03=B["s00"])})
    paths = write_each(tmp_path, "bed", A, BY_NUMBER)
    with pytest.raises(InputError, match="gives it for 's00', 's03'"):
        load(files={"a": [*paths[:3], tmp_path / ".." / tmp_path.name / paths[0].name]})
    paths[3].write_text("".join(reversed(paths[1].read_text().splitlines(keepends=True))))
    with pytest.raises(InputError, match="'s01', 's03' have identical counts"):
        load(files={"a": paths})
    assert load({"a": pd.DataFrame(1, A.index[:3], NAMES)}).counts[0].sum() == 12


@pytest.mark.parametrize(
    "text", ["", "\n", "##Sample: x\n", "circRNA_ID\tchr\tcircRNA_start\n", "Chr\tStart\tEnd\ts02\n"]
)
def test_a_sample_in_which_a_tool_found_nothing_has_zeros(tmp_path, text):
    paths = write_each(tmp_path, "bed", A, BY_NUMBER)
    paths[2].write_text(text)
    combined = load(files={"a": paths})
    assert_same(table_of(combined), A.assign(s02=0).loc[lambda table: table.any(axis=1)])
    assert combined.notes == ["a found no circRNA in 's02'."]


def test_a_sample_that_one_tool_lacks_in_circomparas_file(tmp_path):
    rows = [("x", "s00", 3), ("x", "s01", 4), ("y", "s01", 5)]
    line = 'chr1\t{}\tbacksplice\t10\t90\t{}\t+\t.\tsample_id "{}";\n'
    (tmp_path / "circrnas.gtf").write_text("".join(line.format(tool, n, sample) for tool, sample, n in rows))
    combined = load(dict.fromkeys("xy", tmp_path / "circrnas.gtf"), samples=NAMES[:2])
    assert [matrix.toarray().tolist() for matrix in combined.counts] == [[[3, 4]], [[0, 5]]]


def test_estimates_are_rounded_on_request_and_normalised_values_never(tmp_path):
    estimates = A + np.random.default_rng(0).uniform(0, 0.4, A.shape) * (A % 3 == 1)
    with on_command_line(), pytest.raises(InputError, match=r"in sample 's0.' is .* pass --round"):
        load({"a": estimates})
    assert_same(table_of(load({"a": estimates}, rounding=True)), A)
    with pytest.raises(InputError, match="normalised"):
        load({"a": A / A.sum() * 1e6}, rounding=True)
    header = "target_id length eff_length est_counts tpm\nENST00000456328 900 700 55.5 1.5\n"
    paths = write_each(tmp_path, "abundance.tsv", estimates, "chr1:{z}-{b}:- 600 400 {n} 0.7", header)
    assert_same(table_of(load(files={"psirc": paths}, rounding=True)), A)


def test_segemehl_counts_each_pair_once_and_long_circles_too(tmp_path):
    """The lines are as segemehl 0.3.4 writes them for circles of 2001-3000 and 10001-50000."""
    (tmp_path / "s.sngl.bed").write_text(
        'track name="SingleSplit:A1" description="segemehl sngl pred for 1.fa" visibility=2 itemRgb="On"\n'
        "chr1\t2000\t3000\tA1;C;a;1\t1\t+\nchr1\t2000\t3000\tA1;C;a;2\t1\t-\nchr1\t2000\t3000\tA1;C;b;2\t1\t-\n"
        "chr1\t4000\t5000\tA1;R;c;1\t1\t+\n"
    )
    assert "trns.txt" in read_circ_counts(tmp_path / "s.sngl.bed", "tool").notes[0]
    (tmp_path / "s.trns.txt").write_text(
        "chr1,49941,+,1,60,0,1\tchr1,10001,+,61,40,0,1\td\nchr1,10001,-,1,60,0,1\tchr1,49961,-,61,40,0,1\td\n"
        "chr1,10001,-,1,45,0,1\tchr1,49946,-,46,55,0,1\te\nchr1,10001,+,1,45,0,1\tchr1,49946,+,46,55,0,1\tlinear\n"
        "chr1,49941,+,1,60,0,1\tchr2,10001,+,61,40,0,1\tfusion\n"
    )
    combined = combine({"tool": read_circ_counts(tmp_path / "s.sngl.bed", "tool")}, {}, False)
    assert dict(zip(combined.features, combined.counts[0].sum(axis=1), strict=True)) == {
        "chr1:2001-3000": 2,
        "chr1:10001-50000": 2,
    }
    assert not combined.notes


def test_linear_and_mapped_reads_come_from_the_tools_files(shared):
    folder = shared / "data/formats/circrna/ciriquant"
    paths = [folder / "SRR12794713.gtf", folder / "SRR12794716.gtf"]
    combined = load(files={"q": paths}, samples=NAMES[:2])
    linear = combined.linear_reads(np.arange(len(combined.features)))[:, :, 0]
    assert linear[list(combined.features).index("chr1:9931891-9934860:-"), 0] == 141
    np.testing.assert_array_equal(np.isnan(linear), combined.counts[0].toarray() == 0)
    assert combined.mapped_reads[0] == 92808736
    ciri = combine({"c": read_circ_counts(folder.parent / "ciri2/SRR12794713.ciri2.txt", "c")}, {}, False)
    assert ciri.linear_reads(np.flatnonzero(ciri.features == "chr21:14968297-15043574:-")).item() == 78
    assert ciri.mapped_reads is None


def test_dccs_linear_counts_are_read_from_beside_its_counts(tmp_path):
    (tmp_path / "CircRNACount").write_text("Chr\tStart\tEnd\ts00\ts01\n1\t5\t90\t3\t0\n1\t7\t99\t1\t2\n")
    (tmp_path / "LinearCount").write_text("Chr\tStart\tEnd\ts00\ts01\n1\t5\t90\t0\t40\n")
    combined = load({"dcc": tmp_path / "CircRNACount"}, samples=["s01", "s00"])
    np.testing.assert_array_equal(combined.linear_reads(np.arange(2))[:, :, 0], [[40, 0], [np.nan, np.nan]])
    with pytest.raises(InputError, match="holds linear reads"):
        load({"dcc": tmp_path / "LinearCount"}, samples=NAMES[:2])
