"""Clusters that follow a batch. Replicates keep each cell's batch, so those can look robust."""

import numpy as np

MIN_CELLS = 10
BATCH_SHARE_INSIDE = 0.9
BATCH_SHARE_OUTSIDE = 0.5


def followed_batch(batches: np.ndarray, inside: np.ndarray, others: np.ndarray) -> int | None:
    """The batch that holds nearly all of the cells in the mask `inside`, but at most half of the `others`."""
    known = batches[inside & (batches >= 0)]
    if len(known) < MIN_CELLS or not others.any():
        return None
    batch = int(np.bincount(known).argmax())
    follows = (known == batch).mean() >= BATCH_SHARE_INSIDE and (batches[others] == batch).mean() <= BATCH_SHARE_OUTSIDE
    return batch if follows else None
