"""Generated cells: types that are far or close, and continua that are straight or sharply curved."""

from itertools import combinations

import numpy as np
from scipy.sparse import csr_array

from benchmarks.trials.clusters.tissue import Tissue, type_sizes

SHAPES = ("one type", "types", "line", "branch", "cycle")
KINSHIPS = ("far", "close", "a hormone apart", "a large blend")
# Two types are parted if the true profiles put them this many standard deviations apart.
PARTED = 6


def generated_tissue(rng: np.random.Generator, n_cells: int) -> Tissue:
    shape = rng.choice(SHAPES, p=[0.1, 0.45, 0.2, 0.125, 0.125])
    is_continuum = shape in SHAPES[2:]
    n_genes, depth = rng.choice([500, 2_000]), rng.choice([700, 3_000, 15_000])
    n_types = rng.choice([1, 1, 3]) if is_continuum else rng.choice([2, 3, 6, 12]) if shape == "types" else 1
    sizes, rarest = type_sizes(rng, n_cells, n_types)
    if is_continuum:
        sizes[0] = max(sizes[0], n_cells // 2)
    population = np.repeat(np.arange(n_types), sizes)
    levels = {"cells from": shape, "rarest type": rarest, "depth": f"{depth:,}"}

    common, brightness = rng.normal(0, rng.uniform(1, 1.8), n_genes), rng.lognormal(0, 0.3, n_types)
    logs = common + np.array([_change(rng, n_genes, rng.uniform(0.03, 0.12), 1.4) for _ in range(n_types)])
    if n_types > 1:
        kinship = levels["last type"] = rng.choice(KINSHIPS, p=[0.4, 0.35, 0.1, 0.15])
        if kinship == "close":
            logs[-1] = logs[-2] + _change(rng, n_genes, rng.uniform(0.01, 0.05), 1.1)
        elif kinship == "a hormone apart":
            logs[-1] = logs[-2]
            logs[[-1, -2], [0, 1]] = np.log(np.exp(logs[-1]).sum() * rng.uniform(0.05, 0.2))
        elif kinship == "a large blend" and n_types > 2 and not is_continuum:
            # Such as a progenitor that has two lineages' programmes, and more RNA than either.
            largest = sizes.argmax()
            parents = np.delete(np.arange(n_types), largest)[:2]
            logs[largest], brightness[largest] = np.log(_shares(logs[parents]).mean(axis=0)), brightness[parents].sum()
    of_cells, position = logs[population], None
    if is_continuum:
        levels["path"] = rng.choice(["straight", "curved", "sharply curved"])
        levels["cells spread evenly in"] = rng.choice(["expression", "time"])
        position = rng.random(len(population))
        of_cells[population == 0] = _path(rng, levels, position[population == 0], logs[0], depth)
    varies = rng.random() < 0.5
    levels["programmes within a type"] = "three" if varies else "none"
    if varies:
        programmes = np.array([_change(rng, n_genes, 0.05, 0.25) for _ in range(3)])
        of_cells += rng.standard_normal((len(population), 3)) @ programmes

    depths = depth * brightness[population] * rng.lognormal(0, rng.uniform(0.2, 0.6), len(population))
    dispersion = rng.choice([0.02, 0.1, 0.3]) * rng.lognormal(0, 0.7, n_genes)
    counts = rng.poisson(rng.gamma(1 / dispersion, _shares(of_cells) * depths[:, None] * dispersion))
    parted = _parted(counts, population, _shares(of_cells), dispersion * depth)
    levels["units"] = rng.choice(["UMIs", "reads"], p=[0.85, 0.15])
    counts = csr_array(counts.astype(np.int32))
    if levels["units"] == "reads":
        counts.data += rng.negative_binomial(counts.data, 1 / 15).astype(np.int32)
    return Tissue(
        counts=counts,
        population=population,
        parted=parted,
        is_whole=True,
        is_uniform=not varies,
        levels=levels,
        position=position,
    )


def _change(rng: np.random.Generator, n_genes: int, share: float, size: float) -> np.ndarray:
    """Log fold changes of about this size in this share of the genes, most of them up."""
    signs = np.where(rng.random(n_genes) < 0.75, 1, -1)
    return (rng.random(n_genes) < share) * signs * rng.gamma(4, size / 4, n_genes)


def _path(
    rng: np.random.Generator, levels: dict[str, str], position: np.ndarray, start: np.ndarray, depth: float
) -> np.ndarray:
    """Log levels along a continuum. It curves because genes rise and fall in waves.

    Cells that are even in time are sparse where expression changes fast, which can come close to a real gap.
    """
    shape, bend = levels["cells from"], levels["path"]
    arm, along = np.divmod(3 * position, 1) if shape == "branch" else (np.zeros(len(position)), position)
    width, times = {"straight": 0.5, "curved": 0.2, "sharply curved": 0.07}[bend], np.linspace(0, 1, 1_000)[:, None]
    logs = np.empty((len(position), len(start)))
    for number in np.unique(arm):
        peaks = rng.random(len(start))
        if shape == "cycle":
            course = np.exp(-((np.sin(np.pi * (times - peaks)) / np.pi / width) ** 2) / 2)
        elif bend == "straight":
            course = times
        else:
            course = np.exp(-(((times - peaks * (1 + 4 * width) + 2 * width) / width) ** 2) / 2)
        # The arms of a branch start from one state.
        course = course - course[0] if shape == "branch" else course
        steps = start + course * _change(rng, len(start), rng.uniform(0.1, 0.4), 1.4)
        # On this scale, the noise of every count is about the same.
        lengths = np.linalg.norm(np.diff(np.arcsinh(np.sqrt(_shares(steps) * depth / 10)), axis=0), axis=1)
        reached = np.cumsum(lengths if levels["cells spread evenly in"] == "expression" else np.ones(len(lengths)))
        logs[arm == number] = steps[np.searchsorted(reached, along[arm == number] * reached[-1])]
    return logs


def _shares(logs: np.ndarray) -> np.ndarray:
    levels = np.exp(logs)
    return levels / levels.sum(axis=-1, keepdims=True)


def _parted(counts: np.ndarray, population: np.ndarray, shares: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """Place the cells by the score of the true profiles, and measure each pair's separation."""
    members = [population == each for each in range(population.max() + 1)]
    profiles = [shares[each].mean(axis=0) for each in members]
    observed = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    parted = np.zeros((len(members),) * 2, bool)
    for one, other in combinations(range(len(members)), 2):
        middle = (profiles[one] + profiles[other]) / 2
        places = observed @ ((profiles[one] - profiles[other]) / (middle * (1 + excess * middle)))
        sides = places[members[one]], places[members[other]]
        spread = np.sqrt((sides[0].var() + sides[1].var()) / 2)
        parted[one, other] = parted[other, one] = sides[0].mean() - sides[1].mean() >= PARTED * spread
    return parted
