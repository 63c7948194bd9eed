"""DESeq2 and edgeR on an experiment's best tool. Their results are kept under the checksum of their input."""

import hashlib
import os
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.trials.circrna.experiment import Experiment

PEERS = ("DESeq2", "edgeR")
SCRIPT = Path(__file__).with_name("peers.R")


def peer_results(experiment: Experiment) -> pd.DataFrame:
    """Each peer's adjusted p-values, from the compared samples. Random intercepts are fixed terms for them."""
    layout = experiment.layout
    counts = next(iter(experiment.counts.values())).iloc[:, : len(layout.table)]
    columns = [np.ones(len(layout.table))]
    for column in (column for term in layout.nuisance for column in term.T):
        if np.linalg.matrix_rank([*columns, column]) > len(columns):
            columns.append(column)
    design = (
        pd.DataFrame(np.transpose(columns)).add_prefix("other").join(pd.DataFrame(layout.tested).add_prefix("tested"))
    )
    files = {"counts.tsv": counts.to_csv(sep="\t"), "design.tsv": design.to_csv(sep="\t", index=False)}
    checksum = hashlib.sha256("".join([SCRIPT.read_text(), *files.values()]).encode()).hexdigest()[:24]
    folder = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "techrep-trials" / checksum
    if not (folder / "adjusted.tsv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text)
        print(folder, file=_r().stdin, flush=True)
        _r().stdout.readline()
    return pd.read_csv(folder / "adjusted.tsv", sep="\t", index_col=0)


@cache
def _r() -> subprocess.Popen:
    """It ends when its input closes, with this process."""
    return subprocess.Popen(["Rscript", SCRIPT], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
