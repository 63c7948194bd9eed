"""How right the advice on one experiment was."""

from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from benchmarks.trials.clusters.experiment import DOUBLET, Experiment
from benchmarks.trials.scoreboard import Measure, Tally
from techrep.steps.clusters.result import Check

# A label stands for a population that gives it this share of its cells.
PURE = 0.8
FEWEST_CELLS, RARE_CELLS = 10, 20
FIXED_RESOLUTIONS = (0.2, 0.5, 1)
_PEERS = (*(f"Leiden at {resolution}" for resolution in FIXED_RESOLUTIONS), "Leiden at its best")
MEASURES = (
    Measure("wrong merges: labels merged with another population's", 0),
    Measure("wrong merges: pairs of types in one population", 0),
    Measure("wrong merges: pairs with a rare type in one population", 0),
    Measure("wrong splits: labellings by lot that stay apart", 0),
    Measure("wrong splits: types in several populations", 0),
    Measure("wrong splits: continua in several populations", 0),
    Measure("wrong splits: uniform types in several merged labels", 0),
    Measure("false gaps: labellings of a continuum with one", 0),
    Measure("false gaps: borders within a type", 0),
    Measure("false doublets: labels of single cells", 0),
    Measure("missed doublets: planted labels", 0),
    Measure("adjusted Rand index", 1),
    *(Measure(f"adjusted Rand index: {peer}") for peer in _PEERS),
    Measure("F1 of a type", 1),
    *(Measure(f"F1 of a type: {peer}") for peer in _PEERS),
    Measure("F1 of a rare type", 1),
    *(Measure(f"F1 of a rare type: {peer}") for peer in _PEERS),
)


def f1_of_types(truth: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Of each type, with the group that matches it best."""
    shared = pd.crosstab(truth, found).to_numpy()
    return (2 * shared / np.add.outer(shared.sum(axis=1), shared.sum(axis=0))).max(axis=1)


def score(experiment: Experiment, result: Check) -> dict[str, Tally]:
    cells = result.cell_scores.set_index("cell").reindex(experiment.adata.obs_names)
    found = pd.factorize(cells["population"], use_na_sentinel=False)[0]
    tallies = _of_labels(experiment, result) | _of_populations(experiment, found) | _agreement(experiment, found)
    return {name: tally for name, tally in tallies.items() if tally.base}


def _share(flags: object) -> Tally:
    flags = np.array(list(flags), bool)
    return Tally(flags.sum(), len(flags))


def _of_labels(experiment: Experiment, result: Check) -> dict[str, Tally]:
    tissue, clusters = experiment.tissue, result.clusters.set_index("cluster")
    if experiment.levels["labels"] == "by lot":
        return {"wrong splits: labellings by lot that stay apart": Tally(clusters["merged"].nunique() > 1)}
    shares = pd.crosstab(experiment.adata.obs["label"].to_numpy(), experiment.population, normalize="index")
    source = shares.idxmax(axis=1)[shares.max(axis=1) >= PURE]
    single, merged = source[source != DOUBLET], clusters["merged"]
    on_path = (single == 0) & (tissue.position is not None)
    borders = result.borders.assign(source=result.borders["a"].map(single))
    within = borders[(borders["source"] == borders["b"].map(single)) & tissue.is_whole]
    in_continuum = (within["source"] == 0) & (tissue.position is not None)
    pieces = merged[single.index[~on_path]].groupby(single[~on_path])
    is_doublets = (clusters["verdict"] == "mixed") & (clusters["parents"] != "")
    return {
        "wrong merges: labels merged with another population's": _share(
            single.groupby(merged[single.index]).transform("nunique") > 1
        ),
        "wrong splits: uniform types in several merged labels": _share(
            pieces.nunique()[(pieces.size() > 1) & tissue.is_uniform] > 1
        ),
        "false gaps: labellings of a continuum with one": Tally(
            (within["verdict"][in_continuum] == "gap").any(), on_path.sum() > 1
        ),
        "false gaps: borders within a type": _share(within["verdict"][~in_continuum] == "gap"),
        "false doublets: labels of single cells": _share(is_doublets[single.index]),
        "missed doublets: planted labels": _share(
            ~is_doublets[source.index[(source == DOUBLET) & (experiment.levels["labels"].startswith("true"))]]
        ),
    }


def _of_populations(experiment: Experiment, found: np.ndarray) -> dict[str, Tally]:
    tissue, shared = experiment.tissue, pd.crosstab(experiment.population, found)
    n_parts = shared.idxmax(axis=0).value_counts()
    shared = shared.drop(index=DOUBLET, errors="ignore")
    home, is_rare = shared.idxmax(axis=1), shared.sum(axis=1) <= RARE_CELLS
    is_split = n_parts.reindex(shared.index, fill_value=0)[: len(shared) if tissue.is_whole else 0] > 1
    n_continua = int(tissue.position is not None)
    findable = shared.index[shared.sum(axis=1) >= FEWEST_CELLS]
    pairs = [(one, other) for one, other in combinations(findable, 2) if tissue.parted[one, other]]
    return {
        "wrong merges: pairs of types in one population": _share(home[one] == home[other] for one, other in pairs),
        "wrong merges: pairs with a rare type in one population": _share(
            home[one] == home[other] for one, other in pairs if is_rare[one] or is_rare[other]
        ),
        "wrong splits: types in several populations": _share(is_split[n_continua:]),
        "wrong splits: continua in several populations": _share(is_split[:n_continua]),
    }


def _agreement(experiment: Experiment, found: np.ndarray) -> dict[str, Tally]:
    single = experiment.population != DOUBLET
    truth = experiment.population[single]
    if not truth.any():
        return {}
    best = max(experiment.leiden.values(), key=lambda labels: adjusted_rand_score(truth, labels[single]))
    peers = zip(_PEERS, [*(experiment.leiden[each] for each in FIXED_RESOLUTIONS), best], strict=True)
    sizes = np.unique(truth, return_counts=True)[1]
    tallies, is_rare = {}, sizes[sizes >= FEWEST_CELLS] <= RARE_CELLS
    for suffix, labels in {"": found, **{f": {peer}": labels for peer, labels in peers}}.items():
        f1 = f1_of_types(truth, labels[single])[sizes >= FEWEST_CELLS]
        tallies[f"adjusted Rand index{suffix}"] = Tally(adjusted_rand_score(truth, labels[single]))
        tallies[f"F1 of a type{suffix}"] = Tally(f1.sum(), len(f1))
        tallies[f"F1 of a rare type{suffix}"] = Tally(f1[is_rare].sum(), is_rare.sum())
    return tallies
