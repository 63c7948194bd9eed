"""The figures that compare clusters, cuts and resolutions."""

import numpy as np
import pandas as pd

from techrep.consensus.mixing import DISTINCT_BELOW
from techrep.report.charts import Axis, Chart, Conclusion, Panel, both_ways, categories, conclude, height_of_rows
from techrep.report.clusters.verdicts import KIND_COLOURS
from techrep.report.clusters.view import SHOWN_CLUSTERS, View
from techrep.report.colours import BLUE, INK, ORANGE, RED
from techrep.report.marks import Bars, Grid, Line, Mark, Points, Scale, segments, stacked
from techrep.report.tables import Column, Table
from techrep.report.words import counted, short, shown_of, some
from techrep.steps.clusters.result import Robustness
from techrep.steps.clusters.scores.resolutions import AGREEMENT, WITH_POPULATIONS, deciding_column

_MIXING_COLOURS = ("#F7F8FA", "#F6D27A", "#E58A3A", "#C8553D", "#A93C38", "#8C2D35", "#732233", "#5F1931", "#4D1230")
_COLUMNS = {
    "name": Column("Cluster"),
    "size": Column("Cells", "count"),
    "uncertain": Column("Uncertain cells", "count"),
    **{name: Column(name.capitalize(), "fixed") for name in ("score", "stability", "promiscuity", "mixing")},
    "neighbour": Column("Mixing with"),
    "consensus": Column("In the consensus"),
}
_MEASURES = {
    AGREEMENT: ("Agreement with your labels", "It comes closest to your labels."),
    WITH_POPULATIONS: ("Agreement with the populations", "It comes closest to the populations."),
    "score": ("Mean score", "It has the highest mean score. With the counts, the populations would decide."),
}


def stability_table(view: View) -> Table:
    rows = view.judged.table.assign(uncertain=view.uncertain_by_cluster)
    if view.consensus:
        names = view.consensus.table.set_index("cluster")["name"][view.in_consensus.idxmax(axis=1).astype(str)]
        rows["consensus"] = list(map("{} ({:.0%})".format, names, view.in_consensus.max(axis=1)))
    caption = (
        "Stability is how often a cluster's cells stay together, promiscuity how often they join the closest "
        "outsiders, and the score is the difference. Mixing is how freely cells move to the neighbour, from 0 to 1."
    )
    return Table("Each cluster in the replicates", caption, rows, _COLUMNS)


def cluster_scores(view: View) -> Chart:
    panels = []
    for groups in view.clusterings:
        table = groups.largest
        at, null = np.arange(len(table)), table["null_score_95"].to_numpy()
        hover = [
            f"Cluster {row.name}: {row.kind}\nScore {row.score:z.2f}, by chance {row.null_score_95:z.2f}\n"
            f"Stability {row.stability:.2f}, promiscuity {row.promiscuity:.2f}"
            for row in table.itertuples()
        ]
        gap, row_height = ("\n", 34) if table["name"].str.len().max() > 5 else (" ", 22)
        ticks = table["name"].map(short) + (gap + "(" + table["kind"] + ")" if view.result.judgements else "")
        marks: list[Mark] = [
            Bars(at, table["score"].to_numpy(), table["colour"].to_numpy(), hover=hover, horizontal=True),
            segments(null, null, at - 0.45, at + 0.45, name="Chance (95th percentile)", width=2),
        ]
        across = Axis("Score", (min(table["score"].min(), null.min(), 0) - 0.03, 1))
        down = categories(ticks.tolist(), downwards=True, label=str)
        title = f"{groups.name.capitalize()} clusters" if view.consensus else ""
        panels.append(Panel(across, down, marks, title=title, height=height_of_rows(len(table), row_height)))
    caption = (
        "A score is how often a cluster's cells stay together, less how often they join the closest outsiders: 1 is "
        "perfect. The black mark is what cells paired by the toss of a coin would reach. Beating it is the least to "
        "ask, since an arbitrary split of one population can do so; the verdict is the stricter test."
    )
    note = shown_of(SHOWN_CLUSTERS, max(len(groups.table) for groups in view.clusterings), "clusters, the largest")
    return Chart("Scores against chance", caption, panels, _against_chance(view.judged.table), note=note)


def _against_chance(table: pd.DataFrame) -> Conclusion:
    if len(table) == 1 or table["score"].isna().all():
        return conclude("There is nothing to compare: a score needs a cluster of several cells, and cells outside it.")
    lowest = table.loc[table["score"].idxmin()]
    said = f"Cluster {lowest['name']} has the lowest score, {lowest['score']:z.2f}."
    if failed := some(table["name"][table["score"] <= table["null_score_95"]]):
        return conclude(f"No better than chance: {failed}, of {len(table):,} clusters.", said, warns=True)
    return conclude("Every cluster does better than chance.", said)


def mixing(result: Robustness, view: View) -> Chart:
    table, pairs = view.judged.largest, result.best.mixing
    pairs = pairs[pairs["clustering"] == view.judged.name]
    values = both_ways(table["cluster"], pairs[["cluster", "other", "mixing"]], 0.0)
    np.fill_diagonal(values, np.nan)
    names, at, size = table["name"].tolist(), np.arange(len(table)), min(220 / len(table), 14)
    hover, (rows, columns) = [f"Cluster {name}" for name in names], np.nonzero(values >= DISTINCT_BELOW)
    marks: list[Mark] = [
        Grid(values, Scale("Mixing", 0, 1, _MIXING_COLOURS), hover, hover),
        Points(at, at, table["colour"].to_numpy(), hover=hover, size=size),
        Points(columns, rows, "#FFFFFF", size=size / 1.3, shape="diamond"),
    ]
    caption = (
        "Mixing is 0 for two clusters that never trade cells, and near 1 for two halves of one population. A white "
        f"diamond marks a pair at {DISTINCT_BELOW:g} or more, which the clusterer does not keep apart in the "
        "replicates. The dots on the diagonal are the clusters' own colours."
    )
    panel = Panel(categories(names, "Cluster"), categories(names, "Cluster", downwards=True), marks, height=None)
    note = shown_of(len(table), len(view.judged.table), "clusters, the largest")
    return Chart("Which clusters trade cells", caption, [panel], _most_mixed(pairs), note=note)


def _most_mixed(pairs: pd.DataFrame) -> Conclusion:
    if not (pairs["mixing"] >= 0.005).any():
        return conclude("No two clusters trade cells: every mixing is under 0.01.")
    most = pairs.loc[pairs["mixing"].idxmax()]
    said = f"Clusters {most['cluster']} and {most['other']} trade the most, at a mixing of {most['mixing']:.2f}."
    if mixed := (pairs["mixing"] >= DISTINCT_BELOW).sum():
        return conclude(f"The clusterer does not keep {counted(mixed, 'pair')} apart.", said, warns=True)
    return conclude("The clusterer keeps every pair apart.", said)


def score_by_k(result: Robustness) -> Chart:
    k, scores = result.k_scores["k"].to_numpy(), result.k_scores["score"].to_numpy()
    hover = np.array(list(map("k = {}\nMean score {:z.2f}".format, k, scores)), object)
    marks: list[Mark] = [Line(k, scores, BLUE), Points(k, scores, hover=[*hover], size=4)]
    offered = np.isin(k, result.summary["offered_cuts"]) & (k != result.k)
    for at, colour, name, shape in (
        (offered, ORANGE, "Also supported", "square"),
        (k == result.k, RED, "Chosen", "diamond"),
    ):
        if at.any():
            marks.append(Points(k[at], scores[at], colour, name=name, hover=[*hover[at]], size=11, shape=shape))
    ticks: dict[float, str] = {at: str(at) for at in (1, 2, 3, 5, 10, 20, 50, 100, 200) if at <= k[-1]}
    panel = Panel(Axis("Clusters (k)", ticks=ticks, log=True), Axis("Mean score"), marks)
    conclusion = conclude(
        f"The consensus is cut into {counted(result.k, 'cluster')}.",
        "That cut has the highest score."
        if result.summary["k_chosen_by"] == "score"
        else "It is the finest cut whose clusters the replicates all keep apart, and need not score highest.",
        *(f"Its mean score is {score:z.2f}." for score in scores[(k == result.k) & np.isfinite(scores)]),
    )
    caption = "The mean score when the consensus is cut into k clusters."
    return Chart("How many clusters the replicates support", caption, [panel], conclusion)


def score_by_resolution(result: Robustness) -> Chart:
    """Draws the measure that chose the resolution, so that the chosen one is the highest."""
    table, best = result.resolutions, result.resolutions["recommended"].argmax()
    at, names = np.arange(len(table)), [f"{resolution:g}" for resolution in table["resolution"]]
    measure = deciding_column(table)
    (title, why), values, across = _MEASURES[measure], table[measure].to_numpy(), categories(names, "Resolution")
    hover = list(map("Resolution {}\nMean score {:z.2f}".format, names, table["score"]))
    chosen = Points([best], [values[best]], RED, name="Shown here", hover=[hover[best]], size=12, shape="diamond")
    panels = [Panel(across, Axis(title), [Line(at, values, INK), Points(at, values, INK, hover=hover), chosen])]
    caption, said = "A higher resolution gives more clusters.", f"This report shows resolution {names[best]}"
    if measure != "score":
        caption += " Agreement is the adjusted Rand index, which is 1 for identical groups."
    # The verdicts on the user's labels are the same at every resolution.
    if measure != AGREEMENT:
        bars = [
            Bars(at, counts.to_numpy(), colour, name=kind.capitalize(), hover=[f"{n} {kind}" for n in counts])
            for kind, colour in KIND_COLOURS.items()
            if (counts := table.get(kind.replace(" ", "_"))) is not None and counts.any()
        ]
        panels.append(Panel(across, Axis("Clusters"), stacked(bars or [Bars(at, table["clusters"].to_numpy())])))
        said += f", with {counted(table['clusters'][best], 'cluster')}"
    return Chart("Which resolution to use", caption, panels, conclude(f"{said}.", why))
