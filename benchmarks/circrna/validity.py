"""The paper's evaluation: mock comparisons, simulations and replicability, beside DESeq2, edgeR and limma-voom."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.circrna import experiments as make
from benchmarks.circrna.experiments import MOUSE, compare, null_splits, real_data
from benchmarks.circrna.peers import peer_results
from benchmarks.measuring import show

FDR = 0.1


def all_methods(experiments, cache):
    """For each experiment, each method's p_value and p_adjusted of its circRNAs; NaN where it gave none."""
    found = []
    for experiment, theirs in zip(experiments, peer_results(experiments, cache), strict=True):
        ours = {"techrep": experiment.results(), "techrep, paper": experiment.results(variant="paper")}
        found.append({method: table.reindex(experiment.mean.index) for method, table in (ours | theirs).items()})
    return found


def discovered(table):
    return table.index[table["p_adjusted"] <= FDR]


def rejection_rates(p_values, mean):
    """Among circRNAs with a mean of at least 1. One that was not tested counts as p = 1."""
    by_mean = p_values.fillna(1.0).to_numpy()[np.argsort(mean, kind="stable")][np.count_nonzero(mean < 1) :]
    rates = {}
    for level in (0.05, 0.01):
        rates[f"p < {level}"] = f"{(by_mean < level).mean():.1%}"
        by_third = [f"{100 * (third < level).mean():.1f}" for third in np.array_split(by_mean, 3)]
        rates[f"Low / middle / high at {level}"] = " / ".join(by_third)
    return rates


def false_positives(experiments, tables):
    mean = np.concatenate([experiment.mean for experiment in experiments])
    return {
        method: rejection_rates(pd.concat(table[method]["p_value"] for table in tables), mean)
        | {"Splits with a discovery": f"{np.mean([len(discovered(table[method])) > 0 for table in tables]):.0%}"}
        for method in tables[0]
    }


def accuracy(experiments, tables):
    rows = {}
    for method in tables[0]:
        scores = []
        for experiment, table in zip(experiments, tables, strict=True):
            hits = discovered(table[method]).isin(experiment.changed)
            scores.append((hits.sum() / len(experiment.changed), (~hits).sum() / max(len(hits), 1)))
        (sensitivity, false_share), errors = np.mean(scores, axis=0), stats.sem(scores)
        rows[method] = {"Sensitivity": f"{sensitivity:.3f}", "FDR": f"{false_share:.3f} ± {errors[1]:.3f}"}
    return rows


def null(cache):
    splits = null_splits(MOUSE, 5, 8, seed=1)
    show("Mock comparisons, 5 v 5 mice, 8 splits", false_positives(splits, all_methods(splits, cache)))


def simulated(cache):
    for shared, title in ((False, "independent tools"), (True, "tools that share their reads")):
        rng = np.random.default_rng(3)
        sets = [make.simulate(rng, 5000, 5, shared=shared, fold=2) for _ in range(2)]
        show(f"Simulation with {title}", accuracy(sets, all_methods(sets, cache)))


def replicability(cache):
    rng = np.random.default_rng(4)
    groups = real_data(MOUSE)[0].query("tissue == 'Liver'").groupby("condition").groups
    orders = [(rng.permutation(groups["WT"]), rng.permutation(groups["KO"])) for _ in range(5)]
    small = all_methods([compare(MOUSE, wt[:3], ko[:3], 1) for wt, ko in orders], cache)
    large = all_methods([compare(MOUSE, wt[3:], ko[3:], 1) for wt, ko in orders], cache)
    methods = [name for name in small[0] if " on " not in name or name.endswith("the sum")]

    def against(method, truth):
        pairs = [(discovered(a[method]), discovered(b[truth])) for a, b in zip(small, large, strict=True)]
        both, called, true = np.sum([(a.isin(b).sum(), len(a), len(b)) for a, b in pairs], axis=0)
        return f"{both / max(true, 1):.2f} / " + (f"{both / called:.2f}" if called else "-")

    rows = {method: {truth: against(method, truth) for truth in methods} for method in methods}
    show("Sensitivity / precision of 3 v 3 (rows) against the calls in the other 7 v 7 (columns)", rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (null, simulated, replicability)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--cache", type=Path, help="keep the peers' results here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in arguments.only:
            parts[part](arguments.cache or Path(scratch))
