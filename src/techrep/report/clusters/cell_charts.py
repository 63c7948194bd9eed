"""The figures that show single cells: the map and the consensus matrix."""

import numpy as np
from threadpoolctl import threadpool_limits

from techrep.clustering.components import components
from techrep.clustering.parameters import ClusterSettings
from techrep.clustering.registry import Task
from techrep.consensus.table import UNLABELLED, LabelTable
from techrep.report.charts import HIDDEN, Axis, Bars, Chart, Grid, Mark, Panel, Points, Scale, Texts, dot_size, short
from techrep.report.clusters.view import ShownClusters, View
from techrep.report.colours import BAD_TO_GOOD, BLUES
from techrep.report.layout import neighbour_map, stratified_sample
from techrep.report.words import sentences
from techrep.steps.clusters.dataset import integration_groups
from techrep.steps.clusters.result import Robustness

MAP_CELLS = 5_000
MATRIX_CELLS = 400
LANDMARKS = 100
NAMED_CLUSTERS = 40
_BAR_SHARE = 0.045
_COMPONENT_SETTINGS = ("normalise", "centre_depth", "variable_genes", "components")


def cell_map(result: Robustness, view: View) -> Chart:
    rows, judged = _sample(view, MAP_CELLS), view.judged
    rng = np.random.default_rng(0)
    # BLAS rounds differently on several threads, and the layout would magnify that.
    with threadpool_limits(1):
        positions = neighbour_map(_coordinates(result, view, rows, rng), rng)
    x, y = positions.T
    names, scores, size = judged.of_cells("name", rows), judged.scores[rows], dot_size(len(rows))
    hover = np.array(
        [
            f"{cell}\nCluster {name}" + (f", score {score:.2f}" if score == score else "")
            for cell, name, score in zip(view.cells[rows], names, scores, strict=True)
        ],
        object,
    )
    named = [at for at in judged.largest(NAMED_CLUSTERS).index if (judged.codes[rows] == at).any()]
    centres = np.array([_central(positions[judged.codes[rows] == at]) for at in named])
    labels = Texts(centres[:, 0], centres[:, 1], [short(name) for name in judged.table["name"][named]], boxed=True)
    by_cluster = Points(x, y, judged.of_cells("colour", rows), hover=hover.tolist(), size=size)
    # The lowest scores are drawn last, on top.
    order = np.argsort(-scores, kind="stable")[: np.isfinite(scores).sum()]
    scale = Scale("Cell score", -0.5, 1, BAD_TO_GOOD)
    by_score = Points(x[order], y[order], scores[order], hover=hover[order].tolist(), size=size, scale=scale)
    return Chart(
        "Map of the cells",
        sentences(
            "Each dot is a cell, and cells with similar expression lie close together."
            if result.observed is not None
            else "Each dot is a cell. No counts were given, so cells lie close together if they often share a cluster.",
            "In the map by score, blue cells stay with their cluster in the replicates, and orange ones drift away.",
            "Distances between islands mean little.",
            _sampled(view, rows),
        ),
        [
            Panel(HIDDEN, HIDDEN, [by_cluster, labels], "By cluster", height=None),
            Panel(HIDDEN, HIDDEN, [by_score], "By cell score", height=None),
        ],
    )


def consensus_matrix(result: Robustness, view: View) -> Chart:
    order = view.scored.order
    rows = order[np.isin(order, _sample(view, MATRIX_CELLS))]
    names = [f"{c} (cluster {n})" for c, n in zip(view.cells[rows], view.judged.of_cells("name", rows), strict=True)]
    marks: list[Mark] = [
        Grid(view.scored.consensus_matrix(rows), Scale("Share of replicates together", 0, 1, BLUES), names, names)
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
            _sampled(view, rows),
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


def _sample(view: View, size: int) -> np.ndarray:
    """Rows of the label table, in order of name, so that the order of the input changes nothing."""
    by_name = np.argsort(view.cells, kind="stable")
    return by_name[stratified_sample(view.judged.codes[by_name], size, np.random.default_rng(0))]


def _sampled(view: View, rows: np.ndarray) -> str:
    if len(rows) == len(view.cells):
        return ""
    return f"Shown is a random sample of {len(rows):,} of the {len(view.cells):,} cells that favours small clusters."


def _coordinates(result: Robustness, view: View, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The components that the clusterer saw; without counts, each cell's consensus with a few landmark cells."""
    if (observed := result.observed) is None:
        chosen = stratified_sample(view.judged.codes[rows], LANDMARKS, rng)
        landmarks = np.full(len(rows), UNLABELLED)
        landmarks[chosen] = np.arange(len(chosen))
        return LabelTable(np.ascontiguousarray(view.scored.table.codes[:, rows])).attraction(landmarks).T
    used = result.summary["settings"]["cluster"] or {}
    settings = ClusterSettings(**{name: used[name] for name in _COMPONENT_SETTINGS if name in used})
    at, known = observed.obs_names.get_indexer(view.cells[rows]), [str(name).casefold() for name in observed.obs]
    columns = [name for name in (used.get("integrate") or "").split(",") if name.casefold() in known]
    groups = integration_groups(observed.obs, columns)
    return components(Task(observed.X[at], settings, None if groups is None else groups[:, at], rng))


def _central(positions: np.ndarray) -> np.ndarray:
    """The cell nearest to the median, which itself may lie between two islands."""
    return positions[((positions - np.median(positions, axis=0)) ** 2).sum(axis=1).argmin()]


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
