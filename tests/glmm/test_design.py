"""Formulas, contrasts, and the experiments that must be refused."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from techrep import InputError
from techrep.glmm.design import Comparison, is_estimable, null_basis
from techrep.glmm.formula import parse_formula
from techrep.glmm.nesting import between_subjects
from techrep.glmm.permutations import permuted_designs
from techrep.steps.circrna.experiment import load_experiment

TABLE = pd.DataFrame(
    {
        "sample": [f"s{at:02}" for at in range(12)],
        "condition": ["KO", "WT"] * 6,
        "tissue": ["liver"] * 8 + ["heart"] * 4,
        "batch": [1, 1, 2, 2, 3, 3] * 2,
        "age (days)": [50, 61, 72, 55, 90, 64, 70, 58, 81, 66, 53, 77],
        "mouse": [1, 2, 3, 4, 5, 6] * 2,
        "pair": np.repeat(np.arange(6), 2),
        "cage": ["a", "b"] * 6,
    }
)
KO, HEART, AGE = 1.0 * (TABLE["condition"] == "KO"), 1.0 * (TABLE["tissue"] == "heart"), TABLE["age (days)"]


def load(design, contrast="condition,KO,WT", table=TABLE):
    return load_experiment(table, design, [contrast], None)


@pytest.mark.parametrize(
    ("design", "contrast", "name", "expected"),
    [
        ("~ condition * tissue + `age (days)`", "condition,KO,WT", "condition_KO_vs_WT", 2 + 5 / 2),
        (
            "~ condition * tissue + `age (days)`",
            "Condition, wt, ko, tissue=heart",
            "condition_WT_vs_KO_in_tissue_heart",
            -7,
        ),
        ("~ 0 + condition:tissue + `age (days)`", "tissue,heart,liver,condition=WT", None, 3),
        ("~ tissue / condition + `age (days)`", "condition,KO,WT,tissue,heart,liver", None, 5),
        ("count ~ condition * tissue + `age (days)` + (1|pair)", "age (days)", "age (days)", 0.1),
    ],
)
def test_a_contrast_estimates_what_it_names(design, contrast, name, expected):
    built = load(design, contrast).design
    truth = (1 + 2 * KO + 3 * HEART + 5 * KO * HEART + 0.1 * AGE).to_numpy()
    coefficients = np.linalg.lstsq(built.matrix, truth, rcond=None)[0]
    (only,) = built.contrasts
    assert only.weights[0] @ coefficients == pytest.approx(expected)
    assert name in (None, only.name)
    # Samples that are not compared get a slope of their own.
    assert built.residual_df == (7 if only.groups.any(axis=0).all() else 6)
    np.testing.assert_allclose(only.weights @ null_basis(only.weights), 0, atol=1e-12)


@pytest.mark.parametrize(
    ("design", "contrast", "random"),
    [
        ("~ condition + mouse", "condition,KO,WT", ["mouse"]),
        ("~ condition / subject + condition:time", "condition", ["condition:subject"]),
        ("~ condition * subject + time", "condition,KO,WT", ["condition:subject"]),
        ("~ 0 + condition:factor(n) + time", "condition,KO,WT", ["condition:n"]),
        ("~ mouse + numeric(weight)", "weight", ["mouse"]),
        ("~ mouse + condition * time", "condition,KO,WT,time,late,early", []),
        ("~ condition / subject + condition:time", "time,late,early,condition=KO", []),
        ("~ condition / time", "condition,KO,WT", []),
        ("~ pair + condition", "condition,KO,WT", []),
    ],
)
def test_subjects_within_the_compared_groups_are_random(design, contrast, random):
    number = (TABLE["mouse"] - 1) // 2
    table = TABLE.assign(subject=number, n=number, time=np.repeat(["early", "late"], 6), weight=TABLE["mouse"] ** 2)
    experiment = load(design, contrast, table)
    assert list(experiment.design.factors) == list(experiment.made_random) == random
    assert all(len(set(levels)) == 6 for levels in experiment.design.factors.values())


def test_a_third_group_links_batches_that_the_compared_groups_do_not_share():
    table = TABLE.assign(condition=["KO", "HET"] * 3 + ["WT", "HET"] * 3, run=np.repeat([1, 2], 6))
    design = load("~ run + condition", table=table).design
    truth = 2.0 * (table["condition"] == "KO") + 5 * table["run"]
    assert design.weights[0] @ np.linalg.lstsq(design.matrix, truth, rcond=None)[0] == pytest.approx(2)
    assert not design.factors


def test_numbered_batches_are_a_factor_unless_declared():
    assert load("~ batch + condition").design.residual_df == 8
    assert load("~ numeric(batch) + condition").design.residual_df == 9
    assert load("~ batch + condition", "batch,3,1").design.contrasts[0].groups.sum() == 8
    assert load("~ batch + condition", "batch").design.residual_df == 8


@pytest.mark.parametrize(
    ("design", "contrast", "message"),
    [
        ("~ cage + tissue + condition", "condition,KO,WT", "confounded: condition_KO_vs_WT .* cage.*'KO/a', 'WT/b'"),
        ("~ cage + condition", "condition,KO,WT", "No analysis can separate the two.* the same cage"),
        ("~ batch * tissue", "batch:tissue", "cannot be told from batch:tissue.*Some combinations have no samples"),
        ("~ condition + (1|cage)", "condition,KO,WT", r"confounded: \(1\|cage\)"),
        ("~ condition * pair", "condition,KO,WT", "no replicates.*'s00'"),
        ("~ tissue", "condition,KO,WT", "no fixed term 'condition'"),
        ("~ condition + tissue", "condition,KO,WT,tissue,heart,liver", "needs the term condition:tissue"),
        ("~ condition", "condition,KO,HET", "no sample has condition 'HET'.*'KO', 'WT'"),
        ("~ condition", "condition,KO,KO", "two different levels"),
        ("~ condition", "condition,KO", "two different levels"),
        ("~ condition + sex", "condition,KO,WT", "no column 'sex'"),
        ("~ condition + tool", "condition,KO,WT", "'tool' cannot be a fixed term"),
        ("~ condition + (tissue|mouse)", "condition,KO,WT", "random slopes are not supported"),
        ("~ condition +", "condition,KO,WT", "not a valid formula"),
    ],
)
def test_faulty_designs_are_named(design, contrast, message):
    with pytest.raises(InputError, match=message):
        load(design, contrast)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("condition", "", "'condition' is missing for the samples 's03'"),
        ("tissue", "NA", "'tissue' is missing for the samples 's03'"),
        ("condition", "wt", "differ only in letter case"),
        ("age (days)", "NA", "is missing for the samples 's03'"),
        ("age (days)", "55 d", "mixes numbers with text"),
        ("sample", "s04", "more than one row has the sample 's04'"),
    ],
)
def test_faulty_sample_tables_are_named(column, value, message):
    table = TABLE.astype(str)
    table.loc[3, column] = value
    with pytest.raises(InputError, match=message):
        load("~ `age (days)` + tissue + condition", table=table)


@pytest.mark.parametrize(
    "template",
    ["open('{}', 'w')", "{{open('{}', 'w')}}", "C(open('{}', 'w'))", "`open('{}', 'w')`", "(1|open('{}', 'w'))"],
)
def test_a_design_cannot_run_code(tmp_path, template):
    with pytest.raises(InputError):
        load("~ condition + " + template.format(tmp_path / "made"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("design", ["~" + "*".join("abcdefghijklmnop"), "~ (a+b+c)**9", "~" + "a+" * 1000 + "a"])
def test_a_huge_design_is_refused(design):
    with pytest.raises(InputError):
        parse_formula(design)


@given(st.lists(st.sampled_from([*"ab+-*:/()01|~` ", "C(", "(1|a)"]), max_size=12).map("".join))
def test_any_text_is_a_formula_or_a_message(text):
    try:
        formula = parse_formula(text)
    except InputError as error:
        assert "Design" in str(error)
    else:
        assert all(name in text for name in formula.variables)


def shuffles(design):
    experiment = load(design)
    designs = permuted_designs(
        experiment.variables, experiment.formula, experiment.comparisons[0], 1000, np.random.default_rng(0)
    )
    return np.array([permuted.contrasts[0].groups[0] for permuted in designs])


@pytest.mark.parametrize(
    ("design", "block", "count"),
    [("~ tissue + condition", "tissue", 70 * 6 // 2 - 1), ("~ condition + (1|pair)", "pair", 2**6 // 2 - 1)],
)
def test_labels_are_shuffled_within_blocks(design, block, count):
    labels = shuffles(design)
    assert len(labels) == count
    assert (pd.DataFrame(labels.T).groupby(TABLE[block]).mean() == 0.5).all(axis=None)


def test_the_samples_of_one_subject_are_shuffled_together():
    labels = shuffles("~ condition + (1|mouse)")
    assert len(labels) == 20 // 2 - 1
    np.testing.assert_array_equal(labels[:, :6], labels[:, 6:])


def test_a_nested_intercept_is_one_for_each_level_and_one_for_each_combination():
    factors = load("~ condition + (1|tissue/batch)").design.factors
    assert {name: len(set(levels)) for name, levels in factors.items()} == {"tissue": 2, "tissue:batch": 5}
    assert list(parse_formula("~ a + (1 | b:c) + (1|d/e/f)").random) == ["b:c", "d", "d:e", "d:e:f"]


@pytest.mark.parametrize(
    ("contrast", "differences", "groups"),
    [("batch", 2, 3), ("batch:condition", 2, 6), ("condition,KO,WT,batch", 2, 6), ("batch,condition=KO", 2, 3)],
)
def test_any_difference_spans_the_levels(contrast, differences, groups):
    (only,) = load("~ condition * batch", contrast).design.contrasts
    assert (np.linalg.matrix_rank(only.weights), len(only.groups), only.is_signed) == (differences, groups, False)


@pytest.mark.parametrize(
    ("longest", "beyond"),
    [("a" * 1_000, "a"), ("+".join("a" * 24), "+a"), ("a*b:c*d:e:f:g:h:i", ":j")],
    ids=["characters", "names", "products"],
)
def test_a_formula_may_reach_each_limit(longest, beyond):
    assert parse_formula(longest).terms
    with pytest.raises(InputError, match="limit"):
        parse_formula(longest + beyond)


def test_a_design_may_have_2000_columns():
    table = pd.DataFrame({"a": np.arange(50) % 40, "b": np.arange(50)}).astype(str).assign(x=np.arange(50.0))
    assert is_estimable(table, parse_formula("~ a:b"), Comparison((("a", "0", "1"),))) is False
    with pytest.raises(InputError, match="2,001 columns"):
        is_estimable(table, parse_formula("~ a:b + x"), Comparison((("x",),)))


@pytest.mark.parametrize(
    ("text", "message"), [("~ log(a)", r"use 'log\(\)'"), ("~ a^2", r"use '\^'"), ("~ (a)(b)", "valid")]
)
def test_what_a_formula_cannot_hold_is_named(text, message):
    with pytest.raises(InputError, match=message):
        parse_formula(text)


def test_a_formula_declares_factors_and_numbers():
    assert parse_formula("~ C(a) + factor(b) + numeric(c) + d").declared == {
        "a": "factor",
        "b": "factor",
        "c": "numeric",
    }


def test_differences_are_on_the_scale_of_two_equal_groups():
    """A slope on 0 and 1, and any difference between two levels, are the same comparison."""
    table = TABLE.assign(dose=2.5 + 7 * KO)
    found = [
        load(*given, table).design
        for given in (("~ condition", "condition,KO,WT"), ("~ condition", "condition"), ("~ numeric(dose)", "dose"))
    ]
    for design in found:
        assert abs(design.contrasts[0].differences[0] @ np.linalg.lstsq(design.matrix, KO)[0]) == pytest.approx(1)
        np.testing.assert_allclose(design.matrix.T @ design.matrix / 12, np.eye(2), atol=1e-12)


def test_other_factors_count_their_levels_equally_and_other_numbers_stand_at_their_mean():
    design = load("~ condition * batch + condition * `age (days)`").design
    truth = KO * (TABLE["batch"] ** 2 + 0.1 * AGE)
    assert design.weights[0] @ np.linalg.lstsq(design.matrix, truth)[0] == pytest.approx(14 / 3 + 0.1 * AGE.mean())


def test_the_blocks_are_the_largest_factor_that_no_contrast_depends_on():
    assert load("~ tissue + pair + condition").design.blocks.tolist() == TABLE["pair"].tolist()
    assert load("~ tissue + pair + condition + (1|mouse)").design.between_df("mouse") == 2
    assert load("~ condition + `age (days)`").design.blocks is None


def test_samples_that_are_not_compared_do_not_move_the_estimate():
    table = TABLE.assign(condition=[*["KO", "WT"] * 3, "KO", "KO", *["HET"] * 4])
    design = load("~ batch + `age (days)` + condition", table=table).design
    assert design.members.tolist() == [[True] * 8 + [False] * 4]
    np.testing.assert_allclose(design.matrix[8:] @ design.weights[0], 0, atol=1e-9)


def test_a_combination_with_no_samples_is_named():
    table = TABLE.assign(tissue=["heart", "liver", *["liver"] * 10])
    with pytest.raises(InputError, match="no sample has condition 'WT' and tissue 'heart'"):
        load("~ condition + tissue", "condition,KO,WT,tissue=heart", table)


def test_only_the_compared_labels_are_shuffled_and_no_more_often_than_asked():
    experiment = load("~ batch + `age (days)`", "batch,1,2")
    given = experiment.variables, experiment.formula, experiment.comparisons[0]
    designs = list(permuted_designs(*given, 5, np.random.default_rng(0)))
    assert [design.members[0].tolist() for design in designs] == [(TABLE["batch"] < 3).tolist()] * 5


@pytest.mark.parametrize(
    ("design", "difference", "random"),
    [
        ("~ two + dose", ("dose",), []),
        ("~ three + dose3", ("dose3",), ["three"]),
        ("~ each + condition", ("condition", "KO", "WT"), []),
        ("~ cage + condition", ("condition", "KO", "WT"), []),
        ("~ weight + condition", ("condition", "KO", "WT"), []),
    ],
)
def test_only_a_factor_with_replicates_and_more_levels_than_groups_becomes_random(design, difference, random):
    number = np.arange(12)
    table = TABLE.assign(dose=number % 2 * 1.0, dose3=number % 3 * 1.0, weight=number % 4 * 1.0)
    table = table.assign(two=(number % 2).astype(str), three=(number % 3).astype(str), each=number.astype(str))
    assert list(between_subjects(table, parse_formula(design), [Comparison((difference,))]).random) == random


def test_a_contrast_that_names_a_factor_keeps_it_fixed():
    comparisons = [Comparison((("condition", "KO", "WT"),)), Comparison((("mouse", "1", "3"),))]
    assert not between_subjects(TABLE.astype(str), parse_formula("~ mouse + condition"), comparisons).random
