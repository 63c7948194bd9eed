"""scstability's clusters and cell scores, for each file of components. It runs in that package's own environment.

python scstability_cells.py REPLICATES COMPONENTS.npy ...
"""

import sys
from pathlib import Path

import numpy as np
from anndata import AnnData
from scstability import stability_sweep

for path in map(Path, sys.argv[2:]):
    points = np.load(path)
    found = stability_sweep(AnnData(points, obsm={"X_pca": points}), [1.0], n_boot=int(sys.argv[1]), progress=False)
    np.save(path.with_suffix(".scores.npy"), [found.reference_labels.iloc[:, 0].cat.codes, found.per_cell.iloc[:, 0]])
