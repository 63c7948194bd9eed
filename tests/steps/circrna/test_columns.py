"""The types and levels of the sample table's columns."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from techrep import InputError
from techrep.steps.circrna.experiment import load_experiment


def load(design="~ condition", contrast="condition,knock out,WT", **columns):
    table = pd.DataFrame(columns)
    return load_experiment(table.set_axis([f"s{at:02}" for at in range(len(table))]), design, [contrast], None)


@pytest.mark.parametrize("typed", ["knock out.", "Knock out", "knock-out", "knock_out", "knockout"])
def test_a_mistyped_level_is_refused_with_its_sample(typed):
    with pytest.raises(InputError, match=r"differ only in .* are 's01'"):
        load(condition=["knock out", typed, "knock out", "WT", "WT", "WT"])


@pytest.mark.parametrize("typed", ["knock\u00a0out", "knock  out", "knock out\u200b", "\ufeffknock\u202fout\u00a0"])
def test_levels_that_look_the_same_are_one(typed):
    experiment = load(contrast=f"condition,{typed},WT", condition=["knock out", typed, "knock out", "WT", "WT", "WT"])
    assert experiment.design.contrasts[0].groups.sum(axis=1).tolist() == [3, 3]


@pytest.mark.parametrize(
    "levels",
    [("CD4+", "CD4-", "CD4"), ("+/+", "+/-", "-/-"), ("1.5 mg", "15 mg", "-15 mg"), ("a+b", "a-b", "b"), "*#?"],
)
def test_signs_and_decimal_points_tell_levels_apart(levels):
    experiment = load(contrast=f"condition,{levels[0]},{levels[1]}", condition=[*levels] * 2)
    assert experiment.design.residual_df == 3


def kind(name, values, contrast="condition,knock out,WT"):
    condition = (["knock out", "WT"] * len(values))[: len(values)]
    try:
        variables = load(f"~ {name} + condition", contrast, condition=condition, **{name: values}).variables
    except InputError as error:
        return "ask" if f"factor({name})" in str(error) else "refused"
    return "numeric" if variables[name].dtype == np.float64 else "factor"


PAIRS = [1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6]


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("patient", PAIRS, "factor"),
        ("mouseID", [10 * n * n for n in PAIRS], "factor"),
        ("patient", range(1, 7), "refused"),
        ("x", PAIRS, "ask"),
        ("x", range(1, 9), "ask"),
        ("age", [3, 3, 12, 12, 24, 24] * 2, "ask"),
        ("age_days", [140 + n for n in PAIRS], "numeric"),
        ("x", [50, 61, 72, 55, 90, 64, 50, 58], "numeric"),
        ("dose", [0.5, 0.5, 1, 1, 2, 2], "numeric"),
    ],
)
def test_whole_numbers_get_a_type_only_where_it_is_plain(name, values, expected):
    assert kind(name, list(values)) == expected


@given(st.sampled_from(["x", "age", "batch"]), st.lists(st.integers(0, 30), min_size=8, max_size=12), st.data())
def test_neither_a_lost_sample_nor_a_contrast_changes_a_type(name, values, data):
    lost = data.draw(st.integers(0, len(values) - 1))
    fewer = values[:lost] + values[lost + 1 :]
    contrasts = ["condition,knock out,WT", name, f"{name},{fewer[0]},{fewer[1]}"]
    kinds = {kind(name, column, contrast) for column in (values, fewer) for contrast in contrasts}
    assert not {"numeric", "factor"} <= kinds or len(set(fewer)) <= 2


def test_one_number_in_two_spellings_is_refused():
    with pytest.raises(InputError, match=r"'1', '1\.0'"):
        load("~ batch + condition", batch=["1", "1", "1.0", "2", "2", "2"], condition=["knock out", "WT"] * 3)


@pytest.mark.parametrize("doses", [[0.0, 2.5], ["0.00", "2.50"], ["0", "2,5"]])
def test_a_contrast_may_spell_a_number_otherwise_than_the_table(doses):
    experiment = load("~ dose", "dose,2.5,0", dose=[*doses, *doses, doses[0]])
    assert experiment.design.contrasts[0].groups.sum(axis=1).tolist() == [2, 3]
    within = load("~ dose * condition", "condition,KO,WT,dose=0", dose=doses * 4, condition=["KO"] * 4 + ["WT"] * 4)
    assert within.comparisons[0].within == (("dose", str(doses[0])),)
    mixed = load("~ factor(dose)", "dose,0,vehicle", dose=[*doses, "vehicle"] * 2)
    assert mixed.comparisons[0].differences == (("dose", str(doses[0]), "vehicle"),)
    with pytest.raises(InputError, match="two different levels"):
        load("~ dose", "dose,0,0.0", dose=doses * 2)


@pytest.mark.parametrize("heading", ["id", "ID", "sample_id", "Sample Name"])
def test_the_samples_names_may_be_in_a_first_column_of_ids(tmp_path, heading):
    table = pd.DataFrame({heading: [*"abcd"], "condition": ["KO", "WT"] * 2})
    for written, names in ((table, "abcd"), (table.assign(sample=[*"wxyz"]), "wxyz")):
        written.to_csv(tmp_path / "samples.csv", index=False)
        for form in (written, tmp_path / "samples.csv"):
            samples = load_experiment(form, "~ condition", ["condition,KO,WT"], None).samples
            assert samples["condition"].to_dict() == dict(zip(names, table["condition"], strict=True))


def test_a_table_that_names_no_samples_is_refused(tmp_path):
    (tmp_path / "samples.csv").write_text("condition,batch\nKO,a\nWT,b\n")
    with pytest.raises(InputError, match=r"samples\.csv: there is no column 'sample'"):
        load_experiment(tmp_path / "samples.csv", "~ condition", ["condition,KO,WT"], None)
