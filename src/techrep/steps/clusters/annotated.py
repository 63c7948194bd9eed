"""The user's AnnData with the results added."""

import json
from pathlib import Path

import pandas as pd
from anndata import AnnData

from techrep.io.cells.h5ad_writer import write_h5ad
from techrep.io.cells.storable import storable
from techrep.steps.clusters.dataset import Dataset, by_cell
from techrep.steps.clusters.result import Robustness

ANNOTATED_FILE = "result.h5ad"
PREFIX = "techrep_"


def annotate(adata: AnnData, result: Robustness) -> None:
    """Add the results to obs, as techrep_*, and to uns["techrep"]. Cells that were filtered out get missing values."""
    scores = result.cell_scores.set_index("cell")
    judged = result.clusters[result.clusters["clustering"] == scores.columns[0]].set_index("cluster")
    scores["verdict"] = pd.Categorical(scores.iloc[:, 0].map(judged["verdict"]))
    for k in result.summary["offered_cuts"]:
        scores[f"k{k}"] = pd.Categorical(result.cuts[f"k{k}"].to_numpy()).rename_categories(str)
    scores = by_cell(scores, adata).add_prefix(PREFIX)
    earlier = json.loads(adata.uns.get("techrep", {}).get("columns", "[]"))
    adata.obs = pd.concat([adata.obs.drop(columns=[*earlier, *scores.columns], errors="ignore"), scores], axis=1)
    adata.uns["techrep"] = {
        "k": result.k,
        "clusters": result.clusters.rename(index=str),
        "k_scores": result.k_scores.rename(index=str),
        "summary": json.dumps(result.summary),
        "columns": json.dumps(scores.columns.tolist()),
    }


def write_annotated(data: Dataset, result: Robustness, folder: Path) -> None:
    """The input as it came, with the columns that other tables gave it, and the results."""
    whole = data.whole()
    adata = storable(whole, ANNOTATED_FILE)
    added = by_cell(data.adata.obs.loc[:, ~data.adata.obs.columns.isin(whole.obs.columns)], adata)
    from_table = by_cell(data.adata.obs[list(data.replaced_columns)], adata).add_suffix("_from_table")
    adata.obs = pd.concat([adata.obs, added, from_table], axis=1)
    annotate(adata, result)
    adata = storable(adata, ANNOTATED_FILE)
    adata.strings_to_categoricals()
    write_h5ad(adata, folder / ANNOTATED_FILE)
