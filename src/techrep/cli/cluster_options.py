"""The options of the robustness commands, and the settings that they make."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any

import click

from techrep.cli.options import EXISTING, Decorator, together
from techrep.clustering.parameters import BackSpinParameters, RaceId2Parameters, Sc3Parameters
from techrep.io.cells.options import ReadOptions
from techrep.steps.clusters import settings
from techrep.steps.clusters.settings import ClusterSettings, settings_from

if TYPE_CHECKING:
    from techrep.steps.clusters.dataset import Dataset
    from techrep.steps.clusters.fit import KnownNoise

_PUBLISHED = {"raceid2": RaceId2Parameters, "backspin": BackSpinParameters, "sc3": Sc3Parameters}
_CLUSTER = ClusterSettings()


def _choice(flag: str, choices: tuple[str, ...], help: str, *, default: bool = True) -> Decorator:
    kind = click.Choice(choices, case_sensitive=False)
    return click.option(flag, type=kind, default=choices[0] if default else None, help=help)


def _published_options() -> list[Decorator]:
    options = []
    for method, parameters in _PUBLISHED.items():
        for setting in fields(parameters):
            flag = f"{method}-{setting.name}".replace("_", "-")
            spelling = f"--{flag}/--no-{flag}" if isinstance(setting.default, bool) else f"--{flag}"
            options.append(click.option(spelling, default=setting.default, help=setting.metadata["help"]))
    return options


counts = click.argument("counts", nargs=-1, required=True, type=EXISTING)
cells = click.option("--cells", type=EXISTING, help="Table of cell annotations, joined by cell name.")
replicates = click.option(
    "--replicates",
    default=str(settings.DEFAULT_REPLICATES),
    metavar="N|A-B",
    help="N means 1 to N, and 11-20 is a chunk. Replicate 0 is the observed matrix.",
)

fitting = together(
    _choice("--noise", settings.NOISES, "Our noise model, the BEARscc paper's, or that paper's gene sampling."),
    click.option("--spikes", type=EXISTING, help="Table of spike-in amounts: molecules per cell, or concentrations."),
    click.option("--ercc-mix", type=click.Choice(("1", "2")), help="The ERCC mix that was used."),
    click.option("--ercc-dilution", type=float, help="Its dilution: 20000 for 1:20,000."),
    click.option("--ercc-volume-nl", type=float, help="Nanolitres of that dilution in each cell."),
    click.option("--capture-rate", type=float, help="Counts per spike-in molecule, where the amounts are unknown."),
    click.option("--spike-column", help="Column of an h5ad's var that marks spike-ins without an ERCC id."),
    _choice("--units", settings.UNITS, "What the counts are. By default told from the counts.", default=False),
    click.option("--noise-from", type=EXISTING, help="Borrow the technical noise of this model."),
    click.option("--batch", metavar="COLUMN", help="Fit the technical noise of each batch by itself."),
    click.option("--sd-inflate", default=0.0, help="Widen bearscc's spread by this many of its largest residual."),
    click.option("--dropout-inflate", default=1.0, help="Divide the slope of bearscc's drop-out line by this."),
    click.option("--min-counts", type=int, help="Drop cells with fewer counts. With raceid2, `run` uses 3000."),
    click.option("--min-genes", type=int, help="Drop cells with fewer detected genes."),
    click.option("--max-mito", type=float, help="Drop cells with a larger fraction of counts in MT- genes."),
    click.option("--keep", multiple=True, metavar="COLUMN=VALUE", help="Keep only these cells. Can be repeated."),
)

clustering = together(
    _choice("--method", settings.METHODS, "The clusterer."),
    click.option("--command", help="Your own clusterer, such as 'Rscript my.R {matrix} {labels}'. No shell runs it."),
    click.option("--timeout", type=float, metavar="SECONDS", help="Stop --command after this long on one replicate."),
    click.option("--resolution", default="1", help="Leiden's resolution, or several: 0.2,0.5,1,2."),
    click.option("--k", type=int, help="Number of clusters for kmeans, hierarchical, raceid2 and sc3."),
    click.option("--max-k", type=int, help="Choose k up to this by silhouette (kmeans and hierarchical: 12)."),
    _choice("--normalise", settings.NORMALISATIONS, "By library size, or the paper's adjusted CPM."),
    click.option(
        "--centre-depth/--no-centre-depth", default=True, help="Take out what depth alone does to log counts."
    ),
    click.option(
        "--variable-genes", type=int, help="Genes that enter the PCA; by default 4 per cell, from 500 to 2,000."
    ),
    click.option("--components", default=_CLUSTER.components, help="Principal components to keep."),
    click.option("--neighbours", default=_CLUSTER.neighbours, help="Size of each neighbourhood, for Leiden."),
    click.option("--integrate", metavar="COLUMN", help="Correct for this column with Harmony, in every replicate."),
    *_published_options(),
)

scoring = together(
    click.option("--labels", metavar="COLUMN", help="Score your own clusters, from the h5ad or --cells."),
    _choice("--linkage", settings.LINKAGES, "Of the consensus tree."),
    click.option("--weighted", is_flag=True, help="Weigh clusters by size in the score of a cut."),
    _choice(
        "--choose",
        settings.CHOICES,
        "The consensus is the finest cut with distinct clusters (the default for calibrated noise), or the one with "
        "the highest score (the paper's rule, and the default otherwise).",
        default=False,
    ),
    click.option("--name", help="What MultiQC calls this data set."),
    click.option("--export-consensus", is_flag=True, help="Also write the dense cells x cells matrix."),
    _choice("--figures", ("pdf", "svg"), "Also save the report's figures in this format.", default=False),
)


def cluster_settings(options: dict[str, Any]) -> ClusterSettings:
    published = {
        method: parameters(**{setting.name: options[f"{method}_{setting.name}"] for setting in fields(parameters)})
        for method, parameters in _PUBLISHED.items()
    }
    return settings_from(ClusterSettings, options | published)


def dataset(options: dict[str, Any], reading: ReadOptions) -> "Dataset":
    from techrep.steps.clusters.dataset import load_dataset

    others = [options.get(name) for name in ("spikes", "noise_from", "model")]
    return load_dataset(options["counts"], reading, options["cells"], others)


def known_noise(options: dict[str, Any]) -> "KnownNoise":
    from techrep.steps.clusters.fit import load_known_noise

    names = ("spikes", "ercc_mix", "ercc_dilution", "ercc_volume_nl", "noise_from")
    return load_known_noise(*(options[name] for name in names))
