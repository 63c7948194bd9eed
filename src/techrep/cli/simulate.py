"""`techrep simulate`"""

from typing import Any

import click

from techrep.cli import cluster_options
from techrep.cli import options as shared
from techrep.cli.reading import read_options
from techrep.io.cells.options import ReadOptions
from techrep.steps.clusters.settings import parse_replicates


@click.command("simulate")
@cluster_options.counts
@click.option("--model", required=True, type=shared.EXISTING, help="The model that `techrep fit` made of COUNTS.")
@shared.together(cluster_options.replicates, shared.outdir)
@click.option("--format", type=click.Choice(("h5ad", "mtx", "tsv"), case_sensitive=False), default="h5ad")
@click.option(
    "--safe-ids", is_flag=True, help="Name cells cell1, cell2, ... and genes likewise, for `cluster --collect`."
)
@shared.together(cluster_options.cells, read_options, shared.seed, shared.threads, shared.overwrite)
def command(reading: ReadOptions, **options: Any) -> None:
    """Write simulated technical replicates: the kept cells and the genes, without spike-ins."""
    replicates = parse_replicates(options["replicates"])
    from techrep.io.cells.model import load_model
    from techrep.steps.clusters.simulate import simulate_to_folder

    model = load_model(options["model"])
    simulate_to_folder(
        cluster_options.dataset(options, reading),
        model,
        replicates,
        options["outdir"],
        format=options["format"],
        safe_ids=options["safe_ids"],
        seed=options["seed"],
        threads=options["threads"],
        overwrite=options["overwrite"],
    )
