"""k-means by Hartigan's method: move one point at a time, whenever that lowers the sum of squares.

Eigenvectors are many dimensions of equal variance. In those, scikit-learn's Lloyd method stalls early.
"""

import numpy as np
from numba import njit

MAX_PASSES = 200
# A move must gain more than single precision can lose, or points would go back and forth.
MIN_GAIN = 1e-5
# Rows padded with zeros to whole vector registers are faster to sum.
LANES = 16


def kmeans(points: np.ndarray, k: int, starts: int, rng: np.random.Generator) -> np.ndarray:
    """The labels with the least sum of squares among runs that start from k random points each."""
    padded = np.zeros((len(points), -(-points.shape[1] // LANES) * LANES), np.float32)
    padded[:, : points.shape[1]] = points - points.mean(axis=0)
    runs = (_converge(padded, rng.choice(len(points), k, replace=False)) for _ in range(starts))
    return max(runs, key=lambda run: run[1])[0]


@njit(cache=True, fastmath=True, inline="always")
def _squared_distance(points: np.ndarray, point: int, centres: np.ndarray, centre: int) -> np.float32:
    total = np.float32(0)
    for axis in range(points.shape[1]):
        difference = points[point, axis] - centres[centre, axis]
        total += difference * difference
    return total


@njit(cache=True, fastmath=True)
def _converge(points: np.ndarray, seeds: np.ndarray) -> tuple[np.ndarray, float]:
    """Labels that no single move improves, and the sum of squares between their clusters."""
    n_points, n_axes = points.shape
    k = len(seeds)
    centres = points[seeds]
    labels = np.zeros(n_points, np.intp)
    for point in range(n_points):
        least = _squared_distance(points, point, centres, 0)
        for centre in range(1, k):
            distance = _squared_distance(points, point, centres, centre)
            if distance < least:
                least, labels[point] = distance, centre
    for centre in range(k):
        labels[seeds[centre]] = centre

    sizes, sums = np.zeros(k), np.zeros((k, n_axes))
    for point in range(n_points):
        sizes[labels[point]] += 1
        for axis in range(n_axes):
            sums[labels[point], axis] += points[point, axis]
    centres[:] = sums / sizes.reshape(k, 1)
    joining = sizes / (sizes + 1)

    # A cluster needs no second look from a point if neither it nor the point's own has changed in the last pass.
    changed_at = np.zeros(k, np.int64)
    step = last_move = 0
    for _ in range(MAX_PASSES):
        for point in range(n_points):
            step += 1
            own = best = int(labels[point])
            if sizes[own] == 1:
                continue
            own_changed = step - changed_at[own] <= n_points
            least = _squared_distance(points, point, centres, own) * sizes[own] / (sizes[own] - 1) * (1 - MIN_GAIN)
            for centre in range(k):
                if centre != own and (own_changed or step - changed_at[centre] <= n_points):
                    cost = _squared_distance(points, point, centres, centre) * joining[centre]
                    if cost < least:
                        least, best = cost, centre
            if best == own:
                continue
            labels[point] = best
            last_move = step
            for centre, sign in ((own, -1.0), (best, 1.0)):
                sizes[centre] += sign
                joining[centre] = sizes[centre] / (sizes[centre] + 1)
                changed_at[centre] = step
                share = 1 / sizes[centre]
                for axis in range(n_axes):
                    sums[centre, axis] += sign * points[point, axis]
                    centres[centre, axis] = sums[centre, axis] * share
        if step - last_move >= n_points:
            break
    return labels, (np.square(sums).sum(axis=1) / sizes).sum()
