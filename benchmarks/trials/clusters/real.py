"""Real cells with labels, whole or sampled, thinned and mixed anew."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array

from benchmarks.clusters.common import genes_of
from benchmarks.trials.clusters.tissue import Tissue, thinned, type_sizes


class LabelledSet(NamedTuple):
    name: str
    column: str | None  # None if all cells are of one line
    truth: str
    reporting: bool = False


# Published clusters lump real subtypes and cut continua, so they cannot show that a split or a lump is wrong.
CLUSTERED, DESIGNED = "clustering", "design"
SETS = (
    LabelledSet("zheng_sorted5", "sorted", "sorting"),
    LabelledSet("hashing_4lines", "line", "hashing"),
    LabelledSet("mixology_rnamix_sortseq", "label", DESIGNED),
    LabelledSet("mixology_celseq2_3cl", "label", "genotype"),
    LabelledSet("mixology_dropseq_3cl", "label", "genotype"),
    LabelledSet("hek293t", None, "one line"),
    LabelledSet("pbmc3k", "label", CLUSTERED),
    LabelledSet("zeisel2015", "label", CLUSTERED),
    LabelledSet("kang_12k", "cell_type", CLUSTERED),
    LabelledSet("paul15", "cell_type2", CLUSTERED),
    LabelledSet("zheng_sorted8", "label", "sorting", reporting=True),
    LabelledSet("gasperini_k562", None, "one line", reporting=True),
    LabelledSet("bladder_microwell", "label", CLUSTERED, reporting=True),
    LabelledSet("cord_blood_cite", "label", CLUSTERED, reporting=True),
    LabelledSet("merfish_hypothalamus", "label", CLUSTERED, reporting=True),
    LabelledSet("worm_embryo", "label", CLUSTERED, reporting=True),
)
_FEWEST_CELLS = 30
_NO_TYPE = ("NA", "nan", "Doublet", "Negative", "Ambiguous")


@cache
def labelled(chosen: LabelledSet) -> tuple[AnnData, np.ndarray]:
    """All cells, and each one's type by number, or -1 if it has none."""
    adata = genes_of(chosen.name)
    names = adata.obs[chosen.column].astype(str) if chosen.column else pd.Series("line", adata.obs_names)
    names = names.mask(names.isin(_NO_TYPE) | (adata.obs.get("demuxlet_cls", "") == "DBL"))
    return adata, pd.factorize(names, sort=True)[0]


def real_tissue(rng: np.random.Generator, n_cells: int, reporting: bool) -> Tissue:
    sets = [each for each in SETS if each.reporting == reporting]
    chosen = sets[rng.integers(len(sets))]
    adata, types = labelled(chosen)
    kinds = rng.permutation(types.max() + 1)[: rng.choice([1, 2, 3, 5, 20], p=[0.1, 0.2, 0.2, 0.2, 0.3])]
    sizes, rarest = type_sizes(rng, n_cells, len(kinds))
    members = [rng.permutation(np.flatnonzero(types == kind))[:size] for kind, size in zip(kinds, sizes, strict=True)]
    if sum(map(len, members)) < _FEWEST_CELLS:
        return real_tissue(rng, n_cells, reporting)
    share = rng.choice([1, 0.5])
    is_known = chosen.truth != CLUSTERED
    return Tissue(
        counts=thinned(csr_array(adata.X[np.concatenate(members)]), share, rng),
        population=np.repeat(np.arange(len(kinds)), [len(each) for each in members]),
        parted=np.full((len(kinds),) * 2, is_known),
        is_whole=is_known,
        is_uniform=chosen.truth == DESIGNED,
        levels={"cells from": chosen.name, "rarest type": rarest, "molecules kept": f"{share:.0%}"},
    )
