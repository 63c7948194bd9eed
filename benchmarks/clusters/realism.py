"""Do simulated replicates look like real ones?

python -m benchmarks.clusters.realism [replicates] [reads] [checks] [held_out_spikes]
"""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

import techrep
from benchmarks.clusters.alternatives import split_counts
from benchmarks.clusters.common import CELLS, amounts, real
from benchmarks.clusters.halves import LABELLED_UMI_SETS
from benchmarks.measuring import named_parts, show

SEEDS = range(5)
MIXES = "mixology_rnamix_sortseq"


def true_pairs(obs: pd.DataFrame, depth: np.ndarray) -> np.ndarray:
    """Wells with the same RNA and amount that are next in depth and within 10%, both ways round."""
    pairs = []
    for wells in obs.groupby(["label", "mRNA_amount"]).indices.values():
        pairs += [pair for pair in pairwise(wells[np.argsort(depth[wells])]) if depth[pair[1]] < 1.1 * depth[pair[0]]]
    return np.array(pairs + [pair[::-1] for pair in pairs]).T


def compare(first: np.ndarray, second: np.ndarray) -> dict:
    row = {"zeros, %": 100 * (second == 0).mean()}
    row |= {f"Pr(0) after {count}": (second[first == count] == 0).mean() for count in (0, 1, 2, 5)}
    for low, high in ((5, 5), (18, 22), (90, 110)):
        band = (first >= low) & (first <= high)
        row[f"RMS at {(low + high) // 2}"] = np.sqrt(np.mean((first[band] - second[band]) ** 2.0))
    return row


def replicates() -> None:
    adata = real(MIXES)
    models = {"calibrated": techrep.fit(adata), "bearscc": techrep.fit(adata, noise="bearscc", **amounts(MIXES))}
    models["genes"] = techrep.fit(adata, noise="genes")
    counts = csr_array(techrep.simulate(models["genes"], adata, replicate=0).X)
    observed = counts.toarray()
    wells, twins = true_pairs(adata.obs, observed.sum(axis=1))
    draws = {name: [techrep.simulate(model, adata, seed=seed).X for seed in SEEDS] for name, model in models.items()}
    draws["splitting"] = [split_counts(counts, np.random.default_rng(seed)) for seed in SEEDS]
    draws["subsampling"] = [counts]
    rows = [{"second measurement": "a true replicate"} | compare(observed[wells], observed[twins])]
    for name, matrices in draws.items():
        each = pd.DataFrame([compare(observed[wells], matrix.toarray()[wells]) for matrix in matrices])
        rows.append({"second measurement": name} | each.mean().to_dict())
    show(f"{len(wells) // 2} pairs of wells", rows)


def reads() -> None:
    """The noise of read counts, from their spike-ins and with those hidden."""
    rows = []
    for name in ("ziegenhain_scrbseq_reads", "ziegenhain_smartseq2", "tintori2016"):
        adata, row = real(name), {"data": name}
        genes = adata[:, ~adata.var_names.str.startswith("ERCC-")].copy()
        for source, given in (("spike-ins", adata), ("hidden", genes)):
            model = techrep.fit(given)
            row[f"Fano factor, {source}"] = model.calibrated.technical[0].fano
            row[f"non-zero counts, {source}"] = f"{techrep.simulate(model, given).X.nnz / genes.X.nnz:.1%}"
        rows.append(row)
    show("Read counts; the non-zero counts as a share of the observed", rows)


def checks() -> None:
    rows = []
    for name in (*LABELLED_UMI_SETS, "tintori2016"):
        check = techrep.robustness(real(name), replicates=2).summary["fit_check"]
        gaps = [row["simulated_log2_change"] - row["observed_log2_change"] for row in check["clusters"]]
        failed = sum(not row["passed"] for row in check["clusters"])
        rows.append(
            {
                "data": name,
                "clusters failed": f"{failed} of {len(gaps)}",
                "mean difference": np.mean(gaps or np.nan).round(2),
            }
        )
    show("The check of the fit, on Leiden's clusters", rows)


def held_out_spikes() -> None:
    rows = []
    for folder in sorted(CELLS.glob("ercconly_*")):
        model = techrep.fit(real(folder.name))
        checks, spikes = model.summary["batches"]["all"], pd.DataFrame(model.spikes).query("mean >= 5")
        rows.append(
            {
                "data": folder.name,
                "mean of 5 or more": checks["held_out_error"],
                "weaker": checks["held_out_error_weak"],
                "Poisson alone, 5 or more": (spikes["mean"] / spikes["variance"] - 1).abs().median(),
            }
        )
    show("Median relative error in the variance of a held-out spike-in", rows)


if __name__ == "__main__":
    for part in named_parts(replicates, reads, checks, held_out_spikes):
        part()
