"""Labels that are no group of their own: a scatter of other labels' cells, or doublets of them."""

from collections import Counter

import numpy as np

from techrep.borders.layout import Layout
from techrep.borders.valley import measure_separation

# Two clusters that lie this many standard deviations apart are different homes, or can be a doublet's parents.
APART = 5.0
MAX_HOMES = 8
MIN_NEARER_HOME = 0.35
# On the line from one home to another, a cell is at home within this share of the way.
AT_HOME = 0.3
MIN_AWAY_SHARE = 0.12
MIN_AWAY_CELLS = 2

# A doublet holds the molecules of two cells. An intermediate state has the same profile, and the depth of one.
DEEPER_THAN_EITHER = 1.15
SHARE_OF_BOTH = 0.68
MIN_PARENT_SHARE = 0.15
MIN_DOUBLET_SHARE = 0.5
# Of the distance to the nearer parent, the part that no blend of the parents explains.
MAX_OWN_PROFILE = 0.5


def is_scatter(layout: Layout, cluster: int, others: list[int], sizes: np.ndarray) -> bool:
    """Whether the cluster's cells lie in two clusters that are far apart, and hardly any between them."""
    homes = layout.homes(cluster, others)
    points = layout.points[cluster]
    to_home, to_own = (np.linalg.norm(points - layout.centres[each], axis=1) for each in (homes, cluster))
    if (to_home < to_own).mean() < MIN_NEARER_HOME:
        return False
    main, *rest = (home for home, _ in Counter(homes.tolist()).most_common(MAX_HOMES))
    radius = _radius(layout, main)
    for home in rest:
        way = _way(points, layout.centres[main], layout.centres[home])
        near, far = way < AT_HOME, way > 1 - AT_HOME
        away = min(near.sum(), far.sum())
        if (
            away >= max(MIN_AWAY_SHARE * len(way), MIN_AWAY_CELLS, (~near & ~far).sum())
            # A large cluster with some foreign cells is still a cluster.
            and (sizes[cluster] < sizes[np.unique(homes[near])].sum() / 2 or away >= AT_HOME * len(way))
            and np.linalg.norm(np.median(points[near], axis=0) - layout.centres[main]) < 2 * radius
            and _apart(layout, main, home)
        ):
            return True
    return False


def doublet_parents(layout: Layout, cluster: int, others: list[int], depths: np.ndarray) -> tuple[int, int] | None:
    """The commonest pair of parents, if most cells are blends of two clusters, and as deep as both together."""
    candidates = [other for other in others if DEEPER_THAN_EITHER * depths[other] <= depths[cluster]]
    if len(candidates) < 2:
        return None
    points, centres = layout.points[cluster], layout.centres
    one = layout.homes(cluster, others)
    other = _best_partner(points, centres, one, candidates)
    one = _best_partner(points, centres, other, others)
    way = _way(points, centres[one], centres[other]).clip(0, 1)
    nearer = np.minimum(way, 1 - way)
    blend = (nearer >= MIN_PARENT_SHARE) & np.isin(one, candidates)
    blend &= depths[cluster] >= SHARE_OF_BOTH * (depths[one] + depths[other])
    if blend.mean() < MIN_DOUBLET_SHARE:
        return None

    pairs = list(zip(np.minimum(one, other).tolist(), np.maximum(one, other).tolist(), strict=True))
    apart = {pair: _apart(layout, *pair) for pair in set(pairs)}
    blend &= [apart[pair] for pair in pairs]
    if blend.mean() < MIN_DOUBLET_SHARE:
        return None
    chords = centres[other] - centres[one]
    left = (points - centres[one] - way[:, None] * chords)[blend]
    own = left.mean(axis=0) @ left.mean(axis=0) - left.var(axis=0).sum() / (len(left) - 1)
    if own > (MAX_OWN_PROFILE * (nearer * np.linalg.norm(chords, axis=1))[blend].mean()) ** 2:
        return None
    return Counter(pair for pair, counted in zip(pairs, blend, strict=True) if counted).most_common(1)[0][0]


def _best_partner(points: np.ndarray, centres: np.ndarray, starts: np.ndarray, ends: list[int]) -> np.ndarray:
    """For each point, the end whose line from the point's start passes nearest to it."""
    origins = centres[starts]
    offsets = points - origins
    along = offsets @ centres[ends].T - (offsets * origins).sum(axis=1)[:, None]
    lengths = (centres[ends] ** 2).sum(axis=1) - 2 * origins @ centres[ends].T + (origins**2).sum(axis=1)[:, None]
    way = (along / np.maximum(lengths, 1e-9)).clip(0, 1)
    return np.array(ends)[np.argmax(2 * way * along - way**2 * lengths, axis=1)]


def _way(points: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """How far along the line from `start` to `end` each point lies."""
    chord = end - start
    return ((points - start) * chord).sum(axis=-1) / np.maximum((chord**2).sum(axis=-1), 1e-9)


def _radius(layout: Layout, cluster: int) -> float:
    return float(np.median(np.linalg.norm(layout.points[cluster] - layout.centres[cluster], axis=1)))


def _apart(layout: Layout, one: int, other: int) -> bool:
    points = np.vstack([layout.points[one], layout.points[other]])
    second = np.arange(len(points)) >= len(layout.points[one])
    return measure_separation(_way(points, layout.centres[one], layout.centres[other]), second).value >= APART
