"""The number of clusters for a method that needs one: as given, or that of the widest silhouette."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.metrics import pairwise_distances, silhouette_score

from techrep.clustering.registry import Clustered, Task

DEFAULT_MAX_K = 12
SILHOUETTE_CELLS = 2_000


def at_chosen_k(task: Task, points: np.ndarray, labels_for: Callable[[int], np.ndarray]) -> Clustered:
    if task.settings.k:
        return Clustered(labels_for(task.settings.k))
    sample = task.rng.permutation(len(points))[:SILHOUETTE_CELLS]
    distances = pairwise_distances(points[sample])

    def width(labels: np.ndarray) -> float:
        return silhouette_score(distances, labels[sample], metric="precomputed") if np.ptp(labels[sample]) else -1.0

    most = min(task.settings.max_k or DEFAULT_MAX_K, len(points) - 1)
    return Clustered(max((labels_for(k) for k in range(2, most + 1)), key=width))


def how_k_was_chosen(used: Mapping[str, Any]) -> str:
    return f" into {used['k']} clusters" if used["k"] else ", with the number of clusters chosen by silhouette width"
