"""Generated cells for the demo."""

from pathlib import Path

from techrep.generate import generate_cells
from techrep.io.cells.counts import write_counts
from techrep.io.cells.spikes import ercc_amounts
from techrep.io.result_folder import ResultFolder
from techrep.io.tables import write_table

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
