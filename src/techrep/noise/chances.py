"""Each cell's chances of its groups, weighed again by its counts of the genes that tell groups apart.

In the components, a gene that is on in one group and off in the next is one of thousands. Its own count says far more.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numba import njit
from scipy.sparse import csr_array
from scipy.special import softmax

from techrep.kernels.blocks import blocks, subset
from techrep.kernels.simd import log
from techrep.kernels.sparse import select_genes
from techrep.noise.groups import Groups
from techrep.noise.structure import Structure

# This many genes are weighed, which limits the work.
TELLING_GENES = 128
# Counts are taken to have this overdispersion within a group, so that no one abundant gene decides.
OVERDISPERSION = np.float32(0.3)
# A group's level is drawn towards the linear model's by one molecule, but not below this share of the gene's mean.
LOWEST_PRIOR = 0.05


def weigh_by_counts(counts: csr_array, structure: Structure, groups: Groups, fano: np.ndarray) -> Groups:
    """The components hold the same counts, so the two posteriors are averaged in the logarithm and not multiplied."""
    if len(groups.centres) < 2:
        return groups
    depth = structure.depth / fano
    means = structure.share.astype(float) * depth.mean()
    information = np.square(structure.loadings, dtype=float).sum(axis=1) * means / (1 + OVERDISPERSION * means)
    genes = np.sort(np.argsort(-information, kind="stable")[: min(TELLING_GENES, np.count_nonzero(information))])
    members = groups.membership().T
    prior = structure.share[genes] * np.maximum(1 + groups.centres @ structure.loadings[genes].T, LOWEST_PRIOR)
    telling = subset(select_genes(counts, genes), np.arange(len(depth)))

    def molecules() -> Iterator[tuple[slice, np.ndarray]]:
        return ((cells, block.toarray().astype(np.float32) / fano[cells, None]) for cells, block in blocks(telling))

    pooled = sum(members[:, cells] @ own for cells, own in molecules()), members @ depth, 1 / prior
    evidence = np.vstack(
        [
            _log_likelihoods(own, depth[cells], groups.choices[cells], groups.chances[cells], *pooled)
            for cells, own in molecules()
        ]
    )
    with np.errstate(divide="ignore"):
        chances = softmax((np.log(groups.chances * members.sum(axis=1)[groups.choices]) + evidence) / 2, axis=1)
    order = np.argsort(-chances, axis=1, kind="stable")
    choices, chances = (np.take_along_axis(each, order, axis=1) for each in (groups.choices, chances))
    return replace(groups, choices=choices, chances=chances.astype(np.float32))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _log_likelihoods(
    molecules: np.ndarray,
    depth: np.ndarray,
    choices: np.ndarray,
    chances: np.ndarray,
    sums: np.ndarray,
    pooled_depth: np.ndarray,
    prior_depth: np.ndarray,
) -> np.ndarray:
    """Negative binomial, under each chosen group's levels with the cell itself left out."""
    evidence, zero, one = np.empty(choices.shape), np.float32(0), np.float32(1)
    for cell, size in enumerate(depth):
        for at, group in enumerate(choices[cell]):
            own, pooled, prior, chance = molecules[cell], sums[group], prior_depth[group], chances[cell, at]
            others, total = np.maximum(pooled_depth[group] - chance * size, zero), zero
            for gene in range(len(own)):
                mean = size * (np.maximum(pooled[gene] - chance * own[gene], zero) + one) / (others + prior[gene])
                total += own[gene] * log(mean) - (own[gene] + one / OVERDISPERSION) * log(one + OVERDISPERSION * mean)
            evidence[cell, at] = total
    return evidence
