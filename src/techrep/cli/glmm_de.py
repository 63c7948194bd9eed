"""`techrep glmm-de`."""

import re
from pathlib import Path
from typing import Any

import click

from techrep.cli import options
from techrep.steps.circrna.settings import CHOICES, GlmmSettings

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _by_tool(items: tuple[str, ...], option: str, form: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for item in items:
        tool, _, value = item.partition("=")
        if not tool or not value:
            raise click.BadParameter(f"{item!r} is not {form}.", param_hint=option)
        if tool in pairs:
            raise click.BadParameter(f"the tool {tool!r} is given twice.", param_hint=option)
        pairs[tool] = value
    return pairs


def _shift(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([-+]?\d{1,3})(?:,([-+]?\d{1,3}))?", text)):
        raise click.BadParameter(f"{text!r} is not START or START,END in bases.", param_hint="--shift")
    return int(match[1]), int(match[2] or 0)


# Click gives an option one value, so the pairs after the first in `--counts a=F b=G` arrive as arguments.
@click.command("glmm-de")
@click.argument("more_counts", nargs=-1, metavar="")
@click.option("--samples", required=True, type=FILE, help="Table with the column sample and the design's columns.")
@click.option("--counts", multiple=True, metavar="TOOL=FILE...", help="Each tool's matrix of circRNAs x samples.")
@click.option("--sheet", type=FILE, help="Table (sample, tool, path) of the tools' own files.")
@click.option("--design", required=True, help="Formula, such as '~ batch + condition + (1|subject)'.")
@click.option(
    "--contrast",
    "contrasts",
    required=True,
    multiple=True,
    help="COLUMN,LEVEL,REFERENCE or a numeric COLUMN. Append another for an interaction, or ,COLUMN=LEVEL to compare "
    "within a level. May be repeated.",
)
@options.outdir
@click.option(
    "--variant",
    type=click.Choice(CHOICES["variant"]),
    default=GlmmSettings.variant,
    help="The calibrated model, or the published one, which gives too many small p-values.",
)
@click.option("--min-tools", type=int, help="Test circRNAs that this many tools found.  [default: 2]")
@click.option("--min-reads", type=int, help="Test circRNAs with this many reads in one tool.  [default: 6; paper: 1]")
@click.option(
    "--normalization",
    type=click.Choice(CHOICES["normalization"]),
    help="Where the offsets come from.  [default: tmm-refined; paper: tmm]",
)
@click.option("--library-size", metavar="COLUMN", help="Take the offsets from this column of the sample table.")
@click.option(
    "--missing", type=click.Choice(CHOICES["missing"]), help="A row that a tool lacks.  [default: skip; paper: zero]"
)
@click.option("--test", type=click.Choice(CHOICES["test"]), default=GlmmSettings.test, help="The paper variant's test.")
@click.option(
    "--shift", multiple=True, metavar="TOOL=START[,END]", help="Add to a tool's positions: 1 for 0-based starts."
)
@click.option("--ignore-chr-prefix", is_flag=True, help="Take chr1 and 1 as one chromosome.")
@click.option(
    "--fdr", default=GlmmSettings.fdr, help="The adjusted p-value up to which the summary counts a discovery."
)
@click.option("--check-calibration", is_flag=True, help="Measure the false positive rate with shuffled labels.")
@click.option("--permutations", default=GlmmSettings.permutations, help="Shuffles for --check-calibration.")
@click.option("--figures", type=click.Choice(("pdf", "svg")), help="Also save the report's figures in this format.")
@options.seed
@options.threads
@options.overwrite
def command(counts: tuple[str, ...], more_counts: tuple[str, ...], shift: tuple[str, ...], **settings: Any) -> None:
    """Test circRNAs for differential expression with the counts of several detection tools."""
    if more_counts and not counts:
        raise click.UsageError(f"Got unexpected extra argument ({more_counts[0]}).")
    matrices = {
        tool: Path(path).expanduser() for tool, path in _by_tool(counts + more_counts, "--counts", "TOOL=FILE").items()
    }
    shifts = {tool: _shift(text) for tool, text in _by_tool(shift, "--shift", "TOOL=START[,END]").items()}

    from techrep.steps.circrna.analysis import glmm_de

    summary = glmm_de(counts=matrices, shift=shifts, **settings).summary
    for name, found in summary["contrasts"].items():
        click.echo(
            f"{name}: {found['up']:,} up and {found['down']:,} down of {found['tested']:,} tested circRNAs, "
            f"at an FDR of {settings['fdr']:g}."
        )
    for row in summary["calibration"] or ():
        if row["expression"] == "all":
            click.echo(
                f"{row['contrast']}, {row['permutations']} shuffles of the labels: {row['p_below_0.05']:.1%} of "
                f"p-values are under 0.05 and {row['p_below_0.01']:.1%} under 0.01."
            )
