"""The figures of the borders: all of them on the map, and the cells along one."""

from typing import Any

import numpy as np
import pandas as pd

from techrep.borders.border import Verdict
from techrep.report.charts import HIDDEN, Axis, Bars, Chart, Line, Mark, Panel, Points, segments, short
from techrep.report.clusters.cell_charts import cells_by_cluster, cluster_names
from techrep.report.clusters.view import ShownClusters, View
from techrep.report.colours import BLUE, INK, ORANGE, VERDICTS
from techrep.report.words import sentences
from techrep.steps.clusters.borders import Judgement

BINS = 40
# The weakest are drawn last, on top.
_LINES: dict[str, dict[str, Any]] = {
    Verdict.GAP: {"name": "Gap: keep apart", "colour": "#7B8794", "width": 1, "dashed": True},
    Verdict.UNCLEAR: {"name": "Unclear: keep, with care", "colour": "#B8860B", "width": 2.5, "dashed": True},
    Verdict.GRADIENT: {"name": "Gradient: one runs into the other", "colour": INK, "width": 3},
    Verdict.NOISE: {"name": "Noise: merge", "colour": VERDICTS["not distinct"], "width": 6},
}
_READINGS = {
    Verdict.NOISE: "Noise alone can give a split this good, so merge the two.",
    Verdict.GRADIENT: "The difference is real, but the cells run from one to the other: where the border lies is a "
    "convention.",
    Verdict.UNCLEAR: "The difference is real, but there are too few cells to tell a gap from a gradient.",
    Verdict.GAP: "The difference is real, and few cells lie between the two.",
}


def border_map(view: View) -> Chart:
    borders, clusters = view.result.judgements[view.judged.name].borders, view.judged.table["cluster"]
    centres = {name: centre for at, name in enumerate(clusters) if (centre := view.map.centre(at)) is not None}
    borders = borders[borders["a"].isin(centres) & borders["b"].isin(centres)]
    marks: list[Mark] = [cells_by_cluster(view)]
    for verdict, style in _LINES.items():
        if len(drawn := borders[borders["verdict"] == verdict]):
            a, b = (np.array([centres[name] for name in drawn[side]]) for side in "ab")
            pieces = segments(a[:, 0], b[:, 0], a[:, 1], b[:, 1])
            hover = [f"{row.a} and {row.b}: {row.verdict}" for row in drawn.itertuples()]
            x, y = ((a + b) / 2).T
            marks += [Line(pieces.x, pieces.y, **style), Points(x, y, style["colour"], hover=hover, size=3)]
    return Chart(
        "The clusters and their borders",
        sentences(
            view.map.caption,
            "A line joins each pair of neighbouring clusters, and shows what lies between them. The verdicts come from "
            "the counts, and not from this map.",
            view.sampling_note(view.map.rows),
        ),
        [Panel(HIDDEN, HIDDEN, [*marks, cluster_names(view)], height=None)],
    )


def border_axis(judgement: Judgement, clusters: ShownClusters, border: pd.Series) -> Chart:
    """The cells of a border's two sides along the direction that best separates them."""
    a, b, cells = border["a"], border["b"], judgement.axes.get((border["a"], border["b"]))
    panels = []
    if cells is not None and len(cells):
        colours = clusters.table.set_index("cluster")["colour"][[a, b]].tolist()
        edges = np.histogram_bin_edges(cells["position"], min(BINS, max(len(cells) // 4, 8)))
        bars, below = [], np.zeros(len(edges) - 1)
        for side, colour in zip((a, b), colours if colours[0] != colours[1] else (BLUE, ORANGE), strict=True):
            heights = np.histogram(cells["position"][cells["side"] == side], edges)[0]
            width = edges[1] - edges[0]
            bars.append(Bars(edges[:-1] + width / 2, heights, colour, short(side), (), below, 0.92 * width, False))
            below = below + heights
        panels = [Panel(Axis("Position across the border"), Axis("Cells"), bars, height=220)]
    return Chart(f"{a} and {b}: {border['verdict']}", _evidence(border, bool(panels)), panels)


def _evidence(border: pd.Series, is_drawn: bool) -> str:
    return sentences(
        _READINGS[border["verdict"]],
        border["follows"] and f"The split follows {border['follows']}.",
        np.isfinite(border["separation"])
        and f"The two are {border['separation']:.1f} standard deviations apart ({border['separation_low']:.1f} to "
        f"{border['separation_high']:.1f}).",
        np.isfinite(border["swap_rate"])
        and f"A second measurement would put {border['swap_rate']:.1%} of their cells on the other side.",
        *(border[f"higher_in_{side}"] and f"Higher in {border[side]}: {border[f'higher_in_{side}']}." for side in "ab"),
        is_drawn and "The bars are stacked. Each cell is placed on an axis that was found without it.",
    )
