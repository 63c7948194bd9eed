"""Single cells whose populations are known, before any artefact of the experiment."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array


@dataclass(frozen=True)
class Tissue:
    counts: csr_array
    population: np.ndarray
    parted: np.ndarray  # for each pair of populations, whether a gap is known to part them
    is_whole: bool  # no population has a gap inside it
    is_uniform: bool  # the cells of a type differ by noise alone
    levels: dict[str, str]
    position: np.ndarray | None = None  # from 0 to 1 along the continuum, which is then population 0


def type_sizes(rng: np.random.Generator, n_cells: int, n_types: int) -> tuple[np.ndarray, str]:
    sizes = np.maximum(rng.dirichlet(np.full(n_types, 1.5)) * n_cells, 30).astype(int)
    fewest, most = [(30, None), (10, 20), (2, 4)][rng.choice(3, p=[0.5, 0.4, 0.1]) if n_types > 1 else 0]
    if most is None:
        return sizes, f"{fewest} cells or more"
    sizes[-1] = rng.integers(fewest, most + 1)
    return sizes, f"{fewest} to {most} cells"


def thinned(counts: csr_array, chance: float | np.ndarray, rng: np.random.Generator) -> csr_array:
    """Keep each molecule with this chance, which may differ for each stored count."""
    kept = counts.astype(np.int32)
    kept.data = rng.binomial(kept.data, chance).astype(np.int32)
    kept.eliminate_zeros()
    return kept
