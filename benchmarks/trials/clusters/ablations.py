"""For each rule of `techrep.borders`, the replacements that switch it off."""

import numpy as np

from techrep.borders import neck, populations, search
from techrep.borders.cells import Cells
from techrep.borders.covariates import Overlap


def _search_once(cells: Cells, sample: np.ndarray) -> search.Parts | None:
    is_first = len(sample) == min((cells.depth >= populations.MIN_DEPTH).sum(), search.SEARCHED_CELLS)
    return search.search(cells, sample) if is_first else None


def _all_crossing_edges(ranks: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    ends = np.sort(np.broadcast_arrays(ranks[:, None], ranks[neighbours]), axis=0).reshape(2, -1)
    return np.cumsum(np.bincount(ends[0], minlength=len(ranks)) - np.bincount(ends[1], minlength=len(ranks)))[:-1]


_OF_POPULATIONS = {
    "look-inside": {"populations.search": _search_once},
    "noise-guard": {"search._without_artefacts": lambda *given: given[-1]},
    "own-shift": {"batches.ALONG_SHIFT": np.inf},
    "along-shift": {"batches.ALONG_SHIFT": 0, "batches.MOST_SHIFTS": 1e9},
    "few-neighbours": {"neck.THIN_BELOW": np.inf},
    "more-neighbours": {"neck.THIN_BELOW": 0},
    "thin-limit": {"neck.THIN_GAP_WIDTH": neck.GAP_WIDTH},
    "both-directions": {"neck.crossing_edges": _all_crossing_edges},
    "upper-quartile": {"neck.WIDE": 1},
    "facing-cells": {"neck.NEAREST_CELLS": np.inf},
    "alignment": {"batches.ROUNDS": 0},
    "steady-sizes": {"variation.Variation.sizes": lambda _, counts: counts.sum(axis=1).astype(float)},
    "damping": {"variation.PSEUDO_COUNT": 1e4},
    "gene-weights": {"variation.MIN_RELIABILITY": 1},
    "amplification": {"variation.find_fano": lambda *_: 1.0},
}
_OF_LABELS = {
    "labelled-neck": {"survey.OVERLAPPING": np.inf},
    "strong-genes": {"difference.strong_genes_p_value": lambda *_: 1.0},
    "permutations": {"difference.permutation_p_values": lambda *_: 0.0},
    "clipping": {"difference.CLIP": 1e9},
    "second-sample": {"border.TESTED_CELLS": (500,)},
    "depth": {"border.DEPTH_CHANGE": -np.inf},
    "within-batches": {"border.batch_overlap": lambda *_: Overlap(comparable=False, confounded=False)},
    "strays": {"strays.FURTHER": np.inf},
    "scatter": {"survey.scattered_labels": lambda *_: []},
    "doublet-rate": {"doublets.IMPOSSIBLE": 0},
    "doublet-depth": {"doublets.SHARE_OF_BOTH": 0, "doublets.DEEPER_THAN_EITHER": 0},
    "doublet-profile": {"doublets.MAX_OWN_PROFILE": np.inf},
}
ABLATIONS: dict[str, dict[str, object]] = {
    rule: {f"techrep.borders.{target}": replacement for target, replacement in replacements.items()}
    for rule, replacements in (_OF_POPULATIONS | _OF_LABELS).items()
}
