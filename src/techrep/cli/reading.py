"""The options of every command that reads counts."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from techrep.cli.options import EXISTING, together
from techrep.io.cells.options import GENE_JOINS, ORIENTATIONS, STRANDS, ReadOptions

_flags = together(
    click.option("--layer", help="The h5ad or loom layer that holds the counts; 'raw' is the h5ad's .raw."),
    click.option(
        "--strand",
        type=click.Choice(STRANDS, case_sensitive=False),
        help="The library's strand, which picks the column of STAR's ReadsPerGene tables.",
    ),
    click.option("--round", is_flag=True, help="Round estimated counts, such as Salmon's or RSEM's."),
    click.option(
        "--cells-in",
        type=click.Choice(ORIENTATIONS, case_sensitive=False),
        help="Where a text matrix has its cells. By default in columns, unless the names show otherwise.",
    ),
    click.option("--spike-counts", type=EXISTING, help="Spike-in counts in a file of their own, joined by cell name."),
    click.option("--keep-empty", is_flag=True, help="Keep the empty barcodes of an unfiltered droplet matrix."),
    click.option(
        "--join-genes",
        type=click.Choice(GENE_JOINS, case_sensitive=False),
        help="For files that differ in their genes: keep all, with 0 where a file lacks one, or only the shared.",
    ),
)


def read_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the readers' flags to a command, which gets them as one argument, `reading`."""

    @wraps(command)
    def with_reading(*arguments: Any, **options: Any) -> Any:
        reading = ReadOptions(**{field.name: options.pop(field.name) for field in fields(ReadOptions)})
        return command(*arguments, reading=reading, **options)

    return _flags(with_reading)
