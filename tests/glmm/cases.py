"""Data for the circRNA tests. Run this file to remake glmmtmb.tsv, which takes R a few minutes."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import techrep
from techrep.glmm.design import Comparison, build_design
from techrep.glmm.formula import parse_formula

HERE = Path(__file__).parent
N_REFERENCE = 300
N_AUTHORS = 40


def real_data(shared, name="laki_mouse"):
    folder = shared / "data" / "circrna" / name
    paths = sorted(folder.glob("*.tsv.gz"))
    counts = {path.name.split(".")[0]: pd.read_csv(path, sep="\t", index_col=0) for path in paths}
    return pd.read_csv(folder / "samples.tsv", sep="\t", index_col=0), counts


def analyse(samples, counts=None, design="~ condition", contrasts="condition,KO,WT", **options):
    return techrep.glmm_de(samples, counts, design=design, contrasts=contrasts, **{"threads": 1} | options)


def liver(shared, **options):
    """Five livers of each genotype, and the rows of the result that glmmTMB has fitted too."""
    samples, counts = real_data(shared)
    result = analyse(samples.query("tissue == 'Liver'").iloc[5:15], counts, variant="paper", **options)
    return result, np.linspace(0, len(result.features) - 1, N_REFERENCE).astype(int)


def fit_glmmtmb(result, rows, models):
    """glmmTMB's fits of some rows of a result whose design is one factor of two levels."""
    columns = result.offsets.assign(group=(result.samples.iloc[:, 0] == "KO")[result.offsets["sample"]].to_numpy() * 1)
    with tempfile.TemporaryDirectory() as scratch:
        counts, described, out = (Path(scratch) / name for name in ("counts", "columns", "out"))
        np.savetxt(counts, result.counts[rows].reshape(len(rows), -1), fmt="%d", delimiter="\t")
        columns.to_csv(described, sep="\t", index=False)
        subprocess.run(["Rscript", HERE / "glmmtmb.R", counts, described, out, *models], check=True)
        return pd.read_csv(out, sep="\t")


def generated(seed=0, n=400, per_group=4, *, log_mean=2.5, dispersion=0.06, effect=None, tools="abc"):
    """Samples, and the counts of tools that each find some of the same reads. `effect` is added to the log mean."""
    rng = np.random.default_rng(seed)
    names = [f"s{at:02}" for at in range(2 * per_group)]
    samples = pd.DataFrame({"condition": np.repeat(["KO", "WT"], per_group)}, pd.Index(names, name="sample"))
    mean = (
        rng.lognormal(log_mean, 1, (n, 1)) * rng.lognormal(0, 0.3, len(names)) * np.exp(0 if effect is None else effect)
    )
    size = 1 / rng.lognormal(np.log(dispersion), 0.6, (n, 1))
    reads = rng.negative_binomial(size, size / (size + mean))
    ids = pd.Index([f"chr1:{1000 * at + 101}-{1000 * at + 700}" for at in range(n)], name="circ_id")
    return samples, {tool: pd.DataFrame(rng.binomial(reads, rng.beta(5, 3, (n, 1))), ids, names) for tool in tools}


def design_from(formula="~ group", differences=(("group", "b", "a"),), **columns):
    """The design of a table with these columns, of which the text ones can be given as one letter a sample."""
    table = pd.DataFrame({name: list(values) for name, values in columns.items()})
    return build_design(table, parse_formula(formula), [Comparison((difference,)) for difference in differences])


def write_inputs(folder, samples, counts):
    """Write the tables, and return the arguments that name them."""
    samples.to_csv(folder / "samples.tsv", sep="\t")
    for tool, table in counts.items():
        table.to_csv(folder / f"{tool}.tsv", sep="\t")
    return ["--samples", folder / "samples.tsv", "--counts", *(f"{tool}={folder / tool}.tsv" for tool in counts)]


if __name__ == "__main__":
    result, rows = liver(HERE.parents[2] / "shared")
    fits = [
        fit_glmmtmb(result, rows, ["paper", "reduced", "crossed"]),
        fit_glmmtmb(result, rows[:N_AUTHORS], ["authors"]),
    ]
    pd.concat(fits).drop(columns="seconds").to_csv(HERE / "glmmtmb.tsv", sep="\t", index=False, float_format="%.8g")
