"""`techrep glmm-de`"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from techrep.cli.options import EXISTING, command_with_options
from techrep.errors import WithheldError, first_few
from techrep.steps.circrna.settings import GlmmSettings, HostInputs, by_tool
from techrep.steps.settings import Computing, Figures, Output

if TYPE_CHECKING:
    from techrep.steps.circrna.result import GlmmResult

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


# Click gives an option one value, so the pairs after the first in `--counts a=F b=G` arrive as arguments.
@command_with_options("glmm-de")
@click.argument("more_counts", nargs=-1, metavar="")
@click.option("--samples", required=True, type=FILE, help="Table with the column sample and the design's columns.")
@click.option("--counts", multiple=True, metavar="TOOL=FILE...", help="Each tool's matrix of circRNAs x samples.")
@click.option(
    "--sheet",
    type=EXISTING,
    help="Table (sample, tool, path) of the tools' own files, or nf-core/circrna's output folder.",
)
def command(
    more_counts: tuple[str, ...],
    samples: Path,
    counts: tuple[str, ...],
    sheet: Path | None,
    settings: GlmmSettings,
    host: HostInputs,
    output: Output,
    drawing: Figures,
    computing: Computing,
) -> None:
    """Test circRNAs for differential expression with the counts of several detection tools."""
    # A pattern such as `--host-counts htseq/*.txt` leaves its further files here too.
    genes = [item for item in more_counts if host.host_counts and Path(item).exists()]
    host = replace(host, host_counts=(*host.host_counts, *map(Path, genes)))
    more_counts = tuple(item for item in more_counts if item not in genes)
    if more_counts and not counts:
        raise click.UsageError(f"Got unexpected extra argument ({more_counts[0]}).")
    files = by_tool(counts + more_counts, "counts", "TOOL=FILE")
    matrices = {tool: Path(path).expanduser() for tool, path in files.items()}
    from techrep.api.circrna import run_study

    result = run_study(samples, matrices, sheet, settings, host, computing, output, drawing)
    echo_findings(result)
    if withheld := [name for name, found in result.summary["contrasts"].items() if found["withheld"]]:
        raise WithheldError(f"Withheld: {first_few(withheld)}. The other contrasts' results are in {output.outdir}.")


def echo_findings(result: "GlmmResult") -> None:
    from techrep.report.circrna.content import further_findings
    from techrep.report.circrna.view import View

    summary, used, contrasts = result.summary, result.summary["settings"], View(result).contrasts
    kinds = {"factors": "Factors", "numeric": "Numeric", "random": "Random intercepts"}
    click.echo(
        " ".join(f"{title}: {', '.join(names)}." for kind, title in kinds.items() if (names := summary["design"][kind]))
    )
    beyond = f" beyond a log2 fold change of {used['lfc_threshold']:g}" if used["lfc_threshold"] else ""
    for name, found in summary["contrasts"].items():
        if found["withheld"]:
            continue
        changes = (
            f"{found['discoveries']:,} differ"
            if found["up"] is None
            else f"{found['up']:,} up and {found['down']:,} down"
        )
        click.echo(
            f"{name}: {changes}{beyond} of {found['tested']:,} tested circRNAs, at an FDR of {used['fdr']:g}, "
            f"relative to {found['relative_to']}."
        )
        for said in further_findings(contrasts[name]):
            click.echo(f"{name}: {said}")
    for row in summary["calibration"] or ():
        if row["expression"] == "all":
            click.echo(
                f"{row['contrast']}, {row['permutations']} shuffles of the labels: {row['p_below_0.05']:.1%} of "
                f"p-values are under 0.05 and {row['p_below_0.01']:.1%} under 0.01."
            )
