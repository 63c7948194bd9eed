"""Each step and the whole job, through Python, the command line and Nextflow, from 300 cells to ten million."""

import filecmp
import json
import shutil
import subprocess
import sys
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from benchmarks.clusters.common import CELLS, atlas, shallow_atlas
from benchmarks.measuring import TECHREP, Measured, fastest, measure, pipeline, show
from benchmarks.trials.clusters.scores import f1_of_types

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

    def cold(command: str, number: int) -> float:
        own = folder / f"cold_{command}_{number}"
        counts = CELLS / "zheng_sorted5" / "counts.h5ad"
        return seconds(["env", f"NUMBA_CACHE_DIR={own}", *TECHREP, command, counts, "--outdir", own / "out"])

    row = {command: sorted(cold(command, number) for number in range(3))[1] for command in ("check", "run")}
    show("The first answer after installing, which compiles: the median seconds of three, on zheng_sorted5", [row])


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


def atlases(folder: Path) -> None:
    """This needs 35 GB of disk."""
    rows = {f"{n_cells:,}": _checked(atlas(n_cells), folder, 3) for n_cells in (400_000, 1_000_000)}
    show("`techrep check` with no labels, as the median of three", rows)


def ten_million(folder: Path) -> None:
    """This needs 50 GB of disk."""
    show("`techrep check` with no labels", {"10,000,000": _checked(shallow_atlas(10_000_000), folder, 1)})


def _checked(counts: Path, folder: Path, times: int) -> dict:
    runs = []
    for _ in range(times):
        shutil.rmtree(out := folder / "checked", ignore_errors=True)
        runs.append(measure(*TECHREP, "check", counts, "--outdir", out))
    with h5py.File(out / "result.h5ad") as file:
        types, found = (anndata.io.read_elem(file["obs"][name]).codes for name in ("type", "techrep_population"))
    shutil.rmtree(out)
    return {
        "file, GB": counts.stat().st_size / 1e9,
        "seconds": np.median([run.seconds for run in runs]),
        "GB": np.median([run.gigabytes for run in runs]),
        "types": int(types.max()) + 1,
        "populations": int(found.max()) + 1,
        "adjusted Rand index": adjusted_rand_score(types, found),
        "F1 of the rarest type": f1_of_types(types, found)[np.bincount(types).argmin()],
    }


def largest(folder: Path) -> None:
    """With the default 100 replicates. This needs 20 GB of memory, and 35 GB of disk."""
    rows = {}
    for n_cells in (100_000, 1_000_000):
        measured = measure(*step_commands(counts := atlas(n_cells), folder, 100)["run"])
        rows[f"{n_cells:,}"] = {"run": measured, "times the matrix": measured.gigabytes * 1e9 / counts.stat().st_size}
    show("`techrep run`", rows)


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
