"""Keep the batches from parting one population."""

import numpy as np

from techrep.borders.cells import centred, indicators
from techrep.borders.neck import neck_between
from techrep.clustering.neighbours import nearest_among

# The shifts are fitted to this many cells, which limits the work.
ALIGNED_CELLS = 3_000
# Each batch is shifted this many times, towards this many neighbours of each cell. Both were tuned on the trials.
ROUNDS, PARTNERS = 8, 5
# What the shift leaves of a batch's effect has at least this cosine with it, and at most this many times its length.
ALONG_SHIFT, MOST_SHIFTS = 0.4, 5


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
        # Types that only one batch has find false partners, which would pull a mean.
        step = np.median(others[outward[cell, rank]] - own[cell], axis=0)
        sample[of_sample == batch] += step
        shifts[batch] += step
    return points + shifts[batches]


def is_left_by_shift(points: np.ndarray, batches: np.ndarray, groups: np.ndarray, pair: tuple[int, int]) -> bool:
    """Whether two groups are one type that the batches change more, or less, than the common shift allowed for.

    Their own shift then closes their gap. It would also join two types that share no batch, but those differ in
    another direction than the batches do within the other groups. `points` are not aligned.
    """
    both = np.isin(groups, pair)
    if both.all() or not np.ptp(batches[both]):
        return False
    member = indicators(batches)
    design = centred(member[~both], groups[~both])
    effects = np.linalg.solve(design.T @ design + np.eye(member.shape[1]), design.T @ points[~both])
    step, mix = (
        each[groups == pair[0]].mean(axis=0) - each[groups == pair[1]].mean(axis=0) for each in (points, member)
    )
    shift = mix @ effects
    left, length = np.linalg.norm(step - shift), np.linalg.norm(shift)
    if left >= MOST_SHIFTS * length or abs((step - shift) @ shift) < ALONG_SHIFT * left * length:
        return False
    sides = (np.flatnonzero(groups[both] == group) for group in pair)
    return not neck_between(aligned(points[both], batches[both]), *sides).is_gap
