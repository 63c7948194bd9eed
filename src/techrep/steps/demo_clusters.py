"""The robustness analysis on generated cells."""

from pathlib import Path

from techrep.generate import generate_cells
from techrep.io.cells.counts import write_counts
from techrep.io.cells.options import ReadOptions
from techrep.io.cells.spikes import ercc_amounts
from techrep.io.output import ResultFolder
from techrep.io.tables import write_table
from techrep.steps.clusters.dataset import load_dataset
from techrep.steps.clusters.fit import KnownNoise
from techrep.steps.clusters.run import run_analysis
from techrep.steps.clusters.settings import AggregateSettings, ClusterSettings, FitSettings

REPLICATES = 50
INPUTS = ("counts.tsv.gz", "spikes.tsv", "cells.tsv")


def write_demo_inputs(folder: Path, seed: int, overwrite: bool = False) -> None:
    """Five cell types: a large one, two that are close kin, a clear one and a rare one."""
    amounts = ercc_amounts(1, 40_000, 9)
    adata = generate_cells(
        [400, 60, 60, 60, 20],
        genes=1_500,
        parents=[None, None, 1, None, None],
        fold_change=[4, 4, 3, 4, 6],
        spikes=amounts,
        seed=seed,
    )
    with ResultFolder(folder, f"demo {seed}", INPUTS, overwrite=overwrite).publish() as scratch:
        write_counts(adata, scratch / "counts.tsv.gz", "tsv")
        write_table(amounts.rename("molecules").rename_axis("spike_id").reset_index(), scratch / "spikes.tsv")
        write_table(adata.obs.rename_axis("cell").reset_index(), scratch / "cells.tsv")


def run_demo(outdir: Path, seed: int, threads: int | None, overwrite: bool) -> None:
    write_demo_inputs(inputs := outdir / "input", seed, overwrite)
    run_analysis(
        load_dataset([inputs / "counts.tsv.gz"], ReadOptions(), inputs / "cells.tsv"),
        KnownNoise(),
        FitSettings(),
        ClusterSettings(),
        AggregateSettings(),
        replicates=range(1, REPLICATES + 1),
        seed=seed,
        threads=threads,
        outdir=outdir,
        overwrite=overwrite,
    )
