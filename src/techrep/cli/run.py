"""`techrep run`"""

from typing import Any

import click

from techrep.cli import cluster_options
from techrep.cli import options as shared
from techrep.cli.reading import read_options
from techrep.io.cells.options import ReadOptions
from techrep.steps.clusters.settings import AggregateSettings, FitSettings, parse_replicates, settings_from


@click.command("run")
@shared.together(
    cluster_options.counts,
    shared.outdir,
    cluster_options.replicates,
    cluster_options.cells,
    cluster_options.fitting,
    cluster_options.scoring,
    cluster_options.clustering,
)
@shared.together(read_options, shared.seed, shared.threads, shared.overwrite)
def command(reading: ReadOptions, **options: Any) -> None:
    """Score the clusters of a single-cell count matrix against simulated technical replicates.

    COUNTS is a file or folder of raw counts; several form one data set. A stopped run goes on where it was.
    """
    settings = (
        settings_from(FitSettings, options),
        cluster_options.cluster_settings(options),
        settings_from(AggregateSettings, options),
    )
    replicates = parse_replicates(options["replicates"])
    from techrep.steps.clusters.run import run_analysis

    known_noise = cluster_options.known_noise(options)
    run_analysis(
        cluster_options.dataset(options, reading),
        known_noise,
        *settings,
        replicates=replicates,
        seed=options["seed"],
        threads=options["threads"],
        outdir=options["outdir"],
        overwrite=options["overwrite"],
    )
