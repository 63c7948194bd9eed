"""Trials of `techrep.check`."""

import numpy as np

import techrep
from benchmarks.trials.clusters.ablations import ABLATIONS
from benchmarks.trials.clusters.experiment import draw_experiment
from benchmarks.trials.clusters.scores import MEASURES, score
from benchmarks.trials.scoreboard import Analysis, Outcome


def trial(rng: np.random.Generator, quick: bool, reporting: bool) -> Outcome:
    experiment = draw_experiment(rng, quick, reporting)
    batch = "donor" if "donor" in experiment.adata.obs else None
    result = techrep.check(experiment.adata, labels="label", batch=batch, threads=1)
    return Outcome(experiment.levels, score(experiment, result))


ANALYSIS = Analysis(measures=MEASURES, trial=trial, n_trials=300, n_quick_trials=80, ablations=ABLATIONS)
