"""Is the difference between two clusters more than a clusterer could find in noise?

A clusterer can sort cells, but it cannot create variance. For a matrix Z of n cells and p genes with independent
standard normal values, and every unit direction v, |Zv| <= sqrt(n) + sqrt(p) + t, except with probability
exp(-t**2 / 2). This bound on the largest singular value holds for the direction between the sides, however they
were chosen.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from techrep.borders.cells import centred, indicators
from techrep.borders.pair import Pair
from techrep.borders.strong_genes import strong_genes_p_value

# Pearson residuals are clipped at this many standard deviations, so that the bound for normal values holds.
CLIP = 4.0
# This many random labellings show how much variance chance finds, which limits the work.
PERMUTATIONS = 100


class Difference(NamedTuple):
    p_value: float = 1.0
    p_value_at_equal_depth: float = 1.0
    distance: float = 0.0  # between the means, squared, less its sampling error, as a share of the genes' variance


def measure_difference(pair: Pair) -> Difference:
    if not len(pair.variation.genes):
        return Difference()
    residuals = scaled_residuals(pair)
    contrast = centred(pair.second.astype(np.float32), pair.batches)
    information = float(contrast @ contrast)
    trend = centred(np.vander(np.log(pair.depth / pair.depth.mean()), 3)[:, :2], pair.batches)
    at_equal_depth = contrast - trend @ np.linalg.lstsq(trend, contrast, rcond=1e-4)[0]
    random = centred(np.random.default_rng(0).standard_normal((len(contrast), PERMUTATIONS), np.float32), pair.batches)
    random -= np.outer(contrast / information, contrast @ random)
    contrasts = np.vstack([contrast, at_equal_depth, random.T], dtype=np.float32)
    steps = contrasts @ residuals / np.maximum(np.linalg.norm(contrasts, axis=1, keepdims=True), 1e-3)

    energies, (n_cells, n_genes) = (steps.astype(np.float64) ** 2).sum(axis=1), residuals.shape
    spread = np.linalg.norm(residuals @ steps[:2].T, axis=0) / np.sqrt(np.maximum(energies[:2], 1e-12))
    beyond = np.maximum(spread - np.sqrt(n_cells) - np.sqrt(n_genes), 0)
    overall, at_equal_depth = np.maximum(
        np.exp(-(beyond**2) / 2), permutation_p_values(energies[:2], energies[2:], n_genes)
    )
    # Either test may show the difference, so each gets half of the level.
    return Difference(
        p_value=min(2 * min(overall, strong_genes_p_value(pair, np.abs(steps[0]))), 1.0),
        p_value_at_equal_depth=min(2 * at_equal_depth, 1.0),
        distance=(energies[0] / n_genes - 1) / information,
    )


def permutation_p_values(energies: np.ndarray, of_random: np.ndarray, n_genes: int) -> np.ndarray:
    """Among cells that differ in other ways, even random labels find variance.

    Their energies are sums of squared normals. For their variance, a single square has the longest tail.
    """
    scale = np.sqrt(max(of_random.var() / 2, n_genes))
    return chdtrc(1, np.maximum((energies - n_genes) / scale + 1, 0))


def scaled_residuals(pair: Pair) -> np.ndarray:
    """Clipped Pearson residuals about each batch's profile, with a mean square of 1 in every gene."""
    member = indicators(pair.batches)
    profiles = member.T @ pair.counts / (pair.size @ member)[:, None]
    expected = pair.size[:, None] * profiles[member.argmax(axis=1) if len(profiles) > 1 else [0]]
    residuals = (pair.counts - expected) / (pair.variation.deviation(expected) + np.float32(1e-6))
    # Clipping takes more from shallow cells than from deep ones. Its trend with depth is given back.
    excess = np.maximum(residuals - np.float32(CLIP), 0)
    trend = np.linalg.qr(np.vander(np.log(pair.size / pair.size.mean()), 3))[0].astype(np.float32)
    residuals += trend @ (trend.T @ excess) - excess
    residuals = centred(residuals, pair.batches)
    freedom = max(len(residuals) - member.shape[1], 1)
    return residuals / np.sqrt(np.maximum(np.einsum("ij,ij->j", residuals, residuals) / freedom, 1e-6))
