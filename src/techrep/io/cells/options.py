"""How to read counts. The command line imports this, so it imports no numerical library."""

from dataclasses import dataclass
from pathlib import Path

from techrep.errors import InputError, first_few

STRANDS = ("unstranded", "forward", "reverse")  # in the order of STAR's columns
ORIENTATIONS = ("rows", "columns")
GENE_JOINS = ("all", "shared")


@dataclass(frozen=True)
class ReadOptions:
    """What a count file cannot say for itself."""

    layer: str | None = None  # a layer of an h5ad or loom file, or "raw" for .raw
    strand: str | None = None  # one of STRANDS: the column of STAR's ReadsPerGene tables
    round: bool = False  # accept estimated, fractional counts
    cells_in: str | None = None  # one of ORIENTATIONS, for text; None decides from the names
    spike_counts: Path | None = None  # spike-in counts kept apart from the genes
    keep_empty: bool = False  # keep the empty barcodes of an unfiltered droplet matrix
    join_genes: str | None = None  # one of GENE_JOINS, for files that differ in their genes; None refuses those

    def __post_init__(self) -> None:
        for name, choices in (("strand", STRANDS), ("cells_in", ORIENTATIONS), ("join_genes", GENE_JOINS)):
            if getattr(self, name) not in (None, *choices):
                raise InputError(f"{name} must be one of {first_few(choices)}, not {getattr(self, name)!r}.")
