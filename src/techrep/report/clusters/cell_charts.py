"""What shows single cells: the map, the table and the consensus matrix."""

import numpy as np
import pandas as pd

from techrep.borders.verdicts import Kind
from techrep.report.charts import (
    Axis,
    Bars,
    Chart,
    Conclusion,
    Grid,
    Mark,
    Names,
    Panel,
    Points,
    Rows,
    Scale,
    Texts,
    dot_size,
    short,
)
from techrep.report.clusters.view import ShownClusters, View, shared_cells
from techrep.report.colours import BLUES
from techrep.report.tables import Table, titled
from techrep.report.words import counted, percent, sentences, some
from techrep.steps.clusters.result import Robustness

MATRIX_CELLS = 400
NAMED_CLUSTERS = 40
LISTED_CELLS = 150_000
_BAR_SHARE = 0.045
_TABLE_KEY = "cells"
_COLUMNS = {
    "cell": ("Cell", "text"),
    "cluster": ("Cluster", "text"),
    "status": ("Status", "text"),
    "score": ("Cell score", "fixed"),
    "keep_chance": ("Chance of keeping its label", "percent"),
    "consensus": ("Consensus cluster", "text"),
}


def cell_map(view: View) -> Chart:
    rows, scale = view.map.rows, view.certainty.scale
    values, is_scored = view.certainty.values[rows], isinstance(view.result, Robustness)
    # The lowest values are drawn last, on top.
    order = np.argsort(-values, kind="stable")[: np.isfinite(values).sum()]
    hover = [
        f"{label}\n{scale.title}: {f'{value:z.2f}' if is_scored else percent(value)}"
        for label, value in zip(_labels(view, rows[order]), values[order], strict=True)
    ]
    x, y = view.map.positions[order].T
    size, table_rows = dot_size(len(rows)), _table_rows(view, rows[order])
    by_value = Points(x, y, values[order], hover=hover, size=size, scale=scale, rows=table_rows)
    names, (across, up) = cluster_names(view), view.map.axes
    return Chart(
        "Map of the cells",
        sentences(
            view.map.caption,
            "Blue cells stay with their cluster in the replicates, and orange or brown ones drift away."
            if is_scored
            else "Blue cells would keep their label in a second measurement, and orange or brown ones may not.",
            "Distances between islands mean little. The two maps zoom together.",
            view.sampling_note(rows),
        ),
        [
            Panel(across, up, [cells_by_cluster(view, is_listed=True), names], "By cluster", height=None),
            Panel(across, up, [by_value, names], f"By {scale.title.lower()}", height=None),
        ],
        _uncertain_cells(view),
        linked=True,
    )


def cells_by_cluster(view: View, *, is_listed: bool = False) -> Points:
    """Small clusters are drawn last, on top."""
    sizes = np.append(view.judged.table["size"], len(view.cells))
    order = np.argsort(-sizes[view.map.codes], kind="stable")
    rows, (x, y) = view.map.rows[order], view.map.positions[order].T
    colours, table_rows = view.judged.of_cells("colour", rows), _table_rows(view, rows) if is_listed else None
    return Points(x, y, colours, hover=_labels(view, rows), size=dot_size(len(rows)), rows=table_rows)


def cluster_names(view: View, avoided: np.ndarray | None = None) -> Names:
    largest = view.judged.table.nlargest(NAMED_CLUSTERS, "size")
    return view.map.names(largest.assign(name=largest["name"].map(short)), avoided)


def cell_table(view: View) -> Table:
    rows, certainty = view.least_certain_first[:LISTED_CELLS], view.certainty
    status = np.select([certainty.is_uncertain, np.isnan(certainty.values)], ["uncertain", "not judged"], "settled")
    cells = {
        "cell": view.cells[rows],
        "cluster": view.judged.of_cells("name", rows),
        "status": status[rows],
        "score": view.judged.scores[rows],
        "keep_chance": np.asarray(view.result.cell_scores.get("keep_chance", np.full(len(status), np.nan)))[rows],
        "consensus": view.consensus.of_cells("name", rows) if len(view.clusterings) > 1 else "",
    }
    return Table(
        "Each cell, least certain first",
        sentences(
            "Search for a cell by its name, and choose it to mark it on the maps.",
            len(rows) < len(status) and f"These are the first {len(rows):,}; cell_scores.tsv has all {len(status):,}.",
        ),
        *titled(pd.DataFrame(cells), _COLUMNS),
        view.judged.of_cells("colour", rows).tolist(),
        key=_TABLE_KEY,
        filters=("Cluster", "Status"),
    )


def _labels(view: View, rows: np.ndarray) -> list[str]:
    names = view.judged.of_cells("name", rows)
    return [f"{cell}\nCluster {name}" for cell, name in zip(view.cells[rows], names, strict=True)]


def _table_rows(view: View, rows: np.ndarray) -> Rows:
    return Rows(_TABLE_KEY, np.argsort(view.least_certain_first)[rows])


def _uncertain_cells(view: View) -> Conclusion:
    certainty, table = view.certainty, view.judged.table
    if not (judged := int(np.isfinite(certainty.values).sum())):
        return Conclusion("No cell could be judged, since no cluster has a neighbour to compare with.")
    if not (count := int(certainty.is_uncertain.sum())):
        return Conclusion(f"None of the {judged:,} cells is uncertain.")
    by_cluster = np.bincount(view.judged.codes[certainty.is_uncertain], minlength=len(table))
    most = by_cluster.argmax()
    to_merge = by_cluster[table["kind"] == Kind.NOT_DISTINCT].sum()
    return Conclusion(
        sentences(
            f"{count:,} of the {judged:,} cells ({percent(count / judged)}) {'is' if count == 1 else 'are'} uncertain.",
            f"Such cells have {certainty.rule}.",
            f"{to_merge:,} of them are in clusters that are not distinct, so merge those first."
            if to_merge > count / 2
            else f"Cluster {table['name'][most]} has the most: {by_cluster[most]:,} of its "
            f"{counted(table['size'][most], 'cell')}.",
        )
    )


def consensus_matrix(result: Robustness, view: View) -> Chart:
    order = result.best.order
    rows = order[np.isin(order, view.sample(MATRIX_CELLS))]
    names = [f"{c} (cluster {n})" for c, n in zip(view.cells[rows], view.judged.of_cells("name", rows), strict=True)]
    marks: list[Mark] = [
        Grid(result.best.consensus_matrix(rows), Scale("Share of replicates together", 0, 1, BLUES), names, names)
    ]
    step, ticks = _BAR_SHARE * len(rows), {}
    for level, clustering in enumerate(reversed(view.clusterings), start=1):
        at = -0.5 - step * (level - 0.4)
        is_own = clustering is not view.consensus and result.summary["settings"]["aggregate"]["labels"]
        ticks[at] = "Your labels" if is_own else clustering.name.capitalize()
        marks += _label_bar(clustering, rows, at, 0.88 * step)
    # A short bar has no room for its name, so the legend has them all.
    for clustering in view.clusterings:
        largest = clustering.largest(NAMED_CLUSTERS)
        marks += [Points([], [], row.colour, short(row.name), shape="square") for row in largest.itertuples()]
    return Chart(
        "Which cells stay together",
        sentences(
            "Rows and columns are the same cells; the darker a square, the more often those two shared a "
            "cluster. A solid block is a cluster that holds, and shading between blocks means that they trade cells. "
            "The bars on top give each cell's cluster.",
            view.sampling_note(rows),
        ),
        [
            Panel(
                Axis(limits=(-0.5, len(rows) - 0.5), ticks={}),
                Axis(limits=(len(rows) - 0.5, min(ticks) - step / 2), ticks=ticks),
                marks,
                height=None,
            )
        ],
        _against_consensus(view),
    )


def _against_consensus(view: View) -> Conclusion:
    table = view.judged.table
    stability = np.average(table["stability"].fillna(1), weights=table["size"])
    together = f"Two cells of one cluster stay together in {percent(stability)} of the replicates, on average."
    if view.judged is view.consensus:
        return Conclusion(together)
    heirs = pd.Series(shared_cells(view.judged, view.consensus).argmax(axis=1))
    joined = table["name"][heirs.duplicated(keep=False)].tolist()
    return Conclusion(
        sentences(
            together,
            f"These clusters share a consensus cluster with another: {some(joined, 8)}."
            if joined
            else "Each cluster has a consensus cluster of its own.",
        )
    )


def _label_bar(clustering: ShownClusters, rows: np.ndarray, at: float, thickness: float) -> list[Mark]:
    starts = np.flatnonzero(np.diff(clustering.codes[rows], prepend=-2))
    lengths, names = np.diff(starts, append=len(rows)), clustering.of_cells("name", rows[starts])
    colours, hover = clustering.of_cells("colour", rows[starts]), [f"Cluster {name}" for name in names]
    fits = lengths / len(rows) >= 0.023 * np.array([len(name) + 0.5 for name in names])
    return [
        Bars(np.full(len(starts), at), lengths, colours, hover=hover, start=starts - 0.5, thickness=thickness),
        Texts(
            (starts + lengths / 2 - 0.5)[fits], np.full(fits.sum(), at), names[fits].tolist(), boxed=True, tight=True
        ),
    ]
