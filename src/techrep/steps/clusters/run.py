"""The whole cluster analysis: fit, simulate, cluster and score."""

import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from techrep.clustering.parameters import ClusterSettings
from techrep.errors import InputError
from techrep.runtime.progress import log
from techrep.runtime.provenance import fingerprint
from techrep.runtime.resources import available_threads
from techrep.runtime.threads import side_by_side, single_threaded_libraries
from techrep.steps.clusters.aggregate import aggregate, check_scorable, judge_for
from techrep.steps.clusters.inputs.dataset import Dataset, annotation, listed_columns
from techrep.steps.clusters.inputs.labellings import user_labellings
from techrep.steps.clusters.inputs.result_keys import inputs_checksum
from techrep.steps.clusters.replicates.checkpoint import Checkpoint
from techrep.steps.clusters.replicates.clusterer import built_in, describe
from techrep.steps.clusters.replicates.clustering_job import ClusteringJob, plan_in_memory
from techrep.steps.clusters.replicates.fit import load_known_noise, start_fit
from techrep.steps.clusters.replicates.own_clusterer import script_checksums
from techrep.steps.clusters.replicates.simulate import Simulator
from techrep.steps.clusters.result import Robustness
from techrep.steps.clusters.scores.consensus import original_clusterings
from techrep.steps.clusters.settings import AggregateSettings, FitSettings, NoiseSources, Replicates
from techrep.steps.clusters.verdicts.judge import Judge
from techrep.steps.settings import Computing


@dataclass(frozen=True)
class Analysis:
    """Fitted and checked. The long work is in `run`."""

    data: Dataset
    simulator: Simulator
    job: ClusteringJob
    judge: Judge
    replicates: Sequence[int]
    scoring: AggregateSettings
    computing: Computing

    @single_threaded_libraries()
    def run(self, checkpoint: Checkpoint | None = None) -> Robustness:
        cells, method = self.job.template.n_obs, self.job.settings.name
        log.info("Clustering %s cells with %s, in %d replicates.", f"{cells:,}", method, len(self.replicates) - 1)
        results = checkpoint.load(self.replicates) if checkpoint else {}
        model, observed, judge = self.simulator.model, self.simulator.observed, self.judge
        # The verdicts on the original clusters need no replicate. Alone, they would leave cores idle.
        reserved = 0 if 0 in results else self.job.workers // 2
        for replicate, labels in self.job.run([at for at in self.replicates if at not in results], reserved):
            if checkpoint:
                checkpoint.save(replicate, labels)
            results[replicate] = labels
            if replicate == 0 and reserved:
                with judge.using(reserved):
                    self._judge_original(labels)
        tables = self.job.tables(results)
        return aggregate(tables, self.scoring, model=model, observed=observed, threads=judge.threads, judge=judge)

    def _judge_original(self, labels: np.ndarray) -> None:
        given = user_labellings(self.judge.observed.obs, self.scoring.labels)
        for clusters in original_clusterings(self.job.tables({0: labels})[0], given).values():
            self.judge(clusters)

    def fingerprints(self) -> tuple[str, str]:
        """Of what shapes each replicate's labels, and of what shapes the whole result."""
        job = self.job
        scripts = script_checksums(job.settings.command) if job.settings.command else []
        # A function's name does not say what it does, so its replicates are never taken for another run's.
        function = secrets.token_hex() if callable(job.settings.method) else None
        labels = fingerprint([job.records(), None if job.groups is None else job.groups.tolist(), scripts, function])
        annotations = inputs_checksum(self.data.adata.obs, self.scoring)
        return labels, fingerprint([labels, self.replicates, asdict(self.scoring), annotations])


@single_threaded_libraries()
def plan_analysis(
    data: Dataset,
    sources: NoiseSources,
    fitting: FitSettings,
    clustering: ClusterSettings,
    scoring: AggregateSettings,
    replicates: Replicates,
    computing: Computing,
) -> Analysis:
    """Fit the noise, and refuse now whatever would fail after the replicates."""
    numbers = replicates.with_observed
    if len(numbers) < 3:
        raise InputError("A consensus needs 2 replicates or more.")
    for name in listed_columns(data.adata.obs, scoring.labels):
        annotation(data.adata.obs, name, "labels")
    if (clusterer := built_in(clustering)) and fitting.min_counts is None:
        fitting = replace(fitting, min_counts=clusterer.min_counts)
    fit = start_fit(data, fitting, load_known_noise(sources))
    observed = data.with_user_slots(data.observed(fit.model))
    check_scorable(observed.obs, observed, len(numbers) - 1, scoring, clustering.k)
    judge = judge_for(observed, fit.model, describe(clustering), scoring, computing.threads)
    # The fit has work for one core, and the search for populations needs no model.
    with judge.using(max(available_threads(computing.threads) - 1, 1)):
        model, _ = side_by_side(fit.finish, lambda: judge.populations, computing.threads)
    judge.model, simulator = model, Simulator(model, observed)
    job = plan_in_memory(simulator, clustering, computing)
    return Analysis(data, simulator, job, judge, numbers, scoring, computing)
