"""Cluster the observed matrix and its replicates."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData
from scipy.sparse import csr_matrix

from techrep.clustering.blending import Blend
from techrep.clustering.components import components
from techrep.clustering.parameters import ClusterSettings
from techrep.clustering.registry import Task, clusterer_named
from techrep.errors import InputError, option
from techrep.io.cells.labels import IN_FULL, Labels
from techrep.kernels.sparse import Rows, cell_totals
from techrep.noise.randomness import Purpose, stream
from techrep.runtime.progress import log, track
from techrep.runtime.resources import require_memory
from techrep.runtime.threads import single_threaded_libraries
from techrep.runtime.workers import count_workers, each_replicate
from techrep.steps.clusters.inputs.dataset import integration_groups, recorded_totals
from techrep.steps.clusters.replicates import own_clusterer
from techrep.steps.clusters.replicates.clusterer import built_in
from techrep.steps.clusters.replicates.label_files import compact, label_records, label_tables
from techrep.steps.clusters.replicates.plan import MatrixSize, plan_replicates
from techrep.steps.clusters.replicates.simulate import Simulator, model_record
from techrep.steps.settings import Computing

SILHOUETTE_REPLICATES = range(1, 11)


@dataclass(frozen=True)
class ClusteringJob:
    """Call it with a replicate's number. `template` gives the cells and genes that every matrix has."""

    counts_of: Callable[[int], Rows]
    template: AnnData
    settings: ClusterSettings
    seed: int
    origin: dict[str, Any]
    groups: np.ndarray | None
    workers: int
    blending_workers: int = 0  # 0 if every replicate is clustered from its counts

    def __call__(self, replicate: int) -> np.ndarray:
        task, settings = self.task(replicate), self.settings
        if settings.command is not None:
            matrix = AnnData(task.counts)
            labels = own_clusterer.run_command(settings.command, matrix, replicate, self.seed, settings.timeout)
        elif callable(settings.method):
            slots = {slot: deepcopy(dict(getattr(self.template, slot))) for slot in ("obsm", "uns")}
            matrix = AnnData(
                csr_matrix(task.counts, copy=True), self.template.obs.copy(), self.template.var.copy(), **slots
            )
            labels = own_clusterer.run_function(settings.method, matrix, replicate)
        else:
            labels, remark = clusterer_named(settings.name).cluster(task)
            if remark and replicate == 0:
                log.warning(remark)
        return _compacted(labels)

    def task(self, replicate: int) -> Task:
        totals = recorded_totals(self.template)
        return Task(self.counts_of(replicate), self.settings, self.groups, self._rng(replicate), totals)

    def run(self, replicates: Sequence[int], reserved: int = 0) -> Iterator[tuple[int, np.ndarray]]:
        """The caller may use `reserved` cores while it deals with the first of the replicates."""
        if self.blending_workers and max(replicates, default=0) > self.settings.in_full:
            results = self._run_blended(replicates, reserved)
        else:
            results = each_replicate(self, replicates, self.workers, reserved)
        return track(results, total=len(replicates), description="Clustering")

    def records(self) -> list[dict[str, Any]]:
        blending = {IN_FULL: self.settings.in_full} if self.blending_workers else {}
        return [record | blending for record in label_records(self.origin, self.settings, self.seed)]

    def tables(self, results: dict[int, np.ndarray]) -> list[Labels]:
        return label_tables(results, self.template.obs_names, self.records())

    def _run_blended(self, replicates: Sequence[int], reserved: int) -> Iterator[tuple[int, np.ndarray]]:
        """The first replicates are simulated whether or not they are asked for, so that no chunk depends on another."""
        wanted, simulated = set(replicates), range(self.settings.in_full + 1)
        shape = len(simulated), self.template.n_obs, min(self.settings.components, *self.template.shape)
        what = f"Keeping the components of {self.settings.in_full:,} replicates ({option('in_full')})"
        require_memory(4 * np.prod(shape), what)
        embeddings, in_full = np.zeros(shape, np.float32), partial(self._in_full, wanted)
        for replicate, (points, labels) in each_replicate(in_full, simulated, self.workers, reserved):
            embeddings[replicate, :, : points.shape[1]] = points
            if labels is not None:
                yield replicate, labels
        with single_threaded_libraries():
            blend = Blend.of(embeddings[1:], embeddings[0])
        later = sorted(wanted - set(simulated))
        yield from each_replicate(partial(self._blended, blend), later, self.blending_workers)

    def _in_full(self, wanted: set[int], replicate: int) -> tuple[np.ndarray, np.ndarray | None]:
        task = self.task(replicate)
        points, rng = components(task), task.rng
        del task
        return points, self._from_components(points, rng) if replicate in wanted else None

    def _blended(self, blend: Blend, replicate: int) -> np.ndarray:
        return self._from_components(blend.draw(stream(self.seed, Purpose.SIMULATE, replicate)), self._rng(replicate))

    def _from_components(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        step = clusterer_named(self.settings.name).from_components
        assert step is not None
        return _compacted(step(points, self.settings, rng))

    def _rng(self, replicate: int) -> np.random.Generator:
        return stream(self.seed, Purpose.CLUSTER, replicate)


def plan_clustering(
    counts_of: Callable[[int], Rows],
    template: AnnData,
    origin: dict[str, Any],
    settings: ClusterSettings,
    computing: Computing,
    available: Sequence[int] = SILHOUETTE_REPLICATES,
    *,
    draws_calibrated: bool = False,
) -> ClusteringJob:
    """Check everything that can be checked before the first replicate."""
    plan = plan_replicates(MatrixSize.of(template), settings, draws_calibrated=draws_calibrated)
    clusterer, work = built_in(settings), f"Clustering {template.n_obs:,} cells"
    if settings.command is not None:
        own_clusterer.command_words(settings.command)
    # A function may not survive a fork or a pickle, and is free to use threads of its own.
    threads = 1 if callable(settings.method) else computing.threads
    workers = count_workers(threads, plan.worker_bytes, work)
    groups = integration_groups(template.obs, settings.integrate)
    job = ClusteringJob(counts_of, template, settings, computing.seed, origin, groups, workers)
    if clusterer and plan.in_full:
        blended_bytes = clusterer.bytes_needed(settings, template.n_obs, 0)
        job = replace(job, blending_workers=count_workers(threads, blended_bytes, work))
    if not (clusterer and clusterer.silhouettes and settings.max_k):
        return job
    sample = available[: len(SILHOUETTE_REPLICATES)]
    widths = dict(each_replicate(partial(_silhouettes, clusterer.silhouettes, job), sample, workers))
    mean = np.mean([widths[at] for at in sorted(widths)], axis=0).round(6)
    # Clear types and their unions have equally wide silhouettes, and the finest should win.
    k = 2 + int(np.flatnonzero(mean == mean.max())[-1])
    log.info("%s uses k = %d, which has the widest silhouette across %d replicates.", clusterer.title, k, len(widths))
    return replace(job, settings=replace(settings, max_k=None, k=k))


def plan_in_memory(simulator: Simulator, settings: ClusterSettings, computing: Computing) -> ClusteringJob:
    clusterer = built_in(settings)
    least = clusterer.min_counts if clusterer and simulator.model.settings["min_counts"] is None else None
    if least and cell_totals(simulator.observed.X).min() < least:
        raise InputError(
            f"{settings.name} drops cells with fewer than {least:,} counts. Fit the model with "
            f"{option('min_counts', least)}, or with {option('min_counts', 0)} to keep them all."
        )
    counts_of = partial(simulator.rows, seed=computing.seed)
    origin, is_calibrated = model_record(simulator.model), simulator.model.calibrated is not None
    return plan_clustering(counts_of, simulator.observed, origin, settings, computing, draws_calibrated=is_calibrated)


def _compacted(labels: np.ndarray) -> np.ndarray:
    return np.array([compact(row) for row in np.atleast_2d(labels)])


def _silhouettes(measure: Callable[[Task], np.ndarray], job: ClusteringJob, replicate: int) -> np.ndarray:
    return measure(job.task(replicate))
