"""`techrep aggregate`"""

from pathlib import Path
from typing import Any

import click

from techrep.cli import cluster_options
from techrep.cli import options as shared
from techrep.cli.reading import read_options
from techrep.io.cells.options import ReadOptions
from techrep.steps.clusters.settings import AggregateSettings, parse_replicates, settings_from


@click.command("aggregate")
@click.argument("tables", nargs=-1, required=True, type=shared.EXISTING, metavar="LABELS...")
@shared.outdir
@click.option("--expect", metavar="N|A-B", help="Refuse to go on unless exactly these replicates are there.")
@click.option("--counts", multiple=True, type=shared.EXISTING, help="The count matrix, for result.h5ad and more plots.")
@click.option("--model", type=shared.EXISTING, help="The noise model, for the checks of its fit.")
@shared.together(
    cluster_options.cells, cluster_options.scoring, read_options, shared.seed, shared.threads, shared.overwrite
)
def command(tables: tuple[Path, ...], reading: ReadOptions, **options: Any) -> None:
    """Join label tables into a consensus, and score clusters and cells. The result is the same for any --seed.

    A table has a column of cells, one of labels for each replicate, and may have `original`.
    """
    settings = settings_from(AggregateSettings, options)
    expect = parse_replicates(options["expect"]) if options["expect"] else None
    from techrep.io.cells.model import load_model
    from techrep.steps.clusters.run import aggregate_files

    aggregate_files(
        tables,
        settings,
        options["outdir"],
        expect=expect,
        model=load_model(options["model"]) if options["model"] else None,
        data=cluster_options.dataset(options, reading) if options["counts"] else None,
        cells=options["cells"],
        others=[path for path in (options["model"], options["cells"]) if path],
        threads=options["threads"],
        overwrite=options["overwrite"],
    )
