"""`techrep cluster`"""

from pathlib import Path
from typing import Any

import click

from techrep.cli import cluster_options
from techrep.cli import options as shared
from techrep.cli.reading import read_options
from techrep.errors import InputError
from techrep.io.cells.options import ReadOptions
from techrep.steps.clusters.settings import parse_replicates


@click.command("cluster")
@cluster_options.counts
@click.option("--out", required=True, type=shared.NEW_FILE, help="The label table to write.")
@click.option("--model", type=shared.EXISTING, help="Simulate replicates of COUNTS in memory, with this model.")
@cluster_options.replicates
@click.option("--skip-original", is_flag=True, help="Leave out the observed matrix, which another chunk clusters.")
@click.option(
    "--collect", is_flag=True, help="The files are label tables that --command made of `--safe-ids` matrices."
)
@shared.together(
    cluster_options.cells, cluster_options.clustering, read_options, shared.seed, shared.threads, shared.overwrite
)
def command(out: Path, reading: ReadOptions, seed: int, threads: int | None, overwrite: bool, **options: Any) -> None:
    """Cluster replicates, and write their labels.

    With --model, COUNTS is the observed matrix. Without it, each file is one replicate from `techrep simulate`.
    """
    settings, replicates = cluster_options.cluster_settings(options), parse_replicates(options["replicates"])
    given = {name for name in ("seed", "replicates") if _was_given(name)}
    if not options["model"] and (options["collect"] or "replicates" in given):
        raise InputError("--replicates and --collect need --model.")
    from techrep.io.cells.model import load_model
    from techrep.steps.clusters.cluster import plan_in_memory
    from techrep.steps.clusters.cluster_files import cluster_to_file, collect_labels, plan_from_files
    from techrep.steps.clusters.simulate import Simulator

    paths = options["counts"]
    if options["collect"]:
        collect_labels(paths, load_model(options["model"]), settings, seed, out, overwrite)
        return
    if options["model"]:
        model = load_model(options["model"])
        job = plan_in_memory(
            Simulator(model, cluster_options.dataset(options, reading).observed(model)), settings, seed, threads
        )
        replicates = replicates if options["skip_original"] else sorted({0, *replicates})
    else:
        job, replicates = plan_from_files(
            paths, reading, options["cells"], settings, seed if "seed" in given else None, threads
        )
    inputs = [path for path in (*paths, options["model"], options["cells"], reading.spike_counts) if path]
    cluster_to_file(job, replicates, out, inputs, overwrite)


def _was_given(option: str) -> bool:
    return click.get_current_context().get_parameter_source(option) is not click.core.ParameterSource.DEFAULT
