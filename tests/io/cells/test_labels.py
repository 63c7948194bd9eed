"""Label tables, and labels as people type them."""

import pandas as pd
import pytest

from techrep.errors import InputError
from techrep.io.cells.labels import as_labels, read_labels
from techrep.io.levels import refuse_look_alikes


def table(tmp_path, **columns):
    pd.DataFrame(columns).to_csv(path := tmp_path / "table.tsv", sep="\t", index=False)
    return path


def test_labels_that_look_the_same_are_the_same():
    labels = as_labels(["T cell", "T\u00a0cell", " T  cell", "T cell\u200b", 1.0, "1", "NA"])
    assert labels.codes.tolist().count(labels.codes[0]) == 4
    assert sorted(labels.categories) == ["1", "T cell"]


@pytest.mark.parametrize("typo", ["t cell", "T-cell", "T cell.", "Tcell"])
def test_a_slip_of_the_finger_is_named(typo):
    labels = pd.Series(["T cell", "T cell", typo, "CD4+", "CD4-", "1.1", "11", "T cell?"], list("abcdefgh"))
    with pytest.raises(InputError, match=f"cells with '{typo}' are 'c'"):
        refuse_look_alikes(labels, "table", "cells")
    assert refuse_look_alikes(labels.drop("c"), "table", "cells") is None


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"cell": "abcd", "original": "1122", "consensus": "1122", "score": "1100"}, "another of techrep's tables"),
        ({"cell": "abcd", "k1": "1111", "k2": "1122"}, "another of techrep's tables"),
        ({"gene": "abcd", "c1": "0102", "c2": "3100"}, "rows are named 'gene'"),
        ({"cell": "abcd", "u1": [0.1234, 1, 2, 3], "u2": "1122"}, "holds measurements"),
        ({"cell": "abcd", "type": "BBTT", "plate": "1122"}, "shares no label"),
        ({"cell": range(60), "total": range(60), "plate": [1, 2] * 30}, "from 2 to 60 different values"),
    ],
)
def test_other_tables_are_no_label_tables(tmp_path, columns, cause):
    with pytest.raises(InputError, match=f"table.tsv: this is not a label table.*{cause}"):
        read_labels(table(tmp_path, **{name: list(values) for name, values in columns.items()}))


@pytest.mark.parametrize("names", [("first", "second"), ("boot_1", "boot_2")])
def test_replicates_may_have_any_names(tmp_path, names):
    path = table(tmp_path, cell=list("abcd"), original=list("BBTT"), **dict.fromkeys(names, (1.1, 1.1, 1.12, 2)))
    assert read_labels(path).replicates == list(names)
