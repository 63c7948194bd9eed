import numpy as np
import pytest
from sklearn.decomposition import PCA

import techrep
from techrep.report.circrna import content
from techrep.report.circrna.content import CONTENT

CONDITION = "condition,<i>KO</i>,WT"


def test_the_figures_show_the_results(circrna):
    result = circrna[0]
    charts, table = CONTENT.drawn(result), result.results.set_index("feature")
    unchanged, down, up = charts["volcano"].panels[0].marks
    names = [label.split("\n")[0] for label in up.hover]
    assert set(names) == set(table.query("p_adjusted <= 0.1 and log2_fold_change > 0").index)
    np.testing.assert_allclose([up.x, 10**-up.y], table.loc[names, ["log2_fold_change", "p_value"]].T)
    assert len(unchanged.x) + len(down.x) + len(up.x) == charts["p_values"].panels[0].marks[0].length.sum() == 150

    reference, raised = charts["pca"].panels[0].marks
    sizes = result.offsets["size"].to_numpy().reshape(12, 3)
    values = np.log2(1 + (result.counts / sizes * sizes.mean(axis=0)).mean(axis=2)).T
    first = np.abs(PCA(1, svd_solver="full").fit_transform(values)[:, 0])
    is_reference = result.samples["condition"] == "WT"
    np.testing.assert_allclose(np.abs([*reference.x, *raised.x]), [*first[is_reference], *first[~is_reference]])

    means = charts["top_hits"].panels[0].marks[1].y
    assert charts["top_hits"].panels[0].x.ticks == {0: "WT", 1: "<i>KO</i>"}
    assert 6 < means[3] / means[0] < 15


@pytest.mark.parametrize(
    ("rate", "answer"), [(0.01, "Cautious"), (0.05, "Calibrated"), (0.2, "Not calibrated"), (None, "Not checked")]
)
def test_the_answer_says_whether_the_test_is_calibrated(circrna, monkeypatch, rate, answer):
    result = circrna[0]
    rows = rate and [row | {"p_below_0.05": rate} for row in result.summary["calibration"]]
    monkeypatch.setitem(result.summary, "calibration", rows)
    page = content.page(result, {})
    assert page.findings[-1].figure == answer
    changed = (result.results["p_adjusted"] <= 0.1).sum()
    assert page.headline == f"{changed} circRNAs changed relative to the typical circRNA: <i>KO</i> vs WT (condition)"


@pytest.mark.parametrize(
    ("tools", "options", "said"),
    [
        (1, {"design": "~ age", "contrasts": "age"}, ["Up with age", "at least 1 tool ", "for each unit of age"]),
        (
            3,
            {"design": "~ condition * sex", "contrasts": [f"{CONDITION},sex,m,f", "sex,m,f,condition=WT"], "fdr": 1e-3},
            ["Positive interaction", "m vs f (sex) in WT", "at most 0.001", "No circRNA changed"],
        ),
        (
            2,
            {"design": "~ condition", "contrasts": CONDITION, "variant": "paper", "test": "wald"},
            ["random intercept for tool", "Wald", "counted as zero", "too many small p-values"],
        ),
        (
            2,
            {"design": "~ condition + (1|sex)", "contrasts": CONDITION, "library_size": "age"},
            ["taken from the column age", "Not checked", "All backsplice reads together, relative to age"],
        ),
        (2, {"design": "~ condition * sex", "contrasts": "condition:sex"}, ["any difference by condition by sex"]),
        (2, {"design": "~ condition", "contrasts": CONDITION, "lfc_threshold": 1}, ["more than 2-fold", "beyond 1"]),
    ],
)
def test_every_kind_of_design_is_described(experiment, text_of, tmp_path, tools, options, said):
    samples, counts = experiment
    techrep.glmm_de(samples, dict(list(counts.items())[:tools]), threads=1, outdir=tmp_path, **options)
    text = text_of(tmp_path / "report.html")
    assert [words for words in said if words not in text] == []


def test_two_samples_a_side_and_one_circrna_get_a_report(experiment, text_of, tmp_path):
    samples, counts = experiment
    counts = {tool: table.iloc[7:8] for tool, table in counts.items()}
    techrep.glmm_de(samples[4:8], counts, design="~ condition", contrasts=CONDITION, threads=1, outdir=tmp_path)
    assert "Of 1 circRNA tested" in text_of(tmp_path / "report.html")


def test_a_long_table_keeps_the_strongest_results_and_says_so(circrna, monkeypatch):
    monkeypatch.setattr(content, "TABLE_ROWS", 10)
    (table,) = content.page(circrna[0], {}).sections[1].items
    assert table.frame["p"].tolist() == circrna[0].results["p_value"].nsmallest(10).tolist()
    assert "results.tsv has all 150" in table.caption
