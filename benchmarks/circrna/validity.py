"""False positives, power and replicability of `glmm-de` beside DESeq2, edgeR and limma-voom."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.circrna.experiments import HEART, MOUSE, compare, null_splits, plant, real_data, simulate
from benchmarks.circrna.peers import peer_p_values
from benchmarks.measuring import show
from techrep import glmm_de

FDR = 0.1
TOP = 100


def all_methods(experiments, cache, paper=True):
    """For each experiment, its circRNAs x methods; NaN where a method gave no p-value."""
    peers = peer_p_values(experiments, cache) if cache else [pd.DataFrame()] * len(experiments)
    tables = []
    for experiment, theirs in zip(experiments, peers, strict=True):
        ours = {"techrep": experiment.p_values()}
        if paper:
            ours["techrep, paper"] = experiment.p_values(variant="paper")
        tables.append(pd.DataFrame(ours).join(theirs, how="outer").reindex(experiment.mean.index))
    return tables


def discovered(p_values, fdr=FDR):
    tested = p_values.dropna()
    return tested.index[stats.false_discovery_control(tested) <= fdr]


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
    return {method: rejection_rates(p_values, mean) for method, p_values in pd.concat(tables).items()}


def accuracy(experiments, tables, fdr=FDR):
    rows = {}
    for method in tables[0]:
        scores = []
        for experiment, table in zip(experiments, tables, strict=True):
            is_changed, p = table.index.isin(experiment.changed), table[method].fillna(1.0)
            hits = discovered(table[method], fdr).isin(experiment.changed)
            ordered = stats.mannwhitneyu(p[~is_changed], p[is_changed]).statistic
            area = ordered / is_changed.sum() / (~is_changed).sum()
            scores.append((hits.sum() / is_changed.sum(), (~hits).sum() / max(len(hits), 1), area))
        (sensitivity, false_share, area), errors = np.mean(scores, axis=0), stats.sem(scores)
        rows[method] = {
            "Sensitivity": f"{sensitivity:.3f}",
            "FDR": f"{false_share:.3f} ± {errors[1]:.3f}",
            "AUC": f"{area:.3f}",
        }
    return rows


def null(cache):
    rows = {}
    for name, per_group, count in ((MOUSE, 3, 60), (MOUSE, 5, 60), (HEART, 4, 12)):
        splits = null_splits(name, per_group, count, seed=1)
        label = f"{name}, {per_group} v {per_group}, {count} splits"
        rows[label] = false_positives(splits, all_methods(splits, None, paper=False))["techrep"]
    show("False positives of the default", rows)
    splits = null_splits(MOUSE, 5, 8, seed=1)
    show("Mock comparisons, 5 v 5 mice, 8 splits", false_positives(splits, all_methods(splits, cache)))

    liver = real_data(MOUSE)[0].query("tissue == 'Liver'").groupby("condition").groups
    once = compare(MOUSE, liver["WT"], liver["KO"])
    twice = type(once)(once.counts | {"again": once.counts["ciri2"]})
    counts = {
        variant: {
            name: str(len(discovered(experiment.p_values(variant=variant))))
            for name, experiment in (("Each tool once", once), ("CIRI2 twice", twice))
        }
        for variant in ("default", "paper")
    }
    show("Discoveries, KO against WT in liver", counts)


def designs(cache):
    """Random labels on wild-type mice, under other designs."""
    samples, counts = real_data(MOUSE)
    wild = samples.query("condition == 'WT' and tissue != 'Heart'")
    rng = np.random.default_rng(5)

    def within_tissue(at, first, second):
        chosen = wild[wild["tissue"] == ("Liver", "Colon")[at % 2]].sample(first + second, random_state=rng)
        pair = np.r_[:first, :second]
        return chosen.assign(group=np.repeat(["A", "B"], [first, second]), pair=pair, dose=rng.normal(size=len(pair)))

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
    for name, per_group, count in ((MOUSE, 5, 48), (HEART, 4, 6)):
        rng = np.random.default_rng(2)
        splits = [plant(split, rng) for split in null_splits(name, per_group, count, seed=2, min_mean=2)]
        title = f"Planted effects in {name}, {per_group} v {per_group}, {count} splits"
        show(title, accuracy(splits, all_methods(splits, cache)))


def simulated(cache):
    for shared, title in ((False, "independent tools"), (True, "tools that share their reads")):
        rng = np.random.default_rng(3)
        sets = [simulate(rng, 5000, 5, shared=shared, fold=2) for _ in range(2)]
        show(f"Simulation with {title}", accuracy(sets, all_methods(sets, cache)))


def replicability(cache):
    rng = np.random.default_rng(4)
    groups = real_data(MOUSE)[0].query("tissue == 'Liver'").groupby("condition").groups
    orders = [(rng.permutation(groups["WT"]), rng.permutation(groups["KO"])) for _ in range(5)]
    small = all_methods([compare(MOUSE, wt[:3], ko[:3], 1) for wt, ko in orders], cache)
    large = all_methods([compare(MOUSE, wt[3:], ko[3:], 1) for wt, ko in orders], cache)
    methods = [name for name in small[0] if " on " not in name or name.endswith("the sum")]

    def top_shared(first, second):
        return len(first.nsmallest(TOP).index.intersection(second.nsmallest(TOP).index)) / TOP

    def against(method, truth):
        pairs = [(discovered(a[method]), discovered(b[truth])) for a, b in zip(small, large, strict=True)]
        both, called, true = np.sum([(a.isin(b).sum(), len(a), len(b)) for a, b in pairs], axis=0)
        return f"{both / max(true, 1):.2f} / " + (f"{both / called:.2f}" if called else "-")

    rows = {method: {truth: against(method, truth) for truth in methods} for method in methods}
    show("Sensitivity / precision of 3 v 3 (rows) against the calls in the other 7 v 7 (columns)", rows)

    def concordance(method, other):
        if method == other:
            return np.mean([top_shared(a[method], b[method]) for a, b in zip(small, large, strict=True)])
        return np.mean([top_shared(table[method], table[other]) for table in small + large])

    rows = {method: {other: f"{concordance(method, other):.2f}" for other in methods} for method in methods}
    show(f"Concordance in the top {TOP}: between methods, and on the diagonal between the two sets", rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (null, designs, planted, simulated, replicability)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--cache", type=Path, help="keep the peers' results here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in arguments.only:
            parts[part](arguments.cache or Path(scratch))
