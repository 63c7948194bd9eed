"""`techrep fit`"""

from pathlib import Path
from typing import Any

import click

from techrep.cli import cluster_options
from techrep.cli import options as shared
from techrep.cli.reading import read_options
from techrep.io.cells.options import ReadOptions
from techrep.steps.clusters.settings import FitSettings, settings_from


@click.command("fit")
@cluster_options.counts
@click.option("--out", required=True, type=shared.NEW_FILE, help="The model file to write.")
@shared.together(
    cluster_options.cells, cluster_options.fitting, read_options, shared.seed, shared.threads, shared.overwrite
)
def command(out: Path, reading: ReadOptions, overwrite: bool, **options: Any) -> None:
    """Learn the technical noise of a count matrix. The model is the same for any --seed and --threads."""
    settings = settings_from(FitSettings, options)
    from techrep.io.cells.model import save_model
    from techrep.io.output import protect_inputs
    from techrep.steps.clusters.fit import fit_model

    known_noise = cluster_options.known_noise(options)
    data = cluster_options.dataset(options, reading)
    protect_inputs([out], data.files)
    save_model(fit_model(data, settings, known_noise), out, overwrite=overwrite)
