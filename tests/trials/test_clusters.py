"""A seeded slice of the cluster trials, and the instrument itself."""

from pkgutil import resolve_name

import numpy as np
import pytest
from sklearn.metrics import f1_score

from benchmarks.trials.clusters import ANALYSIS
from benchmarks.trials.clusters.scores import f1_of_types
from benchmarks.trials.running import run_trials
from benchmarks.trials.scoreboard import Measure, Outcome, Tally, estimate, worst_levels


@pytest.mark.tools
def test_a_slice_of_the_trials(shared):
    outcomes = run_trials("clusters", 0, range(16), quick=True)
    assert estimate(outcomes, "wrong merges: pairs of types in one population").value < 0.1
    # Strong batch effects are a known weakness, which docs/benchmarks/populations.md measures.
    milder = [outcome for outcome in outcomes if outcome.levels["batch effect"] != "strong"]
    assert estimate(milder, "wrong splits: types in several populations").value < 0.05
    assert estimate(outcomes, "wrong splits: types in several populations").value < 0.1
    own, peer = (estimate(outcomes, f"adjusted Rand index{who}").value for who in ("", ": Leiden at 1"))
    assert own > peer + 0.1


def test_every_ablation_names_something_in_the_product():
    assert all(resolve_name(target) is not new for rule in ANALYSIS.ablations.values() for target, new in rule.items())


def test_a_types_f1_is_that_of_its_best_group():
    truth, found = np.repeat([0, 1], [30, 10]), np.repeat([5, 6, 7], [20, 14, 6])
    expected = [max(f1_score(truth == kind, found == group) for group in (5, 6, 7)) for kind in (0, 1)]
    assert f1_of_types(truth, found).tolist() == pytest.approx(expected)


def test_the_scoreboard_gives_a_mean_with_its_error_and_finds_the_worst_level():
    values = np.random.default_rng(0).random(40) + np.tile([0, 0, 0, 1], 10)
    outcomes = [
        Outcome({"harmless": str(at // 20), "harmful": str(at % 4)}, {"wrong": Tally(value)})
        for at, value in enumerate(values)
    ]
    assert estimate(outcomes, "wrong") == pytest.approx((values.mean(), values.std(ddof=1) / np.sqrt(40), 40))
    assert worst_levels(outcomes, Measure("wrong", ideal=0))[0][:2] == ("harmful", "3")
