"""The figures that show single cells: the map and the consensus matrix."""

import numpy as np

from techrep.report.charts import HIDDEN, Axis, Bars, Chart, Grid, Mark, Panel, Points, Scale, Texts, dot_size, short
from techrep.report.clusters.view import ShownClusters, View
from techrep.report.colours import BAD_TO_GOOD, BLUES
from techrep.report.words import sentences
from techrep.steps.clusters.result import Robustness

MATRIX_CELLS = 400
NAMED_CLUSTERS = 40
_BAR_SHARE = 0.045


def cell_map(view: View) -> Chart:
    rows, by_cluster = view.map.rows, cells_by_cluster(view)
    if isinstance(view.result, Robustness):
        values, scale = view.judged.scores[rows], Scale("Cell score", -1, 1, BAD_TO_GOOD)
        reading = "Blue cells stay with their cluster in the replicates, and orange ones drift away."
    else:
        values = view.result.cell_scores["keep_chance"].to_numpy(float)[rows]
        scale = Scale("Chance of keeping its label", 0, 1, BAD_TO_GOOD)
        reading = "Blue cells would keep their label in a second measurement, and orange ones would not."
    # The lowest values are drawn last, on top.
    order = np.argsort(-values, kind="stable")[: np.isfinite(values).sum()]
    hover = [f"{by_cluster.hover[at]}\n{scale.title} {values[at]:z.2f}" for at in order]
    x, y = view.map.positions[order].T
    by_value = Points(x, y, values[order], hover=hover, size=by_cluster.size, scale=scale)
    return Chart(
        "Map of the cells",
        sentences(view.map.caption, reading, "Distances between islands mean little.", view.sampling_note(rows)),
        [
            Panel(HIDDEN, HIDDEN, [by_cluster, cluster_names(view)], "By cluster", height=None),
            Panel(HIDDEN, HIDDEN, [by_value, cluster_names(view)], f"By {scale.title.lower()}", height=None),
        ],
    )


def cells_by_cluster(view: View) -> Points:
    rows, (x, y) = view.map.rows, view.map.positions.T
    names = view.judged.of_cells("name", rows)
    hover = [f"{cell}\nCluster {name}" for cell, name in zip(view.cells[rows], names, strict=True)]
    return Points(x, y, view.judged.of_cells("colour", rows), hover=hover, size=dot_size(len(rows)))


def cluster_names(view: View) -> Texts:
    largest = view.judged.largest(NAMED_CLUSTERS)["name"]
    named = {short(name): centre for at, name in largest.items() if (centre := view.map.centre(at)) is not None}
    x, y = np.reshape(list(named.values()), (-1, 2)).T
    return Texts(x, y, list(named), boxed=True)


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
