"""What the fold changes are relative to, when many circRNAs move one way."""

import numpy as np
import pandas as pd
import pytest
from glmm.cases import analyse, generated, real_data, write_inputs

from techrep import InputError


def shifted(share, fold):
    """Samples with their depth as mapped_reads, and counts in which the first circRNAs change in KO."""
    effect = np.zeros((1500, 10))
    effect[: round(share * 1500), :5] = np.log(fold)
    samples, unchanged = generated(n=1500, per_group=5)
    depth = unchanged["a"].sum() * np.random.default_rng(0).lognormal(7, 0.08, 10)
    return samples.assign(mapped_reads=depth.round()), generated(n=1500, per_group=5, effect=effect)[1]


@pytest.mark.parametrize(("share", "fold"), [(0.6, 1 / 3), (0.85, 1 / 3), (0.6, 4), (0.6, 1 / 2)])
def test_mapped_reads_settle_which_circrnas_stayed(share, fold):
    result = analyse(*shifted(share, fold))
    called = result.results.query("p_adjusted <= 0.1")
    assert len(called) > 0.4 * share * 1500
    assert (called.index >= share * 1500).mean() <= 0.1
    assert called["log2_fold_change"].median() == pytest.approx(np.log2(fold), abs=0.2)
    assert result.summary["relative_to"] == "the circRNAs that kept pace with mapped_reads"
    overall = result.summary["contrasts"]["condition_KO_vs_WT"]["overall"]
    assert overall["ci_low"] < np.log2(1 - share + share * fold) < overall["ci_high"]


@pytest.mark.parametrize("contrast", ["condition,KO,WT", "condition"])
def test_two_readings_stop_the_run_when_nothing_settles_them(contrast):
    samples, counts = shifted(0.6, 1 / 3)
    with pytest.raises(InputError, match=r"two readings.*[23]\.\d-fold.*library_size="):
        analyse(samples[["condition"]], counts, contrasts=contrast)


@pytest.mark.parametrize("fold", [1 / 2, 1 / 3, 1 / 8, 3])
def test_three_in_ten_moving_one_way_need_no_mapped_reads(fold):
    samples, counts = shifted(0.3, fold)
    results = analyse(samples[["condition"]], counts).results
    assert abs(results["log2_fold_change"][450:].median()) < 0.08
    assert (results.query("p_adjusted <= 0.1").index >= 450).mean() < 0.13


def test_a_contrast_with_two_readings_is_withheld_alone(cli, tmp_path):
    effect = np.zeros((800, 12))
    effect[:400, :4], effect[-30:, 4:8] = np.log(1 / 3), np.log(4)
    samples, counts = generated(n=800, per_group=6, log_mean=3.5, effect=effect)
    samples["condition"] = np.repeat(["KO", "HET", "WT"], 4)
    model = "--design", "~ condition", "--contrast", "condition,KO,WT", "--contrast", "condition,HET,WT"
    done = cli("glmm-de", *write_inputs(tmp_path, samples, counts), *model, "--outdir", tmp_path / "out", fails=True)
    assert done.returncode == 3
    assert "condition_KO_vs_WT is withheld: the counts allow two readings" in done.stderr
    delivered, withheld = (rows for _, rows in pd.read_csv(tmp_path / "out/results.tsv", sep="\t").groupby("contrast"))
    assert (delivered["p_adjusted"][-30:] <= 0.1).sum() > 26
    assert set(withheld["status"]) <= {"withheld", "filtered"}
    assert withheld[["log2_fold_change", "p_value", "ci_low"]].isna().all(axis=None)
    assert "This comparison has no results" in (tmp_path / "out/report.html").read_text()
    guide = pd.read_excel(tmp_path / "out/results.xlsx", sheet_name="Columns", index_col=0)["meaning"]
    assert "is withheld" in guide["Sheet condition_KO_vs_WT"]


def test_a_change_of_every_circrna_is_included():
    result = analyse(*shifted(1, 1 / 3))
    assert result.results["log2_fold_change"].median() == pytest.approx(np.log2(1 / 3), abs=0.2)
    assert "the typical circRNA itself changed 0.3" in result.summary["warnings"][0]
    means = result.normalized_counts.mean()
    assert means[:5].mean() / means[5:].mean() == pytest.approx(1 / 3, rel=0.15)


def test_the_baseline_follows_the_totals_without_a_jump():
    samples, counts = generated(n=300, per_group=4, tools="a")
    depth = counts["a"].sum() * np.random.default_rng(0).lognormal(7, 0.15, 8)
    medians, widths = [], []
    for rise in np.arange(0, 1.7, 0.1):
        results = analyse(samples.assign(mapped_reads=depth * np.repeat([np.exp(rise), 1], 4)), counts).results
        medians.append(results["log2_fold_change"].median() * np.log(2))
        widths.append(results["se"].median())
    assert abs(medians[0]) < 0.05
    assert medians[-1] == pytest.approx(-1.6, abs=0.25)
    assert np.abs(np.diff(medians)).max() < 0.25
    assert max(widths) > 1.15 * widths[0]


def test_a_stricter_filter_moves_no_fold_change():
    samples, counts = shifted(0.2, 3)
    every, abundant = (analyse(samples, counts, min_reads=n).results["log2_fold_change"] for n in (6, 1000))
    assert 0 < abundant.count() < 100
    np.testing.assert_allclose(abundant.dropna(), every[abundant.notna()], atol=1e-9)


def test_real_livers_against_hearts(shared):
    samples, counts = real_data(shared)
    chosen = samples.query("condition == 'WT' and tissue != 'Colon'").groupby("tissue").head(4)
    typical, per_fragment = (
        analyse(table, counts, "~ tissue", "tissue,Liver,Heart").results["log2_fold_change"].median()
        for table in (chosen[["tissue"]], chosen)
    )
    assert abs(typical) < 0.5
    assert -2.5 < per_fragment < -1


def test_tissues_differ_widely_and_have_one_reading(shared):
    samples, counts = real_data(shared)
    summary = analyse(samples.query("condition == 'WT'")[["tissue"]], counts, "~ tissue", "tissue").summary
    assert summary["contrasts"]["tissue"]["discoveries"] > 500


def test_linear_reads_stand_in_for_mapped_reads(shared):
    folder = shared / "data/circrna/ms_leukocytes"
    samples = real_data(shared, "ms_leukocytes")[0]
    found = [
        analyse(table, sheet=folder / "sheet.tsv", contrasts="condition,MS,HC", min_reads=200).summary["contrasts"]
        for table in (samples, samples[["condition"]])
    ]
    mapped, linear = (contrasts["condition_MS_vs_HC"]["overall"] for contrasts in found)
    assert (mapped["relative_to"], linear["relative_to"]) == ("mapped_reads", "linear reads")
    assert linear["log2_fold_change"] == pytest.approx(mapped["log2_fold_change"], abs=0.25)


@pytest.mark.parametrize("seed", range(8))
def test_wide_changes_in_both_directions_are_not_taken_for_two_readings(seed):
    change = np.random.default_rng(100 + seed).normal(0, 0.5, 200)
    table = analyse(*generated(seed, 200, 3, effect=np.outer(change, np.repeat([1, 0], 3)))).results
    assert abs((table["log2_fold_change"] - change / np.log(2)).median()) < 0.25
