"""Groups of like cells: a Gaussian mixture for the cells' true positions, fitted beneath the noise in the seen ones.

One Gaussian for all cells would blur types together. Hard groups would freeze the noise that put a cell on one side of
a border. So a cell has a chance of each of a few groups, and each replicate draws its group and its place there.
"""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster.vq import kmeans2, vq
from scipy.sparse import csr_array
from scipy.special import softmax

from techrep.noise.structure import Readout, Structure

# The numbers of this module were set by judgement, with the split halves in view.
# Below this squared cosine with the truth, a component is too noisy to show the shape of its distribution.
STRONG_ABOVE = 0.4
# k-means starts with this many groups for each strong component, and with at most this many.
GROUPS_PER_COMPONENT, MAX_GROUPS = 3, 64
# The mean group has at least this many cells, and this many for each component. Smaller groups would share their
# cells' own noise, and so become clusters.
CELLS_PER_GROUP, CELLS_PER_COMPONENT = 15, 2
# A cell keeps its chances of this many groups.
CHOICES = 4
# Groups are split in up to this many rounds, and then refined in this many rounds of EM.
SPLITTING_ROUNDS, ROUNDS = 4, 4
# A group is long if its true positions have an SD of this many times their noise.
LONGEST_SDS = 1.5
# The two sides of a normal distribution lie under 3.5 of their own SDs apart.
GAP_SDS = 4.5
# A gap has at least this many cells on each side, and is sought along this many of a group's longest axes.
LEAST_CELLS_APART, SEARCHED_AXES = 4, 3
# Offsets can describe a group only while one SD along it changes less than this share of a cell's counts.
MOST_CHANGE = 0.15
# Splits for a gap or for such a change go on up to this many groups.
MAX_NEEDED_GROUPS = 96
# The mixture is fitted to this many cells, which limits the work.
MAX_FITTED_CELLS = 10_000
# A group's noise is drawn towards that of all cells, with the weight of this many cells.
NOISE_PRIOR_CELLS = 3
_Gaussian = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Groups:
    """Along its own axes a group's true positions are independent, and a cell's noise has its cell_doubt as its SD."""

    centres: np.ndarray  # groups x components
    axes: np.ndarray  # groups x strong components x axes
    variances: np.ndarray  # groups x axes
    choices: np.ndarray  # cells x CHOICES: each cell's likeliest groups
    chances: np.ndarray

    def membership(self) -> csr_array:
        """Cells x groups: the chances."""
        starts = np.arange(len(self.choices) + 1) * self.choices.shape[1]
        return csr_array((self.chances.flatten(), self.choices.flatten(), starts), (len(starts) - 1, len(self.centres)))

    def draw(self, structure: Structure, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """From the posterior: each cell's group, and its offset from that group's centre."""
        passed = (rng.random((len(self.choices), 1)) > self.chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
        drawn = self.choices[np.arange(len(passed)), passed]
        normal = rng.standard_normal(structure.positions.shape, dtype=np.float32)
        offsets = structure.positions + np.outer(structure.cell_doubt, structure.component_doubt) * normal
        offsets -= self.centres[drawn]
        strong = self.axes.shape[1]
        seen = _seen_positions(structure, strong) - self.centres[drawn, :strong]
        for group, (axes, back) in enumerate(zip(self.axes, np.linalg.inv(self.axes), strict=True)):
            cells = np.flatnonzero(drawn == group)
            noise_sd = structure.cell_doubt[cells, None]
            shrinkage = self.variances[group] / (self.variances[group] + noise_sd**2)
            offsets[cells, :strong] = (
                shrinkage * (seen[cells] @ axes) + np.sqrt(shrinkage) * noise_sd * normal[cells, :strong]
            ) @ back
        return drawn, offsets


def fit_groups(structure: Structure, readout: Readout | None, rng: np.random.Generator) -> Groups:
    """Start from k-means, and refine by expectation-maximisation. Without a strong component there is one group."""
    n_cells, certainty = len(structure.depth), structure.certainty
    strong = int((certainty > STRONG_ABOVE).sum())
    seen, noise = _seen_positions(structure, strong), structure.cell_doubt**2
    if not strong or readout is None:
        single = np.zeros((n_cells, 1), np.int32), np.ones((n_cells, 1), np.float32)
        centre = np.zeros((1, len(certainty)), np.float32)
        return Groups(centre, np.zeros((1, 0, 0), np.float32), np.zeros((1, 0), np.float32), *single)

    noise_sd = structure.component_doubt[:strong] / np.sqrt(certainty[:strong])
    fitted = np.sort(rng.permutation(n_cells)[:MAX_FITTED_CELLS])
    most = int(np.clip(n_cells / max(CELLS_PER_GROUP, CELLS_PER_COMPONENT * strong), 2, MAX_GROUPS))
    wanted = min(1 + GROUPS_PER_COMPONENT * certainty[:strong].sum(), most)
    labels = _k_means(seen / noise_sd, fitted, int(wanted), rng)
    whitening = _whitening(readout, labels, noise_sd)
    for _ in range(SPLITTING_ROUNDS):
        if not _split_groups(labels, structure, whitening, most):
            break
        whitening = _whitening(readout, labels, noise_sd)

    chances = np.eye(len(whitening))[labels[fitted]]
    sample = seen[fitted], noise[fitted]
    for _ in range(ROUNDS):
        alive = chances.sum(axis=0) > 0.5
        chances, whitening = chances[:, alive], whitening[alive]
        sizes = chances.sum(axis=0)
        parts = [_fit_one(*sample, *each) for each in zip(chances.T, whitening, strict=True)]
        chances = _posterior(*sample, parts, sizes)

    blocks = np.array_split(np.arange(n_cells), -(-n_cells // MAX_FITTED_CELLS))
    likeliest = [_likeliest(_posterior(seen[cells], noise[cells], parts, sizes)) for cells in blocks]
    centres, axes, variances = (np.array(each, np.float32) for each in zip(*parts, strict=True))
    choices, chances = (np.vstack(each) for each in zip(*likeliest, strict=True))
    groups = Groups(centres, axes, variances, choices, chances)
    weights = groups.membership().T / noise
    weak_centres = weights @ structure.positions[:, strong:] / np.maximum(weights.sum(axis=1), 1e-30)[:, None]
    return replace(groups, centres=np.hstack([centres, weak_centres], dtype=np.float32))


def _posterior(seen: np.ndarray, noise: np.ndarray, parts: list[_Gaussian], sizes: np.ndarray) -> np.ndarray:
    evidence = np.array([_log_density(seen, noise, *part) for part in parts]).T
    return softmax(evidence + np.log(sizes, dtype=np.float32), axis=1)


def _likeliest(chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    choices = np.argsort(-chances, axis=1, kind="stable")[:, :CHOICES]
    kept = np.take_along_axis(chances, choices, axis=1)
    return choices.astype(np.int32), (kept / kept.sum(axis=1, keepdims=True)).astype(np.float32)


def _seen_positions(structure: Structure, strong: int) -> np.ndarray:
    """The true positions plus noise, with the shrinkage of `Structure` undone."""
    return structure.positions[:, :strong] / structure.certainty[:strong]


def _k_means(points: np.ndarray, fitted: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    k = min(k, len(np.unique(points[fitted], axis=0)))
    with warnings.catch_warnings(action="ignore"):  # about empty groups, which are dropped
        centres = kmeans2(points[fitted], k, minit="++", seed=rng)[0]
    return np.unique(vq(points, centres)[0], return_inverse=True)[1]


def _whitening(readout: Readout, labels: np.ndarray, noise_sd: np.ndarray) -> np.ndarray:
    """For each group, the matrix that makes the noise in its positions independent and of equal size."""
    sizes, strong = np.bincount(labels[readout.cells], minlength=labels.max() + 1)[:, None, None], len(noise_sd)
    shapes = readout.noise_by_group(labels, strong) * sizes + NOISE_PRIOR_CELLS * np.eye(strong)
    shapes *= np.outer(noise_sd, noise_sd) / (sizes + NOISE_PRIOR_CELLS)
    return np.linalg.inv(np.linalg.cholesky(shapes)).transpose(0, 2, 1)


def _split_groups(labels: np.ndarray, structure: Structure, whitening: np.ndarray, most: int) -> bool:
    """Cut in two, in place, the groups with a gap or with very unlike cells; and, up to `most` groups, long ones."""
    strong = whitening.shape[1]
    seen, noise = _seen_positions(structure, strong), structure.cell_doubt**2
    needed: list[tuple[float, np.ndarray]] = []
    optional = needed.copy()
    for group, white in enumerate(whitening):
        cells = np.flatnonzero(labels == group)
        if len(cells) < 2 * LEAST_CELLS_APART:
            continue
        centre, axes, variances = _fit_one(seen[cells], noise[cells], np.ones(len(cells)), white)
        along = (seen[cells] - centre) @ axes[:, -SEARCHED_AXES:]
        gap, beyond = _widest_gap(along, np.sqrt(noise[cells]))
        longest = np.linalg.inv(axes)[-1] * np.sqrt(variances[-1])
        change = np.abs(structure.loadings[:, :strong] @ longest) @ structure.share
        length = variances[-1] * np.mean(1 / noise[cells])
        if gap > GAP_SDS:
            needed.append((np.inf, cells[beyond]))
        elif length > LONGEST_SDS**2 and len(cells) >= CELLS_PER_GROUP:
            (needed if change > MOST_CHANGE else optional).append((length * len(cells), cells[along[:, -1] > 0]))
    cuts = sorted(needed, key=lambda cut: -cut[0])[: MAX_NEEDED_GROUPS - len(whitening)]
    cuts += sorted(optional, key=lambda cut: -cut[0])[: max(most - len(whitening) - len(cuts), 0)]
    for number, (_, cells) in enumerate(cuts):
        labels[cells] = len(whitening) + number
    labels[:] = np.unique(labels, return_inverse=True)[1]
    return bool(cuts)


def _widest_gap(along: np.ndarray, noise_sd: np.ndarray) -> tuple[float, np.ndarray]:
    """Over all columns and thresholds: the most SDs between the means of the two sides, and the cells of one side."""
    size, order = len(along), np.argsort(along, axis=0)
    ordered = np.take_along_axis(along - along.mean(axis=0), order, axis=0)
    below = np.arange(LEAST_CELLS_APART, size - LEAST_CELLS_APART + 1)[:, None]
    distance = -np.cumsum(ordered, axis=0)[below[:, 0] - 1] * size / (below * (size - below))
    within = (ordered**2).mean(axis=0) - distance**2 * below * (size - below) / size**2
    # Shallow cells lie far out by noise alone.
    lower = np.cumsum(noise_sd[order] ** 2, axis=0)[below[:, 0] - 1]
    noisier = np.maximum(lower / below, (noise_sd @ noise_sd - lower) / (size - below))
    gaps = distance / np.sqrt(np.maximum(within, noisier))
    row, column = np.unravel_index(gaps.argmax(), gaps.shape)
    return float(gaps[row, column]), order[below[row, 0] :, column]


def _fit_one(seen: np.ndarray, noise: np.ndarray, chances: np.ndarray, whitening: np.ndarray) -> _Gaussian:
    """One group's centre, its axes, and its variances beyond noise along them."""
    members = chances > 1e-6
    seen, weights, size = seen[members], chances[members] / noise[members].astype(float), chances[members].sum()
    centre = weights @ seen / weights.sum()
    white = (seen - centre) @ whitening
    energies, rotation = np.linalg.eigh((white.T * weights) @ white / max(size - 1, 1))
    # Few cells spread the eigenvalues apart. Ledoit and Wolf's weight pulls them back.
    apart = energies - energies.mean()
    pull = min((energies.sum() ** 2 + energies @ energies) / max(size * (apart @ apart), 1e-12), 1)
    return centre, whitening @ rotation, np.maximum(energies - pull * apart - 1, 0) * size / weights.sum()


def _log_density(
    seen: np.ndarray, noise: np.ndarray, centre: np.ndarray, axes: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    along = (seen - centre.astype(np.float32)) @ axes.astype(np.float32)
    total = variances.astype(np.float32) + noise[:, None]
    misfit = (along**2 / total + np.log(total)) @ np.ones(len(variances), np.float32)
    return np.float32(np.linalg.slogdet(axes)[1]) - misfit / 2
