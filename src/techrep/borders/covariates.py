"""Borders that follow something technical: the batch, the depth, or damage to the cells."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from techrep.borders.cells import Cells, centred
from techrep.borders.pair import Pair

# All of these were set by judgement, on real and generated borders.
# Sides can be compared within batches given this many comparisons, or this share of those without batches. A batch
# with n and m cells of the two sides gives n * m / (n + m).
ENOUGH_COMPARISONS, ENOUGH_COMPARISON_SHARE = 15, 0.3
# A covariate tells the side, or leans towards it, from these areas under the ROC curve.
TELLS_SIDE, LEANS = 0.9, 0.7
# Cell types differ in depth and in mitochondria too, but then their other genes change by more than these.
DEPTH_CHANGE, DAMAGE_CHANGE = 0.08, 0.3
# Damage changes the mitochondrial share this many times over, and the higher share is at least the second number.
DAMAGE_FOLD, DAMAGE_SHARE = 3, 0.01
# Damaged cells have at most this share of the others' depth.
DAMAGE_DEPTH = 0.8


class Overlap(NamedTuple):
    comparable: bool  # enough cells of both sides share batches
    confounded: bool  # the batch all but tells the side


class Damage(StrEnum):
    DYING = "dying cells (high mitochondrial share)"
    BROKEN = "broken cells (low mitochondrial share)"


class Damaged(NamedTuple):
    side: int
    kind: Damage


def batch_overlap(cells: Cells, first: np.ndarray, second: np.ndarray) -> Overlap:
    held = np.array([np.bincount(cells.batches[side], minlength=cells.n_batches) for side in (first, second)])
    if held.any(axis=0).sum() == 1:
        return Overlap(False, False)
    comparisons = (held.prod(axis=0) / np.maximum(held.sum(axis=0), 1)).sum()
    if comparisons * (1 / len(first) + 1 / len(second)) >= ENOUGH_COMPARISON_SHARE:
        return Overlap(True, False)
    told = (held / held.sum(axis=1, keepdims=True)).max(axis=0).sum() / 2
    return Overlap(
        bool(comparisons >= ENOUGH_COMPARISONS), bool(comparisons < ENOUGH_COMPARISONS or told >= TELLS_SIDE)
    )


def chance_to_tell(values: np.ndarray, second: np.ndarray) -> float:
    """How often the values put a cell of each side in their usual order, with ties counted as half."""
    others = np.sort(values[~second])
    below = np.searchsorted(others, values[second], "left") + np.searchsorted(others, values[second], "right")
    return 0.5 + abs(float(below.mean()) / (2 * len(others)) - 0.5)


def damaged_side(cells: Cells, pair: Pair) -> Damaged | None:
    """The side that has lost molecules and differs in little but its share of mitochondrial ones."""
    sides = ~pair.second, pair.second
    shares, depths = (np.array([np.median(each[side]) for side in sides]) for each in (pair.mitochondrial, pair.depth))
    if (
        shares.max() < max(DAMAGE_FOLD * shares.min(), DAMAGE_SHARE)
        or depths.min() > DAMAGE_DEPTH * depths.max()
        or chance_to_tell(pair.mitochondrial, pair.second) < TELLS_SIDE
        or relative_change(cells, pair) > DAMAGE_CHANGE
    ):
        return None
    side = int(depths.argmin())
    return Damaged(side, Damage.DYING if shares.argmax() == side else Damage.BROKEN)


def relative_change(cells: Cells, pair: Pair) -> float:
    """The chi-square distance between the sides' profiles of nuclear genes. Unlike a p-value, depth leaves it alone."""
    nuclear = ~cells.mitochondrial[pair.variation.genes]
    depth = np.maximum(pair.depth * (1 - pair.mitochondrial), 1).astype(np.float32)
    shares = centred(pair.counts[:, nuclear] / depth[:, None], pair.batches)
    contrast = centred(pair.second.astype(np.float32), pair.batches)
    contrast /= contrast @ contrast
    steps = contrast @ shares
    error = contrast**2 @ (shares - np.outer(contrast / (contrast @ contrast), steps)) ** 2
    return float((steps**2 - error) @ (depth.sum() / pair.depth.sum() / pair.variation.share[nuclear]))
