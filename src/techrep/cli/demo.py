"""`techrep demo`"""

import click

from techrep.cli.glmm_de import echo_findings
from techrep.cli.options import command_with_options
from techrep.steps.settings import Computing, Output

REPLICATES = 50


@command_with_options("demo")
@click.option("--inputs-only", is_flag=True, help="Write the generated inputs, and analyse nothing.")
def command(inputs_only: bool, output: Output, computing: Computing) -> None:
    """Run both analyses on generated data."""
    from techrep.api.circrna import glmm_de
    from techrep.api.clusters import robustness
    from techrep.io.cells.counts import read_counts
    from techrep.steps import demo_circrna, demo_clusters

    clusters, circrna = output.folder / "clusters", output.folder / "circrna"
    demo_clusters.write_demo_inputs(clusters / "input", computing.seed, output.overwrite)
    demo_circrna.write_demo_inputs(circrna / "input", computing.seed, output.overwrite)
    if inputs_only:
        return
    robustness(
        read_counts(clusters / "input" / "counts.tsv.gz"),
        cells=clusters / "input" / "cells.tsv",
        replicates=REPLICATES,
        seed=computing.seed,
        threads=computing.threads,
        outdir=clusters,
        overwrite=output.overwrite,
    )
    found = glmm_de(
        circrna / "input" / "samples.tsv",
        {tool: circrna / "input" / f"{tool}.tsv" for tool in demo_circrna.SENSITIVITY},
        linear=circrna / "input" / "linear.tsv",
        design="~ sex + condition",
        contrasts="condition,KO,WT",
        check_calibration=True,
        seed=computing.seed,
        threads=computing.threads,
        outdir=circrna,
        overwrite=output.overwrite,
    )
    echo_findings(found)
    click.echo(f"Open {clusters / 'report.html'} and {circrna / 'report.html'}.")
