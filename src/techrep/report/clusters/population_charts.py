"""The populations on the map, and the parts of the clusters that hold several."""

from dataclasses import replace

import numpy as np
import pandas as pd

from techrep.report.charts import Chart, Conclusion, Panel, Points, dot_size, short
from techrep.report.clusters.cell_charts import NAMED_CLUSTERS
from techrep.report.clusters.view import ShownClusters, View
from techrep.report.colours import PALE, palette
from techrep.report.tables import Table, titled
from techrep.report.words import counted, sentences, some

_PART_COLUMNS = {
    "cluster": ("Cluster", "text"),
    "population": ("Population", "text"),
    "cells": ("Cells", "count"),
    "genes": ("Higher than in the rest of the cluster", "text"),
}


def are_shown_apart(view: View) -> bool:
    """Whether the populations are other groups than the clusters, which have their own map."""
    judgement = view.result.judgements[view.judged.name]
    names = judgement.cell_scores["population"].cat.categories
    return len(names) > 1 and set(names) != set(view.judged.table["cluster"])


def population_map(view: View) -> Chart:
    judgement = view.result.judgements[view.judged.name]
    of_cells = pd.Categorical(judgement.cell_scores.set_index("cell")["population"].reindex(view.cells))
    names, codes = of_cells.categories, of_cells.codes[view.map.rows].astype(np.int64)
    table = pd.DataFrame({"name": names.map(short), "size": of_cells.value_counts().to_numpy()})
    table["colour"] = _colours(names, view.judged)
    # Small populations are drawn last, on top.
    order = np.argsort(-np.append(table["size"], len(view.cells))[codes], kind="stable")
    hover = [
        f"{cell}\nPopulation {name}"
        for cell, name in zip(view.cells[view.map.rows][order], np.append(names, "none")[codes[order]], strict=True)
    ]
    x, y = view.map.positions[order].T
    dots = Points(x, y, np.append(table["colour"], PALE)[codes[order]], hover=hover, size=dot_size(len(order)))
    (across, up), holders = view.map.axes, judgement.parts["cluster"].unique().tolist()
    return Chart(
        "The populations",
        sentences(
            view.map.caption,
            "A population is named after the clusters in it, and the parts of one cluster are numbered.",
            view.sampling_note(view.map.rows),
        ),
        [
            Panel(
                across,
                up,
                [dots, replace(view.map, codes=codes).names(table.nlargest(NAMED_CLUSTERS, "size"))],
                height=None,
            )
        ],
        Conclusion(
            sentences(
                f"The cells form {counted(len(names), 'population')}.",
                holders and f"These clusters hold more than one: {some(holders)}.",
            ),
            bool(holders),
        ),
    )


def _colours(names: pd.Index, clusters: ShownClusters) -> np.ndarray:
    """A population has the colour of the largest cluster that lies mostly in it, or else a new one."""
    inherited = clusters.table.sort_values("size", kind="stable").groupby("population")["colour"].last().reindex(names)
    new = palette(len(clusters.table) + len(names))[len(clusters.table) - 1 + inherited.isna().cumsum().to_numpy()]
    return np.where(inherited.isna(), new, inherited.to_numpy(object))


def parts_table(view: View, clusters: ShownClusters) -> list[Table]:
    if not len(parts := view.result.judgements[clusters.name].parts):
        return []
    caption = (
        "Each row is a population inside one cluster. Read its genes: it can be a cell type, doublets or damaged cells."
    )
    return [Table("The parts of the clusters to split", caption, *titled(parts, _PART_COLUMNS))]
