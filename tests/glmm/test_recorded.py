"""The results of each design are those of the last change. See tests/recorded.py."""

import numpy as np
import pandas as pd
import pytest

from techrep.steps.demo_circrna import SENSITIVITY, write_demo_inputs
from tests.glmm.cases import analyse, generated, real_data

TABLES = "results", "ratios", "sample_checks", "power", "offsets", "variances", "tool_effects", "calibration"


@pytest.fixture
def changes_in(changes):
    def check(*inputs, **options):
        result = analyse(*inputs, **options)
        summary = {key: value for key, value in result.summary.items() if key not in ("settings", "versions")}
        return changes({name: getattr(result, name) for name in TABLES} | {"summary": summary}, tolerance=1e-4)

    return check


@pytest.fixture(scope="module")
def mice(shared):
    samples, counts = real_data(shared)
    return samples, {tool: table[table.index.str.match("(chr)?1[01]?:")] for tool, table in counts.items()}


def test_host_genes_and_shuffled_labels(changes_in, tmp_path):
    write_demo_inputs(tmp_path)
    linear = pd.read_csv(tmp_path / "linear.tsv", sep="\t", index_col=0).astype(float)
    linear.iloc[::9, 2], linear.iloc[::50] = np.nan, 0
    counts, checks = {tool: tmp_path / f"{tool}.tsv" for tool in SENSITIVITY}, {"check_calibration": True}
    assert not changes_in(
        tmp_path / "samples.tsv", counts, "~ sex + condition", linear=linear, permutations=3, **checks
    )


def test_nested_intercepts(changes_in, mice):
    assert not changes_in(*mice, "~ tissue + condition + (1|age_days/mouse)")


def test_any_difference_within_mice(changes_in, mice):
    assert not changes_in(*mice, "~ mouse + tissue", "tissue")


@pytest.mark.parametrize("test", ["lrt", "wald"])
def test_the_papers_model(changes_in, mice, test):
    assert not changes_in(mice[0].query("tissue == 'Liver'").iloc[5:15], mice[1], variant="paper", test=test)


def test_a_threshold_where_many_fall(changes_in):
    effect = np.outer(np.where(np.arange(400) % 5 < 2, -1.2, 0), np.repeat([1, 0], 3))
    assert not changes_in(*generated(1, per_group=3, effect=effect), lfc_threshold=0.5)


def test_few_reads_of_one_tool(changes_in):
    assert not changes_in(*generated(2, per_group=3, log_mean=0.5, tools="a"))


def test_a_swap_a_noisy_sample_and_an_unrecorded_factor(changes_in):
    rng, group = np.random.default_rng(0), np.repeat([1, 0], 8)
    group[[0, 8]] = 0, 1
    effect = np.outer(rng.normal(0, 1.2, 400) * (rng.random(400) < 0.2), group)
    effect += np.outer(rng.normal(0, 0.5, 400), np.arange(16) % 2)
    effect[:, 5] += rng.normal(0, 0.8, 400)
    assert not changes_in(*generated(3, per_group=8, log_mean=3.5, effect=effect))
