"""Keep the batches from parting one population."""

import numpy as np

from techrep.borders.cells import centred
from techrep.clustering.neighbours import nearest_among

ALIGNED_CELLS = 3_000
ROUNDS = 8
PARTNERS = 5


def aligned(points: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """Shift each batch as a whole, until its cells lie on their mutual nearest neighbours in the other batches.

    Their means alone would mislead where the batches hold other shares of the types. A correction that varies from
    place to place, as Harmony's does, breaks a continuum into clumps.
    """
    if not np.ptp(batches):
        return points
    points = centred(points, batches)
    sample, of_sample = points[:ALIGNED_CELLS].copy(), batches[:ALIGNED_CELLS]
    shifts = np.zeros((batches.max() + 1, points.shape[1]), np.float32)
    for batch in np.tile(np.unique(of_sample), ROUNDS if np.ptp(of_sample) else 0):
        own, others = sample[of_sample == batch], sample[of_sample != batch]
        outward, inward = nearest_among(own, others, PARTNERS), nearest_among(others, own, PARTNERS)
        cell, rank = np.nonzero((inward[outward] == np.arange(len(own))[:, None, None]).any(axis=2))
        step = (others[outward[cell, rank]] - own[cell]).mean(axis=0)
        sample[of_sample == batch] += step
        shifts[batch] += step
    return points + shifts[batches]
