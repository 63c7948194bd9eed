"""The whole robustness analysis, and `aggregate` by itself: from inputs to a folder of results."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from techrep.errors import InputError, first_few, naming_source
from techrep.io.cells.annotations import annotate_cells, match_cells
from techrep.io.cells.labels import gather_labels
from techrep.io.cells.model import save_model
from techrep.io.output import ResultFolder
from techrep.noise.model import NoiseModel
from techrep.runtime.progress import log
from techrep.runtime.provenance import file_checksum, fingerprint
from techrep.steps.clusters.aggregate import Robustness, aggregate
from techrep.steps.clusters.checkpoint import Checkpoint
from techrep.steps.clusters.cluster import plan_in_memory
from techrep.steps.clusters.dataset import Dataset, annotation
from techrep.steps.clusters.external import script_checksums
from techrep.steps.clusters.fit import KnownNoise, fit_model
from techrep.steps.clusters.results import RESULT_FILES, announce, write_results
from techrep.steps.clusters.settings import AggregateSettings, ClusterSettings, FitSettings
from techrep.steps.clusters.simulate import Simulator

MODEL_FILE = "noise.model"


def run_analysis(
    data: Dataset,
    known_noise: KnownNoise,
    fitting: FitSettings,
    clustering: ClusterSettings,
    scoring: AggregateSettings,
    *,
    replicates: Sequence[int],
    seed: int,
    threads: int | None,
    outdir: Path | None,
    overwrite: bool,
) -> Robustness:
    """Fit, simulate, cluster and score. With `outdir`, keep finished replicates there and write the results."""
    replicates = sorted({0, *replicates})
    if len(replicates) < 3:
        raise InputError("A consensus needs 2 replicates or more.")
    if scoring.labels:
        annotation(data.adata.obs, scoring.labels, "--labels")
    if fitting.min_counts is None and clustering.name == "raceid2":
        fitting = replace(fitting, min_counts=clustering.raceid2.min_counts)
    model = fit_model(data, fitting, known_noise)
    simulator = Simulator(model, data.observed(model))
    job = plan_in_memory(simulator, clustering, seed, threads)
    log.info(
        "Clustering %s cells with %s, in %d replicates.",
        f"{job.template.n_obs:,}",
        clustering.name,
        len(replicates) - 1,
    )

    def score(results: dict[int, np.ndarray]) -> Robustness:
        return aggregate(job.tables(results), scoring, model=model, observed=simulator.observed, threads=threads)

    if outdir is None:
        return score(dict(job.run(replicates)))
    scripts = script_checksums(clustering.command) if clustering.command else []
    # A function's name does not say what it does, so its replicates are never taken for another run's.
    function = np.random.default_rng().bytes(16) if callable(clustering.method) else None
    key = fingerprint([job.records(), None if job.groups is None else job.groups.tolist(), scripts, function])
    run = fingerprint([key, replicates, asdict(scoring), _annotations_checksum(data.adata.obs)])
    folder = ResultFolder(outdir, run, (*RESULT_FILES, MODEL_FILE), data.files, overwrite)
    checkpoint = Checkpoint(outdir, key)
    results = checkpoint.load(replicates)
    for replicate, labels in job.run([number for number in replicates if number not in results]):
        checkpoint.save(replicate, labels)
        results[replicate] = labels
    result = score(results)
    with folder.publish() as scratch:
        save_model(model, scratch / MODEL_FILE)
        write_results(result, scratch, data)
    checkpoint.clear()
    announce(result, outdir)
    return result


def aggregate_files(
    paths: Sequence[Path],
    settings: AggregateSettings,
    outdir: Path,
    *,
    expect: Sequence[int] | None,
    data: Dataset | None,
    model: NoiseModel | None,
    cells: Path | None,
    others: Sequence[Path],
    threads: int | None,
    overwrite: bool,
) -> None:
    inputs = (*paths, *others, *(data.files if data else ()))
    sources = sorted(file_checksum(path) for path in (*paths, *others) if path.suffix != ".json")
    run = fingerprint([sources, asdict(settings), data and data.checksum])
    # A table that is scored in its own folder stays there, with its record and model.
    in_place = {path.resolve() for path in paths if path.suffix != ".json"} == {(outdir / "labels.tsv").resolve()}
    keeps = ("labels.tsv", "labels.json", MODEL_FILE) if in_place else ()
    folder = ResultFolder(outdir, run, RESULT_FILES, inputs, overwrite, keeps=keeps)
    tables = gather_labels(paths, expect)
    names, observed, obs = tables[0].table.index, None, None
    if data is not None:
        if tables[0].record.get("input_checksum", data.checksum) != data.checksum:
            raise InputError(f"{data.source}: the label tables were made from another matrix than this.")
        observed = data.observed(model) if model else _labelled_genes(data, names)
    elif cells:
        obs = annotate_cells(pd.DataFrame(index=names), cells)
    with naming_source(first_few(paths, 3)):
        result = aggregate(tables, settings, model=model, observed=observed, obs=obs, threads=threads)
    with folder.publish() as scratch:
        write_results(result, scratch, data)
    announce(result, outdir)


def _labelled_genes(data: Dataset, cells: pd.Index) -> AnnData:
    rows, genes = match_cells(cells, data.adata.obs_names, data.source), data.genes()
    return AnnData(genes.X[rows], obs=genes.obs.iloc[rows].set_axis(cells), var=genes.var)


def _annotations_checksum(obs: pd.DataFrame) -> int:
    return int(pd.util.hash_pandas_object(obs.astype(str)).sum()) if len(obs.columns) else 0
