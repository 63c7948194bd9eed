"""Which populations each label holds."""

import numpy as np

# A label holds a population if their shared cells are this share of the label, or this share of the population.
HELD_SHARE = 0.2
# Of the population, it takes this many cells. Fewer are a clusterer's slips.
HELD_CELLS = 5


def shared_cells(members: list[np.ndarray], population_of_cells: np.ndarray) -> np.ndarray:
    """Labels x populations. The last row counts the cells that have no label."""
    sizes = np.bincount(population_of_cells[population_of_cells >= 0], minlength=1)
    shared = np.array([np.bincount(population_of_cells[own], minlength=len(sizes)) for own in members], int)
    shared = shared.reshape(-1, len(sizes))
    return np.vstack([shared, sizes - shared.sum(axis=0)])


def held_populations(shared: np.ndarray) -> list[list[int]]:
    """For each label, the largest part first. One foreign cell is never a part."""
    sizes, held = shared.sum(axis=0), []
    for parts in shared[:-1]:
        is_held = (parts >= max(HELD_SHARE * parts.sum(), 2)) | (parts >= np.maximum(HELD_SHARE * sizes, HELD_CELLS))
        main, *others = np.argsort(-parts, kind="stable").tolist()
        held.append([main, *(other for other in others if is_held[other])])
    return held


def scattered_labels(shared: np.ndarray, held: list[list[int]], labels: list[int]) -> list[int]:
    """Those that lie in several populations, each of which mostly belongs to labels that lie in it alone."""
    settled = np.zeros(shared.shape[1])
    for label in labels:
        if len(held[label]) == 1:
            settled[held[label][0]] += shared[label, held[label][0]]
    is_settled = 2 * settled > shared[:-1].sum(axis=0)
    return [label for label in labels if len(held[label]) > 1 and is_settled[held[label]].all()]
