"""Run the R peers on each tool, on the sum over tools, and merged by the smallest p-value as in the paper."""

import hashlib
import subprocess
from pathlib import Path

import pandas as pd
from scipy import stats

from benchmarks.circrna.experiments import COPIES

SCRIPT = Path(__file__).with_name("peers.R")
METHODS = ("DESeq2", "edgeR", "voom")
COLUMNS = ["p_value", "p_adjusted"]
SUM = "the sum"


def peer_results(experiments, cache):
    """For each experiment, each method's p_value and p_adjusted. `cache` keeps them under their input's checksum."""
    cache.mkdir(parents=True, exist_ok=True)
    paths = []
    for experiment in experiments:
        tables = {tool: table for tool, table in experiment.counts.items() if tool not in COPIES}
        tables[SUM] = pd.concat(tables.values()).groupby(level=0).sum()
        paths.append({name: _store(table, cache) for name, table in tables.items()})
    pending = {path for named in paths for path in named.values() if not Path(f"{path}.out").exists()}
    if pending:
        subprocess.run(["Rscript", SCRIPT, ",".join(METHODS), *sorted(pending)], check=True)
    return [_read(named) for named in paths]


def _read(paths):
    tables = {name: pd.read_csv(f"{path}.out", sep="\t", index_col=0) for name, path in paths.items()}
    found = {}
    for method in METHODS:
        own = {name: table.filter(like=method).set_axis(COLUMNS, axis=1) for name, table in tables.items()}
        found |= {f"{method} on {name}": table for name, table in own.items()}
        smallest = pd.concat([own[name]["p_value"] for name in own if name != SUM], axis=1).min(axis=1).dropna()
        found[f"{method}, smallest p"] = smallest.to_frame("p_value").assign(
            p_adjusted=stats.false_discovery_control(smallest)
        )
    return found


def _store(table, cache):
    text = table.to_csv(sep="\t")
    path = cache / hashlib.sha256(text.encode() + SCRIPT.read_bytes()).hexdigest()[:20]
    path.write_text(text)
    return path
