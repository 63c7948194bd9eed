"""Is the difference between two clusters more than a clusterer could find in noise?

For a cells x genes matrix Z of independent standard normal values, and every unit contrast u in a set whose Gaussian
width is w, |u'Z| <= sqrt(genes) + w + t, except with probability exp(-t**2 / 2) (Gordon's inequality, and Gaussian
concentration). The set holds all labellings with these sizes, so it does not matter how the labels were chosen.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtri

from techrep.borders.cells import centred, indicators
from techrep.borders.pair import Pair

CLIP = 4.0
BALANCING_ROUNDS = 3
SHUFFLES = 48
FEW_GENES = 200


class Difference(NamedTuple):
    p_value: float = 1.0
    p_value_at_equal_depth: float = 1.0
    distance: float = 0.0  # between the means, squared, less its sampling error, as a share of the genes' variance
    change: float = 0.0  # the genes' squared relative differences, weighted by their shares of the counts
    most_by_depth: float = 0.0  # an upper limit to the share of the difference that trends within the sides predict


def measure_difference(pair: Pair) -> Difference:
    if not len(pair.variation.genes):
        return Difference()
    residuals = balanced_residuals(pair)
    contrast = centred(pair.second.astype(np.float32), pair.batches)
    information = float(contrast @ contrast)
    trend = centred(np.vander(np.log(pair.depth / pair.depth.mean()), 3)[:, :2], pair.batches)
    at_equal_depth = contrast - trend @ np.linalg.lstsq(trend, contrast, rcond=1e-4)[0]
    by_lot = centred(np.random.default_rng(0).standard_normal((len(contrast), SHUFFLES), np.float32), pair.batches)
    within = np.hstack([trend, by_lot])
    within -= np.outer(contrast / information, contrast @ within)
    by_depth = np.linalg.lstsq(within[:, :2].T, contrast @ trend, rcond=1e-4)[0]

    contrasts = np.vstack([contrast, at_equal_depth, within[:, 2:].T])
    sums, lengths = contrasts @ residuals, np.maximum((contrasts**2).sum(axis=1), 1e-6)
    by_gene = sums.astype(np.float64) ** 2 / lengths[:, None]
    # A difference in few genes is lost among all, so the most variable ones are also tested alone.
    ranked = np.argsort(-pair.variation.worth, kind="stable")
    subsets = [by_gene, by_gene[:, ranked[:FEW_GENES]]] if len(ranked) > 2 * FEW_GENES else [by_gene]
    width = selection_width(pair, information)
    p_values = np.minimum(len(subsets) * np.min([_p_values(subset, width) for subset in subsets], axis=0), 1)

    n_genes, energy = len(ranked), by_gene[0].sum()
    predicted = sums[0] @ (by_depth @ residuals) + 2 * np.linalg.norm(sums[0]) * np.linalg.norm(by_depth)
    return Difference(
        float(p_values[0]),
        float(p_values[1]),
        (energy / n_genes - 1) / information,
        _change(pair, contrast / information),
        float(predicted / (information * max(energy - n_genes, 1))),
    )


def _p_values(by_gene: np.ndarray, width: float) -> np.ndarray:
    """For the first two rows of squared sums. The others are of contrasts drawn by lot."""
    energies, n_genes = by_gene.sum(axis=1), by_gene.shape[1]
    beyond = np.maximum(np.sqrt(energies[:2]) - np.sqrt(n_genes) - width, 0)
    # Among cells that differ in other ways, even labels drawn by lot can pass the bound.
    freedom = 2 * n_genes**2 / max(energies[2:].var(), 2 * n_genes)
    return np.maximum(np.exp(-(beyond**2) / 2), chdtrc(freedom, energies[:2] * freedom / n_genes))


def _change(pair: Pair, contrast: np.ndarray) -> float:
    shares = centred(pair.counts / pair.depth[:, None], pair.batches)
    return float(((contrast @ shares) ** 2 - contrast**2 @ shares**2) @ (1 / pair.variation.share))


def selection_width(pair: Pair, information: float) -> float:
    """The contrast in one standard normal variable, if the labels put all its highest values on one side."""
    share = len(pair.sides[0]) / sum(map(len, pair.sides))
    density = np.exp(-(ndtri(share) ** 2) / 2) / np.sqrt(2 * np.pi)
    return density / (share * (1 - share)) * np.sqrt(information)


def balanced_residuals(pair: Pair) -> np.ndarray:
    """Clipped Pearson residuals about each batch's profile, with a mean square of 1 in every cell and gene."""
    member = indicators(pair.batches)
    expected = (member * pair.size[:, None]) @ (member.T @ pair.counts / (pair.size @ member)[:, None])
    residuals = (pair.counts - expected) / (pair.variation.deviation(expected) + np.float32(1e-6))
    # Clipping takes more from shallow cells than from deep ones. Its trend with depth is given back.
    excess = np.maximum(residuals - np.float32(CLIP), 0)
    trend = np.linalg.qr(np.vander(np.log(pair.size / pair.size.mean()), 3))[0].astype(np.float32)
    residuals += trend @ (trend.T @ excess) - excess
    residuals = centred(residuals, pair.batches)

    squares, by_cell = residuals**2, np.ones(len(residuals), np.float32)
    for _ in range(BALANCING_ROUNDS):
        by_gene = 1 / np.maximum(by_cell @ squares / len(by_cell), 1e-6)
        by_cell = 1 / np.maximum(squares @ by_gene / len(by_gene), 1e-6)
    residuals = centred(residuals * np.sqrt(by_cell)[:, None], pair.batches)
    freedom = max(len(residuals) - member.shape[1], 1)
    return residuals / np.sqrt(np.maximum(np.einsum("ij,ij->j", residuals, residuals) / freedom, 1e-6))
