"""What each correction in the calibrated noise model earns on the split halves: the model with it, and without.

python -m benchmarks.clusters.ablations [SPLIT ...]
"""

import sys
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from benchmarks.clusters.halves import LABELLED_UMI_SETS, halves, leiden, simulator, whole
from benchmarks.clusters.split_half import (
    LEAST_TYPE_CELLS,
    MARKERS,
    NOT_TYPES,
    TRUTH_SEEDS,
    against_truth,
    levels,
    marker_figures,
    mean_agreement,
)
from benchmarks.measuring import show
from techrep.noise import calibrated, groups, profiles, structure

REPLICATES = 15
_moments, _variability = calibrated._add_moments, calibrated._variability
WITHOUT = {
    "nothing": [],
    "chances from a cell's own counts": [(calibrated, "weigh_by_counts", lambda counts, fitted, found, fano: found)],
    "scaling to the nearest groups": [(profiles, "_nearness", lambda centres: np.zeros((len(centres),) * 2))],
    "each cell's variability": [(calibrated, "_variability", lambda counts, *_: np.ones(len(counts)))],
    "inflation of the residuals": [
        (calibrated, "_add_moments", lambda *given: _moments(*given[:4], 1.0, given[5])),
        (calibrated, "_variability", lambda *given: _variability(*given[:-1], 1.0)),
    ],
    "the floor of the linear model": [(profiles, "LOWEST_LINEAR", 1e-3)],
    "belief in a clear departure": [(profiles, "CLEAR_SES", 1e6)],
    "each group's own noise": [
        (structure.Readout, "noise_by_group", lambda self, labels, strong: np.eye(strong)[None])
    ],
    "splitting groups": [(groups, "SPLITTING_ROUNDS", 0)],
}


def figures_of(name: str, split: int) -> dict[str, dict]:
    """For each model, its errors against the second half, and how well it finds the cells that move."""
    (counts, labels), (first, second) = whole(name), halves(name, split)
    sizes = labels.value_counts().drop(list(NOT_TYPES), errors="ignore")
    types = [(labels == label).to_numpy() for label in sizes.index[sizes >= LEAST_TYPE_CELLS]]
    markers = [np.argsort(np.divide(*(levels(counts, in_type) + 0.2)[::-1]))[:MARKERS] for in_type in types]

    def of_markers(matrix: csr_array) -> np.ndarray:
        return np.array([marker_figures(matrix, *each) for each in zip(types, markers, strict=True)]).T

    change, detected = of_markers(second)
    firsts, seconds = ([leiden(half, seed) for seed in TRUTH_SEEDS[at]] for at, half in enumerate((first, second)))
    agreement = np.mean([mean_agreement(one, seconds) for one in firsts])
    rows = {}
    for correction, switches in WITHOUT.items():
        with ExitStack() as stack:
            for switch in switches:
                stack.enter_context(patch.object(*switch))
            draw = simulator(first)
        drawn = [draw(number) for number in range(1, REPLICATES + 1)]
        drawn_change, drawn_detected = np.mean([of_markers(one) for one in drawn[:2]], axis=0)
        genes = np.mean([np.diff(one.indptr) for one in drawn], axis=0)
        predicted, area = against_truth(firsts, seconds, np.array([leiden(one, at) for at, one in enumerate(drawn)]))
        rows[correction] = {
            "markers' log2 change": np.abs(drawn_change - change).mean(),
            "detected elsewhere": np.abs(drawn_detected / detected - 1).mean(),
            "a cell's genes": np.abs(genes / np.diff(second.indptr) - 1).mean(),
            "agreement": abs(predicted - agreement),
            "1 - AUC": 1 - area,
        }
    return rows


if __name__ == "__main__":
    cases = [(name, int(split)) for split in sys.argv[1:] or range(2) for name in LABELLED_UMI_SETS]
    with threadpool_limits(1):
        errors = pd.concat({case: pd.DataFrame(figures_of(*case)).T for case in cases})
    whole_model = errors.xs("nothing", level=2)
    rows = {"nothing": whole_model.mean().map("{:.4f}".format).to_dict()}
    for correction in list(WITHOUT)[1:]:
        rise = errors.xs(correction, level=2) - whole_model
        rows[correction] = {name: f"{each.mean():+.4f} ± {each.sem():.4f}" for name, each in rise.items()}
    show("Mean errors of the whole model, and their rise without each correction", rows)
