"""The figures that compare clusters, cuts and resolutions."""

import numpy as np
import pandas as pd

from techrep.borders.verdicts import Kind
from techrep.consensus.mixing import DISTINCT_BELOW
from techrep.report.charts import (
    Axis,
    Bars,
    Chart,
    Conclusion,
    Grid,
    Line,
    Mark,
    Panel,
    Points,
    Scale,
    categories,
    height_of_rows,
    segments,
    short,
)
from techrep.report.clusters.view import ShownClusters, View
from techrep.report.colours import BLUE, INK, ORANGE, RED, VERDICTS
from techrep.report.words import counted, sentences, some
from techrep.steps.clusters.resolutions import AGREEMENT, WITH_POPULATIONS
from techrep.steps.clusters.result import Robustness

SHOWN_CLUSTERS = 40
_MIXING_COLOURS = ("#F7F8FA", "#F6D27A", "#E58A3A", "#C8553D", "#A93C38", "#8C2D35", "#732233", "#5F1931", "#4D1230")


def cluster_scores(view: View) -> Chart:
    panels = []
    for clustering in view.clusterings:
        table = clustering.largest(SHOWN_CLUSTERS)
        at, null = np.arange(len(table)), table["null_score_95"].to_numpy()
        hover = [
            f"Cluster {row.name}: {row.kind}\nScore {row.score:z.2f}, by chance {row.null_score_95:z.2f}\n"
            f"Stability {row.stability:.2f}, promiscuity {row.promiscuity:.2f}"
            for row in table.itertuples()
        ]
        gap, row_height = ("\n", 34) if table["name"].str.len().max() > 5 else (" ", 22)
        said = gap + "(" + table["kind"] + ")" if view.result.judgements else ""
        ticks = (table["name"].map(short) + said).tolist()
        axis = Axis(limits=(len(table) - 0.5, -0.5), ticks=dict(enumerate(ticks)))
        marks: list[Mark] = [
            Bars(at, table["score"].to_numpy(), table["colour"].to_numpy(), hover=hover),
            segments(null, null, at - 0.45, at + 0.45, "Chance (95th percentile)", width=2),
        ]
        lowest = min(table["score"].min(), null.min(), 0) - 0.03
        title = f"{clustering.name.capitalize()} clusters" if len(view.clusterings) > 1 else ""
        panels.append(Panel(Axis("Score", (lowest, 1)), axis, marks, title, height_of_rows(len(table), row_height)))
    return Chart(
        "Scores against chance",
        sentences(
            "A score is how often a cluster's cells stay together, less how often they join the closest outsiders: 1 "
            "is perfect. The black mark is what cells paired by the toss of a coin would reach. Beating it is the "
            "least to ask, since an arbitrary split of one population can do so; the verdict is the stricter test.",
            _only_largest(max(view.clusterings, key=lambda clustering: len(clustering.table))),
        ),
        panels,
        _against_chance(view.judged.table),
    )


def _against_chance(table: pd.DataFrame) -> Conclusion:
    if len(table) == 1 or table["score"].isna().all():
        return Conclusion(
            "There is nothing to compare: a score needs a cluster of several cells, and cells outside it."
        )
    lowest = table.loc[table["score"].idxmin()]
    said = f"Cluster {lowest['name']} has the lowest score, {lowest['score']:z.2f}."
    if failed := table["name"][table["score"] <= table["null_score_95"]].tolist():
        return Conclusion(f"No better than chance: {some(failed)}, of {len(table):,} clusters. {said}", True)
    return Conclusion(f"Every cluster does better than chance. {said}")


def mixing(result: Robustness, view: View) -> Chart:
    table, pairs = view.judged.largest(SHOWN_CLUSTERS), result.best.mixing
    pairs = pairs[pairs["clustering"] == view.judged.name]
    first, second = (pd.Index(table["cluster"]).get_indexer(pairs[side]) for side in ("cluster", "other"))
    shown = (first >= 0) & (second >= 0)
    values = np.zeros((len(table), len(table)))
    values[first[shown], second[shown]] = values[second[shown], first[shown]] = pairs["mixing"].to_numpy()[shown]
    np.fill_diagonal(values, np.nan)
    names, at = table["name"].tolist(), np.arange(len(table))
    hover, (rows, columns) = [f"Cluster {name}" for name in names], np.nonzero(values >= DISTINCT_BELOW)
    size = min(220 / len(table), 14)
    marks: list[Mark] = [
        Grid(values, Scale("Mixing", 0, 1, _MIXING_COLOURS), hover, hover),
        Points(at, at, table["colour"].to_numpy(), hover=hover, size=size),
        Points(columns, rows, "#FFFFFF", size=size / 1.3, shape="diamond"),
    ]
    return Chart(
        "Which clusters trade cells",
        sentences(
            "Mixing is 0 for two clusters that never trade cells, and near 1 for two halves of one population. A white "
            f"diamond marks a pair at {DISTINCT_BELOW:g} or more, which the clusterer does not keep apart in "
            "the replicates. The dots on the diagonal are the clusters' own colours.",
            _only_largest(view.judged),
        ),
        [Panel(categories(names, "Cluster"), categories(names, "Cluster", downwards=True), marks, height=None)],
        _most_mixed(pairs),
    )


def _most_mixed(pairs: pd.DataFrame) -> Conclusion:
    if not (pairs["mixing"] >= 0.005).any():
        return Conclusion("No two clusters trade cells: every mixing is under 0.01.")
    most = pairs.loc[pairs["mixing"].idxmax()]
    said = f"Clusters {most['cluster']} and {most['other']} trade the most, at a mixing of {most['mixing']:.2f}."
    mixed = {frozenset(pair) for pair in pairs[pairs["mixing"] >= DISTINCT_BELOW][["cluster", "other"]].to_numpy()}
    if mixed:
        return Conclusion(f"The clusterer does not keep {counted(len(mixed), 'pair')} apart. {said}", True)
    return Conclusion(f"The clusterer keeps every pair apart. {said}")


def score_by_k(result: Robustness) -> Chart:
    k, scores = result.k_scores["k"].to_numpy(), result.k_scores["score"].to_numpy()
    hover = np.array([f"k = {at}\nMean score {score:z.2f}" for at, score in zip(k, scores, strict=True)], object)
    marks: list[Mark] = [Line(k, scores, BLUE), Points(k, scores, hover=hover.tolist(), size=4)]
    offered = [at for at in result.summary["offered_cuts"] if at != result.k]
    for cuts, colour, name, shape in (
        (offered, ORANGE, "Also supported", "square"),
        ([result.k], RED, "Chosen", "diamond"),
    ):
        if len(at := np.flatnonzero(np.isin(k, cuts))):
            marks.append(Points(k[at], scores[at], colour, name, hover[at].tolist(), 11, shape))
    ticks = [at for at in (1, 2, 3, 5, 10, 20, 50, 100, 200) if at <= k[-1]]
    why = (
        "has the highest score"
        if result.summary["k_chosen_by"] == "score"
        else "is the finest whose clusters the replicates all keep apart, and need not have the highest score"
    )
    score = "".join(f" Its mean score is {score:z.2f}." for score in scores[(k == result.k) & np.isfinite(scores)])
    return Chart(
        "How many clusters the replicates support",
        "The mean score when the consensus is cut into k clusters.",
        [Panel(Axis("Clusters (k)", ticks={at: str(at) for at in ticks}, log=True), Axis("Mean score"), marks)],
        Conclusion(f"The consensus is cut into {counted(result.k, 'cluster')}. That cut {why}.{score}"),
    )


def score_by_resolution(result: Robustness) -> Chart:
    table = result.resolutions
    at, names = np.arange(len(table)), [f"{resolution:g}" for resolution in table["resolution"]]
    bars, start = [], np.zeros(len(table))
    for kind in Kind:
        if not (counts := np.asarray(table.get(kind.replace(" ", "_"), 0))).any():
            continue
        hover = [f"Resolution {name}: {count} {kind}" for name, count in zip(names, counts, strict=True)]
        bars.append(Bars(at, counts, VERDICTS[kind], kind.capitalize(), hover, start, 0.6, horizontal=False))
        start = start + counts
    bars = bars or [Bars(at, table["clusters"].to_numpy(), BLUE, thickness=0.6, horizontal=False)]
    scores, best = table["score"].to_numpy(), np.flatnonzero(table["recommended"])
    hover = [f"Resolution {name}\nMean score {score:z.2f}" for name, score in zip(names, scores, strict=True)]
    line: list[Mark] = [
        Line(at, scores, INK),
        Points(at, scores, INK, hover=hover),
        Points(best, scores[best], RED, "Shown in this report", [hover[best[0]]], 12, "diamond"),
    ]
    axis = categories(names, "Resolution")
    return Chart(
        "Which resolution to use",
        "A higher resolution gives more clusters, until they are no longer distinct.",
        [Panel(axis, Axis("Clusters"), bars), Panel(axis, Axis("Mean score"), line)],
        _why_this_resolution(table, best[0]),
    )


def _why_this_resolution(table: pd.DataFrame, at: int) -> Conclusion:
    chosen = table.iloc[at]
    shown = f"This report shows resolution {chosen['resolution']:g}, with {counted(chosen['clusters'], 'cluster')}."
    for column, reference in ((AGREEMENT, "your labels"), (WITH_POPULATIONS, "the populations")):
        if column in table:
            agreement = f"adjusted Rand index {chosen[column]:z.2f}, where 1 is identical"
            return Conclusion(f"{shown} It comes closest to {reference} ({agreement}).")
    return Conclusion(f"{shown} It has the highest mean score. With the counts, the populations would decide.")


def _only_largest(clustering: ShownClusters) -> str:
    return f"Only the {SHOWN_CLUSTERS} largest clusters are shown." if len(clustering.table) > SHOWN_CLUSTERS else ""
