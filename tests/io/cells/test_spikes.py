import logging

import numpy as np
import pandas as pd
import pytest

from techrep.errors import InputError
from techrep.io.cells.counts import read_counts
from techrep.io.cells.spikes import ercc_amounts, find_spikes, read_spike_amounts


def features(*names, **columns):
    return pd.DataFrame(columns, index=list(names))


@pytest.fixture
def amounts_of(tmp_path):
    def read(text, **settings):
        (tmp_path / "spikes.csv").write_text(text, encoding="utf-8")
        return read_spike_amounts(tmp_path / "spikes.csv", **settings).to_dict()

    return read


def test_human_ercc_genes_are_not_spike_ins():
    var = features(
        "ERCC1", "ERCC6L2", "ERCC8", "Ercc1", "ERCC-000021", "ERCC-00002", "ercc_00003", "ERCC-00004__chrERCC"
    )
    assert find_spikes(var)[0].tolist() == [False] * 5 + [True] * 3


def test_dots_dashes_and_underscores_match(caplog):
    amounts = pd.Series({"ERCC-00003": 3.0, "ERCC-00002": 2.0, "SIRV-1": 7.0, "unused": 1.0})
    with caplog.at_level(logging.INFO):
        mask, molecules = find_spikes(features("ERCC.00002", "g", "ERCC_00003", "SIRV.1", "ERCC-00009"), amounts)
    assert mask.tolist() == [True, False, True, True, True]
    np.testing.assert_array_equal(molecules, [2, np.nan, 3, 7, np.nan])
    assert "Matched 3 spike-ins" in caplog.text


def test_two_rows_for_one_spike_in():
    with pytest.raises(InputError, match="name the same spike-in"):
        find_spikes(features("ERCC.00002", "ERCC-00002"))
    with pytest.raises(InputError, match="name the same spike-in"):
        find_spikes(features("SIRV1", "SIRV1-1", symbol=["SIRV1"] * 2), pd.Series({"SIRV1": 1.0}))


def test_spike_ins_by_symbol_or_column():
    var = features("id1", "id2", "id3", symbol=["ERCC-00002", "a", "b"], Spike=["False", "TRUE", None], x=[1, 2, 3])
    mask, molecules = find_spikes(var, pd.Series({"ERCC-00002": 5}), "spike")
    assert (mask.tolist(), molecules[0]) == ([True, True, False], 5)
    with pytest.raises(InputError, match="true or false"):
        find_spikes(var, column="x")


def test_rows_of_the_spike_file_are_spike_ins_whatever_their_names(tmp_path):
    (tmp_path / "genes.csv").write_text("gene,a,b\ng1,1,2\n")
    (tmp_path / "spikes.csv").write_text(",s1,s2\nb,3,4\na,5,6\n")
    adata = read_counts(tmp_path / "genes.csv", spike_counts=tmp_path / "spikes.csv")
    assert adata.X.toarray().tolist() == [[1, 5, 6], [2, 3, 4]]
    assert find_spikes(adata.var)[0].tolist() == [False, True, True]


def test_molecules_from_attomoles(caplog):
    with caplog.at_level(logging.INFO):
        assert ercc_amounts(1, 3_000_000, 100)["ERCC-00130"] == pytest.approx(602.214076)
    assert "602.2 molecules per cell" in caplog.text


@pytest.mark.parametrize("mix", [1, 2])
def test_the_built_in_table_is_the_vendors(shared, mix):
    vendor = read_spike_amounts(shared / "data/ercc/cms_095046.txt", mix=mix, dilution=100, volume_nl=9).sort_index()
    built_in = ercc_amounts(mix, 100, 9)
    assert list(vendor.index) == list(built_in.index)
    assert len(vendor) == 92
    np.testing.assert_allclose(built_in, vendor, rtol=1e-6)


def test_missing_settings_are_named(shared):
    with pytest.raises(InputError, match="need ercc_mix="):
        read_spike_amounts(shared / "data/ercc/cms_095046.txt", dilution=100, volume_nl=9)
    with pytest.raises(InputError, match="need ercc_dilution= and ercc_volume_nl="):
        read_spike_amounts(shared / "data/ercc/cms_095046.txt", mix=1)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ((3, 10, 1), "1 or 2"),
        ((1, 2e-5, 1), "50000 for 1:50,000"),
        ((1, 10, 0), "positive"),
        ((1, None, 1), "dilution"),
    ],
)
def test_bad_settings(settings, cause):
    with pytest.raises(InputError, match=cause):
        ercc_amounts(*settings)


@pytest.mark.parametrize(
    "text",
    [
        "spike_id,molecules\nSIRV1,2.5\nSIRV2,40\n",
        "SIRV1,2.5\nSIRV2,40\n",
        "Amounts\n\nNr;Length;Molecules per cell;Name\n1;500;2,5;SIRV1\n2;900;40;SIRV2\n",
        '"x"\n"SIRV1" 2.5\n"SIRV2" 40\n',
        ",0\nSIRV1,2.5\nSIRV2,40\n",
    ],
)
def test_tables_of_molecules(amounts_of, text):
    assert amounts_of(text) == {"SIRV1": 2.5, "SIRV2": 40}


def test_a_table_of_concentrations(amounts_of):
    amounts = amounts_of("id,conc. (amol/µl)\nSIRV1,30000\n", dilution=3e6, volume_nl=100)
    assert amounts == {"SIRV1": pytest.approx(602.214076)}


@pytest.mark.parametrize(
    ("text", "settings", "cause"),
    [
        ("id,molecules\nERCC-00002,1\nERCC.00002,2\n", {}, "more than once"),
        ("id,molecules\ns1,-1\ns2,\n", {}, "'s1', 's2' .* missing or negative"),
        ("id,a,b\ns1,1,2\n", {}, "cannot tell which"),
        ("id,conc (fmol/ul)\ns1,1\n", {"dilution": 10, "volume_nl": 1}, "other units"),
        ("id,molecules\ns1,1\n", {"dilution": 10}, "do not apply"),
        ("id,molecules\n", {}, "needs rows"),
    ],
)
def test_bad_tables(amounts_of, text, settings, cause):
    with pytest.raises(InputError, match=cause):
        amounts_of(text, **settings)


def test_genes_without_a_symbol_are_no_spike_ins():
    var = pd.DataFrame({"symbol": pd.Categorical(["ERCC-00002", None, "ACTB"])}, ["a", "b", "c"])
    assert find_spikes(var)[0].tolist() == [True, False, False]
