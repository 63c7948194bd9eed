"""Whatever takes no part in the verdicts is named in the report."""

import json

import anndata
import numpy as np
import pandas as pd
import pytest

import techrep

ANALYSES = ["check", "run --replicates 2"]


def notes(folder):
    return json.loads((folder / "summary.json").read_text())["notes"]


@pytest.mark.parametrize("analysis", ANALYSES)
@pytest.mark.parametrize("name", ["cite.h5ad", "converted.h5ad"])
def test_dropped_features_reach_the_report(three_types, command, files, analysis, name):
    three_types.var["feature_types"] = np.where(
        np.arange(three_types.n_vars) < 4, "Antibody Capture", "Gene Expression"
    )
    three_types.write_h5ad(files / "cite.h5ad")
    command("convert cite.h5ad --out converted.h5ad")
    command(f"{analysis} {name} --labels type --outdir out")
    assert sum("4 features that are not RNA: 'Antibody Capture'" in note for note in notes(files / "out")) == 1
    assert "Antibody Capture" in (files / "out" / "report.html").read_text()


def test_genes_that_one_file_lacks_reach_the_report(three_types, command, files):
    three_types[::2].copy().write_h5ad(files / "a.h5ad")
    three_types[1::2, 5:].copy().write_h5ad(files / "b.h5ad")
    command("check a.h5ad b.h5ad --join-genes shared --labels type --outdir out")
    assert f"The files differ in their genes: kept the {three_types.n_vars - 5} that all have." in notes(files / "out")


@pytest.mark.parametrize("analysis", ANALYSES)
def test_cells_that_the_table_lacks_are_dropped(three_types, command, files, analysis):
    passed = three_types.obs[["type"]].assign(donor=["x", "y"] * 75).sample(140, random_state=0)
    passed.rename_axis("cell").to_csv("passed.csv")
    command(f"{analysis} counts.tsv --cells passed.csv --labels type --batch donor --outdir out")
    scores = pd.read_csv(files / "out" / "cell_scores.tsv", sep="\t", index_col="cell")
    assert scores["original"].to_dict() == passed["type"].to_dict()
    assert notes(files / "out").count("Dropped 10 cells: not in the table of cells.") == 1
    verdicts = anndata.read_h5ad(files / "out" / "result.h5ad").obs["techrep_verdict"]
    assert (len(verdicts), set(verdicts.dropna().index)) == (150, set(passed.index))


def test_a_check_names_the_cells_that_its_model_dropped(three_types):
    model = techrep.fit(three_types, keep=["type=type_1", "type=type_2"])
    summary = techrep.check(three_types, labels="type", model=model).summary
    assert "Dropped 40 cells: type is not type_1 or type_2." in summary["notes"]


def test_spots_are_not_taken_for_single_cells(three_types):
    three_types.obs["in_tissue"], three_types.obs["array_row"] = 1, np.arange(150)
    assert "Visium spots" in techrep.check(three_types, labels="type").summary["notes"][0]
