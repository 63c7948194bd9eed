"""Most circRNAs moving one way."""

import numpy as np
import pytest
from glmm.cases import analyse, generated, real_data

from techrep import InputError


def shifted(share, fold):
    """Samples with their depth as mapped_reads, and counts in which the first circRNAs change in KO."""
    effect = np.zeros((1500, 10))
    effect[: round(share * 1500), :5] = np.log(fold)
    samples, unchanged = generated(n=1500, per_group=5)
    depth = unchanged["a"].sum() * np.random.default_rng(0).lognormal(7, 0.08, 10)
    return samples.assign(mapped_reads=depth.round()), generated(n=1500, per_group=5, effect=effect)[1]


@pytest.mark.parametrize(("share", "fold"), [(0.6, 1 / 3), (0.85, 1 / 3), (0.6, 4), (0.6, 1 / 2), (0.35, 1 / 4)])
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


def test_a_change_of_every_circrna_is_reported():
    summary = analyse(*shifted(1, 1 / 2)).summary
    assert summary["relative_to"] == "the typical circRNA"
    assert "changed 0.5" in summary["warnings"][0] or "changed 0.4" in summary["warnings"][0]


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
