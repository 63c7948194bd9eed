"""The ratio test on real leukocytes, beside CircTest, DEBKS and an edgeR interaction; and the host genes."""

import argparse
import hashlib
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

import techrep
from benchmarks.circrna.experiments import BLOOD, DATA, Experiment, compare, real_data, thin, whole
from benchmarks.measuring import show
from techrep.glmm.discoveries import benjamini_hochberg
from techrep.io.circrna.positions import parse_ids

FOLDER = DATA / BLOOD
SCRIPT = Path(__file__).with_name("ratio.R")
SOURCES = ("CIRI2's linear reads", "host gene counts")
FDR, FOLD, SHARE = 0.1, 3, 0.1


@dataclass(frozen=True)
class RatioExperiment:
    circular: Experiment
    linear: pd.DataFrame
    """By circRNA, with NaN for unknown."""
    source: str
    changed: pd.Index | None = None

    def results(self):
        return self.circular.results(linear=self.linear)


@cache
def hosts():
    return pd.read_csv(FOLDER / "hosts.tsv.gz", sep="\t", index_col=0)


@cache
def real_linear(source):
    if source == SOURCES[1]:
        genes = pd.read_csv(FOLDER / "host_genes.tsv.gz", sep="\t", index_col=0)
        host = hosts()["gene_id"][hosts()["gene_id"].isin(genes.index)]
        return genes.loc[host].set_axis(host.index).astype(float)
    columns = {}
    for path in sorted((FOLDER / "ciri2").iterdir()):
        table = pd.read_csv(path, sep="\t", index_col=0)
        columns[path.name.split(".")[0]] = table["#non_junction_reads"].rename(lambda name: name.replace("|", "-"))
    return pd.DataFrame(columns)


def splits(source):
    """Halves of the eight people, with two patients each."""
    samples = real_data(BLOOD)[0]
    for others in combinations(samples.index[1:], 3):
        first = [samples.index[0], *others]
        second = list(samples.index.drop(first))
        if (samples.loc[first, "condition"] == "MS").sum() == 2:
            circular = compare(BLOOD, first, second)
            linear = real_linear(source)[first + second].set_axis(circular.samples["sample"].tolist(), axis=1)
            yield RatioExperiment(circular, linear.reindex(circular.mean.index).dropna(how="all"), source)


def thinned(experiment, rng, part):
    """Thin some circRNAs in group B, among a random `part` of all. CIRI2 then forgets what it no longer calls."""
    kept = whole(experiment.circular)
    kept[rng.random(len(kept)) >= part] = 0.0
    candidates = experiment.linear.index.intersection(kept.index[kept.any(axis=1)]).sort_values()
    changed = pd.Index(rng.choice(candidates, round(SHARE * len(candidates)), replace=False))
    kept.loc[changed, kept.columns.str.startswith("B")] = 1 / FOLD
    circular, linear = thin(experiment.circular, kept, rng), experiment.linear.loc[candidates]
    if experiment.source == SOURCES[0]:
        linear = linear.where(circular.counts["ciri2"].reindex(candidates) > 0)
    return replace(experiment, circular=circular, linear=linear, changed=changed)


def percent(found):
    return f"{np.mean(found):.1%}"


def peer(method, circular, linear, arguments):
    """p-values and CPU seconds. An unknown linear count is zero, as the peers' users must give it."""
    rows = circular.index.intersection(linear.index).sort_values()
    tables = [table.loc[rows].fillna(0).astype(int) for table in (circular, linear)]
    if method == "DEBKS":
        enough = (tables[0] >= 5).sum(axis=1) >= 3
        places = parse_ids(rows[enough]).iloc[:, :3]
        tables = [places.join(table[enough].reset_index(drop=True)) for table in tables]
    texts = [table.to_csv(sep="\t", index=method != "DEBKS") for table in tables]
    out = arguments.cache / hashlib.sha256("".join([method, SCRIPT.read_text(), *texts]).encode()).hexdigest()[:20]
    if not out.exists():
        paths = [out.with_suffix(suffix) for suffix in (".circular", ".linear")]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        if method == "DEBKS":
            start = os.times().children_user
            subprocess.run([arguments.debks, "dec", "-c", paths[0], "-l", paths[1], "-t", "1", "-o", out], check=True)
            found = {"feature": rows[enough], "p_value": pd.read_csv(out, sep="\t")["P"].to_numpy()}
            pd.DataFrame(found).assign(seconds=os.times().children_user - start).to_csv(out, sep="\t", index=False)
        else:
            subprocess.run(["Rscript", SCRIPT, method, *paths, out, arguments.circtest or ""], check=True)
    table = pd.read_csv(out, sep="\t", index_col=0)
    return table.assign(p_adjusted=benjamini_hochberg(table["p_value"].to_numpy()))


def alone(arguments):
    """The slow peers take a third of the circRNAs of three splits, so everything does."""
    for source in SOURCES:
        rng, found = np.random.default_rng(1), []
        for number, split in enumerate(list(splits(source))[::6]):
            experiment = thinned(split, rng, part=1 / 3)
            ours, counts = experiment.results().dropna(subset="ratio_p_value"), experiment.circular.counts
            tables = {"techrep": ours.assign(p_value=ours["ratio_p_value"], p_adjusted=ours["ratio_p_adjusted"])}
            total = pd.concat(counts.values()).groupby(level=0).sum()
            tools = {"CIRI2": counts["ciri2"], "the sum of the tools": total}
            runs = {f"{method} on {name}": table for method in ("edgeR", "edgeR-low") for name, table in tools.items()}
            runs |= {"CircTest on CIRI2": counts["ciri2"]} if arguments.circtest else {}
            runs |= {"DEBKS on CIRI2": counts["ciri2"]} if arguments.debks and source == SOURCES[0] else {}
            tables |= {name: peer(name.split()[0], table, experiment.linear, arguments) for name, table in runs.items()}
            found += [
                t.assign(method=name, split=number, true=t.index.isin(experiment.changed)) for name, t in tables.items()
            ]
        rows = {}
        for name, table in pd.concat(found).groupby("method", sort=False):
            called, ranked = table[table["p_adjusted"] <= FDR], table.sort_values(["p_adjusted", "p_value"])["true"]
            held = ranked.cumsum()[(~ranked).cumsum() <= FDR * np.arange(1, len(ranked) + 1)]
            rows[name] = {
                "Tested": len(table),
                "True discoveries": called["true"].sum(),
                "FDR": f"{(~called['true']).mean():.2f}" if len(called) else "-",
                "True, at the best cut-off that holds the FDR": max(held, default=0),
                "CPU seconds for 1,000": f"{1000 * table.groupby('split')['seconds'].first().sum() / len(table):.1f}"
                if name != "techrep"
                else "",
            }
        show(f"circRNA alone thinned {FOLD}-fold, with {source}", rows)


def speed(_):
    rows = {}
    for source in SOURCES:
        split, seconds = next(splits(source)), {}
        for name, options in {"Without": {}, "With": {"linear": split.linear}}.items():
            times = []
            for _ in range(5):
                start = time.process_time()
                table = split.circular.results(**options)
                times.append(time.process_time() - start)
            seconds[name] = min(times)
        tested, added = table["ratio_p_value"].count(), seconds["With"] - seconds["Without"]
        rows[source] = {
            "Ratios": tested,
            "Abundance test": f"{seconds['Without']:.2f} s",
            "The ratio test adds": f"{added:.2f} s",
            "Both, for 1,000 ratios": f"{1000 * seconds['With'] / tested:.2f} s",
        }
    show("CPU time", rows)


def annotation(arguments):
    """A GTF file of the exons that CIRCexplorer2 lists for the circRNAs that it found."""
    found = pd.concat(pd.read_csv(path, sep="\t", header=None) for path in (FOLDER / "circexplorer2").iterdir())
    lines = {
        f'{row[0]}\t.\texon\t{row[1] + offset + 1}\t{row[1] + offset + size}\t.\t{row[5]}\t.\tgene_id "{row[14]}";\n'
        for row in found[found[13] == "circRNA"].itertuples(index=False)
        for size, offset in zip(map(int, row[10].split(",")), map(int, row[11].split(",")), strict=True)
    }
    (arguments.cache / "built.gtf").write_text("".join(sorted(lines)))
    options = {"design": "~ condition", "contrasts": "condition,MS,HC", "threads": 1, "min_reads": 500}
    counts, rows = {"ciriquant": FOLDER / "ciriquant.tsv.gz"}, {}
    exonic = hosts().query("circ_type == 'exon'")["gene_id"].str.split(",")
    for name, given in {
        "The GTF": {"gtf": arguments.cache / "built.gtf"},
        "The tools' files": {"sheet": FOLDER / "sheet.tsv"},
    }.items():
        table = techrep.glmm_de(FOLDER / "samples.tsv", counts, **options, **given).results
        table = table.set_index(table["feature"].str.rstrip(":+-")).join(exonic.rename("known"), how="inner")
        agrees = np.array([gene in known for gene, known in zip(table["gene"], table["known"], strict=True)])
        rows[name] = {"CIRIquant's exonic": len(table)}
        for title, kept in {
            "With a host": table["gene"] != "",
            "Exonic here too": table["circ_type"] == "exon",
        }.items():
            rows[name] |= {title: kept.sum(), f"{title}: same host": percent(agrees[kept])}
    show("Host genes against CIRIquant's", rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (alone, speed, annotation)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--cache", type=Path, help="keep the peers' results here")
    parser.add_argument("--circtest", type=Path, help="a folder with CircTest's source; R needs the package aod")
    parser.add_argument("--debks", type=Path, help="the DEBKS program")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        arguments.cache = arguments.cache or Path(scratch)
        for part in arguments.only:
            parts[part](arguments)
