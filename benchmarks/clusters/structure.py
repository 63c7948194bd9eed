"""Does the consensus find the structure that is there, and no other?

    python -m benchmarks.clusters.structure [mixes] [nulls] [known]

Default settings, but 30 replicates. Alternatives choose k by the paper's rule, the highest score.
"""

import numpy as np
from sklearn.metrics import adjusted_rand_score

import techrep
from benchmarks.clusters.alternatives import METHODS, evaluate
from benchmarks.clusters.common import real
from benchmarks.measuring import named_parts, show
from techrep.consensus.mixing import mixing_of
from techrep.generate import generate_cells
from techrep.steps.clusters.aggregate import Robustness

SEEDS = range(5)
MIXES = "mixology_rnamix_sortseq"
POPULATIONS = 40
POPULATIONS_FOR_ALTERNATIVES = 10
KNOWN = (MIXES, "mixology_celseq2_3cl", "mixology_dropseq_3cl", "zeisel2015", "pbmc3k")


def first_split_mixing(result: Robustness) -> float:
    return mixing_of(result.best.table.between(result.cuts["k2"].to_numpy(np.int64) - 1))[0, 1]


def show_single_populations(title: str, found: dict[str, list[Robustness]]) -> None:
    rows = [
        {
            "method": method,
            "k = 1": f"{sum(result.k == 1 for result in results)} of {len(results)}",
            "median k": np.median([result.k for result in results]),
            "least mixing of the first split": min(map(first_split_mixing, results)),
        }
        for method, results in found.items()
    ]
    show(title, rows)


def mixes() -> None:
    adata = real(MIXES)
    labels = adata.obs["label"]
    wells = [adata[labels == label].copy() for label, count in labels.value_counts().items() if count >= 35]
    found = {method: [evaluate(mix, MIXES, method, seed) for mix in wells for seed in SEEDS] for method in METHODS}
    show_single_populations(f"The wells of each of {len(wells)} RNA mixes", found)


def nulls() -> None:
    """From 200 to 5,000 cells, shallow and deep, with none to much biological spread; half have spike-ins."""
    found = {method: [] for method in METHODS}
    for number in range(POPULATIONS):
        adata = generate_cells(
            [(200, 400, 1_000, 2_000, 5_000)[number % 5]],
            depth=(1_000, 3_000, 15_000)[number % 3],
            depth_range=10,
            dispersion=(0, 0.1, 0.3, 1)[number // 2 % 4],
            spikes=techrep.ercc_amounts(1, 40_000, 9) if number % 2 else None,
            seed=number,
        )
        for method in METHODS if number < POPULATIONS_FOR_ALTERNATIVES else METHODS[:1]:
            if result := evaluate(adata, "generated", method, number % len(SEEDS)):
                found[method].append(result)
    show_single_populations("Generated single populations", found)


def known() -> None:
    """The adjusted Rand index with the known labels, for one seed."""
    rows = {}
    for name in KNOWN:
        adata = real(name)
        labelled = (adata.obs["label"] != "NA").to_numpy()
        truth, rows[name] = adata.obs["label"][labelled], {}
        for method in METHODS:
            if result := evaluate(adata, name, method, 0):
                cells, cuts = result.cell_scores[labelled], result.cuts[labelled]
                best = max(
                    (adjusted_rand_score(truth, cuts[f"k{k}"]) for k in result.summary["offered_cuts"]), default=0
                )
                rows[name].setdefault("Leiden alone", f"{adjusted_rand_score(truth, cells['original']):.2f}")
                rows[name][method] = f"{adjusted_rand_score(truth, cells['consensus']):.2f} ({best:.2f})"
    show("The consensus, and in brackets the best offered cut", rows)


if __name__ == "__main__":
    for part in named_parts(mixes, nulls, known):
        part()
