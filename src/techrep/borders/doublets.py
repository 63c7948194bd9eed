"""Labels that are doublets of two other labels."""

from collections import Counter

import numpy as np
from scipy.special import pdtrc

from techrep.borders.layout import Layout

# An overloaded channel has two cells in this share of its droplets. A number of doublets is impossible below this
# chance. Both were set by judgement.
HIGHEST_RATE, IMPOSSIBLE = 0.4, 0.01
# A doublet holds the molecules of two cells, while an intermediate state has the same profile and the depth of one. So
# doublets are this many times as deep as either parent, and have this share of both parents' depth together.
DEEPER_THAN_EITHER, SHARE_OF_BOTH = 1.15, 0.68
# A cell is a blend if each parent gives it this share, and a label is doublets if this share of its cells are blends.
MIN_PARENT_SHARE, MIN_DOUBLET_SHARE = 0.15, 0.5
# No blend of the parents explains at most this part of the distance to the nearer one. It was tuned on the trials.
MAX_OWN_PROFILE = 0.3


def doublet_parents(
    layout: Layout, cluster: int, others: list[int], depths: np.ndarray, sizes: np.ndarray, populations: np.ndarray
) -> tuple[int, int] | None:
    """The commonest pair of parents, if most cells are blends of two clusters, and as deep as both together.

    `depths`, `sizes` and `populations` are those of every cluster.
    """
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
    chords = centres[other] - centres[one]
    left = (points - centres[one] - way[:, None] * chords)[blend]
    own = left.mean(axis=0) @ left.mean(axis=0) - left.var(axis=0).sum() / (len(left) - 1)
    if own > (MAX_OWN_PROFILE * (nearer * np.linalg.norm(chords, axis=1))[blend].mean()) ** 2:
        return None
    found = Counter(pair for pair, counted in zip(pairs, blend, strict=True) if counted)
    n_doublets = round(sizes[cluster] * blend.mean())
    is_possible = pdtrc(n_doublets - 1, _most_doublets(list(found), others, sizes, populations)) >= IMPOSSIBLE
    return found.most_common(1)[0][0] if is_possible else None


def _most_doublets(
    pairs: list[tuple[int, int]], others: list[int], sizes: np.ndarray, populations: np.ndarray
) -> float:
    """At the highest rate. A parent stands for its whole population, unless both parents are in one."""
    cells = np.bincount(populations[others], sizes[others])
    apart = {tuple(sorted(populations[list(pair)])) for pair in pairs if populations[pair[0]] != populations[pair[1]]}
    meetings = sum(cells[one] * cells[other] for one, other in apart)
    meetings += sum(sizes[one] * sizes[other] for one, other in pairs if populations[one] == populations[other])
    return 2 * HIGHEST_RATE * meetings / sizes.sum()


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
