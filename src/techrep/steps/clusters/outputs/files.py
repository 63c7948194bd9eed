"""Write a result: its tables, the annotated input, and the summary."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from techrep.borders.verdicts import Kind
from techrep.io.cells.labels import Labels, write_labels
from techrep.io.output import write_json
from techrep.io.result_folder import SUMMARY_FILE
from techrep.io.tables import write_table
from techrep.runtime.progress import log
from techrep.steps.clusters.inputs.dataset import Dataset
from techrep.steps.clusters.outputs.annotated import ANNOTATED_FILE, write_annotated
from techrep.steps.clusters.result import Check, Robustness
from techrep.steps.clusters.scores.consensus import Scored
from techrep.steps.clusters.settings import AggregateSettings
from techrep.steps.clusters.verdicts.tables import stacked

MODEL_FILE = "noise.model"
SPIKES_FILE = "spikes.tsv"
_OF_CHECK = ("cell_scores.tsv", "clusters.tsv", "borders.tsv", "tree.nwk")
_OF_REPLICATES = ("mixing", "k_scores", "cuts")
CHECK_FILES = (
    *_OF_CHECK,
    "markers.tsv",
    "parts.tsv",
    "batch_shares.tsv",
    "dropped_cells.tsv",
    ANNOTATED_FILE,
    SUMMARY_FILE,
)


def result_files(resolutions: Sequence[float], settings: AggregateSettings) -> list[str]:
    """The names that `write_results` may take for a `Robustness`."""
    tables = [*(f"{name}.tsv" for name in (*_OF_REPLICATES, "labels")), "labels.json"]
    names = [*CHECK_FILES, *tables, *(["consensus.npy"] if settings.export_consensus else [])]
    if len(resolutions) > 1:
        names += [f"resolution_{at:g}/{name}" for at in resolutions for name in (*_OF_CHECK, *tables)]
        names += ["resolutions.tsv"]
    return names


def write_results(result: Check, folder: Path, data: Dataset | None) -> None:
    _write_verdicts(result, folder)
    if isinstance(result, Robustness):
        _write_replicates(result, folder)
    if result.marked:
        write_table(result.markers, folder / "markers.tsv")
    if result.judgements and len(result.parts):
        write_table(result.parts, folder / "parts.tsv")
    if result.judgements and len(result.batch_shares):
        write_table(result.batch_shares, folder / "batch_shares.tsv")
    if result.model:
        dropped = pd.DataFrame(result.model.dropped.items(), columns=["cell", "reason"])
        write_table(dropped, folder / "dropped_cells.tsv")
    if data is not None:
        write_annotated(data, result, folder)
    write_json(result.summary, folder / SUMMARY_FILE)


def announce(result: Check, outdir: Path) -> None:
    known = result.model.summary["notes"] if result.model else []
    for note in result.summary["notes"]:
        if note not in known:
            log.warning(note)
    is_unjudged = result.summary["verdict"] == Kind.TOO_LITTLE
    log.log(logging.WARNING if is_unjudged else logging.INFO, result.summary["answer"])
    log.info("%s\nResults are in %s.", result.summary["caveat"], outdir)


def _write_verdicts(result: Check | Scored, folder: Path) -> None:
    cells, clusters, borders, tree = (folder / name for name in _OF_CHECK)
    write_table(result.cell_scores, cells)
    write_table(result.clusters, clusters)
    if result.judgements:
        write_table(stacked({name: judgement.borders for name, judgement in result.judgements.items()}), borders)
        tree.write_text(next(iter(result.judgements.values())).newick + "\n", encoding="utf-8")


def _write_replicates(result: Robustness, folder: Path) -> None:
    _write_consensus(result.best, folder)
    if len(result.by_resolution) > 1:
        write_table(result.resolutions, folder / "resolutions.tsv")
        for scored in result.by_resolution:
            (subfolder := folder / f"resolution_{scored.labels.resolution:g}").mkdir()
            _write_verdicts(scored, subfolder)
            _write_consensus(scored, subfolder)
    if result.model and result.model.spikes:
        write_table(pd.DataFrame(result.model.spikes), folder / SPIKES_FILE)
    if result.summary["settings"]["aggregate"]["export_consensus"]:
        np.save(folder / "consensus.npy", result.best.consensus_matrix())


def _write_consensus(scored: Scored, folder: Path) -> None:
    record = {key: value for key, value in scored.labels.record.items() if key != "replicates"}
    write_labels(Labels(scored.labels.table, record), folder / "labels.tsv")
    for name in _OF_REPLICATES:
        write_table(getattr(scored, name), folder / f"{name}.tsv")
