"""Ward's hierarchical clustering on principal components."""

from scipy.cluster.hierarchy import fcluster, ward

from techrep.clustering.components import COMPONENT_OPTIONS, components
from techrep.clustering.registry import Clustered, Clusterer, Task
from techrep.clustering.silhouette import at_chosen_k, how_k_was_chosen


def _cluster(task: Task) -> Clustered:
    points = components(task)
    tree = ward(points)
    return at_chosen_k(task, points, lambda k: fcluster(tree, k, "maxclust"))


CLUSTERER = Clusterer(
    title="Ward's hierarchical clustering",
    options=("k", "max_k", *COMPONENT_OPTIONS),
    cluster=_cluster,
    details=how_k_was_chosen,
    max_cells=30_000,
    bytes_per_pair=8,
)
