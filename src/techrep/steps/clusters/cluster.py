"""Cluster the observed matrix and its replicates, from memory or from files."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array, csr_matrix

from techrep.clustering import registry
from techrep.consensus.table import by_size
from techrep.errors import InputError
from techrep.io.cells.labels import Labels, column_name, read_record, record_path, write_labels
from techrep.io.output import already_there, protect_inputs
from techrep.kernels.sparse import cell_totals
from techrep.noise.randomness import Purpose, stream
from techrep.runtime.progress import log, track
from techrep.runtime.provenance import versions
from techrep.runtime.workers import count_workers, each_replicate
from techrep.steps.clusters import external
from techrep.steps.clusters.dataset import groups_of
from techrep.steps.clusters.settings import ClusterSettings
from techrep.steps.clusters.simulate import BYTES_PER_COUNT, Simulator, model_record

LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "igraph", "faiss-cpu", "harmonypy")
SILHOUETTE_REPLICATES = range(1, 11)


@dataclass(frozen=True)
class ClusteringJob:
    """One job for each replicate. `template` gives the cells and genes that every matrix has."""

    counts_of: Callable[[int], csr_array]
    template: AnnData
    settings: ClusterSettings
    seed: int
    origin: dict[str, Any]
    groups: np.ndarray | None
    workers: int

    def __call__(self, replicate: int) -> np.ndarray:
        counts, settings = self.counts_of(replicate), self.settings
        if settings.command is not None:
            labels = external.run_command(settings.command, AnnData(counts), replicate, self.seed, settings.timeout)
        elif callable(settings.method):
            matrix = AnnData(csr_matrix(counts, copy=True), obs=self.template.obs.copy(), var=self.template.var.copy())
            labels = external.run_function(settings.method, matrix, replicate)
        else:
            new_rng = partial(stream, self.seed, Purpose.CLUSTER, replicate)
            labels = registry.cluster_counts(counts, settings, self.groups, new_rng())
            if replicate == 0 and (remark := registry.remark(counts, settings, new_rng())):
                log.warning(remark)
        return np.array([compact(row) for row in np.atleast_2d(labels)])

    def run(self, replicates: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
        return track(each_replicate(self, replicates, self.workers), total=len(replicates), description="Clustering")

    def records(self) -> list[dict[str, Any]]:
        return label_records(self.origin, self.settings, self.seed)

    def tables(self, results: dict[int, np.ndarray]) -> list[Labels]:
        return label_tables(results, self.template.obs_names, self.records())


def plan_clustering(
    counts_of: Callable[[int], csr_array],
    template: AnnData,
    origin: dict[str, Any],
    settings: ClusterSettings,
    seed: int,
    threads: int | None,
    available: Sequence[int] = SILHOUETTE_REPLICATES,
) -> ClusteringJob:
    """Check everything that can be checked before the first replicate."""
    need = float(BYTES_PER_COUNT * template.X.nnz)
    if settings.command is not None:
        external.command_words(settings.command)
    elif callable(settings.method):
        # The function may not survive a fork or a pickle, and is free to use threads of its own.
        threads = 1
    else:
        need = max(need, registry.prepare(settings, template.n_obs, template.X.nnz))
    groups = groups_of(template.obs, settings.integrate, "--integrate")[0] if settings.integrate else None
    workers = count_workers(threads, need, f"Clustering {template.n_obs:,} cells")
    if settings.name == "sc3" and settings.max_k:
        # Downwards, because clear types and their unions have equally wide silhouettes, and the finest should win.
        ks = range(min(settings.max_k, template.n_obs - 1, settings.sc3.training_cells - 1), 1, -1)
        job = partial(_silhouettes, counts_of, settings, ks, seed)
        widths = dict(each_replicate(job, available[: len(SILHOUETTE_REPLICATES)], workers))
        best = np.mean([widths[at] for at in sorted(widths)], axis=0).round(6).argmax()
        settings = replace(settings, max_k=None, k=ks[best])
        log.info("SC3 uses k = %d, which has the widest silhouette across %d replicates.", settings.k, len(widths))
    return ClusteringJob(counts_of, template, settings, seed, origin, groups, workers)


def plan_in_memory(simulator: Simulator, settings: ClusterSettings, seed: int, threads: int | None) -> ClusteringJob:
    least = settings.raceid2.min_counts
    unfiltered = settings.name == "raceid2" and simulator.model.settings["min_counts"] is None
    if unfiltered and cell_totals(simulator.observed.X).min() < least:
        raise InputError(
            f"RaceID2 samples every cell down to the smallest, and so drops those with fewer than {least:,} counts. "
            f"Fit the model with --min-counts {least}, or with --min-counts 0 to keep them all."
        )
    counts_of = partial(simulator.counts, seed=seed)
    return plan_clustering(counts_of, simulator.observed, model_record(simulator.model), settings, seed, threads)


def compact(labels: np.ndarray) -> np.ndarray:
    numbered = by_size(labels)
    return numbered.astype(np.min_scalar_type(-int(numbered.max()) - 2))


def label_records(origin: dict[str, Any], settings: ClusterSettings, seed: int) -> list[dict[str, Any]]:
    """One record for each resolution."""
    described = settings.describe()
    each = [described | {"resolution": at} for at in settings.resolution] if "resolution" in described else [described]
    return [origin | {"seed": seed, "settings": used, "versions": versions(LIBRARIES)} for used in each]


def label_tables(results: dict[int, np.ndarray], cells: Sequence[str], records: list[dict[str, Any]]) -> list[Labels]:
    """One table for each resolution. Clusters are named 1, 2, ... by size."""

    def named(codes: np.ndarray) -> pd.Categorical:
        return pd.Categorical.from_codes(codes, [str(number) for number in range(1, int(codes.max()) + 2)])

    index = pd.Index(cells, name="cell")
    return [
        Labels(pd.DataFrame({column_name(at): named(results[at][row]) for at in sorted(results)}, index=index), record)
        for row, record in enumerate(records)
    ]


@dataclass(frozen=True)
class LabelFiles:
    """Where `cluster` writes. Making one checks, before any long work, that nothing of another run is there."""

    out: Path
    records: list[dict[str, Any]]
    replicates: Sequence[int]
    inputs: Sequence[Path]
    overwrite: bool

    def __post_init__(self) -> None:
        if self.out.suffix in (".json", ".gz", ".xlsx", ".csv"):
            raise InputError(f"{self.out}: a label table is plain TSV, so give it a name such as labels.tsv.")
        protect_inputs([*self.paths, *map(record_path, self.paths)], self.inputs)
        for path, record in zip(self.paths, self._records(), strict=True):
            for there in (path, record_path(path)):
                if there.exists() and not self.overwrite and read_record(path) != record:
                    raise already_there(there)

    @property
    def paths(self) -> list[Path]:
        if len(self.records) == 1:
            return [self.out]
        names = [f"{self.out.stem}.res{record['settings']['resolution']:g}.tsv" for record in self.records]
        return [self.out.with_name(name) for name in names]

    def write(self, results: dict[int, np.ndarray], cells: Sequence[str]) -> None:
        for labels, path in zip(label_tables(results, cells, self._records()), self.paths, strict=True):
            write_labels(labels, path)

    def _records(self) -> list[dict[str, Any]]:
        return [record | {"replicates": list(self.replicates)} for record in self.records]


def _silhouettes(
    counts_of: Callable[[int], csr_array], settings: ClusterSettings, ks: range, seed: int, replicate: int
) -> np.ndarray:
    from techrep.clustering.sc3 import silhouettes

    counts, rng = counts_of(replicate), stream(seed, Purpose.CLUSTER, replicate)
    return silhouettes(counts, settings.sc3, ks=ks, scale=registry.cell_scale(counts, settings), rng=rng)
