"""What the robustness report says, and in which order."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from techrep.consensus.verdicts import NO_STRUCTURE, ROBUST, WEAK
from techrep.report import multiqc
from techrep.report.charts import Chart, Charts
from techrep.report.clusters import cell_charts, score_charts
from techrep.report.clusters.methods_paragraph import method_title, methods
from techrep.report.clusters.noise_charts import noise_charts
from techrep.report.clusters.view import NOT_DISTINCT, View, shared_cells, view_of
from techrep.report.colours import GREY, VERDICTS
from techrep.report.page import Chip, Finding, Page, Section, Table, run_id
from techrep.report.words import counted, sentences
from techrep.report.write import Content
from techrep.steps.clusters.result import Robustness
from techrep.steps.clusters.summary import REPRODUCED_ABOVE

_NOISE_NAMES = {"calibrated": "calibrated noise", "bearscc": "BEARscc noise", "genes": "gene sampling"}


def charts(result: Robustness) -> Charts:
    view = view_of(result.best)
    found: Charts = {
        "map": partial(cell_charts.cell_map, result, view),
        "consensus": partial(cell_charts.consensus_matrix, result, view),
        "scores": partial(score_charts.cluster_scores, view),
        "score_by_k": partial(score_charts.score_by_k, result),
    }
    if len(view.judged.table) > 1:
        found["mixing"] = partial(score_charts.mixing, view)
    if len(result.resolutions) > 1:
        found["score_by_resolution"] = partial(score_charts.score_by_resolution, result)
    return found | noise_charts(result)


def page(result: Robustness, drawn: dict[str, Chart]) -> Page:
    view, summary = view_of(result.best), result.summary

    def present(*names: str) -> list[Chart]:
        return [drawn[name] for name in names if name in drawn]

    renamed = len(view.clusterings) > 1 and "Here C1 stands for consensus cluster 1 of the result files."
    return Page(
        "Cluster robustness",
        _headline(view),
        _facts(summary),
        _findings(view, _reproduces_labels(result)),
        summary["notes"],
        summary["caveat"],
        [
            Section("Clusters", [*present("map"), _table(view)]),
            Section(
                "Consensus",
                present("consensus", "mixing"),
                sentences(
                    f"The cells were clustered again in each of {summary['replicates']:,} replicates. Grouping those "
                    f"that most often ended up together gives {counted(result.k, 'consensus cluster')}.",
                    renamed,
                ),
            ),
            Section("Scores", present("scores", "score_by_resolution", "score_by_k")),
            Section(
                "Noise model",
                present("spike_variance", "dropouts", "alpha", "simulated"),
                "The verdicts are only as good as the simulated replicates. These figures check them.",
            ),
        ],
        methods(result),
        summary,
    )


def multiqc_sections(result: Robustness) -> list[dict[str, Any]]:
    view, summary = view_of(result.best), result.summary
    table, run = view.judged.table, summary["settings"]["aggregate"]["name"] or f"run {run_id(summary)}"
    kinds = table["kind"] if view.scored.has_structure else pd.Series(NO_STRUCTURE, table.index)
    row = {
        "Cells": summary["cells"],
        "Replicates": summary["replicates"],
        "Clusters": len(table),
        **{kind.capitalize(): int((table["kind"] == kind).sum()) for kind in (ROBUST, WEAK, NOT_DISTINCT)},
        "Consensus clusters": result.k,
        "Uncertain cells": int(table["uncertain"].sum()),
        "Mean score": float(table["score"].mean()),
    }
    cells = {kind: int(table["size"][kinds == kind].sum()) for kind in VERDICTS}
    return [
        multiqc.table(
            "clusters", "Cluster robustness", f"Which clusters survive noise. {summary['caveat']}", {run: row}
        ),
        multiqc.bars("verdicts", "Cells by verdict", "Cells, by the verdict on their cluster.", {run: cells}, VERDICTS),
    ]


def _headline(view: View) -> str:
    kinds = view.judged.table["kind"]
    robust = int((kinds == ROBUST).sum())
    if not view.scored.has_structure:
        return "No split of these cells survives technical noise"
    if (kinds == NO_STRUCTURE).any():
        return f"The cells were given one cluster, but the replicates support {view.scored.offered['fine']}"
    if robust == len(kinds):
        return f"{'Both' if robust == 2 else f'All {robust:,}'} clusters hold up to technical noise"
    return f"{robust or 'None'} of {len(kinds):,} clusters hold{'s' if robust < 2 else ''} up to technical noise"


def _facts(summary: dict[str, Any]) -> list[str]:
    facts = [counted(summary["cells"], "cell"), counted(summary["replicates"], "replicate")]
    if summary["noise"]:
        facts.append(_NOISE_NAMES[summary["noise"]])
    if used := summary["settings"]["cluster"]:
        at = f" at resolution {summary['resolution']:g}" if summary["resolution"] else ""
        facts.append(f"clustered by {method_title(used['method'])}{at}")
    if labels := summary["settings"]["aggregate"]["labels"]:
        facts.append(f"scoring your labels ({labels})")
    return facts


def _reproduces_labels(result: Robustness) -> bool:
    return bool(np.max(result.resolutions.get("agreement_with_labels", 1.0)) >= REPRODUCED_ABOVE)


def _findings(view: View, reproduced: bool) -> list[Finding]:
    table = view.judged.table
    chips = [Chip(name, colour) for name, colour in zip(table["name"], table["colour"], strict=True)]
    if not view.scored.has_structure:
        why = "The clusters change from one replicate to the next, so do not read them as cell types."
        text = sentences("As far as this experiment can tell, the cells are all alike.", len(table) > 1 and why)
        return [Finding("1", "population", GREY, text, [chips] if len(table) > 1 else [])]

    def finding(kind: str, text: str, groups: list[list[Chip]] | None = None) -> Finding:
        members = np.flatnonzero(table["kind"] == kind)
        groups = [[chips[at]] for at in members] if groups is None else groups
        return Finding(f"{len(members):,}", kind, VERDICTS[kind], text if groups else "None of the clusters.", groups)

    uncertain, labelled = int(table["uncertain"].sum()), int(table["size"].sum())
    return [
        finding(ROBUST, "These clusters come out again and again in the replicates."),
        finding(WEAK, "These clusters are distinct, but small or with blurred borders. Use them with care."),
        finding(
            NOT_DISTINCT,
            "Noise moves cells freely between these clusters. Merge them as shown."
            if reproduced
            else "The replicates do not tell these apart, but the method may be the cause: see below before merging.",
            [[chips[at] for at in group] for group in _merges(table)],
        ),
        Finding(
            f"{uncertain:,}",
            f"uncertain cell{'' if uncertain == 1 else 's'}",
            GREY,
            f"{uncertain / labelled:.1%} of the cells have a score of 0 or less: they join another cluster's cells at "
            "least as often as their own.",
        ),
    ]


def _merges(table: pd.DataFrame) -> list[np.ndarray]:
    """The sets of clusters that are linked by being not distinct from one another."""
    rows = np.flatnonzero(table["kind"] == NOT_DISTINCT)
    neighbours = pd.Index(table["cluster"]).get_indexer(table["neighbour"][rows])
    sets = np.arange(len(table))
    for row, neighbour in zip(rows, neighbours, strict=True):
        sets[sets == max(sets[row], sets[neighbour])] = min(sets[row], sets[neighbour])
    return [np.flatnonzero(sets == number) for number in np.unique(sets[rows])]


def _table(view: View) -> Table:
    table = view.judged.table
    shown = {
        "name": ("Cluster", "text"),
        "kind": ("Verdict", "text"),
        "size": ("Cells", "count"),
        "uncertain": ("Uncertain cells", "count"),
        "score": ("Score", "fixed"),
        "stability": ("Stability", "fixed"),
        "promiscuity": ("Promiscuity", "fixed"),
        "mixing": ("Mixing", "fixed"),
        "neighbour": ("Mostly with", "text"),
    }
    frame = pd.DataFrame({title: table[column] for column, (title, _) in shown.items()})
    if view.judged is not view.consensus:
        shared, names = shared_cells(view.judged, view.consensus), view.consensus.table["name"]
        frame["In the consensus"] = [f"{names[row.argmax()]} ({row.max() / row.sum():.0%})" for row in shared]
    if (table["follows"] != "").any():
        frame.insert(2, "Follows", table["follows"])
    return Table(
        "Verdict on each cluster",
        "Stability is how often a cluster's cells stay together, promiscuity how often they join the closest "
        "outsiders, and the score is the difference. Mixing is how freely cells move to the nearest cluster, from 0 "
        "to 1. Click a heading to sort.",
        frame,
        dict(shown.values()),
        table["colour"].tolist(),
    )


CONTENT = Content(charts, page, multiqc_sections)
