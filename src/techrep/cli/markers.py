"""`techrep markers`"""

from pathlib import Path
from typing import Any

import click

from techrep.cli import cluster_options
from techrep.cli import options as shared
from techrep.cli.reading import read_options
from techrep.io.cells.options import ReadOptions
from techrep.steps.clusters.settings import parse_replicates


@click.command("markers")
@cluster_options.counts
@click.option(
    "--model", required=True, type=shared.EXISTING, help="The noise model of COUNTS, such as a run's noise.model."
)
@click.option(
    "--cells", "table", type=shared.EXISTING, help="Table with the clusters, such as a run's cell_scores.tsv."
)
@click.option("--labels", default="original", metavar="COLUMN", help="The column with the clusters.")
@click.option("--between", required=True, nargs=2, metavar="A B", help="The two clusters. Fold changes are A over B.")
@click.option("--out", required=True, type=shared.NEW_FILE, help="The table to write.")
@shared.together(cluster_options.replicates, read_options, shared.seed, shared.threads, shared.overwrite)
def command(out: Path, table: Path | None, reading: ReadOptions, overwrite: bool, **options: Any) -> None:
    """Find the genes whose difference between two clusters holds across replicates."""
    replicates = parse_replicates(options["replicates"])
    from techrep.io.cells.annotations import annotate_cells
    from techrep.io.cells.model import load_model
    from techrep.io.output import atomic_path, protect_inputs
    from techrep.io.tables import write_table
    from techrep.steps.clusters.dataset import annotation
    from techrep.steps.clusters.markers import find_markers
    from techrep.steps.clusters.simulate import Simulator

    model, data = load_model(options["model"]), cluster_options.dataset(options | {"cells": None}, reading)
    protect_inputs([out], [*data.files, *([table] if table else [])])
    observed = data.observed(model)
    labels = annotation(annotate_cells(observed.obs, table) if table else observed.obs, options["labels"], "--labels")
    found = find_markers(
        Simulator(model, observed), labels, options["between"], replicates, options["seed"], options["threads"]
    )
    with atomic_path(out, overwrite=overwrite) as scratch:
        write_table(found, scratch)
