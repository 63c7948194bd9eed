"""Models and label tables that earlier releases wrote open whole, alone and together."""

import json
from dataclasses import replace
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import techrep
from techrep.io.cells.labels import read_labels, read_record
from techrep.io.cells.model import ADDED_IN_2

STORED = Path(__file__).parent / "formats"
COUNTS = STORED / "v1" / "counts.tsv.gz"
OF_RELEASES = [
    f"{release}/{noise}" for release in ("84a412e", "aa73709") for noise in ("calibrated", "bearscc", "genes")
]
PAIRS = [
    *((name, name) for name in OF_RELEASES),
    ("v1/calibrated", "v1/labels"),
    ("84a412e/calibrated", "aa73709/of_earlier_model"),
]


def text_table(path):
    return pd.read_csv(path, sep="\t", dtype=str)


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.model")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_stored_value_of_a_model_is_read(path, tmp_path):
    model = techrep.load_model(path)
    # A copy has forgotten its file, and is written from its fields.
    techrep.save_model(replace(model), tmp_path / "from_fields")
    with np.load(path) as released, np.load(tmp_path / "from_fields") as again:
        assert set(released) == set(again)
        for array in set(released) - {"header"}:
            np.testing.assert_array_equal(again[array], released[array])
        old, new = (json.loads(each["header"].tobytes()) for each in (released, again))
    if old["format_version"] == 1 and model.calibrated:
        assert [new["model"]["calibrated"].pop(field) for field in ADDED_IN_2] == [None] * 5
    assert json.dumps(new["model"]) == json.dumps(old["model"])
    techrep.save_model(model, tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("name", OF_RELEASES)
def test_a_model_simulates_under_the_checksum_that_its_labels_have(name, command):
    command("simulate --replicates 1 --threads 1 --outdir out --model", STORED / f"{name}.model", COUNTS)
    replicate = anndata.read_h5ad("out/replicate_0001.h5ad")
    assert replicate.obs_names.tolist() == text_table(STORED / f"{name}.tsv")["cell"].tolist()
    assert json.loads(replicate.uns["techrep_replicate"])["model"] == read_record(STORED / f"{name}.tsv")["model"]
    observed = techrep.read_counts(COUNTS)[replicate.obs_names, replicate.var_names].X
    assert (observed != replicate.X).nnz
    assert replicate.X.sum() / observed.sum() == pytest.approx(0.5 if "genes" in name else 1, abs=0.25)


@pytest.mark.parametrize(("model", "labels"), PAIRS)
@pytest.mark.parametrize("given", [(), ("model",), ("model", "counts")], ids="+".join)
def test_labels_are_scored_alone_and_with_their_model(model, labels, given, command):
    paths, table = {"model": STORED / f"{model}.model", "counts": COUNTS}, STORED / f"{labels}.tsv"
    command("aggregate --threads 1 --outdir out", table, *(word for one in given for word in (f"--{one}", paths[one])))
    pd.testing.assert_frame_equal(text_table("out/labels.tsv"), text_table(table))
    stored, summary = (
        json.loads(table.with_suffix(".json").read_text()),
        json.loads(Path("out/summary.json").read_text()),
    )
    assert {"format": "techrep-labels", "format_version": 1} | read_labels(table).record == stored
    assert (summary["model_checksum"], summary["settings"]["cluster"]) == (
        stored["model"]["checksum"],
        stored["settings"],
    )
    assert (bool(summary["fit"]), "borders" in summary) == ("model" in given, "counts" in given)


@pytest.mark.parametrize(("model", "labels"), [("84a412e", "aa73709"), ("aa73709", "84a412e")])
def test_labels_of_another_model_of_the_same_cells_are_refused(model, labels, command):
    files = STORED / model / "calibrated.model", STORED / labels / "calibrated.tsv"
    assert "another model" in command("aggregate --outdir out --model", *files, fails=True)


def test_new_labels_of_an_old_model_are_scored_with_it(command):
    model = STORED / "84a412e" / "calibrated.model"
    command("cluster --replicates 2 --threads 1 --out new.tsv --model", model, COUNTS)
    assert read_record(Path("new.tsv"))["model"] == read_record(model.with_suffix(".tsv"))["model"]
    command("aggregate new.tsv --threads 1 --outdir out --model", model)
