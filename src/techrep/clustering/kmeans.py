"""k-means on principal components."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from techrep.clustering.components import COMPONENT_OPTIONS, components
from techrep.clustering.registry import Clustered, Clusterer, Task
from techrep.clustering.silhouette import at_chosen_k, how_k_was_chosen

STARTS = 4


def _cluster(task: Task) -> Clustered:
    points = components(task)
    seed = int(task.rng.integers(2**32))

    def labels_for(k: int) -> np.ndarray:
        # The warning is for fewer distinct cells than k, and fewer clusters is then the right answer.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return KMeans(k, n_init=STARTS, random_state=seed).fit_predict(points)

    return at_chosen_k(task, points, labels_for)


CLUSTERER = Clusterer(
    title="k-means", options=("k", "max_k", *COMPONENT_OPTIONS), cluster=_cluster, details=how_k_was_chosen
)
