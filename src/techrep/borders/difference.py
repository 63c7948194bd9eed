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
# A difference in a few genes is lost among a thousand, so the most variable ones are also tested alone.
FEW_GENES = (20, 150)


class Difference(NamedTuple):
    p_value: float = 1.0
    p_value_at_equal_depth: float = 1.0
    distance: float = 0.0  # between the means, squared, less its sampling error, as a share of the genes' variance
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
    ranked = np.argsort(-pair.variation.worth, kind="stable")
    energies = np.cumsum(sums[:, ranked].astype(np.float64) ** 2, axis=1) / lengths[:, None]
    n_genes, energy, width = len(ranked), energies[0, -1], selection_width(pair, information)
    tried = [*(few for few in FEW_GENES if 2 * few < n_genes), n_genes]
    p_values = np.minimum(len(tried) * np.min([_p_values(energies[:, n - 1], n, width) for n in tried], axis=0), 1)

    predicted = sums[0] @ (by_depth @ residuals) + 2 * np.linalg.norm(sums[0]) * np.linalg.norm(by_depth)
    return Difference(
        float(p_values[0]),
        float(p_values[1]),
        (energy / n_genes - 1) / information,
        float(predicted / (information * max(energy - n_genes, 1))),
    )


def _p_values(energies: np.ndarray, n_genes: int, width: float) -> np.ndarray:
    """Of the first two contrasts. The others were drawn by lot."""
    beyond = np.maximum(np.sqrt(energies[:2]) - np.sqrt(n_genes) - width, 0)
    # Among cells that differ in other ways, even labels drawn by lot can pass the bound.
    freedom = 2 * n_genes**2 / max(energies[2:].var(), 2 * n_genes)
    return np.maximum(np.exp(-(beyond**2) / 2), chdtrc(freedom, energies[:2] * freedom / n_genes))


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
