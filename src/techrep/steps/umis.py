"""Turn STARsolo's counts of UMIs into counts of molecules."""

from pathlib import Path
from typing import Any

import numpy as np
from anndata import AnnData

from techrep.errors import InputError, first_few
from techrep.io.cells.counts import read_files
from techrep.io.cells.options import ReadOptions
from techrep.noise.umis import SATURATED_ABOVE, count_molecules
from techrep.runtime.progress import log

UMI_FILES = ("umiDedup-Exact.mtx", "umiDedup-1MM_Directional.mtx")


def read_molecules(folder: Path, umi_length: int) -> tuple[AnnData, dict[str, Any]]:
    """The molecules of every barcode in one library's folder, and what should be known about the estimate."""
    if absent := [name for name in UMI_FILES if not (folder / name).is_file()]:
        raise InputError(f"{folder} has no {absent[0]}. Run STARsolo with --soloUMIdedup 1MM_Directional Exact.")
    adata, joined = (read_files([folder / name], ReadOptions(keep_empty=True)) for name in UMI_FILES)
    distinct = adata.X
    if not (np.array_equal(distinct.indptr, joined.X.indptr) and np.array_equal(distinct.indices, joined.X.indices)):
        raise InputError(f"{folder}: {' and '.join(UMI_FILES)} are not from the same run of STARsolo.")
    if (most := distinct.data.max(initial=0)) > 4**umi_length:
        raise InputError(f"{folder}: one count is {most:,}, but {umi_length} bases give only {4**umi_length:,} UMIs.")

    molecules = count_molecules(distinct.data, joined.X.data, umi_length)
    distinct.data = molecules.counts
    genes, cells = np.unique(distinct.indices[molecules.saturated], return_counts=True)
    saturated = {str(adata.var_names[genes[at]]): int(cells[at]) for at in np.argsort(-cells, kind="stable")}
    warning = None
    if saturated:
        warning = (
            f"UMIs of {umi_length} bases are saturated for {first_few(saturated)}: {cells.sum():,} of the counts are "
            f"past {SATURATED_ABOVE * 4**umi_length:,.0f} molecules, and may be too low."
        )
        log.warning("%s: %s", folder, warning)
    return adata, {"misread_rate": round(molecules.misread_rate, 4), "saturated": saturated, "warning": warning}
