"""Write a robustness result: its tables, the annotated input, and the summary."""

import json
from collections.abc import Sequence
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData

from techrep.io.cells.h5ad_writer import write_h5ad
from techrep.io.cells.labels import Labels, write_labels
from techrep.io.output import write_json
from techrep.io.result_folder import SUMMARY_FILE
from techrep.io.tables import write_table
from techrep.runtime.progress import log
from techrep.steps.clusters.dataset import Dataset
from techrep.steps.clusters.result import Robustness
from techrep.steps.clusters.scoring import Scored
from techrep.steps.clusters.settings import AggregateSettings

_TABLES = ("cell_scores", "clusters", "mixing", "k_scores", "cuts")
MODEL_FILE = "noise.model"
PREFIX = "techrep_"


def result_files(resolutions: Sequence[float], settings: AggregateSettings) -> list[str]:
    """The names that `write_results` may take."""
    tables = [*(f"{name}.tsv" for name in (*_TABLES, "labels")), "labels.json"]
    names = [*tables, "dropped_cells.tsv", "result.h5ad", SUMMARY_FILE, *["consensus.npy"] * settings.export_consensus]
    if len(resolutions) > 1:
        names += ["resolutions.tsv", *(f"resolution_{at:g}/{name}" for at in resolutions for name in tables)]
    return names


def write_results(result: Robustness, folder: Path, data: Dataset | None) -> None:
    _write_tables(result.best, folder)
    if len(result.by_resolution) > 1:
        write_table(result.resolutions, folder / "resolutions.tsv")
        for scored in result.by_resolution:
            (subfolder := folder / f"resolution_{scored.labels.resolution:g}").mkdir()
            _write_tables(scored, subfolder)
    if model := result.model:
        write_table(pd.DataFrame(model.dropped.items(), columns=["cell", "reason"]), folder / "dropped_cells.tsv")
        if model.spikes:
            write_table(pd.DataFrame(model.spikes), folder / "spikes.tsv")
    if result.summary["settings"]["aggregate"]["export_consensus"]:
        np.save(folder / "consensus.npy", result.best.consensus_matrix())
    if data is not None:
        adata = _whole_input(data)
        annotate(adata, result)
        adata.strings_to_categoricals()
        write_h5ad(adata, folder / "result.h5ad")
    write_json(result.summary, folder / SUMMARY_FILE)


def announce(result: Robustness, outdir: Path) -> None:
    known = result.model.summary["notes"] if result.model else []
    for note in result.summary["notes"][len(known) :]:
        log.warning(note)
    log.info("%s\n%s\nResults are in %s.", result.summary["answer"], result.summary["caveat"], outdir)


def annotate(adata: AnnData, result: Robustness) -> None:
    """Add the results to obs, as techrep_*, and to uns["techrep"]. Cells that were filtered out get missing values."""
    scores = result.cell_scores.set_index("cell")
    judged = result.clusters[result.clusters["clustering"] == scores.columns[0]].set_index("cluster")
    scores["verdict"] = pd.Categorical(scores.iloc[:, 0].map(judged["verdict"]))
    for k in result.summary["offered_cuts"]:
        scores[f"k{k}"] = pd.Categorical(result.cuts[f"k{k}"].to_numpy()).rename_categories(str)
    scores = scores.reindex(adata.obs_names.astype(str).str.strip()).add_prefix(PREFIX).set_axis(adata.obs_names)
    earlier = json.loads(adata.uns.get("techrep", {}).get("columns", "[]"))
    adata.obs = adata.obs.drop(columns=[*earlier, *scores.columns], errors="ignore").join(scores)
    adata.uns["techrep"] = {
        "k": result.k,
        "clusters": result.clusters.rename(index=str),
        "k_scores": result.k_scores.rename(index=str),
        "summary": json.dumps(result.summary),
        "columns": json.dumps(scores.columns.tolist()),
    }


def _write_tables(scored: Scored, folder: Path) -> None:
    record = {key: value for key, value in scored.labels.record.items() if key != "replicates"}
    write_labels(Labels(scored.labels.table, record), folder / "labels.tsv")
    for name in _TABLES:
        write_table(getattr(scored, name), folder / f"{name}.tsv")


def _whole_input(data: Dataset) -> AnnData:
    """The user's h5ad with its layers and embeddings; for any other input, the counts."""
    if len(data.matrices) == 1 and data.matrices[0].suffix == ".h5ad":
        whole = anndata.read_h5ad(data.matrices[0])
        if whole.obs_names.equals(data.adata.obs_names):
            whole.obs = data.adata.obs.copy()
            return whole
    return AnnData(data.adata.X, obs=data.adata.obs.copy(), var=data.adata.var.copy())
