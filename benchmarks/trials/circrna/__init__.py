"""Trials of `glmm_de`. They use only its public interface, so they run on any release; the ablations do not."""

import numpy as np

from benchmarks.trials.circrna.ablations import ABLATIONS
from benchmarks.trials.circrna.experiment import draw_experiment
from benchmarks.trials.circrna.scoring import MEASURES, score
from benchmarks.trials.scoreboard import Analysis, Outcome


def trial(rng: np.random.Generator, quick: bool, reporting: bool) -> Outcome:
    """No real circRNA set is held back for reporting, so that changes nothing."""
    return score(draw_experiment(rng, quick))


ANALYSIS = Analysis(measures=MEASURES, trial=trial, n_trials=400, n_quick_trials=100, ablations=ABLATIONS)
