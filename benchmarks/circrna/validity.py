"""False positives, power and replicability of `glmm-de` beside DESeq2, edgeR and limma-voom."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.circrna import experiments as make
from benchmarks.circrna.experiments import BLOOD, HEART, MOUSE, compare, null_splits, real_data
from benchmarks.circrna.peers import peer_results
from benchmarks.measuring import show
from techrep import glmm_de

FDR = 0.1


def all_methods(experiments, cache, paper=True):
    """For each experiment, each method's p_value and p_adjusted of its circRNAs; NaN where it gave none."""
    peers = peer_results(experiments, cache) if cache else [{}] * len(experiments)
    found = []
    for experiment, theirs in zip(experiments, peers, strict=True):
        ours = {"techrep": experiment.results()}
        if paper:
            ours["techrep, paper"] = experiment.results(variant="paper")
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
    rows = {}
    for name, per_group, count in ((MOUSE, 3, 60), (MOUSE, 5, 60), (HEART, 4, 12), (BLOOD, 4, 12)):
        splits = null_splits(name, per_group, count, seed=1)
        label = f"{name}, {per_group} v {per_group}, {count} splits"
        rows[label] = false_positives(splits, all_methods(splits, None, paper=False))["techrep"]
    show("False positives of the default", rows)
    splits = null_splits(MOUSE, 5, 8, seed=1)
    show("Mock comparisons, 5 v 5 mice, 8 splits", false_positives(splits, all_methods(splits, cache)))


def awkward(cache):
    """Random splits of like mice, with a fault added."""
    rng = np.random.default_rng(6)
    splits, second = null_splits(MOUSE, 5, 32, seed=6), [f"B{at + 1}" for at in range(5)]
    faults = {
        "One group with 60% more noise": partial(make.noisy, samples=second, sd=0.6),
        "One sample with 100% more noise": partial(make.noisy, samples=["B1"], sd=1.0),
        "One group 20-fold shallower, with CIRI2's floor": make.shallow,
    }
    rows = {}
    for name, fault in faults.items():
        damaged = [fault(split, rng) for split in splits]
        rows[name] = false_positives(damaged, all_methods(damaged, None, paper=False))["techrep"]
    show("False positives of the default in awkward experiments, 32 splits each", rows)

    at_threshold = []
    for split in splits:
        kept = make.whole(split)
        kept.iloc[::20, 5:] = kept.iloc[10::20, :5] = 0.5
        table = make.thin(split, kept, rng).results(lfc_threshold=1).reindex(kept.index[::10])
        at_threshold.append(table.query("base_mean >= 1")["p_value"].dropna())
    rate = (pd.concat(at_threshold) < 0.05).mean()
    show("The threshold test", {"Changes of exactly the threshold, 2-fold": {"p < 0.05": f"{rate:.1%}"}})


def designs(cache):
    """Random labels on wild-type mice, under other designs."""
    samples, counts = real_data(MOUSE)
    wild = samples.query("condition == 'WT' and tissue != 'Heart'")
    rng = np.random.default_rng(5)

    def within_tissue(at, first, second):
        chosen = wild[wild["tissue"] == ("Liver", "Colon")[at % 2]].sample(first + second, random_state=rng)
        pair = np.r_[:first, :second]
        group, stage = np.repeat(["A", "B"], [first, second]), np.resize([*"xyz"], len(pair))
        return chosen.assign(group=group, pair=pair, stage=stage, dose=rng.normal(size=len(pair)))

    def by_mouse(at):
        mice = rng.permutation(wild["mouse"].unique())
        return wild.assign(group=np.where(wild["mouse"].isin(mice[:5]), "A", "B"))

    halves, two = partial(within_tissue, first=5, second=5), "group,B,A"
    cases = {
        "2 v 2": (partial(within_tissue, first=2, second=2), "~ group", two, counts),
        "2 v 8": (partial(within_tissue, first=2, second=8), "~ group", two, counts),
        "5 v 5, find_circ alone": (halves, "~ group", two, {"find_circ": counts["find_circ"]}),
        "5 v 5, CIRI2 alone": (halves, "~ group", two, {"ciri2": counts["ciri2"]}),
        "5 v 5": (halves, "~ sex + pair + group", two, counts),
        "10, a slope": (halves, "~ dose", "dose", counts),
        "4 v 3 v 3, any difference": (halves, "~ stage", "stage", counts),
        "10, any interaction": (halves, "~ stage * group", "stage:group", counts),
        "5 v 5 in two tissues": (by_mouse, "~ tissue + group + (1|mouse)", two, counts),
        "The same, interaction": (by_mouse, "~ tissue * group + (1|mouse)", two + ",tissue,Liver,Colon", counts),
    }
    rows = {}
    for name, (draw, design, contrast, tables) in cases.items():
        runs = [glmm_de(draw(at), tables, design=design, contrasts=contrast, threads=1) for at in range(10)]
        pooled = pd.concat(run.results[run.results["n_tools"] >= min(2, len(tables))] for run in runs)
        rates = rejection_rates(pooled["p_value"], pooled["base_mean"].to_numpy())
        rows[f"{name}: `{design}`".replace("|", r"\|")] = rates
    show("False positives of the default under other designs, 10 labellings each", rows)


def planted(cache):
    for name, count, varied in ((MOUSE, 64, False), (MOUSE, 32, True), (HEART, 6, False), (BLOOD, 6, False)):
        splits = make.planted_splits(name, count, varied=varied)
        kind = "Varied changes at every level" if varied else "3-fold falls of abundant circRNAs"
        show(f"{kind} in {name}, {count} splits", accuracy(splits, all_methods(splits, cache)))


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
    parts = {part.__name__: part for part in (null, awkward, designs, planted, simulated, replicability)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--cache", type=Path, help="keep the peers' results here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in arguments.only:
            parts[part](arguments.cache or Path(scratch))
