"""Each step and the whole job, through Python, the command line and Nextflow, from 300 cells to a million."""

import filecmp
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd

from benchmarks.clusters.common import atlas
from benchmarks.measuring import TECHREP, Measured, fastest, measure, pipeline, show

SIZES = (300, 3_000, 30_000)
# With the observed matrix, four rounds for each of two cores.
REPLICATES = 7
TABLES = ["labels.tsv", "cell_scores.tsv", "clusters.tsv", "k_scores.tsv", "cuts.tsv"]


def step_commands(counts: Path, folder: Path, replicates: int) -> dict[str, list]:
    model = "--model", folder / "model"
    commands = {
        "convert": ["convert", counts, "--out", folder / "counts.h5ad"],
        "fit": ["fit", counts, "--out", folder / "model"],
        "simulate": ["simulate", counts, *model, "--replicates", 2, "--outdir", folder / "replicates"],
        "cluster": ["cluster", counts, *model, "--replicates", replicates, "--out", folder / "labels.tsv"],
        "aggregate": ["aggregate", folder / "labels.tsv", "--counts", counts, *model, "--outdir", folder / "scores"],
        "check": ["check", counts, "--labels", "type", "--outdir", folder / "checked"],
        "run": ["run", counts, "--replicates", replicates, "--outdir", folder / "run"],
    }
    return {name: [*TECHREP, *words, "--overwrite"] for name, words in commands.items()}


def starts(folder: Path) -> None:
    commands = {"--help": [*TECHREP, "--help"]} | step_commands(atlas(300), folder, 2)

    def seconds(words: list) -> float:
        # Watching the memory would slow so short a run.
        return fastest(lambda: subprocess.run(list(map(str, words)), check=True, capture_output=True), 1)

    row = {name: sorted(seconds(words) for _ in range(5))[2] for name, words in commands.items()}
    show("A warm start: the median seconds of five, with 300 cells and 2 replicates", [row])


def steps(folder: Path) -> None:
    tables: dict[str, dict[int, dict]] = {"The command line": {}, "Python": {}, "Nextflow": {}}
    for n_cells in SIZES:
        (scratch := folder / str(n_cells)).mkdir()
        counts = atlas(n_cells)
        commands = step_commands(counts, scratch, REPLICATES)
        tables["The command line"][n_cells] = {name: measure(*words) for name, words in commands.items()}
        python = measure(sys.executable, "-m", "benchmarks.clusters.in_python", counts, REPLICATES)
        calls = {name: f"{seconds:.2f} s" for name, seconds in json.loads(python.output.splitlines()[-1]).items()}
        tables["Python"][n_cells] = calls | {"the whole program": python}
        tables["Nextflow"][n_cells] = _through_nextflow(counts, scratch)
        shutil.rmtree(scratch)
    for interface, rows in tables.items():
        show(f"{interface}, {REPLICATES} replicates", [{"cells": f"{size:,}"} | row for size, row in rows.items()])
    show(
        "Ten times the cells, on the command line: times the seconds, and the memory",
        _growth(tables["The command line"]),
    )


def largest(folder: Path) -> None:
    """With the default 100 replicates. This needs 20 GB of memory, and 45 GB of disk."""
    rows = []
    for name, n_cells in (("run", 100_000), ("check", 1_000_000), ("run", 500_000)):
        shutil.rmtree(folder)
        folder.mkdir()
        measured = measure(*step_commands(counts := atlas(n_cells), folder, 100)[name])
        matrix = counts.stat().st_size / 1e9
        rows.append({"command": name, "cells": f"{n_cells:,}", "": measured, "matrices": measured.gigabytes / matrix})
    show("The command line, and its memory in multiples of the matrix", rows)
    (folder / "run" / "result.h5ad").unlink()
    show("The same 500,000 cells through Nextflow", [_through_nextflow(counts, folder, 100)])


def _through_nextflow(counts: Path, folder: Path, replicates: int = REPLICATES) -> dict:
    whole, tasks = pipeline(folder, "--counts", counts, "--replicates", replicates)
    equal, _, _ = filecmp.cmpfiles(folder / "run", folder / "out" / "robustness" / "dataset", TABLES, shallow=False)
    row = {step.Index: f"{step.seconds:.1f} s, {step.used:.1f} of {step.asked:.1f} GB" for step in tasks.itertuples()}
    return row | {"the whole job": whole, "tables equal to run's": "yes" if equal == TABLES else "NO"}


def _growth(rows: dict[int, dict[str, Measured]]) -> pd.DataFrame:
    def ratios(small: Measured, large: Measured) -> str:
        return f"{large.seconds / small.seconds:.1f}, {large.gigabytes / small.gigabytes:.1f}"

    return pd.DataFrame(
        {"cells": f"{size:,} to {10 * size:,}"} | {name: ratios(row[name], rows[10 * size][name]) for name in row}
        for size, row in rows.items()
        if 10 * size in rows
    )
