"""The user's column names collide with none of techrep's, and a report holds only what was asked for."""

import pandas as pd
import pytest

import techrep
from techrep.report.circrna.content import CONTENT


@pytest.fixture
def analyse(pytestconfig):
    assets = pytestconfig.rootpath / "assets" / "test"
    samples = pd.read_csv(assets / "circrna_samples.tsv", sep="\t")
    counts = {tool: assets / f"circrna_{tool}.tsv" for tool in ("first", "second", "third")}

    def run(columns, design="~ condition", **options):
        table = samples.assign(**columns)
        return techrep.glmm_de(table, counts, design=design, contrasts="condition,KO,WT", threads=1, **options)

    return run


@pytest.mark.parametrize("name", ["gene", "feature"])
def test_a_random_intercept_keeps_its_variance_whatever_its_name(analyse, name):
    plain, named = (analyse({one: list("abcdabcd")}, f"~ condition + (1|{one})") for one in ("litter", name))
    pd.testing.assert_frame_equal(named.variances.rename(columns={f"{name}_": "litter"}), plain.variances)


def test_a_report_holds_no_path_and_no_other_column(analyse, tmp_path, pytestconfig):
    gene = 'chr1\ttest\t{}\t10000\t10500\t.\t+\t.\tgene_id "G1"; transcript_id "T1"; gene_name "Host";\n'
    (gtf := tmp_path / "jane_roe.gtf").write_text(gene.format("gene") + gene.format("exon"))
    columns = {"batch": ["jane_roe", "john_doe"] * 4}
    result = analyse(columns, gtf=gtf, check_calibration=True, outdir=tmp_path / "out")
    mailed = "".join(path.read_text() for path in map((tmp_path / "out").joinpath, CONTENT.files(None)))
    assert [text for text in ("jane_roe", str(tmp_path), str(pytestconfig.rootpath)) if text in mailed] == []
    assert set(CONTENT.charts(result)) <= set(CONTENT.figure_names)
