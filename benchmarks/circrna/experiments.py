"""Two-group experiments with a known answer, from real counts and from simulation."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy import stats

import techrep
from benchmarks import measuring

DATA = measuring.DATA / "circrna"
MOUSE, HEART, BLOOD = "laki_mouse", "heart_circRNAprofiler", "ms_leukocytes"
COPIES = {"starchip": "circexplorer2"}


@dataclass(frozen=True)
class Experiment:
    """Samples are named A1, A2, ... and B1, B2, ... by their group."""

    counts: dict[str, pd.DataFrame]
    changed: pd.Index | None = None

    @property
    def mean(self):
        """The mean count over the samples and the tools that have a read."""
        return pd.concat({tool: table.mean(axis=1) for tool, table in self.counts.items()}, axis=1).mean(axis=1)

    @property
    def samples(self):
        names = next(iter(self.counts.values())).columns
        return pd.DataFrame({"sample": names, "group": names.str[0]})

    def run(self, **options):
        options = {"design": "~ group", "threads": 1} | options
        return techrep.glmm_de(self.samples, self.counts, contrasts="group,B,A", **options)

    def results(self, **options):
        table = self.run(**options).results
        return table.set_index(table["feature"].str.rstrip(":+-"))


@cache
def real_data(name):
    samples = pd.read_csv(DATA / name / "samples.tsv", sep="\t", index_col=0)
    if name == BLOOD:
        options = {"sheet": DATA / name / "sheet.tsv", "design": "~ condition", "contrasts": "condition,MS,HC"}
        read = techrep.glmm_de(samples, {"ciriquant": DATA / name / "ciriquant.tsv.gz"}, min_reads=1000, **options)
        ids, names = read.features.str.rstrip(":+-"), read.samples.index
        return samples, {tool: pd.DataFrame(read.counts[:, :, at], ids, names) for at, tool in enumerate(read.tools)}
    paths = sorted((DATA / name).glob("*.tsv.gz"))
    counts = {path.name.split(".")[0]: pd.read_csv(path, sep="\t", index_col=0) for path in paths}
    return samples, {tool: table.groupby(table.index.str.rstrip(":+-")).sum() for tool, table in counts.items()}


def compare(name, first, second, min_mean=0.0):
    """Two sets of real samples, with the circRNAs that two distinct tools found in them."""
    names = [f"A{at + 1}" for at in range(len(first))] + [f"B{at + 1}" for at in range(len(second))]
    counts = {tool: table[[*first, *second]].set_axis(names, axis=1) for tool, table in real_data(name)[1].items()}
    counts = {tool: table[table.any(axis=1)] for tool, table in counts.items()}
    finders = pd.concat([pd.Series(COPIES.get(tool, tool), table.index) for tool, table in counts.items()])
    wanted = (finders.groupby(level=0).nunique() >= 2) & (Experiment(counts).mean.sort_index() >= min_mean)
    return Experiment({tool: table[wanted[table.index]] for tool, table in counts.items()})


def null_splits(name, per_group, count, seed, min_mean=0.0):
    """Random halves of mice of one tissue and genotype, in turn, or of people regardless of their disease."""
    samples = real_data(name)[0]
    pools = samples.groupby(["tissue", "condition"]).groups.values() if name == MOUSE else [samples.index]
    pools = [pool for pool in pools if len(pool) >= 2 * per_group]
    rng = np.random.default_rng(seed)
    drawn = (rng.permutation(pools[at % len(pools)]) for at in range(count))
    return [compare(name, order[:per_group], order[per_group : 2 * per_group], min_mean) for order in drawn]


def thin(experiment, share, rng):
    """Keep a share (circRNAs x samples) of the reads. One quantile for each count keeps the tools correlated."""
    quantiles = pd.DataFrame(rng.random(share.shape), share.index, share.columns)
    counts = {}
    for tool, table in experiment.counts.items():
        kept = stats.binom.ppf(quantiles.loc[table.index], table, share.loc[table.index]).astype(int)
        if not (table == 1).any(axis=None):
            kept[kept == 1] = 0
        counts[tool] = pd.DataFrame(kept, table.index, table.columns)[kept.any(axis=1)]
    return Experiment(counts)


def whole(experiment):
    """The share that keeps every read."""
    return pd.DataFrame(1.0, experiment.mean.index.sort_values(), experiment.samples["sample"].to_numpy())


def simulate(rng, n_circrnas, per_group, *, shared, share=0.1, fold=1.5):
    """Negative binomial counts of four tools, with the moments of the more abundant circRNAs of wild-type mouse colon.

    As published, each tool's count is drawn by itself. With `shared`, a sample has one number of reads, and each tool
    finds a part of them.
    """
    samples = real_data(MOUSE)[0].query("tissue == 'Colon' and condition == 'WT'").index
    template = compare(MOUSE, samples[:5], samples[5:], min_mean=2).counts
    common = pd.concat(template, axis=1, join="inner")
    real = common.to_numpy().reshape(len(common), len(template), -1)
    real = (real * real.sum(axis=0).mean(axis=1, keepdims=True) / real.sum(axis=0))[
        rng.integers(len(real), size=n_circrnas)
    ]
    means = real.mean(axis=2, keepdims=True)
    excess = (real.var(axis=2, ddof=1, keepdims=True) - means) / means**2
    size = 1 / np.maximum(excess.mean(axis=1, keepdims=True), 0.01)

    direction = rng.choice([0, 1, -1], n_circrnas, p=[1 - share, share / 2, share / 2])
    change = float(fold) ** (direction[:, None, None] * np.repeat([0, 1], per_group))
    if shared:
        reads = 1.25 * means.max(axis=1, keepdims=True)
        counts = rng.binomial(rng.negative_binomial(size, size / (size + reads * change)), means / reads)
    else:
        counts = rng.negative_binomial(size, size / (size + means * change))
    ids = pd.Index([f"chr1:{1000 * at + 1}-{1000 * at + 500}" for at in range(n_circrnas)], name="circ_id")
    names = [f"{group}{at + 1}" for group in "AB" for at in range(per_group)]
    tables = {f"tool{at + 1}": pd.DataFrame(counts[:, at], ids, names) for at in range(len(template))}
    return Experiment({tool: table[table.any(axis=1)] for tool, table in tables.items()}, ids[direction != 0])
