"""Write a robustness result: its tables, the annotated input, and the summary."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from techrep.io.cells.labels import Labels, write_labels
from techrep.io.output import write_json
from techrep.io.result_folder import SUMMARY_FILE
from techrep.io.tables import write_table
from techrep.runtime.progress import log
from techrep.steps.clusters.annotated import ANNOTATED_FILE, write_annotated
from techrep.steps.clusters.dataset import Dataset
from techrep.steps.clusters.result import Robustness
from techrep.steps.clusters.scoring import Scored
from techrep.steps.clusters.settings import AggregateSettings

_TABLES = ("cell_scores", "clusters", "mixing", "k_scores", "cuts")
MODEL_FILE = "noise.model"
SPIKES_FILE = "spikes.tsv"


def result_files(resolutions: Sequence[float], settings: AggregateSettings) -> list[str]:
    """The names that `write_results` may take."""
    tables = [*(f"{name}.tsv" for name in (*_TABLES, "labels")), "labels.json"]
    names = [*tables, "dropped_cells.tsv", ANNOTATED_FILE, SUMMARY_FILE, *["consensus.npy"] * settings.export_consensus]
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
            write_table(pd.DataFrame(model.spikes), folder / SPIKES_FILE)
    if result.summary["settings"]["aggregate"]["export_consensus"]:
        np.save(folder / "consensus.npy", result.best.consensus_matrix())
    if data is not None:
        write_annotated(data, result, folder)
    write_json(result.summary, folder / SUMMARY_FILE)


def announce(result: Robustness, outdir: Path) -> None:
    known = result.model.summary["notes"] if result.model else []
    for note in result.summary["notes"][len(known) :]:
        log.warning(note)
    log.info("%s\n%s\nResults are in %s.", result.summary["answer"], result.summary["caveat"], outdir)


def _write_tables(scored: Scored, folder: Path) -> None:
    record = {key: value for key, value in scored.labels.record.items() if key != "replicates"}
    write_labels(Labels(scored.labels.table, record), folder / "labels.tsv")
    for name in _TABLES:
        write_table(getattr(scored, name), folder / f"{name}.tsv")
