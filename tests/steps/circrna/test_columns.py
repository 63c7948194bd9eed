"""The types and levels of the sample table's columns."""

import pandas as pd
import pytest

from techrep import InputError
from techrep.steps.circrna.experiment import load_experiment


def load(design="~ condition", contrast="condition,knock out,WT", **columns):
    table = pd.DataFrame(columns)
    return load_experiment(table.set_axis([f"s{at:02}" for at in range(len(table))]), design, [contrast], None)


@pytest.mark.parametrize("typed", ["knock out.", "Knock out", "knock-out", "knock_out", "knockout", "'knock out'"])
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
