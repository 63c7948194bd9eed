"""A small generated circRNA experiment."""

from pathlib import Path

import numpy as np
import pandas as pd

from techrep.io.result_folder import ResultFolder
from techrep.io.tables import write_table
from techrep.runtime.provenance import fingerprint

N_CIRCRNAS, PER_GROUP = 600, 5
# The share of a circRNA's reads that each tool finds, on average.
SENSITIVITY = {"ciri2": 0.8, "circexplorer2": 0.55, "find_circ": 0.4}
FILE_NAMES = ("samples.tsv", "truth.tsv", *(f"{tool}.tsv" for tool in SENSITIVITY))


def write_demo_inputs(folder: Path | str, seed: int = 0, overwrite: bool = False) -> None:
    """Write samples.tsv, one matrix for each tool, and the true fold changes. The tools share their reads."""
    rng = np.random.default_rng(seed)
    condition = np.repeat(["KO", "WT"], PER_GROUP)
    samples = [f"{group}{at % PER_GROUP + 1}" for at, group in enumerate(condition)]
    starts = 10_000 + np.cumsum(rng.integers(20_000, 200_000, N_CIRCRNAS))
    places = zip(rng.integers(1, 20, N_CIRCRNAS), starts, rng.integers(200, 9000, N_CIRCRNAS), strict=True)
    ids = np.array([f"chr{chrom}:{start}-{start + length}" for chrom, start, length in places])
    change = rng.choice([0.0, 1.6, -1.6], N_CIRCRNAS, p=[0.9, 0.05, 0.05])
    mean = rng.lognormal(2.3, 1.1, (N_CIRCRNAS, 1)) * rng.lognormal(0, 0.25, len(samples))
    mean *= 2 ** np.outer(change, (condition == "KO") - 0.5)
    size = 1 / rng.lognormal(np.log(0.05), 0.6, (N_CIRCRNAS, 1))
    reads = rng.negative_binomial(size, size / (size + mean))

    with ResultFolder(
        Path(folder), fingerprint(["circrna demo", seed]), FILE_NAMES, (), overwrite
    ).publish() as scratch:
        write_table(pd.DataFrame({"sample": samples, "condition": condition}), scratch / "samples.tsv")
        write_table(pd.DataFrame({"feature": ids, "log2_fold_change": change}), scratch / "truth.tsv")
        for tool, sensitivity in SENSITIVITY.items():
            counts = rng.binomial(reads, rng.beta(8 * sensitivity, 8 * (1 - sensitivity), (N_CIRCRNAS, 1)))
            table = pd.DataFrame(counts, pd.Index(ids, name="circ_id"), samples)
            write_table(table[rng.random(N_CIRCRNAS) < 0.85].reset_index(), scratch / f"{tool}.tsv")
