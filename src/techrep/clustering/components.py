"""The normalisation and the principal components that the clusterers' options ask for."""

import numpy as np

from techrep.clustering.embedding import adjusted_cpm_scale, embed
from techrep.clustering.registry import Task

COMPONENT_OPTIONS = ("normalise", "centre_depth", "variable_genes", "components", "integrate")


def default_variable_genes(n_cells: int) -> int:
    """With few cells, further genes add more noise than signal to the components."""
    return min(max(4 * n_cells, 500), 2_000)


def cell_scale(task: Task) -> np.ndarray | None:
    """The factors that normalise each cell, or None for the method's own normalisation."""
    if task.settings.normalise == "adjusted-cpm":
        return adjusted_cpm_scale(task.counts)
    return None if task.totals is None else np.median(task.totals) / task.totals


def components(task: Task) -> np.ndarray:
    """Each cell's principal components, corrected by Harmony for the task's groups."""
    settings, groups, rng = task.settings, task.groups, task.rng
    points = embed(
        task.rows,
        adjusted_cpm_scale(task.counts) if settings.normalise == "adjusted-cpm" else None,
        rng,
        n_genes=settings.variable_genes or default_variable_genes(task.rows.shape[0]),
        n_components=settings.components,
        centre_depth=settings.centre_depth,
        depth=task.totals,
    )
    varying = {} if groups is None else {f"group{at}": row.astype(str) for at, row in enumerate(groups) if np.ptp(row)}
    if not varying:
        return points
    from harmonypy import run_harmony

    clusters = int(np.clip(round(len(points) / 30), 2, 100))
    seed = int(rng.integers(2**31))
    return run_harmony(
        points, varying, list(varying), nclust=clusters, verbose=False, random_state=seed, ncores=1
    ).Z_corr
