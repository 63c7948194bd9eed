"""Where the figures put each cell: on the user's own map, or on one made here."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from techrep.clustering.components import COMPONENT_OPTIONS, components
from techrep.clustering.neighbours import nearest_among
from techrep.clustering.parameters import ClusterSettings
from techrep.clustering.registry import Task
from techrep.consensus.table import UNLABELLED, LabelTable
from techrep.report.layout import neighbour_map, stratified_sample
from techrep.runtime.threads import single_threaded_libraries
from techrep.steps.clusters.inputs.dataset import integrated_columns, integration_groups
from techrep.steps.clusters.inputs.display import embedding_of
from techrep.steps.clusters.result import Check, Robustness

LANDMARKS = 100
# On a map that is made here, this many uncertain cells get a spot though they are not drawn.
PLACED_UNCERTAIN = 2_500


@dataclass(frozen=True, kw_only=True)
class CellMap:
    rows: np.ndarray  # the cells that are drawn
    positions: np.ndarray
    spots: np.ndarray  # of the listed cells, or NaN
    caption: str
    is_users_own: bool


def observed_rows(result: Check, rows: np.ndarray) -> np.ndarray:
    """Where these rows of the cell table lie in the counts. Only label tables can have another order."""
    if result.observed is None or not isinstance(result, Robustness):
        return rows
    return result.observed.obs_names.get_indexer(result.cell_scores["cell"].iloc[rows])


def map_cells(result: Check, rows: np.ndarray, codes: np.ndarray, listed: np.ndarray, uncertain: np.ndarray) -> CellMap:
    """`codes` are the clusters of the `rows` to draw, and `uncertain` is a mask over the `listed` cells."""
    if embedding := embedding_of(result.observed, result.settings.embedding):
        positions, spots = (embedding[1][observed_rows(result, each)] for each in (rows, listed))
        placed, caption = np.isfinite(positions).all(axis=1), f"Each dot is a cell, on your own map ({embedding[0]})."
        return CellMap(rows=rows[placed], positions=positions[placed], spots=spots, caption=caption, is_users_own=True)
    both = np.append(rows, listed[uncertain & ~np.isin(listed, rows)][:PLACED_UNCERTAIN])
    rng = np.random.default_rng(0)
    # BLAS rounds differently on several threads, and the layout would magnify that.
    with single_threaded_libraries():
        if isinstance(result, Robustness) and result.observed is None:
            landmarks, chosen = np.full(len(both), UNLABELLED), stratified_sample(codes, LANDMARKS)
            landmarks[chosen] = np.arange(len(chosen))
            points = LabelTable(np.ascontiguousarray(result.best.table.codes[:, both])).attraction(landmarks).T
            caption = "Each dot is a cell. No counts were given, so cells lie close if they often share a cluster."
        else:
            points = _components(result, observed_rows(result, both), rng)
            caption = "Each dot is a cell. Cells with similar expression lie close together."
        drawn, others = np.split(np.ascontiguousarray(points, np.float32), [len(rows)])
        positions = neighbour_map(drawn, rng)
    # A cell that is not drawn takes the spot of its nearest neighbour, and so draws no false bridge between clusters.
    places = np.vstack([positions, positions[nearest_among(others, drawn, 1)[:, 0]]])
    spots = pd.DataFrame(places, both).reindex(listed).to_numpy()
    return CellMap(rows=rows, positions=positions, spots=spots, caption=caption, is_users_own=False)


def _components(result: Check, at: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Those that the clusterer saw, or else the default ones."""
    assert result.observed is not None
    used, obs = dict(result.summary["settings"].get("cluster") or {}), result.observed.obs
    groups = integration_groups(obs.iloc[at], integrated_columns(obs, used))
    used.pop("integrate", None)
    settings = ClusterSettings(**{name: used[name] for name in COMPONENT_OPTIONS if name in used})
    return components(Task(result.observed.X[at], settings, groups, rng))
