"""The genes that separate the two sides of a border, and would do so in every replicate."""

import numpy as np

from techrep.borders.axis import FITTED_CELLS
from techrep.borders.cells import Cells, centred
from techrep.borders.covariates import batch_overlap
from techrep.borders.pair import Pair, sample_pair

GENES_EACH = 5
# A difference must be this many standard errors, both between cells and between two measurements of them.
ERRORS = 4.0


def separating_genes(pair: Pair, fano: float, overdispersion: float) -> tuple[np.ndarray, np.ndarray]:
    """The clearest genes that are higher on the first side, and on the second."""
    depth = pair.depth[:, None]
    contrast = centred(pair.second.astype(np.float32), pair.batches)
    contrast /= contrast @ contrast
    levels = centred(pair.variation.levels(pair.counts, depth), pair.batches)
    steps = contrast @ levels
    scatter = contrast**2 @ (levels - np.outer(contrast / (contrast @ contrast), steps)) ** 2
    shares = pair.counts / depth
    # A side that happens not to show a gene still has the sampling variance of its overall level.
    sampling = np.maximum(contrast**2 @ (shares / depth), pair.variation.share * (contrast**2 @ (1 / pair.depth)))
    technical = fano * sampling + overdispersion * contrast**2 @ shares**2
    clarity = steps / np.sqrt(scatter + 1e-24)
    repeats = np.sign(steps) * (contrast @ shares) >= ERRORS * np.sqrt(2 * technical)
    ranked = np.argsort(-np.abs(clarity), kind="stable")
    ranked = ranked[(repeats & (np.abs(clarity) >= ERRORS))[ranked]]
    genes, higher = pair.variation.genes[ranked], steps[ranked] > 0
    return genes[~higher][:GENES_EACH], genes[higher][:GENES_EACH]


def higher_genes(cells: Cells, own: np.ndarray, others: np.ndarray, technical: np.ndarray) -> np.ndarray:
    """Those of a part of a cluster, against its other cells. `technical` has each cell's noise, as above."""
    within = batch_overlap(cells, own, others).comparable
    pair = sample_pair(cells, own, others, within_batches=within, most=FITTED_CELLS)
    return separating_genes(pair, *technical[pair.sample].mean(axis=0))[0]
