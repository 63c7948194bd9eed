"""Are the verdicts on borders right where the answer is known, and how long do they take?

python -m benchmarks.clusters.borders [null] [gradients] [types] [rare] [stability] [speed]
"""

import itertools
import time

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from benchmarks.clusters.borders_inputs import (
    CLUSTERERS,
    SHAPES,
    blood_profiles,
    continuum,
    embedded,
    from_counts,
    genes_of,
    judge,
    leiden_labels,
    over_clustered,
    thinned,
)
from benchmarks.measuring import named_parts, show
from techrep.generate import generate_cells
from techrep.steps.clusters.borders import Judgement

MIXES = "mixology_rnamix_sortseq"
TYPES = {
    "zheng_sorted5": "sorted",
    MIXES: "label",
    "pbmc3k": "label",
    "paul15": "cell_type2",
    "kang_12k": "cell_type",
    "zeisel2015": "label",
    "hashing_4lines": "line",
    "mixology_celseq2_3cl": "label",
}


def tally(found: Judgement) -> dict:
    verdicts = found.borders["verdict"].value_counts()
    return {
        "labels": len(found.clusters),
        "merged": found.clusters["merged"].nunique(),
        "populations": found.clusters["population"].nunique(),
        "mixed": int((found.clusters["verdict"] == "mixed").sum()),
        **{verdict: int(verdicts.get(verdict, 0)) for verdict in ("noise", "gradient", "unclear", "gap")},
    }


def single_populations(rng: np.random.Generator):
    mixes = genes_of(MIXES)
    for _, wells in mixes.obs.groupby("label", observed=True):
        yield "RNA mixes", mixes[wells.index].copy(), 3
    for n in (50, 50, 100, 100, 200, 200, 500, 500, 1_000, 1_000, 2_000, 5_000, 20_000):
        options = {"depth": rng.choice([500, 3_000, 20_000]), "dispersion": rng.choice([0, 0.1, 0.5])}
        adata = generate_cells([n], depth_range=rng.choice([2, 10]), seed=int(rng.integers(2**31)), **options)
        yield "Generated UMIs", adata, 2 if n <= 2_000 else 1
    for n in (50, 100, 300, 1_000):
        adata = generate_cells([n], depth=rng.choice([1_000, 10_000]), dispersion=0.3, seed=n)
        adata.X.data += rng.negative_binomial(adata.X.data, 1 / 30).astype(np.int32)
        yield "Generated reads", adata, 2
    for name in ("ziegenhain_scrbseq_umi", "ziegenhain_scrbseq_reads", "ziegenhain_smartseq2"):
        adata = genes_of(name)
        for _, cells in adata.obs.groupby("batch", observed=True):
            yield f"Stem cells of one batch, {name}", adata[cells.index].copy(), 2


def null() -> None:
    rng, rows = np.random.default_rng(0), []
    for source, adata, rounds in single_populations(rng):
        points = embedded(adata)
        for clusterer in CLUSTERERS * rounds:
            if len(set(labels := over_clustered(points, clusterer, rng))) > 1:
                found = tally(judge(adata, labels))
                splits = {"keep a split": found["merged"] > 1, "have a gap": found["gap"] > 0}
                rows.append({"source": source, "clusterer": clusterer, "labellings": 1} | splits)
    table = pd.DataFrame(rows)
    for by in ("source", "clusterer"):
        show("Over-clusterings of one population", table.groupby(by, sort=False).sum(numeric_only=True).reset_index())
        # Real cells of one type do differ, in the cell cycle for one.
        table = table[~table["source"].str.startswith("Stem")]


def gradients() -> None:
    rng, profiles, rows = np.random.default_rng(0), blood_profiles(), []
    for shape, (n, depth) in itertools.product(SHAPES, ((300, 10_000), (1_500, 2_000))):
        adata, position = continuum(profiles, shape, n, depth, rng)
        cuts = [(position * k).astype(int) for k in (3, 6, 24)]
        rows += [
            {"shape": shape} | tally(judge(adata, cut)) for cut in (*cuts, *leiden_labels(embedded(adata), 0.5, 2))
        ]
    table = pd.DataFrame(rows).assign(labellings=1, whole=lambda rows: rows["populations"] == 1)
    table = table.drop(columns=["populations"]).groupby("shape", sort=False).sum()
    show("Generated continua; whole: found to be one population", table.reset_index())
    adata, resolutions = genes_of("hek293t"), (0.5, 1, 2, 3, 5)
    labellings = zip(resolutions, leiden_labels(embedded(adata), *resolutions), strict=True)
    show("hek293t", {f"Leiden {resolution}": tally(judge(adata, labels)) for resolution, labels in labellings})


def types() -> None:
    show("Published labels", {name: tally(judge(adata := genes_of(name), adata.obs[by])) for name, by in TYPES.items()})
    rows, resolutions = {}, (1, 1.5, 2, 2.5, 3)
    sets = {name: genes_of(name) for name in ("hashing_4lines", "mixology_celseq2_3cl", "zheng_sorted5", MIXES)}
    hashed = sets["hashing_4lines"]
    sets["hashing_4lines, singlets alone"] = hashed[~hashed.obs["line"].isin(["Doublet", "Negative"])].copy()
    for name, adata in sets.items():
        truth = adata.obs[TYPES[name.split(",")[0]]].to_numpy(str)
        single = ~np.isin(truth, ["Doublet", "Negative"])
        rows[name] = {}
        for resolution, labels in zip(resolutions, leiden_labels(embedded(adata), *resolutions), strict=True):
            found = judge(adata, labels)
            agreement = adjusted_rand_score(truth[single], found.cell_scores["population"][single])
            best = pd.Series(truth[single]).groupby(labels[single]).transform(lambda types: types.mode()[0])
            rows[name][f"{resolution}"] = f"{agreement:.3f} ({adjusted_rand_score(truth[single], best):.3f})"
    show("Adjusted Rand index of populations with the truth (and of the best merging), by Leiden's resolution", rows)


def rare() -> None:
    rng, adata, rows = np.random.default_rng(0), genes_of("zheng_sorted5"), {}
    names = adata.obs["sorted"].to_numpy(str)
    for name, size in itertools.product(np.unique(names), (15, 8)):
        verdicts = []
        for _ in range(3):
            kept = np.union1d(np.flatnonzero(names != name), rng.choice(np.flatnonzero(names == name), size, False))
            verdicts.append(judge(adata[kept].copy(), names[kept]).clusters.set_index("cluster")["verdict"][name])
        rows.setdefault(name, {})[f"{size} cells"] = ", ".join(verdicts)
    show("A sorted type, cut down to a few cells among the others, in three draws", rows)


def stability() -> None:
    """No verdict depends on the seed. Other names for the cells draw other samples of them."""
    rng, rows = np.random.default_rng(0), {}
    for name in ("pbmc3k", "zheng_sorted5", "paul15", "kang_12k", "zeisel2015"):
        adata = genes_of(name)
        shuffled = adata.copy()
        shuffled.obs_names = rng.permutation(adata.obs_names)
        changed = []
        for labels in (adata.obs[TYPES[name]], leiden_labels(embedded(adata), 1)[0]):
            one, other = (judge(each, labels).clusters["verdict"].str.split().str[0] for each in (adata, shuffled))
            changed += list(one != other)
        rows[name] = {"clusters": len(changed), "changed": sum(changed)}
    show("Verdicts that change with the sample of cells", rows)


def speed() -> None:
    """Large inputs are copies of 10,000 cells of 25 types, each thinned afresh. Each type is cut at random."""
    rng, rows = np.random.default_rng(0), {}

    def timed(adata: AnnData, labels: np.ndarray) -> None:
        start = time.process_time()
        found = tally(judge(adata, labels))
        name = f"{adata.n_obs:,} cells, {adata.X.nnz / 1e6:.0f} million non-zeros, {found['labels']:,} labels"
        rows[name] = {"CPU seconds": time.process_time() - start, "merged": found["merged"]}

    blood = genes_of("pbmc3k")
    for _ in range(2):
        timed(blood, blood.obs["label"])
    for copies, depth, fold, cuts in ((10, 4_000, 4, (2, 80)), (100, 400, 10, (2,))):
        base = generate_cells([400] * 25, genes=15_000, depth=depth, marker_share=0.02, fold_change=fold)
        large = from_counts(sparse.vstack([thinned(base, 0.5, rng)[0].X for _ in range(copies)]))
        kinds = np.tile(pd.factorize(base.obs["type"])[0], copies)
        for pieces in cuts:
            timed(large, kinds * pieces + rng.integers(pieces, size=len(kinds)))
    show("One thread, after compilation", rows)


if __name__ == "__main__":
    for part in named_parts(null, gradients, types, rare, stability, speed):
        part()
