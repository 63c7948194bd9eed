"""What the report of `run` and `aggregate` says, and in which order."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from techrep.borders.verdicts import Kind
from techrep.report.charts import Chart, Charts
from techrep.report.clusters import cell_charts, check_content, score_charts, verdict_content
from techrep.report.clusters.methods_paragraph import method_title, methods
from techrep.report.clusters.noise_charts import noise_charts
from techrep.report.clusters.view import View, view_of
from techrep.report.colours import GREY
from techrep.report.page import Finding, Page, Section
from techrep.report.words import counted, sentences
from techrep.report.write import Content
from techrep.steps.clusters.result import Robustness
from techrep.steps.clusters.summary import STRUCTURE

_NOISE_NAMES = {"calibrated": "calibrated noise", "bearscc": "BEARscc noise", "genes": "gene sampling"}
_OF_CONSENSUS = ("consensus", "mixing", "score_by_k")
_OF_NOISE = ("fit_check", "spike_variance", "dropouts", "alpha", "simulated")


def charts(result: Robustness, between: Sequence[object] | None = None) -> Charts:
    view = view_of(result)
    found: Charts = verdict_content.border_charts(view, between) | {
        "map": partial(cell_charts.cell_map, view),
        "consensus": partial(cell_charts.consensus_matrix, result, view),
        "scores": partial(score_charts.cluster_scores, view),
        "score_by_k": partial(score_charts.score_by_k, result),
    }
    if len(view.judged.table) > 1:
        found["mixing"] = partial(score_charts.mixing, result, view)
    if len(result.resolutions) > 1:
        found["score_by_resolution"] = partial(score_charts.score_by_resolution, result)
    return found | noise_charts(result)


def page(result: Robustness, drawn: dict[str, Chart]) -> Page:
    view, summary = view_of(result), result.summary

    def present(*names: str) -> list[Chart]:
        return [drawn[name] for name in names if name in drawn]

    first = view.consensus.table["name"].iloc[0]
    renamed = len(view.clusterings) > 1 and f"Here {first} stands for consensus cluster 1 of the result files."
    return Page(
        "Cluster robustness",
        verdict_content.headline(view),
        _facts(summary),
        _findings(result, view),
        summary["notes"],
        summary["caveat"],
        [
            *verdict_content.verdict_sections(view, drawn),
            Section("Resolution", present("score_by_resolution")),
            Section(
                "Stability",
                [verdict_content.stability_table(view), *present("scores")],
                "Would the clusterer find these clusters again in a second measurement? To tell, the cells were "
                f"clustered again in each of {summary['replicates']:,} technical replicates.",
            ),
            Section("Cells", [*present("map"), cell_charts.cell_table(view)]),
            Section(
                "Consensus",
                present(*_OF_CONSENSUS),
                sentences(
                    "Grouping the cells that most often ended up together in the replicates gives "
                    f"{counted(result.k, 'consensus cluster')}.",
                    renamed,
                ),
            ),
            Section(
                "Noise model",
                present(*_OF_NOISE),
                sentences(
                    "The scores are only as good as the simulated replicates. These figures check them.",
                    (check := summary.get("fit_check")) and not check["clusters"] and check["verdict"],
                ),
            ),
        ],
        methods(result),
        summary,
    )


def multiqc_sections(result: Robustness) -> list[dict[str, Any]]:
    view = view_of(result)
    of_replicates = {
        "Replicates": result.summary["replicates"],
        "Consensus clusters": result.k,
        "Uncertain cells": int(view.judged.table["uncertain"].sum()),
        "Mean score": float(view.judged.table["score"].mean()),
    }
    return verdict_content.multiqc_sections(view, of_replicates)


def _facts(summary: dict[str, Any]) -> list[str]:
    facts = [counted(summary["cells"], "cell"), counted(summary["replicates"], "replicate")]
    if summary["noise"]:
        facts.append(_NOISE_NAMES[summary["noise"]])
    if used := summary["settings"]["cluster"]:
        at = f" at resolution {summary['resolution']:g}" if summary["resolution"] else ""
        facts.append(f"clustered by {method_title(used['method'])}{at}")
    if labels := summary["label_columns"]:
        facts.append(f"judging your labels ({', '.join(labels.values())})")
    return facts


def _findings(result: Robustness, view: View) -> list[Finding]:
    found = verdict_content.findings(view)
    table = view.judged.table
    if result.summary["verdict"] not in (STRUCTURE, Kind.COUNTS_NEEDED) or not (
        uncertain := int(table["uncertain"].sum())
    ):
        return found
    text = f"These have {view.certainty.rule}. The section Cells lists them."
    return [*found, Finding(f"{uncertain:,}", f"uncertain cell{'' if uncertain == 1 else 's'}", GREY, text)]


CONTENT = Content(
    charts=charts,
    page=page,
    multiqc_sections=multiqc_sections,
    figure_names=(*check_content.CONTENT.figure_names, *_OF_CONSENSUS, "scores", "score_by_resolution", *_OF_NOISE),
    section_names=check_content.CONTENT.section_names,
)
